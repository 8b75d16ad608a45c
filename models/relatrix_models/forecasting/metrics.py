"""The figures of a backtest. They are computed here, as scikit-learn loads more slowly than a small forecast fits."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from relatrix_models.data import Doubles
from relatrix_models.forecasting.times import to_iso

_HIGHER_IS_BETTER = ("auroc", "mean_average_precision")


@dataclass(frozen=True)
class Backtest:
    """How a model that had not seen the latest windows did on them, and how repeating the last window did."""

    main_metric: str
    metrics: dict[str, Any]
    baseline: dict[str, Any]
    windows: list[dict[str, Any]]
    cases: int

    @property
    def beats_baseline(self) -> bool:
        """True also where the outcomes were all alike, and so cannot be ranked."""
        own, other = self.metrics[self.main_metric], self.baseline[self.main_metric]
        if own is None:
            return True
        return bool(own > other if self.main_metric in _HIGHER_IS_BETTER else own < other)


def describe_windows(moments: Doubles, days: float, columns: dict[str, Doubles]) -> list[dict[str, Any]]:
    """For each tested window, as JSON: its ends, its cases, and their mean of each column."""
    distinct, windows, counts = np.unique(moments, return_inverse=True, return_counts=True)
    means = {name: np.bincount(windows, values) / counts for name, values in columns.items()}
    return [
        {"after": to_iso(moment), "up_to": to_iso(moment + days), "cases": int(counts[window])}
        | {name: float(values[window]) for name, values in means.items()}
        for window, moment in enumerate(distinct)
    ]


def average_ranks(values: Doubles) -> Doubles:
    """From 1. Equal values share the mean of their ranks."""
    _, positions, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - (counts - 1) / 2)[positions], dtype=np.float64)


def auroc(scores: Doubles, outcomes: Doubles) -> float | None:
    """The chance that a case that happened scores above one that did not. None if all cases are alike."""
    happened = outcomes > 0
    positives = int(happened.sum())
    negatives = len(outcomes) - positives
    if not positives or not negatives:
        return None
    return float((average_ranks(scores)[happened].mean() - (positives + 1) / 2) / negatives)


def mean_square_error(predictions: Doubles, outcomes: Doubles) -> float:
    """For probabilities, this is the Brier score."""
    return float(np.mean(np.square(predictions - outcomes)))


def mean_absolute_error(predictions: Doubles, outcomes: Doubles) -> float:
    return float(np.mean(np.abs(predictions - outcomes)))
