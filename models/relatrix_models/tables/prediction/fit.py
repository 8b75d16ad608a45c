"""Learning every number, date and category of a graph within a time limit."""

import os
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from relatrix_models.data.graph import Graph, Ids
from relatrix_models.embedding.mre import Embedding
from relatrix_models.fitting.control import Control, Progress
from relatrix_models.tables.prediction import training
from relatrix_models.tables.prediction.features import MATRIX_WIDTH, Feature
from relatrix_models.tables.prediction.model import Cells
from relatrix_models.tables.prediction.plan import MOST_OUTPUTS, Plan, Size, plans, within
from relatrix_models.tables.prediction.selection import features_for
from relatrix_models.tables.prediction.sheet import TYPE, Sheet, Values
from relatrix_models.tables.prediction.target import Target
from relatrix_models.text.corpus import Corpus

_CORES = 1.2  # planned for. Two are assumed, and what is left over allows for a slower machine.
_BOOSTING_SHARE = 0.75  # of an attribute's time, so that some is left for the other models
_FEWEST_ROWS = 8
_TARGET, _HAS_BLANKS = 40, 6  # claims on the time, beside 1 for an attribute that only needs checking
_NAMES_SHOWN = 8


@dataclass(frozen=True, eq=False)
class _Task:
    name: str
    features: tuple[Feature, ...]
    blanks: Ids
    size: Size
    need: float  # seconds on one core for the fullest plan; 0 where there is nothing to learn
    claim: float


def default_seconds(graph: Graph) -> float:
    """A limit that grows with the root of the number of cells. A small table needs only a part of it."""
    columns = [column for column in graph.attributes.columns if column.kind != "text" and len(column.entities)]
    cells = sum(len(column.entities) for column in columns)
    return min(max(0.17 * cells**0.5, 30 + 0.5 * len(columns)), 900) if columns else 0.0


def fit_cells(
    graph: Graph,
    embedding: Embedding | None,
    targets: Sequence[str],
    seconds: float,
    seed: int,
    control: Control,
    corpus: Corpus | None = None,
) -> tuple[Cells, dict[str, Any]]:
    """A predictor for each attribute that is not a text, and a report of JSON values."""
    end = time.monotonic() + seconds
    if not default_seconds(graph):
        return Cells(), Cells().report
    predictors, qualities, hurried = {}, {}, []
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(os.cpu_count() or 1, 6)) as pool:
        sheet = Sheet.of(graph, _reduced(graph, embedding), corpus)
        names = [name for name, column in sheet.columns.items() if column.kind != "text" and name != TYPE]
        # Those that need least for their claim go first, and what they leave is shared among the rest.
        tasks = sorted((_task(sheet, name, name in targets) for name in names), key=lambda task: task.need / task.claim)
        budget, done = _CORES * seconds, 0.0
        for place, task in enumerate(tasks):
            claims, needs = np.sum([(later.claim, later.need) for later in tasks[place:]], axis=0)
            plan = within(task.size, budget * task.claim / claims)
            share = min(plan.seconds(task.size) / max(min(budget, needs), 1e-9), 1) if task.need else 0
            share = max(share * (budget > 0), 0 if budget > 0 else 1 / (len(tasks) - place))
            clock = _Clock(task.name, end, share, control.part(done, done + (1 - done) * share))
            learned = _learn(sheet, task, plan, seed, pool, clock)
            predictors[task.name] = learned.predictor
            counts = {"stored": task.size.rows, "blank": len(task.blanks)}
            qualities[task.name] = {"kind": learned.predictor.target.kind} | counts | learned.quality
            hurried += [task.name] if clock.ran_out else []
            budget -= plan.seconds(task.size, learned.rounds) if task.need else 0
            done += (1 - done) * share
    report = {"attributes": dict(sorted(qualities.items())), "warnings": _warnings(qualities, hurried)}
    return Cells(predictors, sheet.matrices, report), report


class _Clock:
    """The plans keep to the time on a usual machine. On a slow or busy one this cuts them short."""

    def __init__(self, name: str, end: float, share: float, control: Control) -> None:
        now = time.monotonic()
        self._name, self._control, self._start, self._seconds = name, control, now, (end - now) * share
        self.ran_out = False

    def go_on(self, done: float) -> bool:
        self._control.report(Progress(min(done, 1), f"learning {self._name}"))
        in_time = time.monotonic() - self._start <= self._seconds * (_BOOSTING_SHARE if done < 1 else 1)
        self.ran_out |= not in_time
        return bool(in_time)


def _learn(sheet: Sheet, task: _Task, plan: Plan, seed: int, pool: Executor, clock: _Clock) -> training.Learned:
    rng = np.random.default_rng([seed, zlib.crc32(task.name.encode())])
    target = Target.of(sheet, task.name, plan.outputs, rng)
    if task.need and clock.go_on(0):
        return training.learn(sheet, target, task.features, task.blanks, plan, rng, pool, clock.go_on)
    return training.baseline(sheet, target, rng)


def _task(sheet: Sheet, name: str, is_target: bool) -> _Task:
    column, features, blanks = sheet.columns[name], features_for(sheet, name), np.flatnonzero(sheet.is_blank(name))
    learnable = len(column.entities) >= _FEWEST_ROWS and bool(features) and np.ptp(column.values) > 0
    outputs = 1
    if column.kind == "category":
        counts = sheet.commonest(name)[1]
        outputs = int(np.clip(len(counts), 2, MOST_OUTPUTS))
        learnable &= counts[0] > 1  # else it is an id
    width = sum(feature.width(outputs) for feature in features)
    size = Size(len(column.entities), width, outputs, sum(feature.is_vote for feature in features))
    need = next(plans(size)).seconds(size) if learnable else 0.0
    priority = _TARGET if is_target else _HAS_BLANKS if len(blanks) else 1
    return _Task(name, features, blanks, size, need, priority * need**0.5 + 1e-9)


def _reduced(graph: Graph, embedding: Embedding | None) -> Values:
    """Each linked entity's matrix by its first principal components. A copy, so that extending cannot move it."""
    if embedding is None or not len(linked := np.unique(graph.ordinary[:, ::2])):
        return np.empty((0, MATRIX_WIDTH), dtype=np.float32)
    flat = embedding.entities.reshape(len(embedding.entities), -1)
    sample = flat[linked[:: len(linked) // 2000 + 1]]
    mean = sample.mean(axis=0)
    axes = np.linalg.svd(sample - mean, full_matrices=False)[2][:MATRIX_WIDTH].T
    reduced = np.full((graph.entities, MATRIX_WIDTH), np.nan, dtype=np.float32)
    reduced[linked, : axes.shape[1]] = (flat @ axes)[linked] - mean @ axes
    return reduced


def _warnings(qualities: dict[str, dict[str, Any]], hurried: list[str]) -> list[dict[str, str]]:
    warnings = []
    if plain := [name for name, quality in qualities.items() if not quality["beats_baseline"] and name not in hurried]:
        detail = (
            f"Nothing predicts {_listed(plain)} better than the commonest value or the median, so expect no more than "
            "that there. More rows, or columns and links that bear on it, would help."
        )
        warnings.append({"code": "no_better_than_baseline", "detail": detail})
    if hurried:
        detail = f"Time ran out while learning {_listed(hurried)}. Raise max_seconds, or name what matters in targets."
        warnings.append({"code": "cells_cut_short", "detail": detail})
    return warnings


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(map(repr, sorted(names)[:_NAMES_SHOWN])) + more
