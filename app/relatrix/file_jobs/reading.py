"""Reading a file or a frame through `ingest`, with every row kept and in order. No odd cell gets it refused."""

import gzip
import io
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.file_jobs.sheets import FRAME, Sheet, SheetColumn, Source, holds_cells
from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import unreadable
from relatrix.ingest.sources import batches, frames
from relatrix.ingest.sources.tables import tables as tables_in
from relatrix.ingest.sources.upload import TABULAR, open_upload
from relatrix.ingest.tables import headings
from relatrix.ingest.tables.entities import EntityTable
from relatrix.ingest.tables.sheets import read_sheets
from relatrix.ingest.tables.spelling import Spelling
from relatrix.ingest.tables.survey import Cells
from relatrix.ingest.tables.values import text_kind
from relatrix.ingest.writing.columns import OutputColumn
from relatrix.schemas.files import ImportOptions
from relatrix_models.data import NO_ROW, Database, ForeignKey, Table

if TYPE_CHECKING:
    from relatrix.ingest.writing.xlsx.creating import NewSheet

_UNPACKED_BYTES = 2**32  # a limit only against files made to unpack without end
_ONLY_ABOUT_GRAPHS = ("rows_numbered", "id_space")  # the codes of warnings that do not concern a job on a file


class FileContent(NamedTuple):
    name: str  # its ending says the format, where the content does not
    content: bytes
    max_bytes: int = _UNPACKED_BYTES  # of what is unpacked from it

    @property
    def printable_name(self) -> str:
        """A file's name need not be valid Unicode."""
        return self.name.encode(errors="replace").decode()


def read_table(table: Any, **options: Any) -> Table:
    """The one table of a path or a frame. `options` are those of an import, such as `sheet` or `key`."""
    return read_source(table, options).only_sheet.table


def read_database(table: Any, **options: Any) -> Database:
    """A table for each sheet of a path, or the one of a frame."""
    return Database(tuple(sheet.table for sheet in read_source(table, options).sheets))


def read_source(table: Any, options: Mapping[str, Any], *, for_cleaning: bool = False) -> Source:
    """`table` is a path, an uploaded file, or a pandas, Polars or Arrow table."""
    if isinstance(table, FileContent):
        return _read_file(table, options, for_cleaning)
    if isinstance(table, str | os.PathLike):
        path = Path(table)
        return replace(_read_file(FileContent(path.name, path.read_bytes()), options, for_cleaning), path=path)
    if not frames.is_frame(table):
        raise TypeError(f"Expected a path, or a pandas, Polars or Arrow table, but got a {type(table).__name__}.")
    columns = frames.frame_columns(table)
    given = {name: value for name, value in options.items() if value is not None}
    with Collector(
        import_options("table", frames.frame_options(columns, given)), for_cleaning=for_cleaning
    ) as collector:
        sheets = _read_sheets([frames.frame_table(columns)], collector, row_count=len(table))
        opaque = frozenset(column.name for column in columns if not holds_cells(column.array().type))
        return _with_notes(Source("The frame", FRAME, sheets, frame=table, opaque_columns=opaque), collector)


def _read_file(file: FileContent, options: Mapping[str, Any], for_cleaning: bool) -> Source:
    name = file.printable_name
    if not file.content:
        raise unreadable("the file is empty.")
    with (
        Collector(import_options(name, options), for_cleaning=for_cleaning) as collector,
        open_upload(io.BytesIO(file.content), collector, file.max_bytes) as upload,
    ):
        if upload.format not in TABULAR:
            remedy = "Import it into a graph, which can be filled, checked and searched for duplicates"
            raise unreadable(f"the file is {upload.format} and no sheet. {remedy}.", code="unsupported_format")
        found = tables_in(upload, collector)
        content = gzip.decompress(file.content) if upload.gzip else file.content
        sheets = _read_sheets(found, collector, _parquet_rows(content) if upload.format == "parquet" else None)
        return _with_notes(Source(name, upload.format, sheets, content=content, encoding=upload.encoding), collector)


def import_options(name: str, options: Mapping[str, Any]) -> ImportOptions:
    return ImportOptions.model_validate({"filename": name, "layout": "table", **options})


def _parquet_rows(content: bytes) -> int:
    import pyarrow.parquet as pq  # slow to load

    return int(pq.read_metadata(pa.BufferReader(content)).num_rows)


def _with_notes(source: Source, collector: Collector) -> Source:
    collector.finish()
    warnings = [warning for warning in collector.warnings() if warning.code not in _ONLY_ABOUT_GRAPHS]
    quotes_kept = collector.options.quotes == "keep" or any(warning.code == "quotes_kept" for warning in warnings)
    return replace(source, warnings=warnings, skipped_rows=collector.skipped, quotes_wrap_cells=not quotes_kept)


def _read_sheets(sources: list[batches.Table], collector: Collector, row_count: int | None) -> list[Sheet]:
    """Of several sheets, one that cannot be read is left alone. `row_count` is given where rows are numbered."""
    found = read_sheets(sources, io.BytesIO(), collector, skips_ambiguous=True)
    read = {
        _to_sheet(source, table, source.name if table.where else table.type, row_count, collector): table
        for source, table in found
    }
    return [_with_foreign_keys(sheet, table, list(read)) for sheet, table in read.items()]


def _to_sheet(
    source: batches.Table, read: EntityTable, name: str, row_count: int | None, collector: Collector
) -> Sheet:
    row_batches = list(read.spool)
    lines = np.concatenate([np.empty(0, np.int64), *(rows.lines for rows in row_batches)])
    columns = {}
    for column in read.columns:
        cells = _joined(lines, [rows.cells(column.place) for rows in row_batches])
        if row_count is not None and len(lines) < row_count:
            cells = _with_empty_rows(cells, row_count)
        survey = read.spool.surveys[column.place]
        spelling = column.spelling
        if column.role == "key" and survey.plain and survey.filled:  # so that a sequence can follow it
            spelling = Spelling("number", value_type="integer" if survey.integers else "real", plain=True)
        elif column.role in ("link", "type"):
            spelling = Spelling(text_kind(survey), blanks=spelling.blanks)
        heading = source.keys[column.place] if source.keys else column.name
        untrimmed = _in_lines(collector.untrimmed.get((source.name, column.place), []), cells.lines)
        columns[column.name] = SheetColumn(column.name, heading, column.place, spelling, cells, untrimmed)
    used = [columns[column.name] for column in read.columns if column.role != "ignored"]
    if not used:
        raise unreadable(f"the table{read.where} has no column to work on.")
    key = None if read.key is None else read.columns[read.key].name
    label_parts = tuple(read.columns[place].name for place in read.label)
    label = label_parts[-1] if label_parts else None
    table = Table(name, tuple(column.to_column() for column in used), key=key, label=label)
    return Sheet(source.name, table, columns, used[0].cells.lines, source.delimiter, source.keys, label_parts)


def _joined(lines: NDArray[np.int64], parts: list[Cells]) -> Cells:
    texts = pa.chunked_array([part.texts for part in parts], pa.string()).combine_chunks()
    if all(part.typed is None for part in parts):
        return Cells(lines, texts)
    typed = [pa.repeat(False, len(part.lines)) if part.typed is None else part.typed for part in parts]
    return Cells(lines, texts, pa.concat_arrays(typed))


def _in_lines(parts: list[tuple[NDArray[np.int64], pa.Array]], lines: NDArray[np.int64]) -> pa.Array | None:
    """The text that the parts give for each of the lines, or null. None if there are no parts."""
    if not parts:
        return None
    part_lines, texts = zip(*parts, strict=True)
    return pa.concat_arrays(texts).take(pc.index_in(pa.array(lines), pa.array(np.concatenate(part_lines))))


def _with_empty_rows(cells: Cells, row_count: int) -> Cells:
    """So that a row's position in the table is its position in the frame or the Parquet file."""
    lines = np.arange(1, row_count + 1)
    positions = pc.index_in(pa.array(lines), pa.array(cells.lines))
    typed = None if cells.typed is None else cells.typed.take(positions).fill_null(False)
    return Cells(lines, cells.texts.take(positions), typed)


def _with_foreign_keys(sheet: Sheet, read: EntityTable, sheets: list[Sheet]) -> Sheet:
    """A column refers to a sheet if it is in `links` or is named after that sheet, and mostly holds its keys."""
    foreign_keys = []
    for column in read.columns:
        targets = [target for target in sheets if target is not sheet and headings.is_about(column.name, target.name)]
        if column.role == "link":
            targets += sheets
        elif column.role != "attribute":
            continue
        for target in targets:
            names = sheet.columns[column.name].cells.texts
            if target.keys is None or pc.count_distinct(target.keys).as_py() < len(target.keys):
                continue
            rows = pc.index_in(names, target.keys, skip_nulls=True)
            if 2 * rows.is_valid().true_count > names.is_valid().true_count:
                positions = rows.fill_null(NO_ROW).to_numpy().astype(np.int64)
                foreign_keys.append(ForeignKey(column.name, target.table.name, positions))
                break
    return replace(sheet, table=replace(sheet.table, foreign_keys=tuple(foreign_keys)))


def read_cells(source: Source) -> "list[NewSheet]":
    """Every value on every sheet of a workbook, in its place."""
    from relatrix.ingest.writing.xlsx.creating import NewRows, NewSheet  # lxml is seldom needed

    sheets = []
    with (
        Collector(import_options(source.name, {})) as collector,
        open_upload(io.BytesIO(source.content), collector, _UNPACKED_BYTES) as upload,
    ):
        for table in tables_in(upload, collector):
            rows = []
            for batch in table.batches():
                columns = [_as_cells(batch.column(place), batch.typed(place)) for place in range(len(batch.cells))]
                rows.append(NewRows(batch.lines, columns))
            sheets.append(NewSheet(table.name, rows, starts_with_header=False))
    return sheets


def _as_cells(texts: pa.Array, plain: pa.Array) -> OutputColumn:
    plain = pc.if_else(pc.match_substring_regex(texts, r"^0\d+$"), None, plain)  # a code, such as 007
    texts = pc.if_else(pc.starts_with(texts, batches.UNUSABLE), "#N/A", texts)
    return replace(OutputColumn.from_array("", pc.if_else(pc.equal(texts, ""), None, texts)), plain=plain)
