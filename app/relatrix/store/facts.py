"""Facts in bulk, as arrays of name numbers. These go straight to the drivers, at twice SQLAlchemy's speed."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, CursorResult, select, tuple_

from relatrix.store.database import Record, is_sqlite
from relatrix.store.tables import facts

Rows = NDArray[np.int32]  # (n, 4): subject, relation, object, and 1 if the statement holds or 0 if it is false

_PER_STATEMENT = 50_000
_INSERT = "INSERT INTO facts (graph_id, subject, relation, object, holds)"
_ON_CONFLICT = (
    "ON CONFLICT (graph_id, subject, relation, object) DO UPDATE SET holds = {} WHERE facts.holds <> excluded.holds"
)


def add(connection: Connection, graph_id: int, rows: Rows) -> tuple[int, int]:
    """Store the rows. Count those that were new or changed their truth, and the latter alone."""
    written = changed = 0

    def overturned(holds: int) -> int:
        nonlocal changed
        changed += 1
        return holds

    if is_sqlite(connection):  # its count of rows does not tell an update from an insert
        connection.connection.create_function("overturned", 1, overturned)
    for part in _parts(_sorted_distinct(rows)):
        if is_sqlite(connection):
            upsert = f"{_INSERT} VALUES ({graph_id:d}, ?, ?, ?, ?) {_ON_CONFLICT.format('overturned(excluded.holds)')}"
            written += _for_each_row(connection, upsert, part)
        else:
            source = f"SELECT {graph_id:d}, * FROM unnest(%s::int[], %s::int[], %s::int[], %s::boolean[])"
            upsert = f"{_INSERT} {source} {_ON_CONFLICT.format('excluded.holds')} RETURNING xmax <> 0 AS updated"
            counts = f"WITH written AS ({upsert}) SELECT count(*), count(*) FILTER (WHERE updated) FROM written"
            count, updated = _with_arrays(connection, counts, part).one()
            written, changed = written + count, changed + updated
    return written, changed


def remove(connection: Connection, graph_id: int, rows: Rows) -> int:
    delete = f"DELETE FROM facts WHERE graph_id = {graph_id:d} AND (subject, relation, object)"
    if is_sqlite(connection):
        return _for_each_row(connection, f"{delete} = (?, ?, ?)", rows[:, :3])
    statement = f"{delete} IN (SELECT * FROM unnest(%s::int[], %s::int[], %s::int[]))"
    return _with_arrays(connection, statement, rows[:, :3]).rowcount


def remove_true(connection: Connection, graph_id: int, rows: Rows) -> Rows:
    """Removes those that are stored as true, and gives them back as (n, 3)."""
    if is_sqlite(connection):
        listed = "SELECT " + ", ".join(f"json_extract(value, '$[{slot}]')" for slot in range(3)) + " FROM json_each(?)"
    else:
        listed = "SELECT * FROM unnest(%s::int[], %s::int[], %s::int[])"
    statement = (
        f"DELETE FROM facts WHERE graph_id = {graph_id:d} AND holds AND (subject, relation, object) IN ({listed}) "
        "RETURNING subject, relation, object"
    )
    removed: list[Record] = []
    for part in _parts(rows[:, :3]):
        if is_sqlite(connection):
            removed += connection.exec_driver_sql(statement, (json.dumps(part.tolist()),))
        else:
            removed += _with_arrays(connection, statement, part)
    return np.array(removed, dtype=np.int32).reshape(-1, 3)


def true_from(connection: Connection, graph_id: int, subjects: Sequence[int]) -> Rows:
    """The true facts of some subjects, as (n, 3)."""
    wanted = select(facts.c.subject, facts.c.relation, facts.c.object).filter_by(graph_id=graph_id, holds=True)
    found = connection.execute(wanted.where(facts.c.subject.in_(subjects))).all()
    return np.array(found, dtype=np.int32).reshape(-1, 3)


def everything(connection: Connection, graph_id: int) -> Rows:
    query = f"SELECT subject, relation, object, CAST(holds AS integer) FROM facts WHERE graph_id = {graph_id:d}"
    driver = connection.connection
    parts = [np.empty(0, dtype=np.int32)]
    cursor = driver.cursor() if is_sqlite(connection) else driver.cursor(name="facts", binary=True)
    try:
        cursor.execute(query)
        while batch := cursor.fetchmany(_PER_STATEMENT):
            parts.append(np.fromiter(chain.from_iterable(batch), dtype=np.int32, count=4 * len(batch)))
    finally:
        cursor.close()
    return np.concatenate(parts).reshape(-1, 4)


def page(
    connection: Connection, graph_id: int, equal: Mapping[str, object], after: Sequence[int] | None, limit: int
) -> Sequence[Record]:
    order = (facts.c.subject, facts.c.relation, facts.c.object)
    statement = select(*order, facts.c.holds).filter_by(graph_id=graph_id, **equal).order_by(*order).limit(limit)
    return connection.execute(statement if after is None else statement.where(tuple_(*order) > tuple(after))).all()


def _sorted_distinct(rows: Rows) -> Rows:
    """In the index's order, each of its pages is written once. PostgreSQL refuses a row twice in one statement."""
    rows = rows[np.lexsort((rows[:, 2], rows[:, 1], rows[:, 0]))]
    differs = np.ones(len(rows), dtype=bool)
    differs[1:] = (rows[1:, :3] != rows[:-1, :3]).any(axis=1)
    return rows[differs]


def _parts(rows: Rows) -> Iterator[Rows]:
    return (rows[first : first + _PER_STATEMENT] for first in range(0, len(rows), _PER_STATEMENT))


def _for_each_row(connection: Connection, sql: str, rows: Rows) -> int:
    cursor = connection.connection.cursor()
    cursor.executemany(sql, list(zip(*rows.T.tolist(), strict=True)))
    return int(cursor.rowcount)


def _with_arrays(connection: Connection, sql: str, rows: Rows) -> CursorResult[*tuple[Any, ...]]:
    arrays = tuple("{" + ",".join(map(str, column)) + "}" for column in rows.T.tolist())
    return connection.exec_driver_sql(sql, arrays)
