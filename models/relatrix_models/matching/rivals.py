"""From the odds of each pair on its own to probabilities, given the other pairs that its records are in."""

import numpy as np
from scipy.special import expit

from relatrix_models.data.graph import Doubles, Ids, Mask, pack, unpack

SUREST_LOG_ODDS = 30


def pair_keys(left: Ids, right: Ids) -> Ids:
    return pack(np.minimum(left, right), np.maximum(left, right))


def probabilities(keys: Ids, log_odds: Doubles, one_each: bool, rounds: int = 40) -> Doubles:
    """With ``one_each``, every pair has its lower record in one source, and a record has at most one partner."""
    left, right = unpack(keys)
    if not one_each:
        # Where duplicates come in twos, a record's second best is probably a look-alike. In a crowd it is not.
        best = _best_of_each(keys, log_odds)
        partners = (2 * expit(log_odds).sum() + 1) / (expit(best).sum() + 1)
        return np.asarray(expit(log_odds - ((best[left] + best[right]) / 2 - log_odds) / partners**2))
    # Belief propagation over matchings (Williams and Lau, 2014).
    odds, free = np.exp(log_odds.clip(-SUREST_LOG_ODDS, SUREST_LOG_ODDS)), np.ones(len(keys))
    for _ in range(rounds):
        offers = odds / (1 + of_rivals(left, odds * free))
        free = 1 / (1 + of_rivals(right, offers))
    return np.asarray(offers * free / (1 + offers * free))


def of_rivals(records: Ids, amounts: Doubles) -> Doubles:
    """For each amount, the sum of its record's others."""
    return np.asarray(np.maximum(np.bincount(records, amounts)[records] - amounts, 0))


def are_best(keys: Ids, scores: Doubles) -> Mask:
    """Which pairs are the best of both their records."""
    best, (left, right) = _best_of_each(keys, scores), unpack(keys)
    return np.asarray((scores >= best[left]) & (scores >= best[right]))


def _best_of_each(keys: Ids, scores: Doubles) -> Doubles:
    left, right = unpack(keys)
    best = np.full(right.max(initial=0) + 1, -np.inf)
    np.maximum.at(best, left, scores)
    np.maximum.at(best, right, scores)
    return best
