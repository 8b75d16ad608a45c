"""Making probabilities and intervals mean what they say, from the errors of a backtest."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data import Doubles
from relatrix_models.fitting.regression import Prior, fit_logistic, sigmoid

TAILS = (0.1, 0.9)  # of an 80% interval
_CASES_A_BIN = 100
_MOST_BINS = 10
_PRIOR_CASES = 20.0  # the belief that probabilities are right as they are weighs about as much as this many cases
_SUREST = 1e-9


@dataclass(frozen=True)
class PlattScaling:
    slope: float
    intercept: float

    @classmethod
    def fit(cls, probabilities: Doubles, outcomes: Doubles) -> "PlattScaling":
        features = np.column_stack([_log_odds(probabilities), np.ones(len(outcomes))])
        prior = Prior(mean=[1.0, 0.0], l2_penalty=_PRIOR_CASES, lower_bound=[0.05, -np.inf])
        slope, intercept = fit_logistic(features, outcomes, prior)
        return cls(float(slope), float(intercept))

    def __call__(self, probabilities: Doubles) -> Doubles:
        return sigmoid(self.slope * _log_odds(probabilities) + self.intercept)


def _log_odds(probabilities: Doubles) -> Doubles:
    bounded = probabilities.clip(_SUREST, 1 - _SUREST)
    return np.asarray(np.log(bounded / (1 - bounded)))


@dataclass(frozen=True, eq=False)
class Intervals:
    """Split conformal intervals, with their own errors for predictions of each size.

    An error is a ratio to the prediction if ``is_relative``, and otherwise a difference.
    """

    centres: Doubles  # the median prediction of each bin, ascending
    lows: Doubles
    highs: Doubles
    is_relative: bool
    is_whole: bool  # whether every outcome was a whole number

    @classmethod
    def fit(cls, predictions: Doubles, outcomes: Doubles, *, is_relative: bool) -> "Intervals":
        errors = outcomes / predictions if is_relative else outcomes - predictions
        bin_count = int(np.clip(len(errors) // _CASES_A_BIN, 1, _MOST_BINS))
        bins = np.array_split(np.argsort(predictions, kind="stable"), bin_count)
        centres = np.array([np.median(predictions[cases]) for cases in bins])
        # Weibull's positions are the ones that a new case falls below with just that chance.
        lows, highs = np.transpose([np.quantile(errors[cases], TAILS, method="weibull") for cases in bins])
        return cls(centres, lows, highs, is_relative, bool((outcomes % 1 == 0).all()))

    def __call__(self, predictions: Doubles) -> tuple[Doubles, Doubles]:
        """The lower and the upper ends. Each interval holds its prediction."""
        low_errors = np.interp(predictions, self.centres, self.lows)
        high_errors = np.interp(predictions, self.centres, self.highs)
        combine = np.multiply if self.is_relative else np.add
        lows, highs = combine(predictions, low_errors), combine(predictions, high_errors)
        if self.is_whole:
            return np.floor(np.minimum(lows.round(), predictions)), np.ceil(np.maximum(highs.round(), predictions))
        return np.minimum(lows, predictions), np.maximum(highs, predictions)


def held_out_coverage(predictions: Doubles, outcomes: Doubles, *, is_relative: bool) -> float:
    """The share of cases within their intervals, where each half of them is given the other half's errors."""
    in_first_half = np.arange(len(outcomes)) < len(outcomes) // 2
    covered = 0
    for half in (in_first_half, ~in_first_half):
        lows, highs = Intervals.fit(predictions[~half], outcomes[~half], is_relative=is_relative)(predictions[half])
        covered += int(np.count_nonzero((lows <= outcomes[half]) & (outcomes[half] <= highs)))
    return covered / len(outcomes)
