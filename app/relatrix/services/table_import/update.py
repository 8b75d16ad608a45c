"""Bringing stored tables up to date with a file: pair the rows, write those that differ, and remove those that left."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relatrix.ingest.problems import ambiguous, shown
from relatrix.ingest.tables.entities import EntityTable, JoinTable
from relatrix.schemas.common import Notice, Refusal
from relatrix.schemas.files import Changes, Mode
from relatrix.schemas.sources import ColumnDefinition
from relatrix.services.graph_write import GraphWrite
from relatrix.services.table_import import hashes, joins, ownership, pairing
from relatrix.services.table_import.numbered import Layout, LinkTargets, NumberedBatch, NumberedTable
from relatrix.services.table_import.tally import Tally
from relatrix.services.table_import.three_way import Rules
from relatrix.services.table_import.writer import TableWriter
from relatrix.store import names, sources
from relatrix.store.sources import UNKNOWN_ORIGIN, Ids
from relatrix.values import blocks

Mask = NDArray[np.bool_]

_CELLS_AT_ONCE = 200_000
_MOST_CELLS_AT_ONCE = 5_000_000  # a few hundred megabytes, for a file whose rows are in another order than the stored


class Updated(NamedTuple):
    changes: list[Changes]  # of each table, and then of each join table
    warnings: list[Notice]


def update_tables(
    write: GraphWrite,
    tables: Sequence[EntityTable],
    join_tables: Sequence[JoinTable],
    mode: Mode | None,
    on_progress: Callable[[float], None],
) -> Updated:
    """Stores a file's tables within a write. A ``mode`` of None leaves each its default."""
    targets = LinkTargets(write)
    # Every table's own names are numbered before any link's, which keeps its rows together in the blocks.
    keys = [pairing.intern_keys(write, table) if table.key is not None else None for table in tables]
    updated = Updated([], [])

    def report(tables_done: int, share: float) -> None:
        on_progress((tables_done + share) / len(tables))

    for done, (table, ids) in enumerate(zip(tables, keys, strict=True)):
        update = _TableUpdate(write, table, targets, mode)
        updated.changes.append(update.run(ids, partial(report, done)))
        updated.warnings.extend(update.warnings)
    for join_table in join_tables:
        updated.changes.append(joins.update_join_table(write, join_table, targets, mode))
    return updated


class _TableUpdate:
    def __init__(self, write: GraphWrite, table: EntityTable, targets: LinkTargets, mode: Mode | None) -> None:
        self.warnings: list[Notice] = []
        self._write, self._table = write, table
        self._is_explicit = mode is not None
        self._mode = mode or ("replace" if table.is_from_database else "update")
        self._known = sources.definitions(write.connection, write.graph.id)
        self._stored = pairing.open_table(write, table.definition(), self._known)
        self._next_number = self._stored.next_number
        self._tally = Tally(table.type)
        self._declare_kinds()
        self._numbered = NumberedTable(write, table, targets, self._blanked_columns(), self._speaks_for_label())

    def run(self, keys: Ids | None, on_progress: Callable[[float], None]) -> Changes:
        """``keys`` are the ids of the file's rows, unless it has no key."""
        partners, unchanged = self._pair_rows(keys)
        is_new = partners < 0
        absent = np.delete(self._stored.rows, partners[~is_new])
        if keys is not None:
            self._require_own_keys(keys, is_new, unchanged)
        self._require_mode_if_unpaired(is_new, absent)
        ids = self._name_rows(partners) if keys is None else keys
        removed = self._rows_to_remove(absent)

        rules = Rules(self._numbered.textual_fields, self._is_explicit, self._table.is_export)
        writer = TableWriter(self._write, self._stored.source, self._numbered, rules, self._tally)
        for batches in self._in_groups(ids, ~unchanged):
            writer.write_rows(batches, ids, is_new)
            on_progress(batches[-1].positions[-1] / len(ids))
        writer.remove_rows(removed, self._shared(removed))
        joins.store_links(self._write, self._stored.source, writer.added_links, writer.removed_links)
        self._write.count_unchanged_facts(self._table.link_count - sum(map(len, writer.added_links)))

        staying = absent[~np.isin(absent, removed)]
        in_file_order = self._mode == "replace"
        self._remember(np.concatenate([ids, staying] if in_file_order else [self._stored.rows, ids[is_new]]))
        self._tally.count_rows("added", ids[is_new])
        self._tally.count_rows("removed", removed)
        self._tally.count_rows("absent", staying)
        self._warn(writer)
        return self._tally.changes(self._write.connection, self._write.graph.id)

    def _declare_kinds(self) -> None:
        """The table's own stored values need not fit, since the file is about to replace them."""
        own = {column.name for column in self._stored_columns()}
        kinds = {column.name: column.spelling.kind for column in self._table.attributes()}
        self._write.entities.declare(kinds, unchecked=own)

    def _stored_columns(self) -> list[ColumnDefinition]:
        return self._stored.definition.columns if self._stored.definition else []

    def _blanked_columns(self) -> list[ColumnDefinition]:
        """Stored columns that now have another role. Rows with no key are compared whole, so there also the lost."""
        in_file = {column.heading: column.role for column in self._table.definition().columns}
        if self._table.key is None:
            return [column for column in self._stored_columns() if in_file.get(column.heading) != "ignored"]
        return [column for column in self._stored_columns() if in_file.get(column.heading, "ignored") != "ignored"]

    def _speaks_for_label(self) -> bool:
        before = self._stored.definition.label if self._stored.definition else []
        return bool(before) and set(before) <= {column.heading for column in self._table.definition().columns}

    def _pair_rows(self, keys: Ids | None) -> tuple[Ids, Mask]:
        """Each row's position among the stored rows or -1, and whether it surely needs no write."""
        count, stored = len(self._table.spool), self._stored
        if not len(stored.rows) or (keys is None and self._mode == "append"):
            return np.full(count, -1), np.zeros(count, dtype=bool)
        layout = self._numbered.layout if keys is not None else self._shared_layout()
        in_file = hashes.hash_file_rows(self._numbered, count, layout)
        supplied, unknown = (
            hashes.hash_supplied_rows(
                self._write.connection, self._write.graph.id, source, stored.rows, layout, self._numbered.textual_fields
            )
            for source in (stored.source, UNKNOWN_ORIGIN)
        )
        if keys is not None:
            partners = pairing.positions_in(keys, stored.rows)
        elif 2 * _width(layout) >= _width(self._numbered.layout):
            partners = hashes.pair_equal_rows(in_file, supplied + unknown)
        else:  # too few columns are left to say that two rows are equal
            partners = np.full(count, -1)
        unchanged = (partners >= 0) & (in_file == supplied[partners]) & (unknown[partners] == 0)
        return partners, unchanged & (layout == self._numbered.layout and not self._table.is_export)

    def _shared_layout(self) -> Layout:
        """The columns that both the file and the stored table have, in the same roles."""
        arriving, stored = self._numbered.definition, self._stored.definition
        now = self._numbered.layout_of(arriving, arriving.columns)
        before = now if stored is None else self._numbered.layout_of(stored, stored.columns)
        return Layout(now.fields & before.fields, now.links & before.links)

    def _require_mode_if_unpaired(self, is_new: Mask, absent: Ids) -> None:
        """With no key, or another than before, a row that differs may be a new one or a changed one."""
        if self._is_explicit or self._table.is_from_database or not len(self._stored.rows):
            return
        key, stored = self._numbered.definition.key, self._stored.definition
        is_rekeyed = stored is not None and stored.key != key
        if (key is None and (is_new.any() or len(absent))) or (is_rekeyed and len(absent)):
            cause = (
                f"the rows{self._table.where} have {'another' if key else 'no'} key, and differ from those of "
                f"{shown(self._table.type)}: {is_new.sum():,} are new, and {len(absent):,} stored ones are missing"
            )
            remedy = "Pass mode=replace if the file is the whole table now, or mode=append if its rows are further ones"
            raise ambiguous(f"{cause}. {remedy}. For another table, pass type=NAME.")

    def _name_rows(self, partners: Ids) -> Ids:
        """The ids of rows with no key. An equal row keeps its own, and a new one takes the next number."""
        is_new = partners < 0
        ids = np.zeros(len(partners), dtype=np.int64)
        ids[~is_new] = self._stored.rows[partners[~is_new]]
        if is_new.any():
            places = self._table.row_numbers() if is_new.all() else np.arange(1, is_new.sum() + 1)
            stem = self._numbered.definition.numbering_stem
            ids[is_new], last = pairing.number_rows(self._write, stem, self._next_number - 1 + places)
            self._next_number = last + 1
        return ids

    def _require_own_keys(self, ids: Ids, is_new: Mask, unchanged: Mask) -> None:
        connection, graph_id, table = self._write.connection, self._write.graph.id, self._table
        if self._stored.definition and table.remembered is None and not is_new.all():  # a namesake, with other rows
            raise ownership.key_collision(connection, graph_id, table, ids[~is_new], table.type)
        if not table.is_export:
            others = {source: other.type for source, other in self._known.items() if source != self._stored.source}
            ownership.require_unowned(connection, graph_id, table, ids, is_new, others)
        if self._mode == "append" and len(taken := ids[~is_new & ~unchanged]):
            [example] = names.texts(connection, graph_id, taken[:1].tolist()).values()
            cause = f"{len(taken):,} keys{table.where} are stored with other values, such as {shown(example)}."
            remedy = "To change those rows, pass mode=update. If these are other things, pass a prefix and a type."
            raise Refusal(422, "key_collision", f"{cause} {remedy}")

    def _rows_to_remove(self, absent: Ids) -> Ids:
        if self._mode != "replace" or not len(absent):
            return absent[:0]
        connection, graph_id = self._write.connection, self._write.graph.id
        skipped = self._table.skipped_names()
        if skipped is None:
            detail = f"No row of {shown(self._table.type)} was removed, since any might be one of those skipped."
            self.warnings.append(Notice(code="rows_kept", detail=detail))
            return absent[:0]
        removed = absent[~np.isin(absent, list(names.ids(connection, graph_id, skipped).values()))]
        if not self._is_explicit:
            typed = Layout(frozenset([blocks.TYPE]), frozenset())
            supplied = hashes.hash_supplied_rows(connection, graph_id, self._stored.source, removed, typed, ())
            removed = removed[supplied != 0]  # the others are of unknown origin
            joins.require_mode_if_most(self._table.type, len(removed), len(self._stored.rows))
        return removed

    def _shared(self, ids: Ids) -> Ids:
        """Those that another table has too, as two files of nodes may."""
        others = [source for source in self._known if source != self._stored.source and len(ids)]
        rows = [sources.rows(self._write.connection, self._write.graph.id, source) for source in others]
        return np.intersect1d(ids, np.concatenate([ids[:0], *rows]))

    def _in_groups(self, ids: Ids, wanted: Mask) -> Iterator[list[NumberedBatch]]:
        """The wanted rows. The more widely neighbours lie apart in the store, the more of them are written at once."""
        numbers = blocks.block_of(ids[wanted])
        if not len(numbers):
            return
        visits_per_block = (int(np.count_nonzero(np.diff(numbers))) + 1) // len(np.unique(numbers))
        most = min(_CELLS_AT_ONCE * visits_per_block, _MOST_CELLS_AT_ONCE)
        group: list[NumberedBatch] = []
        cells = 0
        for batch in self._numbered.batches(wanted):
            group.append(batch)
            cells += len(batch.positions) * len(batch.values)
            if cells >= most:
                yield group
                group, cells = [], 0
        if group:
            yield group

    def _remember(self, rows: Ids) -> None:
        """A stored column that the file lacks or leaves out stays in the table's definition, with its values."""
        definition = self._numbered.definition
        if self._stored.definition and self._table.key is not None:
            definition = definition.with_columns_of(self._stored.definition)
        definition = definition.model_copy(update={"next_number": self._next_number})
        if definition != self._stored.definition or not np.array_equal(rows, self._stored.rows):
            sources.put(self._write.connection, self._write.graph.id, self._stored.source, definition, rows)

    def _warn(self, writer: TableWriter) -> None:
        for example in writer.retyped[:1]:
            [name] = names.texts(self._write.connection, self._write.graph.id, [example.row]).values()
            detail = f"{name!r} was stored with the type {example.before!r}, and this row is taken for the same entity."
            remedy = f"If it is another, import with prefix={example.after}/"
            self.warnings.append(Notice(code="type_changed", detail=f"{detail} {remedy}"))
        if writer.left_behind:
            detail = f"{writer.left_behind:,} removed rows of {shown(self._table.type)} have values that the table"
            remedy = "They stay as entities with just those, until you delete them."
            self.warnings.append(Notice(code="values_kept", detail=f"{detail} did not supply. {remedy}"))


def _width(layout: Layout) -> int:
    """How many columns say something of a row. The type does not, and each relation has two links."""
    return len(layout.fields) - 1 + len(layout.links) // 2
