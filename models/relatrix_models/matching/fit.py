"""Training the network that finds duplicates by their links.

It needs no labels. A true pair is made by splitting one entity's traits between two names. The false pairs are the
most similar pairs of stored entities.
"""

import numpy as np
from scipy import sparse

from relatrix_models.comparators.network import Network, annealed
from relatrix_models.data.graph import Floats, Ids, Mask, unpack
from relatrix_models.matching.features import INPUTS, RECTIFIERS, compare, comparison_costs, near_copies
from relatrix_models.matching.network import TRAITS_AT_ONCE, WIDEST_LOG_ODDS, Duplicates, candidate_pairs
from relatrix_models.matching.traits import PEERS, Described, Traits, bounded_parts

_UNITS = 32
_STEPS = 400
_BATCH = 512
_LEARNING_RATE = 0.02
_L2_PENALTY = 3e-3

# At full effort: how many entities are split, how many give their stored pairs, and the traits compared in all.
_SPLITS = 5000
_SURVEYED = 2500
_TRAITS_IN_TRAINING = 20_000_000

_FEWEST_TRAITS = 3  # of an entity that is split
_OVERLAP = (2.0, 4.0)  # a beta distribution over the share of traits that both names get
_COPIES = 0.15  # the share of splits in which, instead, it is anything from a half to all
_BALANCE = (8.0, 8.0)  # a beta distribution over the share of the rest that the first name gets

# Stored pairs may be the very duplicates that are sought, so some are left out of the false pairs: up to so many for
# each entity, if the first round gives them these odds. How many duplicates there are is estimated afterwards.
_MOST_LEFT_OUT = 0.1
_FEWEST_LEFT_OUT = 8.0
_SUSPICIOUS_ODDS = 0.05
_SHARE_OF_PLAIN_SPLITS = 0.65  # the rest score no higher than many false pairs do
_PRIOR_DUPLICATES = 1.0  # pairs, so that a graph in which none stands out may still have one


def fit_duplicates(traits: Traits, rng: np.random.Generator, effort: float = 1.0) -> Duplicates:
    """A network whose odds suit the number of duplicates that this graph seems to have.

    ``effort``, up to 1, scales the number of examples and steps.
    """
    network = Network.random(INPUTS, _UNITS, RECTIFIERS, rng)
    network.fused[:] = 0
    surveyed_entities = rng.permutation(np.flatnonzero(traits.sizes))[: int(_SURVEYED * effort)]
    surveyed = traits.describe(np.sort(surveyed_entities))
    keys = rng.permutation(candidate_pairs(surveyed))
    splittable = np.flatnonzero(traits.sizes >= _FEWEST_TRAITS)
    if not len(splittable) or not len(keys):
        network.output[:] = 0
        network.output_bias[:] = WIDEST_LOG_ODDS, 0
        return Duplicates(network)

    trait_budget = int(_TRAITS_IN_TRAINING * effort)
    stored = _stored_pairs(traits, surveyed, keys, trait_budget)
    splits = _split_pairs(traits, rng.choice(splittable, int(_SPLITS * effort)), trait_budget // 2, rng)
    inputs = np.concatenate([splits, stored])
    is_split = np.arange(len(inputs)) < len(splits)
    mean = inputs.mean(axis=0)
    spread = inputs.std(axis=0) + 0.02
    scaled = (inputs - mean) / spread
    units = inputs[:, -RECTIFIERS:]

    # Where stored pairs are few they are repeated, so that every batch has both kinds.
    repeats = max(len(splits) // len(stored), 1)
    most_left_out = max(_MOST_LEFT_OUT * len(surveyed.entities), _FEWEST_LEFT_OUT) * len(stored) / len(keys)
    # Near copies are left out from the start, unless they are so many that they must be normal here.
    is_copy = ~is_split & near_copies(inputs)
    is_left_out = is_copy & (is_copy.sum() <= min(most_left_out / 2, len(stored) / 4))
    for _ in range(2):
        rows = np.concatenate([np.flatnonzero(is_split), np.flatnonzero(~is_split & ~is_left_out).repeat(repeats)])
        steps = annealed(len(rows), int(_STEPS * effort**0.5), _BATCH, _LEARNING_RATE, rng)
        network.learn(scaled, units, is_split, [(rows[batch], rate) for batch, rate in steps], _L2_PENALTY)
        log_odds = network.log_odds(scaled, units)
        at_most_duplicates = log_odds + np.log(most_left_out / 2 * repeats / len(splits))
        is_left_out[_suspicious(at_most_duplicates, is_split, min(int(most_left_out), len(stored) // 4))] = True

    duplicates = _count_duplicates(log_odds[is_split], log_odds[~is_split])
    network.hidden[:] /= spread[:, None]
    network.hidden_bias[:] -= mean @ network.hidden
    network.output_bias[1] += np.log(duplicates * repeats / len(splits))
    return Duplicates(network)


def _suspicious(log_odds: Floats, is_split: Mask, count: int) -> Ids:
    """Positions of up to ``count`` stored pairs that may well be duplicates."""
    stored = np.flatnonzero(~is_split & (log_odds > np.log(_SUSPICIOUS_ODDS)))
    return stored[np.argsort(-log_odds[stored], kind="stable")[:count]]


def _count_duplicates(of_splits: Floats, of_stored: Floats) -> float:
    """How many stored pairs are duplicates, from their log-odds and those of the splits.

    A known share of true pairs score above a quantile of the splits, and hardly any false pair does.
    """
    high_count = int(np.count_nonzero(of_stored >= np.quantile(of_splits, 1 - _SHARE_OF_PLAIN_SPLITS)))
    return high_count / _SHARE_OF_PLAIN_SPLITS + _PRIOR_DUPLICATES


def _stored_pairs(traits: Traits, surveyed: Described, keys: Ids, trait_budget: int) -> Floats:
    ends = unpack(keys)
    described = surveyed.merged(traits.describe(np.setdiff1d(ends, surveyed.entities)))
    left, right = (described[described.entities.searchsorted(end)] for end in ends)
    return _inputs_within(traits, left, right, trait_budget)


def _split_pairs(traits: Traits, entities: Ids, trait_budget: int, rng: np.random.Generator) -> Floats:
    affordable = np.cumsum(traits.sizes[entities]).searchsorted(trait_budget // PEERS) + 1
    entities = entities[:affordable]
    left, right = (traits.describe(entities, half) for half in _split_traits(traits.vectors[entities], rng))
    return _inputs_within(traits, left, right, trait_budget)


def _inputs_within(traits: Traits, left: Described, right: Described, trait_budget: int) -> Floats:
    """The network's inputs for the first pairs, as many as the budget allows. They end in the DR units."""
    costs = comparison_costs(traits, left) + comparison_costs(traits, right)
    affordable = np.cumsum(costs).searchsorted(trait_budget) + 1
    parts = bounded_parts(costs[:affordable], TRAITS_AT_ONCE)
    return np.concatenate([compare(traits, left[part], right[part])[0] for part in parts], dtype=np.float32)


def _split_traits(vectors: sparse.csr_array, rng: np.random.Generator) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Two vectors from each. A trait goes to both, to the first alone, or to the second alone."""
    count = vectors.shape[0]
    is_copy = rng.random(count) < _COPIES
    to_both = np.where(is_copy, rng.uniform(0.5, 1.3, count), rng.beta(*_OVERLAP, count))
    to_first = np.maximum(to_both + (1 - to_both) * rng.beta(*_BALANCE, count), to_both)
    rows = np.arange(count).repeat(np.diff(vectors.indptr))
    draws = rng.random(len(rows))
    first = vectors.copy()
    second = vectors.copy()
    first.data *= draws < to_first[rows]
    second.data *= (draws < to_both[rows]) | (draws >= to_first[rows])
    first.eliminate_zeros()
    second.eliminate_zeros()
    return first, second
