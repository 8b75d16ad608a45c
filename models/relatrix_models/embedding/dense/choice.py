"""When a graph gets dense matrices, and with which hyperparameters. All from the graph's shape, and without PyTorch."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.definitions import NO_DEFINITIONS_IN_LRE
from relatrix_models.embedding.dense.inverses import inverting
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions

LOGITS_AT_ONCE = 1 << 21

_SMALL_FACTS = 2_500
_SMALL_STEP_SECONDS = 1.3e-3  # for one restart; beyond it, too few fit the budget to find a good minimum
_SECONDS_PER_STEP, _SECONDS_PER_VALUE = 8e-4, 5e-9  # as measured on one core
_BYTES_PER_VALUE = 48  # in float32, with its gradient, Adam's state and what autograd keeps
_LRE_SIZES = (8, 16)  # on small graphs, and on others
_RATE, _STEPS = 0.2, 600
_USUAL_SECONDS, _MOST_EFFORT = 8.0, 4
# Restarts in all, without and with higher-order facts, where few find the minimum that carries definitions over.
_USUAL_RESTARTS = (28, 64)
_TINY_STEPS, _TINY_RESTARTS = 200, 8


@dataclass(frozen=True)
class Hyperparameters:
    """The shapes, and the weight of each term of the cost. The defaults are the paper's."""

    matrix_size: int = 4
    columns: int = 4  # of an entity's matrix that are learned; any others stay zero
    start: float = 1.0  # the standard deviation of the first weights
    regularization: float = 0.01
    backward_share: float = 0.0  # the weight of a fact asked backwards; with 0 there are no reverse matrices
    exactness: float = 0.0  # the weight of ‖RA − B‖² on the facts of a relation that has one answer a question
    sharing: float = 0.0  # the weight of the nuclear norm of all the relations, each taken as one row
    distance: bool = True
    vectors: bool = False  # LRE

    @property
    def reverses(self) -> bool:
        return self.backward_share > 0

    def described(self) -> dict[str, Any]:
        score = "distance" if self.distance else "inner_product"
        numbers = {name: value for name, value in vars(self).items() if not isinstance(value, bool)}
        return {"model": "lre" if self.vectors else "mre", "form": "dense", "score": score, "device": "cpu"} | numbers


# Room to spare, which the penalties take back: it finds a graph's exact structure, where the graph has one.
_ROOMY = Hyperparameters(8, 2, start=0.1, regularization=0.1, backward_share=0.05, exactness=1.0, sharing=0.3)
# The paper's shape, too tight to memorise. Definitions need it: a few examples cannot pin down a larger matrix.
_TIGHT = Hyperparameters(start=0.3, regularization=0.2, backward_share=0.002)


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    restarts: int  # on every fact
    folds: int = 0  # how many of the first folds are tried
    fold_restarts: int = 2

    @property
    def all_restarts(self) -> int:
        return self.restarts + self.folds * self.fold_restarts


def wants_dense(graph: Graph, options: TrainOptions) -> bool:
    is_open = options.form is None and options.blocks is None and options.workers == 1
    return is_required(options) or (is_open and is_small(graph))


def is_required(options: TrainOptions) -> bool:
    """Whether the options leave no other form open."""
    return options.preset == "paper" or options.model == "lre" or options.form == "dense"


def is_small(graph: Graph) -> bool:
    return len(graph.facts) <= _SMALL_FACTS and _step_seconds(graph, _ROOMY) <= _SMALL_STEP_SECONDS


def check(graph: Graph, options: TrainOptions) -> None:
    """Raise Unsupported where dense matrices cannot do what the options ask."""
    if options.model == "lre" and len(graph.higher_order):
        raise Unsupported(NO_DEFINITIONS_IN_LRE)
    conflicts = {"form": options.form == "block_diagonal", "blocks": options.blocks not in (None, 1)}
    conflicts["workers"] = options.workers > 1
    if options.preset == "paper":
        conflicts["score"] = options.score == "inner_product"
        conflicts["learning_rate"] = options.learning_rate is not None
        conflicts["restarts"] = options.restarts not in (None, 1)
        reason = 'Preset "paper" is one run of conjugate gradient on dense matrices, with the distance score'
    else:
        reason = "LRE has dense matrices" if options.model == "lre" else "A dense matrix is one block"
    if names := [name for name, conflicting in conflicts.items() if conflicting]:
        raise Unsupported(f"{reason}, which rules out the {' and '.join(names)} given. Leave one or the other out.")


def hyperparameters_for(graph: Graph, options: TrainOptions) -> Hyperparameters:
    distance, vectors = options.score != "inner_product", options.model == "lre"
    if options.preset == "paper":
        usual = Hyperparameters()
    else:
        usual = _ROOMY if distance and is_small(graph) and not _learns_definitions(graph) else _TIGHT
    size = options.matrix_size or (_LRE_SIZES[not is_small(graph)] if vectors else usual.matrix_size)
    columns = min(usual.columns, size) if usual is _ROOMY else size
    return replace(
        usual,
        matrix_size=size,
        columns=1 if vectors else columns,
        regularization=usual.regularization if options.regularization is None else options.regularization,
        distance=distance,
        vectors=vectors,
    )


def _learns_definitions(graph: Graph) -> bool:
    return not inverting(graph)[graph.higher_order[:, 1]].all()


def hyperparameters_of(graph: Graph, chosen: dict[str, Any]) -> Hyperparameters:
    """Those that ``chosen`` describes, for a graph that may have grown since."""
    numbers = {name: chosen[name] for name, value in vars(Hyperparameters()).items() if not isinstance(value, bool)}
    hyper = Hyperparameters(**numbers, distance=chosen["score"] == "distance", vectors=chosen["model"] == "lre")
    # A fact such as (3, plus, +3) makes a relation of an entity, which then needs all its columns.
    return replace(hyper, columns=hyper.matrix_size) if _learns_definitions(graph) else hyper


def schedule_for(graph: Graph, hyper: Hyperparameters, options: TrainOptions, folds: int, seconds: float) -> Schedule:
    """As many restarts as the time buys. They follow from sizes, never from the clock, so results repeat."""
    rate = _RATE if options.learning_rate is None else options.learning_rate
    if not folds:
        return Schedule(options.epochs or _TINY_STEPS, rate, options.restarts or _TINY_RESTARTS)
    # A limit is not a wish to wait: only one of ten times the usual length or more buys more than the usual.
    effort = min(max((options.max_seconds or 0) / (10 * _USUAL_SECONDS), 1), _MOST_EFFORT)
    affordable = (min(effort * _USUAL_SECONDS, seconds / 2) / _STEPS - _SECONDS_PER_STEP) / _step_seconds(graph, hyper)
    total = int(np.clip(affordable, 2, effort * _USUAL_RESTARTS[len(graph.higher_order) > 0]))
    each = 2 if total > 4 else 1
    tried = min(max(2 * total // 7, 1), folds)  # so the folds get a little over half of the restarts, at most
    return Schedule(options.epochs or _STEPS, rate, options.restarts or total - each * tried, tried, each)


def planned_seconds(graph: Graph, hyper: Hyperparameters, schedule: Schedule) -> float:
    return schedule.steps * (_SECONDS_PER_STEP + schedule.all_restarts * _step_seconds(graph, hyper))


def _sizes(graph: Graph, hyper: Hyperparameters) -> tuple[int, int]:
    """For one restart, at most: its logits, and the numbers in its weights, products and higher-order facts."""
    size, directions = hyper.matrix_size, 1 + hyper.reverses
    links, questions = (
        directions * graph.relations,
        directions * min(len(graph.ordinary), graph.relations * graph.entities),
    )
    values = ((links + 1) * graph.entities + questions) * size * hyper.columns + links * size**2
    values += len(graph.higher_order) * (3 + size) * size**2 + bool(hyper.sharing) * graph.relations**2 * size
    return questions * graph.entities, values


def _step_seconds(graph: Graph, hyper: Hyperparameters) -> float:
    return _SECONDS_PER_VALUE * sum(_sizes(graph, hyper))


def estimate_bytes(graph: Graph, options: TrainOptions) -> int:
    """The memory that learning takes, beyond that of the process itself."""
    hyper = hyperparameters_for(graph, options)
    logits, values = _sizes(graph, hyper)
    # The paper preset's float64 takes the room of two restarts.
    restarts = 2 if options.preset == "paper" else schedule_for(graph, hyper, options, 8, np.inf).all_restarts
    stored = graph.entities * hyper.matrix_size * (1 if hyper.vectors else hyper.matrix_size)
    logits = min(restarts * logits, max(LOGITS_AT_ONCE, graph.entities))
    return _BYTES_PER_VALUE * (restarts * (values + stored + len(graph.facts)) + logits)
