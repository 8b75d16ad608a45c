"""The tables that a graph was imported from, and what each last supplied.

A stored value that differs from what its table supplied was written by a person. So the next import can tell a
person's change from the source's.
"""

import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection, delete, select, text

from relatrix.schemas.sources import TableDefinition
from relatrix.store.database import upsert
from relatrix.store.tables import source_blocks, source_tables
from relatrix.values import blocks

Ids = NDArray[np.int64]
# (n, 3): the row, the link, and the other end. Link 2r is the fact (row, r, other), and 2r + 1 is (other, r, row).
Links = NDArray[np.int32]

UNKNOWN_ORIGIN = 0  # the source of all that was stored before graphs remembered their tables
NO_LINKS: Links = np.empty((0, 3), dtype=np.int32)
_STORED_AS = "<i4"
_BLOCKS_AT_ONCE = 32
# As text, because SQLAlchemy takes longer to build an upsert than the database does to run it.
_PUT_BLOCK = text(
    "INSERT INTO source_blocks (graph_id, source, block, links, cells) "
    "VALUES (:graph_id, :source, :block, :links, :cells) "
    "ON CONFLICT (graph_id, source, block) DO UPDATE SET links = excluded.links, cells = excluded.cells"
)


class Supplied(NamedTuple):
    """What one table supplied for the rows of one block of entities."""

    cells: pa.RecordBatch = blocks.EMPTY
    links: Links = NO_LINKS

    @property
    def is_empty(self) -> bool:
        return not len(self.cells) and not len(self.links)


def definitions(connection: Connection, graph_id: int) -> dict[int, TableDefinition]:
    """Each table of a graph, by its number, oldest first."""
    found = select(source_tables.c.number, source_tables.c.definition).filter_by(graph_id=graph_id)
    rows = connection.execute(found.order_by(source_tables.c.number))
    return {row.number: TableDefinition.model_validate(row.definition) for row in rows}


def rows(connection: Connection, graph_id: int, source: int) -> Ids:
    """The ids of a table's rows, in the table's order."""
    packed = connection.scalar(select(source_tables.c.rows).filter_by(graph_id=graph_id, number=source))
    if packed is None:
        return np.empty(0, dtype=np.int64)
    return np.frombuffer(zlib.decompress(packed), _STORED_AS).cumsum(dtype=np.int64)


def put(connection: Connection, graph_id: int, source: int, definition: TableDefinition, ids: Ids) -> None:
    steps = np.diff(ids, prepend=0).astype(_STORED_AS)  # nearly all 1, so a million rows take a few kilobytes
    values = {"definition": definition.model_dump(mode="json"), "rows": zlib.compress(steps.tobytes(), 1)}
    insert = upsert(connection, source_tables).values(graph_id=graph_id, number=source, **values)
    connection.execute(insert.on_conflict_do_update(index_elements=["graph_id", "number"], set_=values))


def block_numbers(connection: Connection, graph_id: int, source: int) -> list[int]:
    """The blocks in which a table has supplied something, in order."""
    found = select(source_blocks.c.block).filter_by(graph_id=graph_id, source=source)
    return list(connection.scalars(found.order_by(source_blocks.c.block)))


def read_blocks(connection: Connection, graph_id: int, source: int, numbers: Sequence[int]) -> Iterator[Supplied]:
    """One for each number. No cursor stays open, so the caller may write meanwhile."""
    for first in range(0, len(numbers), _BLOCKS_AT_ONCE):
        some = numbers[first : first + _BLOCKS_AT_ONCE]
        wanted = select(source_blocks).filter_by(graph_id=graph_id, source=source)
        found = {row.block: row for row in connection.execute(wanted.where(source_blocks.c.block.in_(some)))}
        for number in some:
            row = found.get(number)
            yield Supplied() if row is None else Supplied(blocks.from_bytes(row.cells), _unpack_links(row.links))


def links(connection: Connection, graph_id: int, source: int) -> Links:
    """All that a table has supplied."""
    packed = connection.scalars(select(source_blocks.c.links).filter_by(graph_id=graph_id, source=source))
    return np.concatenate([NO_LINKS, *map(_unpack_links, packed)])


def put_block(connection: Connection, graph_id: int, source: int, number: int, supplied: Supplied) -> None:
    place = {"graph_id": graph_id, "source": source, "block": number}
    if supplied.is_empty:
        connection.execute(delete(source_blocks).filter_by(**place))
    else:
        packed = {"cells": blocks.to_bytes(supplied.cells), "links": supplied.links.astype(_STORED_AS).tobytes()}
        connection.execute(_PUT_BLOCK, place | packed)


def forget(connection: Connection, graph_id: int, ids: Ids) -> None:
    """Drop all that any table supplied of some entities, and its links to them. Its next import brings them back."""
    for source, definition in definitions(connection, graph_id).items():
        own = rows(connection, graph_id, source)
        if np.isin(own, ids).any():
            put(connection, graph_id, source, definition, own[~np.isin(own, ids)])
    their_blocks = set(blocks.block_of(ids).tolist())
    every_block = select(source_blocks.c.source, source_blocks.c.block, source_blocks.c.links)
    for source, number, packed in connection.execute(every_block.filter_by(graph_id=graph_id)).all():
        linked = _unpack_links(packed)
        unwanted_links = np.isin(linked[:, ::2], ids).any(axis=1)
        if number in their_blocks or unwanted_links.any():
            [supplied] = read_blocks(connection, graph_id, source, [number])
            cells = supplied.cells.filter(~np.isin(blocks.ids(number, supplied.cells), ids))
            put_block(connection, graph_id, source, number, Supplied(cells, linked[~unwanted_links]))


def _unpack_links(packed: bytes) -> Links:
    return np.frombuffer(packed, _STORED_AS).reshape(-1, 3)
