"""Sheets of .xlsx files, a row at a time. openpyxl's streaming reader hides formulas, so its parser is used."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO
from xml.etree.ElementTree import iterparse

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.reader.excel import ExcelReader
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from relatrix.ingest.sources.batches import Row
from relatrix.ingest.sources.sheet_cells import COLUMNS, UNSAVED, Sheet, cell_text, error

# openpyxl warns of each feature that it would lose on saving, and we never save.
warnings.filterwarnings("ignore", module="openpyxl")

_NS = f"{{{SHEET_MAIN_NS}}}"
_MERGE = re.compile(rb"mergeCell\s[^<>]*?ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")


class _Reader(ExcelReader):  # type: ignore[misc]
    def read_strings(self) -> None:
        """openpyxl's own undoes half of the escaping, and then `_x0041_` as typed cannot be told from `A`."""
        if part := self.package.find(SHARED_STRINGS):
            for _, node in iterparse(self.archive.open(part.PartName[1:])):
                if node.tag == f"{_NS}si":
                    runs = [node, *node.findall(f"{_NS}r")]
                    self.shared_strings.append("".join(run.findtext(f"{_NS}t", "") for run in runs))
                    node.clear()


class _Parser(WorkSheetParser):  # type: ignore[misc]
    def parse_cell(self, element: Any) -> Any:
        """Also gives whether the cell is a formula, other than one whose saved value is text, which may be empty."""
        has_text = element.get("t") == "str" and element.find(VALUE_TAG) is not None
        return super().parse_cell(element), not has_text and element.find(FORMULA_TAG) is not None


def xlsx_sheets(file: BinaryIO) -> Iterator[Sheet]:
    reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
    reader.read()
    # XlsxWriter saves 0 for each formula, and asks for all of them to be computed on loading.
    uncomputed = b'fullCalcOnLoad="1"' in reader.archive.read(reader.parser.workbook_part_name)
    for sheet in reader.wb.worksheets:
        yield Sheet(sheet.title, sheet.sheet_state != "visible", partial(_rows, sheet, uncomputed), _merges(sheet))


def _merges(sheet: Any) -> dict[tuple[int, int], int]:
    found, tail = [], b""
    with sheet._get_source() as source:
        while block := source.read(2**20):
            found += _MERGE.findall(tail + block) if b"mergeCell" in tail + block else []
            tail = block[-100:]
    return {(top, left - 1): bottom for left, top, _, bottom in (range_boundaries(one.decode()) for one in found)}


def _rows(sheet: Any, uncomputed: bool) -> Iterator[tuple[int, Row]]:
    book = sheet.parent
    with sheet._get_source() as source:
        parser = _Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats, book._timedelta_formats)
        for number, cells in parser.parse():
            texts = {}
            for cell, is_formula in cells:
                value, column = cell["value"], cell["column"]
                if is_formula and (value is None or (uncomputed and type(value) is int and value == 0)):
                    texts[column] = UNSAVED
                elif isinstance(value, str):
                    text = (
                        unescape(value).encode("utf-16", "surrogatepass").decode("utf-16") if "_x" in value else value
                    )
                    texts[column] = error(value) if cell["data_type"] == "e" else text
                elif value is not None:
                    texts[column] = cell_text(value, ReadOnlyCell(sheet, **cell).number_format)
            width = max((column for column in texts if column <= COLUMNS), default=0)
            yield number, [texts.get(column + 1, "") for column in range(width)]
