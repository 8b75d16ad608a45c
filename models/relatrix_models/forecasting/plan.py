"""Choosing what to make features of: every table whose rows lead to the entity, and the entity's own columns."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from relatrix_models.data import Column, Doubles, Ids, Table
from relatrix_models.forecasting.history import History
from relatrix_models.forecasting.paths import Path, Step, parent_rows, paths_from
from relatrix_models.forecasting.target import ColumnPath
from relatrix_models.forecasting.times import time_source
from relatrix_models.forecasting.updated_columns import UpdateDetector

DAYS_A_YEAR = 365.25

# Limits that keep the work bounded on a wide schema. What is nearest to the question comes first.
_MOST_STREAMS = 12
_MOST_INPUTS = 60
_MOST_INPUTS_A_TABLE = 24
_LONGEST_PATH = 2
_EVENT_LEVELS = 3  # the commonest values of an event's category, each of which becomes a share
_ENTITY_LEVELS = 6
_LEAST_LEVEL_SHARE = 0.02
_FEWEST_RUNNING_NUMBERS = 30


@dataclass(frozen=True)
class Input:
    """A column of numbers or dates, or whether a category has the value ``level``."""

    column: ColumnPath
    level: str | None = None


@dataclass(frozen=True)
class StreamPlan:
    """The rows of ``table`` as events of the entity.

    With ``to_group``, they are the events of whatever the entity's latest event refers to, such as a driver's team.
    """

    table: str
    to_owners: Path
    inputs: tuple[Input, ...]
    to_group: Path = ()


@dataclass(frozen=True)
class FeaturePlan:
    streams: tuple[StreamPlan, ...]  # the question's own events come first
    entity_inputs: tuple[Input, ...]
    entity_dates: tuple[ColumnPath, ...]
    is_seasonal: bool  # whether there are years enough to learn their seasons
    updated_columns: tuple[str, ...]  # left out, since their values were written after the moments learned from


def plan_features(history: History) -> FeaturePlan:
    planner = _Planner(history)
    entities = history.entities
    rows = np.flatnonzero(np.isfinite(history.first_seen))
    columns = [column for column in _content(entities) if not planner.is_updated(entities, column, rows, rows)]
    inputs = [one for column in columns for one in _inputs((), entities, column, rows, _ENTITY_LEVELS)]
    dates = [ColumnPath((), entities.name, column.name) for column in columns if column.kind == "date"]
    streams = planner.plan_streams()
    first, latest = history.span
    is_seasonal = latest - first >= 2 * DAYS_A_YEAR
    return FeaturePlan(streams, tuple(inputs[:_MOST_INPUTS]), tuple(dates), is_seasonal, tuple(planner.updated))


class _Planner:
    def __init__(self, history: History) -> None:
        self.updated: dict[str, None] = {}
        self._history = history
        self._database = history.database
        self._detector = UpdateDetector(history)
        self._seen_columns: set[tuple[str, str, Path]] = set()

    def is_updated(self, table: Table, column: Column, rows: Ids, entities: Ids) -> bool:
        """``rows`` of the column's table each belong to the entity at the same position."""
        if self._detector.is_updated(column, column.values[rows], entities) and column.name != table.time:
            self.updated[column.name] = None
            return True
        return False

    def plan_streams(self) -> tuple[StreamPlan, ...]:
        target = self._history.target
        routes: list[tuple[str, Path, Path]] = [(target.events, target.to_entities, ())]
        routes += [(table, path, ()) for table, path in self._history.routes_to(target.entities, _LONGEST_PATH)]
        for step in self._groups():
            routes += [(table, path, (step,)) for table, path in self._history.routes_to(step.parent, 1)]
        plans = []
        room = _MOST_INPUTS
        for table, path, to_group in list(dict.fromkeys(routes))[:_MOST_STREAMS]:
            if len(self._history.stream(table, path)):
                inputs = list(self._stream_inputs(table, path, to_group))[: min(room, _MOST_INPUTS_A_TABLE)]
                plans.append(StreamPlan(table, path, tuple(inputs), to_group))
                room -= len(inputs)
        return tuple(plans)

    def _groups(self) -> Iterator[Step]:
        """The links of the events that mostly stay the same from an entity's one event to its next."""
        target, events = self._history.target, self._history.events
        is_same_owner = np.diff(events.owners) == 0
        for key in self._database[target.events].foreign_keys:
            if key.name != target.to_entities[0].link and time_source(self._database, key.target) is None:
                stays = np.diff(key.rows[events.rows])[is_same_owner] == 0
                if 2 * stays.sum() > len(stays):
                    yield Step(target.events, key.name, key.target)

    def _stream_inputs(self, name: str, to_owners: Path, to_group: Path) -> Iterator[Input]:
        """The table's own columns and, if it has no time of its own, those of the rows that date it."""
        stream = self._history.stream(name, to_owners)
        paths: list[Path] = [()]
        if self._database[name].time is None:
            paths += [path for path in paths_from(self._database, name) if self._database[path[-1].end].time]
        for path in paths:
            table = self._database[path[-1].end if path else name]
            rows = parent_rows(self._database, path, stream.rows)
            rows, owners = rows[rows >= 0], stream.owners[rows >= 0]
            for column in _content(table):
                if column.kind == "date" or (table.name, column.name, to_group) in self._seen_columns:
                    continue
                self._seen_columns.add((table.name, column.name, to_group))
                if table.name != self._history.target.entities and (
                    to_group or not self.is_updated(table, column, rows, owners)
                ):
                    yield from _inputs(path, table, column, rows, _EVENT_LEVELS)


def _content(table: Table) -> list[Column]:
    """The columns that say something of a row, and do not just name it or another.

    They go by name, since the trees draw features by position, and a file's order of columns must not matter.
    """
    names = {table.key, table.label, *(key.name for key in table.foreign_keys)}
    content = [column for column in table.columns if column.name not in names]
    return sorted(content, key=lambda column: column.name)


def _inputs(path: Path, table: Table, column: Column, rows: Ids, most_levels: int) -> list[Input]:
    """Those that vary among the rows."""
    values = column.values[rows]
    values = values[~np.isnan(values)]
    if column.kind == "date" or not len(values) or values.min() == values.max():
        return []
    reached = ColumnPath(path, table.name, column.name)
    if column.kind == "number":
        return [] if _is_running_number(values) else [Input(reached)]
    counts = np.bincount(values.astype(np.int64))
    level_count = min(most_levels, np.count_nonzero(counts) - 1)  # the last level follows from the others
    commonest = np.argsort(-counts, kind="stable")[:level_count]
    common = commonest[counts[commonest] >= max(_LEAST_LEVEL_SHARE * len(values), 2)]
    return [Input(reached, column.levels[code]) for code in common]


def _is_running_number(values: Doubles) -> bool:
    """Whether they are distinct whole numbers with few gaps, as those of orders are."""
    is_dense = len(values) >= _FEWEST_RUNNING_NUMBERS and np.ptp(values) < 2 * len(values)
    return bool(is_dense and (values % 1 == 0).all() and len(np.unique(values)) == len(values))
