"""The part of a write that goes to merged names.

Each value is stored under the name that it came with, as any other is. This then makes it count for the whole thing:
the caller *notes* what it stores, and *settles* before it commits.
"""

from collections import defaultdict
from functools import cached_property
from itertools import chain, repeat

import numpy as np
import pyarrow as pa
from sqlalchemy import Connection

from relatrix.engine import claims
from relatrix.engine.aliases import Key, cell_field, cell_key
from relatrix.engine.claims import Claim, WriteEffect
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
        self.changed = False  # whether it recorded an override, which must raise the graph's revision
        self._service = service
        self._connection = connection
        self._graph = graph
        self._imported = imported
        self._rows: list[Rows] = []
        self._cells: dict[Key, Claim | None] = {}

    @cached_property
    def before(self) -> Snapshot:
        """The graph as it was before this transaction."""
        return loading.snapshot_of(self._service, self._graph)

    def note_rows(self, rows: Rows) -> None:
        """Note statements that were stored."""
        if not self.aliases:
            return
        has_merged_name = self.aliases.are_merged(rows[:, :3]).any(axis=1)
        if has_merged_name.any():
            self._rows.append(rows[has_merged_name])

    def note_cells(self, field: int, ids: Ids, values: pa.RecordBatch) -> None:
        """Note the values of one field that were stored, or cleared."""
        if not self.aliases:
            return
        is_merged = self.aliases.are_merged(ids)
        if is_merged.any():
            self._cells |= claims.from_values(ids[is_merged].astype(np.int64), repeat(field), values.filter(is_merged))

    def note_wiped(self, ids: Ids) -> None:
        """Note entities that lost all their attributes. Call it after every ``note_cells``.

        That counts as clearing each attribute that the entity had, or that this write gives to another of its names.
        """
        wiped = ids[self.aliases.are_merged(ids)].astype(np.int64)
        if not len(wiped):
            return
        held = claims.from_entities(self.before.entities, self.aliases.kept(wiped))
        attributes: dict[int, set[int]] = defaultdict(set)  # by kept name
        for key in chain(held, self._cells):
            if cell_field(key) >= blocks.FIRST_ATTRIBUTE:
                attributes[self.aliases.kept_of[key[0]]].add(cell_field(key))
        for name in wiped.tolist():
            for field in attributes[self.aliases.kept_of[name]]:
                self._cells[cell_key(name, field)] = None

    def settle_rows(self) -> tuple[int, int]:
        """Make the noted statements count.

        The store counts added and overturned statements under each name alone. Gives what to add to those two counts
        so that they are of the merged graph.
        """
        if not self._rows:
            return 0, 0
        rows = np.concatenate(self._rows)
        stored = claims.from_rows(self.before.written_as(rows))
        effect = self._settle(stored, dict(claims.from_rows(rows)))
        own_overturned = sum(change.before is not None for change in effect.own.values())
        seen_overturned = sum(change.before is not None for change in effect.seen.values())
        return len(effect.seen) - len(effect.own), seen_overturned - own_overturned

    def settle_cells(self, writer: Writer) -> tuple[Ids, Ids]:
        """Make the noted cells count. Gives the names that were added and updated, as readers see it."""
        added = writer.added
        updated = writer.updated

        # A name's first cells do not make it new if its entity existed under another name.
        merged = added[self.aliases.are_merged(added)]
        if len(merged):
            existing = merged[self.before.kinds.is_entity[self.aliases.kept(merged)]]
            added = np.setdiff1d(added, existing)
            updated = np.union1d(updated, existing)
        if not self._cells:
            return added, updated

        kept_names = {self.aliases.kept_of[key[0]] for key in self._cells}
        all_names = np.array([name for kept in kept_names for name in self.aliases.groups[kept]])
        effect = self._settle(claims.from_entities(self.before.unmerged.entities, all_names), self._cells)
        if effect.cleared:
            owners = np.array([key[0] for key in effect.cleared])
            fields = np.array([cell_field(key) for key in effect.cleared])
            writer.erase(owners, fields)

        visibly_changed = [key[0] for key in self._cells if self.aliases.resolve(key) in effect.seen]
        updated = np.union1d(updated, np.array(visibly_changed, dtype=np.int64))
        return added, np.setdiff1d(updated, added)

    def _settle(self, stored: dict[Key, Claim], given: dict[Key, Claim | None]) -> WriteEffect:
        """Work out the write's effect, and record its overrides."""
        effect = claims.resolve_write(self.aliases, stored, given, imported=self._imported)
        if effect.overrides:
            now = self._graph.merge_clock + 1
            merges.add(self._connection, self._graph.id, now, [], dict.fromkeys(effect.overrides, now))
            self.changed = True
        return effect
