"""A user's file, read here as the service reads it, and written again with its blanks filled."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import pyarrow as pa

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option, shown, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.tables import tables as tables_in
from relatrix.ingest.sources.upload import TABULAR, WORKBOOKS, Upload, open_upload
from relatrix.ingest.tables import export
from relatrix.ingest.tables.entities import EntityTable
from relatrix.ingest.tables.filling.blanks import Filling, Predictions, fillings
from relatrix.ingest.tables.filling.delimited import fill_text
from relatrix.ingest.tables.filling.json_lines import fill_lines, is_an_object_a_line
from relatrix.ingest.tables.filling.parquet import fill_parquet
from relatrix.ingest.tables.filling.workbook import fill_workbook, has_drawings
from relatrix.ingest.tables.reader import read_sheets
from relatrix.ingest.tables.survey import Cells
from relatrix.ingest.tables.values import Spelling
from relatrix.schemas.files import ImportOptions

_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE, codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_CODECS = dict(zip(_MARKS, ("utf-32-le", "utf-32-be", "utf-8", "utf-16-le", "utf-16-be"), strict=True))


class Sheet:
    def __init__(self, file: BinaryIO, upload: Upload, collector: Collector, ending: str) -> None:
        """`ending` is that of the file to write."""
        if upload.format not in TABULAR:
            remedy = "Import it, train, and export with layout=table and fill=true"
            raise unreadable(f"the file is {upload.format} and no sheet. {remedy}.", code="unsupported_format")
        self._file, self._upload, self._collector, self._ending = file, upload, collector, ending
        self._sources = tables_in(upload, collector)
        self.tables = read_sheets(upload, self._sources, collector)
        collector.finish()
        self._format = {"xlsm": "xlsx", "txt": upload.format, "ndjson": "jsonl"}.get(ending, ending)
        kept = "xlsx" if upload.format in WORKBOOKS else upload.format
        self._in_place = self._format == kept and not upload.gzip
        if self._in_place and kept == "jsonl":
            self._in_place = is_an_object_a_line(self._text())
        if self._format not in export.FORMATS:
            raise bad_option(
                f"Cannot write {shown('.' + ending)}. End the new file's name in one of {', '.join(export.FORMATS)}."
            )
        if not self._in_place and len(self.tables) > 1:
            raise bad_option("The file has several tables. Write them to an .xlsx file, or choose one with sheet=NAME.")
        if not self._in_place and collector.skipped:
            raise bad_option(f"In another format the rows that were skipped would be lost. Write a .{kept} file.")
        if self._in_place and upload.format == "xlsx" and has_drawings(upload.file):
            collector.warn("drawings", "The workbook has charts, pictures or controls, which the copy may lack.")
        if self._in_place and upload.format != kept:
            collector.warn("values_copied", f"Of an .{upload.format} file, the copy has no formats or formulas.")
        self.warnings = collector.warnings()

    def write(self, predictions: Predictions, target: BinaryIO) -> list[Filling]:
        """Gives the cells that it filled."""
        if self._in_place and self._format == "xlsx":
            sheets = {table.sheet or "": fillings(table, predictions) for table in self.tables}
            return fill_workbook(self._upload, sheets, target, macros=self._ending == "xlsm")
        (table,), source = self.tables, self._sources[0]
        filled = list(fillings(table, predictions))
        if not self._in_place:
            _convert(table, filled, self._format, target)
        elif self._format == "parquet":
            fill_parquet(self._upload.file, filled, target)
        elif self._format == "jsonl":
            content, filled = fill_lines(self._text(), source.keys or [], filled)
            target.write(self._encoded(content))
        else:
            quoted = self._collector.options.quotes != "keep" and all(
                one.code != "quotes_kept" for one in self.warnings
            )
            target.write(self._encoded(fill_text(self._text(), source.delimiter or ",", quoted, filled)))
        return filled

    def _text(self) -> str:
        return b"".join(text.blocks(self._upload.file)).decode()

    def _encoded(self, content: str) -> bytes:
        mark = next((mark for mark in _MARKS if text.first_block(self._file).startswith(mark)), b"")
        return mark + content.encode(_CODECS.get(mark) or self._upload.encoding or "utf-8")


@contextmanager
def open_sheet(file: BinaryIO, options: ImportOptions, ending: str, max_bytes: int) -> Iterator[Sheet]:
    with Collector(options) as collector, open_upload(file, collector, max_bytes) as upload:
        yield Sheet(file, upload, collector, ending)


def _kept(spelling: Spelling, cells: Cells) -> pa.Array:
    """An `NA` among words that is not filled stays."""
    return cells.texts if spelling.type == pa.string() and spelling.kind != "date" else spelling.read(cells)


def _convert(table: EntityTable, filled: list[Filling], format_: str, target: BinaryIO) -> None:
    """In another format there is no spelling to keep, so values are written as an export's are."""
    by_cell = {(one.row, one.place): one.prediction._replace(value=one.value) for one in filled}
    fields = [export.Field(one.name, one.spelling.type, one.spelling.kind == "date") for one in table.columns]

    def chunks() -> Iterator[export.Chunk]:
        for rows in table.spool:
            numbers = rows.numbers.tolist()
            yield [
                [by_cell.get((number, column.place), value) for number, value in zip(numbers, values, strict=True)]
                for column in table.columns
                for values in [_kept(column.spelling, rows.cells(column.place)).to_pylist()]
            ]

    if format_ == "xlsx":
        export.check_sheet(len(table.spool), len(fields))
    export.write_table(target, format_, table.type, fields, chunks())
