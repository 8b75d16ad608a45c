"""What to expect of an entity of which nothing is dated yet, such as a product that has never sold.

The trees cannot learn from such entities. A table may have gained a row only with its first event, so that at a past
moment the row itself would tell of that event. They all get what such entities did on average, and are not backtested.
"""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data import Doubles, spans
from relatrix_models.forecasting.calibration import TAILS
from relatrix_models.forecasting.examples import recency_weights
from relatrix_models.forecasting.history import History


@dataclass(frozen=True)
class Newcomers:
    value: float
    interval: tuple[float, float] | None  # None for `any`


def fit_newcomers(history: History, moments: Doubles) -> Newcomers | None:
    """From the windows after these moments. None if every entity had come before them."""
    days = history.question.days
    by_arrival = np.argsort(history.first_seen, kind="stable")
    arrivals = history.first_seen[by_arrival]
    come_before = arrivals.searchsorted(moments, side="right")
    come_within = arrivals.searchsorted(moments + days, side="right") - come_before
    still_absent = len(arrivals) - come_before - come_within
    windows, positions = spans(come_before, come_within)
    window_weights = recency_weights(moments, days)
    outcomes = np.append(history.outcomes(by_arrival[positions], moments[windows]), 0)  # the last is the absent ones'
    weights = np.append(window_weights[windows], window_weights @ still_absent)
    if not weights.any():
        return None
    if history.question.measure == "any":
        return Newcomers(float((weights @ outcomes + 0.5) / (weights.sum() + 1)), None)  # with Jeffreys' prior
    value = float(np.average(outcomes, weights=weights))
    low, high = np.quantile(outcomes, TAILS, weights=weights, method="inverted_cdf").tolist()
    return Newcomers(value, (min(low, value), max(high, value)))
