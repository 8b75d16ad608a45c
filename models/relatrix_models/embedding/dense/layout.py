"""Where each matrix lies in one restart's row of weights: entities, then relations, then any reverses."""

from math import prod

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.graph import Graph
from relatrix_models.embedding.dense.choice import Settings
from relatrix_models.embedding.mre import Embedding


class Layout:
    def __init__(self, graph: Graph, settings: Settings) -> None:
        self._settings, self._relations = settings, graph.relations
        size = settings.matrix_size
        self._entity_shape = (size, settings.columns, graph.entities)
        self._link_shape = (graph.relations * (1 + settings.reverses), size, size)
        self._boundary = prod(self._entity_shape)
        self.width = self._boundary + prod(self._link_shape)

    def split(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Views of the entities, (restarts, size, columns, entities), and links, (restarts, links, size, size)."""
        entities, links = weights[:, : self._boundary], weights[:, self._boundary :]
        return entities.view(len(weights), *self._entity_shape), links.view(len(weights), *self._link_shape)

    def embedding(self, weights: Tensor) -> Embedding:
        """The restarts as diagonal blocks, whose scores are averaged."""
        settings = self._settings
        entities, links = self.split(weights.float())
        unlearned = 0 if settings.vectors else settings.matrix_size - settings.columns
        matrices = links.permute(1, 2, 3, 0).numpy()
        return Embedding(
            np.ascontiguousarray(
                np.pad(entities.permute(3, 1, 2, 0).numpy(), [(0, 0), (0, 0), (0, unlearned), (0, 0)])
            ),
            matrices[: self._relations].copy(),
            matrices[self._relations :].copy() if settings.reverses else None,
            settings.distance,
            np.zeros(entities.shape[3], dtype=np.float32),
            1 / len(weights),
        )

    def weights(self, embedding: Embedding) -> Tensor:
        """(blocks, width): the opposite of ``embedding``."""
        entities = embedding.entities[:, :, : self._settings.columns]
        links = [embedding.relations] + ([] if embedding.reverses is None else [embedding.reverses])
        parts = entities.transpose(3, 1, 2, 0), np.concatenate(links).transpose(3, 0, 1, 2)
        return torch.cat([torch.tensor(part).flatten(1) for part in parts], dim=1)
