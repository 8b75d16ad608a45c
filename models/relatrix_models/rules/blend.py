"""Adding what the stored facts say about each candidate to the embedding's score."""

from functools import lru_cache

import numpy as np

from relatrix_models.graph import Floats, Graph, Ids
from relatrix_models.rules import table
from relatrix_models.rules.evidence import Evidence
from relatrix_models.rules.neighbours import Neighbours
from relatrix_models.rules.table import Rules

_QUESTIONS_AT_ONCE = 64
_CACHED_PRIOR_VALUES = 1 << 23


def path_signals(evidence: Floats) -> tuple[Floats, Floats]:
    return np.log(1 + evidence / np.float32(table.FAINT)), np.log(1 + evidence / np.float32(table.STRONG))


def count_signals(taken: Ids, degrees: Ids) -> Floats:
    """(..., 3): the signals from TAKEN to DEGREE."""
    return np.stack([taken > 0, np.log1p(taken), np.log1p(degrees)], axis=-1, dtype=np.float32)


class Blend:
    """Rules bound to the facts that they walk."""

    def __init__(self, graph: Graph, rules: Rules) -> None:
        self._neighbours = Neighbours(graph)
        self._weights = table.neutral_blend(2 * graph.relations)
        self._weights[: len(rules.blend)] = rules.blend
        wanted = self._weights[:, [table.FAINT_PATHS, table.STRONG_PATHS]].any(axis=1)
        self._evidence = Evidence(self._neighbours, rules, wanted)
        self._prior = lru_cache(_CACHED_PRIOR_VALUES // max(graph.entities, 1) + 1)(self._compute_prior)
        self._own_edges = self._without_own_edges()

    def apply(self, scores: Floats, anchors: Ids, links: Ids) -> None:
        """Change ``scores`` in place. What is added to a row does not depend on the other rows."""
        for row, anchor, link in zip(scores, anchors.tolist(), links.tolist(), strict=True):
            row *= self._weights[link, table.MATRICES]
            row += self._prior(link)
            row[anchor] += self._weights[link, table.ITSELF]
        for first in range(0, len(links), _QUESTIONS_AT_ONCE):
            part = slice(first, first + _QUESTIONS_AT_ONCE)
            self._add_neighbours(scores[part], anchors[part], links[part])
            self._add_paths(scores[part], anchors[part], links[part])

    def _add_neighbours(self, scores: Floats, anchors: Ids, links: Ids) -> None:
        rows, edges = self._neighbours.edges(anchors)
        asked = links[rows]
        difference = self._neighbours.edge_links[edges] ^ asked
        others = self._weights[asked, table.LINKED_ALONG + (difference & 1)]
        np.add.at(
            scores, (rows, self._neighbours.edge_ends[edges]), np.where(difference, others, self._own_edges[edges])
        )

    def _add_paths(self, scores: Floats, anchors: Ids, links: Ids) -> None:
        rows, candidates, evidence = self._evidence(anchors, links)
        if len(rows):
            faint, strong = path_signals(evidence)
            weights = self._weights[links]
            # A pair that is listed again is still added to once.
            scores[rows, candidates] += (
                weights[:, table.FAINT_PATHS][rows] * faint + weights[:, table.STRONG_PATHS][rows] * strong
            )

    def _compute_prior(self, link: int) -> Floats:
        """(entities,): the part of the score that is the same for every anchor."""
        neighbours = self._neighbours
        fans = np.flatnonzero(neighbours.fan_links == link ^ 1)
        taken = np.zeros_like(neighbours.degrees)
        taken[neighbours.fan_entities[fans]] = neighbours.fan_sizes[fans]
        prior: Floats = (count_signals(taken, neighbours.degrees) * self._weights[link, table.TAKEN :]).sum(axis=1)
        return prior

    def _without_own_edges(self) -> Floats:
        """For each edge, what undoes its own part in its end's prior: a stored answer is not taken by itself."""
        neighbours = self._neighbours
        ends, links = neighbours.edge_ends, neighbours.edge_links
        taken, degrees = neighbours.fan_sizes[neighbours.fan(ends, links ^ 1)], neighbours.degrees[ends]
        change = count_signals(taken - 1, degrees - 1) - count_signals(taken, degrees)
        undo: Floats = (change * self._weights[links, table.TAKEN :]).sum(axis=1)
        return undo
