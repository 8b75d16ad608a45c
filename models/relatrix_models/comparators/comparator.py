"""A learned relation between two vectors."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from relatrix_models.comparators.network import Network
from relatrix_models.data.graph import Floats
from relatrix_models.errors import Unsupported
from relatrix_models.fitting.storage import Tensors

Fusion = Literal["none", "early", "mid"]
Vectors = NDArray[np.float64]  # (pairs, length)

FUSIONS: tuple[Fusion, ...] = get_args(Fusion)  # a stored comparator holds a position in this tuple
_LARGEST_FEATURE = 1e6  # a value far outside the training range must not overflow the network's float32


def as_pairs(left: ArrayLike, right: ArrayLike) -> tuple[Vectors, Vectors]:
    try:
        lefts, rights = np.asarray(left, dtype=np.float64), np.asarray(right, dtype=np.float64)
    except ValueError as error:
        raise Unsupported("Every vector must be a list of numbers, and all of one length.") from error
    if lefts.ndim != 2 or lefts.shape != rights.shape or not lefts.shape[1]:
        raise Unsupported("Give as many left vectors as right ones, all of one length and none empty.")
    if not (np.isfinite(lefts).all() and np.isfinite(rights).all()):
        raise Unsupported("A vector holds NaN or an infinity. Remove that pair or fill the value in.")
    return lefts, rights


@dataclass(frozen=True, eq=False)
class Encoding:
    """How a pair becomes the network's inputs. Both sides share each scale, so equal values stay equal."""

    fusion: Fusion
    centre: NDArray[np.float64]  # (length,)
    spread: NDArray[np.float64]  # (length,)
    gap: NDArray[np.float64]  # (length,), the difference that makes a DR unit 1

    def features(self, left: Vectors, right: Vectors) -> tuple[Floats, Floats]:
        """What the hidden layer reads, and what joins it on the way to the output."""
        with np.errstate(over="ignore"):
            parts = [(left - self.centre) / self.spread, (right - self.centre) / self.spread]
            parts.append(np.abs(left - right) / self.gap)
        features = np.hstack(parts).clip(-_LARGEST_FEATURE, _LARGEST_FEATURE).astype(np.float32)
        plain, rectified = np.hsplit(features, [2 * len(self.centre)])
        return features if self.fusion == "early" else plain, rectified if self.fusion == "mid" else features[:, :0]


@dataclass(frozen=True, eq=False)
class Comparator:
    encoding: Encoding
    network: Network

    @property
    def length(self) -> int:
        return len(self.encoding.centre)

    def probabilities(self, left: ArrayLike, right: ArrayLike) -> Floats:
        """(pairs,): the chance that the relation holds, for two arrays of shape (pairs, length)."""
        lefts, rights = as_pairs(left, right)
        if lefts.shape[1] != self.length:
            raise Unsupported(f"This comparator learned from vectors of length {self.length}, not {lefts.shape[1]}.")
        probabilities: Floats = expit(self.network.log_odds(*self.encoding.features(lefts, rights)))
        return probabilities

    def to_tensors(self) -> Tensors:
        encoding = self.encoding
        fusion = np.array([FUSIONS.index(encoding.fusion)], dtype=np.int64)
        scales = {"centre": encoding.centre, "spread": encoding.spread, "gap": encoding.gap}
        return {"fusion": fusion, **scales, **self.network.to_tensors()}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Comparator":
        fusion = FUSIONS[int(tensors["fusion"].item())]
        encoding = Encoding(fusion, tensors["centre"], tensors["spread"], tensors["gap"])
        return cls(encoding, Network.from_tensors(tensors))
