"""Equations 1 and 2 with their penalties, and the gradient, for many restarts at once.

Shapes: K restarts, N entities, Q questions, F facts, and D values in an entity's matrix. The gradient is written out
so that each step reuses its memory: these tensors are so small that allocation would cost more than the arithmetic.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.graph import Graph, Mask, as_questions
from relatrix_models.embedding.dense.choice import LOGITS_AT_ONCE, Settings
from relatrix_models.embedding.dense.layout import Layout
from relatrix_models.embedding.dense.penalty import Penalty

# Exactness and sharing make the cost rugged, so they come in only once a run has found the graph's rough structure.
_FIRST_EXACTNESS, _EXACT_BY = 0.01, 0.75
_SHARING_FROM, _SHARING_BY = 0.5, 0.65


@dataclass(frozen=True)
class _Batch:
    products_at: Tensor  # (D·Q,): where each question's R·A lies among all the products
    answers_at: Tensor  # (F,): where each fact's answer lies among the logits
    fact_weights: Tensor  # (K, F)
    question_weights: Tensor  # (K, 1, Q): the sum over each question's facts
    single_facts: Tensor  # (K, F): the same weights, but zero where a link has questions with several answers
    single_questions: Tensor  # (K, 1, Q)


class Cost:
    """Restart k learns from the ordinary facts in ``seen[k]``, and from every higher-order fact."""

    def __init__(self, graph: Graph, settings: Settings, seen: Mask, dtype: torch.dtype) -> None:
        self.layout = Layout(graph, settings)
        self._settings, self._exactness = settings, settings.exactness
        self._rooms: dict[str, Tensor] = defaultdict(lambda: torch.empty(0, dtype=dtype))
        # What concerns a reverse counts for less, so that it hardly shapes the entities.
        shares = torch.tensor([1, settings.backward_share][: 1 + settings.reverses], dtype=dtype)
        shares = shares.repeat_interleave(graph.relations)
        self.penalty = Penalty(graph, settings, self.layout, shares)
        self._batches = _batches(graph, settings, seen, shares)
        self._equations = _equations(graph, self.layout) if len(graph.higher_order) else None

    def tighten(self, weights: Tensor, fraction: float) -> None:
        """Set the cost for this fraction of a run. It is whole at 1."""
        self._exactness = self._settings.exactness * _FIRST_EXACTNESS ** max(0, 1 - fraction / _EXACT_BY)
        self.penalty.share(weights, float(np.interp(fraction, [_SHARING_FROM, _SHARING_BY], [0, 1])))

    def __call__(self, weights: Tensor) -> tuple[Tensor, Tensor]:
        """Each restart's cost, (K,), and its gradient, (K, width)."""
        cost, gradient = self.penalty(weights)
        if self._batches:
            cost += self._equation_1(weights, gradient)
        if self._equations is not None:
            cost += self._equation_2(weights, gradient, self._equations)
        return cost, gradient

    def _equation_1(self, weights: Tensor, gradient: Tensor) -> Tensor:
        entities, links = (part.contiguous() for part in self.layout.split(weights))
        entity_gradient, link_gradient = self.layout.split(gradient)
        candidates, stacked = entities.flatten(1, 2), links.flatten(1, 2)  # (K, D, N) and (K, links·size, size)
        products = torch.bmm(stacked, entities.flatten(2), out=self._room("products"))  # R·A for every R and A
        on_products = self._room("on products").resize_as_(products).zero_()
        cost = weights.new_zeros(len(weights))
        for batch in self._batches:
            asked = _take(products, batch.products_at, self._room("asked")).view(*candidates.shape[:2], -1)
            part, on_candidates, on_asked = self._softmax(candidates, asked, batch)
            cost += part
            entity_gradient += on_candidates.view_as(entities)
            _add(on_products, batch.products_at, on_asked.flatten(1))
        entity_gradient += torch.bmm(stacked.mT, on_products).view_as(entities)
        link_gradient += torch.bmm(on_products, entities.flatten(2).mT).view_as(links)
        return cost

    def _softmax(self, candidates: Tensor, asked: Tensor, batch: _Batch) -> tuple[Tensor, Tensor, Tensor]:
        """The cost of the products ``asked``, (K, D, Q), and its gradients for the candidates and for them."""
        # Equation 3. The inner-product score keeps its first term alone.
        slope, curvature = (2, 1) if self._settings.distance else (1, 0)
        biases = -curvature * candidates.square().sum(dim=1)[:, :, None]
        logits = torch.baddbmm(biases, candidates.mT, asked, alpha=slope, out=self._room("logits"))  # (K, N, Q)
        log_chances = torch.log_softmax(logits, dim=1, out=self._room("chances"))
        cost = -(_take(log_chances, batch.answers_at, self._room("answers")) * batch.fact_weights).sum(dim=1)
        errors = log_chances.exp_().mul_(batch.question_weights)
        _add(errors, batch.answers_at, -batch.fact_weights - self._exactness * batch.single_facts)
        on_candidates = candidates * errors.sum(dim=2)[:, None]
        on_candidates.baddbmm_(asked, errors.mT, alpha=slope, beta=-2 * curvature)
        on_asked = torch.bmm(slope * candidates, errors, out=self._room("on asked"))
        if self._exactness:
            # ‖RA − B‖² is ‖RA‖² less B's logit, whose part of the gradient went into the errors above.
            pull = torch.mul(asked, batch.single_questions, out=self._room("pull"))
            on_asked.add_(pull, alpha=2 * self._exactness)
            answers = _take(logits, batch.answers_at, self._room("answers"))
            cost += self._exactness * (pull.mul_(asked).sum(dim=(1, 2)) - (answers * batch.single_facts).sum(dim=1))
        return cost, on_candidates, on_asked

    def _equation_2(self, weights: Tensor, gradient: Tensor, places: Tensor) -> Tensor:
        size = self._settings.matrix_size
        sides = _take(weights, places, self._room("sides")).view(-1, 3, size, size)
        operators, sources, targets = sides.unbind(1)  # each (K·equations, size, size)
        residuals = torch.bmm(operators, sources).sub_(targets)
        pull = 2 * residuals
        pulls = torch.stack([torch.bmm(pull, sources.mT), torch.bmm(operators.mT, pull), -pull], dim=1, out=sides)
        _add(gradient, places, pulls.view(len(weights), -1))
        return residuals.square_().view(len(weights), -1).sum(dim=1)

    def _room(self, name: str) -> Tensor:
        return self._rooms[name].resize_(0)


def _batches(graph: Graph, settings: Settings, seen: Mask, shares: Tensor) -> list[_Batch]:
    """The distinct questions, as many at a time as keeps the logits small."""
    directions, count = 1 + settings.reverses, graph.entities
    anchors, links, answers = (part[: directions * seen.shape[1]] for part in as_questions(graph.ordinary))
    matrices = (links >> 1) + graph.relations * (links & 1)
    keys, questions, sizes = np.unique(matrices * count + anchors, return_inverse=True, return_counts=True)
    single = torch.tensor(~np.isin(keys // count, keys[sizes > 1] // count))
    weights = torch.tensor(np.tile(seen, directions)) * shares[matrices]
    values = settings.matrix_size * settings.columns
    at_once = max(1, LOGITS_AT_ONCE // max(len(seen) * count, 1))
    batches = []
    for first in range(0, len(keys), at_once):
        part, is_single = keys[first : first + at_once], single[first : first + at_once]
        inside = np.flatnonzero((first <= questions) & (questions < first + at_once))
        columns, own = torch.tensor(questions[inside] - first), weights[:, inside]
        products_at = torch.tensor((part // count * values + np.arange(values)[:, None]) * count + part % count)
        answers_at = torch.tensor(answers[inside]) * len(part) + columns
        totals = own.new_zeros(len(seen), len(part)).index_add_(1, columns, own)[:, None]
        batches.append(
            _Batch(products_at.flatten(), answers_at, own, totals, own * is_single[columns], totals * is_single)
        )
    return batches


def _equations(graph: Graph, layout: Layout) -> Tensor:
    """(facts·3·size²,): where H, A and B of each higher-order fact lie among the weights."""
    entities, links = layout.split(torch.arange(layout.width)[None])
    places = links.new_zeros(graph.entities + graph.relations, *links.shape[2:])
    places[: graph.entities, :, : entities.shape[2]] = entities[0].permute(2, 0, 1)
    places[graph.entities :] = links[0, : graph.relations]
    subjects, relations, objects = graph.higher_order.T
    from_relation, to_relation = graph.slots[relations].T * graph.entities
    rows = np.column_stack([graph.entities + relations, from_relation + subjects, to_relation + objects])
    return places[torch.tensor(rows)].flatten()


def _take(values: Tensor, places: Tensor, room: Tensor) -> Tensor:
    """(K, places): the same places from each restart's values, counted as if flat."""
    return torch.gather(values.flatten(1), 1, places.expand(len(values), -1), out=room)


def _add(values: Tensor, places: Tensor, amounts: Tensor) -> None:
    values.view(len(values), -1).scatter_add_(1, places.expand(len(values), -1), amounts)
