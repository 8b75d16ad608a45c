"""Facts and cells, which are stored under the names that they were written with, as they are seen after merges."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.engine.aliases import Aliases, cell_key
from relatrix.engine.entities import Entities
from relatrix.engine.kinds import Declared
from relatrix.values import blocks
from relatrix_models.data.graph import Ids, Mask


def merged_rows(rows: NDArray[np.int32], aliases: Aliases) -> NDArray[np.int32]:
    touched = aliases.are_merged(rows[:, :3]).any(axis=1)
    if not touched.any():
        return rows
    own = rows[touched]
    seen = np.column_stack([aliases.kept(own[:, :3]), own[:, 3]])
    order = np.lexsort(seen.T[::-1])
    own, seen = own[order], seen[order]
    starts, ends = _runs((seen[1:, :3] != seen[:-1, :3]).any(axis=1))
    disputed = seen[starts, 3] != seen[ends - 1, 3]
    for start, end in zip(starts[disputed].tolist(), ends[disputed].tolist(), strict=True):
        truths = {(subject, relation, target): holds for subject, relation, target, holds in own[start:end].tolist()}
        seen[start, 3] = truths[aliases.prevailing(truths)]
    return np.concatenate([rows[~touched], seen[starts]])


def merged_declarations(declared: Declared, aliases: Aliases) -> Declared:
    groups = (aliases.names(relation) for relation in declared)
    return {names[0]: next(declared[name] for name in names if name in declared) for names in groups}


def merged_entities(entities: Entities, aliases: Aliases) -> Entities:
    staying: dict[int, pa.RecordBatch] = {}
    moving, owners = [], []
    for number, block in entities.blocks.items():
        if aliases.are_merged(block.ids).any():
            cells = blocks.from_bytes(block.data)
            moves = aliases.are_merged(ids := blocks.ids(number, cells))
            staying[number] = cells.filter(~moves)
            moving.append(cells.filter(moves))
            owners.append(ids[moves])
    if not moving:
        return entities
    kept, cells = _prevailing_cells(np.concatenate(owners), pa.concat_batches(moving), aliases)
    homes = kept >> blocks.BITS
    for number in np.unique(homes).tolist():
        if number not in staying:  # the kept name has no cells of its own
            staying[number] = blocks.from_bytes(home.data) if (home := entities.blocks.get(number)) else blocks.EMPTY
        start, end = homes.searchsorted([number, number + 1])
        staying[number] = pa.concat_batches([staying[number], cells.slice(start, end - start)]).sort_by("slot")
    return entities.after(((number, blocks.to_bytes(cells)) for number, cells in staying.items()), {})


def _prevailing_cells(owners: Ids, cells: pa.RecordBatch, aliases: Aliases) -> tuple[Ids, pa.RecordBatch]:
    """One cell for each field of each kept name, in its slot, and that name. They are in order of name."""
    fields = blocks.fields(cells)
    places = aliases.kept(owners) << 32 | fields
    order = np.lexsort((aliases.ranks(owners), places))
    places = places[order]
    starts, ends = _runs(places[1:] != places[:-1])
    chosen = order[starts]
    overridden = [aliases.names(name)[0] << 32 | ~field for name, field, _ in aliases.overrides if field < 0]
    for run in np.flatnonzero(np.isin(places[starts], overridden)).tolist():
        rows = {cell_key(owners.item(row), fields.item(row)): row for row in order[starts[run] : ends[run]].tolist()}
        chosen[run] = rows[aliases.prevailing(rows)]
    kept = places[starts] >> 32
    slots = pa.array(blocks.slots(fields[chosen], kept))
    return kept, cells.take(chosen).drop_columns("slot").append_column("slot", slots)


def _runs(differs_from_next: Mask) -> tuple[Ids, Ids]:
    breaks = np.flatnonzero(differs_from_next) + 1
    return np.append(0, breaks), np.append(breaks, len(differs_from_next) + 1)
