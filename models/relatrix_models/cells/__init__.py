"""Predicting attributes from a row's other cells and from the graph around it. See docs/cells.md."""

from relatrix_models.cells.fit import default_seconds, fit_cells
from relatrix_models.cells.model import Cells

__all__ = ["Cells", "default_seconds", "fit_cells"]
