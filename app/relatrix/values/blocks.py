"""The unit in which entities are stored and loaded: every cell of 1,024 consecutive names.

A cell is one value of one entity. A row a cell, or even a row an entity, would make the database's indexes the cost of
every import and load; a block is written at the speed of copying memory, and a small write still touches only one.
A block is an Arrow batch of values with a ``slot`` for each, in ascending order. That puts each field's cells together.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.values import arrays

# These numbers are stored. Every entity in a block has an EXISTS cell, which is true.
BITS = 10
EXISTS, LABEL, TYPE, FIRST_ATTRIBUTE = range(4)

SIZE = 1 << BITS
SCHEMA = arrays.SCHEMA.append(pa.field("slot", pa.int32()))
EMPTY = pa.RecordBatch.from_pylist([], schema=SCHEMA)
_WRITING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_READING = pa.ipc.IpcReadOptions(use_threads=False)


def to_bytes(cells: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, SCHEMA, options=_WRITING) as stream:
        stream.write_batch(cells)
    return bytes(sink.getvalue())


def from_bytes(data: bytes) -> pa.RecordBatch:
    return pa.ipc.open_stream(data, options=_READING).read_next_batch()


def slots(field: int | NDArray[np.integer], ids: NDArray[np.integer]) -> NDArray[np.int32]:
    return (field << BITS | ids & SIZE - 1).astype(np.int32)


def fields(cells: pa.RecordBatch) -> NDArray[np.int32]:
    found: NDArray[np.int32] = cells["slot"].to_numpy() >> BITS
    return found


def offsets(cells: pa.RecordBatch) -> NDArray[np.int32]:
    """The place in the block of each cell's entity."""
    found: NDArray[np.int32] = cells["slot"].to_numpy() & SIZE - 1
    return found


def ids(block: int, cells: pa.RecordBatch) -> NDArray[np.int64]:
    return offsets(cells).astype(np.int64) + (block << BITS)


def of_field(cells: pa.RecordBatch, field: int) -> pa.RecordBatch:
    start, end = cells["slot"].to_numpy().searchsorted([field << BITS, field + 1 << BITS])
    return cells.slice(start, end - start)


def merged(stored: pa.RecordBatch, arriving: pa.RecordBatch) -> tuple[pa.RecordBatch, pa.RecordBatch]:
    """The block after a write, and those arriving cells that changed it. A cell that is NOTHING clears its slot."""
    changes = arriving["form"].to_numpy() != arrays.NOTHING
    if not len(stored):
        filled = arriving if changes.all() else arriving.filter(changes)
        return filled, filled
    held, wanted = stored["slot"].to_numpy(), arriving["slot"].to_numpy()
    places = held.searchsorted(wanted).clip(max=len(held) - 1)
    before, taken = stored.take(places), held[places] == wanted
    differs = [pc.not_equal(before[name], arriving[name]).to_numpy(zero_copy_only=False) for name in SCHEMA.names[:3]]
    changed = np.where(taken, np.any(differs, axis=0), changes)
    if not changed.any():
        return stored, EMPTY
    kept = stored.take(np.delete(np.arange(len(held)), places[taken]))
    cells = pa.concat_batches([kept, arriving.filter(changes)])
    return cells.take(np.argsort(cells["slot"].to_numpy(), kind="stable")), arriving.filter(changed)


def block_of(ids: NDArray[np.integer]) -> NDArray[np.int64]:
    """The number of the block that holds each entity."""
    return ids.astype(np.int64) >> BITS


def values_at(cells: pa.RecordBatch, wanted: NDArray[np.int32]) -> pa.RecordBatch:
    """A cell for each wanted slot, which is blank where the block has none."""
    held = cells["slot"].to_numpy()
    if not len(held):
        return arrays.blanks(len(wanted)).append_column("slot", pa.array(wanted, pa.int32()))
    places = held.searchsorted(wanted).clip(max=len(held) - 1)
    places[held[places] != wanted] = len(held)
    values = pa.concat_batches([cells.drop_columns("slot"), arrays.blanks(1)])
    return values.take(places).append_column("slot", pa.array(wanted, pa.int32()))


def by_block(
    parts: Sequence[tuple[int | NDArray[np.integer], NDArray[np.integer], pa.RecordBatch]],
) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Each block's number and cells in order, from (field, ids, values). Of two for one cell, the last counts."""
    keys = np.concatenate([block_of(owners) << 32 | slots(field, owners) for field, owners, _ in parts])
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    is_last = np.append(keys[1:] != keys[:-1], True)
    keys = keys[is_last]
    cells = pa.concat_batches([values for _, _, values in parts]).take(order[is_last])
    cells = cells.append_column("slot", pa.array(keys.astype(np.int32)))
    starts = [0, *(np.flatnonzero(np.diff(keys >> 32)) + 1).tolist()]
    for start, end in zip(starts, [*starts[1:], len(keys)], strict=True):
        yield int(keys[start] >> 32), cells.slice(start, end - start)
