"""Stochastic training of block-diagonal matrices: Adagrad on the rows that a batch touches, with weights averaged.

The learning rate is constant and the average is what gets used, so a run gives a good model wherever it is stopped.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relatrix_models.control import Control, Progress, Tensors
from relatrix_models.data.graph import Triples
from relatrix_models.embedding.blocks.batches import Batches
from relatrix_models.embedding.blocks.gradients import Gradients
from relatrix_models.embedding.blocks.settings import Settings
from relatrix_models.embedding.mre import Embedding
from relatrix_models.errors import Diverged, Unsupported

# Snapshot n gets a weight of about n to this power in the average, so the poor early ones fade.
_RECENCY = 3
_SNAPSHOTS_A_RUN = 48
_LEAST_SQUARES = 1e-12
_LARGEST_FACTOR = 1e37  # beyond this, PyTorch refuses to multiply a float32
_LARGEST_WEIGHT = 1e8  # beyond this, a score could overflow float32
# Links start near a multiple of the identity, so that neighbours are alike from the first step.
_ENTITY_NOISE, _LINK_NOISE, _LINK_IDENTITY = 0.01, 0.1, 0.5
# Adagrad's sums for matrices that are already trained, as a multiple of their uses and the entities' variance.
_WARM_SQUARES = 4.0


def pick_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise Unsupported("device is 'cuda', but PyTorch finds no CUDA device on the worker. Use 'auto' or 'cpu'.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


class Weights:
    """Matrices being trained, (rows, size, size, blocks), with what Adagrad and the average need for each."""

    def __init__(self, start: Tensor) -> None:
        self.values = start
        self.squares = torch.full_like(start, _LEAST_SQUARES)
        self.average = start.clone()

    def descend(self, gradient: Tensor, rate: float, rows: Tensor | None = None) -> None:
        """``gradient`` is for these distinct rows, or for all. It is used up."""
        if rows is None:
            self.squares.addcmul_(gradient, gradient)
            self.values.addcmul_(gradient, self.squares.rsqrt(), value=-rate)
            return
        squares = self.squares.index_select(0, rows).addcmul_(gradient, gradient)
        self.squares.index_copy_(0, rows, squares)
        self.values.index_add_(0, rows, gradient.mul_(squares.rsqrt_()), alpha=-rate)


class Trainer:
    def __init__(self, entities: Tensor, links: Tensor, settings: Settings, seed: int) -> None:
        if max(settings.learning_rate, settings.regularization) > _LARGEST_FACTOR:
            raise _diverged()
        self.entities, self.links = Weights(entities), Weights(links)
        self.steps = 0
        self._snapshots = 0
        self._gradients = Gradients(settings, entities.device, seed)

    @classmethod
    def fresh(cls, entities: int, relations: int, settings: Settings, seed: int, device: torch.device) -> "Trainer":
        generator = torch.Generator().manual_seed(seed)
        size = settings.matrix_size
        matrices = torch.randn(entities, size, size, settings.blocks, generator=generator).mul_(_ENTITY_NOISE)
        links = torch.randn(2 * relations, size, size, settings.blocks, generator=generator).mul_(_LINK_NOISE)
        links += _LINK_IDENTITY * torch.eye(size)[:, :, None]
        return cls(matrices.to(device), links.to(device), settings, seed)

    @property
    def settings(self) -> Settings:
        return self._gradients.settings

    def set_regularization(self, regularization: float) -> None:
        self._gradients.settings = replace(self.settings, regularization=regularization)

    def step(self, batches: Batches) -> float:
        """Learn from the next batch, and give its mean cross-entropy."""
        batch, table, rows = batches[self.steps], self.entities.values, None
        if batch.candidates is not None:
            rows = torch.from_numpy(batch.candidates).to(table.device)
            table = table.index_select(0, rows)
        cross_entropy, of_table, of_links = self._gradients(table, self.links.values, batch)
        if not math.isfinite(loss := float(cross_entropy)):
            raise _diverged()
        self.entities.descend(of_table, self.settings.learning_rate, rows)
        self.links.descend(of_links, self.settings.learning_rate)
        self.steps += 1
        return loss

    def run(self, batches: Batches, end: int, span: int, deadline: float) -> Iterator[float]:
        """Step until step ``end`` or the deadline, but at least once, and yield each loss.

        This is a part of ``span`` steps whose weights are averaged together.
        """
        every = min(max(span // _SNAPSHOTS_A_RUN, 1), batches.per_epoch)
        late = False
        while self.steps < end and not late:
            loss = self.step(batches)
            late = time.monotonic() > deadline
            if late or self.steps == end or self.steps % every == 0:
                for weights in (self.entities, self.links):
                    weights.average.lerp_(weights.values, (_RECENCY + 1) / (self._snapshots + _RECENCY + 1))
                self._snapshots += 1
            yield loss

    def restart_average(self) -> None:
        self._snapshots = 0

    def go_back_to(self, embedding: Embedding) -> None:
        for weights, values in zip((self.entities, self.links), _matrices(embedding), strict=True):
            weights.values.copy_(values)

    def embedding(self) -> Embedding:
        """A copy of the averaged weights."""
        entities, links = (weights.average.cpu().numpy() for weights in (self.entities, self.links))
        bounded = all(np.abs(part).max(initial=0) < _LARGEST_WEIGHT for part in (entities, links))
        if not (bounded and self.entities.squares.sum().isfinite()):
            raise _diverged()
        offsets = np.zeros(len(entities), dtype=np.float32)
        distance = self.settings.score == "distance"
        return Embedding(entities.copy(), links[0::2].copy(), links[1::2].copy(), distance, offsets)

    def to_tensors(self) -> Tensors:
        """A copy of everything that ``restore`` needs to go on exactly from here."""
        return {
            "counts": np.array([self.steps, self._snapshots]),
            "regularization": np.array([self.settings.regularization]),
            **{name: tensor.cpu().numpy().copy() for name, tensor in self._tensors().items()},
        }

    def restore(self, tensors: Tensors) -> None:
        self.steps, self._snapshots = tensors["counts"].tolist()
        self.set_regularization(tensors["regularization"].item())
        for name, tensor in self._tensors().items():
            tensor.copy_(torch.tensor(tensors[name]))

    def _tensors(self) -> dict[str, Tensor]:
        tables = {"entities": self.entities, "links": self.links}
        return {f"{table}.{name}": tensor for table in tables for name, tensor in vars(tables[table]).items()}


def _diverged() -> Diverged:
    return Diverged("Training diverged: its numbers overflowed. Lower learning_rate and regularization, or omit them.")


def _matrices(embedding: Embedding) -> tuple[Tensor, Tensor]:
    """Copies of the entities and the links."""
    if embedding.reverses is None:
        raise Unsupported("Only a model with a matrix for each relation's reverse can be trained further this way.")
    links = torch.stack([torch.tensor(embedding.relations), torch.tensor(embedding.reverses)], dim=1)
    return torch.tensor(embedding.entities), links.flatten(0, 1)


def continue_training(
    embedding: Embedding,
    facts: Triples,
    chosen: dict[str, Any],
    *,
    share: float = 0.2,
    seed: int = 0,
    control: Control | None = None,
    deadline: float = math.inf,
) -> Embedding:
    """Train every matrix of ``embedding`` further on these ordinary facts, on the CPU. Its offsets become zero.

    ``chosen`` is from the fit that made it, and the run is ``share`` as many epochs as that one, but at least one.
    It stops early at ``deadline``, on the clock of ``time.monotonic``.
    """
    if not len(facts):
        return embedding
    entities, links = _matrices(embedding)
    trainer = Trainer(entities, links, Settings.from_chosen(chosen), seed)
    # From zero sums, Adagrad's first step would move every weight by the whole learning rate.
    for weights, ids in ((trainer.entities, facts[:, ::2]), (trainer.links, 2 * facts[:, 1:2] + np.arange(2))):
        uses = torch.from_numpy(np.bincount(ids.ravel(), minlength=len(weights.values)) + 1)
        weights.squares += _WARM_SQUARES * entities.square().mean() * uses.view(-1, 1, 1, 1)
    batches = Batches(facts, len(entities), trainer.settings, seed)
    steps = max(round(share * chosen["epochs"]), 1) * batches.per_epoch
    report = (control or Control()).report
    for loss in trainer.run(batches, steps, steps, deadline):
        report(Progress(trainer.steps / steps, "training", math.ceil(trainer.steps / batches.per_epoch), loss))
    return replace(trainer.embedding(), readings=embedding.readings)
