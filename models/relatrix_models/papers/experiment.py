"""One row of a paper's table, and what we measured for it."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

Preset = Literal["paper", "auto"]


@dataclass(frozen=True)
class Experiment:
    row: str
    published: float | None  # None where the paper only draws it
    run: Callable[[Preset, int], float]  # one run's result, given a seed; it must cross to another process
    fusion: str | None = None
    share: float | None = None  # of the data that is trained on, in figure 2


@dataclass(frozen=True)
class Table:
    title: str
    measure: Literal["errors", "accuracy"]
    experiments: tuple[Experiment, ...]


@dataclass(frozen=True)
class Result:
    experiment: Experiment
    runs: dict[Preset, list[float]]

    def mean(self, preset: Preset) -> float:
        return fmean(self.runs[preset])
