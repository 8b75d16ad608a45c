"""Learning one column: cross-validate the base models, stack them on the rows that they never saw, and measure that."""

from collections.abc import Callable
from concurrent.futures import Executor
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.tables.prediction.category_head import CategoryHead
from relatrix_models.tables.prediction.column_predictor import ColumnPredictor
from relatrix_models.tables.prediction.cross_validation import FoldExamples, cross_validate
from relatrix_models.tables.prediction.ensemble import Ensemble
from relatrix_models.tables.prediction.feature_set import FeatureSet
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.hyperparameters import MAX_OUTPUTS, choose_hyperparameters, limit_rows
from relatrix_models.tables.prediction.masking import make_examples, regroup_parts
from relatrix_models.tables.prediction.number_head import NumberHead
from relatrix_models.tables.prediction.predictions import Quality
from relatrix_models.tables.prediction.query_rows import StoredRows
from relatrix_models.tables.prediction.scaling import clip_to_finite
from relatrix_models.tables.prediction.stacking import BasePredictions
from relatrix_models.tables.prediction.target import PART_COUNT, Target
from relatrix_models.tables.prediction.target_encoding import hide_fold_and_own_part, hide_own_fold
from relatrix_models.tables.prediction.time_holdout import LatestRows, add_time, draw_gaps
from relatrix_models.tables.prediction.value_grid import ValueGrid

_MIN_ROWS = 8  # two for each fold
_MAX_BLANK_SAMPLE = 2000  # enough to see what blank rows tend to lack
# Stacking has few weights, so more held-out rows would only cost time and memory.
_MAX_VALIDATION_ROWS = 15_000
_MAX_VALIDATION_LOGITS = 1_000_000
_FIRST_SAMPLE_ROWS = 3000  # under a deadline; the steps that cannot be interrupted are brief with so few
_THOROUGH_COST = 3  # about so many times that of the quicker fit
_BOOSTING_SHARE = 0.6  # of a fit's time, so that some is left for the other models and for stacking


@dataclass(frozen=True, eq=False)
class ColumnTask:
    name: str  # in the feature store
    title: str  # what the user calls it
    features: tuple[Feature, ...]
    stored: StoredRows  # those to learn from; at least one
    blank: StoredRows  # those that are likely to be asked about


def train_column(
    task: ColumnTask, is_thorough: bool, rng: np.random.Generator, pool: Executor, control: Control
) -> ColumnPredictor:
    """The predictor of a column, which is the baseline unless the models beat that on held-out rows."""
    target = Target.fit(task.stored.store, task.name, task.stored.entities, MAX_OUTPUTS, rng)
    stored = task.stored.take(rng.permutation(len(task.stored)))
    control = control.never_going_back()
    if not _is_learnable(task, target) or not _watch_deadline(task.title, control)(0):
        return _fit_baseline(target, stored)

    feature_set, latest = add_time(FeatureSet(target, task.features), task.stored, task.blank)
    if latest is None:
        feature_set = replace(feature_set, target=regroup_parts(feature_set, task.stored, task.blank, rng))
    blank = task.blank.take(rng.permutation(len(task.blank))[:_MAX_BLANK_SAMPLE])
    row_count = min(len(stored), limit_rows(len(feature_set.feature_of_column), is_thorough))

    def train(sample_size: int, is_thorough: bool) -> ColumnPredictor | None:
        own_rng = deepcopy(rng)  # so that earlier fits leave no trace in the model
        within_deadline = _watch_deadline(task.title, control)
        return _train_models(
            feature_set, stored, sample_size, blank, latest, is_thorough, own_rng, pool, within_deadline
        )

    predictor = _train_in_time(train, row_count, is_thorough, control.deadline, describe_cut(task.title))
    return predictor or _fit_baseline(target, stored)


def describe_cut(title: str) -> str:
    """What ``Deadline.left_out`` lists if time ran out while this column was learned."""
    return f"some of the learning of {title!r}"


def _train_in_time(
    train: Callable[[int, bool], ColumnPredictor | None],
    row_count: int,
    is_thorough: bool,
    deadline: Deadline,
    work: str,
) -> ColumnPredictor | None:
    """The best of ``train(sample_size, is_thorough)`` that there is time for. Any loss is listed as ``work``.

    A long column gets the quicker fit on growing samples first, since the time of each shows what can be afforded.
    """
    if not deadline.is_set or row_count <= _FIRST_SAMPLE_ROWS:
        return train(row_count, is_thorough)
    seconds_before = deadline.seconds_left
    first_share = _FIRST_SAMPLE_ROWS / row_count
    predictor = deadline.run_scaled(work, lambda share: train(round(share * row_count), False), first_share)
    if not is_thorough:
        return predictor
    if deadline.seconds_left < _THOROUGH_COST * (seconds_before - deadline.seconds_left):
        deadline.leave_out(work)
        return predictor
    return train(row_count, True)


def _watch_deadline(title: str, control: Control) -> Callable[[float], bool]:
    """A function that reports the share of a fit that is done, and says whether there is time for more."""
    boosting_deadline = control.deadline.part(_BOOSTING_SHARE)

    def within_deadline(done: float) -> bool:
        control.report(Progress(done, f"learning {title}"))
        return (boosting_deadline if done < 1 else control.deadline).allows(describe_cut(title))

    return within_deadline


def _is_learnable(task: ColumnTask, target: Target) -> bool:
    """Not with too few rows or no features, and neither a constant nor a category whose values never repeat."""
    distinct_count = len(np.unique(task.stored.store.values(task.name, task.stored.entities)))
    is_identifier = target.scale is None and distinct_count == len(task.stored)
    return len(task.stored) >= _MIN_ROWS and len(task.features) > 0 and distinct_count > 1 and not is_identifier


def _train_models(
    feature_set: FeatureSet,
    stored: StoredRows,
    sample_size: int,
    blank: StoredRows,
    latest: LatestRows | None,
    is_thorough: bool,
    rng: np.random.Generator,
    pool: Executor,
    within_deadline: Callable[[float], bool],
) -> ColumnPredictor | None:
    """None if they are of no use. ``stored`` is in random order, and its first ``sample_size`` rows are used.

    With ``latest``, only those held-out rows set the stacking and the quality.
    """
    target = feature_set.target
    column_count = len(feature_set.feature_of_column)
    rows = stored.take(np.arange(sample_size))
    hyperparameters = choose_hyperparameters(target, len(rows), column_count, is_thorough)
    fold_count = hyperparameters.fold_count
    parts = target.read_parts(rows)
    validated_count = _limit_validation_rows(target)
    if len(np.unique(parts[:validated_count] % fold_count)) < fold_count:
        return None

    plain = feature_set.read_plain(rows)
    stored_lack = _find_blanks(feature_set, rows, plain)
    blank_lack = _find_blanks(feature_set, blank, feature_set.read_plain(blank))
    examples = make_examples(
        feature_set, stored_lack, blank_lack, draw_gaps(feature_set, rows, blank, latest, rng), rng
    )
    example_rows = rows.take(examples.rows)
    example_plain = feature_set.widen_gaps(plain[examples.rows], example_rows, examples.gaps)
    labels = target.read_labels(rows)[examples.rows]
    folds = parts[examples.rows] % fold_count
    is_validated = examples.rows < validated_count

    def read_fold(fold: int) -> FoldExamples:
        hidden = hide_fold_and_own_part(fold, fold_count)
        matrix = feature_set.add_encodings(example_plain, example_rows, parts[examples.rows], hidden)
        return FoldExamples(
            matrix=feature_set.mask_matrix(matrix, examples.masked),
            labels=labels,
            is_train=(folds != fold) & examples.is_trained_on,
            is_validation=(folds == fold) & is_validated,
            is_copy=np.arange(len(folds)) >= len(rows),
            is_scored=examples.is_scored,
        )

    seed = int(rng.integers(2**30))
    ensemble, predictions = cross_validate(feature_set, read_fold, hyperparameters, seed, pool, within_deadline)

    # These are the examples of ``predictions``, read as any stored cell will be: what is measured is what is served.
    validated = np.concatenate([np.flatnonzero((folds == fold) & is_validated) for fold in range(fold_count)])
    validated_rows = example_rows.take(validated)
    features = ensemble.read(rows.take(np.arange(min(len(rows), validated_count)))).take(examples.rows[validated])
    features = replace(
        features, matrix=feature_set.widen_gaps(features.matrix, validated_rows, examples.gaps[validated])
    )
    base = ensemble.describe(predictions, ensemble.mask(features, examples.masked[validated]))
    is_scored = examples.is_scored[validated]
    if latest is not None:
        is_scored &= latest.contain(validated_rows)
    predictor, is_useful = _fit_head(ensemble, base, stored, examples.rows[validated], is_scored, latest is not None)
    return predictor if is_useful else None


def _find_blanks(feature_set: FeatureSet, rows: StoredRows, plain: Doubles) -> Mask:
    """(rows, features): what each row lacks, when only its own part is hidden from it."""
    parts = feature_set.target.read_parts(rows)
    return feature_set.find_blanks(feature_set.add_encodings(plain, rows, parts, hide_own_fold(PART_COUNT)))


def _limit_validation_rows(target: Target) -> int:
    return min(_MAX_VALIDATION_ROWS, _MAX_VALIDATION_LOGITS // len(target.prior))


def _fit_baseline(target: Target, stored: StoredRows) -> ColumnPredictor:
    """The commonest value or the median."""
    ensemble = Ensemble(FeatureSet(target, ()), (), np.empty(0))
    sample = np.arange(min(len(stored), _limit_validation_rows(target)))
    base = ensemble.predict(ensemble.read(stored.take(sample)))
    predictor, _ = _fit_head(ensemble, base, stored, sample, np.ones(len(sample), dtype=bool))
    if len(stored) == 1:
        return replace(predictor, quality=Quality(None, None, None, beats_baseline=False))
    return replace(predictor, quality=replace(predictor.quality, beats_baseline=False))


def _fit_head(
    ensemble: Ensemble,
    base: BasePredictions,
    stored: StoredRows,
    example_rows: Ids,
    is_scored: Mask,
    is_forecast: bool = False,
) -> tuple[ColumnPredictor, bool]:
    """The predictor, and whether it is of any use. ``example_rows`` has each example's position in ``stored``."""
    target = ensemble.feature_set.target
    if target.scale is not None:
        all_values = stored.numbers(target.name)
        values = all_values[example_rows]
        grid = ValueGrid.fit(all_values, is_forecast)
        number_head = NumberHead.fit(target.scale, grid, base, values, is_scored)
        median = float(np.median(clip_to_finite(all_values)))
        quality, is_useful = number_head.evaluate(base.take(is_scored), values[is_scored], median)
        return ColumnPredictor(ensemble, number_head, quality, is_forecast), is_useful

    labels = target.read_labels(stored.take(example_rows)).astype(np.int64)
    if ensemble.folds:
        head = CategoryHead.fit(target, base, ensemble.folds[0].model_count, labels, is_scored)
    else:
        head = CategoryHead.of_prior(len(stored))
    quality, is_useful = head.evaluate(target, base.take(is_scored), labels[is_scored])
    return ColumnPredictor(ensemble, head, quality, is_forecast), is_useful
