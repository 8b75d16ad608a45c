"""A model version in memory, tied to its graph's names."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary, finalize

import numpy as np

from relatrix.engine.aliases import Aliases
from relatrix.engine.numbering import Numbering, Space
from relatrix.engine.preparation import MOST_BYTES, Preparation, is_prepared
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.versions import Version
from relatrix_models.data import IndexedGraph, Mask, own_bytes
from relatrix_models.model import Model

# What a model builds in memory and its file does not hold: indexes of its facts, and bounded tables for each question.
_BYTES_PER_FACT, _BYTES_PER_ENTITY, _BYTES_PER_CONSTANT = 220, 24, 20
_BYTES_PER_QUESTION, _MOST_FOR_QUESTIONS = 12, 48 * 2**20
_TIMES_VECTORS, _TIMES_TERMS = 5, 4
_KINDS = ("entities", "relations")


@dataclass(frozen=True, eq=False)
class Loaded:
    version: int
    revision: int  # the graph's, when the model read it
    model: Model
    numbering: Numbering
    bytes: int
    stored: Version = field(default_factory=Version)
    _emptied: WeakKeyDictionary[Snapshot, tuple[Mask, Mask]] = field(default_factory=WeakKeyDictionary, init=False)
    _renamed: WeakKeyDictionary[Aliases, "Loaded | None"] = field(default_factory=WeakKeyDictionary, init=False)

    @cached_property
    def preparation(self) -> Preparation:
        preparation = Preparation(self.model)
        finalize(self, preparation.stop)  # or its thread would keep a model that the cache has dropped
        return preparation

    def renamed(self, aliases: Aliases) -> "Loaded":
        """Where the model lacks a kept name, what it learned of an alias answers for it."""
        if not aliases:
            return self
        if aliases not in self._renamed:
            old, later = self.numbering, None
            entities, relations = old.entities.renamed(aliases), old.relations.renamed(aliases)
            if entities is not old.entities or relations is not old.relations:
                later = replace(self, numbering=Numbering(entities, relations, old.slots))
                vars(later)["preparation"] = self.preparation
            self._renamed[aliases] = later
        return self._renamed[aliases] or self

    def emptied(self, snapshot: Snapshot) -> tuple[Mask, Mask]:
        """Which of the model's entities, and which of its relations, have no facts left. They are never offered."""
        if (masks := self._emptied.get(snapshot)) is None:
            kinds, numbering = snapshot.kinds, self.numbering
            masks = ~kinds.is_entity[numbering.entities.ids], ~kinds.is_relation[numbering.relations.ids]
            self._emptied[snapshot] = masks
        return masks


def load(stored: Version, version: int, revision: int, snapshot: Snapshot) -> Loaded:
    """The snapshot may be any that is not older than the model: a name's id never changes."""
    model, ids = Model.from_tensors(stored.tensors), stored.ids
    if not ids:
        numbers = snapshot.all_ids() if snapshot.folded else snapshot.ids
        ids = {kind: np.array([numbers[name] for name in stored.metadata[kind]], dtype=np.int64) for kind in _KINDS}
    entities, relations = (Space(ids[kind]) for kind in _KINDS)
    numbering = Numbering(entities, relations, model.graph.slots)
    graph = model.graph
    tables = min(graph.entities * graph.links * _BYTES_PER_QUESTION, _MOST_FOR_QUESTIONS)
    tables += (
        min(50 * tables, MOST_BYTES) * is_prepared(model)
        + len(model.ranker.context.constant_rules) * _BYTES_PER_CONSTANT
        + model.cells.parsed_bytes
    )
    if corpus := model.corpus:
        tables += _TIMES_VECTORS * corpus.vectors.nbytes + _TIMES_TERMS * corpus.terms.nbytes
    tables += (
        _BYTES_PER_ENTITY * graph.entities if isinstance(graph, IndexedGraph) else _BYTES_PER_FACT * len(graph.facts)
    )
    held = {id(one): one for one in (*stored.tensors.values(), *(origin.tensor for origin in stored.origins.values()))}
    return Loaded(version, revision, model, numbering, tables + sum(map(own_bytes, held.values())), stored)
