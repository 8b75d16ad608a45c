"""API keys' rows. A secret is never stored, only its hash."""

from collections.abc import Sequence

from sqlalchemy import Connection, exists, insert, select, update

from relatrix.store.database import Database, Now, Record
from relatrix.store.tables import keys

_ANY = select(exists(select(keys.c.id)))


def any_made(database: Database) -> bool:
    """Revoked keys count, or revoking the last key would open the service to everyone."""
    row = database.first(_ANY)
    return bool(row and row[0])


def add(connection: Connection, **values: str | None) -> Record:
    return connection.execute(insert(keys).values(created_at=Now(), **values).returning(*keys.c)).one()


def page(connection: Connection, after: str, limit: int) -> Sequence[Record]:
    return connection.execute(select(keys).where(keys.c.id > after).order_by(keys.c.id).limit(limit)).all()


def revoke(connection: Connection, key_id: str) -> bool:
    return connection.execute(update(keys).filter_by(id=key_id).values(revoked=True)).rowcount > 0
