"""The comparison step: how alike two records are in each field, and how rare what they share is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Floats, Ids, unpack
from relatrix_models.matching.records.fields import Field, Texts
from relatrix_models.matching.records.lexicon import Marker
from relatrix_models.matching.records.words import (
    PooledUnits,
    Words,
    compare_words,
    edit_distances,
    make_haystacks,
    typo_units,
)

EQUAL = 1.0
UNRELATED = 0.5  # the similarity below which a value was replaced, and not mistyped
MOST_IF_UNEQUAL = 0.95
FULL_UNIT = 255

# What the pooled units take from a similarity of 1. They only put pairs in order: the worth of each degree of
# similarity is estimated from the data.
_WEIGHT_OF_LESSER_SHARE = 0.55
_WEIGHT_OF_GREATER_SHARE = 0.45
_WEIGHT_OF_REPLACED_WORD = 0.15
_WEIGHT_OF_LACKING_WORD = 0.12
_WEIGHT_OF_CONTRAST = 0.3
_WEIGHT_OF_SHARED_CODE = 0.6
_FURTHER_WORDS = 0.3  # words come in phrases, so those after the rarest tell only this share of their rarity

_UNSEEN_THINGS = 200  # a word that half of ten things have may still be rare in the world
_NEAR_RANKS = 0.1  # numbers that are this share of the values apart are not alike at all
_MOST_FOR_NEAR_NUMBER = 0.6
_FEWEST_DIGITS_FOR_TYPOS = 4
_WORDS_AT_ONCE = 1 << 19


class Unit(IntEnum):
    """The pooled DR units that are kept of two unequal texts. Each is from 0 to 1. See ``PooledUnits``."""

    LESSER_SHARE = 0
    GREATER_SHARE = 1
    REPLACED_WORD = 2
    ADDED_WORD = 3
    OTHER_CODE = 4
    OTHER_MARKER = 5  # another number, size, colour, numeral or side
    LONE_MARKER = 6
    SISTER_CODE = 7
    SHARED_CODE = 8
    ONLY_OTHER_MARKER = 9  # and every plain word is shared


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Pairs of records, compared field by field."""

    keys: Ids
    similarity: Floats  # (fields, pairs): from 0 to EQUAL, and NaN where either value is blank
    information: Floats  # (fields, pairs): the rarity of the words that unequal texts share, in nats
    units: NDArray[np.uint8]  # (units, fields, pairs), where FULL_UNIT stands for 1

    def unit(self, unit: Unit) -> Floats:
        """(fields, pairs). It is 0 for equal values, blanks and numbers."""
        return np.asarray(self.units[unit] / np.float32(FULL_UNIT))

    def take(self, pairs: Ids | slice) -> "Comparisons":
        return Comparisons(
            self.keys[pairs], self.similarity[:, pairs], self.information[:, pairs], self.units[:, :, pairs]
        )


def rarity_of(holders: Doubles | Ids, thing_count: int) -> Doubles:
    """The inverse document frequency of words that so many things have, in nats."""
    return np.asarray(np.log((thing_count + _UNSEEN_THINGS) / (holders + 0.5)))


class Records:
    """Fields, with their words. ``counted`` are the records over which rarity is counted: one for each thing."""

    def __init__(self, fields: Sequence[Field], counted: Ids) -> None:
        self.fields = fields
        self.count = len(fields[0].codes)
        self.words = {field: Words.split(field.texts) for field in fields if field.numbers is None}
        self.count_rarity(counted)

    def count_rarity(self, counted: Ids) -> None:
        """Count how rare each word is, over these records."""
        self.counted = counted
        self.most_rarity = float(rarity_of(np.zeros(1), len(counted))[0])
        self.rarity: dict[Field, Doubles] = {}
        for field, words in self.words.items():
            codes = field.codes[counted]
            holders = np.bincount(codes[field.is_filled[counted]], minlength=len(field.texts)) @ words.of_texts
            self.rarity[field] = rarity_of(holders, len(counted))

    def haystacks(self, field: Field) -> Texts:
        """For each record, the text in which another record's words of this field are sought.

        That is all its texts, since sources put things in different columns. But a name is not sought among links,
        or whoever links to a thing would seem to be it, and a category is sought only in its own field.
        """
        if not field.is_varied_text(self.count):
            return np.append(make_haystacks(field.texts), "")[field.codes]
        return self._with_links if field.is_link else self._without_links

    @cached_property
    def _without_links(self) -> Texts:
        return self._add_texts(np.full(self.count, "", dtype=object), is_link=False)

    @cached_property
    def _with_links(self) -> Texts:
        return self._add_texts(self._without_links, is_link=True)

    def _add_texts(self, haystacks: Texts, is_link: bool) -> Texts:
        for field in self.words:
            if field.is_link == is_link:
                haystacks = haystacks + np.append(make_haystacks(field.texts), "")[field.codes]
        return haystacks


def compare(records: Records, keys: Ids, report: Callable[[float], None] = lambda done: None) -> Comparisons:
    """Compare the pairs of records that have these keys."""
    shape = len(records.fields), len(keys)
    similarity = np.full(shape, np.nan, dtype=np.float32)
    information = np.zeros(shape, dtype=np.float32)
    units = np.zeros((len(Unit), *shape), dtype=np.uint8)
    left, right = unpack(keys)
    for position, field in enumerate(records.fields):
        pairs = np.flatnonzero(field.is_filled[left] & field.is_filled[right])
        is_equal = field.codes[left[pairs]] == field.codes[right[pairs]]
        similarity[position, pairs[is_equal]] = EQUAL
        unequal = pairs[~is_equal]
        if field.numbers is not None:
            similarity[position, unequal] = _compare_numbers(field, left[unequal], right[unequal])
            continue

        words = records.words[field]
        pairs_at_once = max(int(_WORDS_AT_ONCE / np.square(words.counts).mean()), 1)
        for start in range(0, len(unequal), pairs_at_once):
            part = unequal[start : start + pairs_at_once]
            pooled = compare_texts(records, field, left[part], right[part])
            similarity[position, part] = _similarity(pooled, records.most_rarity, field.is_prose)
            information[position, part] = shared_information(pooled)
            units[:, position, part] = np.rint(FULL_UNIT * _kept_units(pooled, records.most_rarity))
            report((position + start / len(unequal)) / len(records.fields))
    return Comparisons(keys, similarity, information, units)


def compare_texts(records: Records, field: Field, left: Ids, right: Ids) -> PooledUnits:
    """The pooled DR units of pairs of records that both have this field."""
    haystacks = records.haystacks(field)
    return compare_words(
        records.words[field],
        records.rarity[field],
        (field.codes[left], field.codes[right]),
        (haystacks[left], haystacks[right]),
        forgives_typos=not field.is_prose,
    )


def shared_information(units: PooledUnits) -> Doubles:
    return units.rarest_shared + _FURTHER_WORDS * (units.all_shared - units.rarest_shared)


def _kept_units(pooled: PooledUnits, most_rarity: float) -> Doubles:
    """(units, pairs), in the order of ``Unit``."""
    code = 1 << Marker.CODE
    units = [
        pooled.lesser_share,
        pooled.greater_share,
        pooled.replaced / most_rarity,
        pooled.added / most_rarity,
        (pooled.contrasts & code) > 0,
        (pooled.contrasts & ~code) > 0,
        (pooled.lone_markers & ~code) > 0,
        pooled.has_sister_code,
        pooled.rarest_shared_code / most_rarity,
        ((pooled.contrasts & ~code) > 0) & ~pooled.lacks_plain_word,
    ]
    return np.array(units).clip(0, 1)


def _similarity(units: PooledUnits, most_rarity: float, is_prose: bool) -> Doubles:
    distance = _WEIGHT_OF_LESSER_SHARE * units.lesser_share + _WEIGHT_OF_GREATER_SHARE * units.greater_share
    similarity = (1 - distance) * (1 - _WEIGHT_OF_REPLACED_WORD * units.replaced / most_rarity)
    similarity *= 1 - _WEIGHT_OF_LACKING_WORD * (units.added > 0)
    if not is_prose:
        similarity *= 1 - _WEIGHT_OF_CONTRAST * (units.contrasts > 0)
        similarity += (1 - similarity) * _WEIGHT_OF_SHARED_CODE * (units.rarest_shared_code / most_rarity) ** 2
    return np.asarray(similarity.clip(0, MOST_IF_UNEQUAL))


def _compare_numbers(field: Field, left: Ids, right: Ids) -> Doubles:
    """Unequal numbers or dates are alike if few others lie between them, or if a slip of the finger explains it."""
    assert field.numbers is not None
    ones = field.codes[left]
    others = field.codes[right]
    cells = np.sort(field.numbers[field.codes[field.is_filled]])
    ranks = (cells.searchsorted(field.numbers) + cells.searchsorted(field.numbers, "right")) / (2 * len(cells))
    ranks[np.isnan(field.numbers)] = np.nan
    nearness = _MOST_FOR_NEAR_NUMBER * (1 - abs(ranks[ones] - ranks[others]) / _NEAR_RANKS)

    lengths = np.fromiter(map(len, field.texts), np.int64, len(field.texts))
    longer = np.maximum(lengths[ones], lengths[others])
    as_typed = (1 - typo_units(edit_distances(field.texts[ones], field.texts[others]), longer)) ** 2
    as_typed[longer < _FEWEST_DIGITS_FOR_TYPOS] = 0
    return np.asarray(np.fmax(nearness, as_typed))
