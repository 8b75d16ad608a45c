"""When a graph gets dense matrices, and with which settings. All from the graph's shape, and without PyTorch."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.errors import Unsupported
from relatrix_models.graph import Graph, Mask
from relatrix_models.options import TrainOptions

LOGITS_AT_ONCE = 1 << 21
PAPER_SIZE, PAPER_DECAY = 4, 0.01
FEWEST_TO_HOLD_OUT = 24  # ordinary facts

_SMALL_FACTS = 2_500
_SMALL_STEP_SECONDS = 6e-4  # beyond this, too few restarts fit the budget to find a good minimum
_BUDGET_SECONDS = 5.0
_SHARE_OF_LIMIT = 0.6
_LRE_SIZES = (6, 16)  # on small graphs, and on others
_DECAY, _RATE, _BACKWARD_SHARE = 0.1, 0.2, 0.1
_STEPS, _TINY_STEPS, _FEWEST_STEPS = 600, 200, 100
_FOLDS = 8
# Restarts on every fact, folds tried, and restarts in each fold: the first of these that fits the budget is run.
_EFFORTS = ((24, _FOLDS, 3), (16, _FOLDS, 2), (10, 4, 2), (6, 2, 2), (3, 1, 2), (1, 1, 1))
_TINY_RESTARTS = 8

# The cost of a step, as measured on one core.
_SECONDS_PER_STEP, _SECONDS_PER_LOGIT, _SECONDS_PER_VALUE = 2.5e-4, 3e-9, 3e-9


@dataclass(frozen=True)
class Settings:
    size: int
    columns: int  # 1 in LRE
    distance: bool
    decay: float
    backward_share: float  # the weight of a fact asked backwards; with 0 there are no reverse matrices

    @property
    def reverses(self) -> bool:
        return self.backward_share > 0


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    restarts: int
    folds: int  # each holds out an eighth of the ordinary facts
    fold_restarts: int


def wants_dense(graph: Graph, options: TrainOptions) -> bool:
    return is_required(options) or (options.form is None and options.blocks is None and is_small(graph))


def is_required(options: TrainOptions) -> bool:
    """Whether the options leave no other form open."""
    return options.preset == "paper" or options.model == "lre" or options.form == "dense"


def is_small(graph: Graph) -> bool:
    usual = Settings(PAPER_SIZE, PAPER_SIZE, True, _DECAY, _BACKWARD_SHARE)
    if not len(graph.ordinary):
        return True
    return len(graph.facts) <= _SMALL_FACTS and _step_seconds(graph, usual) <= _SMALL_STEP_SECONDS


def check(graph: Graph, options: TrainOptions) -> None:
    """Raise Unsupported where dense matrices cannot do what the options ask."""
    if options.model == "lre" and len(graph.higher_order):
        raise Unsupported(
            "LRE cannot learn higher-order facts: its entities are vectors and its relations are matrices, so a "
            'relation cannot stand in for an entity. Use model "mre", or remove the facts about relations.'
        )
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
    paper, lre = options.preset == "paper", options.model == "lre"
    size = options.matrix_size or (_LRE_SIZES[not is_small(graph)] if lre else PAPER_SIZE)
    decay = (PAPER_DECAY if paper else _DECAY) if options.regularization is None else options.regularization
    return Settings(size, 1 if lre else size, options.score != "inner_product", decay, 0 if paper else _BACKWARD_SHARE)


def schedule_for(graph: Graph, options: TrainOptions) -> Schedule:
    rate = _RATE if options.learning_rate is None else options.learning_rate
    if len(graph.ordinary) < FEWEST_TO_HOLD_OUT:
        return Schedule(options.epochs or _TINY_STEPS, rate, options.restarts or _TINY_RESTARTS, 0, 0)
    step_seconds = _step_seconds(graph, settings_for(graph, options))
    allowed = np.inf if options.max_seconds is None else _SHARE_OF_LIMIT * options.max_seconds
    for restarts, folds, fold_restarts in _EFFORTS:
        seconds = _SECONDS_PER_STEP + step_seconds * (restarts + folds * fold_restarts)
        if seconds * _STEPS <= min(allowed, _BUDGET_SECONDS):
            break
    steps = options.epochs or int(np.clip(allowed / seconds, _FEWEST_STEPS, _STEPS))
    return Schedule(steps, rate, options.restarts or restarts, folds, fold_restarts)


def held_out_folds(graph: Graph, folds: int, random: np.random.Generator) -> Mask:
    """(folds, ordinary facts): which facts each fold holds out."""
    return np.asarray(random.permutation(len(graph.ordinary)) % _FOLDS == np.arange(folds)[:, None])


def _questions(graph: Graph, settings: Settings) -> int:
    """At most this many distinct questions are asked."""
    return (1 + settings.reverses) * min(len(graph.ordinary), graph.relations * graph.entities)


def _values(graph: Graph, settings: Settings) -> int:
    """How many numbers one restart's weights, products and higher-order facts take."""
    links, entity = (1 + settings.reverses) * graph.relations, settings.size * settings.columns
    products = (links + 1) * graph.entities * entity + links * settings.size**2
    return products + _questions(graph, settings) * entity + 2 * len(graph.higher_order) * settings.size**3


def _step_seconds(graph: Graph, settings: Settings) -> float:
    logits = _questions(graph, settings) * graph.entities
    return _SECONDS_PER_LOGIT * logits + _SECONDS_PER_VALUE * _values(graph, settings)


def estimate_bytes(graph: Graph, options: TrainOptions) -> int:
    """The memory that learning takes, beyond that of the process itself."""
    settings, schedule = settings_for(graph, options), schedule_for(graph, options)
    restarts = 2 if options.preset == "paper" else schedule.restarts + schedule.folds * schedule.fold_restarts
    logits = min(restarts * _questions(graph, settings) * graph.entities, max(LOGITS_AT_ONCE, graph.entities))
    copies, float_bytes = 8, 4  # the paper preset's float64 counts as two restarts above
    return copies * float_bytes * (restarts * (_values(graph, settings) + len(graph.facts)) + logits)
