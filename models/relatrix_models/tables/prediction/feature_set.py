"""A predictor's features, read into one matrix in the same way for training and for predicting."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.tables.prediction.features import Feature, FeatureReader
from relatrix_models.tables.prediction.query_rows import QueryRows
from relatrix_models.tables.prediction.scaling import clip_to_finite
from relatrix_models.tables.prediction.series_features import read_series_features
from relatrix_models.tables.prediction.target import Target
from relatrix_models.tables.prediction.target_encoding import encode_target
from relatrix_models.tables.prediction.timeline import Timeline

_MIN_LIFT = 1e-3  # so that no target encoding alone rules a class out


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """Each feature takes one or more columns of the matrix, in which NaN is a blank.

    Where a method takes ``parts`` and ``hidden``, they say which labels each row may see: see ``encode_target``.
    """

    target: Target
    features: tuple[Feature, ...]

    @cached_property
    def feature_of_column(self) -> Ids:
        widths = [feature.width(self.target.output_count) for feature in self.features]
        return np.repeat(np.arange(len(self.features)), widths).astype(np.int64)

    @cached_property
    def is_categorical(self) -> Mask:
        """For each column."""
        return np.array([feature.kind == "category" for feature in self.features], dtype=bool)[self.feature_of_column]

    @cached_property
    def lifted_features(self) -> list[int]:
        """The target encodings that are also stacked directly, because boosting cannot tell all the classes apart."""
        if len(self.target.prior) <= self.target.output_count:
            return []
        return [position for position, feature in enumerate(self.features) if feature.is_target_encoding]

    @cached_property
    def _column_spans(self) -> list[slice]:
        starts = self.feature_of_column.searchsorted(np.arange(len(self.features) + 1)).tolist()
        return [slice(starts[position], starts[position + 1]) for position in range(len(self.features))]

    @cached_property
    def timeline(self) -> Timeline | None:
        """That of the "series" feature, which is the last if there is one."""
        return self.features[-1].timeline if self.features else None

    def series_columns(self, matrix: Doubles) -> Doubles:
        """A view of the "series" feature's columns. There must be a timeline."""
        return matrix[:, self._column_spans[-1]]

    def widen_gaps(self, matrix: Doubles, rows: QueryRows, gaps: Doubles) -> Doubles:
        """A copy in which the rows read their series only beyond these gaps: see ``read_series_features``."""
        widened = matrix.copy()
        if self.timeline is not None:
            changed = np.flatnonzero((gaps > 1).any(axis=1))
            series = read_series_features(rows.take(changed), self.target, self.timeline, gaps[changed])
            self.series_columns(widened)[changed] = series
        return widened

    def read_plain(self, rows: QueryRows) -> Doubles:
        """(rows, columns), with the target encodings left blank."""
        matrix = np.full((len(rows), len(self.feature_of_column)), np.nan)
        reader = FeatureReader(rows)
        for feature, span in zip(self.features, self._column_spans, strict=True):
            if feature.timeline is not None:
                matrix[:, span] = read_series_features(rows, self.target, feature.timeline)
            elif not feature.is_target_encoding:
                matrix[:, span] = reader.read(feature)
        return clip_to_finite(matrix)

    def add_encodings(self, plain: Doubles, rows: QueryRows, parts: Ids, hidden: Mask) -> Doubles:
        """A copy of what ``read_plain`` gave, with each target encoding's count and means."""
        matrix = plain.copy()
        for feature, span in zip(self.features, self._column_spans, strict=True):
            if feature.is_target_encoding:
                means, counts = encode_target(rows, self.target, feature, parts, hidden, self.target.output_prior)
                if not feature.has_raw_count:
                    counts = counts / (1 - hidden.mean(axis=1))[parts]  # training sees fewer parts than predicting
                block = np.column_stack([counts, means])[:, : span.stop - span.start]
                matrix[:, span] = np.where(counts[:, None] > 0, block, np.nan)
        return matrix

    def read_log_lifts(self, rows: QueryRows, parts: Ids, hidden: Mask) -> Doubles:
        """(lifted features, rows, classes): the log of how much likelier than its prior each makes each class."""
        prior = self.target.prior
        log_lifts = np.empty((len(self.lifted_features), len(rows), len(prior)))
        for number, position in enumerate(self.lifted_features):
            shares, _ = encode_target(rows, self.target, self.features[position], parts, hidden, prior)
            log_lifts[number] = np.log(np.maximum(shares / prior, _MIN_LIFT))
        return log_lifts

    def find_blanks(self, matrix: Doubles) -> Mask:
        """(rows, features): which features each row lacks."""
        return np.isnan(matrix[:, [span.start for span in self._column_spans]])

    def mask_matrix(self, matrix: Doubles, masked: Mask) -> Doubles:
        """With some features made blank. ``masked`` is (rows, features)."""
        return np.where(masked[:, self.feature_of_column], np.nan, matrix)

    def mask_log_lifts(self, log_lifts: Doubles, masked: Mask) -> Doubles:
        """As ``mask_matrix``. A blank feature lifts no class."""
        return np.where(masked[:, self.lifted_features].T[:, :, None], 0, log_lifts)

    def derived_from(self, source: int | str | None) -> Mask:
        """For each feature, whether it comes from this cell or link of the row."""
        return np.array([feature.source == source for feature in self.features], dtype=bool)
