"""Queueing, watching and cancelling jobs."""

import hashlib
import uuid
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from sqlalchemy import Connection

from relatrix.schemas.common import Page, Refusal, Request
from relatrix.schemas.jobs import Job, JobFilter, JobKind
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.services.keys import Grant
from relatrix.settings import MEGABYTE
from relatrix.store import jobs
from relatrix.store.database import Record

_PAGE_RESULT_BYTES = 32 * MEGABYTE


@dataclass(frozen=True)
class Order:
    """A job to be queued, for a graph, for a comparator, or for files that a key sent."""

    kind: JobKind
    request: Request
    idempotency_key: str | None = None
    graph: str | None = None
    comparator: str | None = None
    sender: str | None = None  # the id of the key that sent the files
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def lane(self) -> str:
        if self.graph:
            return f"graph/{self.graph}"
        return f"comparator/{self.comparator}" if self.comparator else f"files/{self.sender or ''}"

    @property
    def key(self) -> str | None:
        """Keys of different graphs never meet, so one graph's users cannot see or block another's jobs."""
        return self.idempotency_key and f"{self.lane}/{self.idempotency_key}"

    @cached_property
    def text(self) -> str:
        # Without defaults, the same request gives the same text after a release adds a field.
        return self.request.model_dump_json(exclude_defaults=True)

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(f"{self.kind} {self.text}".encode()).hexdigest()


def submit(service: Service, order: Order) -> Job:
    with service.database.writing() as connection:
        if order.graph is not None:
            loading.locked(connection, order.graph)  # so that deleting the graph cannot miss this job
        return enqueue(service, connection, order)


def enqueue(service: Service, connection: Connection, order: Order) -> Job:
    jobs.lock_submissions(connection)
    if (earlier := repeated(connection, order)) is not None:
        return earlier
    if jobs.count_unfinished(connection)["queued"] >= (most := service.settings.max_queued_jobs):
        detail = f"{most} jobs are queued, which is the limit (RELATRIX_MAX_QUEUED_JOBS). Wait, or cancel some."
        raise Refusal(429, "queue_full", detail)
    row = jobs.add(
        connection,
        order.text,
        id=order.id,
        kind=order.kind,
        graph=order.graph,
        comparator=order.comparator,
        sender=order.sender,
        idempotency_key=order.key,
        fingerprint=order.fingerprint,
    )
    service.queue.enqueue(connection, row.id, order.lane, row.number)
    return _described(row)


def repeated(connection: Connection, order: Order) -> Job | None:
    """The job that this order's idempotency key has already made."""
    if order.key is None or (row := jobs.by_idempotency_key(connection, order.key)) is None:
        return None
    if row.fingerprint != order.fingerprint:
        detail = f"This Idempotency-Key made job {row.id} from a different request. Use a new key."
        raise Refusal(422, "idempotency_key_reused", detail)
    return _described(row)


def describe(service: Service, job_id: str, grant: Grant) -> Job:
    return _described(find(service, job_id, grant))


def find(service: Service, job_id: str, grant: Grant) -> Record:
    """A job's row, if the caller may see it. Another key's job on files is answered as if there were none."""
    with service.database.reading() as connection:
        row = jobs.find(connection, job_id)
    if row is None or (jobs.is_on_files(row) and _visible_sender(grant) not in (None, row.sender)):
        days = service.settings.keep_jobs_days
        detail = (
            f"There is no job {job_id!r}. Ended jobs are kept for {days:g} days, and deleting a graph or comparator "
            "deletes its jobs. GET /v1/jobs for a list."
        )
        raise Refusal(404, "unknown_job", detail)
    if not jobs.is_on_files(row):
        grant.require_graph(row.graph)
    return row


def _visible_sender(grant: Grant) -> str | None:
    """Whose jobs on files the caller sees. None stands for everyone's."""
    return None if grant.sees_all_files else grant.key_id or ""


def cancel(service: Service, job_id: str, grant: Grant) -> Job:
    """The job's worker notices and ends its process. A job that has ended stays as it is."""
    describe(service, job_id, grant)
    with service.database.writing() as connection:
        jobs.finish(connection, job_id, "cancelled")
    return describe(service, job_id, grant)


def page(service: Service, wanted: JobFilter, grant: Grant) -> Page[Job]:
    if wanted.graph is not None:
        grant.require_graph(wanted.graph)
    equal = wanted.model_dump(include={"graph", "status", "kind"}, exclude_none=True)
    with service.database.reading() as connection:
        before = paging.position(wanted, paging.NUMBER)
        rows = jobs.page(connection, equal, grant.graphs, _visible_sender(grant), before, wanted.limit + 1)
        if wanted.results:  # one can be megabytes long, so a page may end early
            fitting = max(1, bisect_right(list(accumulate(row.size for row in rows)), _PAGE_RESULT_BYTES))
            wanted = wanted.model_copy(update={"limit": min(wanted.limit, fitting)})
        whole = jobs.by_number(connection, [row.number for row in rows[: wanted.limit]], results=wanted.results)
    return paging.page(rows, wanted, key=lambda row: row.number, item=lambda row: _described(whole[row.number]))


def _described(row: Record) -> Job:
    return Job.model_validate(row, from_attributes=True)
