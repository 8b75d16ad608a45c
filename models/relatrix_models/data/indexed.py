"""A large graph whose indexes are stored with its model, so that no process has to build them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from relatrix_models.data.amendments import facts_after, with_changes
from relatrix_models.data.graph import Adjacency, AdjacencyLists, Graph, Ids, Triples, among, no_triples
from relatrix_models.data.mapped import recounted


@dataclass(frozen=True, eq=False)
class GraphIndexes:
    """What ``Graph`` otherwise computes on first use, under the same names."""

    degrees: Ids
    answers: AdjacencyLists
    neighbours: AdjacencyLists | None  # None where no fact is higher-order, so that they would equal ``answers``


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexedGraph(Graph):
    """``facts`` are today's. ``indexes`` are of the facts before ``added`` and ``removed``, which are all ordinary.

    So a few changes cost only their own size, and every version of the graph shares one mapped copy of the indexes.
    """

    indexes: GraphIndexes
    added: Triples = field(default_factory=no_triples)
    removed: Triples = field(default_factory=no_triples)

    @classmethod
    def of(cls, graph: Graph) -> "IndexedGraph":
        """The same graph, with indexes that are up to date."""
        neighbours = None if graph.neighbours is graph.answers else graph.neighbours.lists
        return cls(**graph.parts, indexes=GraphIndexes(graph.degrees, graph.answers.lists, neighbours))

    def after(self, added: Triples, removed: Triples, **other_fields: Any) -> "IndexedGraph":
        """The graph with these changes. This one must have all of ``removed``, and none of ``added``."""
        all_added = np.concatenate([self.added, added])
        all_removed = np.concatenate([self.removed, removed])
        return replace(
            self,
            facts=facts_after(self.facts, added, removed),
            added=all_added[~among(all_added, all_removed)],
            removed=all_removed[~among(all_removed, all_added)],
            **other_fields,
        )

    def without(self, facts: Triples) -> Graph:
        return self.after(no_triples(), facts[self.answers.has(facts)])

    def changes_from(self, old: Graph) -> tuple[Triples, Triples]:
        if not (isinstance(old, IndexedGraph) and old.indexes is self.indexes):
            return super().changes_from(old)
        changed = np.unique(np.concatenate([self.added, self.removed, old.added, old.removed]), axis=0)
        holds_now = self.answers.has(changed)
        held_before = old.answers.has(changed)
        return changed[holds_now & ~held_before], changed[held_before & ~holds_now]

    @property
    def indexed_entities(self) -> int:
        """How many entities there were when the indexes were built."""
        return len(self.indexes.degrees)

    @cached_property
    def stale_entities(self) -> Ids:
        """The entities of which the indexes are out of date, or know nothing. Ascending."""
        changed = np.concatenate([self.added, self.removed])[:, ::2]
        return np.union1d(changed, np.arange(self.indexed_entities, self.entities))

    @property
    def compact(self) -> Graph:
        return Graph(**self.parts) if len(self.added) or len(self.removed) else self

    @cached_property
    def answers(self) -> Adjacency:
        return with_changes(Adjacency(self.indexes.answers), self.added, self.removed)

    @cached_property
    def neighbours(self) -> Adjacency:
        if self.indexes.neighbours is None:
            return self.answers
        return with_changes(Adjacency(self.indexes.neighbours), self.added, self.removed)

    @cached_property
    def degrees(self) -> Ids:
        return recounted(self.indexes.degrees, self.entities, self.added[:, ::2], self.removed[:, ::2])
