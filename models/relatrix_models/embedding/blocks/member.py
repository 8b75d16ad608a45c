"""One member of the ensemble: block-diagonal matrices trained by Adagrad, with their weights averaged over time.

The learning rate is constant and the average is what gets used, so a run gives a good model wherever it is stopped.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.direction import backward_link, forward_link
from relatrix_models.data.graph import Floats, Graph
from relatrix_models.embedding.blocks.batches import Batches
from relatrix_models.embedding.blocks.gradients import Gradients, per_matrix
from relatrix_models.embedding.blocks.schedule import Recipe
from relatrix_models.embedding.devices import pick_precision
from relatrix_models.embedding.mre import Embedding
from relatrix_models.errors import Diverged

_SNAPSHOTS_A_RUN = 48  # taking one passes over every weight, which a step does not
_RECENCY = 3  # snapshot n gets a weight of about n to this power in the average, so the poor early ones fade

# Links start near a multiple of the identity, so that neighbours are alike from the first step.
_INITIAL_ENTITY_NOISE = 0.01
_INITIAL_LINK_NOISE = 0.1
_INITIAL_LINK_IDENTITY = 0.5

_ADAGRAD_EPSILON = 1e-12
_WARM_SQUARES = 4.0  # Adagrad's sums for trained matrices, as a multiple of their uses and the entities' variance

_LARGEST_FACTOR = 1e37  # beyond this, PyTorch refuses to multiply a float32
_LARGEST_WEIGHT = 1e8  # beyond this, a score could overflow float32
_DIVERGED = "Training diverged: its numbers overflowed. Lower learning_rate and regularization, or omit them."


class AdagradTable:
    """Matrices, (count, size, size, blocks), with their sums of squared gradients and their running average."""

    def __init__(self, weights: Tensor) -> None:
        self.weights = weights
        self.squares = torch.full_like(weights, _ADAGRAD_EPSILON)
        self.average = weights.clone()

    def step(self, gradient: Tensor, learning_rate: float, rows: Tensor | None = None) -> None:
        """One step of Adagrad, on all the matrices or only on ``rows``. It may overwrite ``gradient``."""
        if rows is None:
            self.squares.addcmul_(gradient, gradient)
            self.weights.addcmul_(gradient, self.squares.rsqrt(), value=-learning_rate)
        else:
            squares = self.squares.index_select(0, rows).addcmul_(gradient, gradient)
            self.squares.index_copy_(0, rows, squares)
            self.weights.index_add_(0, rows, gradient.mul_(squares.rsqrt_()), alpha=-learning_rate)


class Member:
    """The matrices of every entity, and of every link: each relation, followed by its reverse."""

    def __init__(self, entities: Tensor, links: Tensor, recipe: Recipe, seed: int) -> None:
        if max(recipe.learning_rate, recipe.regularization) > _LARGEST_FACTOR:
            raise Diverged(_DIVERGED)
        self.recipe = recipe
        self.seed = seed
        self.entities = AdagradTable(entities)
        self.links = AdagradTable(links)
        precision = pick_precision(entities.device, recipe.score, recipe.width)
        self._gradients = Gradients(recipe, entities.device, precision, seed)

    @classmethod
    def random(cls, graph: Graph, recipe: Recipe, seed: int, device: torch.device) -> "Member":
        generator = torch.Generator().manual_seed(seed)
        shape = (recipe.matrix_size, recipe.matrix_size, recipe.blocks)
        entities = torch.randn(graph.entities, *shape, generator=generator).mul_(_INITIAL_ENTITY_NOISE)
        links = torch.randn(graph.links, *shape, generator=generator).mul_(_INITIAL_LINK_NOISE)
        links += _INITIAL_LINK_IDENTITY * torch.eye(recipe.matrix_size)[:, :, None]
        return cls(entities.to(device), links.to(device), recipe, seed)

    @classmethod
    def of_embedding(cls, embedding: Embedding, number: int, graph: Graph, recipe: Recipe, seed: int) -> "Member":
        """A copy of one member of a finished model, to be trained further on ``graph``."""
        assert embedding.reverses is not None
        blocks = np.s_[..., number * recipe.blocks : (number + 1) * recipe.blocks]
        links = np.stack([embedding.relations[blocks], embedding.reverses[blocks]], axis=1)
        member = cls(torch.tensor(embedding.entities[blocks]), torch.tensor(links).flatten(0, 1), recipe, seed)
        # From zero sums, Adagrad's first step would move every weight by the whole learning rate.
        squares_a_use = _WARM_SQUARES * member.entities.weights.square().mean()
        member.entities.squares += squares_a_use * per_matrix(torch.tensor(graph.degrees + 1))
        member.links.squares += squares_a_use * per_matrix(torch.tensor(graph.relation_sizes.repeat(2) + 1))
        return member

    @property
    def state(self) -> list[Tensor]:
        """Everything that training changes, for a checkpoint to copy out and back."""
        tables = (self.entities, self.links)
        return [tensor for table in tables for tensor in (table.weights, table.squares, table.average)]

    def train(self, batches: Batches, steps: range, total_steps: int) -> float:
        """Take some of a run's steps, and return the last one's loss."""
        snapshot_every = min(max(total_steps // _SNAPSHOTS_A_RUN, 1), batches.per_epoch)
        for step in steps:
            batch = batches[step]
            candidates = self.entities.weights
            rows = None
            if batch.candidates is not None:
                rows = torch.from_numpy(batch.candidates).to(candidates.device)
                candidates = candidates.index_select(0, rows)
            loss, candidates_grad, links_grad = self._gradients(candidates, self.links.weights, batch)
            self.entities.step(candidates_grad, self.recipe.learning_rate, rows)
            self.links.step(links_grad, self.recipe.learning_rate)

            if (step + 1) % snapshot_every == 0 or step + 1 == total_steps:
                earlier_snapshots = step // snapshot_every
                self.update_average((_RECENCY + 1) / (earlier_snapshots + _RECENCY + 1))
        if not math.isfinite(loss):
            raise Diverged(_DIVERGED)
        return float(loss)

    def update_average(self, share: float) -> None:
        """Move the averages this share of the way to the weights."""
        for table in (self.entities, self.links):
            table.average.lerp_(table.weights, share)


def join_members(members: Sequence[Member]) -> Embedding:
    """The members' averaged weights as the diagonal blocks of one embedding, whose score is the mean of theirs."""
    entities = torch.cat([member.entities.average for member in members], -1).cpu().numpy()
    links = torch.cat([member.links.average for member in members], -1).cpu().numpy()
    squares_are_finite = all(member.entities.squares.sum().isfinite() for member in members)
    if not (squares_are_finite and _is_bounded(entities) and _is_bounded(links)):
        raise Diverged(_DIVERGED)
    relations = np.arange(len(links) // 2)
    return Embedding(
        entities=entities,
        relations=links[forward_link(relations)],
        reverses=links[backward_link(relations)],
        distance=members[0].recipe.score == "distance",
        offsets=np.zeros(len(entities), dtype=np.float32),
        scale=1 / len(members),
    )


def _is_bounded(weights: Floats) -> bool:
    return bool(weights.min(initial=0) > -_LARGEST_WEIGHT and weights.max(initial=0) < _LARGEST_WEIGHT)
