"""Writing entities' labels, types and attributes in bulk, a column at a time."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from sqlalchemy import Connection

from relatrix.schemas import limits
from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import AttributeKind
from relatrix.store import attributes as stored_attributes
from relatrix.store import blocks as stored_blocks
from relatrix.store import names
from relatrix.store.attributes import Attribute
from relatrix.store.database import Record
from relatrix.values import arrays, blocks, kinds
from relatrix.values.arrays import Given

Ids = NDArray[np.integer]
OnCells = Callable[[int, Ids, pa.RecordBatch], None]  # gets each field that is put, with its entities and values

_UNSEEN, _UNCHANGED, _UPDATED, _ADDED = range(4)
_LARGEST_BLOCK = 2**28  # well below what either database holds in one value
_FITTING = {"number": "a number such as 31 or 2.5", "date": "an ISO date such as 2024-03-31 or 2024-03-31T18:30:00"}


class Sparse(NamedTuple):
    """A column that only some rows of a chunk have."""

    rows: Ids
    values: Given


class Writer:
    """For one transaction, which holds the graph's lock and raises its revision if anything has ``changed``."""

    def __init__(self, connection: Connection, graph: Record, on_cells: OnCells | None = None) -> None:
        self.changed = False
        self._connection, self._graph, self._on_cells = connection, graph, on_cells
        self._attributes = stored_attributes.since(connection, graph.id, 0)
        self._outcomes = np.zeros(0, dtype=np.int8)  # by id, so that an entity in several chunks counts once

    @property
    def added(self) -> NDArray[np.intp]:
        """The entities that had no cells before, though they may have had facts."""
        return np.flatnonzero(self._outcomes == _ADDED)

    @property
    def updated(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._outcomes == _UPDATED)

    @property
    def unchanged(self) -> NDArray[np.intp]:
        return np.flatnonzero(self._outcomes == _UNCHANGED)

    def declared(self, attribute: str) -> AttributeKind | None:
        return self._attributes[attribute].declared if attribute in self._attributes else None

    def declare(self, declared: Mapping[str, AttributeKind | None], unchecked: Collection[str] = ()) -> None:
        """None leaves the kind to be inferred again. Stored values must fit, but for those ``unchecked``."""
        different = {name: kind for name, kind in declared.items() if kind != self.declared(name)}
        checked = self._attributes.keys() - unchecked
        strict = {name: kind for name, kind in different.items() if kind and kind in _FITTING and name in checked}
        for number, data in stored_blocks.since(self._connection, self._graph.id, 0) if strict else ():
            block = blocks.from_bytes(data)
            for name, kind in strict.items():
                cells = blocks.of_field(block, self._attributes[name].field)
                if len(bad := kinds.misfits(cells, kind)):
                    holder = self._holder(blocks.ids(number, cells), cells, bad[0])
                    detail = f"{name!r} cannot be declared a {kind}, because {holder}, which is not {_FITTING[kind]}."
                    raise Refusal(422, "kind_mismatch", f"{detail} Correct or clear such values first.")
        for name in different:
            self._define(name, declared[name])

    def put(
        self,
        ids: Ids,
        attributes: Mapping[str, Given | Sparse],
        *,
        labels: Given | Sparse | None = None,
        types: Given | Sparse | None = None,
        clear: bool = False,
    ) -> None:
        """Write one chunk. A null leaves what is stored, or with ``clear`` removes it. An id's last value wins."""
        if not len(ids):
            return
        parts = [(blocks.EXISTS, ids, arrays.encode(pa.repeat(True, len(ids))))]
        columns = [(blocks.LABEL, "label", labels), (blocks.TYPE, "type", types)]
        for field, name, column in (*columns, *((None, name, column) for name, column in attributes.items())):
            if column is None:
                continue
            rows, given = column if isinstance(column, Sparse) else (np.arange(len(ids)), column)
            values = arrays.encode(given)
            filled = values["form"].to_numpy() != arrays.NOTHING
            if not filled.any() and not (clear and (field or name in self._attributes)):
                continue
            if not clear and not filled.all():
                rows, values = rows[filled], values.filter(filled)
            if field:
                values = arrays.encode(pc.if_else(pc.not_equal(values["form"], 0), arrays.as_text(values), None))
            self.check_sizes(name, ids[rows], values, limits.NAME_BYTES if field else limits.VALUE_BYTES)
            if not field:
                self._check_kind(name, ids[rows], values)
            parts.append((field or self.field(name), ids[rows], values))
            if self._on_cells:
                self._on_cells(*parts[-1])
        self._merge(dict(blocks.by_block(parts)))

    def erase(self, ids: Ids, fields: Ids) -> None:
        """Clear one cell for each id."""
        self._merge(dict(blocks.by_block([(fields, ids, arrays.encode([None] * len(ids)))])))

    def remove(self, ids: Ids) -> None:
        self._clear(ids, blocks.EXISTS)

    def clear_attributes(self, ids: Ids) -> None:
        """Of entities that have just been ``put``."""
        cleared = self._clear(ids, blocks.FIRST_ATTRIBUTE)
        self._outcomes[cleared] = np.maximum(self._outcomes[cleared], _UPDATED)

    def _clear(self, ids: Ids, first_field: int) -> NDArray[np.int64]:
        """Remove the entities' cells from a field on, and return those that had any."""
        removed = [np.empty(0, dtype=np.int64)]
        numbers = np.unique(ids >> blocks.BITS).tolist()
        for number, data in stored_blocks.each(self._connection, self._graph.id, numbers):
            cells = blocks.from_bytes(data) if data else blocks.EMPTY
            owners = blocks.ids(number, cells)
            if (unwanted := np.isin(owners, ids) & (blocks.fields(cells) >= first_field)).any():
                removed.append(np.unique(owners[unwanted]))
                self._store(number, cells.filter(~unwanted))
        return np.concatenate(removed)

    def read_blocks(self, numbers: Sequence[int]) -> Iterator[pa.RecordBatch]:
        """The stored cells of each block."""
        for _, data in stored_blocks.each(self._connection, self._graph.id, numbers):
            yield blocks.from_bytes(data) if data else blocks.EMPTY

    def write_block(self, number: int, stored: pa.RecordBatch, cells: pa.RecordBatch) -> None:
        """Put cells over those that ``read_blocks`` gave. A blank clears the cell of that very name, and no alias's."""
        self._store(number, blocks.merged(stored, cells)[0])
        if self._on_cells:
            values = cells.filter(arrays.are_filled(cells) & (blocks.fields(cells) != blocks.EXISTS))
            for field in np.unique(blocks.fields(values)).tolist():
                own = blocks.of_field(values, field)
                self._on_cells(field, blocks.ids(number, own), own)

    def has_field(self, name: str) -> bool:
        return name in self._attributes

    def field(self, name: str) -> int:
        """An attribute's number in the blocks. A new attribute gets the next."""
        if name not in self._attributes:
            self._define(name, None)
        return self._attributes[name].field

    def _define(self, name: str, kind: AttributeKind | None) -> None:
        known = self._attributes.get(name)
        if known is None and len(self._attributes) >= limits.ATTRIBUTES:
            detail = f"A graph has at most {limits.ATTRIBUTES:,} attributes, and {name!r} would be one more."
            raise Refusal(422, "too_many_attributes", f"{detail} Store names that vary so much as facts.")
        self._attributes[name] = Attribute(
            known.field if known else blocks.FIRST_ATTRIBUTE + len(self._attributes), kind
        )
        stored_attributes.put(self._connection, self._graph, name, self._attributes[name])
        self.changed = True

    def check_sizes(self, name: str, ids: Ids, values: pa.RecordBatch, most_bytes: int = limits.VALUE_BYTES) -> None:
        if len(bad := np.flatnonzero(pc.binary_length(values["text"]).to_numpy() > most_bytes)):
            reason = f"is over the limit of {most_bytes:,} UTF-8 bytes. Shorten it"
            raise self._refusal("invalid_value", name, self._holder(ids, values, bad[0]), reason)
        if len(bad := np.flatnonzero(np.abs(values["number"].to_numpy()) > limits.LARGEST_VALUE)):
            reason = f"is over the limit of {limits.LARGEST_VALUE:g} in size. Leave it out"
            raise self._refusal("invalid_value", name, self._holder(ids, values, bad[0]), reason)

    def _check_kind(self, name: str, ids: Ids, values: pa.RecordBatch) -> None:
        kind = self.declared(name)
        if kind is not None and len(bad := kinds.misfits(values, kind)):
            reason = f"does not fit the declared kind, {kind}. Give {_FITTING[kind]}, or declare another kind"
            raise self._refusal("kind_mismatch", name, self._holder(ids, values, bad[0]), reason)

    @staticmethod
    def _refusal(code: str, name: str, holder: str, reason: str) -> Refusal:
        return Refusal(422, code, f"As {name!r}, {holder}, which {reason}.")

    def _holder(self, ids: Ids, values: pa.RecordBatch, place: int) -> str:
        (name,) = names.texts(self._connection, self._graph.id, [int(ids[place])]).values()
        shown = repr(arrays.decode(values.slice(place, 1))[0])
        return f"{name!r} has {shown if len(shown) <= 80 else shown[:80] + '…'}"

    def _merge(self, arriving: dict[int, pa.RecordBatch]) -> None:
        if (lacking := (max(arriving) + 1) * blocks.SIZE - len(self._outcomes)) > 0:
            self._outcomes = np.pad(self._outcomes, (0, lacking))
        for number, data in stored_blocks.each(self._connection, self._graph.id, list(arriving)):
            cells, changes = blocks.merged(blocks.from_bytes(data) if data else blocks.EMPTY, arriving[number])
            outcomes = np.zeros(blocks.SIZE, dtype=np.int8)
            outcomes[blocks.offsets(blocks.of_field(arriving[number], blocks.EXISTS))] = _UNCHANGED
            outcomes[blocks.offsets(changes)] = _UPDATED
            outcomes[blocks.offsets(blocks.of_field(changes, blocks.EXISTS))] = _ADDED
            so_far = self._outcomes[number * blocks.SIZE :][: blocks.SIZE]
            np.maximum(so_far, outcomes, out=so_far)
            if len(changes):
                self._store(number, cells)

    def _store(self, number: int, cells: pa.RecordBatch) -> None:
        if cells.nbytes > _LARGEST_BLOCK:
            detail = f"Entities' attributes may take {_LARGEST_BLOCK // blocks.SIZE:,} bytes each on average."
            raise Refusal(422, "invalid_value", f"{detail} These take more, so shorten their texts.")
        stored_blocks.put(self._connection, self._graph, number, blocks.to_bytes(cells))
        self.changed = True
