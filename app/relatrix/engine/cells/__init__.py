"""Predicted cells, in the graph's names and with values as they were given."""

from relatrix.engine.cells.answers import predict
from relatrix.engine.cells.filling import Filled, blank_values, require_attribute
from relatrix.engine.cells.search import find_cells

__all__ = ["Filled", "blank_values", "find_cells", "predict", "require_attribute"]
