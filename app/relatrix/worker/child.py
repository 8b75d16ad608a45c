"""What a worker's processes do: one attempt at a job, one share of a training, or one compaction."""

import logging
import multiprocessing
import os
import signal
import threading
from multiprocessing.connection import Connection

from relatrix import logs
from relatrix.schemas.common import Refusal
from relatrix.services import compaction, ownership, sharing, tasks
from relatrix.services.attempts import Attempt
from relatrix.services.checkpoints import Interrupted
from relatrix.services.context import Service
from relatrix.settings import Settings
from relatrix.store.faults import as_refusal
from relatrix_models.errors import LearningError

_log = logging.getLogger(__name__)


def attempt(settings: Settings, job_id: str, claim: str, failures: Connection) -> None:
    """Success is written to the database here. A failure is sent to the worker, which can outwait an outage."""
    _begin(settings, job_id)
    try:
        service = Service(settings)
        ours = Attempt(service, ownership.held(service, job_id, claim))
        signal.signal(signal.SIGTERM, lambda *_: ours.pausing.set())
        tasks.perform(ours)
    except Interrupted:
        pass
    except Exception as error:
        failures.send_bytes(_explained(error).problem.model_dump_json().encode())


def help_with(settings: Settings, job_id: str, claim: str, rank: int) -> None:
    """A share that fails here is taken up by the leader, who reports a fault that is not ours alone."""
    _begin(settings, job_id)
    pausing = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: pausing.set())
    try:
        sharing.help_with(Service(settings), job_id, claim, rank, pausing)
    except Interrupted:
        pass
    except Exception as error:
        _log.warning("The share is left to the job's own worker: %s", error)


def compact(settings: Settings, graph_id: int) -> None:
    _begin(settings, "compaction")
    try:
        compaction.compact(Service(settings), graph_id)
    except Exception:
        _log.warning("Compaction failed.", exc_info=True)
        raise SystemExit(1) from None


def _begin(settings: Settings, request_id: str) -> None:
    logs.configure(settings.log_level)
    logs.request_id.set(request_id)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the worker too, which then asks us to pause
    threading.Thread(target=_die_with_worker, daemon=True).start()
    os.nice(settings.job_nice)  # queries on the same machine come first


def _die_with_worker() -> None:
    worker = multiprocessing.parent_process()
    assert worker is not None
    worker.join()
    os._exit(1)


def _explained(error: Exception) -> Refusal:
    if isinstance(error, LearningError):
        return Refusal(422, error.code, str(error))
    if isinstance(error, Refusal) and error.problem.status < 500:
        return error  # its detail may quote the caller's data, which a log would keep after that is deleted
    if isinstance(error, MemoryError):
        return Refusal(507, "not_enough_memory", "The job ran out of memory. Ask for a smaller model, or add memory.")
    if (refusal := as_refusal(error)) is not None:
        _log.warning("%s: %s", refusal.problem.code, error.__cause__ or error)
        return refusal
    _log.error("The job failed unexpectedly.", exc_info=error)
    detail = f"The job failed unexpectedly with {type(error).__name__}. The worker's log has more, under the job's id."
    return Refusal(500, "internal_error", detail)
