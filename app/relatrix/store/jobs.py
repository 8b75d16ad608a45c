"""Jobs' rows. A running job belongs to whoever holds its ``claim``, and only that holder can change it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Text, cast, delete, func, insert, null, select, update

from relatrix.schemas.jobs import UNFINISHED, JobProgress, JobStatus
from relatrix.store.database import Now, Record, is_sqlite
from relatrix.store.tables import job_requests, jobs, seats

_SUBMISSION_LOCK = int.from_bytes(b"rx-queue")
_unfinished = jobs.c.status.in_(UNFINISHED)

# The status of a job whose graph or comparator was deleted. No caller sees its row, which is blank but for the id.
# That id tells the sweep that the job's files are ours to remove, even one that its dying process writes later.
_DELETED = "deleted"
_DELETED_KEPT_SECONDS = 3600  # far longer than a process outlives its job
_deleted = jobs.c.status == _DELETED

_on_files = jobs.c.graph.is_(None) & jobs.c.comparator.is_(None) & ~_deleted
_cleared = jobs.c.fingerprint == ""  # see `clear`


def is_on_files(job: Record) -> bool:
    return job.graph is None and job.comparator is None


def find(connection: Connection, job_id: str) -> Record | None:
    return connection.execute(select(jobs).filter_by(id=job_id).where(~_deleted)).first()


def by_idempotency_key(connection: Connection, key: str) -> Record | None:
    return connection.execute(select(jobs).filter_by(idempotency_key=key)).first()


def page(
    connection: Connection,
    equal: Mapping[str, str],
    graphs: Sequence[str] | None,
    sender: str | None,
    before: int | None,
    limit: int,
) -> Sequence[Record]:
    """Each job's ``number``, and the ``size`` of its result, newest first.

    They are the jobs of these ``graphs``, and the jobs on files that this ``sender`` sent. None stands for any.
    """
    size = func.coalesce(func.length(cast(jobs.c.result, Text)), 0).label("size")
    statement = select(jobs.c.number, size).filter_by(**equal).order_by(jobs.c.number.desc()).limit(limit)
    statement = statement.where(~_deleted)
    of_graphs = ~_on_files if graphs is None else jobs.c.graph.in_(graphs)
    of_sender = _on_files if sender is None else jobs.c.sender == sender
    statement = statement.where(of_graphs | of_sender)
    return connection.execute(statement if before is None else statement.where(jobs.c.number < before)).all()


def by_number(connection: Connection, numbers: Sequence[int], *, results: bool) -> dict[int, Record]:
    columns = [one if results or one is not jobs.c.result else null().label("result") for one in jobs.c]
    return {row.number: row for row in connection.execute(select(*columns).where(jobs.c.number.in_(numbers)))}


def unfinished(connection: Connection, **equal: str) -> Sequence[Record]:
    return connection.execute(select(jobs).filter_by(**equal).where(_unfinished)).all()


def ended(connection: Connection, job_ids: Collection[str], seconds_ago: float) -> set[str]:
    """Those that ended at least so long ago, or were deleted."""
    long_ago = jobs.c.finished_at <= Now() - seconds_ago
    return set(connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(job_ids), long_ago | _deleted)))


def beside_running(connection: Connection, job_ids: Collection[str]) -> set[str]:
    """Those whose graph has a job running."""
    busy = select(jobs.c.graph).filter_by(status="running")
    return set(connection.scalars(select(jobs.c.id).where(jobs.c.id.in_(job_ids), jobs.c.graph.in_(busy))))


def ended_before(connection: Connection, seconds_ago: float) -> Sequence[str]:
    """The jobs that ended at least so long ago, and the deleted ones whose rows have done their duty."""
    long_ago = jobs.c.finished_at <= Now() - seconds_ago
    spent = _deleted & (jobs.c.finished_at <= Now() - _DELETED_KEPT_SECONDS)
    return connection.scalars(select(jobs.c.id).where(long_ago | spent).order_by(jobs.c.number)).all()


def deleted(connection: Connection) -> Sequence[str]:
    return connection.scalars(select(jobs.c.id).where(_deleted)).all()


def of_graph(connection: Connection, graph: str) -> Iterator[Record]:
    """Each job of a graph. A result can be megabytes long, so they are read one at a time."""
    for number in connection.scalars(select(jobs.c.number).filter_by(graph=graph)).all():
        yield from connection.execute(select(jobs).filter_by(number=number)).all()


def rewrite(connection: Connection, job_id: str, **values: object) -> None:
    """Replace the ``result`` or ``error`` of a job that has ended."""
    connection.execute(update(jobs).filter_by(id=job_id).values(**values))


def rewrite_request(connection: Connection, job_id: str, text: str) -> None:
    connection.execute(update(job_requests).filter_by(job_id=job_id).values(request=text))


def uncleared_on_files(connection: Connection, seconds_ago: float) -> Sequence[str]:
    """The jobs on files that ended at least so long ago, and have not been cleared."""
    long_ago = jobs.c.finished_at <= Now() - seconds_ago
    return connection.scalars(select(jobs.c.id).where(_on_files, ~_cleared, long_ago)).all()


def holding_files(connection: Connection) -> Sequence[Record]:
    """The ``id``, ``kind`` and ``claim`` of each job whose result is in the store."""
    statement = select(*jobs.c["id", "kind", "claim"]).filter_by(status="succeeded")
    return connection.execute(statement.where(_on_files, ~_cleared)).all()


def clear(connection: Connection, job_id: str, **values: object) -> None:
    """Mark a job on files as having none. It loses the fingerprint of its upload, and frees its idempotency key."""
    rewrite(connection, job_id, fingerprint="", idempotency_key=None, **values)


def remove(connection: Connection, job_ids: Collection[str]) -> None:
    connection.execute(delete(jobs).where(jobs.c.id.in_(job_ids)))


def count_unfinished(connection: Connection) -> dict[str, int]:
    counts = connection.execute(select(jobs.c.status, func.count()).where(_unfinished).group_by(jobs.c.status))
    return dict.fromkeys(UNFINISHED, 0) | {row[0]: row[1] for row in counts}


def lock_submissions(connection: Connection) -> None:
    """Until the transaction ends nobody else submits, so the queue's limit and idempotency keys are exact."""
    if not is_sqlite(connection):
        connection.execute(select(func.pg_advisory_xact_lock(_SUBMISSION_LOCK)))


def add(connection: Connection, request: str, **values: str | None) -> Record:
    start = {"status": "queued", "progress": JobProgress().model_dump(), "created_at": Now()}
    job = connection.execute(insert(jobs).values(**start, **values).returning(*jobs.c)).one()
    connection.execute(insert(job_requests).values(job_id=job.id, request=request))
    return job


def request(connection: Connection, job_id: str) -> str | None:
    text: str | None = connection.scalar(select(job_requests.c.request).filter_by(job_id=job_id))
    return text


def claim(connection: Connection, job_id: str, worker: str, token: str) -> Record | None:
    """Take an unfinished job, from whoever had it."""
    taken = update(jobs).where(jobs.c.id == job_id, _unfinished).returning(*jobs.c)
    started_at = func.coalesce(jobs.c.started_at, Now())
    values = {"status": "running", "worker": worker, "claim": token, "started_at": started_at}
    return connection.execute(taken.values(**values, attempts=jobs.c.attempts + 1)).first()


def is_held(connection: Connection, token: str, *, lock: bool = False) -> bool:
    statement = select(jobs.c.id).where(_held(token))
    return connection.scalar(statement.with_for_update() if lock else statement) is not None


def release(connection: Connection, token: str) -> None:
    """Hand a job back unharmed, so that the attempt does not count."""
    values = {"status": "queued", "worker": None, "claim": None, "attempts": jobs.c.attempts - 1}
    connection.execute(update(jobs).where(_held(token)).values(**values))


def report(connection: Connection, token: str, progress: Mapping[str, Any]) -> None:
    connection.execute(update(jobs).where(_held(token)).values(progress=progress))


def finish_held(connection: Connection, token: str, status: JobStatus, **values: object) -> None:
    _finish(connection, _held(token), status, **values)


def finish(connection: Connection, job_id: str, status: JobStatus, **values: object) -> None:
    _finish(connection, jobs.c.id == job_id, status, **values)


def abandon(connection: Connection, owner: str, name: str) -> Sequence[str]:
    """Stop and blank every job of a graph or comparator that is being deleted. Gives their ids."""
    owned = jobs.c[owner] == name
    _finish(connection, owned, "cancelled")
    connection.execute(delete(seats).where(seats.c.job_id.in_(select(jobs.c.id).where(owned))))
    blank: dict[str, object] = {column.name: None for column in jobs.c if column.nullable}
    del blank["finished_at"]
    blank |= {"status": _DELETED, "kind": "", "fingerprint": "", "progress": {}}
    return connection.scalars(update(jobs).where(owned).values(blank).returning(jobs.c.id)).all()


def _held(token: str) -> ColumnElement[bool]:
    return (jobs.c.claim == token) & (jobs.c.status == "running")


def _finish(connection: Connection, which: ColumnElement[bool], status: JobStatus, **values: object) -> None:
    ending = update(jobs).where(which, _unfinished).values(status=status, finished_at=Now(), **values)
    finished = connection.scalars(ending.returning(jobs.c.id)).all()
    connection.execute(delete(job_requests).where(job_requests.c.job_id.in_(finished)))
