"""Separated text as rows. Arrow reads the regular stretches. It passes over broken quotes and counts no lines, so
Python's csv module reads the others."""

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
from relatrix.ingest.sources.text import LINE_BYTES

# The limit is the whole process's. Its default, 128 kB, would refuse a long text in a column that we do not even use.
csv.field_size_limit(max(csv.field_size_limit(), LINE_BYTES))

_QUOTE_FAULT = "a double quote is never closed, or text follows it (quotes=keep reads quotes as part of names)"
_RUNAWAY_QUOTES = 100  # each means parsing the lines after it again


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoted: bool = True
    comment: str | None = None
    exported: bool = False  # the file starts with the header that our export writes

    def batches(self, blocks: Iterator[list[str]], line: int) -> Iterator[Batch]:
        runaways: list[int] = []
        for lines in filter(None, blocks):
            if cells := self._regular(lines):
                yield Batch(np.arange(line, line + len(lines)), cells)
            else:
                yield from batched(self._rows(lines, blocks, line, runaways))
            line += len(lines)

    def rows(self, blocks: Iterator[list[str]], line: int) -> Iterator[tuple[int, Row]]:
        runaways: list[int] = []
        for lines in blocks:
            yield from self._rows(lines, blocks, line, runaways)
            line += len(lines)

    def _regular(self, lines: list[str]) -> list[pa.StringArray] | None:
        """The columns, if each line is a row of the same width."""
        block, mark = "".join(lines), re.escape(self.delimiter)
        padded = self.delimiter == " " and re.search(r"\s ", "\n" + block)
        if padded or (self.comment and self.comment in block) or block[0] == "\ufeff":
            return None
        if self.quoted and '"' in block:
            cell = rf'(?:"(?:[^"\r\n]|"")*"|[^"{mark}\r\n]*)'
            escaped = self.exported and f'"{self.delimiter}"' in block
            if escaped or not matches(pa.array([block]), rf"^{cell}(?:[{mark}\r\n]{cell})*$")[0]:
                return None
        try:
            names = [str(index) for index, _ in enumerate(next(self._reader(lines)))]
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block.encode()),
                pyarrow.csv.ReadOptions(use_threads=False, column_names=names or ["0"]),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, quote_char=self.quoted and '"', ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names or ["0"], pa.string())),
            )
        except (ValueError, csv.Error):
            return None
        return [column.combine_chunks() for column in table.columns] if len(table) == len(lines) else None

    def _reader(self, lines: Iterable[str]) -> Iterator[Row]:
        mark = '"' if self.quoted else None
        return csv.reader(lines, delimiter=self.delimiter, quotechar=mark, skipinitialspace=True, strict=True)

    def _rows(
        self, lines: list[str], blocks: Iterator[list[str]], line: int, runaways: list[int]
    ) -> Iterator[tuple[int, Row]]:
        """Where a quoted cell goes on beyond `lines`, they are extended from `blocks`."""
        end = 0

        def feed() -> Iterator[str]:
            nonlocal end
            while True:
                if end == len(lines):
                    lines.extend(next(filter(None, blocks), []))
                if end == len(lines):
                    return
                end += 1
                yield lines[end - 1]

        reader = self._reader(feed())
        while (start := end) < len(lines):
            if self.comment and lines[start].startswith(self.comment):
                end += 1
                continue
            try:
                row = next(reader)
            except csv.Error:
                runaways += [start] * (end > start + 1)
                if len(runaways) > _RUNAWAY_QUOTES:
                    raise unreadable(f"{_QUOTE_FAULT}, as in many rows before.", line + start) from None
                row, end, reader = self._without_padding(lines[start]), start + 1, self._reader(feed())
            if self.exported and lines[start].startswith('"'):
                row = escapes.as_exported(row, "".join(lines[start:end]), self.delimiter)
            yield line + start, row

    def _without_padding(self, line: str) -> Row:
        """Spaces after a closing quote are the one fault that has a single reading."""
        padded = rf'((?:^|{re.escape(self.delimiter)}) *+"(?:[^"]|"")*+") +'
        try:
            return next(self._reader([re.sub(padded, r"\1", line)]))
        except csv.Error:
            return [] if line.startswith("#") else [UNUSABLE + _QUOTE_FAULT]
