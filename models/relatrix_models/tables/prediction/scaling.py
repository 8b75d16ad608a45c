"""Putting columns of numbers on one scale, which neither a long tail nor a few outliers can distort."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles

_LARGEST = 1e30  # float32 still holds it, and float64 its square
_MIN_SKEW = 0.25  # by this share of the middle 90% of the values, its upper half must be longer than its lower
_LARGEST_EXPONENT = 200  # keeps ``sinh`` finite


@dataclass(frozen=True, eq=False)
class RobustScale:
    """Each field has a value for each column. The median becomes 0, and the winsorized standard deviation 1.

    A column that is skewed to the right first goes through ``arcsinh(value / knee)``: a logarithm that allows 0.
    """

    knee: Doubles  # 0 for a column that is not skewed
    centre: Doubles
    spread: Doubles
    low: Doubles  # with ``high``, the scaled range outside which a value is an outlier
    high: Doubles

    @classmethod
    def fit(cls, columns: Doubles) -> "RobustScale":
        """``columns`` is (rows, columns). NaN is a blank, and each column needs a value."""
        ordered = np.sort(clip_to_finite(columns), axis=0)
        knee = _choose_knees(ordered)
        ordered = _compress(ordered, knee)

        # An outlier is further from the middle 96% of the values than that range is long.
        lower = _quantile(ordered, 0.02)
        upper = _quantile(ordered, 0.98)
        low = np.where(upper > lower, 2 * lower - upper, _quantile(ordered, 0))
        high = np.where(upper > lower, 2 * upper - lower, _quantile(ordered, 1))

        centre = _quantile(ordered, 0.5)
        spread = np.nanstd(ordered.clip(low, high), axis=0)
        is_constant = spread <= 1e-12 * np.abs(centre)
        spread = np.where(is_constant, 1, spread)
        return cls(knee, centre, spread, (low - centre) / spread, (high - centre) / spread)

    def transform(self, values: Doubles) -> Doubles:
        return (_compress(clip_to_finite(values), self.knee) - self.centre) / self.spread

    def inverse_transform(self, scaled: Doubles) -> Doubles:
        compressed = scaled * self.spread + self.centre
        expanded = self.knee * np.sinh(compressed.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT))
        return np.where(self.knee > 0, expanded, compressed)

    def winsorize(self, scaled: Doubles) -> Doubles:
        """With the outliers moved to the edge of the usual range, so that the values are safe to average."""
        return np.minimum(np.maximum(scaled, self.low), self.high)


def clip_to_finite(values: Doubles) -> Doubles:
    """Values whose sums and squares cannot overflow. NaN stays."""
    return np.minimum(np.maximum(values, -_LARGEST), _LARGEST)


def _quantile(ordered: Doubles, share: float) -> Doubles:
    """Of each column, which is sorted with its blanks last."""
    counts = np.count_nonzero(~np.isnan(ordered), axis=0)
    positions = np.rint(share * (counts - 1)).astype(np.int64)
    return np.asarray(ordered[positions, np.arange(ordered.shape[1])])


def _choose_knees(ordered: Doubles) -> Doubles:
    """Half of the 5th percentile of a skewed column's positive values, and 0 for any other column."""
    lower = _quantile(ordered, 0.05)
    upper = _quantile(ordered, 0.95)
    is_skewed = upper + lower - 2 * _quantile(ordered, 0.5) > _MIN_SKEW * (upper - lower)
    is_positive = _quantile(ordered, 0.02) >= 0
    small_values = _quantile(np.sort(np.where(ordered > 0, ordered, np.nan), axis=0), 0.05)
    return np.where(is_skewed & is_positive, small_values / 2, 0)


def _compress(values: Doubles, knee: Doubles) -> Doubles:
    return np.where(knee > 0, np.arcsinh(values / np.maximum(knee, 1 / _LARGEST)), values)
