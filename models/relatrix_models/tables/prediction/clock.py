"""When each row happened: from a date, or from columns such as a year and a month."""

import math
import re
from dataclasses import dataclass
from typing import Literal

import numpy as np

from relatrix_models.data.attributes import AttributeColumn
from relatrix_models.data.graph import Doubles
from relatrix_models.tables.prediction.query_rows import QueryRows
from relatrix_models.tables.prediction.scaling import clip_to_finite

YEAR = 365.2425  # in days, as every length of time is
MONTH = YEAR / 12
QUARTER = YEAR / 4
HOUR = 1 / 24

# The last word of a column's name, and how long its unit is. A period of unknown length is a year, which has no season.
_UNITS = {"year": YEAR, "yr": YEAR, "quarter": QUARTER, "qtr": QUARTER, "month": MONTH, "week": 7, "day": 1}
_UNITS |= {"hour": HOUR, "period": YEAR, "time": YEAR, "date": YEAR, "t": YEAR}
_CALENDAR_YEARS = (1800, 2200)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_YEAR = r"(?P<year>(19|20)\d\d)"
_NAMED_PART = rf"q(?P<quarter>[1-4])|(?P<name>{'|'.join(_MONTHS)})(uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_PART = rf"({_NAMED_PART}|m?(?P<month>0?[1-9]|1[0-2]))"
_PERIOD_PATTERNS = [
    re.compile(rf"{_YEAR}[-/ ]?{_PART}"),
    re.compile(rf"{_PART}[-/ ]{_YEAR}"),
    re.compile(rf"({_NAMED_PART})(-(?P<short_year>\d\d))?"),
]
_PIVOT_YEAR = 1969  # the first that two digits stand for, as in POSIX


@dataclass(frozen=True)
class TimeColumn:
    attribute: str
    unit: (
        float  # a month's name has MONTH. A period with its year, such as `2024-03`, has YEAR and counts in fractions.
    )
    form: Literal["count", "text", "yyyymm"] = "count"

    def read(self, rows: QueryRows) -> Doubles:
        """In days, or NaN."""
        if self.form == "text":
            return rows.parse_texts(self.attribute, parse_period)
        numbers = clip_to_finite(rows.numbers(self.attribute))
        if self.form == "yyyymm":
            return numbers // 100 * YEAR + (numbers % 100 - 1) * MONTH
        return numbers * self.unit


@dataclass(frozen=True)
class Clock:
    columns: tuple[TimeColumn, ...]  # their sum is the time; the longest unit comes first

    def read(self, rows: QueryRows) -> Doubles:
        """Each row's time in days from some origin, or NaN."""
        return np.asarray(np.sum([column.read(rows) for column in self.columns], axis=0))


def propose_clocks(columns: list[AttributeColumn]) -> list[Clock]:
    """The ways in which these columns may tell the time, the likeliest first."""
    dates = [Clock((TimeColumn(column.name, 1),)) for column in columns if column.kind == "date"]
    others = {found: column for column in columns if (found := as_time_column(column))}
    years = [found for found in others if found.unit == YEAR]
    parts_of_year = [
        found
        for found, column in others.items()
        if found.unit < YEAR and (column.levels or column.values.max() <= YEAR / found.unit + 1)
    ]
    pairs = [Clock((year, part)) for year in years for part in parts_of_year if year.form == "count"]
    return dates + pairs + [Clock((found,)) for found in others]


def as_time_column(column: AttributeColumn) -> TimeColumn | None:
    """If it holds months, quarters or calendar years, or is a number that is named after a unit of time."""
    if column.levels:
        if any(math.isnan(parse_period(level)) for level in column.levels):
            return None
        has_year = parse_period(column.levels[0]) > YEAR
        return TimeColumn(column.name, YEAR if has_year else MONTH, "text")
    if column.kind != "number":
        return None
    if _are_years(column.values // 100) and np.isin(column.values % 100, np.arange(1, 13)).all():
        return TimeColumn(column.name, YEAR, "yyyymm")
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+", column.name)
    if words and words[-1].casefold() in _UNITS:
        return TimeColumn(column.name, _UNITS[words[-1].casefold()])
    return TimeColumn(column.name, YEAR) if _are_years(column.values) else None


def parse_period(text: str) -> float:
    """The start of a month or a quarter in days since the year 0, or NaN. A text with no year is of the year 0.

    It reads such texts as `2024-03`, `03/2024`, `Mar 2024`, `Mar-24`, `2024Q1`, `March` and `Q1`.
    """
    found = next(filter(None, (pattern.fullmatch(text.casefold()) for pattern in _PERIOD_PATTERNS)), None)
    if found is None:
        return math.nan
    parts = found.groupdict()
    days = int(parts.get("year") or 0) * YEAR
    if short_year := parts.get("short_year"):
        days = (_PIVOT_YEAR + (int(short_year) - _PIVOT_YEAR) % 100) * YEAR
    if parts["quarter"]:
        return days + (int(parts["quarter"]) - 1) * QUARTER
    return days + (_MONTHS.index(parts["name"]) if parts["name"] else int(parts["month"]) - 1) * MONTH


def _are_years(values: Doubles) -> bool:
    first_year, last_year = _CALENDAR_YEARS
    return bool(first_year <= values.min() and values.max() <= last_year)
