"""From the base models' scaled values to a number and its 80% interval.

The interval is conformal: small trees learn how large the error tends to be, and the held-out errors, divided by that
*width*, give the multiples of it that bound 80% of them.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Doubles, Mask
from relatrix_models.tables.prediction.lightgbm_binding import BinnedDataset, Booster, Parameters
from relatrix_models.tables.prediction.predictions import NumberPrediction, Quality
from relatrix_models.tables.prediction.scaling import RobustScale, clip_to_finite
from relatrix_models.tables.prediction.stacking import (
    BasePredictions,
    is_likely_positive,
    is_surely_positive,
    select_stratum_examples,
)
from relatrix_models.tables.prediction.student_t import StudentT
from relatrix_models.tables.prediction.target import NO_PART
from relatrix_models.tables.prediction.trees import Trees
from relatrix_models.tables.prediction.value_grid import ValueGrid

_COVERAGE = 0.8
_ENTRY_ERRORS = StudentT(scale=5, degrees_of_freedom=1)  # a wrong digit or unit may land many spreads away

_L2_PENALTY = 16.0  # towards equal weights, in examples' worth of loss
_FREEDOM_OF_SUM = 0.97  # few rows cannot tell which model is best, but they do tell how bold all together may be
_SMOOTHING = 0.1  # of the absolute error near 0, as a share of the mean error
_REWEIGHTING_STEPS = 20

_MIN_EXAMPLES_FOR_WIDTHS = 100  # in each half; fewer would teach the trees only noise
_WIDTH_BINS = 31
_WIDTH_PARAMETERS: Parameters = {
    "objective": "gamma",
    "learning_rate": 0.15,
    "num_leaves": 8,
    "min_data_in_leaf": 40,
    "max_delta_step": 2,
}


@dataclass(frozen=True, eq=False)
class NumberHead:
    scale: RobustScale
    grid: ValueGrid
    weights: Doubles  # (strata, models)
    width_trees: tuple[Trees, ...]  # none, or those for the even parts and the odd, each learned from the other half
    bounds: Doubles  # (strata, 2): the interval's ends, in widths from the centre
    errors: StudentT  # of the scaled errors, in widths

    @classmethod
    def fit(
        cls, scale: RobustScale, grid: ValueGrid, base: BasePredictions, values: Doubles, is_scored: Mask
    ) -> "NumberHead":
        """From held-out predictions and their true values. With no base models it gives the median."""
        values = clip_to_finite(values)
        labels = scale.transform(values)
        selections = select_stratum_examples(base, is_scored)
        weights = np.array([_fit_weights(scale, base.values[:, chosen, 0], labels[chosen]) for chosen in selections])
        head = cls(scale, grid, weights, (), np.zeros((len(selections), 2)), StudentT(1, 1))

        centres = head.predict_centres(base)
        error_sizes = np.abs(labels - centres)
        is_odd = base.parts % 2 == 1
        if len(base.values) and min(is_odd.sum(), (~is_odd).sum()) >= _MIN_EXAMPLES_FOR_WIDTHS:
            inputs = _width_inputs(centres, base)
            width_trees = tuple(_fit_width_trees(inputs[half], error_sizes[half]) for half in (is_odd, ~is_odd))
            head = replace(head, width_trees=width_trees)

        widths = head._predict_widths(centres, base)
        bounds = np.array([head._fit_bounds(centres[chosen], widths[chosen], values[chosen]) for chosen in selections])
        return replace(head, bounds=bounds, errors=StudentT.fit((error_sizes / widths)[is_scored]))

    def predict_centres(self, base: BasePredictions) -> Doubles:
        """Each row's median, scaled and not rounded."""
        return base.stack(self.weights)[:, 0]

    def predict(self, base: BasePredictions) -> NumberPrediction:
        centres = self.predict_centres(base)
        ends = centres + self._predict_widths(centres, base) * self.bounds[base.strata].T
        values, low, high = self._to_values(np.vstack([centres, ends]))
        return NumberPrediction(values, low, high)

    def error_log_odds(self, base: BasePredictions, values: Doubles) -> Doubles:
        """How much likelier each stored value is as an entry error than as the truth."""
        labels = self.scale.transform(values)
        centres = self.predict_centres(base)
        rounding = np.abs(self.scale.transform(values + 0.5 * 10.0**-self.grid.decimals) - labels)
        widths = np.hypot(self._predict_widths(centres, base), rounding / self.errors.scale)
        as_truth = self.errors.log_density((labels - centres) / widths) - np.log(widths)
        predicted = self.predict(base)
        is_within = (predicted.low <= values) & (values <= predicted.high)
        return np.where(is_within, -np.inf, _ENTRY_ERRORS.log_density(labels) - as_truth)

    def evaluate(self, base: BasePredictions, values: Doubles, median: float) -> tuple[Quality, bool]:
        """The quality on held-out rows beside the whole column's median, and whether to use the models."""
        values = clip_to_finite(values)
        predicted = self.predict(base)
        errors = np.abs(predicted.values - values)
        baseline_errors = np.abs(median - values)
        coverage = float(np.mean((predicted.low <= values) & (values <= predicted.high)))
        is_useful = is_likely_positive(baseline_errors - errors)

        # On the robust scale, a few huge values cannot make a real gain look like luck.
        labels = self.scale.transform(values)
        scaled_errors = np.abs(self.scale.transform(predicted.values) - labels)
        scaled_baseline_errors = np.abs(self.scale.transform(np.full(len(labels), median)) - labels)
        beats_baseline = is_useful and is_surely_positive(scaled_baseline_errors - scaled_errors)
        return Quality(float(errors.mean()), float(baseline_errors.mean()), coverage, beats_baseline), is_useful

    def _to_values(self, scaled: Doubles) -> Doubles:
        return self.grid.snap(self.scale.inverse_transform(scaled))

    def _predict_widths(self, centres: Doubles, base: BasePredictions) -> Doubles:
        """The usual size of each row's scaled error. A row of no part gets the geometric mean of both halves'."""
        if not self.width_trees:
            return np.ones(len(centres))
        inputs = _width_inputs(centres, base)
        of_even, of_odd = (trees.booster.raw_scores(inputs)[:, 0] for trees in self.width_trees)
        of_own_half = np.where(base.parts % 2 == 0, of_even, of_odd)
        return np.asarray(np.exp(np.where(base.parts == NO_PART, (of_even + of_odd) / 2, of_own_half)))

    def _fit_bounds(self, centres: Doubles, widths: Doubles, values: Doubles) -> Doubles:
        """The narrowest with equal tails that cover enough of the values once they are rounded, as answers are."""
        errors = np.sort((self.scale.transform(values) - centres) / widths)
        needed = min(math.ceil(_COVERAGE * (len(errors) + 1)), len(errors))

        def bounds_without(tail_size: int) -> Doubles:
            return np.array([min(errors[tail_size], 0), max(errors[-1 - tail_size], 0)])

        def covers_too_few(tail_size: int) -> bool:
            low, high = self._to_values(centres + widths * bounds_without(tail_size)[:, None])
            return bool(np.count_nonzero((low <= values) & (values <= high)) < needed)

        first_too_narrow = bisect_left(range((len(errors) + 1) // 2), True, key=covers_too_few)
        return bounds_without(max(first_too_narrow - 1, 0))


def _fit_weights(scale: RobustScale, predictions: Doubles, labels: Doubles) -> Doubles:
    """One weight for each model, none negative, for the least absolute error in the column's own unit.

    ``predictions`` is (models, examples). The method is iteratively reweighted least squares.
    """
    model_count = len(predictions)
    if model_count == 0:
        return np.empty(0)
    # Scale each example's error to the column's unit, and then all so that the best model's mean error is 1.
    typical = scale.winsorize(np.median(predictions, axis=0))
    slopes = scale.inverse_transform(typical + 0.01) - scale.inverse_transform(typical) + 1e-300
    slopes /= slopes.mean()
    slopes /= np.min(np.abs(predictions - labels) @ slopes) / len(labels) + 1e-6
    design = predictions * slopes
    wanted = labels * slopes

    equal_weights = np.full(model_count, 1 / model_count)
    penalty = _L2_PENALTY * (np.eye(model_count) - _FREEDOM_OF_SUM / model_count)
    weights = equal_weights
    for _ in range(_REWEIGHTING_STEPS):
        weighted = design / np.hypot(weights @ design - wanted, _SMOOTHING)
        weights = _solve_non_negative(weighted @ design.T + penalty, weighted @ wanted + penalty @ equal_weights)
    return weights


def _solve_non_negative(system: Doubles, right_side: Doubles) -> Doubles:
    """Solve normal equations. While some unknown comes out negative, the lowest is fixed at 0."""
    is_free = np.ones(len(right_side), dtype=bool)
    while True:
        solution = np.zeros(len(right_side))
        solution[is_free] = np.linalg.lstsq(system[is_free][:, is_free], right_side[is_free])[0]
        if not (solution < 0).any():
            return solution
        is_free[solution.argmin()] = False


def _width_inputs(centres: Doubles, base: BasePredictions) -> Doubles:
    disagreement = base.values[:, :, 0].std(axis=0)
    return np.column_stack([centres, disagreement, base.missing_share, base.context])


def _fit_width_trees(inputs: Doubles, error_sizes: Doubles) -> Trees:
    """Trees whose raw score is the log of the expected error. The gamma loss needs errors above 0, and no outliers."""
    error_sizes = np.minimum(error_sizes, np.quantile(error_sizes, 0.98)) + 0.05 * error_sizes.mean() + 1e-9
    dataset = BinnedDataset(inputs, error_sizes, np.zeros(inputs.shape[1], dtype=bool), _WIDTH_BINS)
    booster = Booster.create(dataset, _WIDTH_PARAMETERS)
    for _ in range(int(np.clip(len(error_sizes) / 45, 15, 50))):
        booster.grow()
    return Trees.from_text(booster.to_text())
