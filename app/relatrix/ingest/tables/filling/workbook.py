"""Filling a workbook. An xlsx file keeps its formats and formulas; of xls and ods, the values are copied."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterable, Mapping
from typing import Any, BinaryIO
from xml.sax.saxutils import escape

import openpyxl
from openpyxl.cell import MergedCell
from openpyxl.utils.datetime import to_excel

from relatrix.ingest.sources import workbooks
from relatrix.ingest.sources.batches import Table, why_unusable
from relatrix.ingest.sources.upload import Upload
from relatrix.ingest.tables import marks, numbers
from relatrix.ingest.tables.filling.blanks import Filling
from relatrix.schemas.files import ImportOptions

# A formula as openpyxl writes it, with no value.
_FORMULA = re.compile(r'<c r="(?P<at>\w+)"(?P<style>[^>]*)>(?P<formula><f[^>]*?(?:/>|>[^<]*</f>))<v ?(?:/>|></v>)</c>')
_LOSABLE = re.compile(r"xl/(drawings/drawing|media|charts|slicers|threadedComments|ctrlProps|embeddings)")


def fill_workbook(
    upload: Upload, sheets: Mapping[str, Iterable[Filling]], target: BinaryIO, macros: bool
) -> list[Filling]:
    """Gives those that it wrote. A formula that shows nothing is no blank."""
    source, format_ = upload.file, upload.format
    if format_ == "xlsx":
        book = openpyxl.load_workbook(source, rich_text=True, keep_vba=macros)
        named = {sheet.title: sheet for sheet in book.worksheets}
    else:
        book = openpyxl.Workbook()
        book.remove(book.active)
        named = {table.name: _copied(table, book) for table in workbooks.sheets(upload, ImportOptions())}
    written = [one for name, fillings in sheets.items() for one in fillings if _fill(named[name], one)]
    saved = io.BytesIO()
    book.save(saved)
    with zipfile.ZipFile(saved) as archive, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as result:
        parts = {sheet.path.lstrip("/"): sheet.title for sheet in book.worksheets}
        for part in archive.namelist():
            content = archive.read(part)
            if part in parts and b"<f" in content and format_ == "xlsx":
                content = _with_saved_values(content.decode(), source, parts[part]).encode()
            result.writestr(part, content)
    return written


def has_drawings(source: BinaryIO) -> bool:
    """openpyxl draws charts anew, and loses shapes, controls and, without Pillow, pictures."""
    with zipfile.ZipFile(source) as archive:
        return any(map(_LOSABLE.match, archive.namelist()))


def _fill(sheet: Any, filling: Filling) -> bool:
    cell, style = sheet.cell(filling.line, filling.place + 1), filling.style
    if isinstance(cell, MergedCell) or cell.data_type == "f":
        return False
    if cell.number_format == "General":
        cell.number_format = sheet.cell(style.line, filling.place + 1).number_format
    marks.put(cell, filling.held, style.is_date and style.typed)
    marks.mark(cell, filling.prediction)
    return True


def _copied(table: Table, book: Any) -> Any:
    sheet = book.create_sheet(marks.sheet_title(table.name))
    for batch in table.batches():
        for place, cells in enumerate(batch.cells):
            for line, seen, typed in zip(
                batch.lines.tolist(), cells.to_pylist(), batch.typed(place).to_pylist(), strict=True
            ):
                cell = sheet.cell(line, place + 1) if seen else None
                if typed in ("true", "false"):
                    marks.put(cell, typed == "true")
                elif typed and re.match(numbers.PLAIN, typed) and not re.match(r"0\d", seen):
                    marks.put(cell, float(typed))
                elif seen:
                    marks.put(cell, (why_unusable(seen) and "#N/A") or seen, is_date=bool(typed))
    return sheet


def _with_saved_values(xml: str, source: BinaryIO, title: str) -> str:
    """openpyxl keeps a formula or its value. A spreadsheet computes it again on opening, but other readers cannot."""
    book = openpyxl.load_workbook(source, read_only=True, data_only=True)
    book[title].reset_dimensions()
    saved = {cell.coordinate: cell for row in book[title].iter_rows() for cell in row if cell.value is not None}

    def restored(found: re.Match[str]) -> str:
        if (cell := saved.get(found["at"])) is None:
            return (
                f'<c r="{found["at"]}"{found["style"]} t="str">{found["formula"]}<v></v></c>' if computed else found[0]
            )
        value, kind = cell.value, {"e": "e", "b": "b", "s": "str", "str": "str"}.get(cell.data_type, "n")
        if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
            value = to_excel(value, book.epoch)
        text = escape(str(int(value) if isinstance(value, bool) else value))
        return f'<c r="{found["at"]}"{found["style"]} t="{kind}">{found["formula"]}<v>{text}</v></c>'

    # Where some formulas have values, those without came to an empty text.
    computed = any(found["at"] in saved for found in _FORMULA.finditer(xml))
    return _FORMULA.sub(restored, xml)
