"""How a long computation tells its caller where it is, and keeps its work safe from a crash."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Progress:
    fraction: float
    stage: str
    epoch: int | None = None
    loss: float | None = None
    validation_mrr: float | None = None


@dataclass(frozen=True)
class Control:
    """The default reports to nobody and saves nothing.

    ``report`` is cheap, so call it often. Where work could resume, call ``checkpoint`` with a function that gives
    the state; the caller runs that function only when a checkpoint is due. After a crash the same computation is
    started again on the same input, with the last state in ``restored``.
    """

    report: Callable[[Progress], None] = lambda progress: None
    checkpoint: Callable[[Callable[[], Tensors]], None] = lambda state: None
    restored: Tensors | None = None

    def part(self, start: float, end: float) -> "Control":
        """The control for a stage that spans this share of the whole."""

        def report(progress: Progress) -> None:
            self.report(replace(progress, fraction=start + (end - start) * progress.fraction))

        return replace(self, report=report)
