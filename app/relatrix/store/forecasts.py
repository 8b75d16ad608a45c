"""The rows that describe a graph's forecasts, and the times that were declared for its types."""

from collections.abc import Mapping, Sequence

from sqlalchemy import Connection, delete, insert, select

from relatrix.store.database import Now, Record
from relatrix.store.tables import forecasts, type_times


def versions(connection: Connection, graph_id: int, name: str) -> Sequence[Record]:
    """Oldest first."""
    statement = select(forecasts).filter_by(graph_id=graph_id, name=name)
    return connection.execute(statement.order_by(forecasts.c.version)).all()


def names(connection: Connection, graph_id: int, after: str, limit: int) -> Sequence[str]:
    statement = select(forecasts.c.name).distinct().where(forecasts.c.graph_id == graph_id, forecasts.c.name > after)
    return connection.scalars(statement.order_by(forecasts.c.name).limit(limit)).all()


def add(connection: Connection, graph_id: int, name: str, keep: int, **values: object) -> int:
    """Give a forecast of the locked graph its next version, and keep only the newest so many."""
    version: int = max((row.version for row in versions(connection, graph_id, name)), default=0) + 1
    own = {"graph_id": graph_id, "name": name}
    connection.execute(insert(forecasts).values(**own, version=version, created_at=Now(), **values))
    connection.execute(delete(forecasts).filter_by(**own).where(forecasts.c.version <= version - keep))
    return version


def remove(connection: Connection, graph_id: int, name: str) -> int:
    return connection.execute(delete(forecasts).filter_by(graph_id=graph_id, name=name)).rowcount


def files(connection: Connection) -> dict[str, str]:
    """Every version's file, with its SHA-256."""
    return {row.file: row.sha256 for row in connection.execute(select(forecasts.c.file, forecasts.c.sha256))}


def holding(connection: Connection, graph_id: int, texts: set[str]) -> list[str]:
    """The names of the forecasts that have any of these texts in some version."""
    rows = connection.execute(select(forecasts.c.name, forecasts.c.texts).filter_by(graph_id=graph_id))
    return sorted({row.name for row in rows if not texts.isdisjoint(row.texts)})


def declared_times(connection: Connection, graph_id: int) -> dict[str, str]:
    """An attribute by type."""
    return {row.type: row.attribute for row in connection.execute(select(type_times).filter_by(graph_id=graph_id))}


def declare_times(connection: Connection, graph_id: int, times: Mapping[str, str | None]) -> None:
    """None withdraws a declaration."""
    connection.execute(delete(type_times).filter_by(graph_id=graph_id).where(type_times.c.type.in_(times)))
    rows = [{"graph_id": graph_id, "type": name, "attribute": time} for name, time in times.items() if time]
    if rows:
        connection.execute(insert(type_times), rows)
