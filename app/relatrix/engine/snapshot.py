"""A graph's facts and entities at one revision, in memory.

Ids here are the store's: one numbering for all names, whether of entities or of relations. A *statement* is a subject,
a relation and an object, stored as true or as false. A *fact* is a true one.
"""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from relatrix.engine.aliases import NO_ALIASES, Aliases
from relatrix.engine.entities import NO_ENTITIES, Entities
from relatrix.engine.kinds import Declared, Kinds, infer_kinds
from relatrix.engine.merging import merged_declarations, merged_entities, merged_rows
from relatrix_models.data import Adjacency, Mask, Triples, among, forward_link

Rows = NDArray[np.int32]  # (n, 4): subject, relation, object, then TRUE, FALSE, or a negative number for deleted
FALSE = 0
TRUE = 1

# Both were measured with every index built.
_BYTES_PER_FACT = 72  # its row, a 64-bit copy, and the adjacency lists of both directions
BYTES_PER_NAME = 200  # in a list and in a dict
_INDEXES_OF_STATEMENTS = ("rows", "facts", "false_facts", "stored", "denied", "in_order")  # that read nothing else


class Snapshot:
    """Never changed once made, so any number of threads can read it. Indexes are built when first needed."""

    aliases = NO_ALIASES  # the merges that it has applied
    file_revision = 0  # that of the snapshot file that it is mapped from, if any
    _unmerged: "Snapshot | None" = None

    def __init__(
        self, revision: int, names: Sequence[str], rows: Rows, declared: Declared, entities: Entities = NO_ENTITIES
    ) -> None:
        self.revision = revision
        self.names = names  # by id
        self.rows = rows
        self.declared = declared
        self.entities = entities

    @property
    def unmerged(self) -> "Snapshot":
        """As it is stored: everything under the name that it was written with."""
        return self._unmerged or self

    def merged(self, aliases: Aliases, older: "Snapshot | None" = None) -> "Snapshot":
        """The snapshot with everything under kept names. Its ``ids`` gives an alias the id of its kept name.

        ``older`` is an earlier merged snapshot, whose work is reused where its merges and contents are the same.
        """
        if not aliases:
            return self
        if older and older.aliases is not aliases:
            older = None

        same_rows = older and older.unmerged.rows is self.rows
        rows = older.rows if older and same_rows else merged_rows(self.rows, aliases)
        same_entities = older and older.unmerged.entities is self.entities
        entities = older.entities if older and same_entities else merged_entities(self.entities, aliases)

        merged = Snapshot(self.revision, self.names, rows, merged_declarations(self.declared, aliases), entities)
        merged.aliases = aliases
        merged._unmerged = self
        kept_ids = {self.names[name]: kept for name, kept in aliases.kept_of.items()}
        merged.ids = ChainMap(kept_ids, cast(Any, self.ids))
        if older and older.rows is rows:
            merged._share_indexes(older)
        return merged

    def written_as(self, statements: Rows) -> Rows:
        """The stored rows behind these statements, under whichever of their names each was written."""
        wanted = self.aliases.kept(statements[:, :3])
        rows = self.unmerged.rows
        rows = rows[np.isin(self.aliases.kept(rows[:, 0]), wanted[:, 0])]  # a cheap first cut, by subject
        return rows[among(_triples(self.aliases.kept(rows[:, :3])), _triples(wanted))]

    def after(
        self, revision: int, new_names: list[str], changes: Sequence[Rows], declared: Declared, entities: Entities
    ) -> "Snapshot":
        """The snapshot that follows some writes. ``changes`` has the rows of each write, oldest first."""
        changed = latest_writes(changes)
        rows = _apply_writes(self.rows, changed) if len(changed) else self.rows
        later = Snapshot(revision, [*self.names, *new_names], rows, declared, entities)
        new_ids = {name: number for number, name in enumerate(new_names, len(self.names))}
        later.ids = {**self.ids, **new_ids}
        if rows is self.rows:
            later._share_indexes(self)
        return later

    def _share_indexes(self, older: "Snapshot") -> None:
        """Take over the indexes that a snapshot of the same statements has built."""
        built = vars(older)  # where ``cached_property`` keeps its values
        vars(self).update({index: built[index] for index in _INDEXES_OF_STATEMENTS if index in built})

    @property
    def size(self) -> int:
        """The number of statements, which takes no work to know."""
        return len(self.rows)

    @property
    def counts(self) -> tuple[int, int]:
        """The number of false statements, and of true ones."""
        return len(self.false_facts), len(self.facts)

    @cached_property
    def bytes(self) -> int:
        """About how much memory it takes once its indexes are built."""
        name_bytes = len(self.names) * BYTES_PER_NAME + sum(map(len, self.names))
        total = len(self.rows) * _BYTES_PER_FACT + name_bytes + self.entities.bytes
        if self._unmerged:
            total += self._unmerged.rows.nbytes + self._unmerged.entities.bytes + name_bytes // 2
        return total

    @cached_property
    def ids(self) -> Mapping[str, int]:
        """The id of each name."""
        return {name: number for number, name in enumerate(self.names)}

    def all_ids(self) -> dict[str, int]:
        """A copy of ``ids`` as a plain dict, for looking up very many names."""
        ids = {name: number for number, name in enumerate(self.names)}
        return ids | {self.names[name]: kept for name, kept in self.aliases.kept_of.items()}

    @cached_property
    def facts(self) -> Triples:
        return _triples(self.rows[self.rows[:, 3] == TRUE])

    @cached_property
    def false_facts(self) -> Triples:
        return _triples(self.rows[self.rows[:, 3] == FALSE])

    @cached_property
    def stored(self) -> Adjacency:
        """The true statements, indexed in both directions."""
        return Adjacency(self.facts)

    @cached_property
    def denied(self) -> Adjacency:
        """The false statements, indexed in both directions."""
        return Adjacency(self.false_facts)

    @cached_property
    def kinds(self) -> Kinds:
        """Which names are entities, and which are relations."""
        return infer_kinds(self.facts, len(self.names), self.declared, self.entities.ids)

    @cached_property
    def askable(self) -> Mask:
        """(2, names): what a question may name as an entity, and as a relation. False statements count here."""
        askable = np.stack([self.kinds.is_entity, self.kinds.is_relation])
        false_relations = self.false_facts[:, 1]
        askable[1, false_relations] = True
        askable[1, list(self.declared)] = True
        false_ends = self.false_facts[:, ::2]
        kind_of_end = self.kinds.slots[false_relations].astype(int)
        askable[kind_of_end, false_ends] = True
        return askable

    @cached_property
    def by_name(self) -> list[int]:
        """Every id, in the order of the names."""
        return sorted(range(len(self.names)), key=list(self.names).__getitem__)

    @cached_property
    def in_order(self) -> Rows:
        """The rows, sorted by the ids of subject, relation and object."""
        ordered: Rows = self.rows[np.lexsort(self.rows.T[::-1])]
        return ordered

    def kept_name(self, name: str) -> str:
        """The name that an alias was merged into. Any other name is given back."""
        return self.names[self.ids[name]] if name in self.ids else name

    def label_of(self, name: str) -> str | None:
        number = self.ids.get(name)
        return None if number is None else self.entities.label(number)

    def truth(self, subject: int, relation: int, target: int) -> bool | None:
        """Whether a statement is stored as true or as false, or None if it is not stored."""
        link = forward_link(relation)
        if target in self.stored.to(subject, link):
            return True
        if target in self.denied.to(subject, link):
            return False
        return None


def latest_writes(changes: Sequence[Rows]) -> Rows:
    """Each statement once, as the latest of these writes left it. They are given oldest first."""
    newest_first: Rows = np.concatenate([np.empty((0, 4), dtype=np.int32), *changes])[::-1]
    if len(newest_first) <= 1:
        return newest_first
    _, first_places = np.unique(newest_first[:, :3], axis=0, return_index=True)
    return newest_first[first_places]


def _apply_writes(rows: Rows, changed: Rows) -> Rows:
    """The rows, with each changed statement replaced, added or deleted."""
    same_ends = np.flatnonzero(np.isin(rows[:, 0], changed[:, 0]) & np.isin(rows[:, 2], changed[:, 2]))
    overwritten = same_ends[among(_triples(rows[same_ends]), _triples(changed))]
    not_deleted = changed[changed[:, 3] >= 0]
    return np.concatenate([np.delete(rows, overwritten, axis=0), not_deleted])


def _triples(rows: Rows) -> Triples:
    return rows[:, :3].astype(np.int64)
