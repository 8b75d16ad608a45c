"""The process that does one attempt at one job."""

import logging
import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection

from relatrix import logs
from relatrix.schemas.common import Refusal
from relatrix.services import ownership, tasks
from relatrix.services.attempts import Attempt, Interrupted
from relatrix.services.context import Service
from relatrix.settings import Settings
from relatrix.store.faults import as_refusal
from relatrix_models.errors import LearningError

_log = logging.getLogger(__name__)


def main(settings: Settings, job_id: str, claim: str, failures: Connection) -> None:
    """Success is written to the database here. A failure is sent to the worker, which can outwait an outage."""
    logs.configure(settings.log_level)
    logs.request_id.set(job_id)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the worker too, which then asks us to pause
    threading.Thread(target=_die_with_worker, daemon=True).start()
    os.nice(settings.job_nice)  # queries on the same machine come first
    try:
        service = Service(settings)
        attempt = Attempt(service, ownership.held(service, job_id, claim))
        signal.signal(signal.SIGTERM, lambda *_: attempt.pausing.set())
        tasks.perform(attempt)
    except Interrupted:
        pass
    except Exception as error:
        failures.send_bytes(_explained(error).problem.model_dump_json().encode())


def _die_with_worker() -> None:
    worker = multiprocessing.parent_process()
    assert worker is not None
    worker.join()
    os._exit(1)


def _explained(error: Exception) -> Refusal:
    if isinstance(error, LearningError):
        return Refusal(422, error.code, str(error))
    if isinstance(error, MemoryError):
        return Refusal(507, "not_enough_memory", "The job ran out of memory. Ask for a smaller model, or add memory.")
    if (refusal := as_refusal(error)) is not None:
        _log.warning("%s: %s", refusal.problem.code, error.__cause__ or error)
        return refusal
    _log.error("The job failed unexpectedly.", exc_info=error)
    detail = f"The job failed unexpectedly with {type(error).__name__}. The worker's log has more, under the job's id."
    return Refusal(500, "internal_error", detail)
