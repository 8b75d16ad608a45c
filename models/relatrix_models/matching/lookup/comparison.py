"""Comparing asked rows with their candidates, cell by cell."""

from dataclasses import fields
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy import sparse

from relatrix_models.data.graph import Doubles, Ids, Mask, matches, pack
from relatrix_models.matching.lookup.cells import LABEL, Cells
from relatrix_models.matching.lookup.index import ListIndex
from relatrix_models.matching.lookup.keys import SHORT_GRAM, gram_keys, text_keys
from relatrix_models.matching.records.comparison import EQUAL, MOST_IF_UNEQUAL
from relatrix_models.matching.records.fields import Texts, group_without
from relatrix_models.matching.records.words import PooledUnits, Words, compare_words, make_haystacks
from relatrix_models.matching.results import agreement_of

DIFFERENCE_KINDS = 16
_MOST_WORDS_FOR_TYPOS = 20  # looking for them costs the product of two texts' lengths
_MOST_CELLS_SEARCHED = 30  # of a row, for the words of another

# Articles and legal forms say little of a thing. A long list shows that by their frequency, but a short one cannot.
_FILLERS = """
    the of and de la le el der die das
    inc incorporated corp corporation co company ltd limited llc llp plc pty gmbh ag sa nv bv spa srl ab oy kk
"""
_FILLER_WORDS = frozenset(_FILLERS.split())
_WEIGHT_OF_FILLER = 0.15


class Comparison:
    """A *pair* is an asked row with one of its candidates. A *cell pair* is their two values in one field.

    Cell pairs are in the order of their pairs. ``left`` and ``right`` are their positions among all ``texts``: first
    those of the asked cells, and then those of the stored ones.
    """

    def __init__(self, index: ListIndex, asked: Cells, asked_rows: Ids, stored_rows: Ids) -> None:
        self.index = index
        self.asked = asked
        self.asked_rows = asked_rows
        self.stored_rows = stored_rows
        self.stored = index.cells_of(np.unique(stored_rows))

        values = pa.concat_arrays([asked.texts, self.stored.texts]).dictionary_encode()
        self.vocabulary: Texts = values.dictionary.to_numpy(zero_copy_only=False)
        self.codes = values.indices.to_numpy().astype(np.int64)
        self.texts: Texts = self.vocabulary[self.codes]
        self.fields = np.concatenate([asked.fields, self.stored.fields])
        self.head_lengths = np.concatenate([asked.head_lengths, self.stored.head_lengths])
        self.words = Words.split(self.vocabulary)
        self._vectors = self._tf_idf_vectors()
        self._pair_cells()

    def cosines_of(self, ones: Ids, others: Ids) -> Doubles:
        """Of the TF-IDF vectors of the runs of letters in these texts."""
        return np.asarray(self._vectors[ones].multiply(self._vectors[others]).sum(axis=1), dtype=np.float64)

    @cached_property
    def is_equal(self) -> Mask:
        return np.asarray(self.codes[self.left] == self.codes[self.right])

    @cached_property
    def word_similarities(self) -> Doubles:
        return 1 - (self.units.lesser_share + self.units.greater_share) / 2

    @cached_property
    def similarities(self) -> Doubles:
        """Of the cell pairs, from 0 to 1, which only equal values reach."""
        unequal = ((self.cosines + self.word_similarities) / 2).clip(0, MOST_IF_UNEQUAL)
        return np.where(self.is_equal, EQUAL, unequal)

    @cached_property
    def signs(self) -> Ids:
        """What each cell pair's weight must be: 1 for equal values, -1 for an attribute that differs, and 0 for either.

        Labels with little in common are left open, since a thing may have another name. But two that are codes of one
        series, as `AB-0041` and `AB-0042` are, name two things.
        """
        differs = np.array([agreement_of(similarity) == "different" for similarity in self.similarities.tolist()])
        is_against = np.where(self.fields[self.left] == LABEL, self._are_other_codes(), differs)
        return np.asarray(self.is_equal.astype(np.int64) - is_against)

    @cached_property
    def difference_kinds(self) -> Ids:
        """A bit for each of: a replaced word, a further word, another size or code, and one that a side lacks."""
        bits = [self.units.replaced > 0, self.units.added > 0, self.units.contrasts > 0, self.units.lone_markers > 0]
        return np.asarray(np.packbits(bits, axis=0, bitorder="little")[0], dtype=np.int64)

    @cached_property
    def units(self) -> PooledUnits:
        """The DR units of the cell pairs. Each side's words are sought in the whole of the other row."""
        rarity = self.index.rarity(text_keys(self.words.vocabulary))
        rarity[np.fromiter(map(_FILLER_WORDS.__contains__, self.words.vocabulary), bool)] *= _WEIGHT_OF_FILLER
        haystacks = self._haystacks()
        word_counts = self.words.counts[self.codes]
        is_short = np.maximum(word_counts[self.left], word_counts[self.right]) <= _MOST_WORDS_FOR_TYPOS
        parts = []
        for forgives_typos in np.unique(is_short).tolist():
            left, right = self.left[is_short == forgives_typos], self.right[is_short == forgives_typos]
            texts = self.codes[left], self.codes[right]
            parts.append(compare_words(self.words, rarity, texts, (haystacks[left], haystacks[right]), forgives_typos))
        places = np.argsort(np.argsort(is_short, kind="stable"))
        names = [field.name for field in fields(PooledUnits)]
        return PooledUnits(*(np.concatenate([getattr(part, name) for part in parts])[places] for name in names))

    def _are_other_codes(self) -> Mask:
        """Which cell pairs are single words that differ only in their digits."""
        stems = group_without(self.vocabulary, r"\d")[self.codes]
        is_one_word = self.words.counts[self.codes[self.left]] == 1
        return np.asarray(is_one_word & (stems[self.left] == stems[self.right]) & ~self.is_equal)

    def _pair_cells(self) -> None:
        """Where a row has several values in a field, as a merged one may, the two most alike count."""
        pairs, left = matches(self.asked.rows, self.asked_rows)
        wanted = pack(self.stored_rows[pairs], self.asked.fields[left])
        found, right = matches(pack(self.stored.rows, self.stored.fields), wanted)
        pairs, left, right = pairs[found], left[found], right + len(self.asked)
        cosines = self.cosines_of(left, right)

        places = pack(pairs, self.fields[left])
        order = np.lexsort((-cosines, places))
        best = order[np.diff(places[order], prepend=-1) != 0]
        self.pairs, self.left, self.right, self.cosines = pairs[best], left[best], right[best], cosines[best]

    def _tf_idf_vectors(self) -> sparse.csr_array:
        """A row of length 1 for each text."""
        _, first, places = np.unique(pack(self.fields, self.codes), return_index=True, return_inverse=True)
        owners, keys = gram_keys(self.fields[first], self.texts[first].tolist(), SHORT_GRAM)
        distinct, columns = np.unique(keys, return_inverse=True)
        weights = self.index.rarity(distinct)[columns].astype(np.float32)
        vectors = sparse.csr_array((weights, (owners, columns)), shape=(len(first), len(distinct)))
        lengths = np.sqrt(np.add.reduceat(vectors.data**2, vectors.indptr[:-1]))
        vectors.data /= lengths.repeat(np.diff(vectors.indptr))
        return vectors[places]

    def _haystacks(self) -> Texts:
        """For each text, itself and the other texts of its row."""
        own = make_haystacks(self.vocabulary)[self.codes]
        rows = np.concatenate([-1 - self.asked.rows, self.stored.rows])
        _, starts, places, sizes = np.unique(rows, return_index=True, return_inverse=True, return_counts=True)
        ends = starts + sizes.clip(max=_MOST_CELLS_SEARCHED)
        whole = np.array(["".join(own[start:end]) for start, end in zip(starts, ends, strict=True)], dtype=object)
        haystacks: Texts = whole[places]
        is_left_out = np.arange(len(rows)) >= ends[places]
        haystacks[is_left_out] = own[is_left_out]
        return haystacks


def compare(index: ListIndex, asked: Cells, asked_rows: Ids, stored_rows: Ids) -> Comparison | None:
    """Of these pairs of rows. None if no pair has a field in common."""
    if not len(asked_rows):
        return None
    compared = Comparison(index, asked, asked_rows, stored_rows)
    return compared if len(compared.pairs) else None
