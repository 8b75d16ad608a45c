"""The DR network for duplicates. Its true pairs are made by dealing one entity's traits out to two names."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relatrix_models.comparators.network import Network, annealed
from relatrix_models.control import Tensors
from relatrix_models.duplicates.features import INPUTS, RECTIFIERS, compare, near_copies, shared_traits
from relatrix_models.duplicates.traits import NOBODY, Described, Doubles, Traits, bounded_parts
from relatrix_models.graph import Floats, Ids

CANDIDATES = 8  # the nearest peers of an entity, which are tried as its twin
_TRAITS_AT_ONCE = 1 << 21
_RIVALRY = 2.0  # the weight of a name's other possible twins
_WEAK_EVIDENCE = 2  # so few shared traits can make a pair no more than half likely
_WIDEST_LOG_ODDS = 12.0

_UNITS = 32
_STEPS, _BATCH, _RATE, _DECAY = 400, 512, 0.02, 3e-3
_SPLITS, _SURVEYED, _TRAITS_IN_TRAINING = 5000, 2500, 1 << 24
_FEWEST_TRAITS = 3
_OVERLAP = (2.0, 4.0)  # a beta distribution over the share of traits that both names get
_COPIES = 0.15  # the share of splits in which, instead, it is anything from a half to all
_BALANCE = (8.0, 8.0)  # a beta distribution over the share of the rest that the first name gets

# How many duplicates a graph is taken to have before it is looked at.
_EXPECTED_SHARE, _EXPECTED_LEAST = 0.05, 4.0
_SUSPICIOUS = 0.05  # the odds above which a stored pair is no longer taught as distinct


@dataclass(frozen=True, eq=False)
class Duplicates:
    network: Network

    def probabilities(
        self, traits: Traits, left: Ids, right: Ids, report: Callable[[float], None] = lambda done: None
    ) -> Floats:
        """The chance that each pair is one entity. It depends neither on the order nor on the other pairs.

        A name rarely has more than one twin, so a pair competes with each name's other candidates.
        """
        asked = traits.describe(np.union1d(left, right), report=lambda done: report(0.2 * done))
        tried = asked.peers[:, :CANDIDATES]
        rows, places = np.nonzero(tried != NOBODY)
        others = traits.describe(np.setdiff1d(tried[rows, places], asked.entities))
        keys = np.concatenate([pair_keys(left, right), pair_keys(asked.entities[rows], tried[rows, places])])
        keys, position = np.unique(keys, return_inverse=True)
        odds, shared = self._odds(traits, _merged(asked, others), keys, lambda done: report(0.2 + 0.8 * done))

        own, candidate_odds = odds[position[: len(left)]], np.zeros(tried.shape)
        candidate_odds[rows, places] = odds[position[len(left) :]]
        rivals = np.zeros(len(left))
        for one, other in ((left, right), (right, left)):
            at = asked.entities.searchsorted(one)
            rivals += (candidate_odds[at] * (tried[at] != other[:, None])).sum(axis=1)
        count = shared[position[: len(left)]]
        chances = own / (1 + own + _RIVALRY * rivals) * count**2 / (count**2 + _WEAK_EVIDENCE**2)
        return np.where(left == right, 1, chances).astype(np.float32)

    def _odds(
        self, traits: Traits, described: Described, keys: Ids, report: Callable[[float], None]
    ) -> tuple[Doubles, Doubles]:
        """For each pair on its own: the odds, and how many traits it shares."""
        left, right = (described.entities.searchsorted(ids) for ids in (keys >> 32, keys & 0xFFFFFFFF))
        odds, shared, costs = np.empty(len(keys)), np.empty(len(keys)), _costs(traits, described)
        for part in bounded_parts(costs[left] + costs[right], _TRAITS_AT_ONCE):
            inputs, rectified = compare(traits, described[left[part]], described[right[part]])
            log_odds = self.network.log_odds(inputs, rectified)  # type: ignore[arg-type]
            odds[part], shared[part] = np.exp(np.minimum(log_odds, _WIDEST_LOG_ODDS)), shared_traits(inputs)
            report((part[-1] + 1) / len(keys))
        return odds, shared

    def to_tensors(self) -> Tensors:
        return self.network.to_tensors()

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Duplicates":
        return cls(Network.from_tensors(tensors))


def pair_keys(left: Ids, right: Ids) -> Ids:
    return np.minimum(left, right) << 32 | np.maximum(left, right)


def candidate_pairs(described: Described) -> Ids:
    """Keys of the distinct pairs of an entity and one of its candidates."""
    rows, places = np.nonzero(described.peers[:, :CANDIDATES] != NOBODY)
    return np.unique(pair_keys(described.entities[rows], described.peers[rows, places]))


def _merged(one: Described, other: Described) -> Described:
    """In the order of their entities."""
    entities = np.concatenate([one.entities, other.entities])
    vectors = sparse.vstack([one.vectors, other.vectors], format="csr")
    both = Described(entities, vectors, np.vstack([one.peers, other.peers]), np.vstack([one.cosines, other.cosines]))
    return both[np.argsort(entities)]


def _costs(traits: Traits, described: Described) -> Ids:
    """How many traits each vector brings into a comparison, its peers' included."""
    peers = traits.sizes[described.peers] * (described.peers != NOBODY)
    costs: Ids = INPUTS + traits.sizes[described.entities] + peers.sum(axis=1)
    return costs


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
        network.output_bias[:] = _WIDEST_LOG_ODDS, 0
        return Duplicates(network)

    ends = keys >> 32, keys & 0xFFFFFFFF
    described = _merged(surveyed, traits.describe(np.setdiff1d(ends, surveyed.entities)))
    affordable = int(_TRAITS_IN_TRAINING * effort)
    stored = _examples(traits, *(described[described.entities.searchsorted(end)] for end in ends), affordable)
    split = rng.choice(whole, int(_SPLITS * effort))
    split = split[: np.cumsum(traits.sizes[split]).searchsorted(affordable // 32) + 1]
    halves = _examples(
        traits, *(traits.describe(split, half) for half in _deal(traits.vectors[split], rng)), affordable // 2
    )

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
        steps = annealed(len(rows), int(_STEPS * effort), _BATCH, _RATE, rng)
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
    parts = bounded_parts(_costs(traits, left) + _costs(traits, right), _TRAITS_AT_ONCE)
    inputs = [compare(traits, left[part], right[part])[0] for part in parts[: affordable // _TRAITS_AT_ONCE + 1]]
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
