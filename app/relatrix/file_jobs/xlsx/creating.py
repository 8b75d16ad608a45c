"""A new workbook from columns of cells. openpyxl would keep each sheet in a named file, which a kill leaves behind."""

import datetime
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from lxml import etree
from numpy.typing import NDArray

from relatrix.file_jobs.xlsx.editing import DAY_ZERO
from relatrix.file_jobs.xlsx.package import MAIN, RELATIONSHIPS, ROOT, Package
from relatrix.file_jobs.xlsx.styles import DATE_STYLE, MOMENT_STYLE, add_plain_styles
from relatrix.file_jobs.xlsx.worksheet import LAST_COLUMN, LAST_ROW, column_letters
from relatrix.ingest.problems import shown
from relatrix.ingest.tables.marks import escape_text
from relatrix.schemas.common import Refusal

_CELL_CHARACTERS = 32_767
_ROWS_A_BATCH = 10_000  # an Arrow array of texts holds 2 GB
_NUMBER = r"^-?\d{1,15}(?:\.\d+)?(?:[eE][-+]?\d+)?$"  # a sheet would round a longer whole number
_DATE = r"^(?:19[1-9]|[2-9]\d\d)\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?$"  # a sheet has no time zones
_NEEDS_ESCAPE = r"[\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}]|_x"
_DAYS_TO_1970 = (datetime.datetime(1970, 1, 1) - DAY_ZERO).days
_MICROSECONDS_A_DAY = 86_400 * 10**6
_FROZEN_HEADER = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)


class NewColumn(NamedTuple):
    texts: pa.Array  # null where a cell is empty
    plain: pa.Array  # a number, an ISO date, `true` or `false`, as text. Null where the cell is to stay a text.


class NewSheet(NamedTuple):
    title: str
    rows: NDArray[np.int64]  # the row numbers, ascending
    columns: Sequence[NewColumn]
    starts_with_header: bool


def create_workbook(sheets: Sequence[NewSheet]) -> bytes:
    package = Package()
    part = "xl/workbook.xml"
    workbook = etree.Element(f"{{{MAIN}}}workbook", nsmap={None: MAIN, "r": RELATIONSHIPS})
    etree.SubElement(etree.SubElement(workbook, f"{{{MAIN}}}bookViews"), f"{{{MAIN}}}workbookView")
    listed = etree.SubElement(workbook, f"{{{MAIN}}}sheets")
    for number, sheet in enumerate(sheets, 1):
        sheet_part = f"xl/worksheets/sheet{number}.xml"
        package.write(sheet_part, _sheet_xml(sheet))
        package.declare_part(sheet_part, "worksheet")
        entry = etree.SubElement(listed, f"{{{MAIN}}}sheet", name=sheet.title, sheetId=str(number))
        entry.set(f"{{{RELATIONSHIPS}}}id", package.relate(part, "worksheet", sheet_part))
    package.write_xml(part, workbook)
    package.declare_part(part, "sheet.main")
    package.relate(ROOT, "officeDocument", part)
    add_plain_styles(package)
    return package.to_bytes()


def check_size(rows: int, columns: int) -> None:
    if rows > LAST_ROW or columns > LAST_COLUMN + 1:
        detail = f"A sheet holds {LAST_ROW:,} rows of {LAST_COLUMN + 1:,} cells, not {rows:,} of {columns:,}."
        raise Refusal(422, "too_costly", f"{detail} Choose another format.")


def _sheet_xml(sheet: NewSheet) -> bytes:
    check_size(int(sheet.rows.max(initial=0)), len(sheet.columns))
    pieces = [f'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\n<worksheet xmlns="{MAIN}">']
    if sheet.starts_with_header:
        pieces.append(_FROZEN_HEADER)
    pieces.append("<sheetData>")
    for start in range(0, len(sheet.rows), _ROWS_A_BATCH):
        batch = slice(start, start + _ROWS_A_BATCH)
        numbers = pa.array(sheet.rows[batch]).cast(pa.string())
        cells = [
            _cells_xml(_join(column_letters(place), numbers), column.texts[batch], column.plain[batch])
            for place, column in enumerate(sheet.columns)
        ]
        pieces += _join('<row r="', numbers, '">', *cells, "</row>").to_pylist()
    pieces.append("</sheetData></worksheet>")
    return "".join(pieces).encode()


def _cells_xml(addresses: pa.Array, texts: pa.Array, plain: pa.Array) -> pa.Array:
    """Each cell as the first of these that it can be: a number, a date, a truth value, a text, or nothing."""
    numbers = pc.if_else(pc.match_substring_regex(plain, _NUMBER), plain, None)
    moments = pc.if_else(pc.match_substring_regex(plain, _DATE), plain, None).cast(pa.timestamp("us"))
    days = pc.add(
        pc.divide(moments.cast(pa.int64()).cast(pa.float64(), safe=False), _MICROSECONDS_A_DAY), _DAYS_TO_1970
    )
    date_styles = pc.if_else(pc.equal(days, pc.floor(days)), str(DATE_STYLE), str(MOMENT_STYLE))
    truths = pc.index_in(plain, pa.array(["false", "true"])).cast(pa.string())
    rest = pc.coalesce(
        _join('"><v>', numbers, "</v></c>"),
        _join('" s="', date_styles, '"><v>', days.cast(pa.string()), "</v></c>"),
        _join('" t="b"><v>', truths, "</v></c>"),
        _join('" t="inlineStr"><is><t xml:space="preserve">', _escaped(texts), "</t></is></c>"),
    )
    return _join('<c r="', addresses, rest).fill_null("")


def _escaped(texts: pa.Array) -> pa.Array:
    too_long = texts.filter(pc.greater(pc.utf8_length(texts), _CELL_CHARACTERS))
    if len(too_long):
        detail = f"A cell of a sheet holds {_CELL_CHARACTERS:,} characters, and {shown(too_long[0].as_py())} has more."
        raise Refusal(422, "too_costly", f"{detail} Choose another format.")
    if pc.any(pc.match_substring_regex(texts, _NEEDS_ESCAPE)).as_py():
        texts = pa.array([text and escape_text(text) for text in texts.to_pylist()], pa.string())
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")):
        texts = pc.replace_substring(texts, character, entity)
    return texts


def _join(*parts: pa.Array | str) -> pa.Array:
    """Null where any part is."""
    return pc.binary_join_element_wise(*parts, "")
