"""Stochastic training of block-diagonal matrices: Adagrad on the rows that a batch touches, with weights averaged.

The learning rate is constant and the average is what gets used, so a run gives a good model wherever it is stopped.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.blocks.batches import Batches
from relatrix_models.embedding.blocks.gradients import Gradients
from relatrix_models.embedding.blocks.schedule import Recipe
from relatrix_models.embedding.mre import Embedding
from relatrix_models.errors import Diverged, Unsupported

_RECENCY = 3  # snapshot n gets a weight of about n to this power in the average, so the poor early ones fade
_SNAPSHOTS_A_RUN = 48
_LEAST_FOR_BFLOAT16 = 32  # weights in a matrix; the product of narrower ones is too small a part of a step
_LARGEST_FACTOR = 1e37  # beyond this, PyTorch refuses to multiply a float32
_LARGEST_WEIGHT = 1e8  # beyond this, a score could overflow float32
# Links start near a multiple of the identity, so that neighbours are alike from the first step.
_ENTITY_NOISE, _LINK_NOISE, _LINK_IDENTITY = 0.01, 0.1, 0.5
_WARM_SQUARES = 4.0  # Adagrad's sums for trained matrices, as a multiple of their uses and the entities' variance
_DIVERGED = "Training diverged: its numbers overflowed. Lower learning_rate and regularization, or omit them."


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise Unsupported("device is 'cuda', but PyTorch finds no CUDA device on the worker. Use 'auto' or 'cpu'.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def bfloat16_gain(device: torch.device, score: str | None) -> int:
    """How many times as fast the large products are in bfloat16. A distance would lose too much to its rounding."""
    has = torch.cpu.get_capabilities() if device.type == "cpu" and score != "distance" else {}
    return 5 if has.get("amx_bf16") else 2 if has.get("avx512_bf16") else 1


def pick_precision(device: torch.device, score: str | None, width: int) -> torch.dtype:
    return torch.bfloat16 if width >= _LEAST_FOR_BFLOAT16 and bfloat16_gain(device, score) > 1 else torch.float32


class Member:
    """One run's matrices: a table of entities and one of links, each (rows, size, size, blocks)."""

    def __init__(self, entities: Tensor, links: Tensor, recipe: Recipe, seed: int) -> None:
        if max(recipe.learning_rate, recipe.regularization) > _LARGEST_FACTOR:
            raise Diverged(_DIVERGED)
        self.recipe, self.seed = recipe, seed
        self.values = entities, links
        self.squares = tuple(torch.full_like(table, 1e-12) for table in self.values)
        self.averages = tuple(table.clone() for table in self.values)
        precision = pick_precision(entities.device, recipe.score, recipe.width)
        self._gradients = Gradients(recipe, entities.device, precision, seed)

    @classmethod
    def fresh(cls, graph: Graph, recipe: Recipe, seed: int, device: torch.device) -> "Member":
        generator, shape = torch.Generator().manual_seed(seed), (recipe.matrix_size, recipe.matrix_size, recipe.blocks)
        entities = torch.randn(graph.entities, *shape, generator=generator).mul_(_ENTITY_NOISE)
        links = torch.randn(graph.links, *shape, generator=generator).mul_(_LINK_NOISE)
        links += _LINK_IDENTITY * torch.eye(recipe.matrix_size)[:, :, None]
        return cls(entities.to(device), links.to(device), recipe, seed)

    @classmethod
    def trained(cls, graph: Graph, recipe: Recipe, seed: int, embedding: Embedding, number: int) -> "Member":
        """One member of a finished model, to be trained further."""
        assert embedding.reverses is not None
        own = np.s_[..., number * recipe.blocks : (number + 1) * recipe.blocks]
        links = np.stack([embedding.relations[own], embedding.reverses[own]], axis=1)
        member = cls(torch.tensor(embedding.entities[own]), torch.tensor(links).flatten(0, 1), recipe, seed)
        # From zero sums, Adagrad's first step would move every weight by the whole learning rate.
        for squares, uses in zip(member.squares, (graph.degrees, graph.relation_sizes.repeat(2)), strict=True):
            squares += _WARM_SQUARES * member.values[0].square().mean() * torch.tensor(uses + 1).view(-1, 1, 1, 1)
        return member

    def run(self, batches: Batches, steps: range, total: int) -> float:
        """Take some of the ``total`` steps whose weights are averaged together, and give the last one's loss."""
        every = min(max(total // _SNAPSHOTS_A_RUN, 1), batches.per_epoch)
        for step in steps:
            batch = batches[step]
            rows = None if batch.candidates is None else torch.from_numpy(batch.candidates).to(self.values[0].device)
            table = self.values[0] if rows is None else self.values[0].index_select(0, rows)
            loss, of_table, of_links = self._gradients(table, self.values[1], batch)
            self._descend(0, of_table, rows)
            self._descend(1, of_links, None)
            if (step + 1) % every == 0 or step + 1 == total:
                self.average((_RECENCY + 1) / (step // every + _RECENCY + 1))
        if not math.isfinite(loss):
            raise Diverged(_DIVERGED)
        return float(loss)

    def average(self, share: float) -> None:
        for average, values in zip(self.averages, self.values, strict=True):
            average.lerp_(values, share)

    def _descend(self, table: int, gradient: Tensor, rows: Tensor | None) -> None:
        values, squares, rate = self.values[table], self.squares[table], self.recipe.learning_rate
        if rows is None:
            values.addcmul_(gradient, squares.addcmul_(gradient, gradient).rsqrt(), value=-rate)
        else:
            own = squares.index_select(0, rows).addcmul_(gradient, gradient)
            squares.index_copy_(0, rows, own)
            values.index_add_(0, rows, gradient.mul_(own.rsqrt_()), alpha=-rate)


def joined(members: Sequence[Member]) -> Embedding:
    """The members' averaged weights as the diagonal blocks of one model, whose score is the mean of theirs."""
    entities, links = (torch.cat([one.averages[table] for one in members], -1).cpu().numpy() for table in (0, 1))
    bounded = all(max(part.max(initial=0), -part.min(initial=0)) < _LARGEST_WEIGHT for part in (entities, links))
    if not (bounded and all(one.squares[0].sum().isfinite() for one in members)):
        raise Diverged(_DIVERGED)
    distance, offsets = members[0].recipe.score == "distance", np.zeros(len(entities), dtype=np.float32)
    return Embedding(entities, links[0::2].copy(), links[1::2].copy(), distance, offsets, 1 / len(members))
