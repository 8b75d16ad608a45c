"""Workbooks. calamine would read all three kinds, but gives neither number formats nor errors nor a bound on memory."""

import io
import re
import zipfile
from collections.abc import Iterator
from functools import partial
from typing import Any

import xlrd

from relatrix.ingest.headers import column_number
from relatrix.ingest.problems import bad_option, damage_refused, fits_memory, listed, shown, too_large, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.batches import Row, Table, Typed, batched, typed
from relatrix.ingest.sources.sheet_cells import COLUMNS, UNSAVED, Sheet, as_percentage, cell_text, error
from relatrix.ingest.sources.upload import Upload
from relatrix.ingest.sources.xlsx import xlsx_sheets
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions

_ROWS = 1_048_576
# Shared strings, styles and any one row are held in memory, so a tiny upload must not unpack into a huge part.
_SMALL_PART_BYTES = 10 * 2**20
_PACKING_RATIO = 100


def sheets(upload: Upload, options: ImportOptions) -> list[Table]:
    with damage_refused("workbook"):
        if upload.format != "xls":
            _check_archive(upload)
        found = list(xlsx_sheets(upload.file) if upload.format == "xlsx" else _READERS[upload.format](upload))
    if name := options.sheet:
        number = column_number(name) or 0
        chosen = [sheet for sheet in found if sheet.name == name]
        chosen = chosen or [sheet for sheet in found if sheet.name.strip().casefold() == name.strip().casefold()]
        if not (chosen := chosen or found[number - 1 : number]):
            names = listed([sheet.name for sheet in found])
            raise bad_option(f"The workbook has no sheet {shown(name)}. Pass one of {names} as `sheet`.")
        found = chosen[:1]
    return [
        Table(lambda sheet=sheet: batched(_lines(sheet, options), typed=True), sheet.name, hidden=sheet.hidden)  # type: ignore[misc]
        for sheet in found
    ]


def _lines(sheet: Sheet, options: ImportOptions) -> Iterator[tuple[int, Row]]:
    """A merged cell counts in each of its rows. It is not spread across, or a title would look like a fact."""
    spans: dict[int, tuple[int, str]] = {}
    with damage_refused("workbook"):
        for number, row in sheet.rows():
            if number > _ROWS:
                raise ValueError(f"a sheet has more than {_ROWS:,} rows")
            if not any(row) or number <= options.skip_lines or (options.comment and row[0].startswith(options.comment)):
                continue
            for column, (last, cell) in spans.items():
                if number <= last:
                    row = [*row[:column], *[""] * (column - len(row)), cell, *row[column + 1 :]]
            for column, cell in enumerate(row if sheet.merges else []):
                if last := sheet.merges.get((number, column), 0):
                    spans[column] = last, cell
            yield number, row + [""] * (len(row) == 1)  # a cell alone would stand for a row that was not parsed


def _check_archive(upload: Upload) -> None:
    with zipfile.ZipFile(upload.file) as archive:
        parts = archive.infolist()
        if sum(part.file_size for part in parts) > upload.max_bytes:  # zipfile unpacks no more than a part declares
            raise too_large(upload.max_bytes)
        if upload.format == "ods":
            fits_memory(sum(part.file_size for part in parts))
        elif not any(part.filename.endswith("workbook.xml") for part in parts):
            cause = "the file is a zip archive but no workbook. Unpack it, or save it as xlsx or CSV."
            raise unreadable(cause, code="unsupported_format")
        for part in parts:
            if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise ValueError("a part is packed in a way that workbooks do not use")
            if part.file_size > max(_SMALL_PART_BYTES, _PACKING_RATIO * part.compress_size):
                raise Refusal(413, "too_large", "The workbook unpacks far more than real ones do. Save it as CSV.")
            with archive.open(part) as content:
                if b"<!ENTITY" in content.read(_SMALL_PART_BYTES).replace(b"\0", b""):
                    raise ValueError("a part declares XML entities")


def _xls_sheets(upload: Upload) -> Iterator[Sheet]:
    fits_memory(upload.file.seek(0, 2))
    content = b"".join(text.blocks(upload.file))
    try:
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception:  # xlrd has several of its own, and lets others through
        cause = "the file is a damaged or password-protected workbook, or another document. Save it as xlsx or CSV."
        raise unreadable(cause, code="unsupported_format") from None

    def read(cell: Any) -> str:
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return error(xlrd.error_text_from_code.get(cell.value))
        if cell.ctype == xlrd.XL_CELL_DATE:
            moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
            return cell_text(moment.time() if cell.value < 1 else moment)
        if cell.ctype == xlrd.XL_CELL_NUMBER:
            return cell_text(cell.value, book.format_map[book.xf_list[cell.xf_index].format_key].format_str or "")
        return cell_text(bool(cell.value) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value)

    def rows(sheet: Any) -> Iterator[tuple[int, Row]]:
        return ((number, list(map(read, row))) for number, row in enumerate(sheet.get_rows(), 1))

    for sheet in book.sheets():
        merges = {(top + 1, left): bottom for top, bottom, left, _ in sheet.merged_cells}
        yield Sheet(sheet.name, bool(sheet.visibility), partial(rows, sheet), merges)


def _ods_sheets(upload: Upload) -> Iterator[Sheet]:
    import odfdo  # slow to load, and seldom needed

    def rows(table: Any, merges: dict[tuple[int, int], int]) -> Iterator[tuple[int, Row]]:
        number, cells = 1, 0
        for element in table.get_elements("table:table-row | */table:table-row | */*/table:table-row"):
            row: Row = []
            for cell in element.get_elements("table:table-cell | table:covered-table-cell"):
                if span := cell.get_attribute_integer("table:number-rows-spanned"):
                    merges[number, len(row)] = number + span - 1
                row += [_ods_cell(cell)] * min(cell.repeated or 1, COLUMNS - len(row))
            row = row[: max((column + 1 for column, cell in enumerate(row) if cell), default=0)]
            fits_memory(cells := cells + len(row) * (element.repeated or 1))
            yield from ((number + repeat, row) for repeat in range(element.repeated or 1 if row else 0))
            number += element.repeated or 1

    document = odfdo.Document(io.BytesIO(b"".join(text.blocks(upload.file))))
    for table in document.body.tables:
        merges: dict[tuple[int, int], int] = {}
        yield Sheet(table.name or "", False, partial(rows, table, merges), merges)


def _ods_cell(cell: Any) -> str:
    """The file holds each cell's text as it was shown."""
    seen = "\n".join(map(_ods_text, cell.get_elements("text:p")))
    if cell.formula and (seen.startswith(("#", "Err:")) or not (seen or cell.type or cell.children)):
        return error(seen) if seen else UNSAVED
    if cell.type == "string" or not isinstance(found := cell_text(cell.value), Typed):
        return seen or cell_text(cell.value)
    if cell.type == "percentage":
        found = typed(found, as_percentage(found.value))
    # An exponent hides digits, and a column that is too narrow hides them all.
    return found if cell.type == "date" or re.search(r"^#*$|\dE[-+]\d", seen) else typed(seen, found.value)


def _ods_text(element: Any) -> str:
    """odfdo's own text has each link in Markdown, and a spreadsheet makes a link of any address that is typed."""
    if element.tag in ("text:s", "text:tab", "text:line-break"):
        return str(element)
    return str(element.text or "") + "".join(_ods_text(child) + (child.tail or "") for child in element.children)


_READERS = {"xls": _xls_sheets, "ods": _ods_sheets}
