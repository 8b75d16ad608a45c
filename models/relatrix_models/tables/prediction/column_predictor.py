"""Everything that was learned of one column."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.tables.prediction.category_head import CategoryHead
from relatrix_models.tables.prediction.ensemble import Ensemble, RowFeatures
from relatrix_models.tables.prediction.features import SERIES_SOURCE
from relatrix_models.tables.prediction.number_head import NumberHead
from relatrix_models.tables.prediction.predictions import CategoryPrediction, NumberPrediction, Quality
from relatrix_models.tables.prediction.query_rows import QueryRows, StoredRows
from relatrix_models.tables.prediction.target import Target

_VALUES_AT_ONCE = 2_000_000  # bounds the memory of predicting
_KERNEL_VALUES_PER_ROW = 400


@dataclass(frozen=True, eq=False)
class ColumnPredictor:
    """The ensemble gives base predictions, which the head stacks and calibrates."""

    ensemble: Ensemble
    head: CategoryHead | NumberHead
    quality: Quality
    is_forecast: bool = False  # the blanks were the latest rows, so the quality is that on the latest stored ones

    @property
    def target(self) -> Target:
        return self.ensemble.feature_set.target

    @property
    def decimals(self) -> int:
        """How many the column's numbers have. A date has some if it has a time of day."""
        return self.head.grid.decimals if isinstance(self.head, NumberHead) else 0

    def predict(self, rows: QueryRows) -> CategoryPrediction | NumberPrediction:
        """A stored cell is predicted out of fold, by models that never saw it. For many rows, see ``batches``."""
        return self.predict_from(self.ensemble.read(rows))

    def predict_from(self, features: RowFeatures) -> CategoryPrediction | NumberPrediction:
        """From what ``ensemble.read`` gave."""
        base = self.ensemble.predict(features)
        if isinstance(self.head, CategoryHead):
            return self.head.predict(self.target, base)
        return self.head.predict(base)

    def estimate(self, rows: QueryRows) -> Doubles:
        """For a number: each row's median, not rounded."""
        assert isinstance(self.head, NumberHead)
        centres = self.head.predict_centres(self.ensemble.predict(self.ensemble.read(rows)))
        return self.head.scale.inverse_transform(centres).clip(self.head.grid.low, self.head.grid.high)

    def error_log_odds(self, rows: StoredRows, ignored_columns: list[str] | None = None) -> Doubles:
        """For stored cells: log of p(value | it is an entry error) / p(value | the prediction), out of fold.

        It is minus infinity for the predicted class, and for a number within its interval.
        ``ignored_columns`` names, for each row, another of its cells to take as blank.
        """
        features = self.ensemble.read(rows)
        if self.ensemble.feature_set.timeline is not None:
            # Otherwise one wrong value would make those before and after it look wrong too.
            features = self.ensemble.mask(features, self.ensemble.feature_set.derived_from(SERIES_SOURCE)[None, :])
        if ignored_columns is not None:
            masks = {name: self.ensemble.feature_set.derived_from(name) for name in set(ignored_columns)}
            features = self.ensemble.mask(features, np.array([masks[name] for name in ignored_columns]))
        base = self.ensemble.predict(features)
        if isinstance(self.head, CategoryHead):
            return self.head.error_log_odds(self.target, base, self.target.read_labels(rows).astype(np.int64))
        return self.head.error_log_odds(base, rows.numbers(self.target.name))

    def batches(self, rows: Ids) -> list[Ids]:
        """The array in pieces, each of as many rows as can be predicted at once in little memory."""
        feature_set = self.ensemble.feature_set
        base_values = len(self.target.prior) * (len(feature_set.lifted_features) + 4)
        size = _VALUES_AT_ONCE // (len(feature_set.feature_of_column) + base_values + _KERNEL_VALUES_PER_ROW)
        return [rows[first : first + size] for first in range(0, len(rows), size)]
