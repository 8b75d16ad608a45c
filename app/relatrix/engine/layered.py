"""A large graph as a mapped file of one revision, and the few changes since. A write costs what it changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from relatrix.engine import model_file
from relatrix.engine.entities import NO_ENTITIES, Entities
from relatrix.engine.kinds import Declared, Kinds, infer
from relatrix.engine.packed_names import PackedIds, PackedNames, pack_names
from relatrix.engine.snapshot import BYTES_PER_NAME, Rows, Snapshot, last_words
from relatrix_models.data import (
    MAPPING_BYTES,
    Adjacency,
    Mask,
    Triples,
    among,
    facts_after,
    no_triples,
    padded,
    recounted,
    with_changes,
)
from relatrix_models.fitting import Tensors, add_prefix, select_prefix
from relatrix_models.upgrade import read_adjacency_lists

_TRUTHS = ("false", "true")
_MAPPINGS = 12


def to_file(snapshot: Snapshot) -> model_file.Encoded:
    """Of a snapshot with no merges applied. Labels and attributes stay in the database."""
    facts, tensors = snapshot.facts, add_prefix("names.", pack_names(snapshot.names))
    for truth, statements in zip(_TRUTHS, (snapshot.false_facts, facts), strict=True):
        tensors |= add_prefix(f"{truth}.", vars(Adjacency(statements).lists) | {"statements": statements})
    kinds = infer(facts, len(snapshot.names), snapshot.declared, NO_ENTITIES.ids)
    mixed = np.asarray(kinds.slots.any(axis=1))
    mixed[facts[(kinds.uses[facts[:, ::2]] > 0).any(axis=1), 1]] = True
    tensors |= add_prefix("kinds.", vars(kinds)) | {"mixed": mixed}
    return model_file.encode(tensors, {"revision": snapshot.revision, "declared": list(snapshot.declared.items())})


def from_file(tensors: Tensors, metadata: Mapping[str, Any]) -> "Layered":
    """Without entities, which the next ``after`` brings."""
    declared = {relation: tuple(kinds) for relation, kinds in metadata["declared"]}
    base = _Base(metadata["revision"], declared, Kinds(**select_prefix("kinds.", tensors)), tensors["mixed"])
    parts = (select_prefix(f"{truth}.", tensors) for truth in _TRUTHS)
    layers = [
        _Layer(part.pop("statements"), Adjacency(read_adjacency_lists(part)), no_triples(), no_triples())
        for part in parts
    ]
    return Layered(base.revision, PackedNames(select_prefix("names.", tensors)), base, layers, declared, NO_ENTITIES)


@dataclass(frozen=True, eq=False)
class _Base:
    revision: int
    declared: Declared
    kinds: Kinds  # by the facts alone
    mixed: Mask  # the relations whose slots hold some relation, so that one fact may change their kind


@dataclass(frozen=True, eq=False)
class _Layer:
    """The statements of one truth."""

    filed: Triples
    filed_answers: Adjacency
    added: Triples
    removed: Triples

    def after(self, changed: Triples, wanted: Mask) -> "_Layer":
        had = self.filed_answers.has(changed)
        added = np.concatenate([self.added[~among(self.added, changed)], changed[wanted & ~had]])
        removed = np.concatenate([self.removed[~among(self.removed, changed)], changed[had & ~wanted]])
        return replace(self, added=added, removed=removed)

    @cached_property
    def statements(self) -> Triples:
        return facts_after(self.filed, self.added, self.removed)

    @cached_property
    def answers(self) -> Adjacency:
        return with_changes(self.filed_answers, self.added, self.removed)

    def __len__(self) -> int:
        return len(self.filed) + len(self.added) - len(self.removed)


class Layered(Snapshot):
    names: PackedNames

    def __init__(
        self,
        revision: int,
        names: PackedNames,
        base: _Base,
        layers: list[_Layer],
        declared: Declared,
        entities: Entities,
    ) -> None:
        self.revision, self.names, self.declared, self.entities = revision, names, declared, entities
        self._base, self._layers = base, layers
        self.folded = base.revision

    def after(
        self, revision: int, new_names: list[str], changes: Sequence[Rows], declared: Declared, entities: Entities
    ) -> "Layered":
        layers = self._layers
        if len(changed := last_words(changes).astype(np.int64)):
            layers = [layer.after(changed[:, :3], changed[:, 3] == truth) for truth, layer in enumerate(layers)]
        later = Layered(revision, self.names.grown(new_names), self._base, layers, declared, entities)
        if layers is self._layers:
            later._share_indexes(self)
        return later

    @property
    def size(self) -> int:
        return sum(self.counts)

    @property
    def counts(self) -> tuple[int, int]:
        return len(self._layers[0]), len(self._layers[1])

    @cached_property
    def bytes(self) -> int:
        changes = sum(layer.added.nbytes + layer.removed.nbytes for layer in self._layers)
        names = BYTES_PER_NAME * len(self.names.newer) + 8 * len(self.names)
        return _MAPPINGS * MAPPING_BYTES + 8 * changes + names + self.entities.bytes

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        rows = np.concatenate([self.false_facts, self.facts], dtype=np.int32)
        return np.column_stack([rows, np.int32([0, 1]).repeat(self.counts)])  # type: ignore[arg-type]

    @cached_property
    def ids(self) -> Mapping[str, int]:
        return PackedIds(self.names)

    @cached_property
    def facts(self) -> Triples:
        return self._layers[1].statements

    @cached_property
    def false_facts(self) -> Triples:
        return self._layers[0].statements

    @cached_property
    def stored(self) -> Adjacency:
        return self._layers[1].answers

    @cached_property
    def denied(self) -> Adjacency:
        return self._layers[0].answers

    @cached_property
    def kinds(self) -> Kinds:
        """Counted on from the file's, unless a change could alter what a relation's slots hold."""
        old, true, size = self._base.kinds, self._layers[1], len(self.names)
        changed = np.concatenate([true.added, true.removed])
        relations, ends = changed[:, 1], changed[:, ::2].ravel()
        if self.declared != self._base.declared or relations.max(initial=0) >= len(old.uses):
            return super().kinds
        uses = recounted(old.uses, size, true.added[:, 1], true.removed[:, 1])
        if self._base.mixed[relations].any() or uses[ends].any() or not (old.uses[relations] * uses[relations]).all():
            return super().kinds
        mentions = recounted(old.mentions, size, true.added[:, ::2], true.removed[:, ::2])
        is_entity = padded(old.is_entity, size, np.append(ends, self.entities.ids))
        is_entity[ends] = mentions[ends] > 0
        is_entity[self.entities.ids] = True
        return Kinds(padded(old.slots, size), uses, mentions, is_entity, padded(old.is_relation, size))
