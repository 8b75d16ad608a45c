"""Sheets of .xlsx files, a row at a time. openpyxl's streaming reader hides formulas, so its parser is used."""

import re
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO
from xml.etree.ElementTree import iterparse

from openpyxl.reader.excel import ExcelReader
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE
from openpyxl.styles.stylesheet import apply_stylesheet
from openpyxl.utils import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, VALUE_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from relatrix.ingest.sources.batches import Row
from relatrix.ingest.sources.sheet_cells import COLUMNS, UNSAVED, Merges, Sheet, cell_text, error

# openpyxl warns of each feature that it would lose on saving, and we never save.
warnings.filterwarnings("ignore", module="openpyxl")

_NAMESPACE = f"{{{SHEET_MAIN_NS}}}"
_MERGE = re.compile(rb"mergeCell\s[^<>]*?ref=[\"']([A-Z]+\d+:[A-Z]+\d+)")
_BLOCK_BYTES = 2**16
_TAG_BYTES = 100  # enough of a block's end to hold a tag that was cut
_NUMBERED_ROW = b'<row r="'


class _Reader(ExcelReader):  # type: ignore[misc]
    """Reads the workbook's strings, styles and list of sheets."""

    def read_strings(self) -> None:
        """openpyxl's own undoes half of the escaping, and then `_x0041_` as typed cannot be told from `A`."""
        if part := self.package.find(SHARED_STRINGS):
            for _, node in iterparse(self.archive.open(part.PartName[1:])):
                if node.tag == f"{_NAMESPACE}si":
                    runs = [node, *node.findall(f"{_NAMESPACE}r")]
                    self.shared_strings.append("".join(run.findtext(f"{_NAMESPACE}t", "") for run in runs))
                    node.clear()

    def number_formats(self) -> dict[int, str]:
        """By the number of the style that has each."""
        formats = BUILTIN_FORMATS | dict(enumerate(self.wb._number_formats, BUILTIN_FORMATS_MAX_SIZE))
        return {number: formats.get(style.numFmtId, "General") for number, style in enumerate(self.wb._cell_styles)}


class _Parser(WorkSheetParser):  # type: ignore[misc]
    def parse_row(self, row: Any) -> Any:
        parsed = super().parse_row(row)
        self.row_dimensions.clear()  # or each row's height is kept to the end
        return parsed

    def parse_cell(self, element: Any) -> Any:
        """Also gives whether the cell is a formula, other than one whose saved value is text, which may be empty."""
        has_text = element.get("t") == "str" and element.find(VALUE_TAG) is not None
        return super().parse_cell(element), not has_text and element.find(FORMULA_TAG) is not None


class _WithoutBlankRows:
    """A sheet's XML without its long stretches of rows that are formatted but empty, which may be a million."""

    def __init__(self, source: BinaryIO) -> None:
        self._source = source
        self._rest = b""

    def read(self, _size: int) -> bytes:
        while block := self._source.read(_BLOCK_BYTES):
            piece = self._rest + block
            cut = piece.rfind(_NUMBERED_ROW, 1)
            if cut < 0:
                self._rest = b""
                return piece
            self._rest = piece[cut:]
            piece = piece[:cut]
            # Whole rows can go, since the next one states its number. Values and formulas are in v, is and f.
            if not piece.startswith(_NUMBERED_ROW) or b"</v" in piece or b"<is" in piece or b"<f" in piece:
                return piece
        piece = self._rest
        self._rest = b""
        return piece


def xlsx_sheets(file: BinaryIO) -> Iterator[Sheet]:
    """The workbook's sheets of cells, in their order."""
    reader = _Reader(file, read_only=True, data_only=True, keep_links=False)
    # Not `read`, which parses the whole of each sheet that does not state its size.
    reader.read_manifest()
    reader.read_strings()
    reader.read_workbook()
    apply_stylesheet(reader.archive, reader.wb)
    # XlsxWriter saves 0 for each formula, and asks for all of them to be computed on loading.
    uncomputed = b'fullCalcOnLoad="1"' in reader.archive.read(reader.parser.workbook_part_name)
    for sheet, relationship in reader.parser.find_sheets():
        part = relationship.target
        if part in reader.valid_files and "chartsheet" not in relationship.Type:
            rows = partial(_read_rows, reader, part, uncomputed)
            yield Sheet(sheet.name, sheet.state != "visible", rows, _find_merges(reader, part))


def _find_merges(reader: _Reader, part: str) -> Merges:
    """They come after the rows, and are needed before."""
    ranges = []
    tail = b""
    with reader.archive.open(part) as source:
        while block := source.read(_BLOCK_BYTES):
            if b"mergeCell" in tail + block:
                ranges += _MERGE.findall(tail + block)
            tail = block[-_TAG_BYTES:]
    bounds = [range_boundaries(cells.decode()) for cells in ranges]
    return {(top, left - 1): bottom for left, top, _, bottom in bounds}


def _read_rows(reader: _Reader, part: str, uncomputed: bool) -> Iterator[tuple[int, Row]]:
    book = reader.wb
    number_formats = reader.number_formats()
    with reader.archive.open(part) as source:
        parser = _Parser(
            _WithoutBlankRows(source),
            reader.shared_strings,
            data_only=True,
            epoch=book.epoch,
            date_formats=book._date_formats,
            timedelta_formats=book._timedelta_formats,
        )
        for number, cells in parser.parse():
            texts = {}
            for cell, is_formula in cells:
                value = cell["value"]
                if is_formula and (value is None or (uncomputed and type(value) is int and value == 0)):
                    texts[cell["column"]] = UNSAVED
                elif isinstance(value, str):
                    texts[cell["column"]] = error(value) if cell["data_type"] == "e" else _unescape(value)
                elif value is not None:
                    texts[cell["column"]] = cell_text(value, number_formats.get(cell["style_id"], "General"))
            width = max(texts, default=0)
            if width > COLUMNS:
                raise ValueError(f"a sheet has more than {COLUMNS:,} columns")
            yield number, [texts.get(column, "") for column in range(1, width + 1)]


def _unescape(text: str) -> str:
    """`_x000D_` is a carriage return, and two such escapes may be the halves of one character."""
    if "_x" not in text:
        return text
    return str(unescape(text)).encode("utf-16", "surrogatepass").decode("utf-16")
