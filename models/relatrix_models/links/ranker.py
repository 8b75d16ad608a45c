"""One score for every candidate: a weighted sum of signals retrieves the best, and a network may rerank those."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples, no_ids
from relatrix_models.embedding import Embedding, higher_order_scores
from relatrix_models.fitting.storage import INLINE
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.ivf_index import NOT_INDEXED
from relatrix_models.links.question_batch import QuestionBatch, SignalValues
from relatrix_models.links.rerank_features import network_features
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.retrieval import IndexedScores, Retriever, select_shortlist

_SCORES_AT_ONCE = 1 << 21  # 8 MB
_SMALLEST_BATCH = 16
_LARGEST_BATCH = 256


@dataclass(frozen=True, eq=False)
class Ranker:
    """With the default reranker, it ranks by the matrices alone."""

    context: ScoringContext = field(metadata=INLINE)
    reranker: Reranker = field(default_factory=Reranker)

    @property
    def graph(self) -> Graph:
        return self.context.graph

    @property
    def embedding(self) -> Embedding:
        return self.context.embedding

    @cached_property
    def retriever(self) -> Retriever:
        return Retriever(self.context, self.reranker)

    def scores(self, anchors: Ids, links: Ids) -> Floats:
        """(questions, candidates). In one call every answer is an entity, or every answer is a relation."""
        is_higher_order = self.graph.link_is_higher_order[links]
        if not is_higher_order.any():
            return self._ordinary_scores(anchors, links)
        by_definition = higher_order_scores(
            self.embedding, self.graph, anchors[is_higher_order], links[is_higher_order]
        )
        if is_higher_order.all():
            return by_definition
        scores = np.empty((len(links), self.graph.entities), dtype=np.float32)
        scores[is_higher_order] = by_definition
        scores[~is_higher_order] = self._ordinary_scores(anchors[~is_higher_order], links[~is_higher_order])
        return scores

    def batches(self, links: Ids) -> Iterator[Ids]:
        """The positions of some questions, in groups that ``scores`` can take together in a few megabytes."""
        order = np.argsort(links, kind="stable")
        answer_is_relation = self.graph.answer_is_relation(links[order])
        kinds = (order[~answer_is_relation], self.graph.entities), (order[answer_is_relation], self.graph.relations)
        for positions, candidate_count in kinds:
            size = min(max(_SCORES_AT_ONCE // max(candidate_count, 1), _SMALLEST_BATCH), _LARGEST_BATCH)
            for first in range(0, len(positions), size):
                yield positions[first : first + size]

    def has_ivf_index(self, links: Ids) -> Mask:
        """Whether an IVF index has each link. It is quicker than exact scores even for a batch."""
        index = self.context.ivf_index
        if index is None:
            return np.zeros(links.shape, dtype=bool)
        return np.asarray(index.row_of_link[links] != NOT_INDEXED)

    def scores_by_index(self, anchor: int, link: int, required: Ids | None = None) -> IndexedScores:
        """As ``scores``, for one question's likely candidates, its stored answers and any entities ``required``.

        The link must be in the IVF index, or be an ordinary one in a context with a ``sign_budget``.
        """
        batch = QuestionBatch(self.context, np.array([anchor]), np.array([link]))
        values = self.retriever.compute_signals(batch)
        retrieve = self.retriever.score_by_ivf if self.has_ivf_index(batch.links)[0] else self.retriever.score_by_signs
        retrieved = retrieve(batch, values, no_ids() if required is None else required)
        if self.reranker.network:
            stored = np.zeros_like(retrieved.stored_columns), retrieved.stored_columns
            self._rerank(batch, values, retrieved.scores, stored, retrieved.entities)
        return retrieved

    def _ordinary_scores(self, anchors: Ids, links: Ids) -> Floats:
        if not self.reranker.signals:
            return self.embedding.scores(anchors, links)
        batch = QuestionBatch(self.context, anchors, links)
        values = self.retriever.compute_signals(batch)
        scores = self.retriever.score_all(batch, values)
        if self.reranker.network:
            self._rerank(batch, values, scores, self.graph.neighbours.to_each(anchors, links))
        return scores

    def _rerank(
        self,
        batch: QuestionBatch,
        values: Mapping[str, SignalValues],
        scores: Floats,
        stored: tuple[Ids, Ids],
        entity_of_column: Ids | None = None,
    ) -> None:
        """Correct, in place, the best scores that are not in the rows and columns of ``stored``."""
        assert self.reranker.network
        columns, before = select_shortlist(scores.copy(), stored, self.reranker.shortlist_length)
        shortlist = columns if entity_of_column is None else entity_of_column[columns]
        signals = self.retriever.signals_at(batch, values, shortlist)
        features = network_features(batch, self.reranker, shortlist, before, signals)
        after = before + self.reranker.network.corrections(features, batch.links)

        # The shortlist keeps its share of the softmax, so its scores stay comparable with those outside it.
        has_candidates = before[:, 0] > -np.inf
        log_sum_before = np.logaddexp.reduce(before[has_candidates], axis=1, keepdims=True)
        log_sum_after = np.logaddexp.reduce(after[has_candidates], axis=1, keepdims=True)
        after[has_candidates] += log_sum_before - log_sum_after
        rows, positions = np.nonzero(before > -np.inf)
        scores[rows, columns[rows, positions]] = after[rows, positions]


@dataclass(frozen=True, eq=False)
class ValidationModel:
    """A ranker, and true facts that it never saw: the only honest ground for probabilities and figures."""

    ranker: Ranker
    held_out: Triples
