"""Blanks at either end of a table's time. The latest rows may await a value, and the earliest predate a column."""

import re
from collections.abc import Sequence

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import Mask

_YEARS = (1800, 2200)
_PERIOD_HEADING = re.compile(
    r"((fiscal|calendar|iso|report(ing)?|order|sales?)[ _]?)?"
    r"(day|week|month|quarter|qtr|year|period)([ _]?(no|num|number|id|name))?",
    re.IGNORECASE,
)
_BIRTH_HEADING = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])", re.IGNORECASE)
_MOST_BLANKS = 0.8
_FEW_VALUES = 0.3  # of a column's


def is_calendar_time(column: Column) -> bool:
    """Whether it holds dates or years. Those of birth tell an age, and not when a row came."""
    if _BIRTH_HEADING.search(column.name):
        return False
    values = column.values[~column.is_blank]
    if column.kind == "number":
        return bool(len(values) and np.all((values > _YEARS[0]) & (values < _YEARS[1])))
    return column.kind == "date" and bool(len(values))


def is_period(column: Column) -> bool:
    """Whether its heading says that it counts or names periods, such as weeks or quarters."""
    return bool(_PERIOD_HEADING.fullmatch(column.name))


def find_latest(gaps: Mask, times: Sequence[Column]) -> Mask:
    """The blanks that come after a column's last value, in the order of the rows or by any of ``times``."""
    if gaps.all() or not gaps.any():
        return gaps
    latest: Mask = np.arange(len(gaps)) > np.flatnonzero(~gaps)[-1]
    for time in times:
        last = np.nanmax(time.values[~gaps], initial=-np.inf)
        latest |= time.values > last
        # A year is coarse, so the blanks may begin within the last one that has values.
        from_last = time.values >= last
        if from_last[gaps].mean() >= _MOST_BLANKS and from_last[~gaps].mean() <= _FEW_VALUES:
            latest |= from_last & gaps
    return latest


def find_earliest(gaps: Mask, time: Column) -> Mask:
    """The blanks that come before a column's first value."""
    first = np.nanmin(time.values[~gaps], initial=np.inf)
    return np.asarray((time.values < first) & np.isfinite(first))
