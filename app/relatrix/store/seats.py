"""Who takes part in an attempt on several workers, and what they leave for each other in order to connect."""

from collections.abc import Sequence

from sqlalchemy import Connection, delete, exists, insert, select

from relatrix.store.database import Record, upsert
from relatrix.store.tables import jobs, meetings, seats, workers

# A seat counts while its attempt is the job's latest, and its worker is alive.
_taken = (
    select(seats)
    .join(jobs, (jobs.c.id == seats.c.job_id) & (jobs.c.claim == seats.c.claim) & (jobs.c.status == "running"))
    .where(exists().where(workers.c.id == seats.c.worker))
)


def taken(connection: Connection, **equal: object) -> Sequence[Record]:
    return connection.execute(_taken.where(*(seats.c[name] == value for name, value in equal.items()))).all()


def add(connection: Connection, job: Record, rank: int, worker: str) -> None:
    connection.execute(insert(seats).values(claim=job.claim, rank=rank, job_id=job.id, worker=worker))


def remove(connection: Connection, **equal: object) -> None:
    connection.execute(delete(seats).filter_by(**equal))


def leave_note(connection: Connection, claim: str, rank: int, key: str, value: bytes) -> None:
    note = upsert(connection, meetings).values(claim=claim, rank=rank, key=key, value=value)
    connection.execute(note.on_conflict_do_update(index_elements=["claim", "rank", "key"], set_={"value": value}))


def note(connection: Connection, claim: str, rank: int, key: str) -> bytes | None:
    value: bytes | None = connection.scalar(select(meetings.c.value).filter_by(claim=claim, rank=rank, key=key))
    return value
