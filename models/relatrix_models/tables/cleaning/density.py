"""How usual a number is in its column."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from relatrix_models.tables.constraints.constraint import Floats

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
