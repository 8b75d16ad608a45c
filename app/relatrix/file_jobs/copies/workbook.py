"""A copy of a workbook in which some cells are changed, marked and given a note."""

import datetime
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from html import escape

from relatrix.file_jobs import formulas
from relatrix.file_jobs.edits import Edit
from relatrix.ingest.writing.xlsx import notes
from relatrix.ingest.writing.xlsx.package import MAIN, Package
from relatrix.ingest.writing.xlsx.styles import GENERAL, TEXT, Styles
from relatrix.ingest.writing.xlsx.worksheet import DAY_ZERO, Worksheet, XmlCell, address, escape_text

_DAY_ZERO_1904 = datetime.datetime(1904, 1, 1)
_DAY = datetime.timedelta(days=1)
_NOT_TEXTS = ("n", "b", "d")  # the types of cells: a number, a truth value and an ISO date
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
_HAS_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>]")


def edit_workbook(content: bytes, edits: Mapping[str, Sequence[Edit]]) -> bytes:
    """`edits` are by the sheet's name. Every part that they and their marks do not need keeps its bytes."""
    if not any(edits.values()):
        return content
    package = Package(content)
    styles = Styles(package)
    for name, sheet_edits in edits.items():
        if sheet_edits:
            _edit_sheet(package, name, sheet_edits, styles)
    styles.save()
    if any(_HAS_FORMULA.search(package.read(part)) for part in package.sheet_parts().values()):
        _recalculate_on_opening(package)
    return package.to_bytes()


def _edit_sheet(package: Package, name: str, edits: Sequence[Edit], styles: Styles) -> None:
    part = package.sheet_parts()[name]
    sheet = Worksheet(package.read(part))
    cells_of = lru_cache(sheet.cells)
    settings = package.read_xml(package.workbook_part).find("{*}workbookPr")
    counts_from_1904 = settings is not None and settings.get("date1904") in ("1", "true")
    day_zero = _DAY_ZERO_1904 if counts_from_1904 else DAY_ZERO

    for edit in edits:
        old = cells_of(edit.line).get(edit.place)
        example = cells_of(edit.example_line or 0).get(edit.place)
        cell_type, content = _content(edit, example, day_zero, sheet.prefix)
        style = _style(old, example, styles, holds_number=cell_type == "n" and bool(content))
        attributes = {"r": address(edit.line, edit.place), "s": str(style), "t": cell_type}
        sheet.set_cell(edit.line, edit.place, XmlCell(attributes, content))

    # A saved value that is out of date would mislead every program that does not compute formulas.
    changed = {(edit.line, edit.place): edit.note for edit in edits}
    for formula in formulas.dependents(formulas.find_formulas(package, name, sheet), changed):
        for row, column in formulas.positions(formula.area):
            if cell := cells_of(row).get(column):
                sheet.set_cell(row, column, cell.without_saved_value())

    notes.add_notes(package, part, sheet, changed)
    package.write(part, sheet.to_bytes())


def _content(edit: Edit, example: XmlCell | None, day_zero: datetime.datetime, prefix: str) -> tuple[str, str]:
    """The new cell's type, and the XML inside it."""
    if edit.text is None:
        return "n", ""
    example_type = example.attributes.get("t", "n") if example else None
    if edit.repeats_example and example and example_type in _NOT_TEXTS and example.saved_value:
        return example_type, f"<{prefix}v>{example.saved_value}</{prefix}v>"
    if isinstance(edit.value, datetime.datetime):
        number = (edit.value.replace(tzinfo=None) - day_zero) / _DAY
    elif isinstance(edit.value, datetime.timedelta):
        number = edit.value / _DAY
    elif edit.value is not None:
        number = edit.value
    else:
        text = escape(escape_text(edit.text), quote=False)
        return "inlineStr", f'<{prefix}is><{prefix}t xml:space="preserve">{text}</{prefix}t></{prefix}is>'
    return "n", f"<{prefix}v>{repr(number).removesuffix('.0')}</{prefix}v>"


def _style(old: XmlCell | None, example: XmlCell | None, styles: Styles, *, holds_number: bool) -> int:
    """A cell keeps its look. One that had none, or none for numbers, takes that of its column's other cells."""
    column_style = example.style if example else 0
    style = old.style if old and old.style else column_style
    number_format = styles.number_format(style)
    if holds_number and number_format in (GENERAL, TEXT):
        number_format = styles.number_format(column_style)
    return styles.marked(style, number_format)


def _recalculate_on_opening(package: Package) -> None:
    workbook = package.read_xml(package.workbook_part)
    calculation = workbook.find("{*}calcPr")
    if calculation is None:
        calculation = workbook.makeelement(f"{{{MAIN}}}calcPr")
        earlier = list(workbook.iterchildren(*(f"{{*}}{name}" for name in _BEFORE_CALCULATION)))
        earlier[-1].addnext(calculation)
    if calculation.get("fullCalcOnLoad") not in ("1", "true"):
        calculation.set("fullCalcOnLoad", "1")
        package.write_xml(package.workbook_part, workbook)
