"""The DR network for duplicates. Its true pairs are made by dealing one entity's traits out to two names."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit

from relatrix_models.comparators.network import Network, annealed
from relatrix_models.control import Tensors
from relatrix_models.duplicates.traits import Traits
from relatrix_models.graph import Floats, Ids

_UNITS = 32
_STEPS, _BATCH, _RATE, _DECAY = 600, 512, 0.02, 1e-3
_SPLITS, _SURVEYED = 6000, 2500
_FEWEST_TRAITS = 3
_TRAITS_AT_ONCE = 1 << 21
_OVERLAP = (1.5, 2.5)  # a beta distribution over the share of traits that both names get
_COPIES = 0.1  # the share of splits in which both names get everything
_BALANCE = (6.0, 6.0)  # a beta distribution over the share of the rest that the first name gets

# How many duplicates a graph is taken to have before it is looked at.
_EXPECTED_SHARE, _EXPECTED_LEAST = 0.05, 4.0
_NEVER = -20.0


@dataclass(frozen=True, eq=False)
class Duplicates:
    network: Network

    def probabilities(self, traits: Traits, left: Ids, right: Ids) -> Floats:
        """The chance that each pair is one entity. It depends neither on the order nor on the other pairs."""
        chances = np.empty(len(left), dtype=np.float32)
        for part in _parts(traits, left, right):
            inputs, rectified = traits.compare(left[part], right[part])
            # In double precision the size of the batch cannot show in the single-precision result.
            log_odds = self.network.log_odds(inputs.astype(np.float64), rectified.astype(np.float64))
            # However alike two names look, one shared fact cannot make them the same, and none says nothing.
            shared = np.expm1(inputs[:, 0]).round()
            chances[part] = expit(log_odds) * shared**2 / (shared**2 + 1.5)
        chances[left == right] = 1
        return chances

    def to_tensors(self) -> Tensors:
        return self.network.to_tensors()

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Duplicates":
        return cls(Network.from_tensors(tensors))


def fit_duplicates(traits: Traits, rng: np.random.Generator, effort: float = 1.0) -> Duplicates:
    """Learn to tell splits of known entities from the most similar pairs of distinct ones.

    ``effort``, up to 1, scales the number of examples and steps.
    """
    sizes = np.diff(traits.vectors.indptr)
    present = np.flatnonzero(sizes)
    surveyed = rng.permutation(present)[: int(_SURVEYED * effort)]
    pairs = traits.similar_pairs(surveyed)
    pairs = pairs[_parts(traits, *pairs.T, rng=rng)[0]]
    false = traits.compare(*pairs.T)
    network = Network.random(false[0].shape[1], _UNITS, false[1].shape[1], rng)
    network.fused[:] = 0
    whole = np.flatnonzero(sizes >= _FEWEST_TRAITS)
    if not len(whole) or not len(pairs):
        network.output[:] = 0
        network.output_bias[:] = 0, _NEVER
        return Duplicates(network)

    split = rng.choice(whole, int(_SPLITS * effort))
    split = split[_parts(traits, split, split)[0]]
    halves = _deal(traits.vectors[split], rng)
    true = traits.compare_vectors(*halves, np.zeros(len(split), dtype=bool), owners=1)
    # Few distinct pairs are repeated, so that a batch has both kinds.
    repeats = max(len(split) // len(pairs), 1)
    inputs, rectified = (np.concatenate([one, *[other] * repeats]) for one, other in zip(true, false, strict=True))
    labels = np.arange(len(inputs)) < len(split)

    mean, spread = inputs.mean(axis=0), inputs.std(axis=0) + 0.1
    steps = annealed(len(labels), int(_STEPS * effort), _BATCH, _RATE, rng)
    network.learn((inputs - mean) / spread, rectified, labels, steps, _DECAY)
    network.hidden[:] /= spread[:, None]
    network.hidden_bias[:] -= mean @ network.hidden
    expected = max(_EXPECTED_SHARE * len(surveyed), _EXPECTED_LEAST)
    network.output_bias[1] += np.log(expected * repeats / len(split))
    return Duplicates(network)


def _deal(vectors: sparse.csr_array, rng: np.random.Generator) -> tuple[sparse.csr_array, sparse.csr_array]:
    count = vectors.shape[0]
    overlap = np.where(rng.random(count) < _COPIES, 1, rng.beta(*_OVERLAP, count))
    first_ends = overlap + (1 - overlap) * rng.beta(*_BALANCE, count)
    rows = np.repeat(np.arange(count), np.diff(vectors.indptr))
    draws = rng.random(len(rows))
    left, right = vectors.copy(), vectors.copy()
    left.data *= draws < first_ends[rows]
    right.data *= (draws < overlap[rows]) | (draws >= first_ends[rows])
    return left, right


def _parts(traits: Traits, left: Ids, right: Ids, rng: np.random.Generator | None = None) -> list[Ids]:
    """Positions of pairs, in groups whose traits fit in a bounded memory. With ``rng``, in random order."""
    order = np.arange(len(left)) if rng is None else rng.permutation(len(left))
    starts = traits.vectors.indptr
    sizes = (starts[left + 1] - starts[left] + starts[right + 1] - starts[right])[order]
    return np.split(order, np.flatnonzero(np.diff(np.cumsum(sizes) // _TRAITS_AT_ONCE)) + 1)
