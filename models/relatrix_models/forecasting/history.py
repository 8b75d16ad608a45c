"""A database as one question sees it: each entity's events, and what they came to in any window."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data import NO_ROW, Column, Database, Doubles, Ids, Mask, Table
from relatrix_models.forecasting.conditions import meets
from relatrix_models.forecasting.paths import Path, follow, has_path, parent_rows, paths_from
from relatrix_models.forecasting.question import Measure, Question
from relatrix_models.forecasting.streams import Stream
from relatrix_models.forecasting.target import ColumnPath, Target
from relatrix_models.forecasting.times import history_span, time_source


class History:
    """Indexes are built when first needed, and kept. The database has its times and its tables of listed values."""

    def __init__(self, database: Database, question: Question, target: Target) -> None:
        self.database = database
        self.question = question
        self.target = target
        self._streams: dict[tuple[str, Path], Stream] = {}

    @property
    def entities(self) -> Table:
        return self.database[self.target.entities]

    def stream(self, table: str, to_owners: Path) -> Stream:
        """A table's rows as events of the rows that a path leads to. It is empty if the path is no longer there."""
        if (table, to_owners) not in self._streams:
            self._streams[table, to_owners] = self._sort_stream(table, to_owners)
        return self._streams[table, to_owners]

    def _sort_stream(self, table: str, to_owners: Path) -> Stream:
        if not has_path(self.database, to_owners):
            return Stream(np.empty(0, np.int64), np.empty(0), np.empty(0, np.int64))
        rows, owners = follow(self.database, to_owners, np.arange(len(self.database[table])))
        return Stream.from_unsorted(owners, self.database.row_times(table)[rows], rows)

    def routes_to(self, owners: str, longest: int) -> list[tuple[str, Path]]:
        """Each table of events with each of its paths to the owners, shortest first.

        A table that only its owners date is none: a customer's undated reviews were not written on the day of joining.
        """
        found = [
            (table.name, path)
            for table in self.database.tables
            if time_source(self.database, table.name, avoiding=frozenset([owners]))
            for path in paths_from(self.database, table.name)
            if path[-1].end == owners and len(path) <= longest
        ]
        return sorted(found, key=lambda route: (len(route[1]), route[0]))

    @property
    def events(self) -> Stream:
        """All of the question's events, whether or not they meet its conditions."""
        return self.stream(self.target.events, self.target.to_entities)

    @cached_property
    def counted(self) -> Stream:
        """The events that meet the question's conditions."""
        if not self.target.filters:
            return self.events
        return self.events.take(np.flatnonzero(self.meets_conditions[self.events.rows]))

    @cached_property
    def span(self) -> tuple[float, float]:
        """The times of the first and the latest event. There must be one."""
        return history_span(self.events.times)

    @cached_property
    def meets_conditions(self) -> Mask:
        """One item for each row of the events' table."""
        rows = np.arange(len(self.database[self.target.events]))
        passes = np.ones(len(rows), dtype=bool)
        for one in self.target.filters:
            column = self.column(one.column)
            holds = np.append(meets(column, one.condition), False)  # the last is NO_ROW's
            passes &= holds[parent_rows(self.database, one.column.path, rows)]
        return passes

    @cached_property
    def first_seen(self) -> Doubles:
        """When each entity came: by its own time or its first event of any kind. Infinite if it has neither."""
        first = np.full(len(self.entities), np.inf)
        for stream in (self.events, *(self.stream(*route) for route in self.routes_to(self.target.entities, 1))):
            np.minimum.at(first, stream.owners, stream.times)
        if self.entities.time is None:
            return first
        return np.asarray(np.fmin(first, self.entities[self.entities.time].values))

    def has(self, column: ColumnPath) -> bool:
        """Whether the database still has the column, and the way to it."""
        tables = [table for table in self.database.tables if table.name == column.table]
        names = [one.name for table in tables for one in table.columns]
        return column.name in names and has_path(self.database, column.path)

    def column(self, column: ColumnPath) -> Column:
        return self.database[column.table][column.name]

    def read(self, column: ColumnPath, rows: Ids, level: str | None = None) -> Doubles:
        """A column's number for each of some rows or, given a ``level``, 1 where it has that value and else 0."""
        if not self.has(column) or not len(self.column(column).values):
            return np.full(len(rows), np.nan)
        source = self.column(column)
        sources = parent_rows(self.database, column.path, rows) if column.path else rows
        values = np.where(sources == NO_ROW, np.nan, source.values[sources])
        if level is None:
            return np.full(len(rows), np.nan) if source.levels else values
        code = source.levels.index(level) if level in source.levels else -1
        return np.where(np.isnan(values), np.nan, values == code)

    def is_active(self, entities: Ids, moments: Doubles) -> Mask:
        """Whether each entity has any event in the window after its moment."""
        return self.events.ends(entities, moments + self.question.days) > self.events.ends(entities, moments)

    def outcomes(self, entities: Ids, moments: Doubles, measure: Measure | None = None) -> Doubles:
        """The measure of each entity's counted events in the window after its moment. NaN where it has no value."""
        measure = measure or self.question.measure
        windows, events = self.counted.between(entities, moments, moments + self.question.days)
        counts = np.bincount(windows, minlength=len(entities)).astype(np.float64)
        if self.target.measured is None or measure in ("any", "count"):
            return counts if measure == "count" else np.minimum(counts, 1)
        values = self.read(self.target.measured, self.counted.rows[events])
        windows, values = windows[~np.isnan(values)], values[~np.isnan(values)]
        sums = np.bincount(windows, values, len(entities)).astype(np.float64)
        if measure == "sum":
            return sums
        if measure == "mean":
            return divide(sums, np.bincount(windows, minlength=len(entities)).astype(np.float64))
        extremes = np.full(len(entities), np.nan)
        (np.fmin if measure == "min" else np.fmax).at(extremes, windows, values)
        return extremes


def divide(numerators: NDArray[Any], denominators: NDArray[Any]) -> Doubles:
    """NaN where the denominator is not positive."""
    quotients: Doubles = np.full(np.broadcast(numerators, denominators).shape, np.nan)
    np.divide(numerators, denominators, out=quotients, where=denominators > 0)
    return quotients
