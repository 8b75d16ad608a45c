"""The base models of every fold of a cross-validation, which are all kept."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.tables.prediction.boosting import to_base_predictions
from relatrix_models.tables.prediction.feature_set import FeatureSet
from relatrix_models.tables.prediction.forest import RandomForest
from relatrix_models.tables.prediction.kernel_ridge import KernelRidge
from relatrix_models.tables.prediction.query_rows import QueryRows
from relatrix_models.tables.prediction.series_features import ESTIMATE_COLUMNS, GAP_COLUMNS
from relatrix_models.tables.prediction.stacking import STRATUM_COUNT, BasePredictions, find_strata
from relatrix_models.tables.prediction.target import NO_PART, Target
from relatrix_models.tables.prediction.target_encoding import hide_own_fold
from relatrix_models.tables.prediction.trees import Trees

_CONTEXT_COLUMNS = 6  # that an interval's width may depend on; stored predictors were trained with so many


@dataclass(frozen=True, eq=False)
class FoldModels:
    """All that these models know of the predicted column comes from the other folds' rows."""

    columns: Ids  # of the feature matrix: those that passed this fold's screening
    boosted: tuple[Trees, ...]
    forest: RandomForest | None
    kernel: KernelRidge | None

    @property
    def model_count(self) -> int:
        return len(self.boosted) + (self.forest is not None) + (self.kernel is not None)

    def predict(self, target: Target, matrix: Doubles) -> Doubles:
        """(models, rows, classes) of logits; for a number, (models, rows, 1) of scaled values."""
        matrix = matrix[:, self.columns]
        predictions = [to_base_predictions(target, trees.booster.raw_scores(matrix)) for trees in self.boosted]
        if self.forest is not None:
            predictions.append(self.forest.predict(matrix, target.prior))
        if self.kernel is not None:
            predictions.append(self.kernel.predict(matrix, target))
        return np.array(predictions)


@dataclass(frozen=True, eq=False)
class RowFeatures:
    """Some rows' features, as a ``FeatureSet`` reads them."""

    matrix: Doubles
    log_lifts: Doubles
    parts: Ids  # each row's, or NO_PART

    def take(self, rows: Ids) -> "RowFeatures":
        return RowFeatures(self.matrix[rows], self.log_lifts[:, rows], self.parts[rows])


@dataclass(frozen=True, eq=False)
class Ensemble:
    """With no folds it has no base predictions, which leaves the commonest value or the median."""

    feature_set: FeatureSet
    folds: tuple[FoldModels, ...]
    importance: Doubles  # each column's share of the trees' gains

    @cached_property
    def _hidden_parts(self) -> Mask:
        return hide_own_fold(max(len(self.folds), 1))

    @cached_property
    def _context_columns(self) -> Ids:
        return np.argsort(-self.importance, kind="stable")[:_CONTEXT_COLUMNS]

    def read(self, rows: QueryRows) -> RowFeatures:
        """A stored cell is hidden with its whole fold, exactly as when that fold was held out."""
        feature_set = self.feature_set
        parts = feature_set.target.read_parts(rows)
        matrix = feature_set.add_encodings(feature_set.read_plain(rows), rows, parts, self._hidden_parts)
        return RowFeatures(matrix, feature_set.read_log_lifts(rows, parts, self._hidden_parts), parts)

    def mask(self, features: RowFeatures, masked: Mask) -> RowFeatures:
        """With some features made blank. ``masked`` is (rows, features)."""
        matrix = self.feature_set.mask_matrix(features.matrix, masked)
        return RowFeatures(matrix, self.feature_set.mask_log_lifts(features.log_lifts, masked), features.parts)

    def predict(self, features: RowFeatures) -> BasePredictions:
        """A stored cell gets the models of the fold that held it out, and any other row the mean of all folds."""
        target = self.feature_set.target
        model_count = self.folds[0].model_count if self.folds else 0
        predictions = np.zeros((model_count, len(features.parts), len(target.prior)))
        is_unseen = features.parts == NO_PART
        for number, fold in enumerate(self.folds):
            rows = np.flatnonzero(is_unseen | (features.parts % len(self.folds) == number))
            if len(rows):
                predictions[:, rows] += fold.predict(target, features.matrix[rows])
        predictions[:, is_unseen] /= max(len(self.folds), 1)
        return self.describe(predictions, features)

    def describe(self, predictions: Doubles, features: RowFeatures) -> BasePredictions:
        """The models' predictions, with what else the stacking reads of those rows."""
        missing_share = np.isnan(features.matrix) @ self.importance
        base = BasePredictions(
            values=np.concatenate([predictions, features.log_lifts]),
            missing_share=missing_share,
            strata=find_strata(missing_share),
            context=features.matrix[:, self._context_columns],
            parts=features.parts,
            stratum_count=STRATUM_COUNT,
        )
        if self.feature_set.timeline is None:
            return base
        return _add_series_estimates(base, self.feature_set.series_columns(features.matrix))


def _add_series_estimates(base: BasePredictions, series: Doubles) -> BasePredictions:
    """The first model has learned how far the label lies from the series' base estimate. The rest learned the label.

    Where the series gives no estimate, the mean of the rest stands in.
    """
    correction, *others = base.values[:, :, 0]
    estimates = series[:, 0] + np.vstack([correction, series[:, ESTIMATE_COLUMNS].T])
    estimates = np.where(np.isnan(estimates), np.mean(others, axis=0), estimates)
    has_before, has_after = ~np.isnan(series[:, GAP_COLUMNS]).T
    strata = np.where(has_before == has_after, base.strata, STRATUM_COUNT + has_after)
    return replace(
        base, values=np.vstack([estimates, others])[:, :, None], strata=strata, stratum_count=STRATUM_COUNT + 2
    )
