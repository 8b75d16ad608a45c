"""Putting columns of numbers on one scale, which neither a long tail nor a few wild values can distort."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.tables.prediction.sheet import Values

_SKEWED = 0.25  # of the middle 90% of the values: how much longer the upper half is than the lower
_LARGEST = 1e30  # squares and float32 still hold it


@dataclass(frozen=True, eq=False)
class Scale:
    """Each field has a value for each column. The median becomes 0, and the spread 1."""

    knee: Values  # above it a skewed column is read by its logarithm; 0 for any other column
    centre: Values
    spread: Values
    low: Values  # with ``high``, the scaled range outside which a value is wild
    high: Values

    @classmethod
    def fit(cls, columns: Values) -> "Scale":
        """Each column needs a value."""
        ordered = np.sort(bounded(columns), axis=0)
        counts, each = np.isfinite(ordered).sum(axis=0), np.arange(columns.shape[1])
        shares = np.array([0, 0.02, 0.05, 0.5, 0.95, 0.98, 1])
        quantiles = ordered[np.rint(shares[:, None] * (counts - 1)).astype(int), each]
        _, low, lower, median, upper, _, _ = quantiles
        zeros = (ordered <= 0).sum(axis=0)
        small = ordered[(zeros + (counts - zeros) // 20).clip(max=counts - 1), each]
        knee = np.where((low >= 0) & (upper + lower - 2 * median > _SKEWED * (upper - lower)), small / 2, 0)
        least, low, _, centre, _, high, most = _bent(quantiles, knee)
        low, high = np.where(high > low, [2 * low - high, 2 * high - low], [least, most])
        spread = np.nanstd(_bent(ordered, knee).clip(low, high), axis=0)
        spread = np.where(spread > 1e-12 * np.abs(centre), spread, 1)
        return cls(knee, centre, spread, (low - centre) / spread, (high - centre) / spread)

    def apply(self, values: Values) -> Values:
        return (_bent(bounded(values), self.knee) - self.centre) / self.spread

    def undo(self, scaled: Values) -> Values:
        bent = scaled * self.spread + self.centre
        return np.where(self.knee > 0, self.knee * np.sinh(bent.clip(-200, 200)), bent)


def bounded(values: Values) -> Values:
    return values.astype(np.float64).clip(-_LARGEST, _LARGEST)


def _bent(values: Values, knee: Values) -> Values:
    return np.where(knee > 0, np.arcsinh(values / knee.clip(min=1 / _LARGEST)), values)
