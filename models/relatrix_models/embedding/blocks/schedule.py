"""What ``auto`` chooses from a graph's shape and the time allowed. It needs no PyTorch.

A schedule comes from a table of costs and never from the clock, so the same facts and options give the same model.
"""

import math
from dataclasses import dataclass, fields
from itertools import product
from typing import Any, Literal

import numpy as np

from relatrix_models.data.graph import Graph
from relatrix_models.errors import Unsupported
from relatrix_models.links.holdout import MODEST_GRAPH
from relatrix_models.options import TrainOptions

ANSWERS_A_ROW = 16  # see ``batches``
LAST_SHARE = 0.25  # of the epochs, run once the held-out facts are put back

# Seconds on one ordinary core. A schedule counts on two cores.
_STEP, _LOGIT, _UPDATED_WEIGHT, _ROW_WEIGHT = 1e-3, 1.8e-9, 5e-9, 14e-9
_FLOPS = 60e9  # in float32; see ``bfloat16_gain``

_WIDTHS = (384, 256, 128, 64, 32)  # of one member: the number of weights in its matrices
_MOST_WEIGHTS = 1 << 25  # of all the entities, in a usual model
_MANY_FACTS = 25_000
_USUAL_MEMBERS, _MOST_MEMBERS, _FACTS_A_MEMBER = 2, 8, 40_000
_PLANNED_SHARE = 0.7  # of the time, so that a slower machine still finishes
_FULL_SOFTMAX_ENTITIES, _NEGATIVES = 4096, 512

_PROCESS_BYTES = 400_000_000
_COPIES_OF_WEIGHTS = 7  # weights, Adagrad's sums and the average; up to three trials; the result
_COPIES_WHEN_JOINED = 2  # a trial and the result are mapped, but read too often to be left on disk
_BYTES_A_FACT, _BYTES_A_MINED_FACT, _BYTES_FOR_MINING = 300, 16_000, 1_200_000_000


@dataclass(frozen=True)
class Recipe:
    """How one member learns from one batch. A model's ``chosen`` records it, so that training can be continued."""

    matrix_size: int
    blocks: int
    score: Literal["distance", "inner_product"]
    batch_size: int  # in rows
    negatives: int  # entities drawn at random to join a batch's own as candidates; 0 means that all entities compete
    learning_rate: float
    regularizer: Literal["n3", "dura"]
    regularization: float
    dropout: float  # the share of R·A that is zeroed
    relation_prediction: float  # the weight of also asking (A, ?, B)

    @property
    def width(self) -> int:
        return self.matrix_size**2 * self.blocks

    @classmethod
    def from_chosen(cls, chosen: dict[str, Any]) -> "Recipe":
        one_member = chosen | {"blocks": chosen["blocks"] // chosen.get("members", 1)}
        return cls(**{field.name: one_member[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Schedule:
    """*Members* learn apart, each on its own core, and become the diagonal blocks of one model."""

    recipe: Recipe
    members: int
    epochs: float
    folds: int
    step_seconds: float
    hurried: bool  # whether the time allows fewer epochs than even the narrowest model needs


def schedule_for(graph: Graph, options: TrainOptions, folds: int, seconds: float, gain: int = 1) -> Schedule:
    """The widest members that can be trained long enough. Time to spare buys epochs, and then more members."""
    rows = max(int(np.sum(-(-graph.neighbours.fan_sizes // ANSWERS_A_ROW))), 1)
    members = options.workers if options.blocks else _USUAL_MEMBERS
    # In a larger graph, a further fold may cost the matrices neither width nor epochs.
    recipes, modest = _recipes(graph, options), len(graph.facts) < MODEST_GRAPH
    for tried, recipe in [*product([folds], recipes if modest else recipes[:1]), *product([1], recipes)]:
        steps, step_seconds = math.ceil(rows / recipe.batch_size), _step_seconds(graph, recipe, rows, gain)
        affordable = _PLANNED_SHARE * seconds / ((tried * (1 - LAST_SHARE) + LAST_SHARE) * steps * step_seconds)
        # Held-out MRR levels off after about 6,000 steps, 15 to 40 epochs; a crowded graph needs more.
        # A small graph's folds share that time, since what they are for is the other signals' weights.
        usual_epochs = np.clip(6000 / (tried**1.5 if modest else 1) / steps, 15, 40)
        plenty = min(max(usual_epochs, (1000 if recipe.regularizer == "n3" else 200) / steps), 300)
        if affordable >= (options.epochs or (plenty / 3 if modest or tried == 1 else plenty)):
            break
    hurried = bool(affordable < plenty / 3) and not options.epochs
    if not (options.epochs or options.blocks):
        # A wider model makes every question dearer, so only a large graph or a named time limit gets more members.
        room, spare = _MOST_WEIGHTS // max(graph.entities * recipe.width, 1), members * affordable / plenty
        usual = min(spare, len(graph.facts) / _FACTS_A_MEMBER, room, _MOST_MEMBERS / 2)
        wanted = max(usual, min(spare / 2, 2 * room, _MOST_MEMBERS) if options.max_seconds else 0)
        members *= max(int(wanted / members), 1)
    members += -members % options.workers
    return Schedule(recipe, members, options.epochs or min(affordable, plenty), tried, step_seconds, hurried)


def estimate_bytes(graph: Graph, options: TrainOptions) -> int:
    """The peak memory of a process that trains. Raises ``Unsupported`` for options that this form lacks."""
    if (options.restarts or 1) > 1:
        raise Unsupported("restarts applies only to the dense form. Leave it out, or set form to 'dense'.")
    if (options.blocks or 0) % options.workers:
        raise Unsupported("Each worker takes as many blocks as the next, so blocks must be a multiple of workers.")
    recipe = _recipes(graph, options)[0]
    weights = (graph.entities + graph.links + 2 * recipe.batch_size) * recipe.width
    room = (2 if options.max_seconds else 1) * _MOST_WEIGHTS // weights
    members = 1 if options.blocks else min(max(room, _USUAL_MEMBERS), _MOST_MEMBERS)
    weights *= members + -members % options.workers
    copies = max(math.ceil(_COPIES_OF_WEIGHTS / options.workers), _COPIES_WHEN_JOINED)
    mining = min(_BYTES_FOR_MINING, _BYTES_A_MINED_FACT * len(graph.facts)) * options.rules
    return _PROCESS_BYTES + 4 * copies * weights + max(_BYTES_A_FACT * len(graph.facts), mining)


def _recipes(graph: Graph, options: TrainOptions) -> list[Recipe]:
    """From the best and slowest to the quickest."""
    entities, facts, size = max(graph.entities, 1), len(graph.facts), options.matrix_size or 2
    crowded, sampled = graph.is_crowded, entities > _FULL_SOFTMAX_ENTITIES
    widest = _WIDTHS[0 if crowded else 1 if facts > _MANY_FACTS else 2]
    widest = max(min(widest, _MOST_WEIGHTS // (_USUAL_MEMBERS * entities)), _WIDTHS[-1])
    blocks = [max(width // size**2, 1) for width in _WIDTHS if width <= widest]
    blocks = [options.blocks // options.workers] if options.blocks else blocks
    # The fewer facts that an entity has, the less each can be trusted.
    # Without rules the matrices must also remember single facts, as for a symmetric relation, so they get less.
    dura = round((0.17 if options.rules else 0.08) * math.sqrt(entities / max(facts, entities)), 3)
    usual = 0.01 if crowded else dura
    return [
        Recipe(
            matrix_size=size,
            blocks=count,
            score=options.score or "inner_product",
            batch_size=128 if crowded else 512 if facts > _MANY_FACTS else 256,
            negatives=_NEGATIVES * sampled,
            learning_rate=options.learning_rate or (0.2 if crowded else 0.3),
            regularizer="n3" if crowded else "dura",
            regularization=usual if options.regularization is None else options.regularization,
            dropout=0.2 if crowded else 0.1,
            relation_prediction=0.0 if crowded else 0.1,
        )
        for count in blocks
    ]


def _step_seconds(graph: Graph, recipe: Recipe, rows: int, gain: int) -> float:
    batch, rivals = min(recipe.batch_size, rows), float(graph.entities)
    if recipe.negatives:
        drawn = batch * (1 + 2 * len(graph.facts) / rows) + recipe.negatives
        rivals = drawn / (1 + drawn / graph.entities)
    rivals += graph.links
    products = batch * rivals * (6 * recipe.width / (gain * _FLOPS) + _LOGIT)
    return _STEP + products + recipe.width * (rivals * _UPDATED_WEIGHT + batch * _ROW_WEIGHT * recipe.matrix_size / 2)
