"""Equations 1 and 2 with their penalties, for many restarts at once.

Shapes: K restarts, N entities, Q questions, F facts, and D values in an entity's matrix. The weights are the entities,
(K, size, columns, N), and the links, (K, links, size, size): the relations, then any reverses.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.graph import Graph, Mask, as_questions
from relatrix_models.embedding.definitions import Equations
from relatrix_models.embedding.dense.choice import LOGITS_AT_ONCE, Hyperparameters
from relatrix_models.embedding.mre import Embedding, closeness, multiply, paired_closeness

# Exactness and sharing make the cost rugged, so they come in only once a run has found the graph's rough structure.
_FIRST_EXACTNESS, _SHARING_FROM, _WHOLE_BY = 0.01, 0.5, 0.75
_SMOOTHING = 0.01  # added to each squared singular value, where the nuclear norm has a corner at zero
_DECAY_REPLACED = 0.8  # the share of the relations' weight decay that the nuclear norm takes over


def shapes(graph: Graph, hyper: Hyperparameters) -> list[tuple[int, int, int]]:
    """Of one restart's entities and links."""
    size = hyper.matrix_size
    return [(size, hyper.columns, graph.entities), (graph.relations * (1 + hyper.reverses), size, size)]


def as_embedding(entities: Tensor, links: Tensor, hyper: Hyperparameters) -> Embedding:
    """The restarts as diagonal blocks, whose scores are averaged."""
    unlearned = 0 if hyper.vectors else hyper.matrix_size - hyper.columns
    padded = np.pad(entities.detach().float().permute(3, 1, 2, 0).numpy(), [(0, 0), (0, 0), (0, unlearned), (0, 0)])
    relations, *reverses = np.split(links.detach().float().movedim(0, -1).numpy().copy(), 1 + hyper.reverses)
    offsets = np.zeros(len(padded), dtype=np.float32)
    return Embedding(
        padded.copy(), relations, reverses[0] if reverses else None, hyper.distance, offsets, 1 / len(links)
    )


@dataclass(frozen=True)
class _Questions:
    links: slice  # those that they ask
    products_at: Tensor  # (D·Q,): where each question's R·A lies among the products of these links and all entities
    answers_at: Tensor  # (F,): where each fact's answer lies among the logits
    weights: Tensor  # (K, F)
    single: Tensor  # (F,): whether the fact's link has one answer a question


class Cost:
    """Restart k learns from the ordinary facts in ``seen[k]``, and from every higher-order fact."""

    def __init__(self, graph: Graph, hyper: Hyperparameters, seen: Mask) -> None:
        self._hyper, self._relations = hyper, graph.relations
        self._exactness, self._sharing = hyper.exactness, 0.0
        # What concerns a reverse counts for less, so that it hardly shapes the entities.
        self._shares = torch.tensor([1.0, hyper.backward_share][: 1 + hyper.reverses])
        self._parts = list(self._questions(graph, seen))
        equations = Equations.of(graph, graph.higher_order, {}, reverses=False)
        self._equations = torch.tensor(np.stack([equations.operators, equations.sources, equations.targets]))

    def __call__(self, entities: Tensor, links: Tensor) -> Tensor:
        """Each restart's cost, (K,). Its gradient is added to the weights' a part at a time, which bounds memory."""
        total = entities.new_zeros(len(entities))
        for term in self._terms(entities, links):
            if term.requires_grad:
                term.sum().backward()  # type: ignore[no-untyped-call]
            total += term.detach()
        return total

    def _terms(self, entities: Tensor, links: Tensor) -> Iterator[Tensor]:
        yield self._penalty(entities, self._tables(links))
        for part in self._parts:
            yield self._equation_1(entities, links, part)
        if self._equations.numel():
            matrices = torch.cat([entities.permute(3, 1, 2, 0), links.movedim(0, -1)])
            operators, sources, targets = (matrices.index_select(0, rows) for rows in self._equations)
            products, targets = (side.flatten(0, 2).T for side in (multiply(operators, sources), targets))
            yield -paired_closeness(products, targets, distance=True)

    def _equation_1(self, entities: Tensor, links: Tensor, part: _Questions) -> Tensor:
        candidates = entities.flatten(1, 2)  # (K, D, N)
        products = links[:, part.links].flatten(1, 2) @ entities.flatten(2)  # R·A for every R and A
        asked = _take(products, part.products_at).view(*candidates.shape[:2], -1)
        # The score is symmetric, and a softmax over few entities is far faster down the columns of (K, N, Q).
        logits = closeness(candidates.mT, asked.mT, self._hyper.distance)
        gains = _take(logits.log_softmax(dim=1), part.answers_at)
        if self._exactness:
            gains = gains + self._exactness * part.single * _take(logits, part.answers_at)
        return -(part.weights * gains).sum(dim=1)

    def _tables(self, links: Tensor) -> Tensor:
        """(K, directions, relations, size²): each relation's matrix as one row of a table."""
        return links.view(len(links), len(self._shares), self._relations, -1)

    def _penalty(self, entities: Tensor, tables: Tensor) -> Tensor:
        """The paper's weight decay, and the tables' nuclear norms.

        A small nuclear norm makes the relations mixtures of a few shared matrices, so one with few facts borrows.
        """
        decay = self._hyper.regularization
        of_tables = decay * (1 - _DECAY_REPLACED * self._sharing) * (tables * tables).sum(dim=(2, 3))
        if self._sharing:
            bound = (self._inverse_root @ tables * tables).sum(dim=(2, 3)) + self._trace
            of_tables = of_tables + self._sharing * self._hyper.sharing / 2 * bound
        return decay * (entities * entities).sum(dim=(1, 2, 3)) + (of_tables * self._shares).sum(dim=1)

    def tighten(self, links: Tensor, fraction: float) -> None:
        """Set the cost for this fraction of a run. It is whole at 1.

        A decomposition at every step would cost more than all the rest, so the nuclear norm is a quadratic bound that
        touches it at ``links``: for a table M, ``‖M‖* ≤ (tr(Mᵀ·S⁻¹·M) + tr(S)) / 2``, with equality at ``S = √(M·Mᵀ)``.
        """
        self._exactness = self._hyper.exactness * _FIRST_EXACTNESS ** max(0, 1 - fraction / _WHOLE_BY)
        if self._hyper.sharing and fraction > _SHARING_FROM:
            self._sharing = min((fraction - _SHARING_FROM) / (_WHOLE_BY - _SHARING_FROM), 1)
            tables = self._tables(links.detach()).double()
            values, vectors = torch.linalg.eigh(tables @ tables.mT)
            roots = (values.clamp(min=0) + _SMOOTHING).sqrt()
            self._inverse_root = (vectors / roots[:, :, None] @ vectors.mT).to(links.dtype)
            # Less the norm of a table of zeros, which would blur comparisons of cost.
            self._trace = (roots + _SMOOTHING / roots - 2 * _SMOOTHING**0.5).sum(dim=2).to(links.dtype)

    def _questions(self, graph: Graph, seen: Mask) -> Iterator[_Questions]:
        """The distinct questions, as many at a time as keeps the logits small."""
        directions, count, values = len(self._shares), graph.entities, self._hyper.matrix_size * self._hyper.columns
        anchors, links, answers = (part[: directions * seen.shape[1]] for part in as_questions(graph.ordinary))
        matrices = (links >> 1) + graph.relations * (links & 1)
        keys, questions, sizes = np.unique(matrices * count + anchors, return_inverse=True, return_counts=True)
        single = ~np.isin(matrices, keys[sizes > 1] // count)
        weights = torch.tensor(np.tile(seen, directions)) * self._shares[links & 1]
        at_once = max(1, LOGITS_AT_ONCE // max(len(seen) * count, 1))
        for first in range(0, len(keys), at_once):
            asked, about = np.divmod(keys[first : first + at_once], count)
            facts = np.flatnonzero(questions // at_once == first // at_once)
            yield _Questions(
                slice(asked[0], asked[-1] + 1),
                torch.tensor(((asked - asked[0]) * values + np.arange(values)[:, None]) * count + about).flatten(),
                torch.tensor(answers[facts] * len(asked) + questions[facts] - first),
                weights[:, facts],
                torch.tensor(single[facts]),
            )


def _take(values: Tensor, places: Tensor) -> Tensor:
    """(K, places): the same places from each restart's values, counted as if flat."""
    return values.flatten(1).gather(1, places.expand(len(values), -1))
