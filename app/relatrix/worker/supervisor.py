"""Seeing one job through: claim it, start its process, and end that process if the job stops being ours.

DBOS cannot stop a step that is running, which is why the work is in a process and not in the step's thread.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import TypeVar

from relatrix.schemas.common import Problem
from relatrix.services import ownership
from relatrix.services.context import Service
from relatrix.store.database import Record
from relatrix.worker import forks

T = TypeVar("T")
_log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.2
_RETRY_SECONDS = 1
_PASSING = ("database_unavailable", "model_store_unavailable")  # worth another attempt
PAUSE_SECONDS = 4  # for a job to save its checkpoint at shutdown


class Supervisor:
    def __init__(self, service: Service, worker_id: str) -> None:
        self.running: list[str] = []  # job ids
        self._service = service
        self._worker_id = worker_id
        self._stopping = service.stopping
        self._processes = forks.start()

    def run(self, job_id: str) -> None:
        """Returns once the job has ended or belongs to another worker."""
        self.running.append(job_id)
        try:
            while not self._stopping.is_set():
                job = _outwait(lambda: ownership.claim(self._service, job_id, self._worker_id))
                if job is None or self._attempt(job):
                    return
        finally:
            self.running.remove(job_id)
        # To return would tell DBOS that the job is done. Left pending, it goes to the next worker.
        threading.Event().wait()

    def _attempt(self, job: Record) -> bool:
        """Whether the job is now off our hands."""
        fields = {"job": job.id, "kind": job.kind, "attempt": job.attempts}
        _log.info("job started", extra={"fields": fields})
        try:
            problem = self._in_a_process(job)
        except (OSError, EOFError):
            _log.warning("Could not start the job's process.", exc_info=True)
            problem = None
            time.sleep(_RETRY_SECONDS)
        if problem is not None and problem.code in _PASSING and job.attempts < self._service.settings.max_attempts:
            self._stopping.wait(_RETRY_SECONDS * job.attempts**2)
        elif problem is not None:
            _outwait(lambda: ownership.fail(self._service, job, problem))
        if not _outwait(lambda: ownership.is_held(self._service, job)):
            _log.info("job left this worker", extra={"fields": fields | {"error": problem and problem.code}})
            return True
        _log.warning("job interrupted", extra={"fields": fields})
        if self._stopping.is_set():
            _outwait(lambda: ownership.release(self._service, job))
        return False

    def _in_a_process(self, job: Record) -> Problem | None:
        failures, sender = self._processes.Pipe(duplex=False)
        with failures, sender, forks.running("attempt", self._service.settings, job.id, job.claim, sender) as process:
            sender.close()  # so that the process's end is the pipe's
            return self._watch(job, process, failures)

    def _watch(self, job: Record, process: BaseProcess, failures: Connection) -> Problem | None:
        while not failures.poll(_WATCH_SECONDS):
            if self._stopping.is_set():
                process.terminate()
                failures.poll(PAUSE_SECONDS)
                return None
            with suppress(Exception):  # in an outage the work goes on; it cannot publish without its claim
                if not ownership.is_held(self._service, job):
                    return None
        with suppress(EOFError):  # the process ended and had no failure to report
            return Problem.model_validate_json(failures.recv_bytes())
        return None


def _outwait(action: Callable[[], T]) -> T:
    """Try until the database is back. Giving up would leave the job stuck."""
    while True:
        try:
            return action()
        except Exception as error:
            _log.warning("Waiting for the database: %s", error)
            time.sleep(_RETRY_SECONDS)
