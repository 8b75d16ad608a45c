"""One score for every candidate: a weighted sum of signals retrieves the leaders, and a network may rerank those."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples, distinct, matches
from relatrix_models.data.indexed import Indexed
from relatrix_models.embedding import definitions
from relatrix_models.embedding.mre import Embedding, flat
from relatrix_models.fitting.storage import Tensors, add_prefix, select_prefix
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.questions import Questions, Values
from relatrix_models.links.reranker import Reranker
from relatrix_models.links.signals import FORMAT_1, OF_CANDIDATES, OF_PAIRS, Own
from relatrix_models.links.surroundings import surroundings

_CACHED_VALUES = 1 << 22
_MANY_ENTITIES = 1 << 16
_MOST_BY_EVIDENCE = 512  # candidates that join an index's, by their rules and other sparse signals
_LOWEST_SCORE, _WIDEST_GAP = -1e4, 30.0  # on a shortlist, whose places are −∞ where too few candidates are left
_CELLS_AT_ONCE, _FEWEST_AT_ONCE, _MOST_AT_ONCE = 1 << 21, 16, 256
# Up to so many weights each question is multiplied alone, so that a batch cannot show even in a score's last bit.
SMALL_EMBEDDING = 1 << 21


class Retrieved(NamedTuple):
    """The candidates that an index gives for one question."""

    ids: Ids  # ascending
    scores: Floats  # (1, ids)
    rest: float  # log Σ exp(score) over the other entities, as estimated
    stored: Ids  # the columns of the stored answers


@dataclass(frozen=True, eq=False)
class Ranker:
    known: ScoringContext
    reranker: Reranker = field(default_factory=Reranker)

    @property
    def graph(self) -> Graph:
        return self.known.graph

    @property
    def embedding(self) -> Embedding:
        return self.known.embedding

    def scores(self, anchors: Ids, links: Ids) -> Floats:
        """(questions, candidates). In one call every answer is an entity, or every answer is a relation."""
        if not (higher := self.graph.slots[links >> 1].any(axis=1)).any():
            return self._ordinary_scores(anchors, links)
        defined = definitions.scores(self.embedding, self.graph, anchors[higher], links[higher])
        if higher.all():
            return defined
        scores = np.empty((len(links), self.graph.entities), dtype=np.float32)
        scores[higher], scores[~higher] = defined, self._ordinary_scores(anchors[~higher], links[~higher])
        return scores

    def parts(self, links: Ids) -> Iterator[Ids]:
        """The positions of some questions, in groups that can be scored together in a few megabytes."""
        order = np.argsort(links, kind="stable")
        for of_relations, candidates in enumerate((self.graph.entities, self.graph.relations)):
            positions = order[self.graph.answer_is_relation(links[order]) == of_relations]
            step = min(max(_CELLS_AT_ONCE // max(candidates, 1), _FEWEST_AT_ONCE), _MOST_AT_ONCE)
            yield from (positions[first : first + step] for first in range(0, len(positions), step))

    def _ordinary_scores(self, anchors: Ids, links: Ids) -> Floats:
        if not self.reranker.signals:
            return self.embedding.scores(anchors, links)
        asked = Questions(self.known, anchors, links)
        scores, values = self.retrieve(asked)
        if self.reranker.network:
            self._rerank(asked, values, scores, self.graph.neighbours.to_each(anchors, links))
        return scores

    def _rerank(
        self,
        asked: Questions,
        values: dict[str, Values],
        scores: Floats,
        stored: tuple[Ids, Ids],
        ids: Ids | None = None,
    ) -> None:
        """In place. ``ids`` are the columns' entities, unless each has a column."""
        assert self.reranker.network
        listed, before = self.shortlist(scores.copy(), stored, self.reranker.listed)
        columns = self.describe(asked, values, listed if ids is None else ids[listed], before)
        after = before + self.reranker.network.corrections(columns, asked.links)
        # The shortlist keeps its share of the softmax, so its scores stay comparable with those outside it.
        rows, places = np.nonzero(before > -np.inf)
        shift = logsumexp(before[rows[places == 0]], axis=1) - logsumexp(after[rows[places == 0]], axis=1)
        scores[rows, listed[rows, places]] = after[rows, places] + shift[(places == 0).cumsum() - 1]

    def _weighted(self, asked: Questions) -> tuple[dict[str, Values], dict[str, Floats], dict[str, Floats]]:
        """The values of the signals that read the anchor, all signals' weights, and each table's summed query."""
        values = {name: OF_PAIRS[name](asked) for name in self.reranker.signals if name in OF_PAIRS}
        weights, totals = dict(zip(self.reranker.signals, self.reranker.weights[asked.links].T, strict=True)), {}
        for part in self.tables:
            each = ((weights[name], getattr(one, part)) for name, one in values.items())
            if queries := [weight[:, None] * query for weight, query in each if query is not None]:
                totals[part] = np.add.reduce(queries)
        return values, weights, totals

    def retrieve(self, asked: Questions) -> tuple[Floats, dict[str, Values]]:
        """Every entity's weighted sum of signals, and the values of those that read the anchor."""
        values, weights, totals = self._weighted(asked)
        scores = np.zeros((len(asked.links), asked.entities), dtype=np.float32)
        for part, total in totals.items():
            table = self.tables[part]
            scores += np.matvec(table, total) if table.size <= SMALL_EMBEDDING else total @ table.T
        for name, one in values.items():
            if one.dense is not None:
                scores += weights[name][:, None] * one.dense
            if one.sparse is not None:
                places, amounts = one.sparse
                np.add.at(scores.reshape(-1), places, weights[name][places // asked.entities] * amounts)
        for row, anchor, link in zip(scores, asked.anchors.tolist(), asked.links.tolist(), strict=True):
            for_all, for_stored = self._all_terms(link)
            row += for_all
            stored = self.graph.neighbours.to(anchor, link)
            row[stored] += (
                self.link_terms(stored, link, 1) - for_all[stored] if for_stored is None else for_stored[stored]
            )
        return scores, values

    def has_index(self, links: Ids) -> Mask:
        index = self.known.index
        return np.zeros(links.shape, dtype=bool) if index is None else np.asarray(index.rows[links] >= 0)

    def among(self, anchor: int, link: int, also: Ids | None = None) -> Retrieved:
        """As ``scores``, for the candidates of the index, the stored answers, the best by rules, and ``also``."""
        graph, index = self.graph, self.known.index
        assert isinstance(graph, Indexed)
        assert index is not None
        asked, stored = Questions(self.known, np.array([anchor]), np.array([link])), graph.neighbours.to(anchor, link)
        values, weights, totals = self._weighted(asked)
        found, rest = index.candidates(np.hstack(list(totals.values()))[0], link, len(stored))
        each = [(one.sparse[0], weights[name] * one.sparse[1]) for name, one in values.items() if one.sparse]
        places, amounts = map(np.concatenate, zip(*each, (stored[:0], np.empty(0, dtype=np.float32)), strict=True))
        places, amounts = asked.summed(places, amounts)
        best = places if len(places) <= _MOST_BY_EVIDENCE else places[np.argsort(-amounts)[:_MOST_BY_EVIDENCE]]
        newer = np.arange(graph.indexed_entities, graph.entities)
        ids = distinct(np.concatenate([found, best, stored, newer, stored[:0] if also is None else also]))

        columns, own = ids.searchsorted(stored), np.zeros(len(ids), dtype=np.int64)
        own[columns] = 1
        scores = index.terms[index.rows[link]].take(ids, mode="clip")
        if len(afresh := np.append(columns, matches(graph.touched, ids)[0])):
            scores[afresh] = self.link_terms(ids[afresh], link, own[afresh])
        for part, total in totals.items():
            scores += np.vecdot(self.tables[part].take(ids, axis=0), total[0])
        for name, one in values.items():
            if one.dense is not None:
                scores += weights[name] * one.dense[0, ids]
        reached, where = matches(ids, places)
        scores[where] += amounts[reached]
        if self.reranker.network:
            self._rerank(asked, values, scores[None], (0 * columns, columns), ids)
        return Retrieved(ids, scores[None], rest, columns)

    @cached_property
    def tables(self) -> dict[str, Floats]:
        """A row for each candidate, by the part of ``Values`` that it is multiplied by."""
        tables = {"queries": flat(self.embedding.entities)}
        return tables | {"meanings": self.known.text[1].answers} if "towers" in self.reranker.signals else tables

    def link_terms(self, candidates: Ids, link: int, own: Own = 0) -> Floats:
        """The weighted sum of the signals that do not read the anchor."""
        weighted = zip(self.reranker.signals, self.reranker.weights[link], strict=True)
        terms = (
            w * OF_CANDIDATES[name](self.known, candidates, link, own)
            for name, w in weighted
            if w and name in OF_CANDIDATES
        )
        return sum(terms, np.zeros(len(candidates), dtype=np.float32))

    @cached_property
    def _all_terms(self) -> Callable[[int], tuple[Floats, Floats | None]]:
        ranker, graph, index = Ranker(self.known, self.reranker), self.graph, self.known.index  # not self: no cycle

        @lru_cache(_CACHED_VALUES // max(graph.entities, 1) + 1)
        def terms(link: int) -> tuple[Floats, Floats | None]:
            """What each entity gets whatever the anchor and, in a small graph, what more as a stored answer."""
            everyone = np.arange(graph.entities)
            if isinstance(graph, Indexed) and index is not None and index.rows[link] >= 0:
                for_all = index.terms[index.rows[link]].take(everyone, mode="clip")
                for_all[graph.touched] = ranker.link_terms(graph.touched, link)
                return for_all, None
            for_all, for_stored = ranker.link_terms(everyone, link), np.zeros(graph.entities, np.float32)
            if graph.entities > _MANY_ENTITIES:
                return for_all, None
            answers = np.flatnonzero(graph.neighbours.count_by(link ^ 1, everyone))
            for_stored[answers] = ranker.link_terms(answers, link, 1) - for_all[answers]
            return for_all, for_stored

        return terms

    @staticmethod
    def shortlist(scores: Floats, barred: tuple[Ids, Ids], length: int) -> tuple[Ids, Floats]:
        """Each row's best candidates, the best first, and their scores. ``barred`` is overwritten with −∞."""
        scores[barred] = -np.inf
        listed = np.argpartition(scores, -min(length, scores.shape[1]), axis=1)[:, -length:]
        order = np.argsort(-np.take_along_axis(scores, listed, axis=1), axis=1, kind="stable")
        listed = np.take_along_axis(listed, order, axis=1)
        return listed, np.take_along_axis(scores, listed, axis=1)

    def signals_at(self, asked: Questions, values: Mapping[str, Values], listed: Ids) -> Floats:
        """(questions, places, signals), for candidates that are not stored."""
        rows = np.arange(len(listed))[:, None]
        found = np.zeros((*listed.shape, len(self.reranker.signals)), dtype=np.float32)
        tables = {part: table[listed] for part, table in self.tables.items()}
        scratch = np.zeros((len(listed), asked.entities), dtype=np.float32)
        for name, column in zip(self.reranker.signals, np.moveaxis(found, -1, 0), strict=True):
            _, dense, sparse, _ = one = values.get(name, Values())
            for link in set(asked.links.tolist()) if name in OF_CANDIDATES else ():
                column[asked.links == link] = OF_CANDIDATES[name](self.known, listed[asked.links == link], link, 0)
            for part, table in tables.items():
                if (queries := getattr(one, part)) is not None:
                    column += np.matvec(table, queries)
            if dense is not None:
                column += dense[rows, listed]
            if sparse is not None:
                np.add.at(scratch.reshape(-1), *sparse)
                column += scratch[rows, listed]
                scratch.put(sparse[0], 0)
        return found

    def describe(self, asked: Questions, values: Mapping[str, Values], listed: Ids, scores: Floats) -> Floats:
        """(questions, places, columns): each signal, how far it is below the list's best, and the surroundings."""
        signals, denial = self.signals_at(asked, values, listed), np.array(self.reranker.signals) == "not_denied"
        # The network learned from no false statement, and could undo one that it saw.
        scores = scores - np.matvec(signals[..., denial], self.reranker.weights[asked.links][:, denial])
        scores = np.maximum(scores, scores.max(axis=1, keepdims=True).clip(_LOWEST_SCORE) - _WIDEST_GAP)
        standing = np.dstack([signals[..., ~denial], scores])
        behind = standing - standing.max(axis=1, keepdims=True)
        return np.dstack([standing, behind, surroundings(asked, listed, scores)])

    def to_tensors(self) -> Tensors:
        return self.known.to_tensors() | add_prefix("reranker.", self.reranker.to_tensors())

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Ranker":
        known, reranker = ScoringContext.from_tensors(tensors), Reranker()
        if stored := select_prefix("reranker.", tensors):
            reranker = Reranker.from_tensors(stored)
        elif len(tensors["rules.blend"]):
            reranker = Reranker(FORMAT_1, tensors["rules.blend"]).grown(np.zeros(known.graph.links, dtype=bool))
        return cls(known, reranker)


def question_seconds(of: Ranker | Graph) -> float:
    """About what one question costs in a batch, on two cores. Plans go by this and not the clock, so results repeat."""
    if isinstance(of, Graph):
        return _scoring_seconds(of.entities, 512 * of.entities)
    times = 2 if "towers" in of.reranker.signals else 1
    return times * _scoring_seconds(of.graph.entities, of.embedding.entities.size) + 5e-4 * bool(of.reranker.network)


def _scoring_seconds(entities: int, weights: int) -> float:
    return 2e-4 + 1.5e-8 * entities + 2e-11 * weights


@dataclass(frozen=True, eq=False)
class ValidationModel:
    """A ranker, and true facts that it never saw: the only honest ground for probabilities and figures."""

    ranker: Ranker
    held_out: Triples
