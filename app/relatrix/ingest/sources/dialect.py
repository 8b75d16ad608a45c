"""Separated text as rows.

Arrow reads the regular blocks. It passes over broken quotes and counts no lines, so the csv module reads the others.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.csv

from relatrix.ingest import escapes
from relatrix.ingest.problems import unreadable
from relatrix.ingest.sources.batches import UNUSABLE, Batch, Row, batched, matches
from relatrix.ingest.sources.text import LINE_CHARACTERS

# The limit is the whole process's. Its default, 128 kB, would refuse a long text in a column that we do not even use.
csv.field_size_limit(max(csv.field_size_limit(), LINE_CHARACTERS))

_QUOTE_FAULT = "a double quote is never closed, or text follows it (quotes=keep reads quotes as part of names)"
_OVERLONG_CELL = f"a quoted cell goes on for over {LINE_CHARACTERS:,} characters. Shorten it, or close its quote."
_MOST_OPEN_QUOTES = 100  # each means parsing the lines after it again


@dataclass(frozen=True)
class Dialect:
    """How a file separates and quotes its cells. Its methods take blocks of lines, and the first line's number."""

    delimiter: str
    quoted: bool = True
    comment: str | None = None
    exported: bool = False  # the file starts with the header that our export writes

    def batches(self, blocks: Iterator[list[str]], line: int) -> Iterator[Batch]:
        """The rows, column by column, with the numbers of their lines."""
        open_quotes: list[int] = []
        for lines in filter(None, blocks):
            if columns := self._read_with_arrow(lines):
                yield Batch(np.arange(line, line + len(lines)), columns)
            else:
                yield from batched(self._read_by_row(lines, blocks, line, open_quotes))
            line += len(lines)

    def rows(self, blocks: Iterator[list[str]], line: int) -> Iterator[tuple[int, Row]]:
        """Each row, after the number of the line that it starts on."""
        open_quotes: list[int] = []
        for lines in blocks:
            yield from self._read_by_row(lines, blocks, line, open_quotes)
            line += len(lines)

    def _read_with_arrow(self, lines: list[str]) -> list[pa.StringArray] | None:
        """The columns, or None unless each line is a row of the same width."""
        block = "".join(lines)
        if not self._is_regular(block):
            return None
        quote = '"' if self.quoted else False
        try:
            width = max(1, len(next(self._reader(lines))))
            names = [str(index) for index in range(width)]
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(use_threads=False, column_names=names),
                pyarrow.csv.ParseOptions(delimiter=self.delimiter, quote_char=quote, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
            )
        except (ValueError, csv.Error):
            return None
        return [column.combine_chunks() for column in table.columns] if len(table) == len(lines) else None

    def _is_regular(self, block: str) -> bool:
        """Whether Arrow reads the block as the csv module would."""
        if self.delimiter == " " and re.search(r"\s ", "\n" + block):  # aligned with runs of spaces
            return False
        if (self.comment and self.comment in block) or block[0] == "\ufeff":
            return False
        if not self.quoted or '"' not in block:
            return True
        if self.exported and f'"{self.delimiter}"' in block:  # such rows may have escapes
            return False
        delimiter = re.escape(self.delimiter)
        cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{delimiter}\r\n]*)'
        return bool(matches(pa.array([block]), rf"^{cell}(?:[{delimiter}\r\n]{cell})*$")[0])

    def _reader(self, lines: Iterable[str]) -> Iterator[Row]:
        quote = '"' if self.quoted else None
        return csv.reader(lines, delimiter=self.delimiter, quotechar=quote, skipinitialspace=True, strict=True)

    def _read_by_row(
        self, lines: list[str], blocks: Iterator[list[str]], first_line: int, open_quotes: list[int]
    ) -> Iterator[tuple[int, Row]]:
        """Where a quoted cell goes on beyond `lines`, they are extended from `blocks`.

        The lines on which a quote is never closed are added to `open_quotes`.
        """
        end = 0  # how many of `lines` have been read

        def unread_lines() -> Iterator[str]:
            nonlocal end
            while True:
                if end == len(lines):
                    lines.extend(next(filter(None, blocks), []))
                if end == len(lines):
                    return
                end += 1
                yield lines[end - 1]

        reader = self._reader(unread_lines())
        while end < len(lines):
            start = end
            line = first_line + start
            if self.comment and lines[start].startswith(self.comment):
                end += 1
                continue
            try:
                row = next(reader)
            except csv.Error as error:
                if "field limit" in str(error):
                    raise unreadable(_OVERLONG_CELL, line) from None
                if end > start + 1:
                    open_quotes.append(line)
                if len(open_quotes) > _MOST_OPEN_QUOTES:
                    raise unreadable(f"{_QUOTE_FAULT}, as in many rows before.", line) from None
                row = self._read_padded_line(lines[start])
                end = start + 1
                reader = self._reader(unread_lines())
            if self.exported and lines[start].startswith('"'):
                row = escapes.as_exported(row, "".join(lines[start:end]), self.delimiter)
            yield line, row

    def _read_padded_line(self, line: str) -> Row:
        """Spaces after a closing quote are the one fault that has a single reading. Any other gives an unusable row."""
        padded = rf'((?:^|{re.escape(self.delimiter)}) *+"(?:[^"]|"")*+") +'
        try:
            return next(self._reader([re.sub(padded, r"\1", line)]))
        except csv.Error:
            return [] if line.startswith("#") else [UNUSABLE + _QUOTE_FAULT]
