"""A graph's labels, types and attributes at one revision, in memory. Ids here are the store's."""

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
_MOST_WORDS = 8  # of a search
_BYTES_PER_LABEL = 250  # as a string in a dict, and folded for searching


class Description(NamedTuple):
    label: str | None
    type: str | None
    attributes: dict[str, Value]


class Block:
    """Shared by every snapshot until a write changes it. Attributes stay compressed until they are asked for."""

    def __init__(self, number: int, data: bytes) -> None:
        cells = blocks.from_bytes(data)
        self.number, self.data = number, data
        self.head = cells.filter(blocks.fields(cells) < blocks.FIRST_ATTRIBUTE)
        self.ids = blocks.ids(number, blocks.of_field(self.head, blocks.EXISTS))
        self.bytes: int = len(data) + cells.nbytes + len(blocks.of_field(self.head, blocks.LABEL)) * _BYTES_PER_LABEL

    @cached_property
    def labels(self) -> dict[int, str]:
        return self._texts(blocks.LABEL)

    @cached_property
    def folded_labels(self) -> dict[int, str]:
        return {number: fold(label) for number, label in self.labels.items()}

    @cached_property
    def types(self) -> dict[int, str]:
        return self._texts(blocks.TYPE)

    def _texts(self, field: int) -> dict[int, str]:
        cells = blocks.of_field(self.head, field)
        return dict(zip(blocks.ids(self.number, cells).tolist(), cells["text"].to_pylist(), strict=True))


class Entities:
    """Never changed once made. A write of facts alone keeps the same object, with all that it has worked out."""

    def __init__(self, held: Mapping[int, Block], defined: Defined) -> None:
        self.blocks = held
        self.defined = defined

    def after(self, written: Iterable[tuple[int, bytes]], defined: Defined) -> "Entities":
        changed = {number: Block(number, data) for number, data in written}
        if not changed and not defined:
            return self
        held = sorted({**self.blocks, **changed}.items())
        return Entities({number: block for number, block in held if len(block.ids)}, {**self.defined, **defined})

    @cached_property
    def bytes(self) -> int:
        return sum(block.bytes for block in self.blocks.values())

    @cached_property
    def ids(self) -> Ids:
        """Those that have been written as entities, in order. They need no fact to exist."""
        return np.concatenate([_NO_IDS, *(block.ids for block in self.blocks.values())])

    def label(self, number: int) -> str | None:
        block = self.blocks.get(number >> blocks.BITS)
        return None if block is None else block.labels.get(number)

    def folded_labels(self) -> Iterator[tuple[int, str]]:
        return chain.from_iterable(block.folded_labels.items() for block in self.blocks.values())

    def labelled(self, text: str, *, in_part: bool = False) -> list[int]:
        """Those whose label is this text, or holds it, whatever the case and accents."""
        wanted = fold(text.strip())
        return [number for number, label in self.folded_labels() if (wanted in label if in_part else wanted == label)]

    def mentioning(self, text: str) -> list[int]:
        """Those with a text attribute that holds each of these words, whatever the case and accents."""
        wanted = fold(text).split()[:_MOST_WORDS]
        texts = (column for column in self.columns.values() if column.kind == "text" and wanted)
        return [n for column in texts for n in reduce(np.intersect1d, map(column.mentioning, wanted)).tolist()]

    def type(self, number: int) -> str | None:
        block = self.blocks.get(number >> blocks.BITS)
        return None if block is None else block.types.get(number)

    def attributes(self, number: int) -> dict[str, Value]:
        """One entity's, as they were given, by name."""
        if (block := self.blocks.get(number >> blocks.BITS)) is None:
            return {}
        cells = blocks.from_bytes(block.data)
        return self._named(block, cells.filter(blocks.ids(block.number, cells) == number)).get(number, {})

    def described(self) -> Iterator[tuple[int, Description]]:
        """Every entity of ``ids``, with only a block of them in memory at a time."""
        for block in self.blocks.values():
            named = self._named(block, blocks.from_bytes(block.data))
            for number in block.ids.tolist():
                yield number, Description(block.labels.get(number), block.types.get(number), named.get(number, {}))

    def _named(self, block: Block, cells: pa.RecordBatch) -> dict[int, dict[str, Value]]:
        cells = cells.filter(blocks.fields(cells) >= blocks.FIRST_ATTRIBUTE)
        named: dict[int, dict[str, Value]] = defaultdict(dict)
        owners, fields = blocks.ids(block.number, cells).tolist(), blocks.fields(cells).tolist()
        for number, field, value in zip(owners, fields, arrays.decode(cells), strict=True):
            named[number][self._attribute_names[field]] = value
        return named

    @cached_property
    def _attribute_names(self) -> dict[int, str]:
        return {field: name for name, (field, _) in self.defined.items()}

    @cached_property
    def columns(self) -> dict[str, StoredColumn]:
        """The attributes that have a value or a declared kind, in the order in which they were first written."""
        parts: dict[int, list[tuple[int, pa.RecordBatch]]] = defaultdict(list)
        for number, block in self.blocks.items():
            cells = blocks.from_bytes(block.data)
            for field in np.unique(blocks.fields(cells)).tolist():
                parts[field].append((number, blocks.of_field(cells, field)))
        return {
            name: StoredColumn(name, declared, *_joined(parts[field]))
            for name, (field, declared) in sorted(self.defined.items(), key=lambda item: item[1][0])
            if declared or parts[field]
        }

    @cached_property
    def _typed(self) -> tuple[Ids, Ids, tuple[str, ...]]:
        ids, values = _joined([(n, blocks.of_field(block.head, blocks.TYPE)) for n, block in self.blocks.items()])
        return ids, *levels(values)

    @property
    def type_names(self) -> tuple[str, ...]:
        return self._typed[2]

    @cached_property
    def _type_codes(self) -> Ids:
        ids, codes, _ = self._typed
        by_id = np.full(ids.max(initial=0) + 2, NO_TYPE)  # the last one answers for every later id
        by_id[ids] = codes
        return by_id

    def of_type(self, type_name: str) -> Ids:
        ids, codes, names = self._typed
        return ids[codes == names.index(type_name)] if type_name in names else _NO_IDS

    def have_type(self, ids: Ids, type_name: str) -> Mask:
        if type_name not in self.type_names:
            return np.zeros(len(ids), dtype=bool)
        matches: Mask = self._type_codes.take(ids, mode="clip") == self.type_names.index(type_name)
        return matches

    def dataset(self, ids: Ids) -> Attributes:
        """What a model learns from, where its entities are these, in this order."""
        if not self.blocks:
            return Attributes()
        positions = np.full(max(ids.max(initial=0), self.ids[-1]) + 1, -1)
        positions[ids] = np.arange(len(ids))
        columns = (self.columns[name].numbered(positions) for name in sorted(self.columns))
        types = self._type_codes.take(ids, mode="clip") if self.type_names else _NO_IDS
        return Attributes(tuple(column for column in columns if len(column.entities)), self.type_names, types)


def _joined(parts: list[tuple[int, pa.RecordBatch]]) -> tuple[Ids, pa.Table]:
    ids = np.concatenate([_NO_IDS, *(blocks.ids(number, cells) for number, cells in parts)])
    return ids, pa.Table.from_batches([cells for _, cells in parts], blocks.SCHEMA)


NO_ENTITIES = Entities({}, {})
