"""What one request may spend, and whose turn it is to compute.

A loop that can run long calls ``view.work.check()`` between its steps. Work is measured as the thread's processor time,
so no kind of question needs an estimate of its own, and a busy machine refuses nothing that an idle one answers.
"""

import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from typing import NoReturn, TypeVar

from relatrix.schemas.common import Refusal, shutting_down
from relatrix.settings import MEGABYTE

T = TypeVar("T")

_BRIEF_SECONDS = 0.25  # up to this, the request that has used least goes first; past it, they go in order of arrival
_SHUTDOWN_SECONDS = 1  # for questions to finish at shutdown
_CHECK_SECONDS = 0.005  # reading the thread's clock is a system call, too dear for every step of a tight loop
_POLL_SECONDS = 0.1  # how often a waiting request looks whether its client has gone
_STEPS_BEFORE_FORECAST = 4
_SHARE_BEFORE_FORECAST = 1 / 30  # of the limit; a first step that builds an index must not decide


class Stopped(Exception):
    """Ends the whole request. It is no ``Refusal``, which would fail only one item of a batch."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.problem.detail)
        self.refusal = refusal


def too_costly(detail: str) -> NoReturn:
    """End the request, because it is past a limit that ``detail`` names."""
    raise Stopped(Refusal(422, "too_costly", detail))


class Turns:
    """Lets a few requests compute at once. More would finish no sooner, starve the probes, and multiply the memory."""

    def __init__(self, at_once: int, stopping: threading.Event) -> None:
        self._stopping = stopping
        self._shutdown_deadline = math.inf
        self._at_once = at_once
        self._running: set[Work] = set()
        self._waiting: list[Work] = []
        self._changed = threading.Condition()

    def take(self, work: "Work") -> None:
        """Return once it is this request's turn, which it may have to give up first."""
        if not self._waiting and work in self._running:
            return
        with self._changed:
            self._running.discard(work)
            self._waiting.append(work)
            try:
                while len(self._running) >= self._at_once or work is not min(self._waiting, key=Work.precedence):
                    if len(self._running) < self._at_once:
                        self._changed.notify_all()
                    self._changed.wait(_POLL_SECONDS)
                    work.require_wanted()
                self._running.add(work)
            finally:
                self._waiting.remove(work)

    def are_over(self) -> bool:
        """Whether the service is stopping, and the time for requests to finish has passed."""
        if not self._stopping.is_set():
            return False
        self._shutdown_deadline = min(self._shutdown_deadline, time.monotonic() + _SHUTDOWN_SECONDS)
        return time.monotonic() > self._shutdown_deadline

    def leave(self, work: "Work") -> None:
        """Give up a request's turn for good."""
        with self._changed:
            self._running.discard(work)
            self._changed.notify_all()


class Work:
    """One request's budget of processor time and reply size, used from one thread.

    With no ``turns``, as in a job, nothing is limited.
    """

    def __init__(self, turns: Turns | None = None, seconds: float = math.inf, reply_bytes: float = math.inf) -> None:
        self.abandoned = False  # set from the event loop when the client hangs up
        self._turns = turns
        self._most_seconds = seconds
        self._most_bytes = reply_bytes
        self._arrived = time.monotonic()
        self._next_check = self._arrived
        self._started: float | None = None  # at the first check, so that loading a graph is not charged to a question
        self._seconds = 0.0

    def check(self) -> None:
        """Raise ``Stopped`` if the request is past its limit or no longer wanted. May wait for other requests."""
        if self._turns is not None and time.monotonic() >= self._next_check:
            self._check_now()

    def _check_now(self) -> None:
        if self._turns is None:
            return
        if self._started is None:
            self._started = time.thread_time()
        self._seconds = time.thread_time() - self._started
        if self._seconds > self._most_seconds:
            self._refuse("takes more than")
        self.require_wanted()
        self._turns.take(self)
        self._next_check = time.monotonic() + _CHECK_SECONDS

    def check_reply(self, size: int) -> None:
        """Raise ``Stopped`` if a reply of at least this many bytes is too large."""
        if size > self._most_bytes:
            too_costly(
                f"The reply would be over the limit of {self._most_bytes / MEGABYTE:g} MB (RELATRIX_MAX_REPLY_MB). "
                "Lower `limit`, or send fewer items at a time."
            )

    def paced(self, steps: Sequence[T]) -> Iterator[T]:
        """The steps, with a check before each. Refuses early if those done show that the rest cannot fit.

        The first steps must be a fair sample. The forecast goes by their lower quartile, so it errs towards trying.
        """
        costs: list[float] = []
        self._check_now()
        for step in steps:
            self._check_forecast(costs, steps_left=len(steps) - len(costs))
            before = self._seconds
            yield step
            if len(costs) + 1 < len(steps):  # finished work is not thrown away
                self._check_now()
                costs.append(self._seconds - before)

    def _check_forecast(self, costs: list[float], steps_left: int) -> None:
        """``costs`` has the seconds that each step so far took."""
        if len(costs) < _STEPS_BEFORE_FORECAST or self._seconds <= _SHARE_BEFORE_FORECAST * self._most_seconds:
            return
        lower_quartile = sorted(costs)[len(costs) // 4]
        forecast = self._seconds + lower_quartile * steps_left
        if forecast > self._most_seconds:
            self._refuse(f"would take about {forecast:,.0f} s, and so more than")

    def require_wanted(self) -> None:
        """Raise ``Stopped`` if the client has gone, or the service is stopping."""
        if self.abandoned:
            raise Stopped(Refusal(400, "incomplete_request", "The connection closed before the answer was ready."))
        if self._turns and self._turns.are_over():
            raise Stopped(shutting_down())

    def precedence(self) -> tuple[float, float]:
        """Among the requests that wait, the one with the lowest goes next."""
        return min(self._seconds, _BRIEF_SECONDS), self._arrived

    def _refuse(self, how_long: str) -> NoReturn:
        too_costly(
            f"The request {how_long} the limit of {self._most_seconds:g} s of processor time "
            "(RELATRIX_MAX_WORK_SECONDS). Send fewer items at a time, or shorter paths."
        )


_UNLIMITED = Work()
current: ContextVar[Work] = ContextVar("work", default=_UNLIMITED)
