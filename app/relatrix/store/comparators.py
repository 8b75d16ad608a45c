"""The rows that describe comparators' versions."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, insert, select

from relatrix.store.database import Now, Record
from relatrix.store.tables import comparators


def versions(connection: Connection, name: str) -> Sequence[Record]:
    """Oldest first."""
    return connection.execute(select(comparators).filter_by(name=name).order_by(comparators.c.version)).all()


def names(connection: Connection, after: str, limit: int) -> Sequence[str]:
    statement = select(comparators.c.name).distinct().where(comparators.c.name > after)
    return connection.scalars(statement.order_by(comparators.c.name).limit(limit)).all()


def add(connection: Connection, name: str, keep: int, **values: object) -> int:
    version: int = max((row.version for row in versions(connection, name)), default=0) + 1
    connection.execute(insert(comparators).values(name=name, version=version, created_at=Now(), **values))
    connection.execute(delete(comparators).where(comparators.c.name == name, comparators.c.version <= version - keep))
    return version


def remove(connection: Connection, name: str) -> int:
    return connection.execute(delete(comparators).filter_by(name=name)).rowcount
