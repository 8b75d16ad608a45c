"""The cells that people have changed since their tables were imported."""

from collections import defaultdict

import numpy as np
import pyarrow as pa

from relatrix.engine.columns import StoredColumn
from relatrix.engine.snapshot import Snapshot
from relatrix.services.context import Service
from relatrix.store import sources
from relatrix.values import arrays, blocks, comparison


def find_edits(service: Service, graph_id: int, snapshot: Snapshot) -> dict[str, StoredColumn]:
    """For each attribute: the entities whose value is no longer one that a table supplied, with what it supplied."""
    entities = snapshot.unmerged.entities
    supplied_blocks = defaultdict(list)
    with service.database.reading() as connection:
        for source in sources.definitions(connection, graph_id):
            numbers = sorted(entities.blocks.keys() & set(sources.block_numbers(connection, graph_id, source)))
            for number, supplied in zip(
                numbers, sources.read_blocks(connection, graph_id, source, numbers), strict=True
            ):
                supplied_blocks[number].append(supplied.cells)

    edited = {
        number: _find_changed(blocks.from_bytes(entities.blocks[number].data), supplied_blocks[number])
        for number in sorted(supplied_blocks)
    }
    edits = {}
    for name, (field, _) in entities.defined.items():
        parts = {number: own for number, cells in edited.items() if len(own := blocks.of_field(cells, field))}
        if parts:
            ids = np.concatenate([blocks.ids(number, cells) for number, cells in parts.items()])
            edits[name] = StoredColumn(name, None, ids, pa.Table.from_batches(parts.values()))
    return edits


def _find_changed(stored: pa.RecordBatch, supplied: list[pa.RecordBatch]) -> pa.RecordBatch:
    """The supplied cells of a block that differ from its stored ones. Where two tables disagree, no person did."""
    cells = pa.concat_batches(supplied)
    slots = cells["slot"].to_numpy()
    is_kept = comparison.are_same(cells, blocks.values_at(stored, slots), textual=np.zeros(len(slots), dtype=bool))
    changed = np.flatnonzero(~np.isin(slots, slots[is_kept]) & arrays.are_filled(cells))
    return cells.take(changed[np.unique(slots[changed], return_index=True)[1]])
