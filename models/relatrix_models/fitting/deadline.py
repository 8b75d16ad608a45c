"""The one limit on a job's time. With none, the clock decides nothing, so the same input gives the same model."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TypeVar

Result = TypeVar("Result")

_LEAST_GROWTH = 1.5  # a run that is larger by less than this is not worth starting again for


@dataclass(frozen=True)
class Deadline:
    """When work must stop, and what was left out because of that. The default never passes."""

    ends_at: float = math.inf  # on the clock of ``time.monotonic``
    left_out: list[str] = field(default_factory=list)  # shared with every part of this deadline

    @classmethod
    def after(cls, seconds: float | None) -> "Deadline":
        """The deadline so many seconds from now, or none."""
        return cls() if seconds is None else cls(time.monotonic() + seconds)

    @property
    def seconds_left(self) -> float:
        """Infinite if there is no limit, and never negative."""
        return max(self.ends_at - time.monotonic(), 0.0)

    @property
    def is_set(self) -> bool:
        return math.isfinite(self.ends_at)

    def part(self, share: float) -> "Deadline":
        """The deadline of a stage that starts now, and may use this share of the time that is left."""
        if not self.is_set:
            return self
        return replace(self, ends_at=time.monotonic() + share * self.seconds_left)

    def allows(self, work: str) -> bool:
        """Whether there is time left. If not, ``work`` is recorded as left out, so word it for the user."""
        if self.seconds_left > 0:
            return True
        self.leave_out(work)
        return False

    def leave_out(self, work: str) -> None:
        """Record that some of this work was not done, for lack of time."""
        if work not in self.left_out:
            self.left_out.append(work)

    def run_scaled(self, work: str, task: Callable[[float], Result], least_effort: float) -> Result:
        """The result of a task that cannot be interrupted, at the greatest effort that there is time for.

        ``task(effort)`` does that share of its full work. With no limit it is run once, at 1. Otherwise it is run at
        ``least_effort``, and then again at whatever effort the time that it took shows to be affordable.
        """
        effort = least_effort if self.is_set else 1.0
        while True:
            started = time.monotonic()
            result = task(effort)
            if effort == 1:
                return result
            affordable = effort * self.seconds_left / max(time.monotonic() - started, 1e-9)
            if affordable < min(_LEAST_GROWTH * effort, 1):
                self.leave_out(work)
                return result
            effort = min(affordable, 1.0)
