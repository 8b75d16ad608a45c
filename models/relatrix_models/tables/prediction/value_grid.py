"""The values that a column can take, so that a predicted count is whole and a rating stays within its range."""

import math
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles
from relatrix_models.tables.prediction.scaling import clip_to_finite

_MAX_DECIMALS = 9  # more for a column whose values are all tiny
# A column with this few distinct values, each in so many rows on average, is taken to have no others.
_MAX_STEPS = 16
_MIN_ROWS_PER_STEP = 8
_MIN_SHARE_AT_LIMIT = 0.05


@dataclass(frozen=True, eq=False)
class ValueGrid:
    low: float
    high: float
    decimals: int
    steps: Doubles  # every value, ascending, where there are few; otherwise empty

    @classmethod
    def fit(cls, values: Doubles, is_forecast: bool = False) -> "ValueGrid":
        """A forecast may well pass a value that was reached twice, so there a limit must repeat more often."""
        distinct, counts = np.unique(clip_to_finite(values), return_counts=True)
        least = float(distinct[0])
        most = float(distinct[-1])

        # An extreme that repeats is taken for a limit. Otherwise the range may double, but not turn negative.
        repeats = max(_MIN_SHARE_AT_LIMIT * len(values), 2) if is_forecast else 2
        low = least if counts[0] >= repeats else 2 * least - most
        low = max(low, 0) if least >= 0 else low
        high = most if counts[-1] >= repeats else 2 * most - least

        magnitude = math.floor(math.log10(max(abs(least), abs(most), 1e-200)))
        finest = _MAX_DECIMALS - min(magnitude, 0)
        decimals = next((count for count in range(finest) if (distinct.round(count) == distinct).all()), finest)

        has_steps = len(distinct) <= min(_MAX_STEPS, len(values) / _MIN_ROWS_PER_STEP)
        return cls(low, high, decimals, distinct if has_steps else np.empty(0))

    def snap(self, values: Doubles) -> Doubles:
        """The nearest value on the grid to each."""
        if len(self.steps):
            midpoints = (self.steps[1:] + self.steps[:-1]) / 2
            return self.steps[midpoints.searchsorted(values)]
        return values.clip(self.low, self.high).round(self.decimals)
