"""Predicting a column from its row's other cells and from the rows that it links to. See docs/cells.md.

``fit_predictors`` learns columns of a table, and ``fit_graph_predictors`` the attributes of a graph. Both put their
data into a ``FeatureStore`` and run ``column_training``, which is the place to start reading.
"""

from relatrix_models.tables.prediction.column_predictor import ColumnPredictor
from relatrix_models.tables.prediction.evidence import Clue, find_clues, find_similar_rows
from relatrix_models.tables.prediction.feature_store import LABEL, TYPE, FeatureStore
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.graph_predictors import Cells, fit_graph_predictors
from relatrix_models.tables.prediction.multimap import Multimap
from relatrix_models.tables.prediction.predictions import CategoryPrediction, NumberPrediction, Quality
from relatrix_models.tables.prediction.query_rows import NewRows, QueryRows, StoredRows
from relatrix_models.tables.prediction.search import find_surest_blanks, find_suspects
from relatrix_models.tables.prediction.series_features import find_adjacent_entities
from relatrix_models.tables.prediction.table_predictor import TablePredictor, fit_predictors

__all__ = [
    "LABEL",
    "TYPE",
    "CategoryPrediction",
    "Cells",
    "Clue",
    "ColumnPredictor",
    "Feature",
    "FeatureStore",
    "Multimap",
    "NewRows",
    "NumberPrediction",
    "Quality",
    "QueryRows",
    "StoredRows",
    "TablePredictor",
    "find_adjacent_entities",
    "find_clues",
    "find_similar_rows",
    "find_surest_blanks",
    "find_suspects",
    "fit_graph_predictors",
    "fit_predictors",
]
