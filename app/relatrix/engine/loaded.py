"""A model version in memory, tied to its graph's names."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from weakref import WeakKeyDictionary, finalize

import numpy as np

from relatrix.engine import top_k_cache
from relatrix.engine.aliases import Aliases
from relatrix.engine.numbering import Numbering, Space
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.top_k_cache import TopKCache
from relatrix.engine.versions import Version
from relatrix.schemas.common import Notice
from relatrix_models.comparison import Report, find_unreliability
from relatrix_models.data import IndexedGraph, Mask, own_bytes
from relatrix_models.model import Model

# Measured sizes of what a model builds in memory, and its file does not hold.
_BYTES_PER_FACT = 220  # for the indexes of a graph that has none in its file
_BYTES_PER_ENTITY = 24  # for a graph that has
_BYTES_PER_CONSTANT_RULE = 20
_BYTES_PER_QUESTION = 12  # for tables with an entry for each entity and link...
_MOST_QUESTION_BYTES = 48 * 2**20  # ...which a large graph does without
_TOP_K_TIMES_TABLES = 50
_COPIES_OF_TEXT_VECTORS = 5
_COPIES_OF_TEXT_TERMS = 4


@dataclass(frozen=True, eq=False)
class Loaded:
    version: int
    revision: int  # the graph's, when the model read it
    model: Model
    numbering: Numbering
    bytes: int  # about how much memory it takes
    stored: Version = field(default_factory=Version)
    unreliability: tuple[Notice, ...] = ()  # its training's warnings against relying on the links that it predicts
    _emptied: WeakKeyDictionary[Snapshot, tuple[Mask, Mask]] = field(default_factory=WeakKeyDictionary, init=False)
    # None stands for this very object, which as a value would keep itself alive.
    _renamed: WeakKeyDictionary[Aliases, "Loaded | None"] = field(default_factory=WeakKeyDictionary, init=False)

    @cached_property
    def top_k_cache(self) -> TopKCache:
        cache = TopKCache(self.model)
        finalize(self, cache.stop)  # or its thread would keep a model in memory that nothing else needs
        return cache

    def renamed(self, aliases: Aliases) -> "Loaded":
        """The same model after merges. Where it lacks a kept name, what it learned of an alias answers for it."""
        if not aliases:
            return self
        if aliases not in self._renamed:
            self._renamed[aliases] = self._rename(aliases)
        return self._renamed[aliases] or self

    def _rename(self, aliases: Aliases) -> "Loaded | None":
        entities = self.numbering.entities.renamed(aliases)
        relations = self.numbering.relations.renamed(aliases)
        if entities is self.numbering.entities and relations is self.numbering.relations:
            return None
        renamed = replace(self, numbering=Numbering(entities, relations, self.numbering.slots))
        vars(renamed)["top_k_cache"] = self.top_k_cache  # it holds positions, which stay as they are
        return renamed

    def emptied(self, snapshot: Snapshot) -> tuple[Mask, Mask]:
        """Which of the model's entities, and which of its relations, the graph no longer has. None is offered."""
        masks = self._emptied.get(snapshot)
        if masks is None:
            entities = ~snapshot.kinds.is_entity[self.numbering.entities.ids]
            relations = ~snapshot.kinds.is_relation[self.numbering.relations.ids]
            masks = self._emptied[snapshot] = entities, relations
        return masks


def load(stored: Version, version: int, revision: int, snapshot: Snapshot, report: Report) -> Loaded:
    """A stored version as a model. The snapshot may be any that is not older than it: a name's id never changes."""
    model = Model.from_tensors(stored.tensors)
    ids = stored.ids
    if not ids:  # the file has the names instead
        id_of = snapshot.all_ids() if snapshot.file_revision else snapshot.ids
        for kind in ("entities", "relations"):
            ids[kind] = np.array([id_of[name] for name in stored.metadata[kind]], dtype=np.int64)
    numbering = Numbering(Space(ids["entities"]), Space(ids["relations"]), model.graph.slots)
    size = _count_file_bytes(stored) + _estimate_built_bytes(model)
    unreliability = tuple(Notice.model_validate(warning) for warning in find_unreliability(report))
    return Loaded(version, revision, model, numbering, size, stored, unreliability)


def _count_file_bytes(stored: Version) -> int:
    """The memory that a version's arrays take, with those that they were amended from, each counted once."""
    tensors = [*stored.tensors.values(), *(origin.tensor for origin in stored.origins.values())]
    distinct = {id(tensor): tensor for tensor in tensors}
    return sum(map(own_bytes, distinct.values()))


def _estimate_built_bytes(model: Model) -> int:
    """The memory that a model's indexes and caches will take, once it has answered for a while."""
    graph = model.graph
    question_tables = min(graph.entities * graph.links * _BYTES_PER_QUESTION, _MOST_QUESTION_BYTES)
    total = question_tables + model.cells.parsed_bytes
    total += len(model.ranker.context.constant_rules) * _BYTES_PER_CONSTANT_RULE
    if top_k_cache.is_worth_caching(model):
        total += min(_TOP_K_TIMES_TABLES * question_tables, top_k_cache.MOST_BYTES)
    if corpus := model.corpus:
        total += _COPIES_OF_TEXT_VECTORS * corpus.vectors.nbytes + _COPIES_OF_TEXT_TERMS * corpus.terms.nbytes
    if isinstance(graph, IndexedGraph):
        total += _BYTES_PER_ENTITY * graph.entities
    else:
        total += _BYTES_PER_FACT * len(graph.facts)
    return total
