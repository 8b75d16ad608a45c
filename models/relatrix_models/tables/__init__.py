"""Learning from tables: predicting a column, mining constraints, filling blanks and mending errors."""

from typing import TYPE_CHECKING

from relatrix_models.lazy import load_on_demand
from relatrix_models.tables.changes import Change, Suspect, TableWarning
from relatrix_models.tables.cleaning.options import DEFAULT_MIN_PROBABILITY, Cleaning, CleanOptions
from relatrix_models.tables.constraints import Constraint, Constraints, mine_constraints
from relatrix_models.tables.filling.fill import fill_blanks
from relatrix_models.tables.filling.options import ColumnFilling, Filling, FillOptions, LeftBlanks

if TYPE_CHECKING:
    from relatrix_models.tables.cleaning.clean import clean_table
else:
    __getattr__ = load_on_demand(__name__, {"cleaning.clean": ["clean_table"]})

__all__ = [
    "DEFAULT_MIN_PROBABILITY",
    "Change",
    "CleanOptions",
    "Cleaning",
    "ColumnFilling",
    "Constraint",
    "Constraints",
    "FillOptions",
    "Filling",
    "LeftBlanks",
    "Suspect",
    "TableWarning",
    "clean_table",
    "fill_blanks",
    "mine_constraints",
]
