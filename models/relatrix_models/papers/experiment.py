"""A paper's tables as experiments that can be run, and what was measured for them."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

Preset = Literal["paper", "auto"]


@dataclass(frozen=True)
class Experiment:
    """One figure of a table."""

    row: str
    published: float | None  # None where the paper only draws it
    run: Callable[[Preset, int], float]  # from a preset and a seed to one run's result; it must be picklable
    fusion: str | None = None  # where a comparator's DR units join its network
    share: float | None = None  # of the data that is trained on, in the second paper's figure 2


@dataclass(frozen=True)
class PaperTable:
    title: str
    measure: Literal["errors", "accuracy"]
    experiments: tuple[Experiment, ...]


@dataclass(frozen=True)
class Result:
    experiment: Experiment
    runs: dict[Preset, list[float]]  # one for each seed

    def mean(self, preset: Preset) -> float:
        return fmean(self.runs[preset])
