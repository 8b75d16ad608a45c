"""Writing one table's changed and removed rows, a block at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from relatrix.services.graph_write import GraphWrite
from relatrix.services.table_import.numbered import NumberedBatch, NumberedTable
from relatrix.services.table_import.tally import EXAMPLES, Entity, Example, Tally
from relatrix.services.table_import.three_way import (
    MergedCells,
    MergedLinks,
    Rules,
    are_among,
    group_by_block,
    merge_cells,
    merge_links,
)
from relatrix.store import facts, sources
from relatrix.store.sources import NO_LINKS, UNKNOWN_ORIGIN, Ids, Links, Supplied
from relatrix.values import arrays, blocks
from relatrix_models.data import direction_of, forward_link, relation_of


class TableWriter:
    """Cells are stored at once. Facts wait in ``added_links`` and ``removed_links``."""

    def __init__(self, write: GraphWrite, source: int, table: NumberedTable, rules: Rules, tally: Tally) -> None:
        self.added_links = [NO_LINKS]
        self.removed_links = [NO_LINKS]
        self.retyped: list[Example] = []  # the first entities that a person had given another type
        self.left_behind = 0  # removed rows that a person's values keep in the graph
        self._write, self._source, self._table, self._rules, self._tally = write, source, table, rules, tally

    def write_rows(self, batches: Sequence[NumberedBatch], ids: Ids, is_new: np.ndarray) -> None:
        """``ids`` and ``is_new`` have an item for each row of the file."""
        parts, links = [], [NO_LINKS]
        for batch in batches:
            own = ids[batch.positions]
            parts.append((blocks.EXISTS, own, arrays.encode(pa.repeat(True, len(own)))))
            for field, values in batch.values.items():
                self._write.entities.check_sizes(self._table.column_names[field], own, values)
                parts.append((field, own, values))
            links.append(np.column_stack([own[batch.links[:, 0]], batch.links[:, 1:]]).astype(np.int32))
        positions = np.concatenate([batch.positions for batch in batches])
        old_rows = ids[positions[~is_new[positions]]]
        arriving = dict(blocks.by_block(parts))
        links_by_block = group_by_block(np.concatenate(links))
        for number, supplied, unknown, stored in self._read(list(arriving)):
            rows = blocks.ids(number, blocks.of_field(arriving[number], blocks.EXISTS))
            cells = merge_cells(arriving[number], supplied.cells, unknown.cells, stored, self._rules)
            file_links = links_by_block.get(number, NO_LINKS)
            linked = merge_links(file_links, rows, self._table.layout.links, supplied.links, unknown.links, self._rules)
            if self._rules.overwrites_edits and len(file_links):
                linked = self._over_stored_facts(rows, file_links, linked)
            self._store(number, stored, unknown, cells, linked)
            self._note_retyped(number, cells, supplied)
            if len(old_rows):
                self._count(number, old_rows, cells, linked)

    def remove_rows(self, ids: Ids, shared: Ids) -> None:
        """Take back all that the table supplied of them. Those that are ``shared`` with another table only leave it."""
        for number, supplied, unknown, stored in self._read(np.unique(blocks.block_of(ids)).tolist()):
            rows = ids[blocks.block_of(ids) == number]
            held = [some["slot"].to_numpy()[np.isin(blocks.ids(number, some), rows)] for some, _ in (supplied, unknown)]
            blanks = blocks.values_at(blocks.EMPTY, np.union1d(*held))
            cells = merge_cells(blanks, supplied.cells, unknown.cells, stored, self._rules)
            links = {*self._table.layout.links, *supplied.links[:, 1].tolist()}
            linked = merge_links(NO_LINKS, rows, links, supplied.links, unknown.links, self._rules)

            writes = cells.writes.filter(~np.isin(blocks.ids(number, cells.writes), shared))
            remaining, _ = blocks.merged(stored, writes)
            with_values = np.intersect1d(blocks.ids(number, remaining), rows)
            still_exists = (blocks.fields(writes) == blocks.EXISTS) & np.isin(blocks.ids(number, writes), with_values)
            self.left_behind += int(still_exists.sum())
            self._store(number, stored, unknown, cells._replace(writes=writes.filter(~still_exists)), linked)

    def _read(self, numbers: list[int]) -> Iterator[tuple[int, Supplied, Supplied, pa.RecordBatch]]:
        """Each block's number, what the table supplied there, what is of unknown origin, and what is stored."""
        connection, graph_id = self._write.connection, self._write.graph.id
        supplied = sources.read_blocks(connection, graph_id, self._source, numbers)
        unknown = sources.read_blocks(connection, graph_id, UNKNOWN_ORIGIN, numbers)
        return zip(numbers, supplied, unknown, self._write.entities.read_blocks(numbers), strict=True)

    def _over_stored_facts(self, rows: Ids, arriving: Links, linked: MergedLinks) -> MergedLinks:
        """Each link of the file replaces those that its row has now, whoever supplied them."""
        stored = facts.true_from(self._write.connection, self._write.graph.id, rows.tolist())
        stored[:, 1] = forward_link(stored[:, 1].astype(np.int64))
        replaced = stored[are_among(stored[:, :2], arriving[:, :2]) & ~are_among(stored, arriving)]
        removed = np.unique(np.concatenate([linked.removed, replaced]), axis=0)
        return linked._replace(added=arriving[~are_among(arriving, stored)], removed=removed)

    def _store(
        self, number: int, stored: pa.RecordBatch, unknown: Supplied, cells: MergedCells, linked: MergedLinks
    ) -> None:
        connection, graph_id = self._write.connection, self._write.graph.id
        sources.put_block(connection, graph_id, self._source, number, Supplied(cells.supplied, linked.supplied))
        if len(cells.unknown) < len(unknown.cells) or len(linked.unknown) < len(unknown.links):
            sources.put_block(connection, graph_id, UNKNOWN_ORIGIN, number, Supplied(cells.unknown, linked.unknown))
        if len(cells.writes):
            self._write.entities.write_block(number, stored, cells.writes)
        self.added_links.append(linked.added)
        self.removed_links.append(linked.removed)

    def _note_retyped(self, number: int, cells: MergedCells, supplied: Supplied) -> None:
        if self.retyped or not arrays.are_filled(cells.replaced).any():
            return
        retyped = (blocks.fields(cells.writes) == blocks.TYPE) & arrays.are_filled(cells.replaced)
        retyped &= ~np.isin(blocks.ids(number, cells.writes), blocks.ids(number, supplied.cells))
        self.retyped = list(self._examples(number, cells, retyped))

    def _count(self, number: int, old_rows: Ids, cells: MergedCells, linked: MergedLinks) -> None:
        """What changed in the rows that the table had before."""
        owners = blocks.ids(number, cells.writes)
        in_old_row = np.isin(owners, old_rows) & (blocks.fields(cells.writes) != blocks.EXISTS)
        filled = arrays.are_filled(cells.writes)
        added, removed = (_forward(links[np.isin(links[:, 0], old_rows)]) for links in (linked.added, linked.removed))
        emptied = removed[~are_among(removed[:, :2], linked.supplied[:, :2])]

        self._tally.counts["changed"] += len(
            np.unique(np.concatenate([owners[in_old_row], added[:, 0], removed[:, 0]]))
        )
        self._tally.counts["cleared"] += int((in_old_row & ~filled).sum()) + len(np.unique(emptied[:, :2], axis=0))
        for wanted in (in_old_row & filled, in_old_row & ~filled):
            for example in self._examples(number, cells, wanted):
                self._tally.show(example)
        for row, link, other in added[:EXAMPLES].tolist():
            former = removed[(removed[:, 0] == row) & (removed[:, 1] == link), 2].tolist()
            before = Entity(former[0]) if former else None
            self._tally.show(Example("changed", row, self._relation_name(link), before, Entity(other)))
        for row, link, other in emptied[:EXAMPLES].tolist():
            self._tally.show(Example("cleared", row, self._relation_name(link), Entity(other)))

    def _examples(self, number: int, cells: MergedCells, wanted: np.ndarray) -> Iterable[Example]:
        for place in np.flatnonzero(wanted)[:EXAMPLES].tolist():
            cell = cells.writes.slice(place, 1)
            before, after = (arrays.decode_or_none(some)[0] for some in (cells.replaced.slice(place, 1), cell))
            column = self._table.column_names[int(blocks.fields(cell)[0])]
            yield Example(
                "cleared" if after is None else "changed", int(blocks.ids(number, cell)[0]), column, before, after
            )

    def _relation_name(self, link: int) -> str:
        return self._table.relation_names[relation_of(link)]


def _forward(links: Links) -> Links:
    return np.asarray(links[direction_of(links[:, 1].astype(np.int64)) == 0])
