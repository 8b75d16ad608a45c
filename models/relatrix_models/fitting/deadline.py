"""The one limit on a job's time. With none, the clock decides nothing, so the same input gives the same model."""

import math
import time
from dataclasses import dataclass, field, replace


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

    def part(self, share: float) -> "Deadline":
        """The deadline of a stage that starts now, and may use this share of the time that is left."""
        if math.isinf(self.ends_at):
            return self
        return replace(self, ends_at=time.monotonic() + share * self.seconds_left)

    def allows(self, work: str) -> bool:
        """Whether there is time left. If not, ``work`` is recorded as left out, so word it for the user."""
        if self.seconds_left > 0:
            return True
        if work not in self.left_out:
            self.left_out.append(work)
        return False
