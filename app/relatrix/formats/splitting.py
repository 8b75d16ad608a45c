"""Splitting separated text into rows, each with the line that it starts on."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from relatrix.formats import escapes
from relatrix.formats.cells import Batch, Grid, Row, unusable
from relatrix.formats.problems import unreadable
from relatrix.formats.text import LINE_BYTES

if TYPE_CHECKING:
    from _csv import Reader

# The limit is the whole process's. Its default, 128 kB, would refuse a long text in a column that we do not even use.
csv.field_size_limit(max(csv.field_size_limit(), LINE_BYTES))

_QUOTE_FAULT = "a double quote is never closed, or text follows it (quotes=keep reads quotes as part of names)"
# Each runaway quote means parsing the lines after it again.
_RUNAWAY_QUOTES = 100


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True
    exported: bool = False  # the file starts with the header that our export writes

    def parse(self, lines: Iterable[str]) -> "Reader":
        quoting: Literal[0, 3] = csv.QUOTE_MINIMAL if self.quoted else csv.QUOTE_NONE
        return csv.reader(lines, delimiter=self.delimiter, quoting=quoting, skipinitialspace=True, strict=True)


def split_rows(blocks: Iterable[list[str]], dialect: Dialect, first_line: int) -> Iterator[Batch]:
    splitter = _Splitter(dialect, first_line)
    for lines in blocks:
        yield splitter.split(lines, last=False)
    yield splitter.split([], last=True)


class _Splitter:
    def __init__(self, dialect: Dialect, first_line: int) -> None:
        self._dialect = dialect
        self._line = first_line
        self._unfinished: list[str] = []  # the start of a row whose quoted cell goes on in the next block
        self._runaways = 0
        self._padded = re.compile(rf'((?:^|{re.escape(dialect.delimiter)}) *+"(?:[^"]|"")*+") +')

    def split(self, lines: list[str], last: bool) -> Batch:
        lines, self._unfinished = self._unfinished + lines, []
        rows = self._grid(lines) or self._row_a_line(lines)
        if rows is None:
            return self._row_by_row(lines, last)
        self._line += len(lines)
        return Batch(range(self._line - len(lines), self._line), rows)

    def _grid(self, lines: list[str]) -> Grid | None:
        """The fast path, for lines of one width with no quoting: one split of the whole block."""
        mark, block = self._dialect.delimiter, "".join(lines).replace("\r\n", "\n")
        if not lines or mark == " " or "\r" in block or (self._dialect.quoted and '"' in block):
            return None
        # Each line's end becomes a cell of its own, and those must fall into one column.
        cells = block.replace("\n", f"{mark}\n{mark}").split(mark)[:-1]
        width = lines[0].count(mark) + 1
        if len(cells) != len(lines) * (width + 1) or cells[width :: width + 1].count("\n") != len(lines):
            return None
        return Grid([cells[column :: width + 1] for column in range(width)])

    def _row_a_line(self, lines: list[str]) -> list[Row] | None:
        try:
            rows = list(self._dialect.parse(lines))
        except csv.Error:
            return None
        if len(rows) != len(lines):
            return None
        return list(map(self._unescaped, rows, lines)) if self._dialect.exported else rows

    def _row_by_row(self, lines: list[str], last: bool) -> Batch:
        numbers, rows, start = [], [], 0
        while start < len(lines):
            reader = self._dialect.parse(map(lines.__getitem__, range(start, len(lines))))
            try:
                row = next(reader)
                size = reader.line_num
            except csv.Error:
                if not last and start + reader.line_num == len(lines) and sum(map(len, lines[start:])) < LINE_BYTES:
                    self._unfinished = lines[start:]
                    break
                self._runaways += reader.line_num > 1
                if self._runaways > _RUNAWAY_QUOTES:
                    raise unreadable(f"{_QUOTE_FAULT}, as in many rows before.", self._line + start) from None
                row, size = self._without_padding(lines[start]), 1
            numbers.append(self._line + start)
            rows.append(self._unescaped(row, "".join(lines[start : start + size])))
            start += size
        self._line += start
        return Batch(numbers, rows)

    def _without_padding(self, line: str) -> Row:
        """Spaces after a closing quote are the one fault that has a single reading."""
        try:
            return next(self._dialect.parse([self._padded.sub(r"\1", line)]))
        except csv.Error:
            return [] if line.startswith("#") else [unusable(_QUOTE_FAULT)]

    def _unescaped(self, row: Row, line: str) -> Row:
        if self._dialect.exported and line.startswith('"'):
            return escapes.as_exported(row, line, self._dialect.delimiter)
        return row
