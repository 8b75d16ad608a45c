"""Predicted cells, in the graph's names and with values as they were given."""

from relatrix.engine.cells.answers import predict
from relatrix.engine.cells.blanks import blank_values
from relatrix.engine.cells.constraints import list_constraints
from relatrix.engine.cells.predictors import feature_store, predictor_for, require_attribute, why_not_learned
from relatrix.engine.cells.search import find_blank_cells, find_suspect_cells
from relatrix.engine.cells.values import Filled

__all__ = [
    "Filled",
    "blank_values",
    "feature_store",
    "find_blank_cells",
    "find_suspect_cells",
    "list_constraints",
    "predict",
    "predictor_for",
    "require_attribute",
    "why_not_learned",
]
