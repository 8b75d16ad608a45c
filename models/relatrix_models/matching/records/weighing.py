"""Fellegi and Sunter's match weights, estimated from the pairs themselves.

A field's weight is ``log(m / u)``: how often its degree of similarity occurs between duplicates (m), over how often
it occurs between any two distinct things (u). A second weight sets m against distinct *neighbours*, which are the
things that a record could be mistaken for. All is counted over things and not rows, so a large cluster counts once.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask, distinct, pack, unpack
from relatrix_models.matching.records.comparison import Comparisons
from relatrix_models.matching.records.fields import Field

Levels = NDArray[np.uint8]

# A similarity is counted at one of these levels: 0 for nothing in common, up to EQUAL_LEVEL.
EQUAL_LEVEL = 20
BLANK_LEVEL = 21
AGREEING_LEVEL = 11  # from here up, a field agrees more than it differs
NEARLY_EQUAL_LEVEL = 17  # from here up, the difference is no more than a typo
_SIMILARITIES = np.arange(BLANK_LEVEL) / EQUAL_LEVEL

# The prior for m is worth a few pairs, and more in a large table. So a few look-alikes cannot pass off as noise the
# one field that tells them apart.
_PRIOR_PAIRS = 5.0
_PRIOR_PAIRS_PER_THING = 0.01
_PRIOR_DISTINCT_PAIRS_PER_THING = 0.001  # at each level
_PRIOR_DISTINCT_PAIRS = 0.1
_FEWEST_NAMESAKES = 0.02  # further things expected to have a value that no other thing is known to have
_RARITY_SLOPE = 0.5  # log-odds for each nat by which shared words are rarer than usual at their level
_IMPORTANCE_OF_CATEGORIES = 0.5  # and of numbers, beside a varied text that is as reliable and as rare


@dataclass(frozen=True, eq=False)
class Partition:
    """The present guess at which records are one thing."""

    things: Ids  # for each record
    is_counted: Mask  # for each record: whether the frequency of values is counted over it

    @property
    def thing_count(self) -> int:
        return int(np.count_nonzero(np.bincount(self.things[self.is_counted])))


@dataclass(frozen=True, eq=False)
class PairCounts:
    """What each compared pair counts as, in pairs of things."""

    duplicates: Doubles
    neighbours: Doubles  # distinct things that are alike enough to be candidates
    distinct: Doubles  # any distinct things; a pair that was drawn at random stands for many


@dataclass(frozen=True, eq=False)
class FieldWeights:
    """What was estimated for one field. Arrays are by level, unless they say otherwise."""

    m: Doubles
    against_any: Doubles  # log(m / u)
    against_neighbours: Doubles
    usual_information: Doubles
    holders: Ids  # by value: how many things have it
    distinctness: float  # from 0, if all things have one value, to 1, if each has its own
    importance: float  # its share in a mean of the fields' similarities, before the shares are scaled to sum to 1


def to_levels(similarity: Floats) -> Levels:
    return np.nan_to_num(np.rint(similarity * EQUAL_LEVEL), nan=BLANK_LEVEL).astype(np.uint8)


def per_thing(keys: Ids, probabilities: Doubles) -> Doubles:
    """The probabilities, scaled so that a record with many duplicates counts no more than one with a single one."""
    ends = np.concatenate(unpack(keys))
    partners = np.maximum(np.bincount(ends, np.tile(probabilities, 2)), 1)
    return np.asarray(probabilities * (1 / partners[ends]).reshape(2, -1).mean(axis=0))


def estimate_weights(
    field: Field, levels: Levels, information: Floats, counts: PairCounts, partition: Partition
) -> FieldWeights:
    """The M step of EM for one field, from each pair's level and shared information in it."""
    thing_count = partition.thing_count
    is_varied_text = field.is_varied_text(thing_count)
    duplicates = _count_levels(levels, counts.duplicates)
    prior_pairs = _PRIOR_PAIRS + _PRIOR_PAIRS_PER_THING * thing_count
    m = _to_shares(duplicates + prior_pairs * _prior_m(field, is_varied_text))

    prior_distinct = _PRIOR_DISTINCT_PAIRS + _PRIOR_DISTINCT_PAIRS_PER_THING * thing_count
    any_distinct = _count_levels(levels, counts.distinct)
    u = _to_shares(any_distinct + prior_distinct)
    among_neighbours = _to_shares(_count_levels(levels, counts.neighbours) + prior_distinct)
    total_information = _count_levels(levels, (counts.duplicates + counts.distinct) * information)

    holders = _count_holders(field, partition)
    filled = max(float(holders.sum()), 2)
    chance_of_agreeing = max(float(holders @ holders.astype(np.float64)), 1) / filled**2
    rarity = -np.log(chance_of_agreeing)
    reliability = max(float((m - u) @ _SIMILARITIES), 0.01)
    return FieldWeights(
        m=m,
        against_any=_make_rising(np.log(m / u)),
        against_neighbours=_make_rising(np.log(m / among_neighbours)),
        usual_information=total_information / (duplicates + any_distinct + 1e-9),
        holders=holders,
        distinctness=min(rarity / np.log(max(thing_count, 2)), 1),
        importance=reliability**2 * (rarity + np.log(2)) * (1 if is_varied_text else _IMPORTANCE_OF_CATEGORIES),
    )


def weigh(
    fields: Sequence[Field], weights: Sequence[FieldWeights], compared: Comparisons, partition: Partition
) -> Floats:
    """(fields, pairs): each field's match weight, in nats. A rare value weighs more, and a blank nothing."""
    left, right = unpack(compared.keys)
    thing_count = partition.thing_count
    parts = np.zeros(compared.similarity.shape, dtype=np.float32)
    for position, (field, estimated) in enumerate(zip(fields, weights, strict=True)):
        levels = to_levels(compared.similarity[position])
        parts[position] = np.append(estimated.against_any, 0)[levels]
        pairs = np.flatnonzero((levels > 0) & (levels != BLANK_LEVEL))
        levels = levels[pairs]
        surprise = compared.information[position, pairs] - estimated.usual_information[levels]
        if_unequal = estimated.against_any[levels] + _RARITY_SLOPE * surprise

        others = _count_other_holders(field, estimated.holders, partition, left[pairs], right[pairs])
        by_chance = np.minimum((others + _namesakes(estimated.holders)) / thing_count, 1)
        if_equal = np.log(estimated.m[NEARLY_EQUAL_LEVEL:].sum() / by_chance)
        weight = np.where(levels == EQUAL_LEVEL, if_equal, np.minimum(if_unequal, if_equal))
        parts[position, pairs] = np.maximum(weight, min(estimated.against_any[0], 0))
    return parts


def _prior_m(field: Field, is_varied_text: bool) -> Doubles:
    """How duplicates are expected to compare, before any are seen."""
    if field.is_prose:
        equal, unrelated, steepness = 0.2, 0.15, 0.0
    elif is_varied_text:
        equal, unrelated, steepness = 0.5, 0.03, 4.0
    else:
        equal, unrelated, steepness = 0.8, 0.06, 1.0
    between = _to_shares(np.exp(steepness * _SIMILARITIES[1:EQUAL_LEVEL]))
    return np.concatenate([[unrelated], (1 - equal - unrelated) * between, [equal]])


def _to_shares(counts: Doubles) -> Doubles:
    return np.asarray(counts / counts.sum())


def _count_levels(levels: Levels, weights: Doubles) -> Doubles:
    """The weight at each level but the blank one. Those between the two ends are smoothed."""
    counts = np.bincount(levels, weights, BLANK_LEVEL + 1)[:BLANK_LEVEL].astype(np.float64)
    between = counts[1:EQUAL_LEVEL]
    mirrored = np.concatenate([between[1::-1], between, between[:-3:-1]])
    counts[1:EQUAL_LEVEL] = np.convolve(mirrored, np.array([1, 2, 3, 2, 1]) / 9, mode="valid")
    return counts


def _make_rising(log_ratios: Doubles) -> Doubles:
    """More similarity never counts for less: midway between the rising bounds from above and below."""
    from_below = np.maximum.accumulate(log_ratios)
    from_above = np.minimum.accumulate(log_ratios[::-1])[::-1]
    return np.asarray((from_below + from_above) / 2)


def _count_holders(field: Field, partition: Partition) -> Ids:
    records = np.flatnonzero(field.is_filled & partition.is_counted)
    values, _ = unpack(distinct(pack(field.codes[records], partition.things[records])))
    return np.bincount(values, minlength=len(field.texts))


def _namesakes(holders: Ids) -> float:
    """How many further things are expected to have a value, beyond its holders. The estimate is Good and Turing's."""
    estimate = 2 * np.count_nonzero(holders == 2) / (np.count_nonzero(holders == 1) + 1)
    return float(np.clip(estimate, _FEWEST_NAMESAKES, 1))


def _count_other_holders(field: Field, holders: Ids, partition: Partition, left: Ids, right: Ids) -> Ids:
    """For each pair: how many things, besides its own, have the commoner of its two values."""
    ones = field.codes[left]
    others = field.codes[right]
    left_is_counted = partition.is_counted[left]
    right_is_counted = partition.is_counted[right]
    are_two_things = left_is_counted & right_is_counted & (partition.things[left] != partition.things[right])
    if_equal = holders[ones] - 1 - are_two_things
    if_unequal = np.maximum(holders[ones] - left_is_counted, holders[others] - right_is_counted)
    return np.where(ones == others, if_equal, if_unequal).clip(min=0)
