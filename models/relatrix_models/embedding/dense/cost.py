"""The cost of dense matrices, for many random restarts at once.

It is the paper's cost: a softmax cross-entropy for each ordinary fact (its equation 1), ``‖H·A − B‖²`` for each
higher-order fact (its equation 2), and weight decay. Two penalties may join it. *Exactness* is ``‖R·A − B‖²`` on
relations that have one answer a question. *Sharing* is the nuclear norm of the relations, each taken as one row.

Shapes: K restarts, N entities, Q questions, F facts, and D values in an entity's matrix. The weights are the
``entities``, (K, size, columns, N), and the ``links``, (K, links, size, size): the relations, then any reverses.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from relatrix_models.data.direction import direction_of, relation_of
from relatrix_models.data.graph import Graph, Mask, as_questions
from relatrix_models.embedding.dense.hyperparameters import Hyperparameters
from relatrix_models.embedding.dense.schedule import LOGITS_AT_ONCE
from relatrix_models.embedding.equations import Equations
from relatrix_models.embedding.mre import Embedding, closeness, multiply, paired_closeness

# The two penalties make the cost rugged, so they come in only once a run has found the graph's rough structure.
_INITIAL_EXACTNESS = 0.01  # as a share of its final weight
_SHARING_STARTS_AT = 0.5  # of the run
_PENALTIES_FULL_AT = 0.75

_SMOOTHING = 0.01  # added to each squared singular value, since the nuclear norm has a corner at zero
_DECAY_REPLACED = 0.8  # the share of the relations' weight decay that the nuclear norm takes over


def weight_shapes(graph: Graph, hyper: Hyperparameters) -> list[tuple[int, int, int]]:
    """The shapes of one restart's entities and links."""
    size = hyper.matrix_size
    return [(size, hyper.columns, graph.entities), (hyper.directions * graph.relations, size, size)]


def as_embedding(entities: Tensor, links: Tensor, hyper: Hyperparameters) -> Embedding:
    """Some restarts' weights as the diagonal blocks of one embedding, whose score is the mean of theirs."""
    learned_columns = entities.detach().float().permute(3, 1, 2, 0).numpy()
    zero_columns = 0 if hyper.vectors else hyper.matrix_size - hyper.columns
    entity_matrices = np.pad(learned_columns, [(0, 0), (0, 0), (0, zero_columns), (0, 0)])
    link_matrices = links.detach().float().movedim(0, -1).numpy().copy()
    by_direction = np.split(link_matrices, hyper.directions)
    return Embedding(
        entities=np.ascontiguousarray(entity_matrices),
        relations=by_direction[0],
        reverses=by_direction[1] if hyper.reverses else None,
        distance=hyper.distance,
        offsets=np.zeros(len(entity_matrices), dtype=np.float32),
        scale=1 / len(links),
    )


@dataclass(frozen=True)
class _QuestionBatch:
    """Some distinct questions, and the facts that answer them."""

    links: slice  # those that they ask
    product_positions: Tensor  # (D·Q,): where each question's R·A lies among the products of these links and entities
    answer_positions: Tensor  # (F,): where each fact's answer lies among the logits
    fact_weights: Tensor  # (K, F)
    is_functional: Tensor  # (F,): whether the fact's link has one answer a question


class Cost:
    """Restart k learns from the ordinary facts that ``trains_on[k]`` marks, and from every higher-order fact."""

    def __init__(self, graph: Graph, hyper: Hyperparameters, trains_on: Mask) -> None:
        self._hyper = hyper
        self._relations = graph.relations
        self._exactness = hyper.exactness
        self._sharing_ramp = 0.0  # from 0 to 1
        # What concerns a reverse counts for less, so that it hardly shapes the entities.
        self._direction_weights = torch.tensor([1.0, hyper.backward_share][: hyper.directions])
        self._batches = list(self._question_batches(graph, trains_on))
        equations = Equations.of(graph, graph.higher_order, {}, reverses=False)
        self._equations = torch.tensor(np.stack([equations.operators, equations.sources, equations.targets]))

    def __call__(self, entities: Tensor, links: Tensor) -> Tensor:
        """Each restart's cost, (K,). Its gradient is added to the weights' a term at a time, which bounds memory."""
        total = entities.new_zeros(len(entities))
        for term in self._terms(entities, links):
            if term.requires_grad:
                term.sum().backward()  # type: ignore[no-untyped-call]
            total += term.detach()
        return total

    def anneal(self, links: Tensor, fraction: float) -> None:
        """Set the penalties for this fraction of a run. At 1 they have their full weights.

        A decomposition at every step would cost more than all the rest, so the nuclear norm is a quadratic bound that
        touches it at ``links``: for a table M, ``‖M‖* ≤ (tr(Mᵀ·S⁻¹·M) + tr(S)) / 2``, with equality at ``S = √(M·Mᵀ)``.
        """
        self._exactness = self._hyper.exactness * _INITIAL_EXACTNESS ** max(0, 1 - fraction / _PENALTIES_FULL_AT)
        if not self._hyper.sharing or fraction <= _SHARING_STARTS_AT:
            return
        self._sharing_ramp = min((fraction - _SHARING_STARTS_AT) / (_PENALTIES_FULL_AT - _SHARING_STARTS_AT), 1)
        tables = self._as_tables(links.detach()).double()
        eigenvalues, eigenvectors = torch.linalg.eigh(tables @ tables.mT)
        roots = (eigenvalues.clamp(min=0) + _SMOOTHING).sqrt()
        self._inverse_root = (eigenvectors / roots[:, :, None] @ eigenvectors.mT).to(links.dtype)
        # Less the norm of a table of zeros, which would blur comparisons of cost.
        self._trace = (roots + _SMOOTHING / roots - 2 * _SMOOTHING**0.5).sum(dim=2).to(links.dtype)

    def _terms(self, entities: Tensor, links: Tensor) -> Iterator[Tensor]:
        yield self._weight_penalties(entities, links)
        for batch in self._batches:
            yield self._ordinary_cost(entities, links, batch)
        if self._equations.numel():
            yield self._higher_order_cost(entities, links)

    def _ordinary_cost(self, entities: Tensor, links: Tensor, batch: _QuestionBatch) -> Tensor:
        """(K,): the cross-entropy of a batch's facts, and their exactness."""
        candidates = entities.flatten(1, 2)  # (K, D, N)
        products = links[:, batch.links].flatten(1, 2) @ entities.flatten(2)  # R·A for every R and A
        queries = _gather(products, batch.product_positions).view(*candidates.shape[:2], -1)
        # The score is symmetric, and a softmax over few entities is far faster down the columns of (K, N, Q).
        logits = closeness(candidates.mT, queries.mT, self._hyper.distance)
        gains = _gather(logits.log_softmax(dim=1), batch.answer_positions)
        if self._exactness:
            gains = gains + self._exactness * batch.is_functional * _gather(logits, batch.answer_positions)
        return -(batch.fact_weights * gains).sum(dim=1)

    def _higher_order_cost(self, entities: Tensor, links: Tensor) -> Tensor:
        """(K,): the sum of ‖H·A − B‖²."""
        matrices = torch.cat([entities.permute(3, 1, 2, 0), links.movedim(0, -1)])
        operators, sources, targets = (matrices.index_select(0, ids) for ids in self._equations)
        products = multiply(operators, sources)
        return -paired_closeness(products.flatten(0, 2).T, targets.flatten(0, 2).T, distance=True)

    def _weight_penalties(self, entities: Tensor, links: Tensor) -> Tensor:
        """(K,): weight decay and the nuclear norm.

        A small nuclear norm makes the relations mixtures of a few shared matrices, so one with few facts borrows.
        """
        decay = self._hyper.regularization
        tables = self._as_tables(links)
        link_decay = decay * (1 - _DECAY_REPLACED * self._sharing_ramp)
        by_direction = link_decay * (tables * tables).sum(dim=(2, 3))
        if self._sharing_ramp:
            twice_bound = (self._inverse_root @ tables * tables).sum(dim=(2, 3)) + self._trace
            by_direction = by_direction + self._sharing_ramp * self._hyper.sharing / 2 * twice_bound
        entity_penalty = decay * (entities * entities).sum(dim=(1, 2, 3))
        return entity_penalty + (by_direction * self._direction_weights).sum(dim=1)

    def _as_tables(self, links: Tensor) -> Tensor:
        """(K, directions, relations, size²): each relation's matrix as one row of a table."""
        return links.view(len(links), self._hyper.directions, self._relations, -1)

    def _question_batches(self, graph: Graph, trains_on: Mask) -> Iterator[_QuestionBatch]:
        """The distinct questions, sorted by link, as many at a time as keeps the logits small."""
        directions = self._hyper.directions
        restarts, fact_count = trains_on.shape
        anchors, links, answers = (column[: directions * fact_count] for column in as_questions(graph.ordinary))
        fact_weights = torch.tensor(np.tile(trains_on, directions)) * self._direction_weights[direction_of(links)]

        link_rows = relation_of(links) + graph.relations * direction_of(links)  # in the weights ``links``
        keys, question_of_fact, answer_counts = np.unique(
            link_rows * graph.entities + anchors, return_inverse=True, return_counts=True
        )
        is_functional = ~np.isin(link_rows, keys[answer_counts > 1] // graph.entities)

        entity_values = self._hyper.matrix_size * self._hyper.columns
        at_once = max(1, LOGITS_AT_ONCE // max(restarts * graph.entities, 1))
        for first in range(0, len(keys), at_once):
            batch_links, batch_anchors = np.divmod(keys[first : first + at_once], graph.entities)
            product_rows = (batch_links - batch_links[0]) * entity_values + np.arange(entity_values)[:, None]
            facts = np.flatnonzero((first <= question_of_fact) & (question_of_fact < first + at_once))
            yield _QuestionBatch(
                links=slice(batch_links[0], batch_links[-1] + 1),
                product_positions=torch.tensor(product_rows * graph.entities + batch_anchors).flatten(),
                answer_positions=torch.tensor(answers[facts] * len(batch_links) + question_of_fact[facts] - first),
                fact_weights=fact_weights[:, facts],
                is_functional=torch.tensor(is_functional[facts]),
            )


def _gather(values: Tensor, positions: Tensor) -> Tensor:
    """(K, positions): the same positions from each restart's values, counted as if those were flat."""
    return values.flatten(1).gather(1, positions.expand(len(values), -1))
