"""From the odds of each pair on its own to probabilities, given the other pairs that its records are in."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask, pack, unpack
from relatrix_models.fitting.regression import sigmoid

SUREST_LOG_ODDS = 30  # beyond this, sums of odds lose their smaller terms
_ROUNDS = 20  # of belief propagation; more change no match


@dataclass(frozen=True)
class Sources:
    """Two tables that are matched. The left one's records are numbered first."""

    left_count: int
    right_count: int
    left_repeats: bool = False  # whether it may list a thing many times, so that a right record has many matches
    right_repeats: bool = False

    @property
    def left_chooses(self) -> bool:
        """Whether the left table is the one whose records could all have a match."""
        if self.left_repeats != self.right_repeats:
            return self.left_repeats
        return self.left_count <= self.right_count

    @property
    def is_counted(self) -> Mask:
        """The records over which the frequency of values is counted: not those of the only table that repeats."""
        is_left = np.arange(self.left_count + self.right_count) < self.left_count
        if self.left_repeats == self.right_repeats:
            return np.ones_like(is_left)
        return ~is_left if self.left_repeats else is_left

    def are_across(self, keys: Ids) -> Mask:
        """Which pairs have a record of each table."""
        left, right = unpack(keys)
        return (left < self.left_count) & (right >= self.left_count)


def pair_keys(left: Ids, right: Ids) -> Ids:
    """One number for each pair, whichever way round it is given. ``unpack`` gives the lower record first."""
    return pack(np.minimum(left, right), np.maximum(left, right))


def pair_probabilities(keys: Ids, log_odds: Doubles, sources: Sources | None) -> Doubles:
    """A record has at most one match in a table that lists each thing once, so its candidates there compete.

    Within one table, ``sources`` is None and nothing competes. Where both lists have each thing once, this is belief
    propagation over matchings (Williams and Lau, 2014).
    """
    if sources is None or (sources.left_repeats and sources.right_repeats):
        return sigmoid(log_odds)
    left, right = unpack(keys)
    odds = np.exp(log_odds.clip(-SUREST_LOG_ODDS, SUREST_LOG_ODDS), dtype=np.float64)
    if sources.left_repeats or sources.right_repeats:
        choosers = left if sources.left_repeats else right
        return np.asarray(odds / (1 + odds + sum_of_rivals(choosers, odds)))
    right_is_free = np.ones(len(keys))
    for _ in range(_ROUNDS):
        offers = odds / (1 + sum_of_rivals(left, odds * right_is_free))
        right_is_free = 1 / (1 + sum_of_rivals(right, offers))
    return np.asarray(offers * right_is_free / (1 + offers * right_is_free))


def are_best_matches(keys: Ids, probabilities: Doubles, sources: Sources) -> Mask:
    """Which pairs are the likeliest of each record that can have only one match. Of equals, the first is."""
    order = np.argsort(-probabilities, kind="stable")
    is_best = np.ones(len(keys), dtype=bool)
    for records, may_have_many in zip(unpack(keys), (sources.right_repeats, sources.left_repeats), strict=True):
        if not may_have_many:
            is_first = np.zeros(len(keys), dtype=bool)
            is_first[order[np.unique(records[order], return_index=True)[1]]] = True
            is_best &= is_first
    return is_best


def sum_of_rivals(records: Ids, amounts: Doubles) -> Doubles:
    """For each amount, the sum of the others that belong to its record."""
    return np.asarray(np.maximum(np.bincount(records, amounts)[records] - amounts, 0))


def logit(probabilities: Doubles) -> Doubles:
    """Log-odds, which stay finite at 0 and 1."""
    least = np.exp(-SUREST_LOG_ODDS)
    return np.asarray(np.log(probabilities + least) - np.log(1 - probabilities + least))
