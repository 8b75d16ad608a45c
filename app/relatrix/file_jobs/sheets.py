"""A file or a frame once it is read: its tables as the learners take them, and where each cell came from."""

import codecs
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.problems import bad_option, listed
from relatrix.ingest.tables.spelling import Spelling
from relatrix.ingest.tables.survey import Cells
from relatrix.schemas.common import Notice
from relatrix.schemas.file_jobs import RowName
from relatrix.values import arrays, kinds
from relatrix_models.data import Column, Table

FRAME = "frame"  # the format of a source that is no file
_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True, eq=False)
class SheetColumn:
    name: str  # as options and the learners know it
    heading: str  # as results show it
    place: int  # among the source's columns, from 0
    spelling: Spelling
    cells: Cells
    untrimmed: pa.Array | None = None  # when read for cleaning: each cell that has spaces around it, and otherwise null

    @cached_property
    def is_typed(self) -> bool:
        """Whether the source holds most of its cells as numbers, dates or truth values, and not as text."""
        typed = self.cells.typed
        return typed is not None and 2 * typed.true_count > self.spelling.filled(self.cells).is_valid().true_count

    def to_column(self) -> Column:
        """For the learners. A stray text among numbers or dates has no value, but is there as it was written."""
        kind = self.spelling.kind
        values = self.spelling.read(self.cells)
        if kind in ("number", "date"):
            return Column(self.name, kind, kinds.measures(arrays.encode(values), kind), written=self.cells.texts)
        texts = pc.if_else(values.is_valid(), self.cells.texts, None)
        return replace(Column.from_texts(self.name, texts, kind), written=self.cells.texts)


@dataclass(frozen=True, eq=False)
class Sheet:
    """One table of a source. In a text or a workbook, titles, remarks, totals and empty lines are not its rows."""

    name: str  # in the workbook, and empty in any other format
    table: Table  # without the columns that are to be ignored
    columns: dict[str, SheetColumn]  # all of them, in order
    lines: NDArray[np.int64]  # from 1: each row's line in a text, or its number in any other source
    delimiter: str | None = None
    stated_names: list[str] | None = None  # each column's name as a frame or a JSON object has it
    label_parts: tuple[str, ...] = ()  # the columns that make a row's label, such as a first and a last name

    @property
    def keys(self) -> pa.Array | None:
        return None if self.table.key is None else self.table[self.table.key].texts


@dataclass(frozen=True, eq=False)
class Source:
    name: str  # for messages
    format: str
    sheets: list[Sheet]
    warnings: list[Notice] = field(default_factory=list)
    skipped_rows: int = 0  # those that hold something but are in no table, such as totals
    frame: Any = None
    opaque_columns: frozenset[str] = frozenset()  # those of a frame that hold lists, objects or bytes
    path: Path | None = None
    content: bytes = b""  # of a file, unpacked if it came gzipped
    encoding: str | None = None
    quotes_wrap_cells: bool = True

    @property
    def ending(self) -> str:
        return ending_of(self.name)

    @property
    def only_sheet(self) -> Sheet:
        if len(self.sheets) > 1:
            names = listed([sheet.table.name for sheet in self.sheets])
            raise bad_option(f"{self.name} has several tables: {names}. Choose one with sheet=NAME.")
        return self.sheets[0]

    def name_of(self, sheet: Sheet) -> str | None:
        """None where there is only one table, which then needs no name."""
        return sheet.table.name if len(self.sheets) > 1 else None

    def row_name(self, sheet: Sheet, row: int) -> RowName:
        line = None if self.format == FRAME else int(sheet.lines[row])
        key = None if sheet.keys is None else sheet.keys[row].as_py()
        return RowName(sheet=self.name_of(sheet), row=row, line=line, key=key)

    @cached_property
    def parquet_table(self) -> pa.Table:
        import pyarrow.parquet as pq  # slow to load

        return pq.ParquetFile(pa.BufferReader(self.content)).read()

    @property
    def text(self) -> str:
        return self._decoded.removeprefix(_BYTE_ORDER_MARK)

    def encode(self, text: str) -> bytes:
        """Another text, in the bytes that this file would have for it."""
        mark = _BYTE_ORDER_MARK if self._decoded.startswith(_BYTE_ORDER_MARK) else ""
        return (mark + text).encode(self._codec)

    @cached_property
    def _decoded(self) -> str:
        return self.content.decode(self._codec)

    @property
    def _codec(self) -> str:
        """Python's plain `utf-16` reads either byte order, but writes only the machine's."""
        is_big_endian = self.content.startswith(codecs.BOM_UTF16_BE)
        return "utf-16-be" if is_big_endian else self.encoding or "utf-8"


def holds_cells(arrow_type: pa.DataType) -> bool:
    """False for lists, objects and bytes."""
    are_bytes = arrow_type in (pa.binary(), pa.large_binary(), pa.binary_view())
    return not (are_bytes or pa.types.is_fixed_size_binary(arrow_type) or pa.types.is_nested(arrow_type))


def ending_of(name: str) -> str:
    """Of a file's name, in lower case and without `.gz`."""
    return Path(name.lower().removesuffix(".gz")).suffix.removeprefix(".")
