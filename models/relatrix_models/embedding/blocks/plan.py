"""What ``auto`` chooses from a graph's shape and the time allowed, and what that will cost. It needs no PyTorch."""

import math
from dataclasses import dataclass

from relatrix_models.embedding.blocks import costs
from relatrix_models.embedding.blocks.costs import Shape
from relatrix_models.embedding.blocks.settings import Settings
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions

# Time. Work is planned for a share of max_seconds, so that a slower machine still finishes it.
_PLANNED_SHARE = 0.75
_FACTS_A_SECOND = 450
_LEAST_SECONDS, _MOST_SECONDS = 5.0, 600.0
_DEFAULT_SLACK, _SHORTEST_DEFAULT, _LONGEST_DEFAULT = 8, 64.0, 900.0
_MINING_SHARE, _WEIGHING_SHARE, _VALIDATION_SHARE = 0.08, 0.1, 0.05
_MOST_RULES_SHARE = 0.4

# Width: the number of weights in one matrix.
_WIDTHS = (768, 512, 256, 128, 64, 32)
_USUAL_WIDTH = 256
_CHEAP_WEIGHTS = 1 << 18  # wider than usual only while all the entities hold no more than this
_MOST_WEIGHTS = 1 << 25

# Schedule. Each pair is (epochs, steps), and both must be reached.
_ENOUGH = (10, 150)  # to be worth a width
_ENOUGH_TO_TUNE = (30, 1000)
_PLENTY = (45, 1400)
_FEWEST_EPOCHS_TO_STOP_EARLY, _MOST_EPOCHS = 20, 300
FOLD_SHARE = 0.3  # of the epochs, run after the held-out facts are put back
TRIAL_START, TRIAL_SHARE = 0.25, 0.12  # of the epochs: where other regularisations branch off, and for how long
TRIAL_FACTORS = (0.4, 2.5)
CHECKS = 14

_FULL_SOFTMAX_ENTITIES = 4096
_MANY_ROWS = 10_000
_NEGATIVES = (512, 128)
_DENSE_GRAPH = 0.04  # facts per pair of entities

_HELD_OUT_SHARE = 0.08
_FEWEST_FACTS_TO_HOLD_OUT = 50
_FEWEST_HELD_OUT, _MOST_HELD_OUT, _MOST_VALIDATED = 40, 6000, 2000
_FEWEST_TO_TUNE = 100
_MINING_STEPS_A_FACT, _FEWEST_MINING_STEPS, _MOST_MINING_STEPS = 700, 200_000, 60_000_000

_PROCESS_BYTES = 400_000_000
_COPIES_OF_WEIGHTS = 10  # weights, Adagrad's sums and the average; checkpoints of them; the best so far; the result
_BATCH_COPIES = 16
_BYTES_A_FACT, _BYTES_A_FACT_AT_THE_END = 450, 800  # while rules are mined; while the model is calibrated
_BYTES_A_MINING_STEP = 20


@dataclass(frozen=True)
class Plan:
    settings: Settings
    epochs: float
    stops_early: bool
    tunes: bool  # whether other regularisations are tried
    held_out: int
    validated: int  # how many of those are ranked at each check
    mining_steps: int | None  # None for no rules; 0 to blend counts but no paths
    mining_share: float  # of the time
    weighing_share: float


def default_seconds(entities: int, relations: int, facts: int) -> float:
    """The ``max_seconds`` of a job that names none. It is several times what the plan needs, except on huge graphs."""
    return min(max(_DEFAULT_SLACK * _ample_seconds(facts), _SHORTEST_DEFAULT), _LONGEST_DEFAULT)


def estimate_bytes(entities: int, relations: int, facts: int, options: TrainOptions) -> int:
    """The peak memory of a process that trains. Raises ``Unsupported`` for options that this form lacks."""
    if (options.restarts or 1) > 1:
        raise Unsupported("restarts applies only to the dense form. Leave it out, or set form to 'dense'.")
    shape = Shape(max(entities, 1), relations, facts, 2 * max(facts, 1))
    settings = _choices(shape, options)[0]
    weights = (entities + shape.links) * _COPIES_OF_WEIGHTS + settings.batch_size * _BATCH_COPIES
    mining = _most_mining_steps(facts) * _BYTES_A_MINING_STEP if options.rules else 0
    indexes = max(facts * _BYTES_A_FACT + mining, facts * _BYTES_A_FACT_AT_THE_END)
    return _PROCESS_BYTES + 4 * weights * settings.width + indexes


def plan_for(shape: Shape, options: TrainOptions) -> Plan:
    """The widest model that can be trained long enough in the time. Time beyond what is ample adds nothing."""
    seconds = min(_ample_seconds(shape.facts), _PLANNED_SHARE * (options.max_seconds or math.inf))
    for settings in _choices(shape, options):
        plan = _schedule(shape, options, settings, seconds)
        affordable = _affordable_epochs(shape, settings, seconds, plan.mining_share + plan.weighing_share)
        if affordable >= _epochs(shape, settings, _ENOUGH):
            break
    if options.epochs:  # a short run should not be outweighed by its checks and rules
        needed = max(2 * options.epochs * costs.epoch(shape, settings), _LEAST_SECONDS)
        return _schedule(shape, options, settings, min(seconds, needed))
    return plan


def _ample_seconds(facts: int) -> float:
    return min(max(facts / _FACTS_A_SECOND, _LEAST_SECONDS), _MOST_SECONDS)


def _most_mining_steps(facts: int) -> int:
    return min(max(_MINING_STEPS_A_FACT * facts, _FEWEST_MINING_STEPS), _MOST_MINING_STEPS)


def _choices(shape: Shape, options: TrainOptions) -> list[Settings]:
    """From the best and slowest to the quickest."""
    size = options.matrix_size or 2
    widest = max(min(max(_CHEAP_WEIGHTS // shape.entities, _USUAL_WIDTH), _MOST_WEIGHTS // shape.entities), _WIDTHS[-1])
    blocks = [options.blocks] if options.blocks else [max(width // size**2, 1) for width in _WIDTHS if width <= widest]
    negatives = [0] if shape.entities <= _FULL_SOFTMAX_ENTITIES else []
    negatives += [count for count in _NEGATIVES if shape.entities > 2 * _NEGATIVES[0]]
    dense = shape.facts > _DENSE_GRAPH * shape.entities**2
    # The fewer facts that an entity has, the less each can be trusted.
    # Without rules the matrices must also remember single facts, as for a symmetric relation, so they get less.
    dura = (0.17 if options.rules else 0.08) * math.sqrt(shape.entities / max(shape.facts, shape.entities))
    regularization = 0.01 if dense else round(dura, 3)
    return [
        Settings(
            matrix_size=size,
            blocks=count,
            score=options.score or "inner_product",
            batch_size=_batch_size(shape, drawn, dense),
            negatives=drawn,
            learning_rate=options.learning_rate or (0.2 if dense else 0.3),
            regularizer="n3" if dense else "dura",
            regularization=regularization if options.regularization is None else options.regularization,
            dropout=0.2 if dense else 0.1,
            relation_prediction=0.0 if dense else 0.1,
        )
        for count in blocks
        for drawn in negatives
    ]


def _batch_size(shape: Shape, negatives: int, dense: bool) -> int:
    """A full softmax updates every entity at each step, which a larger batch pays for, given enough steps."""
    if not negatives and shape.rows > _MANY_ROWS:
        return 512
    return 128 if dense else 256


def _epochs(shape: Shape, settings: Settings, wanted: tuple[int, int]) -> float:
    epochs, steps = wanted
    return min(max(epochs, steps // math.ceil(shape.rows / settings.batch_size)), _MOST_EPOCHS)


def _affordable_epochs(shape: Shape, settings: Settings, seconds: float, rules_share: float) -> float:
    spare = seconds * (1 - rules_share - _VALIDATION_SHARE) - costs.preparation(shape, settings.width)
    return max(spare, 0) / costs.epoch(shape, settings)


def _schedule(shape: Shape, options: TrainOptions, settings: Settings, seconds: float) -> Plan:
    weighing = costs.weighing_a_fact(shape, settings.width)
    held_out = max(min(int(_WEIGHING_SHARE * seconds / weighing), _MOST_HELD_OUT), _FEWEST_HELD_OUT)
    held_out = min(held_out, int(_HELD_OUT_SHARE * shape.facts)) if shape.facts >= _FEWEST_FACTS_TO_HOLD_OUT else 0
    validated = int(_VALIDATION_SHARE * seconds / CHECKS / costs.ranking_a_fact(shape, settings.width))
    validated = min(max(validated, _FEWEST_HELD_OUT), held_out, _MOST_VALIDATED)
    steps, mining, weighing = _rules(shape, seconds, held_out, settings.width) if options.rules else (None, 0, 0)

    affordable = _affordable_epochs(shape, settings, seconds, (mining + weighing) / seconds)
    with_trials = 1 + TRIAL_SHARE * len(TRIAL_FACTORS)
    tunes = options.regularization is None and options.epochs is None and validated >= _FEWEST_TO_TUNE
    tunes = tunes and affordable / with_trials >= _epochs(shape, settings, _ENOUGH_TO_TUNE)
    epochs = options.epochs or min(affordable / (with_trials if tunes else 1), _epochs(shape, settings, _PLENTY))
    stops_early = not options.epochs and epochs >= _FEWEST_EPOCHS_TO_STOP_EARLY
    return Plan(settings, epochs, stops_early, tunes, held_out, validated, steps, mining / seconds, weighing / seconds)


def _rules(shape: Shape, seconds: float, held_out: int, width: int) -> tuple[int | None, float, float]:
    """The steps of mining, its seconds, and those of weighing. In a hurry, paths go first and then all the rules."""
    weighing = held_out * costs.weighing_a_fact(shape, width) + costs.fitting_blends(shape, held_out)
    steps = min(int(_MINING_SHARE * seconds / costs.MINING_STEP), _most_mining_steps(shape.facts))
    mining = steps * costs.MINING_STEP + shape.links * costs.MINING_A_LINK + shape.facts * costs.INDEXED_FACT
    if weighing + mining <= _MOST_RULES_SHARE * seconds:
        return steps, mining, weighing
    if weighing <= _MOST_RULES_SHARE * seconds:
        return 0, 0.0, weighing
    return None, 0.0, 0.0
