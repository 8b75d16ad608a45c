"""The part of a write that goes to merged names.

Each value is stored under the name that it came with, as any other is. This then makes it count for the whole thing.
"""

from functools import cached_property
from itertools import repeat

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from relatrix.engine import claims
from relatrix.engine.aliases import Key
from relatrix.engine.claims import Claim, Effect
from relatrix.engine.snapshot import Rows, Snapshot
from relatrix.services import loading
from relatrix.services.context import Service
from relatrix.store import merges
from relatrix.store.database import Record
from relatrix.store.entities import Ids, Writer
from relatrix.values import blocks


class MergedWrite:
    """For one transaction, which holds the graph's lock. A write that names nothing merged loads nothing."""

    def __init__(self, service: Service, connection: Connection, graph: Record, *, imported: bool = False) -> None:
        self.aliases = loading.aliases(service, connection, graph)
        self.changed = False
        self._service, self._connection, self._graph, self._imported = service, connection, graph, imported
        self._rows: list[Rows] = []
        self._cells: dict[Key, Claim | None] = {}

    @cached_property
    def before(self) -> Snapshot:
        return loading.snapshot_of(self._service, self._graph)

    def note_rows(self, rows: Rows) -> None:
        if self.aliases and (touched := self.aliases.are_merged(rows[:, :3]).any(axis=1)).any():
            self._rows.append(rows[touched])

    def note_cells(self, field: int, ids: Ids, values: pa.RecordBatch) -> None:
        if self.aliases and (touched := self.aliases.are_merged(ids)).any():
            self._cells |= claims.of_values(ids[touched].astype(np.int64), repeat(field), values.filter(touched))

    def note_wiped(self, ids: Ids) -> None:
        """Entities that lose all their attributes."""
        for name in ids[self.aliases.are_merged(ids)].tolist():
            held = claims.of_entities(self.before.entities, np.array(self.aliases.names(name)[:1]))
            self._cells |= {(name, field, end): None for _, field, end in held if ~field >= blocks.FIRST_ATTRIBUTE}

    def settle_rows(self) -> tuple[int, int]:
        """What to add to the store's counts of added and of overturned statements, which take each name alone."""
        if not self._rows:
            return 0, 0
        rows = np.concatenate(self._rows)
        effect = self._settle(claims.of_rows(self.before.written_as(rows)), dict(claims.of_rows(rows)))
        own, seen = (sum(one.before is not None for one in some.values()) for some in (effect.own, effect.seen))
        return len(effect.seen) - len(effect.own), seen - own

    def settle_cells(self, writer: Writer) -> tuple[Ids, Ids]:
        """The writer's ``added`` and ``updated``, where a name of an entity that existed is never new."""
        added, updated = writer.added, writer.updated
        if len(merged := added[self.aliases.are_merged(added)]):
            known = merged[self.before.kinds.is_entity[self.aliases.kept(merged)]]
            added, updated = np.setdiff1d(added, known), np.union1d(updated, known)
        if not self._cells:
            return added, updated
        kept = {self.aliases.kept_of[name] for name, _, _ in self._cells}
        names = np.array([name for one in kept for name in self.aliases.groups[one]])
        effect = self._settle(claims.of_entities(self.before.unmerged.entities, names), self._cells)
        if effect.cleared:
            cleared = np.array(effect.cleared)
            writer.erase(cleared[:, 0], ~cleared[:, 1])
        altered = np.array([key[0] for key in self._cells if self.aliases.resolved(key) in effect.seen], np.int64)
        return added, np.setdiff1d(np.union1d(updated, altered), added)

    def _settle(self, held: dict[Key, Claim], given: dict[Key, Claim | None]) -> Effect:
        effect = claims.effect(self.aliases, held, given, imported=self._imported)
        if effect.overrides:
            now = self._graph.merge_clock + 1
            merges.add(self._connection, self._graph.id, now, [], dict.fromkeys(effect.overrides, now))
            self.changed = True
        return effect
