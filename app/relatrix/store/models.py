"""The rows that describe a graph's model versions."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select

from relatrix.store import graphs
from relatrix.store.database import Now, Record
from relatrix.store.tables import comparators, models


def find(connection: Connection, graph_id: int, version: int) -> Record | None:
    return connection.execute(select(models).filter_by(graph_id=graph_id, version=version)).first()


def page(connection: Connection, graph_id: int, after: int, limit: int | None) -> Sequence[Record]:
    statement = select(models).where(models.c.graph_id == graph_id, models.c.version > after)
    return connection.execute(statement.order_by(models.c.version).limit(limit)).all()


def add(connection: Connection, graph: Record, *, activate: bool, **values: object) -> int:
    """Give the locked graph its next version. A number is never used twice, even after a deletion."""
    version: int = graph.last_version + 1
    connection.execute(insert(models).values(graph_id=graph.id, version=version, created_at=Now(), **values))
    active = version if activate else graph.active_version
    graphs.change(connection, graph.id, last_version=version, active_version=active)
    return version


def remove(connection: Connection, graph_id: int, version: int) -> None:
    connection.execute(delete(models).filter_by(graph_id=graph_id, version=version))


def prune(connection: Connection, graph: Record, keep: int) -> None:
    """Keep the newest versions, and what a rollback would want: the row's active one and the last full training."""
    own = select(models.c.version).filter_by(graph_id=graph.id).order_by(models.c.version.desc())
    connection.execute(
        delete(models).where(
            models.c.graph_id == graph.id,
            models.c.version.not_in(own.limit(keep)),
            models.c.version.not_in(own.where(models.c.kind == "train").limit(1)),
            models.c.version != (graph.active_version or 0),
        )
    )


def files(connection: Connection) -> dict[str, str]:
    """Every model or comparator version's own file, with its SHA-256."""
    both = select(models.c.file, models.c.sha256).union_all(select(comparators.c.file, comparators.c.sha256))
    return {row.file: row.sha256 for row in connection.execute(both)}


def parts(connection: Connection) -> dict[str, str]:
    """The same of the files that versions borrow from."""
    each = connection.scalars(select(models.c.parts).where(models.c.parts.is_not(None)))
    return {file: sha256 for some in each for file, sha256 in some.items()}
