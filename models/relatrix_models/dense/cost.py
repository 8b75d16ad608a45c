"""Equations 1 and 2 with weight decay, and their gradient, for many restarts at once.

Shapes: K restarts, N entities, Q questions, and D values in an entity's matrix. The gradient is written out because
these tensors are so small that recording a graph for autograd would cost more than the arithmetic.
"""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor

from relatrix_models.definitions import Equations, Reading, oriented
from relatrix_models.dense.choice import LOGITS_AT_ONCE, Settings
from relatrix_models.graph import Floats, Graph, Mask, as_questions
from relatrix_models.mre import Embedding


class Layout:
    """Where each matrix lies in one restart's row of weights: entities, then relations, then any reverses."""

    def __init__(self, graph: Graph, settings: Settings) -> None:
        self._settings, self._relations = settings, graph.relations
        self._entity_shape = (settings.size, settings.columns, graph.entities)
        self._link_shape = (graph.relations * (1 + settings.reverses), settings.size, settings.size)
        self._boundary = int(np.prod(self._entity_shape))
        self.width = self._boundary + int(np.prod(self._link_shape))

    def split(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Views of the entities, (K, size, columns, N), and of relations and reverses, (K, links, size, size)."""
        entities, links = weights[:, : self._boundary], weights[:, self._boundary :]
        return entities.unflatten(1, self._entity_shape), links.unflatten(1, self._link_shape)

    def embedding(self, weights: Tensor, readings: Mapping[int, int]) -> Embedding:
        """The restarts as diagonal blocks, whose scores are averaged."""
        entities, links = self.split(weights.float())
        matrices = links.permute(1, 2, 3, 0).numpy()
        return Embedding(
            entities.permute(3, 1, 2, 0).numpy().copy(),
            matrices[: self._relations].copy(),
            matrices[self._relations :].copy() if self._settings.reverses else None,
            self._settings.distance,
            np.zeros(entities.shape[3], dtype=np.float32),
            1 / len(weights),
            dict(readings),
        )

    def weights(self, embedding: Embedding) -> Tensor:
        """(blocks, width): the opposite of ``embedding``."""
        links = [embedding.relations] + ([] if embedding.reverses is None else [embedding.reverses])
        parts = embedding.entities.transpose(3, 1, 2, 0), np.concatenate(links).transpose(3, 0, 1, 2)
        return torch.cat([torch.tensor(part).flatten(1) for part in parts], dim=1)


class Cost:
    """Restart k learns from the ordinary facts in ``seen[k]``, and from every higher-order fact."""

    def __init__(
        self, graph: Graph, settings: Settings, seen: Mask, readings: Mapping[int, int], dtype: torch.dtype
    ) -> None:
        self.layout = Layout(graph, settings)
        self._settings, self._dtype = settings, dtype
        # What concerns a reverse counts for less, so that it shapes the entities less.
        shares = np.repeat([1.0, settings.backward_share][: 1 + settings.reverses], graph.relations)
        self._index_questions(graph, seen, shares.astype(np.float32))
        self._index_equations(graph, readings, shares.astype(np.float32))
        self._decay = torch.full((1, self.layout.width), settings.decay, dtype=dtype)
        self.layout.split(self._decay)[1].mul_(torch.tensor(shares)[:, None, None])
        self.prior = torch.zeros_like(self._decay)  # what the weights decay towards
        for relation, reading in readings.items():
            if reading & Reading.SWAPPED:
                self.layout.split(self.prior)[1][:, relation :: graph.relations] = torch.eye(settings.size)

    def _index_questions(self, graph: Graph, seen: Mask, shares: Floats) -> None:
        directions, count = 1 + self._settings.reverses, graph.entities
        anchors, links, answers = (part[: directions * seen.shape[1]] for part in as_questions(graph.ordinary))
        matrices = (links >> 1) + graph.relations * (links & 1)
        keys, questions = np.unique(matrices * count + anchors, return_inverse=True)
        weights = torch.tensor(np.tile(seen, directions) * shares[matrices], dtype=self._dtype)
        values = self._settings.size * self._settings.columns
        at_once = max(1, LOGITS_AT_ONCE // max(len(seen) * count, 1))
        self._batches: list[tuple[Tensor, Tensor, Tensor, Tensor]] = []
        for first in range(0, len(keys), at_once):
            part = keys[first : first + at_once]
            inside = np.flatnonzero((first <= questions) & (questions < first + at_once))
            columns = torch.tensor(questions[inside] - first)
            products = (part // count * values + np.arange(values)[:, None]) * count + part % count
            totals = torch.zeros(len(seen), len(part), dtype=self._dtype).index_add_(1, columns, weights[:, inside])
            logits = torch.tensor(answers[inside]) * len(part) + columns
            self._batches.append((torch.tensor(products).flatten(), logits, weights[:, inside], totals[:, None]))

    def _index_equations(self, graph: Graph, readings: Mapping[int, int], shares: Floats) -> None:
        self._equations: tuple[Tensor, Tensor] | None = None
        if not len(graph.higher_order):
            return
        equations = Equations.of(graph, graph.higher_order, readings, self._settings.reverses)
        entities, links = self.layout.split(torch.arange(self.layout.width)[None])
        places = torch.cat([entities.permute(3, 1, 2, 0), links.permute(1, 2, 3, 0)]).numpy()
        sides = [
            places[equations.operators],
            oriented(places[equations.sources], equations.source_transposed),
            oriented(places[equations.targets], equations.target_transposed),
        ]
        weights = torch.tensor(shares[equations.operators - graph.entities], dtype=self._dtype)
        self._equations = torch.tensor(np.stack(sides)).flatten(), weights[:, None, None, None]

    def __call__(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each restart's cost, (K,), and its gradient, (K, width)."""
        excess = weights - self.prior
        gradient = 2 * self._decay * excess
        cost = (gradient * excess).sum(dim=1) / 2
        if self._batches:
            cost += self._equation_1(weights, gradient)
        if self._equations is not None:
            cost += self._equation_2(weights, gradient, *self._equations)
        return cost, gradient

    def _equation_1(self, weights: Tensor, gradient: Tensor) -> Tensor:
        entities, links = (part.contiguous() for part in self.layout.split(weights))
        entity_gradient, link_gradient = self.layout.split(gradient)
        candidates = entities.flatten(1, 2)  # (K, D, N)
        products = torch.bmm(links.flatten(1, 2), entities.flatten(2))  # R·A for every R and A
        # Equation 3. The inner-product score keeps its first term alone.
        slope, curvature = (2, 1) if self._settings.distance else (1, 0)
        biases = -curvature * candidates.square().sum(dim=1)[:, :, None]
        cost, product_gradient = weights.new_zeros(len(weights)), torch.zeros_like(products)
        for asked_at, answers_at, fact_weights, totals in self._batches:
            asked = _take(products, asked_at).unflatten(1, (candidates.shape[1], -1))  # (K, D, Q)
            log_chances = torch.baddbmm(biases, candidates.mT, asked, alpha=slope).log_softmax(dim=1)  # (K, N, Q)
            cost -= (_take(log_chances, answers_at) * fact_weights).sum(dim=1)
            errors = log_chances.exp_().mul_(totals)
            _add(errors, answers_at, -fact_weights)
            _add(product_gradient, asked_at, torch.bmm(slope * candidates, errors).flatten(1))
            shrinking = candidates * errors.sum(dim=2)[:, None]
            entity_gradient += shrinking.baddbmm_(asked, errors.mT, alpha=slope, beta=-2 * curvature).view_as(entities)
        entity_gradient += torch.bmm(links.flatten(1, 2).mT, product_gradient).view_as(entities)
        link_gradient += torch.bmm(product_gradient, entities.flatten(2).mT).view_as(links)
        return cost

    def _equation_2(self, weights: Tensor, gradient: Tensor, places: Tensor, shares: Tensor) -> Tensor:
        # With the restarts last, the small products are elementwise work on long rows.
        size = self._settings.size
        operators, sources, targets = weights.T.contiguous()[places].view(3, -1, size, size, len(weights))
        residuals = (operators[:, :, :, None] * sources[:, None]).sum(dim=2) - targets
        pull = 2 * shares * residuals
        on_operators = (pull[:, :, None] * sources[:, None]).sum(dim=3)
        on_sources = (operators[:, :, :, None] * pull[:, :, None]).sum(dim=1)
        _add(gradient, places, torch.stack([on_operators, on_sources, -pull]).flatten(0, 3).T)
        return (pull * residuals).sum(dim=(0, 1, 2)) / 2


def _take(values: Tensor, places: Tensor) -> Tensor:
    """(K, places): the same places from each restart's values, counted as if flat."""
    return values.flatten(1).gather(1, places.expand(len(values), -1))


def _add(values: Tensor, places: Tensor, amounts: Tensor) -> None:
    values.view(len(values), -1).scatter_add_(1, places.expand(len(values), -1), amounts)
