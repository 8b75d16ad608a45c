"""A table's rows in a temporary file, since a column's kind is known only after its last cell."""

import os
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.ingest.tables.survey import Cells, Survey


class Rows(NamedTuple):
    """Some rows of a spool."""

    numbers: NDArray[np.int64]  # from 1, counting the table's rows alone
    lines: NDArray[np.int64]
    batch: pa.RecordBatch  # the lines, and then for each column its texts and which of them the file typed

    def cells(self, place: int) -> Cells:
        """The cells of the column at this place."""
        texts = self.batch.column(2 * place + 1)
        typed = self.batch.column(2 * place + 2)
        return Cells(self.lines, texts, typed if typed.true_count else None)


class Spool:
    """A table's rows on disk, which can be iterated over as often as wanted. Several spools may share a file.

    Each column is profiled as its rows are added.
    """

    def __init__(self, file: BinaryIO, width: int) -> None:
        self.surveys = [Survey() for _ in range(width)]
        self._file = file
        self._schema = pa.schema([("", pa.int64()), *[("", pa.string()), ("", pa.bool_())] * width])
        self._extents: list[tuple[int, int]] = []  # each batch's offset and size in the file
        self._added = 0
        self._dropped: set[int] = set()

    def __len__(self) -> int:
        return self._added - len(self._dropped)

    def add(self, columns: Sequence[Cells]) -> None:
        """Appends some rows, given as each column's cells."""
        lines = columns[0].lines
        if not len(lines):
            return
        arrays = [pa.array(lines)]
        untyped = pa.repeat(False, len(lines))
        for survey, cells in zip(self.surveys, columns, strict=True):
            survey.add(cells)
            arrays += [cells.texts, untyped if cells.typed is None else cells.typed]
        offset = self._file.seek(0, os.SEEK_END)
        size = self._file.write(pa.record_batch(arrays, schema=self._schema).serialize())
        self._extents.append((offset, size))
        self._added += len(lines)

    def drop(self, number: int) -> bool:
        """Leaves a row out from the next reading on, and says whether it was still there. Others keep their numbers."""
        was_present = number not in self._dropped
        self._dropped.add(number)
        return was_present

    def without(self, numbers: Sequence[int]) -> "Spool":
        """A new spool of the other rows, numbered and surveyed as if these had never been there."""
        width = len(self.surveys)
        spool = Spool(self._file, width)
        for rows in self:
            kept = pa.array(~np.isin(rows.numbers, numbers))
            spool.add([rows.cells(place).where(kept) for place in range(width)])
        return spool

    def __iter__(self) -> Iterator[Rows]:
        dropped = np.sort(np.fromiter(self._dropped, np.int64))
        first = 1
        for offset, size in self._extents:
            self._file.seek(offset)
            batch = pa.ipc.read_record_batch(self._file.read(size), self._schema)
            numbers = np.arange(first, first + len(batch))
            start, end = np.searchsorted(dropped, [first, first + len(batch)])
            first += len(batch)
            if start < end:
                kept = ~np.isin(numbers, dropped[start:end])
                numbers = numbers[kept]
                batch = batch.filter(kept)
            if len(batch):
                yield Rows(numbers, batch.column(0).to_numpy(), batch)
