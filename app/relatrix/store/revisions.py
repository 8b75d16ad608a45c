"""Raising a graph's revision, and the short log that says what each one changed."""

import numpy as np
from sqlalchemy import Connection, delete, func, insert, select

from relatrix.store import graphs
from relatrix.store.database import Now, Record
from relatrix.store.facts import Rows
from relatrix.store.tables import changes

DELETED = -1  # in a logged row's last column
LARGEST_LOGGED = 100_000
NO_FACTS: Rows = np.empty((0, 4), dtype=np.int32)
COMPACTED_AT = 50_000  # rows written, after which a graph gets a new snapshot
_ROWS_A_WRITE = 50  # that even the smallest counts as, since each is a row of the log to read
_MOST_UNCOMPACTED = 20 * COMPACTED_AT  # with no worker to compact them, more would be no quicker to read than the graph
_KEPT = 64
_STORED_AS = "<i4"


def advance(connection: Connection, graph: Record, rows: Rows | None) -> int:
    """Give the locked graph its next revision. With no rows to log, readers will read the whole graph again."""
    revision: int = graph.revision + 1
    unfolded = graph.unfolded + (COMPACTED_AT if rows is None else max(len(rows), _ROWS_A_WRITE))
    graphs.change(connection, graph.id, revision=revision, written_at=Now(), unfolded=unfolded)
    if rows is not None:
        logged = rows.astype(_STORED_AS).tobytes()
        connection.execute(insert(changes).values(graph_id=graph.id, revision=revision, rows=logged))
    needed = graph.snapshot["revision"] if graph.snapshot and unfolded < _MOST_UNCOMPACTED else revision
    if graph.folding_at is None:  # else the snapshot that is being made needs them
        old = changes.c.revision <= min(needed, revision - _KEPT)
        connection.execute(delete(changes).where(changes.c.graph_id == graph.id, old))
    return revision


def clear_log(connection: Connection, graph_id: int) -> None:
    """A reader that is behind will read the whole graph again."""
    connection.execute(delete(changes).filter_by(graph_id=graph_id))


def reaches(connection: Connection, graph: Record, revision: int) -> bool:
    """Whether the log has every later write."""
    later = select(func.count()).where(changes.c.graph_id == graph.id, changes.c.revision > revision)
    return bool(connection.scalar(later) == graph.revision - revision)


def since(connection: Connection, graph: Record, revision: int) -> list[Rows] | None:
    """The rows of each later revision in order, or None where the log lacks one."""
    later = select(changes.c.rows).where(changes.c.graph_id == graph.id, changes.c.revision > revision)
    logged = connection.scalars(later.order_by(changes.c.revision)).all()
    if len(logged) != graph.revision - revision:
        return None
    return [np.frombuffer(rows, dtype=_STORED_AS).reshape(-1, 4) for rows in logged]
