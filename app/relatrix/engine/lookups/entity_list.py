"""A graph's entities as a list to look rows up in, kept up to date by reading only what has changed.

An entity's row has its kept id, and the labels and values of all its names. An attribute's field is that of its cells.
"""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.engine.entities import NO_ENTITIES, Block, Entities
from relatrix.engine.snapshot import Snapshot
from relatrix.values import arrays, blocks
from relatrix_models.data import Ids
from relatrix_models.matching.lookup import LABEL, Cells, StoredList

KEY = blocks.FIRST_ATTRIBUTE - 1  # the field of a table's key; no attribute has this number

_NO_ROW = -1
_SIGN_OF_A_KEY = re.compile(r"\d|://")


class KeyedTable(NamedTuple):
    """A table whose keys are compared. They are its entities' names, less the prefix."""

    type: str
    prefix: str


@dataclass(frozen=True, eq=False)
class EntityList:
    """Starts empty, and is never changed once made."""

    types: tuple[str, ...]  # of its entities; none for all
    keyed_tables: tuple[KeyedTable, ...]
    revision: int = -1
    stored: StoredList = field(default_factory=StoredList)
    entities: Entities = NO_ENTITIES  # as they were read, with no merges applied
    rows: Ids = field(default_factory=lambda: np.empty(0, dtype=np.int64))  # by id: the row that a name belongs to

    @property
    def bytes(self) -> int:
        return self.stored.index.nbytes + self.rows.nbytes

    def at(self, snapshot: Snapshot) -> "EntityList":
        """The list at a later revision."""
        entities = snapshot.unmerged.entities
        rows = self._rows_of_names(snapshot)
        old_rows = np.pad(self.rows, (0, len(rows) - len(self.rows)), constant_values=_NO_ROW)
        is_changed = rows != old_rows
        for number, old in self.entities.blocks.items():
            is_changed[_changed_ids(old, entities.blocks.get(number))] = True
        for number in entities.blocks.keys() - self.entities.blocks.keys():
            is_changed[entities.blocks[number].ids] = True

        changed_rows = np.setdiff1d(np.concatenate([rows[is_changed], old_rows[is_changed]]), _NO_ROW)
        stored = self.stored
        if len(changed_rows):
            names = np.flatnonzero(np.isin(rows, changed_rows))
            stored = stored.updated(changed_rows, _read_cells(snapshot, names, rows, self.keyed_tables))
        return replace(self, revision=snapshot.revision, stored=stored, entities=entities, rows=rows)

    def _rows_of_names(self, snapshot: Snapshot) -> Ids:
        kept = snapshot.aliases.kept(np.arange(len(snapshot.names)))
        if not self.types:
            return np.where(snapshot.kinds.is_entity[kept], kept, _NO_ROW)
        has_type = np.any([snapshot.entities.have_type(kept, name) for name in self.types], axis=0)
        return np.where(has_type, kept, _NO_ROW)


def to_cells(rows: Ids, fields: Ids, values: pa.RecordBatch) -> Cells:
    """``values`` are encoded as ``relatrix.values.arrays`` does, and come back so in the evidence."""
    return Cells.read(rows, fields, arrays.as_text(values).combine_chunks(), values.to_struct_array())


def _changed_ids(old: Block, new: Block | None) -> Ids:
    if new is None:
        return old.ids
    if new.data == old.data:
        return old.ids[:0]
    both = blocks.from_bytes(old.data), blocks.from_bytes(new.data)
    slots = np.union1d(*(cells["slot"].to_numpy() for cells in both))
    before, after = (blocks.values_at(cells, slots) for cells in both)
    differs = [pc.not_equal(before[part], after[part]).to_numpy(zero_copy_only=False) for part in arrays.SCHEMA.names]
    return blocks.ids(old.number, after)[np.any(differs, axis=0)]


def _read_cells(snapshot: Snapshot, names: Ids, rows: Ids, keyed_tables: tuple[KeyedTable, ...]) -> Cells:
    """The labels, keys and attributes of these names. A name is a label too, unless it has one and looks like a key."""
    held = snapshot.unmerged.entities.blocks
    is_wanted = np.zeros(len(rows), dtype=bool)
    is_wanted[names] = True
    owners = [names[:0]]
    parts = [blocks.EMPTY]
    for number in np.unique(blocks.block_of(names)).tolist():
        if number in held:
            cells = blocks.from_bytes(held[number].data)
            ids = blocks.ids(number, cells)
            is_read = is_wanted[ids] & ~np.isin(blocks.fields(cells), [blocks.EXISTS, blocks.TYPE])
            owners.append(ids[is_read])
            parts.append(cells.filter(is_read))
    ids = np.concatenate(owners)
    cells = pa.concat_batches(parts)
    is_label = blocks.fields(cells) == blocks.LABEL

    has_label = np.isin(names, ids[is_label]).tolist()
    as_labels = {
        name: snapshot.names[name]
        for name, is_labelled in zip(names.tolist(), has_label, strict=True)
        if not (is_labelled and _SIGN_OF_A_KEY.search(snapshot.names[name]))
    }
    keys = {
        name: snapshot.names[name].removeprefix(table.prefix)
        for table in keyed_tables
        for name in names[snapshot.unmerged.entities.have_type(names, table.type)].tolist()
    }
    ids = np.concatenate([ids, np.fromiter(as_labels, np.int64), np.fromiter(keys, np.int64)])
    fields = np.where(is_label, LABEL, blocks.fields(cells))
    fields = np.concatenate([fields, np.full(len(as_labels), LABEL), np.full(len(keys), KEY)])
    values = pa.concat_batches([cells.drop_columns("slot"), arrays.encode([*as_labels.values(), *keys.values()])])
    return to_cells(rows[ids], fields, values)
