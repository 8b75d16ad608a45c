"""When a graph gets dense matrices, and with which settings. All from the graph's shape, and without PyTorch."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.graph import Graph, Mask
from relatrix_models.embedding.definitions import NO_DEFINITIONS_IN_LRE
from relatrix_models.embedding.dense.inverses import inverting
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions

LOGITS_AT_ONCE = 1 << 21
FOLDS = 8
FEWEST_TO_HOLD_OUT = 24  # ordinary facts

_SMALL_FACTS = 2_500
_SMALL_STEP_SECONDS = 8e-4  # for one restart; beyond it, too few fit the budget to find a good minimum
_BUDGET_SECONDS = 5.0
_SHARE_OF_LIMIT = 0.5
_LRE_SIZES = (8, 16)  # on small graphs, and on others
_RATE = 0.2
_STEPS, _TINY_STEPS, _FEWEST_STEPS = 600, 200, 100
# Restarts on every fact, folds tried, and restarts in each fold: the first of these that fits the budget is run.
# The first is for graphs with higher-order facts, where few restarts find the minimum that carries definitions over.
_EFFORTS = ((48, 4, 2), (12, FOLDS, 2), (8, 4, 2), (6, 2, 2), (4, 1, 2), (1, 1, 1))
_TINY_RESTARTS = 8

# The cost of a step, as measured on one core.
_SECONDS_PER_STEP, _SECONDS_PER_LOGIT, _SECONDS_PER_VALUE = 4e-4, 3e-9, 3e-9
_SECONDS_PER_PAIR = 4e-8  # of relations, in the nuclear norm
_BYTES_PER_VALUE = 32  # in float32, with its gradient, Adam's state and working copies


@dataclass(frozen=True)
class Settings:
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
        return {"model": "lre" if self.vectors else "mre", "form": "dense", "score": score, **numbers}


# Room to spare, which the penalties take back: it finds a graph's exact structure, where the graph has one.
_ROOMY = Settings(8, 2, start=0.1, regularization=0.1, backward_share=0.05, exactness=1.0, sharing=0.3)
# The paper's shape, too tight to memorise. Definitions need it: a few examples cannot pin down a larger matrix.
_TIGHT = Settings(start=0.3, regularization=0.2, backward_share=0.002)


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    restarts: int
    folds: int  # each holds out one in FOLDS of the ordinary facts
    fold_restarts: int


def wants_dense(graph: Graph, options: TrainOptions) -> bool:
    return is_required(options) or (options.form is None and options.blocks is None and is_small(graph))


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
    if options.preset == "paper":
        conflicts["score"] = options.score == "inner_product"
        conflicts["learning_rate"] = options.learning_rate is not None
        conflicts["restarts"] = options.restarts not in (None, 1)
        reason = 'Preset "paper" is one run of conjugate gradient on dense matrices, with the distance score'
    else:
        reason = "LRE has dense matrices" if options.model == "lre" else "A dense matrix is one block"
    if names := [name for name, conflicting in conflicts.items() if conflicting]:
        raise Unsupported(f"{reason}, which rules out the {' and '.join(names)} given. Leave one or the other out.")


def settings_for(graph: Graph, options: TrainOptions) -> Settings:
    distance, vectors = options.score != "inner_product", options.model == "lre"
    if options.preset == "paper":
        usual = Settings()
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


def settings_to_continue(graph: Graph, chosen: dict[str, Any]) -> Settings:
    """The settings that ``chosen`` describes, for a graph that may have grown since."""
    numbers = {name: chosen[name] for name, value in vars(Settings()).items() if not isinstance(value, bool)}
    settings = Settings(**numbers, distance=chosen["score"] == "distance", vectors=chosen["model"] == "lre")
    # A fact such as (3, plus, +3) makes a relation of an entity, which then needs all its columns.
    return replace(settings, columns=settings.matrix_size) if _learns_definitions(graph) else settings


def schedule_for(graph: Graph, settings: Settings, options: TrainOptions) -> Schedule:
    rate = _RATE if options.learning_rate is None else options.learning_rate
    if len(graph.ordinary) < FEWEST_TO_HOLD_OUT:
        return Schedule(options.epochs or _TINY_STEPS, rate, options.restarts or _TINY_RESTARTS, 0, 0)
    allowed = np.inf if options.max_seconds is None else _SHARE_OF_LIMIT * options.max_seconds
    for restarts, folds, fold_restarts in _EFFORTS[0 if len(graph.higher_order) else 1 :]:
        schedule = Schedule(_STEPS, rate, options.restarts or restarts, folds, fold_restarts)
        if (seconds := planned_seconds(graph, settings, schedule)) <= min(allowed, _BUDGET_SECONDS):
            break
    return replace(schedule, steps=options.epochs or int(np.clip(_STEPS * allowed / seconds, _FEWEST_STEPS, _STEPS)))


def planned_seconds(graph: Graph, settings: Settings, schedule: Schedule) -> float:
    restarts = schedule.restarts + schedule.folds * schedule.fold_restarts
    return schedule.steps * (_SECONDS_PER_STEP + restarts * _step_seconds(graph, settings))


def held_out_folds(graph: Graph, folds: int, random: np.random.Generator) -> Mask:
    """(folds, ordinary facts): which facts each fold holds out."""
    return np.asarray(random.permutation(len(graph.ordinary)) % FOLDS == np.arange(folds)[:, None])


def _questions(graph: Graph, settings: Settings) -> int:
    """At most this many distinct questions are asked."""
    return (1 + settings.reverses) * min(len(graph.ordinary), graph.relations * graph.entities)


def _values(graph: Graph, settings: Settings) -> int:
    """How many numbers one restart's weights, products and higher-order facts take."""
    size, directions = settings.matrix_size, 1 + settings.reverses
    products = (directions * graph.relations + 1) * graph.entities + _questions(graph, settings)
    return products * size * settings.columns + (directions * graph.relations + 6 * len(graph.higher_order)) * size**2


def _step_seconds(graph: Graph, settings: Settings) -> float:
    logits = _questions(graph, settings) * graph.entities
    pairs = graph.relations**2 if settings.sharing else 0
    return _SECONDS_PER_LOGIT * logits + _SECONDS_PER_VALUE * _values(graph, settings) + _SECONDS_PER_PAIR * pairs


def estimate_bytes(graph: Graph, options: TrainOptions) -> int:
    """The memory that learning takes, beyond that of the process itself."""
    settings = settings_for(graph, options)
    schedule = schedule_for(graph, settings, options)
    # The paper preset's float64 takes the room of two restarts.
    restarts = 2 if options.preset == "paper" else schedule.restarts + schedule.folds * schedule.fold_restarts
    logits = min(restarts * _questions(graph, settings) * graph.entities, max(LOGITS_AT_ONCE, graph.entities))
    stored = graph.entities * settings.matrix_size * (1 if settings.vectors else settings.matrix_size)
    return _BYTES_PER_VALUE * (restarts * (_values(graph, settings) + stored + len(graph.facts)) + logits)
