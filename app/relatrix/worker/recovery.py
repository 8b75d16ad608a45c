"""Noticing dead workers and taking over their jobs, which DBOS leaves to its users."""

import logging
import time
from collections.abc import Container

from dbos import DBOS, WorkflowStatus

from relatrix.services import admission, ownership
from relatrix.services.context import Service
from relatrix.store import queue

_log = logging.getLogger(__name__)

BEAT_SECONDS = 0.5
_STRANDED_SECONDS = 3
_IN_QUEUE = ("ENQUEUED", "PENDING", "DELAYED")


class Heart:
    def __init__(self, service: Service, worker_id: str) -> None:
        self._service = service
        self._worker_id = worker_id
        self._memory = admission.training_memory(service.settings)
        self._steady_since = self._last = time.monotonic()

    def beat(self) -> None:
        # After an outage every worker looks silent. Judge others only once they have had time to beat again.
        patience = self._service.settings.worker_timeout_seconds / 2
        now = time.monotonic()
        steady = now - self._last < patience and now - self._steady_since > patience
        ownership.beat(self._service, self._worker_id, self._memory, judge_others=steady)
        if (now := time.monotonic()) - self._last >= patience:
            self._steady_since = now
        self._last = now


class Stranded:
    """Workflows that the queue thinks this worker is running, and that it is not.

    DBOS leaves one pending if it cannot record its start or end, as on a full disk, which blocks its graph's jobs.
    """

    def __init__(self, worker_id: str, running: Container[str]) -> None:
        self._worker_id = worker_id
        self._running = running
        self._since: dict[str, float] = {}

    def requeue(self) -> None:
        """It keeps its place. Running it again is harmless, since a job that has ended cannot be claimed."""
        ours = [one.workflow_id for one in _workflows(status="PENDING") if one.executor_id == self._worker_id]
        now = time.monotonic()
        self._since = {job_id: self._since.get(job_id, now) for job_id in ours if job_id not in self._running}
        if stranded := [job_id for job_id, since in self._since.items() if now - since > _STRANDED_SECONDS]:
            DBOS.resume_workflows(stranded)
            self._since.clear()
            _log.warning("The queue had lost track of these jobs, which are queued again: %s", ", ".join(stranded))


def take_over(service: Service) -> None:
    """Queue again whatever a dead worker held, and fail what the queue has given up on."""
    # In this order: a worker beats before it takes a job, so a holder that is not among the living is dead.
    holders = {workflow.executor_id for workflow in _workflows(status="PENDING") if workflow.executor_id}
    if dead := holders - ownership.living(service):
        DBOS.recover_workflows(sorted(dead))
    if waiting := ownership.unattended(service):
        dropped = [one.workflow_id for one in _workflows(job_ids=waiting) if one.status not in _IN_QUEUE]
        if dropped:
            ownership.give_up(service, dropped)


def _workflows(status: str | None = None, job_ids: list[str] | None = None) -> list[WorkflowStatus]:
    return DBOS.list_workflows(
        name=queue.WORKFLOW, status=status, workflow_ids=job_ids, load_input=False, load_output=False
    )
