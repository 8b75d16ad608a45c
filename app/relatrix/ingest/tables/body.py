"""The rows under a header, cleaned and spooled: without blank rows, repeated headers, remarks or a row of totals."""

import re
from collections.abc import Collection
from functools import reduce
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import listed, shown
from relatrix.ingest.sources.batches import Batch, Table, filled, row_fault, why_unusable
from relatrix.ingest.tables import footer, headings, numbers
from relatrix.ingest.tables.header import Header, is_remark
from relatrix.ingest.tables.options import items
from relatrix.ingest.tables.spool import Spool
from relatrix.ingest.tables.survey import Cells

_SPACES = "".join(filter(str.isspace, map(chr, range(128))))  # those that are trimmed off any name
_RULE = r"^\s*(?::?-{3,}:?|`{3}\w*)\s*$"  # under a Markdown or SQL header, or around pasted code


def cleaned(texts: pa.Array, missing: Collection[str] = ()) -> pa.Array:
    """Trimmed, in Unicode NFC, and null where empty."""
    if not _bytes(texts).all():
        texts = pc.replace_substring(texts, "\0", "")  # as exports of fixed width leave them
    if _bytes(texts).max(initial=0) < 128:
        texts = pc.ascii_trim(texts, _SPACES)
    else:
        texts = pc.utf8_normalize(pc.utf8_trim_whitespace(texts), "NFC")
    empty = pc.is_in(texts, pa.array(["", *missing])) if missing else pc.equal(pc.binary_length(texts), 0)
    return pc.if_else(empty, None, texts) if empty.true_count else texts


def _bytes(texts: pa.Array) -> np.ndarray:
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)


class Body:
    def __init__(self, table: Table, header: Header, codes: Collection[int], where: str, collector: Collector) -> None:
        """In the columns `codes`, a workbook's numbers are names, and so count as the sheet shows them."""
        self._table, self._header, self._codes, self._where, self._collector = table, header, codes, where, collector
        self._missing = items(collector.options.missing)
        self._width = len(header.cells)

    def spool(self, file: BinaryIO) -> Spool:
        spool = Spool(file, self._width)
        last: list[Cells] = []
        for batch in self._table.batches(self._header.skip):
            self._collector.on_batch()
            columns = [self._cells(batch, place) for place in range(self._width)]
            wanted = self._data_rows(batch, columns)
            if wanted.true_count:
                columns = [cells.where(wanted) for cells in columns]
                if last:  # a footer may lie across two batches
                    columns = [held.followed_by(cells) for held, cells in zip(last, columns, strict=True)]
                size = len(columns[0].lines)
                end = size if self._header.exported else footer.start(columns)
                last = [cells.part(slice(end, None)) for cells in columns] if end < size else []
                self._add([cells.part(slice(end)) for cells in columns], spool)
        self._end(last, spool)
        return spool

    def _add(self, columns: list[Cells], spool: Spool) -> None:
        if not self._header.exported and (cell := footer.first_total(columns[0])):
            detail = f"Line {cell.line}{self._where}, {shown(cell.text)}, was read as a row. If it sums up others,"
            self._collector.warn(f"total_kept {self._where}", f"{detail} delete it from the file.")
        spool.add(columns)

    def _end(self, last: list[Cells], spool: Spool) -> None:
        summed = False
        for place, line in enumerate(last[0].lines if last else ()):
            row = [cells.part(slice(place, place + 1)) for cells in last]
            if footer.sums_up(row, spool, after_totals=summed):
                summed = True
                self._collector.skip("total_row", f"Line {line}{self._where} holds totals, and was left out.")
            elif footer.is_note(row, after_totals=summed):
                self._collector.count("footnotes", f"Line {line}{self._where} was left out as a note under the table.")
            else:
                summed = False
                self._add(row, spool)

    def _cells(self, batch: Batch, place: int) -> Cells:
        texts, typed, mask = batch.column(place), batch.typed(place), None
        if typed.null_count < len(typed):
            unusable = pc.starts_with(texts, "\0")
            coded = pc.match_substring_regex(texts, r"^[\d .()+-]+$" if place in self._codes else r"^0\d[\d -]*$")
            shows_code = pc.and_not(pc.and_(coded, pc.match_substring_regex(typed, numbers.PLAIN)), unusable)
            mask = pc.and_not(typed.is_valid(), pc.fill_null(shows_code, False))
            texts = pc.if_else(mask, typed, texts)
        if not _bytes(texts).all() and (unusable := pc.fill_null(pc.starts_with(texts, "\0"), False)).true_count:
            # Alone in its row, such a cell stands for a row that could not be parsed.
            noted = unusable if place else pc.and_(unusable, batch.column(1).is_valid())
            self._note_unusable(Cells(batch.lines, texts).where(noted), place)
            texts = pc.if_else(unusable, None, texts)
        if self._header.exported and self._table.delimiter == ",":
            texts = pc.replace_substring_regex(texts, headings.GUARDED, r"\1")
        return Cells(batch.lines, cleaned(texts, self._missing), mask)

    def _note_unusable(self, cells: Cells, place: int) -> None:
        name = self._header.cells[place]
        if len(cells.lines):
            cause = why_unusable(cells.texts[0].as_py())
            detail = f"Line {cells.lines[0]}{self._where}: {shown(name)} {cause}, and was read as empty."
            self._collector.count(f"unusable_cells {name}", detail, len(cells.lines))

    def _data_rows(self, batch: Batch, columns: list[Cells]) -> pa.Array:
        first = batch.column(0)
        wanted = reduce(pc.or_, (cells.texts.is_valid() for cells in columns))
        odd = [cleaned(cells).is_valid() for cells in batch.cells[self._width :]]
        starts = {"#", "\0", "---", ":--", "```", self._collector.options.comment or "#"}
        odd += [pc.starts_with(first, start) for start in starts]
        if self._header.line:
            odd.append(pc.equal(columns[-1].texts, self._header.cells[-1]))
        if self._table.delimiter:
            odd.append(pc.and_(wanted, batch.column(self._width - 1).is_null()))
        places = pc.indices_nonzero(pc.fill_null(reduce(pc.or_kleene, odd), False))
        if not len(places):
            return wanted
        mask = wanted.to_numpy(zero_copy_only=False).copy()
        rows = zip(*(cells.take(places).to_pylist() for cells in batch.cells), strict=True)
        for place, row in zip(places.to_pylist(), rows, strict=True):
            mask[place] &= self._is_data(int(batch.lines[place]), [cell for cell in row if cell is not None])
        return pa.array(mask)

    def _is_data(self, line: int, row: list[str]) -> bool:
        collector, width, where = self._collector, self._width, self._where
        if cause := row_fault(row):
            collector.bad_row(line, cause)
            return False
        if self._table.keys is not None or (self._header.exported and len(row) <= width and row != self._header.cells):
            return True
        if all(re.match(_RULE, row[place]) for place in filled(row)):
            return False
        if is_remark(row, collector.options, width):
            collector.count(
                "comments", f"Line {line}{where} was left out as a comment. To keep it, pass comments=false."
            )
            return False
        if [cell.strip() for cell in row[:width]] == self._header.cells:
            collector.count("repeated_header", f"Line {line}{where} repeats the header, and was left out.")
            return False
        if (size := filled(row)[-1] + 1) > width and self._table.delimiter:
            remedy = "a value with a separator in it needs double quotes"
            collector.bad_row(line, f"the row has {size} cells where the header has {width}: {listed(row)}; {remedy}")
            return False
        if size > width:
            collector.count("unnamed_cells", f"Line {line}{where} has a cell under no column name, which was left out.")
        elif len(row) < width and self._table.delimiter and not footer.NOTE.match(row[0]):
            collector.count("short_rows", f"Line {line} has fewer cells than the header; its last count as empty.")
        return True
