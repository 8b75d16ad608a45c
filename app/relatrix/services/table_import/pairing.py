"""Which stored row each row of a file is: by its key or, in a table with none, by its values."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from relatrix.ingest.tables.entities import EntityTable
from relatrix.schemas.sources import TableDefinition
from relatrix.services.graph_write import GraphWrite
from relatrix.services.table_import import ownership
from relatrix.store import names, sources
from relatrix.store.sources import Ids
from relatrix.values import blocks


class StoredTable(NamedTuple):
    """A table as the graph has it before an import."""

    source: int
    definition: TableDefinition | None  # None for a new table
    rows: Ids
    next_number: int


def open_table(write: GraphWrite, arriving: TableDefinition, known: dict[int, TableDefinition]) -> StoredTable:
    """The table of this identity. A new one starts with the rows of its type whose origin is unknown."""
    for source, definition in known.items():
        if definition.is_same_table(arriving):
            rows = sources.rows(write.connection, write.graph.id, source)
            return StoredTable(source, definition, rows, definition.next_number)
    adopted = {}
    if arriving.shape == "rows":
        adopted = ownership.rows_of_unknown_origin(write.connection, write.graph.id, arriving)
    numbers = [] if arriving.key else [int(name.removeprefix(arriving.numbering_stem)) for name in adopted.values()]
    rows = np.fromiter(adopted, np.int64)
    return StoredTable(max(known, default=0) + 1, None, rows, max(numbers, default=0) + 1)


def intern_keys(write: GraphWrite, table: EntityTable) -> Ids:
    """The id of each row's name."""
    parts = [names.intern(write.connection, write.graph, some) for some in table.all_names()]
    return np.concatenate([np.empty(0, dtype=np.int64), *parts])


def positions_in(ids: Ids, stored: Ids) -> Ids:
    """The position of each id among the stored ones, or -1."""
    positions = np.full(max(ids.max(initial=0), stored.max(initial=0)) + 1, -1)
    positions[stored] = np.arange(len(stored))
    return positions[ids]


def number_rows(write: GraphWrite, stem: str, numbers: NDArray[np.int64]) -> tuple[Ids, int]:
    """Ids for new rows with these ascending numbers, and the last number used.

    Where a person has written an entity of such a name, all the numbers move past it.
    """
    while True:
        wanted = [f"{stem}{number}" for number in numbers.tolist()]
        ids = names.intern(write.connection, write.graph, wanted).astype(np.int64)
        taken = _are_written(write, ids)
        if not taken.any():
            return ids, int(numbers[-1])
        numbers = numbers + (numbers[taken][-1] + 1 - numbers[0])


def _are_written(write: GraphWrite, ids: Ids) -> NDArray[np.bool_]:
    numbers = np.unique(blocks.block_of(ids[ids < write.graph.name_count])).tolist()
    held = zip(numbers, write.entities.read_blocks(numbers), strict=True)
    written = [blocks.ids(number, blocks.of_field(cells, blocks.EXISTS)) for number, cells in held]
    return np.isin(ids, np.concatenate([np.empty(0, dtype=np.int64), *written]))
