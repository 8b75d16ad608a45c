"""A column by which the rows are sorted or grouped, so that the cells above and below a blank say what it is."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Constraint, Floats, Ints

_MIN_CONFIDENCE = 0.99
_MIN_RUNS = 3  # fewer arise by chance, where nearly all rows have one value


@dataclass(frozen=True, eq=False)
class Grouped(Constraint):
    """The rows that share a value stand together."""

    kind: ClassVar[str] = "sequence"

    def solve(self, values: Floats) -> Floats:
        """For each cell of the whole column, the value that the nearest above and below share, or NaN."""
        above, below = find_neighbours(values)
        return np.where((above >= 0) & (below >= 0) & (values[above] == values[below]), values[above], np.nan)


def find_neighbours(values: Floats) -> tuple[Ints, Ints]:
    """For each row, the nearest rows above and below it that have a value, or -1."""
    known = np.flatnonzero(~np.isnan(values))
    padded = np.concatenate([[-1], known, [-1]])
    rows = np.arange(len(values))
    return padded[np.searchsorted(known, rows, side="left")], padded[np.searchsorted(known, rows, side="right") + 1]


def mine_grouping(column: Column) -> Grouped | None:
    """No value may come back after a run of another, but for a few errors."""
    values = column.values[~column.is_blank]
    is_repeat = values[1:] == values[:-1]
    run_count = len(values) - int(is_repeat.sum())
    if is_repeat.sum() < MIN_SUPPORT or run_count < _MIN_RUNS:
        return None
    counts = np.unique(values, return_counts=True)[1]
    support = len(values) - len(counts)  # the rows that have an earlier row's value
    confidence = int(is_repeat.sum()) / support
    returns = run_count - len(counts)
    if confidence < _MIN_CONFIDENCE or returns > len(counts) / 10 or support - (counts.max() - 1) < MIN_SUPPORT:
        return None
    return Grouped((column.name,), f"The rows with one {column.name} stand together", support, confidence)
