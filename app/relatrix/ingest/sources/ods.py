"""Sheets of OpenDocument files, which are read in memory."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

import odfdo

from relatrix.ingest.problems import require_fits_memory
from relatrix.ingest.sources.batches import Row, Typed, typed
from relatrix.ingest.sources.sheet_cells import COLUMNS, UNSAVED, Merges, Sheet, as_percentage, cell_text, error

_ROWS = "table:table-row | */table:table-row | */*/table:table-row"  # also those in groups
_CELLS = "table:table-cell | table:covered-table-cell"
# An exponent hides some digits, and a column that is too narrow hides them all.
_HIDES_DIGITS = re.compile(r"^#*$|\dE[-+]\d")


def ods_sheets(file: BinaryIO) -> Iterator[Sheet]:
    """The workbook's sheets, in their order. Each one's merges are filled in as its rows are read."""
    file.seek(0)
    document = odfdo.Document(io.BytesIO(file.read()))
    for table in document.body.tables:
        merges: Merges = {}
        yield Sheet(table.name or "", False, partial(_read_rows, table, merges), merges)


def _read_rows(table: Any, merges: Merges) -> Iterator[tuple[int, Row]]:
    """The file gives equal neighbouring rows or cells once, with their count."""
    number = 1
    cell_count = 0
    for element in table.get_elements(_ROWS):
        row: Row = []
        width = 0
        for cell in element.get_elements(_CELLS):
            if height := cell.get_attribute_integer("table:number-rows-spanned"):
                merges[number, width] = number + height - 1
            repeats = cell.repeated or 1
            if text := _read_cell(cell):
                if width + repeats > COLUMNS:
                    raise ValueError(f"a sheet has more than {COLUMNS:,} columns")
                row += [""] * (width - len(row)) + [text] * repeats
            width += repeats
        repeats = element.repeated or 1
        if row:
            cell_count += len(row) * repeats
            require_fits_memory(cell_count)
            yield from ((number + offset, row) for offset in range(repeats))
        number += repeats


def _read_cell(cell: Any) -> str:
    """The file holds each cell's text as it was shown, beside its value."""
    shown = "\n".join(map(_plain_text, cell.get_elements("text:p")))
    if cell.formula and shown.startswith(("#", "Err:")):
        return error(shown)
    if cell.formula and not (shown or cell.type or cell.children):
        return UNSAVED
    if cell.type == "string":
        return shown or cell_text(cell.value)
    exact = cell_text(cell.value)
    if not isinstance(exact, Typed):
        return shown or exact
    if cell.type == "percentage":
        exact = typed(exact, as_percentage(exact.value))
    if cell.type == "date" or _HIDES_DIGITS.search(shown):
        return exact
    return typed(shown, exact.value)


def _plain_text(element: Any) -> str:
    """odfdo's own text has each link in Markdown, and a spreadsheet makes a link of any address that is typed."""
    if element.tag in ("text:s", "text:tab", "text:line-break"):
        return str(element)
    children = [_plain_text(child) + (child.tail or "") for child in element.children]
    return str(element.text or "") + "".join(children)
