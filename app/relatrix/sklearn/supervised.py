"""Predicting `y` from the columns of `X`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from relatrix.sklearn.estimator import TableEstimator
from relatrix_models.data import Column
from relatrix_models.tables.prediction import CategoryPrediction, NumberPrediction

_TARGET = "y"  # the columns of X are named by their positions


class _Supervised(TableEstimator):
    def _fit_target(self, X: Any, target: Column) -> None:
        X = self._check(X, is_fitting=True)
        check_consistent_length(X, target.values)
        features = self._fit_table(X)
        table = replace(features, columns=(*features.columns, target))
        self._predictor = self._fit_predictors(table, [_TARGET])[_TARGET]
        self.quality_ = self._predictor.quality


class Classifier(ClassifierMixin, _Supervised):  # type: ignore[misc]
    """Predicts a class, with calibrated probabilities.

    After `fit`, `quality_` has its accuracy on held-out rows as `score`, and the commonest class's as `baseline`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """`X` is a pandas, Polars or Arrow table, or an array. `y` has a class for each row, and no blanks."""
        labels = _check_y(self, y, dtype=None)
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        self._fit_target(X, Column.from_texts(_TARGET, codes.astype(str).tolist()))
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """(rows, classes), in the order of `classes_`. Classes too rare to be learned share what the others leave."""
        rows = self._read_table(X)
        prediction = self._predictor.predict_new(rows)
        assert isinstance(prediction, CategoryPrediction)
        learned = np.array(prediction.classes, dtype=np.int64)
        remainder = np.maximum(1 - prediction.probabilities.sum(axis=1, keepdims=True), 0)
        rare_count = max(len(self.classes_) - len(learned), 1)
        probabilities = np.repeat(remainder / rare_count, len(self.classes_), axis=1)
        probabilities[:, learned] = prediction.probabilities
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


class Regressor(RegressorMixin, _Supervised):  # type: ignore[misc]
    """Predicts a number's median, and so minimises the absolute error.

    After `fit`, `quality_` has its mean absolute error on held-out rows as `score`, and the median's as `baseline`.
    """

    def fit(self, X: Any, y: Any) -> Self:
        """`X` is a pandas, Polars or Arrow table, or an array. `y` has a number for each row, and no blanks."""
        self._fit_target(X, Column.from_numbers(_TARGET, _check_y(self, y, dtype=np.float64)))
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """Each row's number. It is not rounded, even if every `y` was whole."""
        rows = self._read_table(X)
        return self._predictor.estimate_new(rows)

    def predict_interval(self, X: Any) -> NDArray[np.float64]:
        """(rows, 2): the ends of an interval that holds the true number four times in five."""
        rows = self._read_table(X)
        prediction = self._predictor.predict_new(rows)
        assert isinstance(prediction, NumberPrediction)
        return np.column_stack([prediction.low, prediction.high])


def _check_y(estimator: TableEstimator, y: Any, dtype: type | None) -> NDArray[Any]:
    if y is None:
        raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
    values = check_array(y, ensure_2d=False, dtype=dtype, input_name="y", estimator=estimator)
    return np.asarray(column_or_1d(values, warn=True))
