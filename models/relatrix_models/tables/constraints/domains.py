"""The values that a column of numbers or dates can take: its range, and whether they are whole."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Constraint, Floats, show_value
from relatrix_models.tables.constraints.grouping import sample_rows

SECOND = 1 / 86_400  # in days
_MOST_DECIMALS = 8  # beyond this, numbers were not rounded at all
_ON_GRID = 0.98  # the rest may be errors
_SAMPLED_VALUES = 2000


@dataclass(frozen=True, eq=False)
class Range(Constraint):
    """The values lie from ``low`` to ``high``, apart from outliers."""

    kind: ClassVar[str] = "range"
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class WholeNumbers(Constraint):
    """The numbers have no fractions."""

    kind: ClassVar[str] = "whole_numbers"


def find_step(column: Column) -> float:
    """What the values are rounded to: a power of ten, or for dates a day or a second. It is 0 if they are not."""
    values = column.values[~column.is_blank]
    values = values[sample_rows(len(values), _SAMPLED_VALUES)]
    steps = [1.0, SECOND] if column.kind == "date" else [10.0**-decimals for decimals in range(_MOST_DECIMALS + 1)]
    for step in steps:
        if np.sum(np.abs(values - round_to(values, step)) < step * 1e-4) >= _ON_GRID * len(values):
            return step
    return 0.0


def round_to(values: Floats, step: float) -> Floats:
    """To the nearest multiple of a step from ``find_step``. Halves go away from zero, as in a spreadsheet."""
    if step == 0:
        return values
    steps_in_one = round(1 / step)
    return np.asarray(np.sign(values) * np.floor(np.abs(values) * steps_in_one + 0.5 + 1e-7) / steps_in_one + 0.0)


def mine_range(column: Column) -> Range | None:
    """An outlier is further from the middle 96% of the values than that is wide, on a linear and a log scale alike."""
    values = column.values[~column.is_blank]
    if len(values) < MIN_SUPPORT:
        return None
    trimmed = max(1, len(values) // 50)
    low, high = np.sort(values)[[trimmed, -1 - trimmed]]
    lowest = low - (high - low)
    highest = high + (high - low)
    if low > 0 and column.kind == "number":
        highest = max(highest, high * high / low)
    if low == high or (low <= 0 and column.kind == "number" and high > 10 * np.median(np.abs(values))):
        # Nearly constant, or skewed with zeros: the middle says nothing about how far the tail goes.
        lowest, highest = values.min(), values.max()
    usual = values[(values >= lowest) & (values <= highest)]
    low, high = float(usual.min()), float(usual.max())
    text = f"{column.name} is from {show_value(column, low)} to {show_value(column, high)}"
    return Range((column.name,), text, len(values), len(usual) / len(values), low, high)


def mine_whole_numbers(column: Column) -> WholeNumbers | None:
    values = column.values[~column.is_blank]
    if column.kind != "number" or len(values) < MIN_SUPPORT:
        return None
    share = float(np.mean(values == np.round(values)))
    if share < _ON_GRID:
        return None
    return WholeNumbers((column.name,), f"{column.name} is a whole number", len(values), share)
