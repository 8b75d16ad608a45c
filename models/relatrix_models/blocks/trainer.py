"""Stochastic training of block-diagonal matrices: Adagrad on the rows that a batch touches, with weights averaged.

The learning rate is constant and the average is what gets used, so a run gives a good model wherever it is stopped.
"""

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from relatrix_models.blocks.batches import Batches
from relatrix_models.blocks.gradients import gradients
from relatrix_models.blocks.settings import Settings
from relatrix_models.control import Control, Progress, Tensors
from relatrix_models.errors import Diverged, Unsupported
from relatrix_models.graph import Triples
from relatrix_models.mre import Embedding

# Update n gets a weight of about n to this power in the average, so the poor early weights fade.
_RECENCY = 3
_AVERAGES_AN_EPOCH = 4
_LEAST_SQUARES = 1e-12
# Trained matrices start with Adagrad's sums as if they had been trained this long, so that first steps are gentle.
_WARM_BATCHES = 8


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
        self.settings = settings
        self.entities, self.links = Weights(entities), Weights(links)
        self.steps = 0
        self._averaged = 0
        self._seed = seed
        self._noise = torch.rand(1 << 20)

    @classmethod
    def fresh(cls, entities: int, relations: int, settings: Settings, seed: int, device: torch.device) -> "Trainer":
        generator = torch.Generator().manual_seed(seed)
        size = settings.matrix_size
        shape = (size, size, settings.blocks)
        matrices = torch.randn(entities, *shape, generator=generator).mul_(settings.start)
        links = torch.randn(2 * relations, *shape, generator=generator).mul_(settings.link_start)
        links += settings.identity * torch.eye(size)[:, :, None]
        return cls(matrices.to(device), links.to(device), settings, seed)

    def step(self, batches: Batches) -> float:
        """Learn from the next batch, and give its loss."""
        batch = batches.batch(self.steps)
        rows = None if batch.candidates is None else torch.from_numpy(batch.candidates)
        table = self.entities.values if rows is None else self.entities.values.index_select(0, rows)
        rng = np.random.default_rng([self._seed, 3, self.steps])
        loss, of_table, of_links = gradients(table, self.links.values, batch, self.settings, rng, self._noise)
        if not math.isfinite(loss):
            raise _diverged()
        self.entities.descend(of_table, self.settings.learning_rate, rows)
        self.links.descend(of_links, self.settings.learning_rate)
        self.steps += 1
        if self.steps % max(batches.per_epoch // _AVERAGES_AN_EPOCH, 1) == 0:
            self.update_average()
        return loss

    def update_average(self) -> None:
        for weights in (self.entities, self.links):
            weights.average.lerp_(weights.values, (_RECENCY + 1) / (self._averaged + _RECENCY + 1))
        self._averaged += 1

    def embedding(self) -> Embedding:
        """A copy of the averaged weights."""
        entities, links = (weights.average.cpu().numpy() for weights in (self.entities, self.links))
        if not (np.isfinite(entities).all() and np.isfinite(links).all()):
            raise _diverged()
        offsets = np.zeros(len(entities), dtype=np.float32)
        return Embedding(
            entities.copy(), links[0::2].copy(), links[1::2].copy(), self.settings.score == "distance", offsets
        )


def _diverged() -> Diverged:
    return Diverged("The loss is no longer a finite number. Lower learning_rate, or leave it out.")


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
    """Train every matrix of ``embedding`` further on these ordinary facts."""
    assert embedding.reverses is not None
    settings = Settings.from_chosen(chosen)
    settings = replace(settings, learning_rate=settings.learning_rate / 3)
    links = np.stack([embedding.relations, embedding.reverses], axis=1).reshape(-1, *embedding.relations.shape[1:])
    trainer = Trainer(torch.tensor(embedding.entities), torch.tensor(links), settings, seed)
    batches = Batches(facts, len(embedding.entities), settings, seed)
    steps = math.ceil(share * settings.epochs * batches.per_epoch)
    while trainer.steps < steps and time.monotonic() < deadline:
        loss = trainer.step(batches)
        (control or Control()).report(
            Progress(trainer.steps / steps, "training", trainer.steps // batches.per_epoch, loss)
        )
    trainer.update_average()
    return replace(trainer.embedding(), readings=embedding.readings)
