"""The data of Weyde and Kopparti (2018): labelled pairs of binary vectors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Ids, Mask

Bits = NDArray[np.int64]  # (vectors, length), each value 0 or 1

# These three are the paper's.
_MOST_VECTORS = 1000
_TEST_SHARE = 0.25
_LEAST_DIGIT_SUM = 3

_LONGEST_LISTED = 20  # up to here, distinct vectors are drawn from a list of all; longer random ones seldom repeat


@dataclass(frozen=True, eq=False)
class Pairs:
    """Indexing selects some pairs, and ``+`` joins two sets of them."""

    left: Bits
    right: Bits
    labels: Mask

    def __getitem__(self, rows: Ids | Mask) -> "Pairs":
        return Pairs(self.left[rows], self.right[rows], self.labels[rows])

    def __add__(self, other: "Pairs") -> "Pairs":
        left = np.concatenate([self.left, other.left])
        right = np.concatenate([self.right, other.right])
        return Pairs(left, right, np.concatenate([self.labels, other.labels]))


def _bits(numbers: Ids, length: int) -> Bits:
    """Each number in binary, the highest digit first."""
    place_values = 2 ** np.arange(length)[::-1]
    return numbers[:, None] // place_values % 2


def _vectors(length: int, rng: np.random.Generator) -> Bits:
    """Every vector of this length, or a thousand of them where there are more."""
    if length > _LONGEST_LISTED:
        return rng.integers(2, size=(_MOST_VECTORS, length))
    return _bits(rng.permutation(2**length)[:_MOST_VECTORS], length)


def _others(vectors: Bits, rng: np.random.Generator) -> Bits:
    """For each vector, a random one that differs from it."""
    others = vectors.copy()
    while (same := (others == vectors).all(axis=1)).any():
        others[same] = rng.integers(2, size=others[same].shape)
    return others


def _matching(length: int, partner: Callable[[Bits], Bits], rng: np.random.Generator) -> Pairs:
    """Each vector with its partner, and as many random pairs that are not partners."""
    vectors = _vectors(length, rng)
    strangers = rng.integers(2, size=vectors.shape)
    true = Pairs(vectors, partner(vectors), np.ones(len(vectors), dtype=bool))
    return true + Pairs(strangers, _others(partner(strangers), rng), ~true.labels)


def equality(length: int, rng: np.random.Generator) -> Pairs:
    """Equal pairs, and as many unequal ones."""
    return _matching(length, lambda vectors: vectors, rng)


def reversal(length: int, rng: np.random.Generator) -> Pairs:
    """Pairs of a vector and the same backwards, and as many other pairs."""
    return _matching(length, lambda vectors: vectors[:, ::-1], rng)


def at_least(length: int) -> Pairs:
    """Every pair, labelled by whether the left is at least the right as a binary number."""
    left, right = np.divmod(np.arange(4**length), 2**length)
    return Pairs(_bits(left, length), _bits(right, length), left >= right)


def digit_sum(length: int) -> Pairs:
    """Every pair, labelled by whether its digits sum to 3 or more."""
    pairs = at_least(length)
    return Pairs(pairs.left, pairs.right, (pairs.left + pairs.right).sum(axis=1) >= _LEAST_DIGIT_SUM)


def one_bit_apart(length: int, count: int, rng: np.random.Generator) -> Pairs:
    """Unequal pairs that differ in a single bit."""
    vectors = rng.integers(2, size=(count, length))
    flips = np.arange(length) == rng.integers(length, size=(count, 1))
    return Pairs(vectors, vectors ^ flips, np.zeros(count, dtype=bool))


def stratified(pairs: Pairs, share: float, rng: np.random.Generator) -> Mask:
    """A random share of each class."""
    chosen = np.zeros(len(pairs.labels), dtype=bool)
    for label in (False, True):
        rows = rng.permutation(np.flatnonzero(pairs.labels == label))
        chosen[rows[: max(1, round(share * len(rows)))]] = True
    return chosen


def split(pairs: Pairs, rng: np.random.Generator) -> tuple[Pairs, Pairs]:
    """Training and test pairs, 75:25."""
    tested = stratified(pairs, _TEST_SHARE, rng)
    return pairs[~tested], pairs[tested]


def covering(train: Pairs, test: Pairs, both_sides: bool, rng: np.random.Generator) -> Pairs:
    """The training pairs, with unequal ones rewritten to hold each vector of the test's equal pairs."""
    vectors = test.left[test.labels]
    covered = Pairs(vectors, _others(vectors, rng), np.zeros(len(vectors), dtype=bool))
    if both_sides:
        covered += Pairs(_others(vectors, rng), vectors, covered.labels)
    kept_unequal = np.flatnonzero(~train.labels)[len(covered.labels) :]
    return train[train.labels] + covered + train[kept_unequal]
