"""A large graph's snapshot: a memory-mapped file of one revision, and the few changes since.

A write then costs what it changes, whatever the graph's size. Compaction writes the changes into a new file.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from relatrix.engine import model_file
from relatrix.engine.entities import NO_ENTITIES, Entities
from relatrix.engine.kinds import Declared, Kinds, infer_kinds
from relatrix.engine.packed_names import PackedIds, PackedNames, pack_names
from relatrix.engine.snapshot import BYTES_PER_NAME, FALSE, TRUE, Rows, Snapshot, latest_writes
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

_MAPPED_ARRAYS = 12  # about how many of a file's arrays are large enough to be mapped
_COPIES_OF_CHANGES = 8  # the indexes of the changes take about so many times their own size
_BYTES_PER_FILED_NAME = 8  # for the masks of kinds


def to_file(snapshot: Snapshot) -> model_file.Encoded:
    """The file's contents, for a snapshot with no merges applied. Labels and attributes stay in the database."""
    facts = snapshot.facts
    tensors = add_prefix("names.", pack_names(snapshot.names))
    for prefix, statements in (("false.", snapshot.false_facts), ("true.", facts)):
        tensors |= add_prefix(prefix, vars(Adjacency(statements).lists) | {"statements": statements})

    kinds = infer_kinds(facts, len(snapshot.names), snapshot.declared, NO_ENTITIES.ids)
    tensors |= add_prefix("kinds.", vars(kinds))
    holds_a_relation = np.asarray(kinds.slots.any(axis=1))
    is_about_a_relation = (kinds.uses[facts[:, ::2]] > 0).any(axis=1)
    holds_a_relation[facts[is_about_a_relation, 1]] = True
    tensors["mixed"] = holds_a_relation
    return model_file.encode(tensors, {"revision": snapshot.revision, "declared": list(snapshot.declared.items())})


def from_file(tensors: Tensors, metadata: Mapping[str, Any]) -> "MappedSnapshot":
    """The snapshot in a file of ``to_file``. It has no entities until the next ``after`` brings them."""
    declared = {relation: tuple(kinds) for relation, kinds in metadata["declared"]}
    filed = _Filed(metadata["revision"], declared, Kinds(**select_prefix("kinds.", tensors)), tensors["mixed"])
    names = PackedNames(select_prefix("names.", tensors))
    false = _Statements.from_file(select_prefix("false.", tensors))
    true = _Statements.from_file(select_prefix("true.", tensors))
    return MappedSnapshot(filed.revision, names, filed, false, true, declared, NO_ENTITIES)


@dataclass(frozen=True, eq=False)
class _Filed:
    """What the file says of the graph, apart from its names and statements."""

    revision: int
    declared: Declared
    kinds: Kinds  # by the facts alone
    holds_a_relation: Mask  # the relations with some relation in a slot, whose kind one fact may therefore change


@dataclass(frozen=True, eq=False)
class _Statements:
    """The true statements, or the false ones: those in the file, and the changes since."""

    filed: Triples
    filed_index: Adjacency
    added: Triples
    removed: Triples

    @classmethod
    def from_file(cls, tensors: Tensors) -> "_Statements":
        statements = tensors.pop("statements")
        return cls(statements, Adjacency(read_adjacency_lists(tensors)), no_triples(), no_triples())

    def after(self, changed: Triples, belongs: Mask) -> "_Statements":
        """After some statements were written. ``belongs`` says which of them are now of this truth."""
        is_filed = self.filed_index.has(changed)
        still_added = self.added[~among(self.added, changed)]
        still_removed = self.removed[~among(self.removed, changed)]
        added = np.concatenate([still_added, changed[belongs & ~is_filed]])
        removed = np.concatenate([still_removed, changed[is_filed & ~belongs]])
        return replace(self, added=added, removed=removed)

    @cached_property
    def triples(self) -> Triples:
        return facts_after(self.filed, self.added, self.removed)

    @cached_property
    def index(self) -> Adjacency:
        return with_changes(self.filed_index, self.added, self.removed)

    def __len__(self) -> int:
        return len(self.filed) + len(self.added) - len(self.removed)


class MappedSnapshot(Snapshot):
    """It reads as any ``Snapshot`` does, but builds arrays of all the statements only if they are asked for."""

    names: PackedNames

    def __init__(
        self,
        revision: int,
        names: PackedNames,
        filed: _Filed,
        false: _Statements,
        true: _Statements,
        declared: Declared,
        entities: Entities,
    ) -> None:
        self.revision = revision
        self.file_revision = filed.revision
        self.names = names
        self.declared = declared
        self.entities = entities
        self._filed = filed
        self._false = false
        self._true = true

    def after(
        self, revision: int, new_names: list[str], changes: Sequence[Rows], declared: Declared, entities: Entities
    ) -> "MappedSnapshot":
        changed = latest_writes(changes).astype(np.int64)
        false, true = self._false, self._true
        if len(changed):
            false = false.after(changed[:, :3], changed[:, 3] == FALSE)
            true = true.after(changed[:, :3], changed[:, 3] == TRUE)
        later = MappedSnapshot(revision, self.names.grown(new_names), self._filed, false, true, declared, entities)
        if not len(changed):
            later._share_indexes(self)
        return later

    @property
    def size(self) -> int:
        return sum(self.counts)

    @property
    def counts(self) -> tuple[int, int]:
        return len(self._false), len(self._true)

    @cached_property
    def bytes(self) -> int:
        change_bytes = sum(some.added.nbytes + some.removed.nbytes for some in (self._false, self._true))
        name_bytes = BYTES_PER_NAME * len(self.names.newer) + _BYTES_PER_FILED_NAME * len(self.names)
        return _MAPPED_ARRAYS * MAPPING_BYTES + _COPIES_OF_CHANGES * change_bytes + name_bytes + self.entities.bytes

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        statements = np.concatenate([self.false_facts, self.facts], dtype=np.int32)
        truths = np.array([FALSE, TRUE], dtype=np.int32).repeat(self.counts)
        return np.column_stack([statements, truths])

    @cached_property
    def ids(self) -> Mapping[str, int]:
        return PackedIds(self.names)

    @cached_property
    def facts(self) -> Triples:
        return self._true.triples

    @cached_property
    def false_facts(self) -> Triples:
        return self._false.triples

    @cached_property
    def stored(self) -> Adjacency:
        return self._true.index

    @cached_property
    def denied(self) -> Adjacency:
        return self._false.index

    @cached_property
    def kinds(self) -> Kinds:
        """Counted on from the file's. They are inferred afresh only if a change could alter what a slot holds."""
        filed = self._filed.kinds
        added, removed = self._true.added, self._true.removed
        changed = np.concatenate([added, removed])
        relations = changed[:, 1]
        ends = changed[:, ::2].ravel()
        has_new_relation = relations.max(initial=0) >= len(filed.uses)
        if self.declared != self._filed.declared or has_new_relation:
            return super().kinds

        name_count = len(self.names)
        uses = recounted(filed.uses, name_count, added[:, 1], removed[:, 1])
        is_about_relations = self._filed.holds_a_relation[relations].any() or uses[ends].any()
        were_and_are_used = (filed.uses[relations] > 0) & (uses[relations] > 0)
        if is_about_relations or not were_and_are_used.all():
            return super().kinds

        mentions = recounted(filed.mentions, name_count, added[:, ::2], removed[:, ::2])
        is_entity = padded(filed.is_entity, name_count, np.append(ends, self.entities.ids))
        is_entity[ends] = mentions[ends] > 0
        is_entity[self.entities.ids] = True
        return Kinds(padded(filed.slots, name_count), uses, mentions, is_entity, padded(filed.is_relation, name_count))
