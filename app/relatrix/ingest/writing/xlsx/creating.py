"""A new workbook, written as its rows arrive. openpyxl would keep each sheet in a file that a kill leaves behind."""

import datetime
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from lxml import etree
from numpy.typing import NDArray

from relatrix.ingest.problems import shown
from relatrix.ingest.writing.columns import OutputColumn, join_texts
from relatrix.ingest.writing.xlsx.notes import add_notes
from relatrix.ingest.writing.xlsx.package import MAIN, RELATIONSHIPS, ROOT, Package, archive_entry
from relatrix.ingest.writing.xlsx.styles import DATE_STYLE, MOMENT_STYLE, PLAIN_STYLE, Styles
from relatrix.ingest.writing.xlsx.worksheet import (
    DAY_ZERO,
    LAST_COLUMN,
    LAST_ROW,
    Position,
    Worksheet,
    column_letters,
    escape_text,
)
from relatrix.schemas.common import Refusal

_CELL_CHARACTERS = 32_767
_SHEET_BYTES = 2_000_000_000  # a larger one would need the zip format's extension, which not all programs read
_NUMBER = r"^-?\d{1,15}(?:\.\d+)?(?:[eE][-+]?\d+)?$"  # a sheet would round a longer whole number
# A sheet has no time zones, and would round fractions of a second.
_DATE = r"^(?:19[1-9]|[2-9]\d\d)\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?$"
_MAY_NEED_ESCAPE = r"[\x00-\x08\x0b-\x1f\x{fffe}\x{ffff}]|_x"
_DAYS_TO_1970 = (datetime.datetime(1970, 1, 1) - DAY_ZERO).days
_SECONDS_A_DAY = 86_400
_FROZEN_HEADER = (
    '<sheetViews><sheetView workbookViewId="0">'
    '<pane ySplit="1" topLeftCell="A2" activePane="bottomLeft" state="frozen"/></sheetView></sheetViews>'
)


class NewRows(NamedTuple):
    """Some rows of a new sheet, column by column."""

    numbers: NDArray[np.int64]  # ascending, from 1
    columns: Sequence[OutputColumn]


class NewSheet(NamedTuple):
    """A sheet that is to be written. Its header, if it has one, is frozen at the top."""

    name: str
    rows: Iterable[NewRows]
    starts_with_header: bool


def sheet_title(name: str) -> str:
    """The name within Excel's rules for a sheet's."""
    return re.sub(r"[\\*?:/\[\]\x00-\x1f]|^'|'$", "_", name[:31])


def check_size(rows: int, columns: int) -> None:
    """Raises a Refusal if so many rows, with the header, or columns do not fit a sheet."""
    if rows > LAST_ROW or columns > LAST_COLUMN + 1:
        raise _too_large(f"A sheet holds {LAST_ROW:,} rows of {LAST_COLUMN + 1:,} cells, not {rows:,} of {columns:,}.")


def write_workbook(file: BinaryIO, sheets: Sequence[NewSheet]) -> None:
    """Writes an xlsx file with these sheets. Raises a Refusal if one is larger than a sheet can be."""
    package = Package()
    sheet_parts = _add_workbook_part(package, [sheet_title(sheet.name) for sheet in sheets])
    styles = Styles(package)
    plain_styles = (PLAIN_STYLE, DATE_STYLE, MOMENT_STYLE)
    marked_styles = pa.array([styles.marked(style, styles.number_format(style)) for style in plain_styles])
    styles.save()
    with zipfile.ZipFile(file, "w") as archive:
        for sheet, part in zip(sheets, sheet_parts, strict=True):
            with archive.open(archive_entry(part), "w") as target:
                written = 0
                for xml in _sheet_xml(package, part, sheet, marked_styles):
                    written += len(xml)
                    if written > _SHEET_BYTES:
                        raise _too_large(f"A sheet holds {_SHEET_BYTES:,} bytes, and this one has more.")
                    target.write(xml)
        package.add_to(archive)


def _add_workbook_part(package: Package, titles: list[str]) -> list[str]:
    """Lists the sheets, and gives the names that their parts must have."""
    part = "xl/workbook.xml"
    workbook = etree.Element(f"{{{MAIN}}}workbook", nsmap={None: MAIN, "r": RELATIONSHIPS})
    etree.SubElement(etree.SubElement(workbook, f"{{{MAIN}}}bookViews"), f"{{{MAIN}}}workbookView")
    listed = etree.SubElement(workbook, f"{{{MAIN}}}sheets")
    sheet_parts = []
    for number, title in enumerate(titles, 1):
        sheet_part = f"xl/worksheets/sheet{number}.xml"
        package.declare_part(sheet_part, "worksheet")
        entry = etree.SubElement(listed, f"{{{MAIN}}}sheet", name=title, sheetId=str(number))
        entry.set(f"{{{RELATIONSHIPS}}}id", package.relate(part, "worksheet", sheet_part))
        sheet_parts.append(sheet_part)
    package.write_xml(part, workbook)
    package.declare_part(part, "sheet.main")
    package.relate(ROOT, "officeDocument", part)
    return sheet_parts


def _sheet_xml(package: Package, part: str, sheet: NewSheet, marked_styles: pa.Array) -> Iterator[bytes]:
    """The sheet's part, in pieces. Its notes go into the package."""
    view = _FROZEN_HEADER if sheet.starts_with_header else ""
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n<worksheet xmlns="{MAIN}">{view}<sheetData>'.encode()
    notes: dict[Position, str] = {}
    for rows in sheet.rows:
        check_size(int(rows.numbers.max(initial=0)), len(rows.columns))
        numbers = pa.array(rows.numbers).cast(pa.string())
        cells = []
        for place, column in enumerate(rows.columns):
            cells.append(_cells_xml(join_texts(column_letters(place), numbers), column, marked_styles))
            if column.notes is not None:
                by_row = zip(rows.numbers.tolist(), column.notes.to_pylist(), strict=True)
                notes |= {(row, place): note for row, note in by_row if note is not None}
        yield "".join(join_texts('<row r="', numbers, '">', *cells, "</row>").to_pylist()).encode()
    after_cells = Worksheet(b"</sheetData></worksheet>")
    if notes:
        add_notes(package, part, after_cells, notes)
    yield after_cells.to_bytes()


def _cells_xml(addresses: pa.Array, column: OutputColumn, marked_styles: pa.Array) -> pa.Array:
    """Each cell as the first of these that it can be: a number, a date, a truth value, a text, or nothing."""
    numbers = pc.if_else(pc.match_substring_regex(column.plain, _NUMBER), column.plain, None)
    moments = pc.if_else(pc.match_substring_regex(column.plain, _DATE), column.plain, None).cast(pa.timestamp("s"))
    days = pc.add(pc.divide(moments.cast(pa.int64()).cast(pa.float64()), _SECONDS_A_DAY), _DAYS_TO_1970)
    truths = pc.index_in(column.plain, pa.array(["false", "true"])).cast(pa.string())
    contents = pc.coalesce(
        join_texts("><v>", pc.coalesce(numbers, days.cast(pa.string())), "</v></c>"),
        join_texts(' t="b"><v>', truths, "</v></c>"),
        join_texts(' t="inlineStr"><is><t xml:space="preserve">', _escaped(column.texts), "</t></is></c>"),
    )
    styles = pc.if_else(pc.equal(days, pc.floor(days)), DATE_STYLE, MOMENT_STYLE).fill_null(PLAIN_STYLE)
    if column.notes is not None:
        is_marked = column.notes.is_valid()
        styles = pc.if_else(is_marked, marked_styles.take(styles), styles)
        contents = pc.if_else(is_marked, contents.fill_null("/>"), contents)  # a cleared cell is marked too
    return join_texts('<c r="', addresses, '" s="', styles.cast(pa.string()), '"', contents).fill_null("")


def _escaped(texts: pa.Array) -> pa.Array:
    too_long = texts.filter(pc.greater(pc.utf8_length(texts), _CELL_CHARACTERS))
    if len(too_long):
        text = shown(too_long[0].as_py())
        raise _too_large(f"A cell of a sheet holds {_CELL_CHARACTERS:,} characters, and {text} has more.")
    if pc.any(pc.match_substring_regex(texts, _MAY_NEED_ESCAPE)).as_py():
        texts = pa.array([text and escape_text(text) for text in texts.to_pylist()], pa.string())
    for character, entity in (("&", "&amp;"), ("<", "&lt;"), (">", "&gt;")):
        texts = pc.replace_substring(texts, character, entity)
    return texts


def _too_large(cause: str) -> Refusal:
    return Refusal(422, "too_costly", f"{cause} Choose another format.")
