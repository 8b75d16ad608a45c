"""The first stage of ranking: each candidate's weighted sum of signals.

The sum has three parts. Signals with a query vector share one matrix product. Dense and sparse values are added to
that. The signals that do not read the anchor make a *bias* for each link and entity, which is cached or stored.
"""

from collections.abc import Callable, Mapping
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from relatrix_models.data.direction import reverse_link
from relatrix_models.data.graph import Floats, Ids, distinct, matches, no_ids
from relatrix_models.embedding import flat
from relatrix_models.fitting.regression import log_sum_exp
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.ivf_index import NOT_INDEXED
from relatrix_models.links.question_batch import QuestionBatch, SignalValues, Space, SparseValues, reduce_pairs
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.sign_index import SignIndex
from relatrix_models.links.signals import CANDIDATE_SIGNALS, PAIR_SIGNALS, IsStored

# Up to so many weights each question is multiplied alone, so that a batch cannot show even in a score's last bit.
SMALL_EMBEDDING = 1 << 21

_CACHED_BIASES = 1 << 22
_MANY_ENTITIES = 1 << 16  # with more, the biases of stored answers are computed as they are needed
_MOST_BY_SPARSE_SIGNALS = 512  # candidates that join an index's, because rules or other sparse signals point to them


class IndexedScores(NamedTuple):
    """One question's scores for the candidates that an index retrieves."""

    entities: Ids  # ascending
    scores: Floats  # (1, entities)
    log_rest: float  # log Σ exp(score) over all other entities, as estimated
    stored_columns: Ids  # of the stored answers


class _LinkBiases(NamedTuple):
    usual: Floats  # (entities,)
    extra_if_stored: Floats | None  # (entities,); None where it would take too long to compute for all


class Retriever:
    """Computes the weighted sums for a reranker that has signals."""

    def __init__(self, context: ScoringContext, reranker: Reranker) -> None:
        self._context = context
        self._reranker = reranker
        # The cache must not refer to ``self``, or a cycle would keep a dropped model in memory.
        cached_links = _CACHED_BIASES // max(context.graph.entities, 1) + 1
        self._link_biases: Callable[[int], _LinkBiases] = lru_cache(cached_links)(
            partial(_tabulate_biases, context, reranker)
        )

    @cached_property
    def candidate_vectors(self) -> dict[Space, Floats]:
        """For each space that a query can be in, (entities, width)."""
        vectors: dict[Space, Floats] = {"matrices": flat(self._context.embedding.entities)}
        if "towers" in self._reranker.signals:
            vectors["text"] = self._context.towers.answers
        return vectors

    @cached_property
    def _sign_indexes(self) -> dict[Space, SignIndex]:
        return {space: SignIndex.of(vectors) for space, vectors in self.candidate_vectors.items()}

    def compute_signals(self, batch: QuestionBatch) -> dict[str, SignalValues]:
        """The values of the signals that read the anchor, by name. The other methods take these as ``values``."""
        return {name: PAIR_SIGNALS[name](batch) for name in self._reranker.signals if name in PAIR_SIGNALS}

    def score_all(self, batch: QuestionBatch, values: Mapping[str, SignalValues]) -> Floats:
        """(questions, entities)."""
        weights = self._weights_by_signal(batch)
        scores = np.zeros((len(batch), batch.entity_count), dtype=np.float32)
        for space, queries in self._sum_queries(values, weights).items():
            vectors = self.candidate_vectors[space]
            scores += np.matvec(vectors, queries) if vectors.size <= SMALL_EMBEDDING else queries @ vectors.T
        self._add_all_but_products(scores, batch, values, weights)
        return scores

    def score_by_signs(self, batch: QuestionBatch, values: Mapping[str, SignalValues], required: Ids) -> IndexedScores:
        """For a batch of one question, in a context with a ``sign_budget``.

        The candidates are the best by estimated scores, the stored answers, and those ``required``.
        """
        stored = self._context.graph.neighbours.to(batch.anchors.item(), batch.links.item())
        weights = self._weights_by_signal(batch)
        queries = self._sum_queries(values, weights)
        without_products = np.zeros((1, batch.entity_count), dtype=np.float32)
        self._add_all_but_products(without_products, batch, values, weights)

        estimates = without_products[0].copy()
        for space, query in queries.items():
            estimates += self._sign_indexes[space].estimate_products(query[0])
        estimates[stored] = -np.inf
        budget = self._context.sign_budget
        entities = distinct(np.concatenate([np.argpartition(estimates, -budget)[-budget:], stored, required]))
        estimates[entities] = -np.inf

        scores = without_products[0, entities] + self._products(queries, entities)
        return IndexedScores(entities, scores[None], log_sum_exp(estimates), entities.searchsorted(stored))

    def score_by_ivf(self, batch: QuestionBatch, values: Mapping[str, SignalValues], required: Ids) -> IndexedScores:
        """For a batch of one question, whose link the index has.

        The candidates are the index's, the stored answers, the best by the sparse signals, the entities that are newer
        than the index, and those ``required``.
        """
        context = self._context
        index = context.ivf_index
        assert index is not None
        link = batch.links.item()
        stored = context.graph.neighbours.to(batch.anchors.item(), link)
        weights = self._weights_by_signal(batch)
        queries = self._sum_queries(values, weights)
        sparse_sums = _sum_sparse(values, weights)

        probed, log_rest = index.probe(np.hstack(list(queries.values()))[0], link, len(stored))
        by_sparse_signals = sparse_sums.pairs
        if len(by_sparse_signals) > _MOST_BY_SPARSE_SIGNALS:
            by_sparse_signals = by_sparse_signals[np.argsort(-sparse_sums.amounts)[:_MOST_BY_SPARSE_SIGNALS]]
        newer = np.arange(len(index.members), batch.entity_count)
        entities = distinct(np.concatenate([probed, by_sparse_signals, stored, newer, required]))

        stored_columns = entities.searchsorted(stored)
        is_stored = np.zeros(len(entities), dtype=np.int64)
        is_stored[stored_columns] = 1
        scores = index.biases[index.row_of_link[link]].take(entities, mode="clip")
        outdated = np.append(stored_columns, matches(context.stale_entities, entities)[0])
        if len(outdated):
            scores[outdated] = self.biases(entities[outdated], link, is_stored[outdated])
        scores += self._products(queries, entities)
        for name, signal in values.items():
            if signal.dense is not None:
                scores += weights[name] * signal.dense[0, entities]
        reached, columns = matches(entities, sparse_sums.pairs)
        scores[columns] += sparse_sums.amounts[reached]
        return IndexedScores(entities, scores[None], log_rest, stored_columns)

    def biases(self, candidates: Ids, link: int, is_stored: IsStored = 0) -> Floats:
        """The weighted sum of the signals that do not read the anchor."""
        return _compute_biases(self._context, self._reranker, candidates, link, is_stored)

    def signals_at(self, batch: QuestionBatch, values: Mapping[str, SignalValues], shortlist: Ids) -> Floats:
        """(questions, candidates, signals): every signal, unweighted, for some candidates that are not stored."""
        rows = np.arange(len(batch))[:, None]
        vectors = {space: table[shortlist] for space, table in self.candidate_vectors.items()}
        scratch = np.zeros((len(batch), batch.entity_count), dtype=np.float32)
        signals = np.zeros((*shortlist.shape, len(self._reranker.signals)), dtype=np.float32)
        for position, name in enumerate(self._reranker.signals):
            column = signals[..., position]
            if name in CANDIDATE_SIGNALS:
                for link in set(batch.links.tolist()):
                    of_link = batch.links == link
                    column[of_link] = CANDIDATE_SIGNALS[name](self._context, shortlist[of_link], link, 0)
                continue
            signal = values[name]
            if signal.queries is not None:
                column += np.matvec(vectors[signal.space], signal.queries)
            if signal.dense is not None:
                column += signal.dense[rows, shortlist]
            if signal.sparse is not None:
                np.add.at(scratch.reshape(-1), signal.sparse.pairs, signal.sparse.amounts)
                column += scratch[rows, shortlist]
                scratch.put(signal.sparse.pairs, 0)
        return signals

    def _weights_by_signal(self, batch: QuestionBatch) -> dict[str, Floats]:
        """Each signal's weight in each question."""
        return dict(zip(self._reranker.signals, self._reranker.weights[batch.links].T, strict=True))

    def _sum_queries(self, values: Mapping[str, SignalValues], weights: Mapping[str, Floats]) -> dict[Space, Floats]:
        """For each space that has queries, their weighted sum: (questions, width)."""
        sums = {}
        for space in self.candidate_vectors:
            queries = [
                weights[name][:, None] * signal.queries
                for name, signal in values.items()
                if signal.queries is not None and signal.space == space
            ]
            if queries:
                sums[space] = np.add.reduce(queries)
        return sums

    def _products(self, queries: Mapping[Space, Floats], entities: Ids) -> Floats:
        """Of one question's queries with some entities' vectors, summed over the spaces."""
        products = np.zeros(len(entities), dtype=np.float32)
        for space, query in queries.items():
            products += np.vecdot(self.candidate_vectors[space].take(entities, axis=0), query[0])
        return products

    def _add_all_but_products(
        self, scores: Floats, batch: QuestionBatch, values: Mapping[str, SignalValues], weights: Mapping[str, Floats]
    ) -> None:
        """The dense values, the sparse values and the biases, to (questions, entities) in place."""
        for name, signal in values.items():
            if signal.dense is not None:
                scores += weights[name][:, None] * signal.dense
            if signal.sparse is not None:
                pairs, amounts = signal.sparse
                np.add.at(scores.reshape(-1), pairs, weights[name][pairs // batch.entity_count] * amounts)
        for row, anchor, link in zip(scores, batch.anchors.tolist(), batch.links.tolist(), strict=True):
            self._add_biases(row, anchor, link)

    def _add_biases(self, scores: Floats, anchor: int, link: int) -> None:
        """To one question's scores, in place."""
        biases = self._link_biases(link)
        scores += biases.usual
        stored = self._context.graph.neighbours.to(anchor, link)
        if biases.extra_if_stored is None:
            scores[stored] += self.biases(stored, link, 1) - biases.usual[stored]
        else:
            scores[stored] += biases.extra_if_stored[stored]


def select_shortlist(scores: Floats, excluded: tuple[Ids, Ids], length: int) -> tuple[Ids, Floats]:
    """The columns of each row's highest scores, the best first, and those scores.

    ``excluded`` has rows and columns, which are overwritten with −∞ in ``scores``.
    """
    scores[excluded] = -np.inf
    columns = np.argpartition(scores, -min(length, scores.shape[1]), axis=1)[:, -length:]
    order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1, kind="stable")
    columns = np.take_along_axis(columns, order, axis=1)
    return columns, np.take_along_axis(scores, columns, axis=1)


def _sum_sparse(values: Mapping[str, SignalValues], weights: Mapping[str, Floats]) -> SparseValues:
    """The weighted sum of the sparse signals, for a batch of one question."""
    pairs = [no_ids()]
    amounts = [np.empty(0, dtype=np.float32)]
    for name, signal in values.items():
        if signal.sparse is not None:
            pairs.append(signal.sparse.pairs)
            amounts.append(weights[name] * signal.sparse.amounts)
    return reduce_pairs(np.add, np.concatenate(pairs), np.concatenate(amounts))


def _compute_biases(
    context: ScoringContext, reranker: Reranker, candidates: Ids, link: int, is_stored: IsStored
) -> Floats:
    biases = np.zeros(len(candidates), dtype=np.float32)
    for name, weight in zip(reranker.signals, reranker.weights[link], strict=True):
        if weight and name in CANDIDATE_SIGNALS:
            biases += weight * CANDIDATE_SIGNALS[name](context, candidates, link, is_stored)
    return biases


def _tabulate_biases(context: ScoringContext, reranker: Reranker, link: int) -> _LinkBiases:
    """Every entity's bias for one link. Those that the index has are read from it."""
    graph = context.graph
    index = context.ivf_index
    entities = np.arange(graph.entities)
    if index is not None and index.row_of_link[link] != NOT_INDEXED:
        usual = index.biases[index.row_of_link[link]].take(entities, mode="clip")
        usual[context.stale_entities] = _compute_biases(context, reranker, context.stale_entities, link, 0)
        return _LinkBiases(usual, None)
    usual = _compute_biases(context, reranker, entities, link, 0)
    if graph.entities > _MANY_ENTITIES:
        return _LinkBiases(usual, None)
    answers = np.flatnonzero(graph.neighbours.count_by(reverse_link(link), entities))
    extra_if_stored = np.zeros(graph.entities, np.float32)
    extra_if_stored[answers] = _compute_biases(context, reranker, answers, link, 1) - usual[answers]
    return _LinkBiases(usual, extra_if_stored)
