"""A table's rows in a temporary file, since a column's kind is known only after its last cell."""

import os
from collections.abc import Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.ingest.tables.survey import Cells, Survey


class Rows(NamedTuple):
    numbers: NDArray[np.int64]  # from 1, counting the table's rows alone
    lines: NDArray[np.int64]
    batch: pa.RecordBatch

    def cells(self, place: int) -> Cells:
        typed = self.batch.column(2 * place + 2)
        return Cells(self.lines, self.batch.column(2 * place + 1), typed if typed.true_count else None)


class Spool:
    """Several may share a file."""

    def __init__(self, file: BinaryIO, width: int) -> None:
        self.surveys = [Survey() for _ in range(width)]
        self._file = file
        self._schema = pa.schema([("", pa.int64()), *[("", pa.string()), ("", pa.bool_())] * width])
        self._extents: list[tuple[int, int]] = []
        self._added = 0
        self._dropped: set[int] = set()

    def __len__(self) -> int:
        return self._added - len(self._dropped)

    def add(self, columns: Sequence[Cells]) -> None:
        lines = columns[0].lines
        if not len(lines):
            return
        arrays, untyped = [pa.array(lines)], pa.repeat(False, len(lines))
        for survey, cells in zip(self.surveys, columns, strict=True):
            survey.add(cells)
            arrays += [cells.texts, untyped if cells.typed is None else cells.typed]
        offset = self._file.seek(0, os.SEEK_END)
        self._extents.append((offset, self._file.write(pa.record_batch(arrays, schema=self._schema).serialize())))
        self._added += len(lines)

    def drop(self, number: int) -> bool:
        """Leaves a row out from the next reading on, and says whether it was still there."""
        present = number not in self._dropped
        self._dropped.add(number)
        return present

    def __iter__(self) -> Iterator[Rows]:
        dropped, last = np.sort(np.fromiter(self._dropped, np.int64)), 0
        for offset, size in self._extents:
            self._file.seek(offset)
            batch = pa.ipc.read_record_batch(self._file.read(size), self._schema)
            numbers = np.arange(last + 1, last + 1 + len(batch))
            last += len(batch)
            if len(gone := dropped[slice(*np.searchsorted(dropped, [numbers[0], last + 1]))]):
                kept = ~np.isin(numbers, gone)
                numbers, batch = numbers[kept], batch.filter(kept)
            if len(batch):
                yield Rows(numbers, batch.column(0).to_numpy(), batch)
