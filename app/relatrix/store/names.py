"""The table that gives each of a graph's names its number."""

from collections.abc import Collection, Sequence
from contextlib import nullcontext, suppress

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json
from sqlalchemy import Connection, select
from sqlalchemy.exc import IntegrityError

from relatrix.store import graphs
from relatrix.store.database import Record, is_sqlite
from relatrix.store.tables import graphs as graph_rows
from relatrix.store.tables import names

_AT_ONCE = 100_000
_IDS_AT_ONCE = 10_000  # each is a parameter, and both databases limit those
_SAMPLE, _LEAST_SAMPLE_STEP = 500, 4


def ids(connection: Connection, graph_id: int, wanted: Sequence[str]) -> dict[str, int]:
    """The numbers of those names that the graph has."""
    numbers = numbers_of(connection, graph_id, wanted).tolist()
    return {name: number for name, number in zip(wanted, numbers, strict=True) if number >= 0}


def texts(connection: Connection, graph_id: int, wanted: Collection[int]) -> dict[int, str]:
    listed = list(wanted)
    found: dict[int, str] = {}
    for first in range(0, len(listed), _IDS_AT_ONCE):
        some = names.c.id.in_(listed[first : first + _IDS_AT_ONCE])
        rows = connection.execute(select(names.c.id, names.c.name).where(names.c.graph_id == graph_id, some))
        found |= {row.id: row.name for row in rows}
    return found


def since(connection: Connection, graph_id: int, first_id: int) -> list[str]:
    statement = select(names.c.name).where(names.c.graph_id == graph_id, names.c.id >= first_id).order_by(names.c.id)
    return list(connection.scalars(statement))


def intern(connection: Connection, graph: Record, distinct: Sequence[str]) -> NDArray[np.int32]:
    """The number of each name, giving new ones the next numbers. Call it with the graph locked, as often as needed."""
    count = connection.execute(select(graph_rows.c.name_count).filter_by(id=graph.id)).scalar_one()
    parts = [np.empty(0, dtype=np.int32)]
    for first in range(0, len(distinct), _AT_ONCE):
        some = distinct[first : first + _AT_ONCE]
        numbers = _insert_unknown(connection, graph.id, count, some)
        places = np.flatnonzero(numbers < 0)
        numbers[places] = np.arange(count, count + len(places))
        parts.append(numbers)
        if len(places):
            count += len(places)
            graphs.change(connection, graph.id, name_count=count)
    return np.concatenate(parts)


def _insert_unknown(connection: Connection, graph_id: int, first_id: int, some: Sequence[str]) -> NDArray[np.int32]:
    """The numbers that the names had before, with -1 for those that have just been inserted."""
    # Looking a name up costs as much as inserting it. Where a sample is all new, the index can say if the rest are.
    step = len(some) // _SAMPLE
    if step >= _LEAST_SAMPLE_STEP and (numbers_of(connection, graph_id, some[::step]) < 0).all():
        # SQLite undoes a failed statement alone, and PostgreSQL the whole transaction.
        with suppress(IntegrityError), nullcontext() if is_sqlite(connection) else connection.begin_nested():
            _insert(connection, graph_id, first_id, some)
            return np.full(len(some), -1, dtype=np.int32)
    numbers = numbers_of(connection, graph_id, some)
    if new := [some[place] for place in np.flatnonzero(numbers < 0).tolist()]:
        _insert(connection, graph_id, first_id, new)
    return numbers


def numbers_of(connection: Connection, graph_id: int, wanted: Sequence[str]) -> NDArray[np.int32]:
    """-1 for a name that the graph lacks."""
    # Each form makes its database look the names up in the index, whatever its statistics say.
    match = f"graph_id = {graph_id:d} AND name = listed.value"
    join = (
        f"names ON {match}" if is_sqlite(connection) else f"LATERAL (SELECT id FROM names WHERE {match} LIMIT 1) names"
    )
    # Two JSON lists cost far less to fetch than a row for each name.
    gathered = "json_group_array({})" if is_sqlite(connection) else "COALESCE(json_agg({})::text, '[]')"
    lists = ", ".join(gathered.format(column) for column in ("place", "names.id"))
    sql = f"SELECT {lists} FROM {_listed(connection)} CROSS JOIN {join}"
    numbers = np.full(len(wanted), -1, dtype=np.int32)
    for first in range(0, len(wanted), _AT_ONCE):
        some = to_json(wanted[first : first + _AT_ONCE]).decode()
        places, found = connection.exec_driver_sql(sql, (some,)).one()
        numbers[first + np.array(from_json(places), dtype=np.int64)] = from_json(found)
    return numbers


def _insert(connection: Connection, graph_id: int, first_id: int, new: Sequence[str]) -> None:
    rows = f"SELECT {graph_id:d}, {first_id:d} + place, value FROM {_listed(connection)}"
    connection.exec_driver_sql(f"INSERT INTO names (graph_id, id, name) {rows}", (to_json(new).decode(),))


def _listed(connection: Connection) -> str:
    """A JSON list of names as rows. One text costs far less to send than a parameter for each name."""
    if is_sqlite(connection):
        return "(SELECT key AS place, value FROM json_each(?)) AS listed"
    items = "json_array_elements_text(%s::json) WITH ORDINALITY"
    return f"(SELECT ordinality - 1 AS place, value FROM {items}) AS listed"
