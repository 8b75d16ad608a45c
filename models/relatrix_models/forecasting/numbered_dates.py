"""Dates that a table keeps as numbers: 20240131, Unix time, or a spreadsheet's days."""

from dataclasses import replace

import numpy as np

from relatrix_models.data import Column, Database, Doubles, Table
from relatrix_models.forecasting.names import unqualified, words

_TIME_WORDS = {"date", "datetime", "day", "time", "timestamp", "ts", "at", "created"}
_UNITS_A_DAY = (86_400, 86_400_000, 86_400_000_000)  # Unix time in seconds, milliseconds or microseconds
_PLAUSIBLE_DAYS = (7_305, 47_482)  # 1990 to 2100. Smaller numbers may be durations.
_SPREADSHEET_EPOCH = -25_569  # 1899-12-30
_MOSTLY = 0.99


def names_a_time(name: str) -> bool:
    """As `order_date`, `createdAt` and `timestamp` do."""
    return not _TIME_WORDS.isdisjoint(words(name))


def with_numbered_dates(database: Database) -> Database:
    """A column of numbers becomes one of dates if its name says so, and nearly all its numbers can be read as dates."""
    return Database(
        tuple(replace(table, columns=tuple(_read(one, table) for one in table.columns)) for table in database.tables)
    )


def _read(column: Column, table: Table) -> Column:
    name = unqualified(column.name, table.name)
    if column.kind != "number" or not names_a_time(name) or column.is_blank.all():
        return column
    readings = [_from_digits(column.values), *(_plausible(column.values / units) for units in _UNITS_A_DAY)]
    if "date" in words(name):
        readings.append(_plausible(column.values + _SPREADSHEET_EPOCH))
    for days in readings:
        if np.mean(~np.isnan(days[~column.is_blank])) >= _MOSTLY:
            return replace(column, kind="date", values=days, written=column.texts)
    return column


def _plausible(days: Doubles) -> Doubles:
    return np.where((days >= _PLAUSIBLE_DAYS[0]) & (days < _PLAUSIBLE_DAYS[1]), days, np.nan)


def _from_digits(numbers: Doubles) -> Doubles:
    """The days that numbers such as 20240131 spell, or NaN."""
    has_digits = (numbers >= 1900_00_00) & (numbers < 2100_00_00) & (numbers == np.floor(numbers))
    years, rest = np.divmod(np.where(has_digits, numbers, 0).astype(np.int64), 10_000)
    months, days = np.divmod(rest, 100)
    whole_months = ((years - 1970) * 12 + months - 1).astype("datetime64[M]")
    dates = whole_months.astype("datetime64[D]") + (days - 1)
    exists = has_digits & (months >= 1) & (months <= 12) & (dates.astype("datetime64[M]") == whole_months)
    return np.where(exists, dates.astype(np.int64), np.nan)
