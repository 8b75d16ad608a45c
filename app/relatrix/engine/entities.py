"""A graph's labels, types and attributes at one revision, in memory.

Ids here are the store's. The values are kept in compressed *blocks*, each for a range of ids. A block holds *cells*:
one for each value of an entity, under the number of its *field*, which is the label, the type or an attribute.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property, reduce
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from relatrix.engine.columns import StoredColumn, levels
from relatrix.schemas.entities import AttributeKind, Value
from relatrix.values import arrays, blocks
from relatrix.values.folding import fold
from relatrix_models.data import NO_TYPE, Attributes, Ids, Mask

Defined = Mapping[str, tuple[int, AttributeKind | None]]  # each attribute's field in the blocks, and declared kind

_NO_IDS = np.empty(0, dtype=np.int64)
_MOST_WORDS = 8  # of a search, since each takes a pass over every text
_BYTES_PER_LABEL = 250  # as a string in a dict, and folded for searching


class Description(NamedTuple):
    label: str | None
    type: str | None
    attributes: dict[str, Value]


class _Types(NamedTuple):
    """The entities that have a type."""

    ids: Ids
    codes: Ids  # for each of them, its type's position in ``names``
    names: tuple[str, ...]


class Block:
    """Shared by every snapshot until a write changes it. Attributes stay compressed until they are asked for."""

    def __init__(self, number: int, data: bytes) -> None:
        cells = blocks.from_bytes(data)
        self.number = number
        self.data = data
        self.head = cells.filter(blocks.fields(cells) < blocks.FIRST_ATTRIBUTE)  # every cell but the attributes
        self.ids = blocks.ids(number, blocks.of_field(self.head, blocks.EXISTS))
        label_count = len(blocks.of_field(self.head, blocks.LABEL))
        self.bytes: int = len(data) + cells.nbytes + label_count * _BYTES_PER_LABEL

    @cached_property
    def labels(self) -> dict[int, str]:
        return self._texts_by_id(blocks.LABEL)

    @cached_property
    def folded_labels(self) -> dict[int, str]:
        """The labels without case or accents."""
        return {number: fold(label) for number, label in self.labels.items()}

    @cached_property
    def types(self) -> dict[int, str]:
        return self._texts_by_id(blocks.TYPE)

    def _texts_by_id(self, field: int) -> dict[int, str]:
        cells = blocks.of_field(self.head, field)
        ids = blocks.ids(self.number, cells).tolist()
        return dict(zip(ids, cells["text"].to_pylist(), strict=True))


class Entities:
    """Never changed once made. A write of facts alone keeps the same object, with all that it has worked out."""

    def __init__(self, held: Mapping[int, Block], defined: Defined) -> None:
        self.blocks = held  # by number, ascending
        self.defined = defined

    def after(self, written: Iterable[tuple[int, bytes]], defined: Defined) -> "Entities":
        """The entities that follow some writes, given the blocks that changed and the attributes newly defined."""
        changed = {number: Block(number, data) for number, data in written}
        if not changed and not defined:
            return self
        in_order = sorted({**self.blocks, **changed}.items())
        not_empty = {number: block for number, block in in_order if len(block.ids)}
        return Entities(not_empty, {**self.defined, **defined})

    @cached_property
    def bytes(self) -> int:
        """About how much memory they take."""
        return sum(block.bytes for block in self.blocks.values())

    @cached_property
    def ids(self) -> Ids:
        """Those that have been written as entities, in order. They need no fact to exist."""
        return np.concatenate([_NO_IDS, *(block.ids for block in self.blocks.values())])

    def _block_of(self, number: int) -> Block | None:
        return self.blocks.get(number >> blocks.BITS)

    def label(self, number: int) -> str | None:
        block = self._block_of(number)
        return None if block is None else block.labels.get(number)

    def folded_labels(self) -> Iterator[tuple[int, str]]:
        """Each labelled entity's id, with its label without case or accents."""
        return chain.from_iterable(block.folded_labels.items() for block in self.blocks.values())

    def labelled(self, text: str, *, in_part: bool = False) -> list[int]:
        """Those whose label is this text, or with ``in_part`` holds it, whatever the case and accents."""
        wanted = fold(text.strip())
        if in_part:
            return [number for number, label in self.folded_labels() if wanted in label]
        return [number for number, label in self.folded_labels() if wanted == label]

    def mentioning(self, text: str) -> list[int]:
        """Those with a text attribute that holds each of these words, whatever the case and accents."""
        words = fold(text).split()[:_MOST_WORDS]
        found: list[int] = []
        for column in self.columns.values():
            if words and column.kind == "text":
                found += reduce(np.intersect1d, map(column.mentioning, words)).tolist()
        return found

    def type(self, number: int) -> str | None:
        block = self._block_of(number)
        return None if block is None else block.types.get(number)

    def attributes(self, number: int) -> dict[str, Value]:
        """One entity's attributes by name, with the values as they were given."""
        block = self._block_of(number)
        if block is None:
            return {}
        cells = blocks.from_bytes(block.data)
        own_cells = cells.filter(blocks.ids(block.number, cells) == number)
        return self._attributes_by_id(block, own_cells).get(number, {})

    def described(self) -> Iterator[tuple[int, Description]]:
        """Every entity of ``ids``, with only a block of them in memory at a time."""
        for block in self.blocks.values():
            attributes = self._attributes_by_id(block, blocks.from_bytes(block.data))
            for number in block.ids.tolist():
                yield number, Description(block.labels.get(number), block.types.get(number), attributes.get(number, {}))

    def _attributes_by_id(self, block: Block, cells: pa.RecordBatch) -> dict[int, dict[str, Value]]:
        cells = cells.filter(blocks.fields(cells) >= blocks.FIRST_ATTRIBUTE)
        owners = blocks.ids(block.number, cells).tolist()
        fields = blocks.fields(cells).tolist()
        attributes: dict[int, dict[str, Value]] = defaultdict(dict)
        for number, field, value in zip(owners, fields, arrays.decode(cells), strict=True):
            attributes[number][self._attribute_names[field]] = value
        return attributes

    @cached_property
    def _attribute_names(self) -> dict[int, str]:
        """By field."""
        return {field: name for name, (field, _) in self.defined.items()}

    @cached_property
    def columns(self) -> dict[str, StoredColumn]:
        """The attributes that have a value or a declared kind, in the order in which they were first written."""
        parts_by_field: dict[int, list[tuple[int, pa.RecordBatch]]] = defaultdict(list)
        for number, block in self.blocks.items():
            cells = blocks.from_bytes(block.data)
            for field in np.unique(blocks.fields(cells)).tolist():
                parts_by_field[field].append((number, blocks.of_field(cells, field)))

        columns = {}
        for field, name in sorted(self._attribute_names.items()):
            _, declared_kind = self.defined[name]
            if declared_kind or parts_by_field[field]:
                columns[name] = StoredColumn(name, declared_kind, *_join_parts(parts_by_field[field]))
        return columns

    @cached_property
    def _types(self) -> _Types:
        parts = [(number, blocks.of_field(block.head, blocks.TYPE)) for number, block in self.blocks.items()]
        ids, values = _join_parts(parts)
        return _Types(ids, *levels(values))

    @property
    def type_names(self) -> tuple[str, ...]:
        """Every type that some entity has, sorted."""
        return self._types.names

    @cached_property
    def _type_codes(self) -> Ids:
        """By id. Look-ups clip, so one spare place at the end answers for every higher id."""
        codes = np.full(self._types.ids.max(initial=0) + 2, NO_TYPE)
        codes[self._types.ids] = self._types.codes
        return codes

    def of_type(self, type_name: str) -> Ids:
        """The ids of a type's entities, ascending."""
        ids, codes, names = self._types
        return ids[codes == names.index(type_name)] if type_name in names else _NO_IDS

    def have_type(self, ids: Ids, type_name: str) -> Mask:
        """Whether each of these entities is of the type."""
        if type_name not in self.type_names:
            return np.zeros(len(ids), dtype=bool)
        matches: Mask = self._type_codes.take(ids, mode="clip") == self.type_names.index(type_name)
        return matches

    def dataset(self, ids: Ids) -> Attributes:
        """The types and attributes that a model learns from, where its entities are these, in this order."""
        if not self.blocks:
            return Attributes()
        highest_id = max(ids.max(initial=0), self.ids[-1])
        positions = np.full(highest_id + 1, -1)
        positions[ids] = np.arange(len(ids))
        columns = (self.columns[name].numbered(positions) for name in sorted(self.columns))
        with_values = tuple(column for column in columns if len(column.entities))
        types = self._type_codes.take(ids, mode="clip") if self.type_names else _NO_IDS
        return Attributes(with_values, self.type_names, types)


def _join_parts(parts: list[tuple[int, pa.RecordBatch]]) -> tuple[Ids, pa.Table]:
    """One field's cells from several blocks, each given with its number, as the owners' ids and the values."""
    ids = np.concatenate([_NO_IDS, *(blocks.ids(number, cells) for number, cells in parts)])
    return ids, pa.Table.from_batches([cells for _, cells in parts], blocks.SCHEMA)


NO_ENTITIES = Entities({}, {})
