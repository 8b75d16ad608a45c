"""A learned relation between two vectors, such as equality: how a pair is scaled, and the network that judges it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from relatrix_models.comparators.network import Network
from relatrix_models.data.graph import Doubles, Floats
from relatrix_models.errors import Unsupported

# Where the differential rectifier (DR) units, ``|x − y|``, join the network: nowhere, its inputs, or its hidden layer.
Fusion = Literal["none", "early", "mid"]

_LARGEST_FEATURE = 1e6  # a value far outside the training range must not overflow the network's float32


def as_pairs(left: ArrayLike, right: ArrayLike) -> tuple[Doubles, Doubles]:
    """Two arrays of (pairs, length). Raises ``Unsupported`` unless they have one shape and only finite numbers."""
    try:
        lefts = np.asarray(left, dtype=np.float64)
        rights = np.asarray(right, dtype=np.float64)
    except ValueError as error:
        raise Unsupported("Every vector must be a list of numbers, and all of one length.") from error
    if lefts.ndim != 2 or lefts.shape != rights.shape or not lefts.shape[1]:
        raise Unsupported("Give as many left vectors as right ones, all of one length and none empty.")
    if not (np.isfinite(lefts).all() and np.isfinite(rights).all()):
        raise Unsupported("A vector holds NaN or an infinity. Remove that pair or fill the value in.")
    return lefts, rights


@dataclass(frozen=True, eq=False)
class PairEncoding:
    """How a pair becomes the network's inputs. Both sides share each scale, so equal values stay equal."""

    fusion: Fusion
    centre: Doubles  # (length,), subtracted from each value
    spread: Doubles  # (length,), which then divides it
    gap: Doubles  # (length,), the difference that makes a DR unit 1

    def features(self, left: Doubles, right: Doubles) -> tuple[Floats, Floats]:
        """For each pair, the inputs of the hidden layer, and the values that join its outputs."""
        with np.errstate(over="ignore"):
            values = _bounded(np.hstack([(left - self.centre) / self.spread, (right - self.centre) / self.spread]))
            rectifiers = _bounded(np.abs(left - right) / self.gap)
        nothing = values[:, :0]
        if self.fusion == "early":
            return np.hstack([values, rectifiers]), nothing
        return values, (rectifiers if self.fusion == "mid" else nothing)


def _bounded(features: Doubles) -> Floats:
    return features.clip(-_LARGEST_FEATURE, _LARGEST_FEATURE).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Comparator:
    encoding: PairEncoding
    network: Network

    @property
    def length(self) -> int:
        """Of the vectors that it compares."""
        return len(self.encoding.centre)

    def probabilities(self, left: ArrayLike, right: ArrayLike) -> Floats:
        """(pairs,): the probability that the relation holds, for two arrays of (pairs, length)."""
        lefts, rights = as_pairs(left, right)
        if lefts.shape[1] != self.length:
            raise Unsupported(f"This comparator learned from vectors of length {self.length}, not {lefts.shape[1]}.")
        inputs, fused = self.encoding.features(lefts, rights)
        probabilities: Floats = expit(self.network.log_odds(inputs, fused))
        return probabilities
