"""Workers' heartbeats. DBOS does not notice a dead worker, so this table does."""

from sqlalchemy import Connection, delete, func, select

from relatrix.store.database import Now, upsert
from relatrix.store.tables import workers


def beat(connection: Connection, worker_id: str, memory_bytes: int) -> None:
    insert = upsert(connection, workers).values(id=worker_id, memory_bytes=memory_bytes, seen_at=Now())
    connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"seen_at": Now()}))


def memory_of_each(connection: Connection) -> dict[str, int]:
    return {row.id: row.memory_bytes for row in connection.execute(select(workers))}


def count_living(connection: Connection, seconds: float) -> int:
    """The last worker to die leaves its row, since only workers remove rows."""
    return connection.scalar(select(func.count()).where(workers.c.seen_at > Now() - seconds)) or 0


def remove(connection: Connection, worker_id: str) -> None:
    connection.execute(delete(workers).filter_by(id=worker_id))


def remove_silent(connection: Connection, seconds: float) -> None:
    connection.execute(delete(workers).where(workers.c.seen_at <= Now() - seconds))
