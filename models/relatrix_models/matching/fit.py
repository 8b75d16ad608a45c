"""Training the network for duplicates. Its true pairs are made by dealing one entity's traits out to two names."""

import numpy as np
from scipy import sparse

from relatrix_models.comparators.network import Network, annealed
from relatrix_models.data.graph import Floats, unpack
from relatrix_models.matching.features import INPUTS, RECTIFIERS, compare, comparison_costs, near_copies
from relatrix_models.matching.network import TRAITS_AT_ONCE, WIDEST_LOG_ODDS, Duplicates, candidate_pairs
from relatrix_models.matching.traits import PEERS, Described, Traits, bounded_parts

_UNITS = 32
_STEPS, _BATCH, _RATE, _DECAY = 400, 512, 0.02, 3e-3
_SPLITS, _SURVEYED, _TRAITS_IN_TRAINING = 5000, 2500, 20_000_000
_FEWEST_TRAITS = 3
_OVERLAP = (2.0, 4.0)  # a beta distribution over the share of traits that both names get
_COPIES = 0.15  # the share of splits in which, instead, it is anything from a half to all
_BALANCE = (8.0, 8.0)  # a beta distribution over the share of the rest that the first name gets

# How many duplicates a graph is taken to have before it is looked at.
_EXPECTED_SHARE, _EXPECTED_LEAST = 0.05, 4.0
_SUSPICIOUS = 0.05  # the odds above which a stored pair is no longer taught as distinct


def fit_duplicates(traits: Traits, rng: np.random.Generator, effort: float = 1.0) -> Duplicates:
    """Learn to tell splits of known entities from the most similar pairs of stored ones.

    ``effort``, up to 1, scales the number of examples and steps.
    """
    network = Network.random(INPUTS, _UNITS, RECTIFIERS, rng)
    network.fused[:] = 0
    surveyed = traits.describe(np.sort(rng.permutation(np.flatnonzero(traits.sizes))[: int(_SURVEYED * effort)]))
    keys, whole = rng.permutation(candidate_pairs(surveyed)), np.flatnonzero(traits.sizes >= _FEWEST_TRAITS)
    if not len(whole) or not len(keys):
        network.output[:] = 0
        network.output_bias[:] = WIDEST_LOG_ODDS, 0
        return Duplicates(network)

    ends = unpack(keys)
    described = surveyed.merged(traits.describe(np.setdiff1d(ends, surveyed.entities)))
    affordable = int(_TRAITS_IN_TRAINING * effort)
    left, right = (described[described.entities.searchsorted(end)] for end in ends)
    stored = _examples(traits, left, right, affordable)
    split = rng.choice(whole, int(_SPLITS * effort))
    split = split[: np.cumsum(traits.sizes[split]).searchsorted(affordable // (2 * PEERS)) + 1]
    left, right = (traits.describe(split, half) for half in _deal(traits.vectors[split], rng))
    halves = _examples(traits, left, right, affordable // 2)

    inputs = np.concatenate([halves, stored])
    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.02
    scaled, rectified = (inputs - mean) / spread, inputs[:, -RECTIFIERS:]
    labels = np.arange(len(inputs)) < len(halves)
    # Where stored pairs are few they are repeated, so that every batch has both kinds.
    repeats = max(len(halves) // len(stored), 1)
    expected = max(_EXPECTED_SHARE * len(surveyed.entities), _EXPECTED_LEAST) * len(stored) / len(keys)
    shift = np.log(expected * repeats / len(halves))

    # Some stored pairs are the very duplicates that are sought, and must not be taught as distinct. Near copies are
    # spared from the start, unless they are so many that they must be normal here. A first round finds more.
    copies = ~labels & near_copies(inputs)
    spared = copies & (copies.sum() <= min(expected, len(stored) / 4))
    for _ in range(2):
        rows = np.concatenate([np.flatnonzero(labels), np.flatnonzero(~labels & ~spared).repeat(repeats)])
        steps = annealed(len(rows), int(_STEPS * effort**0.5), _BATCH, _RATE, rng)
        network.learn(scaled, rectified, labels, [(rows[batch], rate) for batch, rate in steps], _DECAY)
        log_odds = np.where(labels, -np.inf, network.log_odds(scaled, rectified) + shift)
        likeliest = np.argsort(-log_odds, kind="stable")[: min(int(2 * expected), len(stored) // 4)]
        spared[likeliest[log_odds[likeliest] > np.log(_SUSPICIOUS)]] = True
    network.hidden[:] /= spread[:, None]
    network.hidden_bias[:] -= mean @ network.hidden
    network.output_bias[1] += shift
    return Duplicates(network)


def _examples(traits: Traits, left: Described, right: Described, affordable: int) -> Floats:
    """The inputs of the first pairs, as many as can be afforded. They end in the DR units."""
    costs = comparison_costs(traits, left) + comparison_costs(traits, right)
    parts = bounded_parts(costs[: np.cumsum(costs).searchsorted(affordable) + 1], TRAITS_AT_ONCE)
    inputs = [compare(traits, left[part], right[part])[0] for part in parts]
    return np.concatenate(inputs, dtype=np.float32)


def _deal(vectors: sparse.csr_array, rng: np.random.Generator) -> tuple[sparse.csr_array, sparse.csr_array]:
    count = vectors.shape[0]
    overlap = np.where(rng.random(count) < _COPIES, rng.uniform(0.5, 1.3, count), rng.beta(*_OVERLAP, count))
    first_ends = np.maximum(overlap + (1 - overlap) * rng.beta(*_BALANCE, count), overlap)
    rows = np.arange(count).repeat(np.diff(vectors.indptr))
    draws = rng.random(len(rows))
    left, right = vectors.copy(), vectors.copy()
    left.data *= draws < first_ends[rows]
    right.data *= (draws < overlap[rows]) | (draws >= first_ends[rows])
    left.eliminate_zeros()
    right.eliminate_zeros()
    return left, right
