"""One write to a graph: facts, declarations and entities together, under one new revision."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from sqlalchemy import Connection

from relatrix.ingest.collector import Column, Described
from relatrix.schemas.facts import Declaration, Stored
from relatrix.services.context import Service
from relatrix.services.merged_write import MergedWrite
from relatrix.store import declarations, facts, graphs, names, revisions
from relatrix.store.entities import Sparse, Writer
from relatrix.store.facts import Rows
from relatrix.values.arrays import Given


class GraphWrite:
    """For one transaction. It locks the graph, and creates it if need be. Call ``finish`` last."""

    def __init__(self, service: Service, connection: Connection, graph: str, *, imported: bool = False) -> None:
        self.connection = connection
        self.graph = graphs.lock_or_create(connection, graph)
        self._merged = MergedWrite(service, connection, self.graph, imported=imported)
        self.aliases = self._merged.aliases
        self._given = self._added = self._overturned = 0
        self._log = [revisions.NO_FACTS]
        self._logged_rows = 0
        self._changed = self._is_settled = False

    @cached_property
    def entities(self) -> Writer:
        return Writer(self.connection, self.graph, self._merged.note_cells if self.aliases else None)

    def add_named_facts(self, distinct: Sequence[str], chunks: Iterable[Rows]) -> None:
        """Rows whose numbers are positions in ``distinct``."""
        ids = names.intern(self.connection, self.graph, distinct)
        for chunk in chunks:
            self.add_facts(np.column_stack([ids[chunk[:, :3]], chunk[:, 3]]))

    def add_facts(self, rows: Rows) -> None:
        added, overturned = facts.add(self.connection, self.graph.id, rows)
        self._given += len(rows)
        self._added += added
        self._overturned += overturned
        self._changed |= added > 0
        self._merged.note_rows(rows)
        self._add_to_log(rows)

    def count_unchanged_facts(self, count: int) -> None:
        """Those that were given, and known to need no write."""
        self._given += count

    def remove_true_facts(self, rows: Rows) -> None:
        """Under those very names. A statement that is stored as false stays."""
        removed = facts.remove_true(self.connection, self.graph.id, rows)
        self._changed |= len(removed) > 0
        self._add_to_log(np.insert(removed, 3, revisions.DELETED, axis=1))

    def declare_slots(self, declared: Sequence[Declaration]) -> None:
        if not declared:
            return
        by_name = {one.name: (one.subject_kind, one.object_kind) for one in declared}
        ids = names.intern(self.connection, self.graph, list(by_name)).tolist()
        kinds = dict(zip(ids, by_name.values(), strict=True))
        if self.aliases:  # or what another name of the relation declares could go first
            stored = declarations.of(self.connection, self.graph.id)
            kinds = {other: kinds[one] for one in kinds for other in self.aliases.names(one) if other in stored} | kinds
        self._changed |= declarations.put(self.connection, self.graph.id, kinds) > 0

    def describe(self, chunk: Described) -> None:
        """Stores entities' labels, types and values. A blank leaves what is stored."""
        self.entities.declare(chunk.kinds, unchecked=chunk.with_strays)
        self.entities.put(
            names.intern(self.connection, self.graph, chunk.names),
            {name: _sparse(column) for name, column in chunk.attributes.items()},
            labels=None if chunk.labels is None else _sparse(chunk.labels),
            types=None if chunk.types is None else _sparse(chunk.types),
        )

    def mark_changed(self) -> None:
        """For a change that the caller has stored by itself."""
        self._changed = True

    def settle_merged_names(self) -> None:
        """Makes what was written under merged names count for their whole entities. Nothing may be written after."""
        if self._is_settled:
            return
        self._is_settled = True
        if "entities" in vars(self):
            self._merged.settle_cells(self.entities)
            self._changed |= self.entities.changed
        more_added, more_overturned = self._merged.settle_rows()
        self._added += more_added
        self._overturned += more_overturned
        self._changed |= self._merged.changed

    def finish(self, *, dry_run: bool = False) -> Stored:
        """Raises the revision if anything changed. A dry run is rolled back."""
        self.settle_merged_names()
        revision = self.graph.revision
        if dry_run:
            self.connection.rollback()
        elif self._changed:
            revision = revisions.advance(self.connection, self.graph, np.concatenate(self._log) if self._log else None)
        existing = self._given - self._added
        return Stored(added=self._added, changed=self._overturned, existing=existing, revision=revision)

    def _add_to_log(self, rows: Rows) -> None:
        """Past a limit the log is given up, and readers read the whole graph again."""
        self._logged_rows += len(rows)
        if self._logged_rows <= revisions.LARGEST_LOGGED:
            self._log.append(rows)
        else:
            self._log.clear()


def _sparse(column: Column) -> Given | Sparse:
    return Sparse(np.fromiter(column, np.int64), list(column.values())) if isinstance(column, dict) else column
