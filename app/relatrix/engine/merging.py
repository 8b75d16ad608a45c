"""Applying merges to a graph in memory.

Facts and cells are stored under the names that they were written with. Readers see each once, under the kept names.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.engine.aliases import Aliases, cell_field, cell_key, is_cell
from relatrix.engine.entities import Entities
from relatrix.engine.kinds import Declared
from relatrix.values import blocks
from relatrix_models.data import Ids, Mask

_FIELD_BITS = 32  # an entity and a field are packed into one int64 for sorting


def merged_rows(rows: NDArray[np.int32], aliases: Aliases) -> NDArray[np.int32]:
    """Rows of (subject, relation, object, holds) under kept names, with each statement once."""
    has_merged_name = aliases.are_merged(rows[:, :3]).any(axis=1)
    if not has_merged_name.any():
        return rows
    stored = rows[has_merged_name]
    resolved = np.column_stack([aliases.kept(stored[:, :3]), stored[:, 3]])

    # Sorting puts the variants of a statement into one run, with the false ones first.
    order = np.lexsort(resolved.T[::-1])
    stored = stored[order]
    resolved = resolved[order]
    starts, ends = _find_runs((resolved[1:, :3] != resolved[:-1, :3]).any(axis=1))

    is_disputed = resolved[starts, 3] != resolved[ends - 1, 3]
    for start, end in zip(starts[is_disputed].tolist(), ends[is_disputed].tolist(), strict=True):
        truths = {(subject, relation, target): holds for subject, relation, target, holds in stored[start:end].tolist()}
        resolved[start, 3] = truths[aliases.choose(truths, aliases.overrides)]
    return np.concatenate([rows[~has_merged_name], resolved[starts]])


def merged_declarations(declared: Declared, aliases: Aliases) -> Declared:
    """Each relation's declared kinds under its kept name, from the first of its names that declares any."""
    merged = {}
    for kept in dict.fromkeys(aliases.names(relation)[0] for relation in declared):
        merged[kept] = next(declared[name] for name in aliases.names(kept) if name in declared)
    return merged


def merged_entities(entities: Entities, aliases: Aliases) -> Entities:
    """The entities with the cells of every alias moved to its kept name, which may be in another block."""
    rewritten: dict[int, pa.RecordBatch] = {}  # by block, at first without the cells of merged names
    moved_cells = []
    moved_owners = []
    for number, block in entities.blocks.items():
        if aliases.are_merged(block.ids).any():
            cells = blocks.from_bytes(block.data)
            owners = blocks.ids(number, cells)
            is_moved = aliases.are_merged(owners)
            rewritten[number] = cells.filter(~is_moved)
            moved_cells.append(cells.filter(is_moved))
            moved_owners.append(owners[is_moved])
    if not moved_cells:
        return entities

    kept_names, chosen = _choose_cells(np.concatenate(moved_owners), pa.concat_batches(moved_cells), aliases)
    target_blocks = kept_names >> blocks.BITS
    for number in np.unique(target_blocks).tolist():
        if number not in rewritten:  # the kept name has no cells of its own
            target = entities.blocks.get(number)
            rewritten[number] = blocks.EMPTY if target is None else blocks.from_bytes(target.data)
        start, end = target_blocks.searchsorted([number, number + 1])
        rewritten[number] = pa.concat_batches([rewritten[number], chosen.slice(start, end - start)]).sort_by("slot")
    return entities.after(((number, blocks.to_bytes(cells)) for number, cells in rewritten.items()), {})


def _choose_cells(owners: Ids, cells: pa.RecordBatch, aliases: Aliases) -> tuple[Ids, pa.RecordBatch]:
    """One cell for each field of each merged entity: the kept names, ascending, and the cells in their new slots."""
    fields = blocks.fields(cells)
    kept_names = aliases.kept(owners)
    targets = kept_names << _FIELD_BITS | fields

    # Sorting puts the variants of a cell into one run, in order of precedence. So the first of a run counts...
    order = np.lexsort((aliases.ranks(owners), targets))
    targets = targets[order]
    starts, ends = _find_runs(targets[1:] != targets[:-1])
    chosen = order[starts]

    # ...unless a merge took another, or a later write overrode it.
    exceptions = [*aliases.taken, *filter(is_cell, aliases.overrides)]
    overridden = [aliases.names(key[0])[0] << _FIELD_BITS | cell_field(key) for key in exceptions]
    for run in np.flatnonzero(np.isin(targets[starts], overridden)).tolist():
        rows = order[starts[run] : ends[run]].tolist()
        row_of = {cell_key(owners.item(row), fields.item(row)): row for row in rows}
        chosen[run] = row_of[aliases.choose(row_of, aliases.overrides)]

    slots = pa.array(blocks.slots(fields[chosen], kept_names[chosen]))
    return kept_names[chosen], cells.take(chosen).drop_columns("slot").append_column("slot", slots)


def _find_runs(differs_from_next: Mask) -> tuple[Ids, Ids]:
    """The start and the exclusive end of each run of equal items."""
    breaks = np.flatnonzero(differs_from_next) + 1
    return np.append(0, breaks), np.append(breaks, len(differs_from_next) + 1)
