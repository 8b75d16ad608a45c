"""The words of a field's values, and how two values differ word by word.

A value is a binary vector with a dimension for each word, so a differential rectifier (DR) unit ``|x − y|`` fires for a
word that only one side has (Weyde and Kopparti, 2018). A misspelt or shortened word fires it in part. There are too
many units to weigh one by one, so ``compare_words`` pools them by rarity and by kind of word.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA
from scipy import sparse

from relatrix_models.data.graph import Doubles, Ids, Mask, spans
from relatrix_models.matching.records import lexicon
from relatrix_models.matching.records.fields import Texts
from relatrix_models.matching.records.lexicon import Marker

_SHORTEST_PART = 5  # a word of so many letters, found inside other text, is seldom there by accident
_LONGEST_WORD_FOR_TYPOS = 8  # a further letter forgives nothing more, or email addresses would all be alike
_MOST_LETTERS_CHANGED = 5  # words whose sets of letters differ by more are not worth an edit distance
_UNIT_FOR_SHORT_FORM = 0.2  # `Corp` for `Corporation`, `J` for `John` or `Bill` for `William`
_UNIT_FOR_OTHER_CODE = 0.25  # the least, where a whole value is one code such as a telephone number
_FULLY_FIRED = 0.9
_DIGITS_TO_ZERO = str.maketrans("123456789", "0" * 9)


@dataclass(frozen=True, eq=False)
class Words:
    """The words of some normalised texts."""

    vocabulary: Texts
    of_texts: sparse.csr_array  # (texts, words), binary

    @classmethod
    def split(cls, texts: Sequence[str] | Texts) -> "Words":
        ids: dict[str, int] = {}
        word_ids = []
        ends = [0]
        for text in texts:
            word_ids += [ids.setdefault(word, len(ids)) for word in dict.fromkeys(text.split())]
            ends.append(len(word_ids))
        parts = np.ones(len(word_ids), np.float32), np.array(word_ids, np.int32), np.array(ends, np.int32)
        return cls(np.array(list(ids), dtype=object), sparse.csr_array(parts, shape=(len(texts), len(ids))))

    @cached_property
    def counts(self) -> Ids:
        """How many words each text has."""
        return np.asarray(np.diff(self.of_texts.indptr), dtype=np.int64)

    @cached_property
    def lengths(self) -> Ids:
        return np.fromiter(map(len, self.vocabulary), np.int64, len(self.vocabulary))

    @cached_property
    def markers(self) -> Ids:
        return np.fromiter(map(lexicon.marker_of, self.vocabulary), np.int64, len(self.vocabulary))

    @cached_property
    def shapes(self) -> Ids:
        """Equal for words that have letters, and differ only in their digits. Each other word has its own."""
        ids: dict[str, int] = {}
        shapes = (word if word.isdigit() else word.translate(_DIGITS_TO_ZERO) for word in self.vocabulary)
        return np.array([ids.setdefault(shape, len(ids)) for shape in shapes], dtype=np.int64)

    @cached_property
    def is_given_name(self) -> Mask:
        return np.fromiter(map(lexicon.GIVEN_NAMES.__contains__, self.vocabulary), bool, len(self.vocabulary))

    @cached_property
    def needles(self) -> Texts:
        """What to look for in another record's haystack. A short word must stand there as a whole word."""
        return np.where(self.lengths >= _SHORTEST_PART, self.vocabulary, " " + self.vocabulary + " ")

    @cached_property
    def _characters(self) -> Ids:
        return code_points(self.vocabulary)

    @cached_property
    def initials(self) -> Ids:
        return np.asarray(self._characters[self.lengths.cumsum() - self.lengths])

    @cached_property
    def letter_sets(self) -> Ids:
        """A bit for each character that the word has. Characters beyond ASCII share bits."""
        return np.bitwise_or.reduceat(1 << (self._characters % 61), self.lengths.cumsum() - self.lengths)


@dataclass(frozen=True, eq=False)
class PooledUnits:
    """For each pair of values. Words are weighted by their rarity, in nats."""

    lesser_share: Doubles  # of a side's words that the other lacks, on the side with less; 0 for a short form
    greater_share: Doubles  # the same, on the side with more
    replaced: Doubles  # the rarest word that the other side lacks, if both have one, as a sister product does
    added: Doubles  # the rarest word, on either side, of which the other side has no form
    contrasts: Ids  # a bit for each kind of marker of which each side has one that the other lacks, such as two sizes
    lone_markers: Ids  # a bit for each kind of which only one side has such a one, as `Rocky II` beside `Rocky`
    lacks_plain_word: Mask  # whether either side has a word, other than a marker, of which the other has no form
    has_sister_code: Mask  # whether two codes differ only in their digits, as `H792` and `H793` do
    rarest_shared: Doubles
    all_shared: Doubles
    rarest_shared_code: Doubles


@dataclass(frozen=True, eq=False)
class _Side:
    """One entry for each word of one side of each pair, in the order of the pairs."""

    pairs: Ids
    words: Ids
    starts: Ids  # of each pair's entries
    units: Doubles  # from 0, where the other side has the word, to 1


def code_points(texts: Sequence[str] | Texts) -> Ids:
    """The characters of all the texts, one after another."""
    return np.array(np.frombuffer("".join(texts).encode("utf-32-le"), dtype=np.uint32), dtype=np.int64)


def make_haystacks(texts: Texts) -> Texts:
    """Each text, and then the same without its spaces, so that `data base` has the word `database`."""
    return np.array([f" {text} {text.replace(' ', '')} " if " " in text else f" {text} " for text in texts], object)


def compare_words(
    words: Words, rarity: Doubles, texts: tuple[Ids, Ids], haystacks: tuple[Texts, Texts], forgives_typos: bool
) -> PooledUnits:
    """Compare pairs of texts that are not empty, given as the left ones' and the right ones' positions in ``words``.

    Each side's words are sought in the other side's haystack, which may hold more of its record than that text.
    """
    left = _seek(words, texts[0], haystacks[1])
    right = _seek(words, texts[1], haystacks[0])
    has_sister_code = np.zeros(len(texts[0]), dtype=bool)
    if forgives_typos:
        is_single_word = (words.counts[texts[0]] == 1) & (words.counts[texts[1]] == 1)
        left_entries, right_entries = _pair_unshared_words(words, left, right)
        ones = left.words[left_entries]
        others = right.words[right_entries]
        pairs = left.pairs[left_entries]
        units = _word_units(words, ones, others, is_single_word[pairs])
        np.minimum.at(left.units, left_entries, units)
        np.minimum.at(right.units, right_entries, units)
        has_sister_code[pairs[_are_sister_codes(words, ones, others) & ~is_single_word[pairs]]] = True

    shares, lacked, shared, totals, codes, markers = [], [], [], [], [], []
    for side in (left, right):
        weights = rarity[side.words]
        lacking = weights * side.units
        having = weights - lacking
        is_fired = side.units > _FULLY_FIRED
        totals.append(np.add.reduceat(having, side.starts))
        shares.append(1 - totals[-1] / np.add.reduceat(weights, side.starts))
        lacked.append(np.maximum.reduceat(lacking * is_fired, side.starts))
        shared.append(np.maximum.reduceat(having, side.starts))
        codes.append(np.maximum.reduceat(having * (words.markers[side.words] == Marker.CODE), side.starts))
        markers.append(np.bitwise_or.reduceat(is_fired << words.markers[side.words], side.starts))
    return PooledUnits(
        lesser_share=np.minimum(*shares),
        greater_share=np.maximum(*shares),
        replaced=np.minimum(*lacked),
        added=np.maximum(*lacked),
        contrasts=markers[0] & markers[1] & ~(1 << Marker.NONE),
        lone_markers=(markers[0] ^ markers[1]) & ~(1 << Marker.NONE),
        lacks_plain_word=(markers[0] | markers[1]) & 1 << Marker.NONE > 0,
        has_sister_code=has_sister_code,
        rarest_shared=np.minimum(*shared),
        all_shared=np.minimum(*totals),
        rarest_shared_code=np.maximum(*codes),
    )


def _seek(words: Words, texts: Ids, haystacks: Texts) -> _Side:
    counts = words.counts[texts]
    pairs, entries = spans(words.of_texts.indptr[texts].astype(np.int64), counts)
    word_ids = words.of_texts.indices[entries].astype(np.int64)
    is_found = np.fromiter(map(operator.contains, haystacks[pairs], words.needles[word_ids]), bool, len(pairs))
    return _Side(pairs, word_ids, counts.cumsum() - counts, 1.0 - is_found)


def _pair_unshared_words(words: Words, left: _Side, right: _Side) -> tuple[Ids, Ids]:
    """The entries of words that only the left has, each with those of only the right that could be a form of it."""
    left_entries = np.flatnonzero(left.units)
    right_entries = np.flatnonzero(right.units)
    right_counts = np.bincount(right.pairs[right_entries], minlength=len(right.starts))
    pairs = left.pairs[left_entries]
    owners, positions = spans((right_counts.cumsum() - right_counts)[pairs], right_counts[pairs])
    left_entries = left_entries[owners]
    right_entries = right_entries[positions]

    ones = left.words[left_entries]
    others = right.words[right_entries]
    changed_letters = np.bitwise_count(words.letter_sets[ones] ^ words.letter_sets[others])
    may_be_near = (changed_letters <= _MOST_LETTERS_CHANGED) | (words.initials[ones] == words.initials[others])
    tried = np.flatnonzero(may_be_near | (words.is_given_name[ones] & words.is_given_name[others]))
    return left_entries[tried], right_entries[tried]


def _are_sister_codes(words: Words, ones: Ids, others: Ids) -> Mask:
    are_sisters = (words.markers[ones] == Marker.CODE) & (words.markers[others] == Marker.CODE)
    codes = np.flatnonzero(are_sisters)
    are_sisters[codes] = words.shapes[ones[codes]] == words.shapes[others[codes]]
    return np.asarray(are_sisters)


def _word_units(words: Words, ones: Ids, others: Ids, is_whole_value: Mask) -> Doubles:
    """For pairs of different words: from near 0 for a slip in a long word, to 1 for unrelated ones."""
    edits = edit_distances(words.vocabulary[ones], words.vocabulary[others])
    longer = np.maximum(words.lengths[ones], words.lengths[others])
    shorter = np.minimum(words.lengths[ones], words.lengths[others])
    units = typo_units(edits, longer)

    only_drops_letters = edits == longer - shorter
    is_short_form = only_drops_letters & (words.initials[ones] == words.initials[others])
    names = np.flatnonzero(words.is_given_name[ones] & words.is_given_name[others])
    name_pairs = zip(words.vocabulary[ones[names]], words.vocabulary[others[names]], strict=True)
    is_short_form[names] |= np.fromiter(map(lexicon.FORMS_OF_ONE_NAME.__contains__, name_pairs), bool, len(names))
    units[is_short_form] = np.minimum(units[is_short_form], _UNIT_FOR_SHORT_FORM)

    # One character makes another size or model number. A code may still be part of a longer one.
    are_markers = (words.markers[ones] != Marker.NONE) & (words.markers[others] != Marker.NONE)
    is_part_of_code = only_drops_letters & (shorter >= _SHORTEST_PART)
    units[are_markers & ~is_part_of_code & ~(is_whole_value & (shorter >= _SHORTEST_PART))] = 1
    return np.where(are_markers, np.maximum(units, _UNIT_FOR_OTHER_CODE), units)


def edit_distances(ones: Texts, others: Texts) -> Ids:
    """How many characters must be added, dropped, changed or swapped to make each text the other."""
    return np.asarray(process.cpdist(ones, others, scorer=OSA.distance, dtype=np.int64)).ravel()


def typo_units(edits: Ids, lengths: Ids) -> Doubles:
    """Small for one slip in a long word, and 1 once half of its letters have changed."""
    return np.minimum((2 * edits / np.minimum(lengths, _LONGEST_WORD_FOR_TYPOS)) ** 2, 1)
