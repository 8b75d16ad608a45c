"""The rows that hold entities' cells, a block in each."""

from collections.abc import Iterator, Sequence

from sqlalchemy import Connection, select, text

from relatrix.store.database import Record
from relatrix.store.tables import entity_blocks

_AT_ONCE = 32
# As text, because SQLAlchemy takes longer to build an upsert than the database does to run it.
_PUT = text(
    "INSERT INTO entity_blocks (graph_id, block, revision, cells) VALUES (:graph_id, :block, :revision, :cells) "
    "ON CONFLICT (graph_id, block) DO UPDATE SET revision = excluded.revision, cells = excluded.cells"
)


def since(connection: Connection, graph_id: int, revision: int) -> Iterator[tuple[int, bytes]]:
    """Each block that was written after a revision, with its number."""
    later = select(entity_blocks.c.block).filter_by(graph_id=graph_id).where(entity_blocks.c.revision > revision)
    numbers = connection.scalars(later).all()
    return ((number, data) for number, data in each(connection, graph_id, numbers) if data is not None)


def each(connection: Connection, graph_id: int, numbers: Sequence[int]) -> Iterator[tuple[int, bytes | None]]:
    """Only a few are in memory at once, and no cursor stays open, so the caller may write meanwhile."""
    for first in range(0, len(numbers), _AT_ONCE):
        some = numbers[first : first + _AT_ONCE]
        rows = select(entity_blocks).filter_by(graph_id=graph_id).where(entity_blocks.c.block.in_(some))
        found = {row.block: row.cells for row in connection.execute(rows)}
        yield from ((number, found.get(number)) for number in some)


def put(connection: Connection, graph: Record, number: int, data: bytes) -> None:
    """An emptied block keeps its row, which tells readers that it has changed."""
    connection.execute(_PUT, {"graph_id": graph.id, "block": number, "revision": graph.revision + 1, "cells": data})
