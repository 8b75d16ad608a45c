"""Learning whether there will be an event, or a number about the events: every measure but `next`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from relatrix_models.data import Doubles, Mask
from relatrix_models.fitting import Control, in_parallel
from relatrix_models.fitting.calibration import measure_reliability
from relatrix_models.forecasting.boosting import BoostedModel, choose_loss, fit_trees
from relatrix_models.forecasting.calibration import Intervals, PlattScaling, held_out_coverage
from relatrix_models.forecasting.examples import Examples, draw_examples, recency_weights, split_by_time
from relatrix_models.forecasting.features import Features, compute_features
from relatrix_models.forecasting.history import History
from relatrix_models.forecasting.metrics import (
    Backtest,
    auroc,
    describe_windows,
    mean_absolute_error,
    mean_square_error,
)
from relatrix_models.forecasting.newcomers import Newcomers, fit_newcomers
from relatrix_models.forecasting.plan import FeaturePlan, plan_features
from relatrix_models.forecasting.question import STATISTICS

_MOST_EXAMPLES = 150_000
_MOST_CELLS = 12_000_000  # of the matrix of features, which bounds the time that the trees take
_CELLS_AN_INPUT = 5
_CELLS_A_STREAM = 20


@dataclass(frozen=True, eq=False)
class MeasureModel:
    plan: FeaturePlan
    trees: BoostedModel
    scaling: PlattScaling | None  # for `any`
    intervals: Intervals | None  # for the other measures
    bounds: tuple[float, float]  # of a value: 0 where no outcome was negative, or none positive
    newcomers: Newcomers | None  # None among the active, where the trees have learned from newcomers too

    def predict(self, features: Features) -> Doubles:
        predictions = self.trees.predict(features.matrix, features.usual)
        return self.scaling(predictions) if self.scaling else predictions.clip(*self.bounds)


def fit_measure(history: History, end: float, seed: int, control: Control) -> tuple[MeasureModel, Backtest]:
    """One model is tested on the latest windows, and calibrates a second one that has learned from those too."""
    question = history.question
    plan = plan_features(history)
    examples = draw_examples(history, end, _affordable_examples(plan), seed)
    outcomes = history.outcomes(examples.entities, examples.moments)
    examples, outcomes = examples.where(~np.isnan(outcomes)), outcomes[~np.isnan(outcomes)]
    split = split_by_time(examples, question.days)
    control.within_deadline("features", 0.1)
    _, matrix, usual = compute_features(history, plan, examples.entities, examples.moments)
    loss = choose_loss(question.measure, outcomes[split.training])
    boosting = control.part(0.4, 1).never_going_back()

    def fit(wanted: Mask) -> BoostedModel:
        weights = recency_weights(examples.moments[wanted], question.days)
        if loss == "binary":  # such outcomes say less, so the memory is twice as long
            weights = np.sqrt(weights)
        return fit_trees(loss, matrix[wanted], usual[wanted], outcomes[wanted], weights, seed, boosting)

    tested_trees, trees = in_parallel(fit, [split.training, np.ones(len(examples), dtype=bool)])
    bounds = (0.0 if outcomes.min() >= 0 else -np.inf, 0.0 if outcomes.max() <= 0 else np.inf)
    newcomers = None if question.is_among_active else fit_newcomers(history, np.unique(examples.moments))
    tested, happened = examples.where(split.tested), outcomes[split.tested]
    predicted = tested_trees.predict(matrix[split.tested], usual[split.tested]).clip(*bounds)
    repeated = _repeat_last_window(history, tested, usual[split.tested], float(np.median(outcomes[split.training])))
    by_window = {"model": predicted, "baseline": repeated, "actual": happened}
    windows = describe_windows(tested.moments, question.days, by_window)
    if loss == "binary":
        metrics = _probability_metrics(predicted, happened)
        metrics |= {"calibration_error": measure_reliability(predicted, happened > 0)["ece"]}
        backtest = Backtest("auroc", metrics, _probability_metrics(repeated, happened), windows, len(tested))
        return MeasureModel(plan, trees, PlattScaling.fit(predicted, happened), None, bounds, newcomers), backtest
    is_relative = loss == "tweedie"
    metrics = _number_metrics(predicted, happened)
    metrics |= {"coverage": held_out_coverage(predicted, happened, is_relative=is_relative)}
    main_metric = "mean_absolute_error" if question.measure in STATISTICS else "root_mean_square_error"
    backtest = Backtest(main_metric, metrics, _number_metrics(repeated, happened), windows, len(tested))
    intervals = Intervals.fit(predicted, happened, is_relative=is_relative)
    return MeasureModel(plan, trees, None, intervals, bounds, newcomers), backtest


def _affordable_examples(plan: FeaturePlan) -> int:
    inputs = sum(len(stream.inputs) for stream in plan.streams)
    width = _CELLS_AN_INPUT * inputs + _CELLS_A_STREAM * len(plan.streams) + len(plan.entity_inputs)
    return min(_MOST_CELLS // width, _MOST_EXAMPLES)


def _repeat_last_window(history: History, examples: Examples, usual: Doubles, typical: float) -> Doubles:
    """The baseline. Where the last window has no value, it takes the entity's usual one, or else everyone's."""
    last = history.outcomes(examples.entities, examples.moments - history.question.days)
    return np.where(np.isnan(last), np.nan_to_num(usual[:, 0], nan=typical), last)


def _probability_metrics(predicted: Doubles, happened: Doubles) -> dict[str, Any]:
    return {"auroc": auroc(predicted, happened), "brier_score": mean_square_error(predicted, happened)}


def _number_metrics(predicted: Doubles, happened: Doubles) -> dict[str, Any]:
    return {
        "mean_absolute_error": mean_absolute_error(predicted, happened),
        "root_mean_square_error": mean_square_error(predicted, happened) ** 0.5,
    }
