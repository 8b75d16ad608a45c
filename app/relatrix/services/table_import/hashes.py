"""A hash of each row, in the file and as its table last supplied it, by which unchanged rows are passed over."""

from collections.abc import Collection

import numpy as np
from sqlalchemy import Connection

from relatrix.services.table_import.numbered import Layout, NumberedTable
from relatrix.store import sources
from relatrix.store.sources import Ids, Links, Supplied
from relatrix.values import blocks
from relatrix.values.comparison import Hashes, hash_cells, scramble


def hash_file_rows(table: NumberedTable, row_count: int, layout: Layout) -> Hashes:
    """Of the columns in ``layout``."""
    hashes = np.zeros(row_count, dtype=np.uint64)
    for batch in table.batches():
        size = len(batch.positions)
        sums = np.zeros(size, dtype=np.uint64)
        for field in layout.fields:
            sums += hash_cells(np.full(size, field), batch.values[field], np.full(size, field in table.textual_fields))
        links = batch.links[np.isin(batch.links[:, 1], list(layout.links))]
        np.add.at(sums, links[:, 0], _hash_links(links))
        hashes[batch.positions] = sums
    return hashes


def hash_supplied_rows(
    connection: Connection, graph_id: int, source: int, ids: Ids, layout: Layout, textual_fields: Collection[int]
) -> Hashes:
    """Of the columns in ``layout``, as one source supplied them. A row that it supplied nothing of has 0."""
    numbers = np.unique(blocks.block_of(ids))
    hashes = np.zeros((len(numbers), blocks.SIZE), dtype=np.uint64)
    held = sources.read_blocks(connection, graph_id, source, numbers.tolist())
    for sums, supplied in zip(hashes, held, strict=True):
        if supplied.is_empty:
            continue
        cells, links = _within(supplied, layout)
        fields = blocks.fields(cells)
        np.add.at(sums, blocks.offsets(cells), hash_cells(fields, cells, np.isin(fields, list(textual_fields))))
        np.add.at(sums, links[:, 0] % blocks.SIZE, _hash_links(links))
    return hashes[numbers.searchsorted(blocks.block_of(ids)), ids % blocks.SIZE]


def _within(supplied: Supplied, layout: Layout) -> Supplied:
    cells, links = supplied
    cells = cells.filter(np.isin(blocks.fields(cells), list(layout.fields)))
    return Supplied(cells, links[np.isin(links[:, 1], list(layout.links))])


def _hash_links(links: Links) -> Hashes:
    link, other = links[:, 1].astype(np.uint64), links[:, 2].astype(np.uint64)
    return scramble(~(link << np.uint64(32) | other))


def pair_equal_rows(in_file: Hashes, stored: Hashes) -> Ids:
    """For each row of the file, the position of an equal stored row, or -1. Rows that repeat are paired in order."""
    file_order = np.argsort(in_file, kind="stable")
    stored_order = np.argsort(stored, kind="stable")
    wanted, present = in_file[file_order], stored[stored_order]
    repeat_numbers = np.arange(len(wanted)) - wanted.searchsorted(wanted)
    places = present.searchsorted(wanted) + repeat_numbers
    found = places < present.searchsorted(wanted, side="right")
    partners = np.full(len(in_file), -1)
    partners[file_order[found]] = stored_order[places[found]]
    return partners
