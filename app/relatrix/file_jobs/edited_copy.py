"""A source with some cells edited, ready to become a file or a frame."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import pyarrow as pa

from relatrix.file_jobs import reading
from relatrix.file_jobs.copies import arrow, json_lines
from relatrix.file_jobs.copies.delimited import edit_delimited
from relatrix.file_jobs.edits import Edit, edited_column
from relatrix.file_jobs.frames import library_of
from relatrix.file_jobs.new_table import format_of
from relatrix.file_jobs.output_columns import in_plain_form
from relatrix.file_jobs.sheets import FRAME, Sheet, Source
from relatrix.ingest.problems import bad_option, shown
from relatrix.ingest.writing.columns import OutputColumn
from relatrix.ingest.writing.tables import table_to_bytes

MARKING_ENDINGS = ("xlsx", "xlsm")  # of the files in which an edited cell is marked
_WORKBOOKS = ("xlsx", "xls", "ods")


def keeps_format(source: Source, ending: str) -> bool:
    """Whether a file with this ending is the source's own format, so that only the edited cells need be written."""
    if source.format in _WORKBOOKS:
        return ending == "xlsx" or ending == source.ending == "xlsm"
    if source.format in ("json", "jsonl"):
        return ending in ("jsonl", "ndjson", "", "txt", source.ending) and json_lines.has_an_object_a_line(source.text)
    if source.format == FRAME:
        return False
    return ending in (source.format, source.ending, "") or (ending == "txt" and source.format != "parquet")


def check_writable(source: Source, ending: str) -> None:
    """Refuses a format in which the copy would lose something."""
    if source.ending == "xlsm" and ending == "xlsx":
        raise bad_option("A workbook with macros does not open under another ending. Write an .xlsm file.")
    if keeps_format(source, ending):
        return
    format_of(ending)
    if len(source.sheets) > 1:
        raise bad_option("The file has several tables. Write them to an .xlsx file, or choose one with sheet=NAME.")
    if source.skipped_rows:
        own = "xlsx" if source.format in _WORKBOOKS else source.format
        raise bad_option(f"In another format the rows that were skipped would be lost. Write a .{own} file.")


class EditedCopy:
    def __init__(self, source: Source, edits: Mapping[Sheet, Sequence[Edit]]) -> None:
        """Each sheet's edits are in the order of their lines."""
        self._source = source
        self.edits = edits
        self._sheet = source.sheets[0]

    def to_frame(self) -> Any:
        """Of a file, an Arrow table; of a workbook, its first."""
        edits = self.edits[self._sheet]
        if self._source.format == FRAME:
            names = self._sheet.stated_names or []
            by_name = {names[place]: some for place, some in arrow.by_place(edits).items()}
            return library_of(self._source.frame).edit(self._source.frame, by_name)
        if self._source.format == "parquet":
            return arrow.edit_table(self._source.parquet_table, edits)
        return pa.table({column.name: column.array for column in self._plain_columns})

    def write(self, ending: str, title: str) -> bytes:
        source = self._source
        check_writable(source, ending)
        if not keeps_format(source, ending):
            return self._convert(format_of(ending))
        if source.format in _WORKBOOKS:
            return self._edit_workbook()
        if source.format == "parquet":
            return arrow.edit_parquet(source.content, source.parquet_table, self.edits[self._sheet])
        return self._edit_text()

    def _edit_text(self) -> bytes:
        source = self._source
        edits = self.edits[self._sheet]
        if source.format in ("json", "jsonl"):
            text = json_lines.edit_json_lines(source.text, self._sheet.stated_names or [], edits)
        else:
            delimiter = self._sheet.delimiter or ","
            text = edit_delimited(source.text, delimiter, edits, quotes_wrap_cells=source.quotes_wrap_cells)
        try:
            return source.encode(text)
        except UnicodeEncodeError as error:
            lacking = shown(error.object[error.start : error.end])
            raise bad_option(f"{source.encoding} text cannot hold {lacking}. Save {source.name} as UTF-8.") from None

    def _edit_workbook(self) -> bytes:
        from relatrix.file_jobs.copies.workbook import edit_workbook
        from relatrix.ingest.writing.xlsx.creating import sheet_title, write_workbook  # lxml is seldom needed

        if self._source.format == "xlsx":
            return edit_workbook(self._source.content, {sheet.name: some for sheet, some in self.edits.items()})
        values = io.BytesIO()
        write_workbook(values, reading.read_cells(self._source))
        return edit_workbook(values.getvalue(), {sheet_title(sheet.name): some for sheet, some in self.edits.items()})

    @cached_property
    def _plain_columns(self) -> list[OutputColumn]:
        by_place = arrow.by_place(self.edits[self._sheet])
        columns = []
        for column in self._sheet.columns.values():
            edited = edited_column(column, by_place[column.place]) if column.place in by_place else column
            columns.append(in_plain_form(edited, is_key=column.name == self._sheet.table.key))
        return columns

    def _convert(self, format_: str) -> bytes:
        """In another format there is no spelling to keep, so values are in plain form."""
        columns = self._plain_columns
        if format_ == "xlsx":
            by_place = arrow.by_place(self.edits[self._sheet])
            places = [column.place for column in self._sheet.columns.values()]
            columns = [_with_notes(column, by_place[place]) for column, place in zip(columns, places, strict=True)]
        return table_to_bytes(columns, format_, self._sheet.table.name)


def _with_notes(column: OutputColumn, edits: Sequence[Edit]) -> OutputColumn:
    if not edits:
        return column
    notes = {edit.row: edit.note for edit in edits}
    return replace(column, notes=pa.array(map(notes.get, range(len(column))), pa.string()))
