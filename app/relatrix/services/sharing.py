"""One training on several workers. Each helper learns a share of the matrices, and the leader does all the rest.

Every share has its own checkpoint in the model store, so whoever takes it up next goes on from there.
"""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import replace
from functools import partial

from relatrix.services import seating
from relatrix.services.attempts import Attempt
from relatrix.services.checkpoints import Checkpoints, Interrupted
from relatrix.services.context import Service
from relatrix.services.wire import Wire
from relatrix_models.embedding.blocks.shares import learn_share
from relatrix_models.fitting import Control, Progress, Tensors

_log = logging.getLogger(__name__)

_POLL_SECONDS = 0.25


class Team:
    def __init__(self, attempt: Attempt, size: int) -> None:
        """Returns once the helpers are seated."""
        self.workers = 1  # those whose shares have come in
        self._attempt, self._service, self._claim, self._helpers = attempt, attempt.service, attempt.job.claim, 0
        if size > 1:
            seating.lead(self._service, attempt.job)
            while (helpers := seating.recruit(self._service, attempt.job, size - 1)) is None:
                attempt.control().report(Progress(0, "waiting for workers"))
                self._pause()
            self._helpers = helpers

    def delegate(self, rank: int, share: Tensors) -> Callable[[], Tensors]:
        wanted, result = threading.Event(), Future[Tensors]()
        if rank <= self._helpers:
            threading.Thread(target=self._exchange, args=(rank, share, wanted, result), daemon=True).start()
        else:
            result.set_exception(ConnectionError("There was none."))
        return partial(self._collect, rank, share, wanted, [result])

    def _exchange(self, rank: int, share: Tensors, wanted: threading.Event, result: Future[Tensors]) -> None:
        try:
            wire = Wire(self._service, self._claim, rank, leading=True)
            wire.send(share)
            wanted.wait()  # until then, our own share needs the memory
            result.set_result(wire.receive())
        except Exception as error:
            result.set_exception(error)

    def _collect(self, rank: int, share: Tensors, wanted: threading.Event, results: list[Future[Tensors]]) -> Tensors:
        wanted.set()
        result = results.pop()  # so that nothing here outlives the caller's use of it
        while not wait([result], _POLL_SECONDS).done and self._may_come(rank):
            self._pause(0)
        with suppress(Exception):  # in an outage the seat goes with the job
            seating.leave(self._service, self._claim, rank)
        if result.done() and not result.exception():
            self.workers += 1
            return result.result()
        cause = result.exception() if result.done() else "It has gone."
        _log.warning("Share %d did not come from its worker, so it is finished here: %s", rank, cause)
        control = _resumable(self._service, self._attempt.job.id, rank, self._attempt.pausing)
        self._attempt.resumed |= control.restored is not None
        return learn_share(share, control)

    def _may_come(self, rank: int) -> bool:
        with suppress(Exception):  # in an outage the work goes on
            return seating.is_seated(self._service, self._claim, rank)
        return True

    def _pause(self, seconds: float = _POLL_SECONDS) -> None:
        if self._attempt.pausing.wait(seconds):
            raise Interrupted


def help_with(service: Service, job_id: str, claim: str, rank: int, pausing: threading.Event) -> None:
    wire = Wire(service, claim, rank, leading=False)
    wire.send(learn_share(wire.receive(), _resumable(service, job_id, rank, pausing)))
    pausing.wait()  # the leader takes our seat away once it has everything, and then our worker ends us


def _resumable(service: Service, job_id: str, rank: int, pausing: threading.Event) -> Control:
    checkpoints = Checkpoints(service, f"{job_id}.share{rank}", pausing)
    saved = checkpoints.latest()
    control = Control(checkpoint=lambda state: checkpoints.offer(lambda: (state(), {})))
    return replace(control, restored=saved[0]) if saved else control
