"""How a long computation tells its caller where it is, learns when to stop, and keeps its work safe from a crash."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

import numpy as np

from relatrix_models.fitting.deadline import Deadline
from relatrix_models.fitting.storage import Tensors, json_to_tensor


@dataclass(frozen=True)
class Progress:
    fraction: float
    stage: str
    epoch: int | None = None
    loss: float | None = None
    validation_mrr: float | None = None


@dataclass(frozen=True)
class Control:
    """The default reports to nobody, saves nothing and has no deadline.

    ``report`` is cheap, so call it often. Where work could resume, call ``checkpoint`` with a function that gives
    the state; the caller runs that function only when a checkpoint is due, and saves the arrays at once, since they go
    on changing. After a crash the same computation is started again on the same input, with that state in ``restored``.
    """

    report: Callable[[Progress], None] = lambda progress: None
    checkpoint: Callable[[Callable[[], Tensors]], None] = lambda state: None
    restored: Tensors | None = None
    # Hands a share of the matrices to the worker of that number, and gives a function that waits for the result.
    delegate: Callable[[int, Tensors], Callable[[], Tensors]] | None = None
    deadline: Deadline = field(default_factory=Deadline)

    def within_deadline(self, stage: str, fraction: float) -> bool:
        """Report how far a stage has got, and say whether it may go on. If not, it is recorded as cut short."""
        self.report(Progress(fraction, stage))
        return self.deadline.allows(stage)

    def part(self, start: float, end: float) -> "Control":
        """The control for a stage that spans this part of the progress shown. The deadline stays."""

        def report(progress: Progress) -> None:
            self.report(replace(progress, fraction=start + (end - start) * progress.fraction))

        return replace(self, report=report)

    def with_time_share(self, share: float) -> "Control":
        """The control for a stage that starts now, and may use this share of any time that is left."""
        return replace(self, deadline=self.deadline.part(share))

    def never_going_back(self) -> "Control":
        """A control that reports the furthest fraction so far, for stages that run side by side or more than once."""
        furthest = 0.0

        def report(progress: Progress) -> None:
            nonlocal furthest
            furthest = max(furthest, progress.fraction)
            self.report(replace(progress, fraction=furthest))

        return replace(self, report=report)

    def without_checkpoints(self) -> "Control":
        """The control for a side run, which must neither save its state nor resume from the main run's."""
        return Control(self.report, deadline=self.deadline)

    def tied_to(self, plan: object) -> "Control":
        """The control for work that can resume only under the same ``plan``, which is a JSON value."""
        note = json_to_tensor(plan)
        resumable = self.restored is not None and np.array_equal(self.restored.get("plan", ()), note)
        return replace(
            self,
            checkpoint=lambda state: self.checkpoint(lambda: state() | {"plan": note}),
            restored=self.restored if resumable else None,
        )


@dataclass(frozen=True)
class Clock:
    """A span of a job's time. What earlier stages leave unused goes to later ones, but no plan counts on it."""

    began: float  # on the clock of ``time.monotonic``
    seconds: float
    control: Control
    stage: str = ""
    missed: set[str] = field(default_factory=set)  # the stages that ran out of time; all parts share it

    @classmethod
    def start(cls, seconds: float, control: Control) -> "Clock":
        """Stages may run side by side or more than once, so it reports only the furthest that any has got."""
        furthest = 0.0

        def report(progress: Progress) -> None:
            nonlocal furthest
            furthest = max(furthest, progress.fraction)
            control.report(replace(progress, fraction=furthest))

        return cls(time.monotonic(), seconds, replace(control, report=report))

    def part(self, start: float, end: float, stage: str = "") -> "Clock":
        began, seconds = self.began + start * self.seconds, (end - start) * self.seconds
        return Clock(began, seconds, self.control.part(start, end), stage, self.missed)

    def divided(self, stages: Sequence[tuple[str, float]]) -> list["Clock"]:
        """One after another, each with its name and in proportion to its number."""
        ends = np.cumsum([0, *(share for _, share in stages)])
        spans = pairwise((ends / ends[-1]).tolist())
        return [self.part(start, end, name) for (start, end), (name, _) in zip(spans, stages, strict=True)]

    def go_on(self, done: float) -> bool:
        """Report this share done, and say whether there is time left."""
        self.control.report(Progress(done, self.stage))
        if late := time.monotonic() > self.began + self.seconds:
            self.missed.add(self.stage)
        return not late
