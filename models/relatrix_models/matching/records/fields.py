"""Records as fields of values, and the vectors by which they are found and compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse, stats

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask
from relatrix_models.matching.records.spelling import Spelling, binary
from relatrix_models.matching.traits import row_sums

MISSING = -1
_MOST_FIELDS = 32
_IDENTIFYING = 0.6  # the least entropy of a field that can name a thing, as a share of the most
_UNSEEN_RECORDS = 200  # a word that half of ten records have may still be rare in the world


@dataclass(frozen=True, eq=False)
class Values:
    """One thing that may be known of a record: its label, an attribute, or its links of one kind."""

    codes: Ids  # for each record, a position in ``texts``, or MISSING
    texts: Sequence[str]  # without letter case and accents
    measures: Doubles | None = None  # of each text, for numbers and dates
    is_label: bool = False
    is_link: bool = False


@dataclass(frozen=True, eq=False)
class Field:
    """What is compared: the same values on both sides, or one source's with the other's."""

    sources: tuple[int, int]  # positions among the values
    codes: Ids  # for each record, a row of the spelling, or MISSING
    measures: Doubles | None  # for each record
    is_label: bool
    is_link: bool

    @cached_property
    def present(self) -> Mask:
        return np.asarray(self.codes != MISSING)

    @cached_property
    def shares(self) -> Doubles:
        """For each record, the share of the values that equal its own."""
        _, values, counts = np.unique(self.codes, return_inverse=True, return_counts=True)
        return np.asarray(counts[values] / self.present.sum())

    @cached_property
    def entropy(self) -> float:
        """From 0, if all values are one, to 1, if every record has its own."""
        return float(-np.log(self.shares[self.present]).mean() / np.log(max(len(self.codes), 2)))

    @cached_property
    def ranks(self) -> Doubles:
        return np.asarray(stats.rankdata(self.measures, nan_policy="omit") / self.present.sum())

    @cached_property
    def identifies(self) -> bool:
        return self.measures is None and (self.is_label or self.entropy > _IDENTIFYING)


class Records:
    def __init__(self, values: Sequence[Values]) -> None:
        self.count = len(values[0].codes)
        self.most_rarity = float(np.log(self.count + _UNSEEN_RECORDS))
        rows = {"-": 0}  # so that there is a spelling even if every value is blank
        self.own_fields = []
        for place, one in enumerate(values):
            places = [rows.setdefault(text, len(rows)) if text else MISSING for text in map(str.strip, one.texts)]
            codes = np.array([*places, MISSING])[one.codes]
            measures = None if one.measures is None else np.append(one.measures, np.nan)[one.codes]
            self.own_fields.append(Field((place, place), codes, measures, one.is_label, one.is_link))
        self.texts, self.spelling = np.array(list(rows), dtype=object), Spelling.of(rows)
        everything, own = self.own_fields, [field for field in self.own_fields if not field.is_link]
        self._with_links = (self._holding(everything) @ self.spelling.grams).sign()
        self._without_links = self._with_links
        if 0 < len(own) < len(everything):
            self._without_links = (self._holding(own) @ self.spelling.grams).sign()
        self.sought = self._by_rarity(self.spelling.sought, self._with_links)
        self.sought.data /= row_sums(self.sought, self.sought.data).repeat(np.diff(self.sought.indptr))
        self._vectors: dict[tuple[Field, str], sparse.csr_array] = {}

    def _holding(self, fields: Sequence[Field]) -> sparse.csr_array:
        """(records, texts)."""
        records = np.concatenate([np.flatnonzero(field.present) for field in fields])
        texts = np.concatenate([field.codes[field.present] for field in fields])
        return binary(records, texts, (self.count, len(self.texts)))

    def _by_rarity(self, vectors: sparse.csr_array, of_records: sparse.csr_array) -> sparse.csr_array:
        holders = np.bincount(of_records.indices, minlength=vectors.shape[1])
        rarity = (self.most_rarity - np.log(holders + 0.5)).astype(np.float32)
        return sparse.csr_array((rarity[vectors.indices], vectors.indices, vectors.indptr), shape=vectors.shape)

    def _of(self, field: Field, part: str) -> sparse.csr_array:
        if (field, part) not in self._vectors:
            vectors = self._holding([field]) @ getattr(self.spelling, part)
            vectors.sort_indices()
            vectors = self._by_rarity(vectors, vectors)
            self._vectors[field, part] = unit_length(vectors) if part == "shapes" else vectors
        return self._vectors[field, part]

    def grams(self, field: Field) -> sparse.csr_array:
        """(records, grams): where this field's words are looked for.

        That is the whole record, since sources put things in different columns. But a name is not sought among links,
        or whoever links to an entity would seem to be it.
        """
        return self._with_links if field.is_link else self._without_links

    def words(self, field: Field) -> sparse.csr_array:
        """(records, words): the rarity of each of a record's words, in nats."""
        return self._of(field, "words")

    def shapes(self, field: Field) -> sparse.csr_array:
        """(records, runs of four characters), weighted by rarity and of length 1."""
        return self._of(field, "shapes")

    def cosines(self, one: Field, other: Field, left: Ids, right: Ids) -> Floats:
        return np.asarray(self.shapes(one)[left].multiply(self.shapes(other)[right]).sum(axis=1))


def most_telling(fields: Sequence[Field]) -> list[Field]:
    """The label first, or else the text that best tells records apart."""
    filled = [field for field in fields if field.present.any()]
    if len(filled) == 1:  # however often its values repeat, they are all that there is
        return [replace(filled[0], is_label=True)]
    order = sorted(filled, key=lambda one: (not one.is_label, not one.identifies, -one.entropy * one.present.sum()))
    return order[:_MOST_FIELDS]


def unit_length(vectors: sparse.csr_array) -> sparse.csr_array:
    vectors.data /= np.sqrt(row_sums(vectors, vectors.data**2)).repeat(np.diff(vectors.indptr))
    return vectors
