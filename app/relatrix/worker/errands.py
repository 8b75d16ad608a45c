"""Work that needs a process and is no job of this worker's: a share of another's training, and compacting a graph."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait

from relatrix.services import compaction, seating
from relatrix.services.context import Service
from relatrix.worker import forks
from relatrix.worker.supervisor import PAUSE_SECONDS

_log = logging.getLogger(__name__)

_WATCH_SECONDS = 0.5
_AFTER_FAILURE_SECONDS = 300


class Errands:
    def __init__(self, service: Service, worker_id: str) -> None:
        self._service, self._worker_id = service, worker_id
        self._helped: tuple[str, int] | None = None
        self.helping = threading.Lock()  # held until the share's checkpoint is safe

    def help(self) -> None:
        for seat in seating.to_help(self._service, self._worker_id):
            where = seat.claim, seat.rank
            if where != self._helped:  # else only the leaving has failed
                self._helped = where
                _log.info("helping", extra={"fields": {"job": seat.job_id, "share": seat.rank}})
                with self.helping:
                    self._run(lambda: seating.is_seated(self._service, *where), "help_with", seat.job_id, *where)  # noqa: B023
            seating.leave(self._service, *where)

    def compact(self) -> None:
        def renewed() -> bool:
            compaction.renew(self._service, graph_id)
            return not self._service.stopping.is_set()

        if (claimed := compaction.claim(self._service)) is not None:
            graph_id = claimed
            if not self._run(renewed, "compact", graph_id) and not self._service.stopping.is_set():
                _log.warning("A graph's snapshot could not be made, and will be tried again.")
                compaction.renew(self._service, graph_id, _AFTER_FAILURE_SECONDS)

    def _run(self, is_wanted: Callable[[], bool], name: str, *arguments: object) -> bool:
        """Whether that function of ``child`` ended well."""
        with forks.running(name, self._service.settings, *arguments) as process:
            while not wait([process.sentinel], _WATCH_SECONDS):
                with suppress(Exception):  # in an outage the work goes on
                    if not is_wanted():
                        break
                if self._service.stopping.is_set():
                    process.terminate()
                    process.join(PAUSE_SECONDS)
                    break
            return process.exitcode == 0
