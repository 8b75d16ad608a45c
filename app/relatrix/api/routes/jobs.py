"""Starting a graph's jobs, and following any job."""

import asyncio
import time
from typing import Annotated

from fastapi import Query
from starlette.concurrency import run_in_threadpool

from relatrix.api import guard
from relatrix.api.guard import Granted, IdempotencyKey, Running, needs
from relatrix.schemas.common import Page
from relatrix.schemas.jobs import UNFINISHED, Discover, Evaluate, Extend, Job, JobFilter, JobWait, Train
from relatrix.schemas.names import Identifier
from relatrix.services import admission, file_jobs, jobs
from relatrix.services.jobs import Order

router = guard.router("/v1", "Jobs")

_POLL_SECONDS = 0.1


@router.post("/graphs/{graph}/train", status_code=202, openapi_extra=needs("write"))
def train(graph: Identifier, body: Train, service: Running, idempotency_key: IdempotencyKey = None) -> Job:
    """Learn a new model version from all the facts. `{}` chooses every option."""
    return admission.start(service, graph, Order("train", body, idempotency_key, graph))


@router.post("/graphs/{graph}/extend", status_code=202, openapi_extra=needs("write"))
def extend(graph: Identifier, body: Extend, service: Running, idempotency_key: IdempotencyKey = None) -> Job:
    """Add new entities and relations to the active model, without training again."""
    return admission.start(service, graph, Order("extend", body, idempotency_key, graph))


@router.post("/graphs/{graph}/evaluate", status_code=202, openapi_extra=needs("write"))
def evaluate(graph: Identifier, body: Evaluate, service: Running, idempotency_key: IdempotencyKey = None) -> Job:
    """Measure how highly the model ranks true facts: filtered, in both directions, ties at their mean rank."""
    return admission.start(service, graph, Order("evaluate", body, idempotency_key, graph))


@router.post("/graphs/{graph}/discover", status_code=202, openapi_extra=needs("write"))
def discover(graph: Identifier, body: Discover, service: Running, idempotency_key: IdempotencyKey = None) -> Job:
    """Search the whole graph for missing facts, suspect facts or duplicate entities."""
    return admission.start(service, graph, Order("discover", body, idempotency_key, graph))


@router.get("/jobs", openapi_extra=needs("read", filters=True))
def list_jobs(wanted: Annotated[JobFilter, Query()], grant: Granted, service: Running) -> Page[Job]:
    """Newest first."""
    return jobs.page(service, wanted, grant)


@router.get("/jobs/{id}", openapi_extra=needs("read", filters=True))
async def get_job(id: str, options: Annotated[JobWait, Query()], grant: Granted, service: Running) -> Job:
    deadline = time.monotonic() + options.wait
    while True:
        job = await run_in_threadpool(jobs.describe, service, id, grant)
        left = deadline - time.monotonic()
        if job.status not in UNFINISHED or left <= 0 or service.stopping.is_set():
            return job
        await asyncio.sleep(min(_POLL_SECONDS, left))


@router.post("/jobs/{id}/cancel", openapi_extra=needs("write", filters=True))
def cancel_job(id: str, grant: Granted, service: Running) -> Job:
    """A job that has already ended stays as it is."""
    return file_jobs.cancel(service, id, grant)
