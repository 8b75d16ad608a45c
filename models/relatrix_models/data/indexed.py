"""A large graph whose indexes are stored with its model, so that no process has to build them."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from relatrix_models.data.amendments import facts_after, with_changes
from relatrix_models.data.graph import Adjacency, Graph, Ids, Triples, among, no_triples
from relatrix_models.data.mapped import recounted
from relatrix_models.fitting.storage import Tensors, add_prefix, select_prefix


@dataclass(frozen=True, eq=False)
class Indexed(Graph):
    """``facts`` are today's. The ``indexes`` are of those before ``added`` and ``removed``, which are all ordinary."""

    indexes: Tensors = field(default_factory=dict)
    added: Triples = field(default_factory=no_triples)
    removed: Triples = field(default_factory=no_triples)

    @classmethod
    def of(cls, graph: Graph, more: Tensors) -> "Indexed":
        indexes = {"degrees": graph.degrees} | add_prefix("answers.", vars(graph.answers.lists))
        if graph.neighbours is not graph.answers:
            indexes |= add_prefix("neighbours.", vars(graph.neighbours.lists))
        return cls(**graph.parts, indexes=add_prefix("facts.", indexes) | more)

    def after(self, added: Triples, removed: Triples, **others: Any) -> "Indexed":
        """It has all of ``removed``, and none of ``added``."""
        more, fewer = np.concatenate([self.added, added]), np.concatenate([self.removed, removed])
        return replace(
            self,
            facts=facts_after(self.facts, added, removed),
            added=more[~among(more, fewer)],
            removed=fewer[~among(fewer, more)],
            **others,
        )

    def without(self, facts: Triples) -> Graph:
        return self.after(no_triples(), facts[self.answers.has(facts)])

    def changes_from(self, old: Graph) -> tuple[Triples, Triples]:
        if not (isinstance(old, Indexed) and old.indexes is self.indexes):
            return super().changes_from(old)
        facts = np.unique(np.concatenate([self.added, self.removed, old.added, old.removed]), axis=0)
        now, before = self.answers.has(facts), old.answers.has(facts)
        return facts[now & ~before], facts[before & ~now]

    @property
    def indexed_entities(self) -> int:
        return len(self.indexes["facts.degrees"])

    @cached_property
    def touched(self) -> Ids:
        """The entities of which the indexes are out of date, or know nothing."""
        changed = np.concatenate([self.added, self.removed])[:, ::2]
        return np.union1d(changed, np.arange(self.indexed_entities, self.entities))

    @property
    def compact(self) -> Graph:
        return Graph(**self.parts) if len(self.added) or len(self.removed) else self

    @cached_property
    def answers(self) -> Adjacency:
        return with_changes(_adjacency(select_prefix("facts.answers.", self.indexes)), self.added, self.removed)

    @cached_property
    def neighbours(self) -> Adjacency:
        stored = select_prefix("facts.neighbours.", self.indexes)
        return with_changes(_adjacency(stored), self.added, self.removed) if stored else self.answers

    @cached_property
    def degrees(self) -> Ids:
        return recounted(self.indexes["facts.degrees"], self.entities, self.added[:, ::2], self.removed[:, ::2])


def _adjacency(tensors: Tensors) -> Adjacency:
    from relatrix_models.upgrade import read_adjacency_lists

    return Adjacency(read_adjacency_lists(tensors))
