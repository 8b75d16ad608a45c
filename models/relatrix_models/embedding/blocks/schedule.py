"""The width, hyperparameters and epochs of block-diagonal matrices, and the memory for them. It needs no PyTorch.

All follow from the graph's size and the options, never from the clock. The model is an ensemble: its *members* are
trained apart from different seeds, each on its own core, and become the diagonal blocks of one embedding.
"""

import math
from dataclasses import dataclass, fields
from typing import Any, Literal

import numpy as np

from relatrix_models.data.folds import MODEST_GRAPH
from relatrix_models.data.graph import Graph, Ids
from relatrix_models.errors import Unsupported
from relatrix_models.options import TrainOptions

# A batch is made of *rows*: a question with up to this many of its answers, so that no hub can fill a batch.
ANSWERS_A_ROW = 16

# The *width* of a member is the number of weights in one of its matrices. The widths, like the hyperparameters in
# ``recipe_for``, were chosen on the validation facts of the graphs in docs/benchmarks.md.
_WIDTHS = (384, 256, 128, 64, 32)
_MOST_WEIGHTS = 1 << 25  # of all entities in all members, which is 128 MB; many entities get a smaller width
_MANY_FACTS = 25_000  # from here a graph repays wider matrices and larger batches
_MEMBERS = 2  # a wider model makes every question dearer

# With more entities, a softmax over them all would be most of a step, so it is taken over a sample.
_FULL_SOFTMAX_ENTITIES = 4096
_NEGATIVES = 512

# Validation MRR levels off after about 6,000 steps, or 15 to 40 epochs.
_USUAL_STEPS = 6000
_USUAL_EPOCHS = (15, 40)
# An epoch of a small graph is only a few steps, so it needs more epochs. N3 converges more slowly than DURA.
_FEWEST_STEPS = {"n3": 1000, "dura": 200}
_MOST_EPOCHS = 300
# From about a million facts, epochs fall so that the steps stay at this many, until too few would be left.
_MOST_STEPS = 40_000
_FEWEST_EPOCHS = 7

# Measured peaks of memory.
_PROCESS_BYTES = 400_000_000
_COPIES_OF_WEIGHTS = 7  # the weights, Adagrad's sums and the average; up to three folds' embeddings; the result
_COPIES_WHEN_SHARED = 2  # a fold's embedding and the result are mapped, but read too often to be left on disk
_BYTES_A_FACT = 300
_MINING_BYTES_A_FACT = 16_000
_MOST_MINING_BYTES = 1_200_000_000


@dataclass(frozen=True)
class Recipe:
    """The hyperparameters of one member. A model's ``chosen`` records them, so that it can be trained further."""

    matrix_size: int  # the side of a block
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
        """From a model's ``chosen``, whose ``blocks`` are those of all members together."""
        one_member = chosen | {"blocks": chosen["blocks"] // chosen.get("members", 1)}
        return cls(**{field.name: one_member[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class BlockSchedule:
    recipe: Recipe
    members: int  # on all workers together
    epochs: float


def schedule_for(graph: Graph, options: TrainOptions, folds: int) -> BlockSchedule:
    """The schedule for a graph that has so many ``folds``, with whatever the options set."""
    recipe = recipe_for(graph, options)
    return BlockSchedule(recipe, _count_members(options), options.epochs or _count_epochs(graph, recipe, folds))


def recipe_for(graph: Graph, options: TrainOptions) -> Recipe:
    """The defaults for this graph, with whatever the options set. A crowded graph overfits sooner, and has its own."""
    size = options.matrix_size or 2
    blocks = options.blocks // options.workers if options.blocks else max(_width_for(graph) // size**2, 1)
    crowded = graph.is_crowded
    usual_batch_size = 512 if len(graph.facts) > _MANY_FACTS else 256
    regularization = 0.01 if crowded else _dura_weight(graph, options)
    return Recipe(
        matrix_size=size,
        blocks=blocks,
        score=options.score or "inner_product",
        batch_size=128 if crowded else usual_batch_size,
        negatives=_NEGATIVES if graph.entities > _FULL_SOFTMAX_ENTITIES else 0,
        learning_rate=options.learning_rate or (0.2 if crowded else 0.3),
        regularizer="n3" if crowded else "dura",
        regularization=regularization if options.regularization is None else options.regularization,
        dropout=0.2 if crowded else 0.1,
        relation_prediction=0.0 if crowded else 0.1,
    )


def rows_for(answer_counts: Ids, answers_a_row: int = ANSWERS_A_ROW) -> Ids:
    """How many rows each question takes, given how many answers it has."""
    return (answer_counts + answers_a_row - 1) // answers_a_row


def _width_for(graph: Graph) -> int:
    if graph.is_crowded:
        wanted = _WIDTHS[0]
    elif len(graph.facts) > _MANY_FACTS:
        wanted = _WIDTHS[1]
    else:
        wanted = _WIDTHS[2]
    room = _MOST_WEIGHTS // (_MEMBERS * max(graph.entities, 1))
    return max((width for width in _WIDTHS if width <= min(wanted, room)), default=_WIDTHS[-1])


def _dura_weight(graph: Graph, options: TrainOptions) -> float:
    """The fewer facts that an entity has, the less each can be trusted.

    Without rules the matrices must also remember single facts, as for a symmetric relation, so they get less.
    """
    entities = max(graph.entities, 1)
    entities_a_fact = entities / max(len(graph.facts), entities)
    return round((0.17 if options.rules else 0.08) * math.sqrt(entities_a_fact), 3)


def _count_members(options: TrainOptions) -> int:
    """As many on each worker as on the next. Where the options set the blocks, each worker has one."""
    if options.blocks:
        return options.workers
    return math.ceil(_MEMBERS / options.workers) * options.workers


def _count_epochs(graph: Graph, recipe: Recipe, folds: int) -> float:
    rows = max(int(rows_for(graph.neighbours.answer_counts).sum()), 1)
    steps_an_epoch = math.ceil(rows / recipe.batch_size)
    steps: float = _USUAL_STEPS
    if len(graph.facts) < MODEST_GRAPH:
        # A small graph's folds share the steps, since what they are for is the weights of the other signals.
        steps /= max(folds, 1) ** 1.5
    epochs = float(np.clip(steps / steps_an_epoch, *_USUAL_EPOCHS))
    epochs = max(epochs, _FEWEST_STEPS[recipe.regularizer] / steps_an_epoch)
    most_epochs = float(np.clip(_MOST_STEPS / steps_an_epoch, _FEWEST_EPOCHS, _MOST_EPOCHS))
    return min(epochs, most_epochs)


def check_block_options(options: TrainOptions) -> None:
    """Raise ``Unsupported`` where block-diagonal matrices cannot do what the options ask."""
    if (options.restarts or 1) > 1:
        raise Unsupported("restarts applies only to the dense form. Leave it out, or set form to 'dense'.")
    if (options.blocks or 0) % options.workers:
        raise Unsupported("Each worker takes as many blocks as the next, so blocks must be a multiple of workers.")


def estimate_bytes(graph: Graph, options: TrainOptions) -> int:
    """The peak memory of a process that trains these matrices, and then mines rules."""
    recipe = recipe_for(graph, options)
    matrices = graph.entities + graph.links + 2 * recipe.batch_size
    weight_bytes = 4 * matrices * recipe.width * _count_members(options)
    copies = max(math.ceil(_COPIES_OF_WEIGHTS / options.workers), _COPIES_WHEN_SHARED)
    mining_bytes = min(_MINING_BYTES_A_FACT * len(graph.facts), _MOST_MINING_BYTES) if options.rules else 0
    return _PROCESS_BYTES + copies * weight_bytes + max(_BYTES_A_FACT * len(graph.facts), mining_bytes)
