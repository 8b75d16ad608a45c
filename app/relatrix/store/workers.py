"""Workers' heartbeats. DBOS does not notice a dead worker, so this table does."""

from sqlalchemy import Connection, delete, func, select

from relatrix.store.database import Now, upsert
from relatrix.store.tables import workers


def beat(connection: Connection, worker_id: str, memory_bytes: int, network: str) -> None:
    insert = upsert(connection, workers).values(id=worker_id, memory_bytes=memory_bytes, network=network, seen_at=Now())
    connection.execute(insert.on_conflict_do_update(index_elements=["id"], set_={"seen_at": Now()}))


def memory_of_each(connection: Connection) -> dict[str, int]:
    return {row.id: row.memory_bytes for row in connection.execute(select(workers))}


def count_living(connection: Connection, seconds: float) -> int:
    """The last worker to die leaves its row, since only workers remove rows."""
    return connection.scalar(select(func.count()).where(workers.c.seen_at > Now() - seconds)) or 0


def count_by_network(connection: Connection, seconds: float) -> list[int]:
    living = select(func.count()).where(workers.c.seen_at > Now() - seconds)
    return list(connection.scalars(living.group_by(workers.c.network)))


def beside(connection: Connection, worker_id: str) -> list[str]:
    """The others that it can reach, those with the most memory first."""
    network = select(workers.c.network).filter_by(id=worker_id).scalar_subquery()
    others = select(workers.c.id).where(workers.c.network == network, workers.c.id != worker_id)
    return list(connection.scalars(others.order_by(workers.c.memory_bytes.desc(), workers.c.id)))


def remove(connection: Connection, worker_id: str) -> None:
    connection.execute(delete(workers).filter_by(id=worker_id))


def remove_silent(connection: Connection, seconds: float) -> None:
    connection.execute(delete(workers).where(workers.c.seen_at <= Now() - seconds))
