"""Training the base models of every fold side by side, and collecting their out-of-fold predictions."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles, Mask
from relatrix_models.tables.prediction.boosting import GrowingBooster
from relatrix_models.tables.prediction.ensemble import Ensemble, FoldModels
from relatrix_models.tables.prediction.feature_set import FeatureSet
from relatrix_models.tables.prediction.features import SERIES_SOURCE
from relatrix_models.tables.prediction.forest import RandomForest, fit_forest
from relatrix_models.tables.prediction.hyperparameters import Hyperparameters
from relatrix_models.tables.prediction.kernel_ridge import KernelRidge, KernelRidgeTrainer
from relatrix_models.tables.prediction.lightgbm_binding import BinnedDataset
from relatrix_models.tables.prediction.screening import screen_columns
from relatrix_models.tables.prediction.trees import Trees

_ROUNDS_PER_STEP = 8
# Boosting stops when its last steps have not lowered the validation loss by this share, plus this much.
_PATIENCE = 3
_MIN_RELATIVE_GAIN = 0.003
_MIN_ABSOLUTE_GAIN = 1e-4


@dataclass(frozen=True, eq=False)
class FoldExamples:
    """All examples, with the target encodings as one fold's models may see them, and their roles in that fold."""

    matrix: Doubles
    labels: Doubles
    is_train: Mask
    is_validation: Mask
    is_copy: Mask  # a masked copy of a row
    is_scored: Mask  # if it is in the validation set, it counts for early stopping


def cross_validate(
    feature_set: FeatureSet,
    read_fold: Callable[[int], FoldExamples],
    hyperparameters: Hyperparameters,
    seed: int,
    pool: Executor,
    within_deadline: Callable[[float], bool],
) -> tuple[Ensemble, Doubles]:
    """The ensemble, and its (models, examples, outputs) predictions for each fold's validation set in turn.

    ``within_deadline`` is told the share of the work that is done. After the deadline, the models so far are returned.
    """

    def start(fold: int) -> _FoldTrainer:
        return _FoldTrainer(feature_set, read_fold(fold), hyperparameters, seed + fold)

    trainers = list(pool.map(start, range(hyperparameters.fold_count)))
    best_steps = _boost(trainers, hyperparameters, pool, within_deadline)
    list(pool.map(lambda trainer: trainer.finish_boosting(best_steps), trainers))

    if hyperparameters.forest_trees and within_deadline(1):
        list(pool.map(_FoldTrainer.fit_forest, trainers))

    if all(trainer.can_fit_kernel for trainer in trainers) and within_deadline(1):
        kernel_trainers = list(pool.map(_FoldTrainer.start_kernel, trainers))
        settings, l2_penalty = kernel_trainers[0].tune(hyperparameters.kernel_centres)

        def fit_kernel(trainer: _FoldTrainer, kernel_trainer: KernelRidgeTrainer) -> None:
            trainer.add_kernel(kernel_trainer.fit(settings, l2_penalty, hyperparameters.kernel_centres))

        list(pool.map(fit_kernel, trainers, kernel_trainers))

    importance = np.zeros(len(feature_set.feature_of_column))
    for trainer in trainers:
        importance[trainer.columns] += trainer.importance / len(trainers)
    ensemble = Ensemble(feature_set, tuple(trainer.models for trainer in trainers), importance)
    return ensemble, np.concatenate([trainer.validation_predictions for trainer in trainers], axis=1)


class _FoldTrainer:
    """One fold's models while they are trained. Only one thread uses it at a time."""

    def __init__(
        self, feature_set: FeatureSet, examples: FoldExamples, hyperparameters: Hyperparameters, seed: int
    ) -> None:
        target = feature_set.target
        self._target = target
        self._hyperparameters = hyperparameters
        self._seed = seed

        originals = np.flatnonzero(examples.is_train & ~examples.is_copy)
        sample = originals[: hyperparameters.kernel_rows]
        self._sample_labels = examples.labels[sample]
        self.columns = screen_columns(
            examples.matrix[sample],
            self._sample_labels,
            target,
            feature_set.is_categorical,
            hyperparameters.max_columns,
        )
        self._is_categorical = feature_set.is_categorical[self.columns]
        matrix = examples.matrix[:, self.columns]
        # The kernel is not shown a time series, so that one model is as good where the series says nothing.
        is_series = feature_set.derived_from(SERIES_SOURCE)[feature_set.feature_of_column[self.columns]]
        self._sample = np.where(is_series, np.nan, matrix[sample])
        self._train_matrix = matrix[examples.is_train]
        self._train_labels = examples.labels[examples.is_train]
        self._validation_matrix = matrix[examples.is_validation]

        labels = examples.labels if target.scale else np.minimum(examples.labels, target.output_count - 1)
        binning = (self._is_categorical, hyperparameters.max_bins)
        self._train = BinnedDataset(self._train_matrix, labels[examples.is_train], *binning)
        validation = BinnedDataset(self._validation_matrix, labels[examples.is_validation], *binning, self._train)
        is_scored = examples.is_scored[examples.is_validation]
        self.scored_count = int(is_scored.sum())
        self.boosters = [
            GrowingBooster(target, self._train, validation, is_scored, {**parameters, "seed": seed})
            for parameters in hyperparameters.boosters
        ]
        if feature_set.timeline is not None:
            # Trees cannot follow a trend beyond the values that they saw, but they can correct an estimate that does.
            base_estimates = feature_set.series_columns(examples.matrix)[:, 0]
            offsets = (base_estimates[examples.is_train], base_estimates[examples.is_validation])
            parameters = {**hyperparameters.boosters[0], "seed": seed}
            self.boosters.insert(0, GrowingBooster(target, self._train, validation, is_scored, parameters, offsets))

        self._boosted: list[Trees] = []
        self._forest: RandomForest | None = None
        self._kernel: KernelRidge | None = None
        self._boosted_predictions: list[Doubles] = []
        self._other_predictions: list[Doubles] = []
        self._gains: list[Doubles] = []

    @property
    def models(self) -> FoldModels:
        return FoldModels(self.columns, tuple(self._boosted), self._forest, self._kernel)

    @property
    def validation_predictions(self) -> Doubles:
        """As ``models.predict`` would give them."""
        return np.array(self._boosted_predictions + self._other_predictions)

    @property
    def importance(self) -> Doubles:
        """Each of ``columns``' share of the gains, averaged over the models of trees."""
        gains = np.array(self._gains) + 1e-12
        return np.asarray((gains / gains.sum(axis=1, keepdims=True)).mean(axis=0))

    @property
    def can_fit_kernel(self) -> bool:
        return not np.isnan(self._sample).all()

    def fit_forest(self) -> None:
        size = (self._hyperparameters.forest_trees, self._hyperparameters.forest_leaves)
        labels = self._train_labels.astype(np.int64)
        self._forest, gains = fit_forest(self._train, self._train_matrix, labels, *size, self._seed)
        self._other_predictions.append(self._forest.predict(self._validation_matrix, self._target.prior))
        self._gains.append(gains)

    def finish_boosting(self, best_steps: list[int]) -> None:
        for booster, step in zip(self.boosters, best_steps, strict=True):
            trees, predictions, gains = booster.finish(step)
            self._boosted.append(trees)
            self._boosted_predictions.append(predictions)
            self._gains.append(gains)
        self.boosters.clear()

    def start_kernel(self) -> KernelRidgeTrainer:
        return KernelRidgeTrainer(
            self._sample, self._sample_labels, self._target, self._is_categorical, self.importance
        )

    def add_kernel(self, kernel: KernelRidge) -> None:
        self._kernel = kernel
        self._other_predictions.append(kernel.predict(self._validation_matrix, self._target))


def _boost(
    trainers: list[_FoldTrainer],
    hyperparameters: Hyperparameters,
    pool: Executor,
    within_deadline: Callable[[float], bool],
) -> list[int]:
    """Grow each kind of booster in all folds until early stopping, and return each kind's best step.

    All folds stop at one step, since each at its own best would flatter the out-of-fold predictions.
    """
    scored_count = sum(trainer.scored_count for trainer in trainers)
    losses: list[list[float]] = [[] for _ in trainers[0].boosters]
    growing = list(range(len(losses)))
    step_count = hyperparameters.max_rounds // _ROUNDS_PER_STEP

    def grow(trainer: _FoldTrainer) -> list[float]:
        return [trainer.boosters[kind].grow(_ROUNDS_PER_STEP) for kind in growing]

    for step in range(step_count):
        mean_losses = np.sum(list(pool.map(grow, trainers)), axis=0) / scored_count
        for kind, loss in zip(growing, mean_losses.tolist(), strict=True):
            losses[kind].append(loss)
        growing = [kind for kind in growing if _is_improving(losses[kind])]
        if not growing or not within_deadline((step + 1) / step_count):
            break
    return [int(np.argmin(curve)) for curve in losses]


def _is_improving(losses: list[float]) -> bool:
    if len(losses) <= _PATIENCE:
        return True
    return min(losses[-_PATIENCE:]) < (1 - _MIN_RELATIVE_GAIN) * min(losses[:-_PATIENCE]) - _MIN_ABSOLUTE_GAIN
