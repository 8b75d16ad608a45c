"""A column that goes up by the same step from each row to the next, as row numbers and days do."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import (
    MIN_SUPPORT,
    Constraint,
    Floats,
    show_duration,
    show_number,
)
from relatrix_models.tables.constraints.domains import find_step, round_to

_MIN_CONFIDENCE = 0.85  # one wrong cell spoils two steps, and a sequence may start again for each group of rows
_DECIMALS = 6  # of a day, this is a tenth of a second


@dataclass(frozen=True, eq=False)
class Progression(Constraint):
    """Each row's value is the one before plus ``step``, which counts months if ``day_of_month`` is given."""

    kind: ClassVar[str] = "sequence"
    step: float
    rounding: float
    day_of_month: int | None

    def solve(self, values: Floats) -> Floats:
        """What each cell of the whole column should be, going by the other rows; NaN where those do not agree.

        The nearest values above and below must both lead to it. At the table's ends, the nearest two must.
        """
        positions = np.arange(len(values))
        terms = values if self.day_of_month is None else _to_months(values)
        known = np.flatnonzero(~np.isnan(terms))
        starts = terms[known] - self.step * known  # what each known cell implies for the first row
        above = np.searchsorted(known, positions, side="left") - 1
        below = np.searchsorted(known, positions, side="right")
        first = np.where(above < 0, below + 1, above).clip(0, len(known) - 1)
        second = np.where(below == len(known), above - 1, below).clip(0, len(known) - 1)
        agree = np.abs(starts[first] - starts[second]) < abs(self.step) / 100
        implied = np.where(agree, starts[first] + self.step * positions, np.nan)
        if np.any(np.diff(terms[known]) == -np.sign(self.step) * np.ptp(terms[known])):  # it goes round
            implied[(implied < np.nanmin(terms)) | (implied > np.nanmax(terms))] = np.nan  # no month 13 follows 12
        if self.day_of_month is None:
            return round_to(implied, self.rounding)
        return _to_days(implied, self.day_of_month)


def mine_sequence(column: Column) -> Progression | None:
    """For a column of numbers or dates."""
    known = np.flatnonzero(~column.is_blank)
    if len(known) <= MIN_SUPPORT:
        return None
    terms = column.values[known]
    day_of_month = _find_day_of_month(terms) if column.kind == "date" else None
    if day_of_month is not None:
        terms = _to_months(terms)
    steps = np.diff(terms) / np.diff(known)
    step = float(np.median(steps))
    is_regular = np.abs(steps - step) < abs(step) * 10.0**-_DECIMALS * 100
    if is_regular.mean() < _MIN_CONFIDENCE:
        return None

    step = float(steps[is_regular].mean())
    if day_of_month is not None:
        size = "1 month" if abs(step) == 1 else f"{show_number(abs(step))} months"
    else:
        size = show_duration(abs(step)) if column.kind == "date" else show_number(abs(step))
    text = f"{column.name} goes {'up' if step > 0 else 'down'} by {size} a row"
    return Progression(
        (column.name,), text, len(steps), float(is_regular.mean()), step, find_step(column), day_of_month
    )


def _find_day_of_month(days: Floats) -> int | None:
    """The day on which nearly all dates fall, from 1, or 0 for the last of the month. None if there is none."""
    months = _to_months(days)
    usual = int(np.median(days - _to_days(months, 1))) + 1
    for day_of_month in (usual, 0):
        if np.mean(days == _to_days(months, day_of_month)) >= _MIN_CONFIDENCE and np.ptp(months) > 0:
            return day_of_month
    return None


def _to_months(days: Floats) -> Floats:
    """Months since January 1970."""
    months = np.floor(np.nan_to_num(days)).astype("datetime64[D]").astype("datetime64[M]")
    return np.where(np.isnan(days), np.nan, months.astype(np.float64))


def _to_days(months: Floats, day_of_month: int) -> Floats:
    """That day of each month. The last day, 0, is the one before the next month's first."""
    whole = np.round(np.nan_to_num(months)) + (1 if day_of_month == 0 else 0)
    firsts = whole.astype("datetime64[M]").astype("datetime64[D]").astype(np.float64)
    return np.where(np.isnan(months), np.nan, firsts + day_of_month - 1)
