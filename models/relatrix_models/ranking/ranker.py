"""One score for every candidate: a weighted sum of signals retrieves the leaders, and trees may then rerank those."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy.special import logsumexp

from relatrix_models.control import Tensors, as_tensor, from_tensor
from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples
from relatrix_models.embedding import definitions
from relatrix_models.embedding.mre import Embedding, flat
from relatrix_models.ranking.knowledge import Knowledge
from relatrix_models.ranking.questions import Questions, Values
from relatrix_models.ranking.signals import FORMAT_1, OF_CANDIDATES, OF_PAIRS

_CACHED_VALUES = 1 << 22
_CELLS_AT_ONCE, _FEWEST_AT_ONCE, _MOST_AT_ONCE = 1 << 21, 16, 256
# Up to so many weights each question is multiplied alone, so that a batch cannot show even in a score's last bit.
SMALL_EMBEDDING = 1 << 21


@dataclass(frozen=True, eq=False)
class Reranker:
    """The default leaves the matrices' scores as they are."""

    signals: tuple[str, ...] = ()
    weights: Floats = field(default_factory=lambda: np.empty((0, 0), dtype=np.float32))  # (links, signals)
    trees: str = ""  # LightGBM's text of a correction to the shortlist, from the columns of ``Ranker.describe``
    listed: int = 32  # the length of that list

    def grown(self, has_facts: Mask) -> "Reranker":
        """A new link with facts gets the others' usual weights. One known by its definition is left to its matrices."""
        new, alone = has_facts[len(self.weights) :, None], np.array(self.signals) == "matrices"
        return replace(self, weights=np.vstack([self.weights, np.where(new, np.median(self.weights, axis=0), alone)]))

    def with_weight(self, signal: str, weight: float, links: Mask) -> "Reranker":
        """A signal that it lacks comes last, and counts for no other link."""
        signals: tuple[str, ...] = self.signals or ("matrices",)
        weights = self.weights if self.signals else np.ones((len(links), 1), np.float32)
        if signal not in signals:
            signals, weights = (*signals, signal), np.pad(weights, [(0, 0), (0, 1)])
        weights = weights.astype(np.float32)
        weights[links, signals.index(signal)] = weight
        return replace(self, signals=signals, weights=weights)

    def with_denials(self, graph: Graph) -> "Reranker":
        """Held-out facts are all true, so they cannot show what a false statement is worth. It counts in full."""
        return self.with_weight("not_denied", 1, np.ones(graph.links, dtype=bool)) if len(graph.false_facts) else self

    @cached_property
    def booster(self) -> Any:
        import lightgbm  # slow to load, and most models have no trees

        return lightgbm.Booster(model_str=self.trees)


@dataclass(frozen=True, eq=False)
class Ranker:
    known: Knowledge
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
        if self.reranker.trees:
            stored = self.graph.neighbours.to_each(anchors, links)
            listed, before = self.shortlist(scores.copy(), stored, self.reranker.listed)
            columns = self.describe(asked, values, listed, before)
            corrections = self.reranker.booster.predict(columns.reshape(listed.size, -1), num_threads=1)
            after = before + corrections.reshape(listed.shape)
            # The shortlist keeps its share of the softmax, so its scores stay comparable with those outside it.
            rows, places = np.nonzero(before > -np.inf)
            shift = logsumexp(before[rows[places == 0]], axis=1) - logsumexp(after[rows[places == 0]], axis=1)
            scores[rows, listed[rows, places]] = after[rows, places] + shift[(places == 0).cumsum() - 1]
        return scores

    def retrieve(self, asked: Questions) -> tuple[Floats, dict[str, Values]]:
        """Every entity's weighted sum of signals, and the values of those that read the anchor."""
        values = {name: OF_PAIRS[name](asked) for name in self.reranker.signals if name in OF_PAIRS}
        weights = dict(zip(self.reranker.signals, self.reranker.weights[asked.links].T, strict=True))
        scores = np.zeros((len(asked.links), asked.entities), dtype=np.float32)
        for part, table in self._tables.items():
            each = ((weights[name], getattr(one, part)) for name, one in values.items())
            if queries := [weight[:, None] * query for weight, query in each if query is not None]:
                total = np.add.reduce(queries)
                scores += np.matvec(table, total) if table.size <= SMALL_EMBEDDING else total @ table.T
        for name, one in values.items():
            if one.dense is not None:
                scores += weights[name][:, None] * one.dense
            if one.sparse is not None:
                places, amounts = one.sparse
                np.add.at(scores.reshape(-1), places, weights[name][places // asked.entities] * amounts)
        for row, anchor, link in zip(scores, asked.anchors.tolist(), asked.links.tolist(), strict=True):
            for_all, for_stored = self._link_terms(link)
            row += for_all
            stored = self.graph.neighbours.to(anchor, link)
            row[stored] += for_stored[stored]
        return scores, values

    @cached_property
    def _tables(self) -> dict[str, Floats]:
        """A row for each candidate, by the part of ``Values`` that it is multiplied by."""
        tables = {"queries": flat(self.embedding.entities)}
        return tables | {"meanings": self.known.text[1].answers} if "towers" in self.reranker.signals else tables

    @cached_property
    def _link_terms(self) -> Callable[[int], tuple[Floats, Floats]]:
        known, reranker = self.known, self.reranker

        def total(candidates: Ids, link: int, own: int) -> Floats:
            weighted = zip(reranker.signals, reranker.weights[link], strict=True)
            terms = (
                w * OF_CANDIDATES[name](known, candidates, link, own)
                for name, w in weighted
                if w and name in OF_CANDIDATES
            )
            return sum(terms, np.zeros(len(candidates), dtype=np.float32))

        @lru_cache(_CACHED_VALUES // max(known.graph.entities, 1) + 1)
        def terms(link: int) -> tuple[Floats, Floats]:
            """What each entity gets whatever the anchor, and what it gets more where it is a stored answer."""
            answers = known.graph.neighbours.questions[0][known.graph.neighbours.questions[1] == link ^ 1]
            for_all, for_stored = (
                total(np.arange(known.graph.entities), link, 0),
                np.zeros(known.graph.entities, np.float32),
            )
            for_stored[answers] = total(answers, link, 1) - for_all[answers]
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
        tables = {part: table[listed] for part, table in self._tables.items()}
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
        """(questions, places, columns): each signal, how far it is below the list's best, and the question's shape."""
        signals, profile, links = self.signals_at(asked, values, listed), self.known.profile, asked.links
        standing = np.dstack(
            [signals[..., : len(self.reranker.signals) - ("not_denied" in self.reranker.signals)], scores.clip(-1e4)]
        )
        about: list[Ids | Floats] = [
            self.graph.neighbours.count(asked.anchors, links),
            self.graph.degrees[asked.anchors],
        ]
        about += [
            profile.typical[links],
            profile.typical[links ^ 1],
            profile.questions[links],
            profile.questions[links ^ 1],
        ]
        shape = np.column_stack(about)[:, None].repeat(listed.shape[1], axis=1)
        return np.concatenate(
            [standing, standing - standing.max(axis=1, keepdims=True), shape], axis=2, dtype=np.float32
        )

    def to_tensors(self) -> Tensors:
        notes = as_tensor({name: getattr(self.reranker, name) for name in ("signals", "trees", "listed")})
        return self.known.to_tensors() | {"reranker.weights": self.reranker.weights, "reranker.notes": notes}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Ranker":
        known, reranker = Knowledge.from_tensors(tensors), Reranker()
        if "reranker.notes" in tensors:
            notes = from_tensor(tensors["reranker.notes"])
            reranker = Reranker(tuple(notes.pop("signals")), tensors["reranker.weights"], **notes)
        elif len(tensors["rules.blend"]):
            reranker = Reranker(FORMAT_1, tensors["rules.blend"]).grown(np.zeros(known.graph.links, dtype=bool))
        return cls(known, reranker)


def question_seconds(of: Ranker | Graph) -> float:
    """About what one question costs in a batch, on two cores. Plans go by this and not the clock, so results repeat."""
    entities, weights = (
        (of.entities, 512 * of.entities) if isinstance(of, Graph) else (of.graph.entities, of.embedding.entities.size)
    )
    return (2e-4 + 1.5e-8 * entities + 2e-11 * weights) * (
        2 if isinstance(of, Ranker) and "towers" in of.reranker.signals else 1
    )


@dataclass(frozen=True, eq=False)
class Trial:
    """A ranker, and true facts that it never saw: the only honest ground for probabilities and figures."""

    ranker: Ranker
    held_out: Triples
