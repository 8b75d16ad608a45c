"""The embedding's score and what the stored facts say about each candidate, as one weighted sum."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids
from relatrix_models.embedding.mre import Embedding, multiply
from relatrix_models.rules import table
from relatrix_models.rules.evidence import Evidence
from relatrix_models.rules.neighbours import Neighbours, spans
from relatrix_models.rules.table import Rules

_Walked = tuple[Ids, Ids, Floats]  # the path terms of every question, in compressed rows

_WALKED_AT_ONCE = 128  # questions
_MOST_ENTITIES_AHEAD, _MOST_QUESTIONS_AHEAD, _MOST_PLACES_AHEAD = 4096, 1 << 18, 1 << 22
_CACHED_VALUES = 1 << 23
_SHARES = {size: np.full(size, 1 / size, dtype=np.float32) for size in range(1, table.MOST_ANSWERS_AVERAGED + 1)}


def path_signals(evidence: Floats) -> tuple[Floats, Floats]:
    return np.log(1 + evidence / table.FAINT), np.log(1 + evidence / table.STRONG)


def count_signals(taken: Ids, degrees: Ids) -> Floats:
    """(..., 3): the signals from TAKEN to DEGREE."""
    return np.stack([taken > 0, np.log1p(taken), np.log1p(degrees)], axis=-1, dtype=np.float32)


def mean_answers(matrices: Floats, neighbours: Neighbours, anchors: Ids, links: Ids) -> Floats:
    """(questions, width): the mean of the flattened matrices of each question's stored answers, or zeros."""
    means = np.zeros((len(anchors), matrices.shape[1]), dtype=np.float32)
    for row, fan in enumerate(neighbours.fan(anchors, links).tolist()):
        start, size = neighbours.fan_starts.item(fan), neighbours.fan_sizes.item(fan)
        if size == 1:
            means[row] = matrices[neighbours.edge_ends.item(start)]
        elif size:
            answers = neighbours.edge_ends[start : start + size : -(-size // table.MOST_ANSWERS_AVERAGED)]
            np.dot(_SHARES[len(answers)], matrices.take(answers, axis=0), out=means[row])
    return means


class Blend:
    """Rules bound to the facts that they walk. A question's signals never depend on the others asked with it."""

    def __init__(self, graph: Graph, embedding: Embedding, rules: Rules) -> None:
        self._embedding = embedding
        self._matrices = embedding.entities.reshape(len(embedding.entities), -1)
        self._neighbours = Neighbours(graph)
        self._weights = table.neutral_blend(2 * graph.relations)
        self._weights[: len(rules.blend)] = rules.blend
        walked = (self._weights[:, table.FAINT_PATHS] != 0) | (self._weights[:, table.STRONG_PATHS] != 0)
        self._evidence = Evidence(self._neighbours, rules, walked)
        self._for_link = lru_cache(_CACHED_VALUES // (graph.entities + 2 * graph.relations) + 1)(self._link_terms)
        self._own_edges = self._without_own_edges()
        self._walked: _Walked | None = None
        self._links: Floats | None = None  # weighted, where the score is linear in them
        if embedding.reverses is not None and not embedding.distance:
            links = np.stack([embedding.relations, embedding.reverses], axis=1).reshape(
                -1, *embedding.reverses.shape[1:]
            )
            self._links = links * (embedding.scale * self._weights[:, table.MATRICES, None, None, None])

    def scores(self, anchors: Ids, links: Ids) -> Floats:
        scores, walked = self._matrix_terms(anchors, links, self._weights[links]), self._walked
        for first in range(0, len(links), _WALKED_AT_ONCE):
            part = slice(first, first + _WALKED_AT_ONCE)
            if len(links) == 1:
                self._add_to_one(scores[0], anchors.item(), links.item(), walked)
            else:
                self._add_to_each(scores[part], anchors[part], links[part], walked)
            if walked is None:
                places, amounts = self._path_terms(anchors[part], links[part])
                scores[part].reshape(-1)[places] += amounts
        return scores

    def walk_ahead(self, pause: Callable[[], None]) -> None:
        """Walk the rules from every entity now, if the graph is small enough. No score changes."""
        entities = len(self._matrices)
        questions = np.arange(entities * self._neighbours.links if entities <= _MOST_ENTITIES_AHEAD else 0)
        if self._walked is not None or not 0 < len(questions) <= _MOST_QUESTIONS_AHEAD:
            return
        places, amounts, held = [], [], 0
        for part in np.array_split(questions, -(-len(questions) // (4 * _WALKED_AT_ONCE))):
            pause()
            reached, added = self._path_terms(part % entities, part // entities)
            places.append(reached + part[0] * entities)
            amounts.append(added)
            if (held := held + len(added)) > _MOST_PLACES_AHEAD:
                return
        owners, candidates = np.divmod(np.concatenate(places), entities)
        self._walked = owners.searchsorted(np.arange(len(questions) + 1)), candidates, np.concatenate(amounts)

    def _matrix_terms(self, anchors: Ids, links: Ids, weights: Floats) -> Floats:
        """MATRICES, less the offsets, and LIKE_ANSWERS, which shares its matrix product."""
        embedding = self._embedding
        if self._links is None:
            return (embedding.scores(anchors, links) - embedding.offsets) * weights[:, table.MATRICES, None]
        queries = mean_answers(self._matrices, self._neighbours, anchors, links)
        queries *= weights[:, table.LIKE_ANSWERS, None] * embedding.scale
        queries += multiply(self._links[links], embedding.entities[anchors]).reshape(queries.shape)
        scores: Floats = queries @ self._matrices.T
        return scores

    def _add_to_each(self, scores: Floats, anchors: Ids, links: Ids, walked: _Walked | None) -> None:
        """The signals that count stored facts, and the paths' if they have been walked ahead."""
        neighbours, entities, flat = self._neighbours, scores.shape[1], scores.reshape(-1)
        for row, link in zip(scores, links.tolist(), strict=True):
            row += self._for_link(link)[0]
        flat[np.arange(len(links)) * entities + anchors] += self._weights[links, table.ITSELF]
        rows, edges = neighbours.edges(anchors)
        asked, edge_links = links[rows], neighbours.edge_links[edges]
        joined = self._weights[asked, table.LINKED_ALONG + ((edge_links ^ asked) & 1)]
        amounts = np.where(edge_links == asked, self._own_edges[edges], joined)
        np.add.at(flat, rows * entities + neighbours.edge_ends[edges], amounts)
        if walked is not None:
            (starts, candidates, amounts), questions = walked, links * entities + anchors
            rows, reached = spans(starts[questions], starts[questions + 1] - starts[questions])
            flat[rows * entities + candidates[reached]] += amounts[reached]

    def _add_to_one(self, scores: Floats, anchor: int, link: int, walked: _Walked | None) -> None:
        """The same with slices, in half the NumPy calls, which are most of what one question costs."""
        neighbours = self._neighbours
        prior, by_edge_link = self._for_link(link)
        scores += prior
        scores[anchor] += self._weights[link, table.ITSELF]
        first = neighbours.first_edges.item(anchor)
        edges = slice(first, first + neighbours.degrees.item(anchor))
        edge_links = neighbours.edge_links[edges]
        amounts = np.where(edge_links == link, self._own_edges[edges], by_edge_link[edge_links])
        np.add.at(scores, neighbours.edge_ends[edges], amounts)
        if walked is not None:
            (starts, candidates, amounts), question = walked, link * len(scores) + anchor
            reached = slice(starts.item(question), starts.item(question + 1))
            scores[candidates[reached]] += amounts[reached]

    def _path_terms(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """Places in the flattened scores, and what FAINT_PATHS and STRONG_PATHS add there."""
        places, evidence = self._evidence(anchors, links)
        faint, strong = path_signals(evidence)
        weights = self._weights[links[places // len(self._matrices)]]
        return places, weights[:, table.FAINT_PATHS] * faint + weights[:, table.STRONG_PATHS] * strong

    def _link_terms(self, link: int) -> tuple[Floats, Floats]:
        """What each entity gets whatever the anchor, and what the end of an edge from the anchor gets, by its link."""
        neighbours, weights = self._neighbours, self._weights[link]
        fans = np.flatnonzero(neighbours.fan_links == link ^ 1)
        taken = np.zeros_like(neighbours.degrees)
        taken[neighbours.fan_entities[fans]] = neighbours.fan_sizes[fans]
        prior = (count_signals(taken, neighbours.degrees) * weights[table.TAKEN :]).sum(axis=1)
        prior += weights[table.MATRICES] * self._embedding.offsets
        return prior, weights[table.LINKED_ALONG + ((np.arange(neighbours.links) ^ link) & 1)]

    def _without_own_edges(self) -> Floats:
        """For each edge, what undoes its own part in its end's counts: a stored answer is not taken by itself."""
        neighbours = self._neighbours
        ends, links = neighbours.edge_ends, neighbours.edge_links
        taken, degrees = neighbours.fan_sizes[neighbours.fan(ends, links ^ 1)], neighbours.degrees[ends]
        change = count_signals(taken - 1, degrees - 1) - count_signals(taken, degrees)
        undo: Floats = (change * self._weights[links, table.TAKEN :]).sum(axis=1)
        return undo
