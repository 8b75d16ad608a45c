"""Which cells of a sheet each formula reads, and so which formulas depend on some cells."""

import re
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from relatrix.ingest.writing.xlsx.package import Package
from relatrix.ingest.writing.xlsx.worksheet import (
    LAST_COLUMN,
    LAST_ROW,
    Area,
    Position,
    Worksheet,
    column_letters,
    column_place,
)

_COLUMN = r"\$?[A-Z]{1,3}"
_ROW = r"\$?\d+"
_TOKEN = re.compile(
    r'"[^"]*"'  # a text, in which nothing is a reference
    r"|(?:'(?P<quoted_sheet>(?:[^']|'')+)'!|(?P<sheet>[\w.\[\]]+)!)?"
    rf"(?:(?P<area>{_COLUMN}{_ROW}(?::{_COLUMN}{_ROW})?|{_COLUMN}:{_COLUMN}|{_ROW}:{_ROW})(?![\w.(\[])"
    r"|(?P<name>[\w.\\]+)(?P<table_columns>\[(?:[^\[\]]|\[[^\]]*\])*\])?)"
)
_READ_ANYWHERE = ("INDIRECT", "OFFSET")  # functions whose cells are known only once they are computed
_MOST_NAME_DEPTH = 8  # names may be defined by each other, even in a circle


class FormulaCell(NamedTuple):
    area: Area  # the cells that it gives values to, which are several for an array formula
    reads: tuple[Area, ...]  # on its own sheet


class _ExcelTable(NamedTuple):
    area: Area
    columns: dict[str, int]  # by name, in lower case


def find_formulas(package: Package, sheet_name: str, sheet: Worksheet) -> list[FormulaCell]:
    """Every formula of a sheet, from the top."""
    references = _References(package, sheet_name)
    shared: dict[str, tuple[str, Position]] = {}
    found = []
    for row, column, formula in sheet.formulas():
        text = formula.text
        origin = (row, column)
        area = Area(row, column, row, column)
        if formula.attributes.get("t") == "shared":
            text, origin = shared.setdefault(formula.attributes.get("si", ""), (text, origin))
        elif "ref" in formula.attributes:
            area = Area.parse(formula.attributes["ref"])
        reads = references.areas(text, row, (row - origin[0], column - origin[1]))
        found.append(FormulaCell(area, tuple(reads)))
    return found


def dependents(formulas: list[FormulaCell], cells: Iterable[Position]) -> list[FormulaCell]:
    """The formulas that read one of the cells, themselves or through other formulas."""
    rows_by_column: dict[int, list[int]] = defaultdict(list)
    for row, column in sorted(cells):
        rows_by_column[column].append(row)
    found: list[FormulaCell] = []
    waiting = formulas
    while True:
        still_waiting = []
        for formula in waiting:
            if not any(_holds_any(area, rows_by_column) for area in formula.reads):
                still_waiting.append(formula)
                continue
            found.append(formula)
            for row, column in positions(formula.area):
                insort(rows_by_column[column], row)
        if len(still_waiting) == len(waiting):
            return found
        waiting = still_waiting[::-1]  # so that a chain which runs up the sheet also takes one pass


def positions(area: Area) -> list[Position]:
    return [(row, column) for row in range(area.top, area.bottom + 1) for column in range(area.left, area.right + 1)]


def _holds_any(area: Area, rows_by_column: Mapping[int, list[int]]) -> bool:
    for column, rows in rows_by_column.items():
        if area.left <= column <= area.right:
            first = bisect_left(rows, area.top)
            if first < len(rows) and rows[first] <= area.bottom:
                return True
    return False


class _References:
    """Finds the areas of one sheet that a formula names: by address, by a defined name, or as a table's columns."""

    def __init__(self, package: Package, sheet_name: str) -> None:
        self._sheet_name = sheet_name.casefold()
        self._names: dict[str, list[str]] = defaultdict(list)
        for name in package.read_xml(package.workbook_part).iterfind("{*}definedNames/{*}definedName"):
            self._names[name.get("name").casefold()].append(name.text or "")
        self._tables = {}
        for related in package.relationships(package.sheet_parts()[sheet_name]):
            if related.kind == "table":
                table = package.read_xml(related.target)
                area = Area.parse(table.get("ref"))
                names = [column.get("name").casefold() for column in table.iterfind("{*}tableColumns/{*}tableColumn")]
                columns = {name: area.left + offset for offset, name in enumerate(names)}
                self._tables[table.get("displayName").casefold()] = _ExcelTable(area, columns)

    def areas(self, text: str, row: int, shift: Position = (0, 0), depth: int = 0) -> Iterable[Area]:
        """`shift` is how far the formula's cell lies from the one for which its text was written."""
        for token in _TOKEN.finditer(text):
            sheet_name = token["sheet"] or (token["quoted_sheet"] or "").replace("''", "'")
            if sheet_name and sheet_name.casefold() != self._sheet_name:
                continue
            name = (token["name"] or "").casefold()
            if token["area"]:
                yield Area.parse(_shifted(token["area"], shift))
            elif name.upper() in _READ_ANYWHERE:
                yield Area(1, 0, LAST_ROW, LAST_COLUMN)
            elif name in self._tables:
                yield _table_area(self._tables[name], token["table_columns"] or "", row)
            elif depth < _MOST_NAME_DEPTH:
                for definition in self._names.get(name, ()):
                    yield from self.areas(definition, row, depth=depth + 1)


def _shifted(area: str, shift: Position) -> str:
    """Rows and columns with a dollar sign stay."""
    rows, columns = shift

    def move(part: re.Match[str]) -> str:
        if part[0].startswith("$"):
            return part[0]
        if part[0].isdigit():
            return str(max(int(part[0]) + rows, 1))
        return column_letters(max(column_place(part[0]) + columns, 0))

    return re.sub(r"\$?(?:[A-Z]+|\d+)", move, area) if rows or columns else area


def _table_area(table: _ExcelTable, selection: str, row: int) -> Area:
    """For a selection such as `[price]` or `[[#This Row],[price]:[tax]]`."""
    items = [re.sub(r"'(.)", r"\1", item).casefold() for item in re.findall(r"\[([^\[\]]*)\]", selection)]
    area = table.area
    if columns := [table.columns[item] for item in items if item in table.columns]:
        area = area._replace(left=min(columns), right=max(columns))
    return area._replace(top=row, bottom=row) if "#this row" in items else area
