"""How many steps and random restarts dense matrices get, and the memory for them. All follow from the graph's size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.folds import GraphFold
from relatrix_models.data.graph import Graph
from relatrix_models.embedding.dense.hyperparameters import Hyperparameters, hyperparameters_for, step_size
from relatrix_models.options import TrainOptions

LOGITS_AT_ONCE = 1 << 21  # questions are scored in parts of this size, which bounds memory

# These were chosen on the paper's tasks, where more gained nothing.
_LEARNING_RATE = 0.2
_STEPS = 600
_MOST_RESTARTS = 28  # those of the folds included
_MOST_RESTARTS_WITH_DEFINITIONS = 64  # few restarts find the minimum in which a definition carries over

_VALUES_A_STEP = 2_500_000  # for all restarts together, so a larger graph gets fewer
_RESTARTS_A_TRIED_FOLD = 3.5  # a fold takes two, so the folds get a little over half of all

# A graph that is too small to hold facts out is fitted at once.
_TINY_STEPS = 200
_TINY_RESTARTS = 8

_LEAST_VALUES_FOR_PILOT = 1_200_000  # in a step; below it, a step is mostly overhead, and a pilot would save little
_PILOT_VALIDATION_FACTS = 20  # fewer cannot tell the two forms apart

_BYTES_A_VALUE = 48  # in float32, with its gradient, Adam's state and what autograd keeps
_MOST_FOLDS = 8  # that a training of dense matrices is given


@dataclass(frozen=True)
class DenseSchedule:
    steps: int
    learning_rate: float
    restarts: int  # that learn from every fact
    folds: int = 0  # how many of the first folds get restarts of their own
    fold_restarts: int = 2  # for each of those

    @property
    def all_restarts(self) -> int:
        return self.restarts + self.folds * self.fold_restarts


def schedule_for(graph: Graph, hyper: Hyperparameters, options: TrainOptions, folds: int) -> DenseSchedule:
    """The schedule for a graph that has so many ``folds``, with whatever the options set."""
    learning_rate = _LEARNING_RATE if options.learning_rate is None else options.learning_rate
    if not folds:
        return DenseSchedule(options.epochs or _TINY_STEPS, learning_rate, options.restarts or _TINY_RESTARTS)

    most_restarts = _MOST_RESTARTS_WITH_DEFINITIONS if len(graph.higher_order) else _MOST_RESTARTS
    all_restarts = int(np.clip(_VALUES_A_STEP / sum(step_size(graph, hyper)), 2, most_restarts))
    fold_restarts = 2 if all_restarts > 4 else 1
    tried_folds = int(np.clip(all_restarts / _RESTARTS_A_TRIED_FOLD, 1, folds))
    restarts = options.restarts or all_restarts - fold_restarts * tried_folds
    return DenseSchedule(options.epochs or _STEPS, learning_rate, restarts, tried_folds, fold_restarts)


def pilot_schedule(
    graph: Graph, hyper: Hyperparameters, schedule: DenseSchedule, folds: Sequence[GraphFold]
) -> DenseSchedule | None:
    """A part of ``schedule`` that is just enough to measure validation MRR, or None if that would save little."""
    validation_facts = np.cumsum([len(fold.validation) for fold in folds])
    needed_folds = int(validation_facts.searchsorted(_PILOT_VALIDATION_FACTS)) + 1
    values = schedule.all_restarts * sum(step_size(graph, hyper))
    if needed_folds >= schedule.folds or values < _LEAST_VALUES_FOR_PILOT:
        return None
    return replace(schedule, restarts=1, folds=needed_folds)


def estimate_bytes(graph: Graph, options: TrainOptions) -> int:
    """The memory that training dense matrices takes, beyond that of the process itself."""
    hyper = hyperparameters_for(graph, options)
    # The paper's one run is in float64, which takes the room of two.
    restarts = 2 if options.preset == "paper" else schedule_for(graph, hyper, options, _MOST_FOLDS).all_restarts
    logits, other_values = step_size(graph, hyper)
    logits_at_once = min(restarts * logits, max(LOGITS_AT_ONCE, graph.entities))
    stored_columns = 1 if hyper.vectors else hyper.matrix_size
    stored_values = graph.entities * hyper.matrix_size * stored_columns
    return _BYTES_A_VALUE * (restarts * (other_values + stored_values + len(graph.facts)) + logits_at_once)
