"""How a long computation tells its caller where it is, learns when to stop, and keeps its work safe from a crash."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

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

    def split(self, count: int) -> Iterator["Control"]:
        """The controls for so many equal steps in a row. Take each just before its step, when its time is set."""
        for step in range(count):
            yield self.part(step / count, (step + 1) / count).with_time_share(1 / (count - step))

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
