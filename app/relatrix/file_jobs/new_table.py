"""A table that a job makes, such as its list of changes, ready to become a file or a frame."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.file_jobs.copies import arrow
from relatrix.file_jobs.frames import library_of
from relatrix.file_jobs.output_columns import as_saved
from relatrix.file_jobs.sheets import FRAME, Sheet, SheetColumn, Source
from relatrix.ingest.problems import bad_option, shown
from relatrix.ingest.writing.columns import OutputColumn
from relatrix.ingest.writing.tables import FORMATS, table_to_bytes


@dataclass(frozen=True, eq=False)
class CopiedColumn:
    """Some rows of one of the user's own columns."""

    name: str
    source: Source
    sheet: Sheet
    column: SheetColumn
    rows: NDArray[np.int64]

    def to_output(self) -> OutputColumn:
        output = as_saved(self.column, is_key=self.column.name == self.sheet.table.key).take(self.rows)
        array = output.array
        if self.source.format == "parquet":
            array = arrow.take(self.source.parquet_table.column(self.column.place), self.rows)
        return replace(output, name=self.name, array=array)


ResultColumn = OutputColumn | CopiedColumn


class NewTable:
    def __init__(
        self,
        make_columns: Callable[[], Sequence[ResultColumn]],
        like: Any = None,
        index_rows: NDArray[np.int64] | None = None,
    ) -> None:
        """The columns are made when they are first needed.

        As a frame, the table is of the library of the frame `like`, and has the labels of its `index_rows`.
        """
        self._make_columns = make_columns
        self._like = like
        self._index_rows = index_rows

    @cached_property
    def _columns(self) -> Sequence[ResultColumn]:
        return self._make_columns()

    def output_columns(self) -> list[OutputColumn]:
        return [column.to_output() if isinstance(column, CopiedColumn) else column for column in self._columns]

    def write(self, ending: str, title: str) -> bytes:
        return table_to_bytes(self.output_columns(), format_of(ending), title)

    def to_frame(self) -> Any:
        library = library_of(self._like)
        has_index = self._like is not None and self._index_rows is not None
        own_columns: dict[Source, dict[str, Any]] = {}
        columns = {}
        for column in self._columns:
            if isinstance(column, OutputColumn):
                columns[column.name] = column.array
                continue
            source = column.source
            if source.format != FRAME or type(library_of(source.frame)) is not type(library):
                columns[column.name] = column.to_output().array
                continue
            if source not in own_columns:
                own_columns[source] = library.columns(source.frame)
            own = own_columns[source].get((column.sheet.stated_names or [])[column.column.place])
            if own is not None:
                columns[column.name] = library.take(own, column.rows)
            elif not has_index:  # it is the frame's index
                columns[column.name] = column.to_output().array
        if self._like is None or self._index_rows is None:
            return library.build(columns)
        return library.build(columns, library.index(self._like, self._index_rows))


def format_of(ending: str) -> str:
    """The format of a new table, from the ending of its file's name. With none, it is CSV."""
    format_ = {"": "csv", "txt": "csv", "ndjson": "jsonl"}.get(ending, ending)
    if format_ not in FORMATS:
        choices = ", ".join(FORMATS)
        raise bad_option(f"Cannot write {shown('.' + ending)}. End the new file's name in one of {choices}.")
    return format_


def own_columns(source: Source, sheet: Sheet, rows: NDArray[np.int64], prefix: str = "") -> list[CopiedColumn]:
    """These rows of every column of a sheet."""
    columns = sheet.columns.values()
    return [CopiedColumn(prefix + column.heading, source, sheet, column, rows) for column in columns]


def row_numbers(name: str, source: Source, sheet: Sheet, rows: NDArray[np.int64]) -> OutputColumn:
    """A file's lines, or a frame's positions from 0."""
    return OutputColumn.from_values(name, rows if source.format == FRAME else sheet.lines[rows], pa.int64())


def unused_name(name: str, sheet: Sheet) -> str:
    """With underscores after it, until it is none of the sheet's own."""
    taken = {column.heading.casefold() for column in sheet.columns.values()}
    while name in taken:
        name += "_"
    return name
