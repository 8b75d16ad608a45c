"""What a predictor gives for some rows, and how well it did on held-out rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class CategoryPrediction:
    """Each row's probability of each class. A row's may sum to less than 1: the rest is for rare or unseen values."""

    classes: tuple[str, ...]  # commonest first
    probabilities: NDArray[np.float64]  # (rows, classes)

    @property
    def best(self) -> NDArray[np.int64]:
        """Each row's likeliest class, as a position in ``classes``."""
        return np.asarray(self.probabilities.argmax(axis=1))

    @property
    def values(self) -> list[str]:
        return [self.classes[code] for code in self.best.tolist()]

    @property
    def confidence(self) -> NDArray[np.float64]:
        """The probability of each row's likeliest class."""
        return np.asarray(self.probabilities.max(axis=1))


@dataclass(frozen=True, eq=False)
class NumberPrediction:
    """Each row's median and 80% interval, rounded as the column's own values are. A date is in days since 1970."""

    values: NDArray[np.float64]
    low: NDArray[np.float64]
    high: NDArray[np.float64]


def join_predictions(batches: list[CategoryPrediction | NumberPrediction]) -> CategoryPrediction | NumberPrediction:
    """One predictor's predictions for several batches of rows, as one."""
    categories = [batch for batch in batches if isinstance(batch, CategoryPrediction)]
    if categories:
        return CategoryPrediction(categories[0].classes, np.concatenate([batch.probabilities for batch in categories]))
    numbers = [(batch.values, batch.low, batch.high) for batch in batches if isinstance(batch, NumberPrediction)]
    return NumberPrediction(*np.concatenate(numbers, axis=1))


@dataclass(frozen=True)
class Quality:
    """Measured on held-out rows. The figures are None where fewer than two values are stored."""

    score: float | None  # a category's accuracy, or a number's mean absolute error
    baseline: float | None  # the same for the commonest value, or for the median
    coverage: float | None  # for a number: the share of the values within their intervals
    beats_baseline: bool
