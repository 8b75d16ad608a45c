"""The table that gives each of a graph's names its number."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from relatrix.store import graphs
from relatrix.store.database import Record, is_sqlite
from relatrix.store.tables import names

_PER_LOOKUP = 10_000
_PER_INSERT = 100_000


def ids(connection: Connection, graph_id: int, wanted: Sequence[str]) -> dict[str, int]:
    """The numbers of those names that the graph has."""
    found: dict[str, int] = {}
    for first in range(0, len(wanted), _PER_LOOKUP):
        chosen = names.c.name.in_(wanted[first : first + _PER_LOOKUP])
        statement = select(names.c.name, names.c.id).where(names.c.graph_id == graph_id, chosen)
        found.update((name, number) for name, number in connection.execute(statement))
    return found


def texts(connection: Connection, graph_id: int, wanted: Collection[int]) -> dict[int, str]:
    statement = select(names.c.id, names.c.name).where(names.c.graph_id == graph_id, names.c.id.in_(wanted))
    return {row.id: row.name for row in connection.execute(statement)}


def since(connection: Connection, graph_id: int, first_id: int) -> list[str]:
    statement = select(names.c.name).where(names.c.graph_id == graph_id, names.c.id >= first_id).order_by(names.c.id)
    return list(connection.scalars(statement))


def intern(connection: Connection, graph: Record, distinct: Sequence[str]) -> NDArray[np.int32]:
    """The number of each name, giving new ones the next numbers. Call it once per lock on the graph."""
    known = ids(connection, graph.id, distinct) if graph.name_count else {}
    new = [name for name in distinct if name not in known]
    for first in range(0, len(new), _PER_INSERT):
        _insert(connection, graph.id, graph.name_count + first, new[first : first + _PER_INSERT])
    if new:
        graphs.change(connection, graph.id, name_count=graph.name_count + len(new))
    numbers = np.fromiter((known.get(name, -1) for name in distinct), dtype=np.int32, count=len(distinct))
    numbers[numbers < 0] = np.arange(graph.name_count, graph.name_count + len(new))
    return numbers


def _insert(connection: Connection, graph_id: int, first_id: int, new: list[str]) -> None:
    if is_sqlite(connection):
        rows = [(graph_id, number, name) for number, name in enumerate(new, first_id)]
        connection.exec_driver_sql("INSERT INTO names (graph_id, id, name) VALUES (?, ?, ?)", rows)
    else:
        connection.exec_driver_sql(
            "INSERT INTO names (graph_id, id, name) "
            "SELECT %s, %s + place - 1, name FROM unnest(%b::text[]) WITH ORDINALITY AS new (name, place)",
            (graph_id, first_id, new),
        )
