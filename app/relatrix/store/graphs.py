"""A graph's own row, which is also the lock on everything in the graph."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, exists, select, update

from relatrix.schemas.jobs import UNFINISHED
from relatrix.store.database import Database, Now, Record, upsert
from relatrix.store.tables import facts, graphs, jobs, models, names


class Head(NamedTuple):
    """Where a graph stands. Each question reads this, and finds the rest in memory."""

    id: int
    revision: int
    active_version: int | None


_HEAD = select(graphs.c.id, graphs.c.revision, graphs.c.active_version).where(graphs.c.name == bindparam("name"))


def head(database: Database, name: str) -> Head | None:
    row = database.first(_HEAD, name=name)
    return None if row is None else Head(*row)


def find(connection: Connection, name: str) -> Record | None:
    return connection.execute(select(graphs).where(graphs.c.name == name)).first()


def by_id(connection: Connection, graph_id: int) -> Record | None:
    return connection.execute(select(graphs).where(graphs.c.id == graph_id)).first()


def all_ids(connection: Connection) -> set[int]:
    return set(connection.scalars(select(graphs.c.id)))


def lock(connection: Connection, name: str) -> Record | None:
    return connection.execute(select(graphs).where(graphs.c.name == name).with_for_update()).first()


def lock_or_create(connection: Connection, name: str) -> Record:
    insert = upsert(connection, graphs).values(name=name)
    # The update changes nothing, but takes the lock and returns the row in one step.
    statement = insert.on_conflict_do_update(index_elements=["name"], set_={"revision": graphs.c.revision})
    return connection.execute(statement.returning(*graphs.c)).one()


def page(connection: Connection, only: Sequence[str] | None, after: str, limit: int) -> Sequence[Record]:
    statement = select(graphs).where(graphs.c.name > after).order_by(graphs.c.name).limit(limit)
    return connection.execute(statement if only is None else statement.where(graphs.c.name.in_(only))).all()


def change(connection: Connection, graph_id: int, **values: object) -> None:
    connection.execute(update(graphs).where(graphs.c.id == graph_id).values(**values))


def remove(connection: Connection, graph_id: int) -> None:
    for table in (facts, names):
        connection.execute(delete(table).where(table.c.graph_id == graph_id))
    connection.execute(delete(graphs).where(graphs.c.id == graph_id))


def due_for_extension(connection: Connection) -> Sequence[Record]:
    """Graphs that extend by themselves, whose writes have settled since their model, with no job under way."""
    active = (models.c.graph_id == graphs.c.id) & (models.c.version == graphs.c.active_version)
    return connection.execute(
        select(graphs)
        .join(models, active)
        .where(
            graphs.c.auto_extend,
            graphs.c.revision > models.c.revision,
            graphs.c.revision > graphs.c.auto_extended_revision,
            graphs.c.written_at + graphs.c.settle_seconds <= Now(),
            ~exists().where(jobs.c.graph == graphs.c.name, jobs.c.status.in_(UNFINISHED)),
        )
    ).all()


def due_for_compaction(connection: Connection, unfolded: int, silent_seconds: float) -> Sequence[Record]:
    unclaimed = graphs.c.folding_at.is_(None) | (graphs.c.folding_at <= Now() - silent_seconds)
    return connection.execute(select(graphs).where(graphs.c.unfolded >= unfolded, unclaimed)).all()


def mark_compaction(connection: Connection, graph_id: int, seconds_ahead: float, *, only_claimed: bool = False) -> None:
    marked = update(graphs).filter_by(id=graph_id).values(folding_at=Now() + seconds_ahead)
    connection.execute(marked.where(graphs.c.folding_at.is_not(None)) if only_claimed else marked)


def with_snapshots(connection: Connection) -> Sequence[Record]:
    return connection.execute(select(graphs).where(graphs.c.snapshot.is_not(None))).all()
