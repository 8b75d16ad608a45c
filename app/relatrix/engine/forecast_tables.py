"""A graph as a forecast reads it: the tables of its types, of its many-to-many relations, and of what has no type."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from relatrix.engine.snapshot import Snapshot
from relatrix.engine.tables import UNTYPED, GraphTables, graph_tables
from relatrix_models.data import NO_ROW, Column, Database, ForeignKey, Ids, Table
from relatrix_models.forecasting import choose_times, names_a_time, time_source, with_numbered_dates, with_times

_ROW_NUMBER = "(row)"


def forecast_database(snapshot: Snapshot, declared_times: Mapping[str, str]) -> Database:
    """With each table's time: the declared one while it holds dates, or else an inferred one."""
    graph = graph_tables(snapshot)
    tables = [table for table in graph.database.tables if table.name != UNTYPED]
    tables += _join_tables(snapshot, graph)
    if UNTYPED in graph.entities:
        tables = _with_untyped_targets(tables, graph.database[UNTYPED])
    database = with_times(with_numbered_dates(Database(tuple(tables))), declared_times)
    return with_times(database, choose_times(database))


def type_times(snapshot: Snapshot, declared_times: Mapping[str, str]) -> dict[str, str | None]:
    """For each type, the attribute that dates its rows: its own, or that of the rows that they belong to."""
    names = snapshot.entities.type_names
    if not any(column.kind == "date" or names_a_time(column.name) for column in snapshot.entities.columns.values()):
        return dict.fromkeys(names)
    database = forecast_database(snapshot, declared_times)
    return {name: time_source(database, name) for name in names}


def _join_tables(snapshot: Snapshot, graph: GraphTables) -> Iterator[Table]:
    """A row for each fact of a relation that is no foreign key, as a SQL database would have it."""
    keys = {key.name for table in graph.database.tables for key in table.foreign_keys}
    facts = snapshot.facts
    for relation in np.flatnonzero(np.bincount(facts[:, 1])).tolist():
        name = snapshot.names[relation]
        if name in keys or f"^{name}" in keys or snapshot.kinds.slots[relation].any():
            continue
        own = facts[facts[:, 1] == relation]
        ends = (_key_to(f"{name}.1", own[:, 0], graph), _key_to(f"{name}.2", own[:, 2], graph))
        numbers = Column.from_numbers(_ROW_NUMBER, np.arange(1, len(own) + 1))
        yield Table(f"({name})" if name in graph.entities else name, (numbers,), _ROW_NUMBER, foreign_keys=ends)


def _key_to(name: str, entities: Ids, graph: GraphTables) -> ForeignKey:
    """To the table that most of these entities are in."""
    positions = graph.table_of[entities]
    target = int(np.bincount(positions).argmax())
    rows = np.where(positions == target, graph.row_of[entities], NO_ROW)
    return ForeignKey(name, graph.database.tables[target].name, rows)


def _with_untyped_targets(tables: list[Table], untyped: Table) -> list[Table]:
    """Each link to entities with no type gets a table of those, so that a sheet's customers are not its products."""
    taken = {table.name for table in tables}
    linking, targets = [], []
    for table in tables:
        keys = list(table.foreign_keys)
        for place, key in enumerate(keys):
            if key.target != UNTYPED:
                continue
            name = key.name
            while name in taken:
                name = f"({name})"
            taken.add(name)
            used = np.unique(key.rows[key.rows != NO_ROW])
            targets.append(_part_of(untyped, used, name))
            keys[place] = ForeignKey(key.name, name, np.where(key.rows == NO_ROW, NO_ROW, used.searchsorted(key.rows)))
        linking.append(replace(table, foreign_keys=tuple(keys)))
    return linking + targets


def _part_of(untyped: Table, rows: Ids, name: str) -> Table:
    """With those of its links that lead from these rows to a type."""
    part = untyped.take(rows)
    keys = tuple(key for key in part.foreign_keys if key.target != UNTYPED and (key.rows != NO_ROW).any())
    return replace(part, name=name, foreign_keys=keys)
