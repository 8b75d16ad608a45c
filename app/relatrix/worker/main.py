"""A worker's life: join the queue, beat, do the chores, and hand its jobs back when told to stop."""

import logging
import os
import signal
import socket
import sys
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NoReturn

from dbos import DBOS, DBOSPortableJSONSerializer, WorkflowSerializationFormat
from dbos import error as dbos_errors

from relatrix import logs
from relatrix.services import compaction, file_jobs, ownership, upkeep
from relatrix.services.context import Service
from relatrix.settings import Settings, StartupError
from relatrix.store import queue
from relatrix.worker import recovery
from relatrix.worker.errands import Errands
from relatrix.worker.supervisor import PAUSE_SECONDS, Supervisor

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_QUEUE_SECONDS = 0.25  # between looks for a job; each costs an idle worker some milliseconds
_CHORE_SECONDS = 1
_SWEEP_SECONDS = 5
_PRUNE_SECONDS = 600
# DBOS counts orderly restarts too, so this is only a backstop behind RELATRIX_MAX_ATTEMPTS.
_MOST_RECOVERIES = 30


def run(settings: Settings, *, attached: bool = False) -> NoReturn:
    """An attached worker was started by ``serve``, and stops when that process is gone, however it went."""
    logs.configure(settings.log_level)
    _check_address(settings.worker_address)
    worker_id = f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"  # DBOS needs each process to differ
    with Service.open(settings) as service:
        stopping = service.stopping
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: stopping.set())
        if attached:
            threading.Thread(target=_stop_at_end_of_input, args=(stopping,), daemon=True).start()

        supervisor, heart = Supervisor(service, worker_id), recovery.Heart(service, worker_id)
        heart.beat()
        _repeat(heart.beat, recovery.BEAT_SECONDS, stopping)
        _join_queue(service, worker_id, supervisor)
        _repeat(partial(recovery.take_over, service), _CHORE_SECONDS, stopping)
        _repeat(partial(upkeep.extend_settled_graphs, service), _CHORE_SECONDS, stopping)
        _repeat(partial(upkeep.sweep_files, service), _SWEEP_SECONDS, stopping)
        _repeat(partial(file_jobs.sweep, service), _SWEEP_SECONDS, stopping)
        _repeat(recovery.Stranded(worker_id, supervisor.running).requeue, _CHORE_SECONDS, stopping)
        errands = Errands(service, worker_id)
        _repeat(errands.help, recovery.BEAT_SECONDS, stopping)
        _repeat(errands.compact, _CHORE_SECONDS, stopping)
        _repeat(partial(compaction.sweep, service), _SWEEP_SECONDS, stopping)
        _repeat(service.files.prune_mirror, _SWEEP_SECONDS, stopping)
        prune_seconds = min(_PRUNE_SECONDS, max(_CHORE_SECONDS, settings.keep_jobs_days * upkeep.DAY_SECONDS))
        _repeat(partial(upkeep.prune_jobs, service, DBOS.delete_workflows), prune_seconds, stopping)
        _log.info("worker ready", extra={"fields": {"worker": worker_id}})

        while not stopping.is_set():
            time.sleep(_POLL_SECONDS)
        deadline = time.monotonic() + PAUSE_SECONDS + 2
        while (supervisor.running or errands.helping.locked()) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
        with suppress(Exception):  # in an outage the others notice our silence instead
            ownership.leave(service, worker_id)
    os._exit(0)  # the threads of jobs that were handed back never end


def _check_address(address: str | None) -> None:
    if address not in (None, "auto"):
        try:
            family, *_, where = socket.getaddrinfo(address, 0)[0]
            socket.create_server(where, family=family).close()
        except (OSError, UnicodeError) as error:
            detail = f"RELATRIX_WORKER_ADDRESS is {address!r}, where this machine cannot listen: {error}."
            raise StartupError(f"{detail} Give one of its own addresses, or `auto`.") from None


def _join_queue(service: Service, worker_id: str, supervisor: Supervisor) -> None:
    @DBOS.step(name="supervise")
    def supervise(job_id: str) -> None:
        supervisor.run(job_id)

    @DBOS.workflow(
        name=queue.WORKFLOW,
        max_recovery_attempts=_MOST_RECOVERIES,
        serialization_type=WorkflowSerializationFormat.PORTABLE,
    )
    def run_job(job_id: str) -> None:
        supervise(job_id)

    DBOS(
        config={
            "name": queue.APPLICATION,
            "application_version": queue.APPLICATION_VERSION,
            "executor_id": worker_id,
            "system_database_url": queue.url(service.database),
            "sys_db_pool_size": 5,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "log_level": "WARNING",
        }
    )
    logging.getLogger("dbos").addFilter(_is_worth_logging)
    DBOS.launch()
    DBOS.register_queue(
        queue.QUEUE,
        worker_concurrency=service.settings.worker_jobs,
        partition_concurrency=1,
        polling_interval_sec=_QUEUE_SECONDS,
    )


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Deleting a graph takes its running job out of the queue, which DBOS would log as an error."""
    return not (record.exc_info and isinstance(record.exc_info[1], dbos_errors.DBOSNonExistentWorkflowError))


def _repeat(chore: Callable[[], None], seconds: float, stopping: threading.Event) -> None:
    def loop() -> None:
        while not stopping.wait(seconds):
            try:
                chore()
            except Exception as error:
                _log.warning("A chore failed and will be tried again: %s", error)

    threading.Thread(target=loop, daemon=True).start()


def _stop_at_end_of_input(stopping: threading.Event) -> None:
    os.read(sys.stdin.fileno(), 1)
    stopping.set()
