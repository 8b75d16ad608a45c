"""A graph's facts and entities at one revision, in memory. Ids here are the store's: one numbering for all names."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from relatrix.engine.aliases import NO_ALIASES, Aliases
from relatrix.engine.entities import NO_ENTITIES, Entities
from relatrix.engine.kinds import Declared, Kinds, infer
from relatrix.engine.merging import merged_declarations, merged_entities, merged_rows
from relatrix_models.data import Adjacency, Mask, Triples, among

Rows = NDArray[np.int32]  # (n, 4): subject, relation, object, then 1 for true, 0 for false, or less for deleted

# Measured with every index built: the rows, their 64-bit copy and both directions' lookups; a name in a list and dict.
_BYTES_PER_FACT = 72
BYTES_PER_NAME = 200
_OF_FACTS_ALONE = ("rows", "facts", "false_facts", "stored", "denied", "in_order")


class Snapshot:
    """Never changed once made, so any number of threads can read it. Indexes are built when first needed."""

    aliases = NO_ALIASES
    folded = 0  # the revision of the file that it is mapped from
    _unmerged: "Snapshot | None" = None

    def __init__(
        self, revision: int, names: Sequence[str], rows: Rows, declared: Declared, entities: Entities = NO_ENTITIES
    ) -> None:
        self.revision = revision
        self.names = names
        self.rows = rows
        self.declared = declared
        self.entities = entities

    @property
    def unmerged(self) -> "Snapshot":
        """As it is stored: everything under the name that it was written with."""
        return self._unmerged or self

    def merged(self, aliases: Aliases, older: "Snapshot | None" = None) -> "Snapshot":
        """With everything under kept names, to which ``ids`` leads the aliases too. Its readers need know no more."""
        if not aliases:
            return self
        older = older if older and older.aliases is aliases else None
        rows = older.rows if older and older.unmerged.rows is self.rows else merged_rows(self.rows, aliases)
        same_cells = older and older.unmerged.entities is self.entities
        entities = older.entities if older and same_cells else merged_entities(self.entities, aliases)
        seen = Snapshot(self.revision, self.names, rows, merged_declarations(self.declared, aliases), entities)
        seen.aliases, seen._unmerged = aliases, self
        seen.ids = ChainMap({self.names[name]: kept for name, kept in aliases.kept_of.items()}, cast(Any, self.ids))
        if older and older.rows is rows:
            seen._share_indexes(older)
        return seen

    def written_as(self, statements: Rows) -> Rows:
        """The stored rows behind these statements, under whichever names."""
        wanted, rows = self.aliases.kept(statements[:, :3]), self.unmerged.rows
        rows = rows[np.isin(self.aliases.kept(rows[:, 0]), wanted[:, 0])]
        return rows[among(_triples(self.aliases.kept(rows[:, :3])), _triples(wanted))]

    def after(
        self, revision: int, new_names: list[str], changes: Sequence[Rows], declared: Declared, entities: Entities
    ) -> "Snapshot":
        """The snapshot that follows some writes, given oldest first."""
        if not len(changed := last_words(changes)):
            return self._with_same_facts(revision, new_names, declared, entities)
        touched = np.flatnonzero(np.isin(self.rows[:, 0], changed[:, 0]) & np.isin(self.rows[:, 2], changed[:, 2]))
        kept = np.delete(self.rows, touched[among(_triples(self.rows[touched]), _triples(changed))], axis=0)
        rows = np.concatenate([kept, changed[changed[:, 3] >= 0]])
        return self._next(revision, new_names, rows, declared, entities)

    def _with_same_facts(
        self, revision: int, new_names: list[str], declared: Declared, entities: Entities
    ) -> "Snapshot":
        later = self._next(revision, new_names, self.rows, declared, entities)
        later._share_indexes(self)
        return later

    def _share_indexes(self, older: "Snapshot") -> None:
        vars(self).update({index: vars(older)[index] for index in _OF_FACTS_ALONE if index in vars(older)})

    def _next(
        self, revision: int, new_names: list[str], rows: Rows, declared: Declared, entities: Entities
    ) -> "Snapshot":
        later = Snapshot(revision, [*self.names, *new_names], rows, declared, entities)
        later.ids = {**self.ids, **{name: number for number, name in enumerate(new_names, len(self.names))}}
        return later

    @property
    def size(self) -> int:
        """The number of statements, which takes no work to know."""
        return len(self.rows)

    @property
    def counts(self) -> tuple[int, int]:
        """Of the false statements, and of the true."""
        return len(self.false_facts), len(self.facts)

    @cached_property
    def bytes(self) -> int:
        names = len(self.names) * BYTES_PER_NAME + sum(map(len, self.names))
        behind = self._unmerged.rows.nbytes + self._unmerged.entities.bytes + names // 2 if self._unmerged else 0
        return len(self.rows) * _BYTES_PER_FACT + names + self.entities.bytes + behind

    @cached_property
    def ids(self) -> Mapping[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def all_ids(self) -> dict[str, int]:
        """A copy of ``ids`` as a plain dict, for looking up very many names."""
        ids = {name: number for number, name in enumerate(self.names)}
        return ids | {self.names[name]: kept for name, kept in self.aliases.kept_of.items()}

    @cached_property
    def facts(self) -> Triples:
        return _triples(self.rows[self.rows[:, 3] == 1])

    @cached_property
    def false_facts(self) -> Triples:
        return _triples(self.rows[self.rows[:, 3] == 0])

    @cached_property
    def stored(self) -> Adjacency:
        return Adjacency(self.facts)

    @cached_property
    def denied(self) -> Adjacency:
        return Adjacency(self.false_facts)

    @cached_property
    def kinds(self) -> Kinds:
        return infer(self.facts, len(self.names), self.declared, self.entities.ids)

    @cached_property
    def askable(self) -> Mask:
        """(2, names): what a question may name as an entity, and as a relation. False statements count here."""
        askable = np.stack([self.kinds.is_entity, self.kinds.is_relation])
        askable[1, self.false_facts[:, 1]] = True
        askable[1, list(self.declared)] = True
        askable[self.kinds.slots[self.false_facts[:, 1]].astype(int), self.false_facts[:, ::2]] = True
        return askable

    @cached_property
    def by_name(self) -> list[int]:
        return sorted(range(len(self.names)), key=list(self.names).__getitem__)

    @cached_property
    def in_order(self) -> Rows:
        ordered: Rows = self.rows[np.lexsort(self.rows.T[::-1])]
        return ordered

    def kept_name(self, name: str) -> str:
        return self.names[self.ids[name]] if name in self.ids else name

    def label_of(self, name: str) -> str | None:
        number = self.ids.get(name)
        return None if number is None else self.entities.label(number)

    def truth(self, subject: int, relation: int, target: int) -> bool | None:
        """Whether a statement is stored as true or as false, or None if it is not stored."""
        if target in self.stored.to(subject, 2 * relation):
            return True
        return False if target in self.denied.to(subject, 2 * relation) else None


def last_words(changes: Sequence[Rows]) -> Rows:
    """Each statement once, as the latest of these writes left it."""
    changed: Rows = np.concatenate([np.empty((0, 4), dtype=np.int32), *changes])[::-1]
    return changed[np.unique(changed[:, :3], axis=0, return_index=True)[1]] if len(changed) > 1 else changed


def _triples(rows: Rows) -> Triples:
    return rows[:, :3].astype(np.int64)
