"""Predicting attributes from a row's other cells and from the graph around it. See docs/cells.md."""

from relatrix_models.tables.prediction.fit import default_seconds, fit_cells
from relatrix_models.tables.prediction.model import Cells

__all__ = ["Cells", "default_seconds", "fit_cells"]
