"""Sheets of Excel's old binary files, which are read in memory."""

import io
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import xlrd

from relatrix.ingest.problems import require_fits_memory, unreadable
from relatrix.ingest.sources.batches import Row
from relatrix.ingest.sources.sheet_cells import Sheet, cell_text, error


def xls_sheets(file: BinaryIO) -> Iterator[Sheet]:
    """The workbook's sheets, in their order."""
    require_fits_memory(file.seek(0, io.SEEK_END))
    file.seek(0)
    content = file.read()
    try:
        book = xlrd.open_workbook(file_contents=content, formatting_info=True, ragged_rows=True, logfile=io.StringIO())
    except Exception:  # xlrd has several of its own, and lets others through
        cause = "the file is a damaged or password-protected workbook, or another document. Save it as xlsx or CSV."
        raise unreadable(cause, code="unsupported_format") from None
    for sheet in book.sheets():
        merges = {(top + 1, left): bottom for top, bottom, left, _ in sheet.merged_cells}
        yield Sheet(sheet.name, bool(sheet.visibility), partial(_read_rows, book, sheet), merges)


def _read_rows(book: Any, sheet: Any) -> Iterator[tuple[int, Row]]:
    for number, cells in enumerate(sheet.get_rows(), 1):
        yield number, [_read_cell(book, cell) for cell in cells]


def _read_cell(book: Any, cell: Any) -> str:
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return error(xlrd.error_text_from_code.get(cell.value))
    if cell.ctype == xlrd.XL_CELL_DATE:
        moment = xlrd.xldate_as_datetime(cell.value, book.datemode)
        return cell_text(moment.time() if cell.value < 1 else moment)
    if cell.ctype == xlrd.XL_CELL_NUMBER:
        number_format = book.format_map[book.xf_list[cell.xf_index].format_key].format_str
        return cell_text(cell.value, number_format or "")
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return cell_text(bool(cell.value))
    return cell_text(cell.value)
