"""Univariate feature screening, for a matrix with more columns than the models can afford."""

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.tables.prediction.target import Target

_MAX_ROWS = 4000  # enough to see any effect that would rank a column among the best
_BIN_COUNT = 8


def screen_columns(matrix: Doubles, labels: Doubles, target: Target, is_categorical: Mask, limit: int) -> Ids:
    """The ``limit`` columns that explain most of the labels by themselves, in ascending order."""
    if matrix.shape[1] <= limit:
        return np.arange(matrix.shape[1])
    labels = target.winsorize(labels[:_MAX_ROWS])
    if target.scale is None:
        outputs = np.eye(target.output_count)[target.output_of_class[labels.astype(np.int64)]]
    else:
        outputs = labels[:, None]
    outputs = outputs - outputs.mean(axis=0)
    noise = outputs.var(axis=0).sum()

    # A column's score is the sum of squares between its bins, less what chance would give so many bins.
    scores = []
    for values, categorical in zip(matrix[:_MAX_ROWS].T, is_categorical, strict=True):
        bins = _bin(values, categorical)
        sizes = np.bincount(bins)
        sums = np.array([np.bincount(bins, output) for output in outputs.T])
        scores.append((np.square(sums) / np.maximum(sizes, 1)).sum() - np.count_nonzero(sizes) * noise)
    return np.sort(np.argsort(-np.array(scores), kind="stable")[:limit])


def _bin(values: Doubles, is_categorical: bool) -> Ids:
    """Each value's level or quantile, counted from 1. A blank gets 0."""
    is_blank = np.isnan(values)
    if not is_categorical and not is_blank.all():
        ordered = np.sort(values[~is_blank])
        edges = ordered[np.arange(1, _BIN_COUNT) * len(ordered) // _BIN_COUNT]
        values = edges.searchsorted(values).astype(np.float64)
    return np.where(is_blank, 0, values + 1).astype(np.int64)
