"""How alike two records are in each field.

A text is a binary vector with a dimension for each word, so a DR unit ``|x − y|`` fires for a word that only one side
has. There are too many to weigh one by one. They are pooled by rarity, and by whether *both* sides have such words: a
short form of a name only leaves words out, while a sister product puts others in their place.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from rapidfuzz import process
from rapidfuzz.distance import OSA

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask, unpack
from relatrix_models.matching.records.fields import Field, Records
from relatrix_models.matching.traits import bounded_parts, row_sums

# What each unit takes from a likeness of 1, in one source and between two. These are about what logistic regression
# gave on each of three labelled sets, which agreed closely. Decisions move them.
UNITS = {
    "one minus the cosine of the spellings": (0.5, 0.5),
    "the share of its words that the other side lacks, on the side with less": (0.2, 0.2),
    "the same, on the side with more": (0.3, 0.3),
    "the rarest word that the other side lacks, if both have one": (0.1, 0.1),
    "the same for codes": (0.4, 0.4),
    "the rarest shared code": (-0.4, -0.4),
    "a code on one side only, beside a shared one": (0.3, 0.0),  # two sources may each add a number of their own
}
IN_ONE_SOURCE, IN_TWO_SOURCES = np.array(list(UNITS.values()), dtype=np.float32).T
_FOUND = 1 / 3  # a word with no more than this share of its grams in a record is taken to be absent
_NEAR, _NEAR_LIKENESS = 0.05, 0.5  # numbers within this share of the ranks are up to so alike
_MOST_SLIPS, _SLIP_SHARE = 3, 0.3  # keystrokes, and what is left of the units between such texts
_TERMS_AT_ONCE = 1 << 21


@dataclass(frozen=True, eq=False)
class Comparisons:
    keys: Ids
    likeness: Floats  # (fields, pairs): about 0 to 1, and NaN where either value is missing
    rarity: Floats  # (fields, pairs): of what the two share, in nats
    units: Floats  # (units, pairs): the mean over the fields that identify

    @property
    def present(self) -> Mask:
        return np.asarray(~np.isnan(self.likeness))

    def __getitem__(self, pairs: Ids) -> "Comparisons":
        return Comparisons(*(part[..., pairs] for part in vars(self).values()))

    def joined(self, other: "Comparisons") -> "Comparisons":
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return Comparisons(*(np.concatenate(both, axis=-1) for both in parts))


def compare(
    records: Records,
    fields: Sequence[Field],
    keys: Ids,
    unit_weights: Floats,
    report: Callable[[float], None] = lambda done: None,
) -> Comparisons:
    likeness = np.full((len(fields), len(keys)), np.nan, dtype=np.float32)
    rarity, units, texts = np.zeros_like(likeness), np.zeros((len(UNITS), len(keys)), np.float32), np.zeros(len(keys))
    left, right = unpack(keys)
    for place, field in enumerate(fields):
        both = np.flatnonzero(field.present[left] & field.present[right])
        if field.measures is not None:
            one, other = left[both], right[both]
            equal = field.measures[one] == field.measures[other]
            near = _NEAR_LIKENESS * np.maximum(1 - abs(field.ranks[one] - field.ranks[other]) / _NEAR, 0)
            likeness[place, both] = np.where(equal, 1, near)
            rarity[place, both] = -np.log(field.shares[one]) * equal
            continue
        sizes = np.diff(records.shapes(field).indptr)
        for part in bounded_parts(sizes[left[both]] + sizes[right[both]], _TERMS_AT_ONCE):
            pairs = both[part]
            pooled, rarity[place, pairs] = _texts(records, field, left[pairs], right[pairs])
            likeness[place, pairs] = 1 - unit_weights @ pooled
            if field.identifies:
                units[:, pairs] += pooled
                texts[pairs] += 1
            report((place + (part[-1] + 1) / len(both)) / len(fields))
        if not field.identifies:  # a category is one thing, however many words it takes
            rarity[place, both] = -np.log(field.shares[left[both]]) * likeness[place, both].clip(0, 1)
    return Comparisons(keys, likeness, rarity, (units / np.maximum(texts, 1)).astype(np.float32))


def _texts(records: Records, field: Field, left: Ids, right: Ids) -> tuple[Doubles, Doubles]:
    """The pooled units, in the order of ``UNITS``, and the rarity of the shared words."""
    sides = _unmatched(records, field, left, right), _unmatched(records, field, right, left)
    (fewer, code, word, _, shared), (more, lone_code, _, shared_code, _) = np.minimum(*sides), np.maximum(*sides)
    apart = np.maximum(1 - records.cosines(field, field, left, right), 0)
    pooled = np.array([apart, fewer, more, word, code, shared_code, np.minimum(lone_code, shared_code)])
    plain = np.flatnonzero((lone_code == 0) & (more > 0))
    slips = plain[_misspelt(*(records.texts[field.codes[end[plain]]] for end in (left, right)))]
    pooled[:4, slips] *= _SLIP_SHARE
    shared[slips] = np.minimum(*(records.words(field)[end[slips]].sum(axis=1) for end in (left, right)))
    return pooled, shared


def _misspelt(left: NDArray[np.object_], right: NDArray[np.object_]) -> Mask:
    """Whether the texts are a few keystrokes apart, which in a short text spoils most of the grams."""
    allowed = np.minimum(np.array([len(text) + 3 for text in left], dtype=np.int64) // 8, _MOST_SLIPS)
    return np.asarray(process.cpdist(left, right, scorer=OSA.distance, score_cutoff=_MOST_SLIPS).ravel() <= allowed)


def _unmatched(records: Records, field: Field, one: Ids, other: Ids) -> Doubles:
    """Of each first record's words: the share that the other lacks, the rarest code and word that it lacks, the
    rarest code that it has, and the rarity of all that it has."""
    words = records.words(field)[one]
    sought = records.sought[words.indices]
    holders = other.repeat(np.diff(words.indptr)).repeat(np.diff(sought.indptr))
    found = row_sums(sought, sought.data * records.grams(field)[holders.astype(np.int32), sought.indices])
    is_code = records.spelling.is_code[words.indices]
    # One character makes another model number, but only a misspelt word.
    lacking = words.data * np.where(is_code, found < 0.999, np.clip((1 - found) / (1 - _FOUND), 0, 1))
    having, starts = words.data - lacking, words.indptr[:-1]
    rarest = np.maximum.reduceat([lacking * is_code, lacking * ~is_code, having * is_code], starts, axis=1)
    lacked, had = np.add.reduceat([lacking, having], starts, axis=1)
    return np.array([lacked / (lacked + had), *rarest / records.most_rarity, had])
