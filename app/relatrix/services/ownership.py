"""Which worker runs which job, and which workers are alive."""

import socket
import uuid
from collections.abc import Sequence

from relatrix.schemas.common import Problem, Refusal
from relatrix.services.checkpoints import Interrupted
from relatrix.services.context import Service
from relatrix.store import jobs, workers
from relatrix.store.database import Record


def claim(service: Service, job_id: str, worker_id: str) -> Record | None:
    """Start an attempt, which shuts out any earlier one. None if the job has ended or has had all its attempts."""
    with service.database.writing() as connection:
        job = jobs.claim(connection, job_id, worker_id, uuid.uuid4().hex)
        if job is None or job.attempts <= service.settings.max_attempts:
            return job
        problem = _kept_dying(f"{job.attempts - 1} times (RELATRIX_MAX_ATTEMPTS)")
        jobs.finish(connection, job_id, "failed", error=problem.model_dump(), attempts=job.attempts - 1)
        return None


def held(service: Service, job_id: str, token: str) -> Record:
    with service.database.reading() as connection:
        job = jobs.find(connection, job_id)
    if job is None or job.claim != token:
        raise Interrupted
    return job


def is_held(service: Service, job: Record) -> bool:
    with service.database.reading() as connection:
        return jobs.is_held(connection, job.claim)


def release(service: Service, job: Record) -> None:
    with service.database.writing() as connection:
        jobs.release(connection, job.claim)


def fail(service: Service, job: Record, problem: Problem) -> None:
    with service.database.writing() as connection:
        jobs.finish_held(connection, job.claim, "failed", error=problem.model_dump())


def beat(service: Service, worker_id: str, memory_bytes: int, *, judge_others: bool) -> None:
    network = "" if service.settings.worker_address else socket.gethostname()
    with service.database.writing() as connection:
        workers.beat(connection, worker_id, memory_bytes, network)
        if judge_others:
            workers.remove_silent(connection, service.settings.worker_timeout_seconds)


def leave(service: Service, worker_id: str) -> None:
    with service.database.writing() as connection:
        workers.remove(connection, worker_id)


def living(service: Service) -> set[str]:
    with service.database.reading() as connection:
        return set(workers.memory_of_each(connection))


def unattended(service: Service) -> list[str]:
    """The unfinished jobs that no living worker is running."""
    with service.database.reading() as connection:
        alive = workers.memory_of_each(connection)
        return [job.id for job in jobs.unfinished(connection) if job.worker not in alive]


def give_up(service: Service, job_ids: Sequence[str]) -> None:
    """Fail those of the jobs that have not ended, since the queue will not run them again."""
    with service.database.writing() as connection:
        for job_id in job_ids:
            jobs.finish(connection, job_id, "failed", error=_kept_dying("too often").model_dump())


def _kept_dying(how_often: str) -> Problem:
    detail = (
        f"The job was cut short {how_often}. Its process may be running out of memory: see the workers' logs, "
        "then submit it again."
    )
    return Refusal(500, "too_many_attempts", detail).problem
