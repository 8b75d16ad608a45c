"""A worksheet's XML as text. Cells are found by patterns, so every character outside a changed cell stays.

A parsed tree would also take some thirty times the memory.
"""

import datetime
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from html import unescape
from typing import NamedTuple

Position = tuple[int, int]  # row and column

DAY_ZERO = datetime.datetime(1899, 12, 30)  # right from March 1900 on, since Excel takes 1900 for a leap year
LAST_ROW = 1_048_576
LAST_COLUMN = 16_383  # columns count from 0 here, as a table's places do, and rows from 1

# Some programs write every tag with a namespace prefix, as in <x:row>.
_ROW = re.compile(r"<((?:\w+:)?row)\b([^>]*?)(?:/>|>(.*?)</\1\s*>)", re.S)
_CELL = re.compile(r"<((?:\w+:)?c)\b([^>]*?)(?:/>|>(.*?)</\1\s*>)", re.S)
_FORMULA = re.compile(r"<((?:\w+:)?f)\b([^>]*?)(?:/>|>(.*?)</\1\s*>)", re.S)
_VALUE = re.compile(r"<((?:\w+:)?v)\b[^>]*?(?:/>|>(.*?)</\1\s*>)", re.S)
_MERGE = re.compile(r"<(?:\w+:)?mergeCell\b([^>]*)>")
_DATA_END = re.compile(r"</(\w+:|)sheetData\s*>|<(\w+:|)sheetData\s*/>")
_TAG = re.compile(r"""<(/?)(?:\w+:)?(\w+)((?:"[^"]*"|'[^']*'|[^>"'])*)>""")
_ATTRIBUTE = re.compile(r"""([\w:]+)\s*=\s*(?:"([^"]*)"|'([^']*)')""")
# What XML cannot hold, and text that a reader would take for the escape of such a character.
_NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_ADDRESS = re.compile(r"\$?([A-Za-z]*)\$?(\d*)")


class Area(NamedTuple):
    """A rectangle of cells. Its edges belong to it."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, text: str) -> "Area":
        """From `B2`, `B2:$C$9`, `B:C` or `2:9`."""
        corners = _ADDRESS.findall(text)
        rows = [int(digits) for _, digits in corners if digits] or [1, LAST_ROW]
        columns = [column_place(letters) for letters, _ in corners if letters] or [0, LAST_COLUMN]
        return cls(min(rows), min(columns), max(rows), max(columns))


class Formula(NamedTuple):
    """A cell's `<f>` element."""

    text: str  # empty in a cell that shares another's
    attributes: dict[str, str]


@dataclass(frozen=True)
class XmlCell:
    """A cell's `<c>` element."""

    attributes: dict[str, str]  # `r` is its address, `s` its style and `t` its type
    content: str = ""
    xml: str | None = None  # as it stood in the file, while it is unchanged

    @property
    def style(self) -> int:
        """Its position among the workbook's cell styles."""
        return int(self.attributes.get("s") or 0)

    @property
    def saved_value(self) -> str | None:
        """A number's digits, 0 or 1 for a truth value, or a shared text's position."""
        found = _VALUE.search(self.content)
        return found[2] if found else None

    @property
    def formula(self) -> Formula | None:
        """Its formula, if it has one."""
        found = _FORMULA.search(self.content)
        return Formula(unescape(found[3] or ""), _parse_attributes(found[2])) if found else None

    def without_saved_value(self) -> "XmlCell":
        """A copy that keeps its formula but not the result, so that a spreadsheet computes that anew."""
        attributes = {name: value for name, value in self.attributes.items() if name not in ("t", "vm")}
        return replace(self, attributes=attributes, content=_VALUE.sub("", self.content), xml=None)


class Worksheet:
    """One sheet's XML, in which cells can be read and replaced."""

    def __init__(self, content: bytes) -> None:
        self._xml = content.decode()
        data_end = _DATA_END.search(self._xml)
        self.prefix = (data_end[1] or data_end[2] or "") if data_end else ""
        self._tail_start = data_end.end() if data_end else len(self._xml)
        self._tail = self._xml[self._tail_start :]
        self._changed: dict[int, dict[int, XmlCell]] = {}
        self._rows: dict[int, re.Match[str]] = {}
        number = 0
        for row in _ROW.finditer(self._xml, 0, self._tail_start):
            number = int(_parse_attributes(row[2]).get("r") or number + 1)
            self._rows[number] = row

    def cells(self, row: int) -> dict[int, XmlCell]:
        """A row's cells as they were read, by column."""
        cells = {}
        column = -1
        content = self._rows[row][3] if row in self._rows else None
        for found in _CELL.finditer(content or ""):
            attributes = _parse_attributes(found[2])
            if "r" in attributes:
                column = column_place(attributes["r"].rstrip("0123456789"))
                cells[column] = XmlCell(attributes, found[3] or "", found[0])
            else:
                column += 1
                cells[column] = XmlCell({"r": address(row, column)} | attributes, found[3] or "")
        return cells

    def formulas(self) -> Iterator[tuple[int, int, Formula]]:
        """Each with its row and column, from the top."""
        for row, found in self._rows.items():
            if f"<{self.prefix}f" in found[0]:
                for column, cell in self.cells(row).items():
                    if formula := cell.formula:
                        yield row, column, formula

    def merged_areas(self) -> list[Area]:
        """The rectangles of merged cells."""
        return [Area.parse(_parse_attributes(found[1])["ref"]) for found in _MERGE.finditer(self._tail)]

    def set_cell(self, row: int, column: int, cell: XmlCell) -> None:
        """Replaces or adds a cell. Its row must exist."""
        self._changed.setdefault(row, {})[column] = cell

    def find_element(self, name: str) -> dict[str, str] | None:
        """The attributes of the sheet's element of this name, among those after the cells."""
        return next((_parse_attributes(tag[3]) for tag in self._elements_after_cells() if tag[2] == name), None)

    def insert_element(self, xml: str, before: tuple[str, ...]) -> None:
        """Puts an element after the cells, and in front of any that has one of these names."""
        following = (tag.start() for tag in self._elements_after_cells() if tag[2] in before)
        position = next(following, self._tail.rfind("</"))
        self._tail = self._tail[:position] + xml + self._tail[position:]

    def _elements_after_cells(self) -> Iterator[re.Match[str]]:
        depth = 0
        for tag in _TAG.finditer(self._tail):
            if tag[1]:
                depth -= 1
                continue
            if depth == 0:
                yield tag
            if not tag[3].endswith("/"):
                depth += 1

    def to_bytes(self) -> bytes:
        """The sheet's XML with all changes made."""
        pieces = []
        copied_to = 0
        for number, row in self._rows.items():
            if number in self._changed:
                pieces += [self._xml[copied_to : row.start()], self._write_row(number)]
                copied_to = row.end()
        return "".join([*pieces, self._xml[copied_to : self._tail_start], self._tail]).encode()

    def _write_row(self, number: int) -> str:
        tag, attributes, _ = self._rows[number].groups()
        attributes = re.sub(r'\sspans="[^"]*"', "", attributes)  # only a hint, which a new cell may outgrow
        cells = self.cells(number) | self._changed[number]
        written = "".join(cells[column].xml or self._write_cell(cells[column]) for column in sorted(cells))
        return f"<{tag}{attributes}>{written}</{tag}>"

    def _write_cell(self, cell: XmlCell) -> str:
        attributes = "".join(f' {name}="{value}"' for name, value in cell.attributes.items())
        return f"<{self.prefix}c{attributes}>{cell.content}</{self.prefix}c>"


def escape_text(text: str) -> str:
    """As a workbook's XML holds it, where `_x000D_` stands for a carriage return."""
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _parse_attributes(text: str) -> dict[str, str]:
    return {name: double_quoted or single_quoted for name, double_quoted, single_quoted in _ATTRIBUTE.findall(text)}


@cache
def column_place(letters: str) -> int:
    """0 for A, and 26 for AA."""
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number - 1


@cache
def column_letters(place: int) -> str:
    """A for 0, and AA for 26."""
    earlier, last = divmod(place, 26)
    return (column_letters(earlier - 1) if earlier else "") + chr(ord("A") + last)


def address(row: int, column: int) -> str:
    """`B3` for row 3 and column 1."""
    return f"{column_letters(column)}{row}"
