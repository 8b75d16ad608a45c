"""Starting jobs and waiting for them."""

import math
import time
from collections.abc import Callable
from typing import TypedDict, Unpack

import httpx

from relatrix.client._errors import JobFailed, RelatrixError, Unreachable, invalid
from relatrix.client._inputs import identifier
from relatrix.client._transport import Transport
from relatrix.schemas.jobs import UNFINISHED, Job

OnJob = Callable[[Job], object]

PROGRESS_SECONDS = 0.5
LONG_POLL_SECONDS = 20
# A job outlives a restart of the service, so waiting for it does too.
OUTAGE_SECONDS = 30


class JobOptions(TypedDict, total=False):
    wait: bool
    on_progress: OnJob | None
    idempotency_key: str | None


def path_of(job: Job | str) -> str:
    return f"/v1/jobs/{identifier(job.id if isinstance(job, Job) else job, 'job')}"


def start(transport: Transport, path: str, body: object, **options: Unpack[JobOptions]) -> Job:
    if unknown := options.keys() - JobOptions.__annotations__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    job = transport.call(Job, "POST", path, body, headers=headers_for(options))
    return finish_if_asked(transport, job, options)


def headers_for(options: JobOptions) -> dict[str, str] | None:
    key = options.get("idempotency_key")
    if key and not (key.isascii() and key.isprintable() and key == key.strip()):
        raise invalid("An idempotency key is printable ASCII with no space at either end, such as a UUID.")
    return {"Idempotency-Key": key} if key else None


def finish_if_asked(transport: Transport, job: Job, options: JobOptions) -> Job:
    return finish(transport, job, None, options.get("on_progress")) if options.get("wait", True) else job


def finish(transport: Transport, job: Job, timeout: float | None, on_progress: OnJob | None) -> Job:
    last_reply = time.monotonic()
    deadline = last_reply + (math.inf if timeout is None else timeout)
    poll = min(PROGRESS_SECONDS if on_progress else LONG_POLL_SECONDS, (transport.timeout or math.inf) / 2)
    while True:
        if on_progress:
            on_progress(job)
        if job.status == "succeeded":
            return job
        if job.status not in UNFINISHED:
            raise JobFailed(job)
        if (left := deadline - time.monotonic()) <= 0:
            raise RelatrixError("wait_timeout", f"Job {job.id} is still {job.status}. Wait again, or cancel it.")
        try:
            job = transport.call(Job, "GET", path_of(job), params={"wait": round(min(poll, left), 3)})
            last_reply = time.monotonic()
        except RelatrixError as error:
            passing = isinstance(error, Unreachable) or error.status == httpx.codes.SERVICE_UNAVAILABLE
            if not passing or time.monotonic() - last_reply > poll + OUTAGE_SECONDS:
                raise
            time.sleep(PROGRESS_SECONDS)
