"""How usual a number is in its column."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import Floats, Mask

# The density, on the logarithmic scale, of a number that has nothing to do with its column: four powers of ten.
UNRELATED = 1 / math.log(10**4)
_MIN_VALUES = 20  # among fewer, none is an outlier
_TINY = 30  # a positive number lies apart only if it is this many times smaller than the median
_NEGATIVE = 5  # the least remoteness of a rare negative number that is as large as the positive ones
_CENTRES = 64
_TRIMMED = 0.04  # at each end, where a column's errors are


@dataclass(frozen=True, eq=False)
class Density:
    """A kernel density estimate with heavy tails, on a scale that is logarithmic far from zero."""

    centres: Floats
    bandwidth: float
    unit: float  # below this size, the scale is linear

    @classmethod
    def fit(cls, values: Floats) -> "Density":
        """From at least one value that is not NaN."""
        values = values[~np.isnan(values)]
        sizes = np.abs(values[values != 0])
        unit = float(np.quantile(sizes, 0.1)) / (10 if values.min() > 0 else 1) if len(sizes) else 1.0
        shares = np.linspace(_TRIMMED, 1 - _TRIMMED, _CENTRES)
        centres = np.arcsinh(np.quantile(values, shares, method="nearest") / unit)
        spread = float(centres.std()) or 0.1
        return cls(centres, spread * max(len(values) ** -0.2, 0.4), unit)

    def per_ratio(self, values: ArrayLike) -> Floats:
        """The density on the logarithmic scale, which is the one for comparing a number with its multiples."""
        scaled = np.arcsinh(np.asarray(values, dtype=np.float64) / self.unit)
        distances = (scaled[..., None] - self.centres) / self.bandwidth
        kernel = 0.375 * (1 + distances**2 / 4) ** -2.5  # Student's t with four degrees of freedom
        return np.asarray(kernel.mean(axis=-1) / self.bandwidth)

    def per_unit(self, values: ArrayLike) -> Floats:
        """The ordinary density."""
        return np.asarray(self.per_ratio(values) / np.hypot(np.asarray(values, dtype=np.float64), self.unit))


def measure_remoteness(column: Column) -> Floats:
    """For each cell, how many times as far from the median it lies as the last value before a gap. 0 if there is none.

    A gap at least doubles the distance, which even a heavy tail seldom does. Tiny positive numbers count by ratio.
    """
    remoteness = np.zeros(len(column.values))
    known = np.flatnonzero(~column.is_blank)
    distinct, counts = np.unique(column.values[known], return_counts=True)
    if len(distinct) > _MIN_VALUES and counts.max() > 0.3 * len(known):
        known = known[column.values[known] != distinct[counts.argmax()]]  # a usual 0 says nothing of the other values
    if len(known) < _MIN_VALUES:
        return remoteness
    values = column.values[known]
    low, median, high = np.quantile(values, [0.1, 0.5, 0.9], method="nearest")
    if len(distinct) <= 3:
        return remoteness
    above = _beyond_gap(values - median, high - low)
    below = _beyond_gap(median - values, (high - low) / 2)
    if low > 0 and column.kind == "number":
        ratios = np.log(median / np.where(values > 0, values, median))
        is_tiny = _beyond_gap(ratios, max(np.log(high / low), np.log(_TINY) / 2)) > 0
        below = np.maximum(below, is_tiny * np.exp(ratios - ratios[~is_tiny].max()) / 2)
        below = np.where((values <= -low) & (np.mean(values < 0) < 0.03), np.maximum(below, _NEGATIVE), below)
    remoteness[known] = np.maximum(above, below)
    return remoteness


def _beyond_gap(distances: Floats, least_edge: float) -> Floats:
    """Each distance that lies beyond the first gap, as a multiple of the last one before it, and otherwise 0."""
    edges = np.append(least_edge, np.sort(distances[distances > least_edge]))
    gaps = np.flatnonzero(edges[1:] > 2 * edges[:-1])
    if not len(gaps) or least_edge <= 0:
        return np.zeros(len(distances))
    return np.where(distances > edges[gaps[0]], distances / edges[gaps[0]], 0)


def is_multiple(values: Floats, step: float) -> Mask:
    return np.asarray(np.abs(values / step - np.round(values / step)) < 1e-6)
