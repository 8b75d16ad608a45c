"""Predicting a column from its row's other cells and from the rows that it links to. See docs/cells.md."""

from relatrix_models.tables.prediction.fit import default_seconds, fit_cells
from relatrix_models.tables.prediction.model import Cells
from relatrix_models.tables.prediction.predictions import CategoryPrediction, NumberPrediction, Quality
from relatrix_models.tables.prediction.table_predictor import TablePredictor, fit_predictors

__all__ = [
    "CategoryPrediction",
    "Cells",
    "NumberPrediction",
    "Quality",
    "TablePredictor",
    "default_seconds",
    "fit_cells",
    "fit_predictors",
]
