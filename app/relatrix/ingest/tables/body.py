"""The rows under a header, cleaned and spooled: without blank rows, repeated headers, remarks, totals or notes."""

import re
from collections.abc import Collection
from functools import reduce
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest import escapes
from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import listed, shown
from relatrix.ingest.sources.batches import Batch, Row, Table, filled, row_fault, why_unusable
from relatrix.ingest.tables import footer, header_rows, numbers
from relatrix.ingest.tables.header import Header, is_remark
from relatrix.ingest.tables.options import items
from relatrix.ingest.tables.spool import Spool
from relatrix.ingest.tables.survey import Cells

_SPACES = "".join(filter(str.isspace, map(chr, range(128))))  # those that are trimmed off any name
_RULE = r"^\s*(?::?-{3,}:?|`{3}\w*)\s*$"  # under a Markdown or SQL header, or around pasted code
_TOTALS_NAMED = 25
_SHOWN_AS_CODE = r"^[\d .()+-]+$"
_SHOWN_WITH_LEADING_ZERO = r"^0\d[\d -]*$"


def cleaned(texts: pa.Array, missing: Collection[str] = ()) -> pa.Array:
    """The texts trimmed and in Unicode NFC, with null for those that are empty or among `missing`."""
    if _has_nul(texts):
        texts = pc.replace_substring(texts, "\0", "")  # as exports of fixed width leave them
    if _bytes(texts).max(initial=0) < 128:
        texts = pc.ascii_trim(texts, _SPACES)
    else:
        texts = pc.utf8_normalize(pc.utf8_trim_whitespace(texts), "NFC")
    empty = pc.is_in(texts, pa.array(["", *missing])) if missing else pc.equal(pc.binary_length(texts), 0)
    return pc.if_else(empty, None, texts) if empty.true_count else texts


def _bytes(texts: pa.Array) -> NDArray[np.uint8]:
    return np.frombuffer(texts.buffers()[2] or b"", np.uint8)


def _has_nul(texts: pa.Array) -> bool:
    return not _bytes(texts).all()


class Body:
    """Reads a table's rows, and tells the collector of each one that it leaves out."""

    def __init__(self, table: Table, header: Header, codes: Collection[int], where: str, collector: Collector) -> None:
        """In the columns `codes`, a workbook's numbers are names, and so count as the sheet shows them.

        `where` follows a line's number in messages, as " in the sheet 'Orders'" does.
        """
        self._table = table
        self._header = header
        self._codes = codes
        self._where = where
        self._collector = collector
        self._missing = items(collector.options.missing)
        self._width = len(header.cells)
        self._header_rows = [_trimmed(cells) for _, cells in header.rows]

    def spool(self, file: BinaryIO) -> Spool:
        """The table's records, written to the end of `file`."""
        self._warn_of_header()
        spool = Spool(file, self._width)
        for batch in self._table.batches(self._header.skip):
            self._collector.on_batch()
            columns = [self._cells(batch, place) for place in range(self._width)]
            wanted = self._data_rows(batch, columns)
            spool.add([cells.where(wanted) for cells in columns])
        if self._header.exported or self._table.has_only_records:
            return spool
        decimal_mark = {"point": ".", "comma": ","}.get(self._collector.options.decimal or "")
        extra_rows = footer.find_extra_rows(spool, decimal_mark)
        self._warn_of_extra_rows(extra_rows)
        left_out = [row.number for row in extra_rows if row.role != "unproven_total"]
        return spool.without(left_out) if left_out else spool

    def _warn_of_header(self) -> None:
        for line, row in self._header.left_out:
            cells = listed([row[place].strip() for place in filled(row)])
            detail = f"Line {line}{self._where} was left out, as a further row of the header: {cells}."
            self._collector.count("header_rows", detail)
        if repeated := header_rows.repeated(self._header.cells):
            detail = f"Several columns{self._where} are called {listed(repeated)}. The later ones were numbered from 2."
            self._collector.warn(f"repeated_headings {self._where}", detail)

    def _warn_of_extra_rows(self, extra_rows: list[footer.ExtraRow]) -> None:
        totals = [row for row in extra_rows if row.role == "total"]
        if totals:
            named = [f"line {row.line} ({shown(row.label)})" if row.label else f"line {row.line}" for row in totals]
            more = ", …" if len(named) > _TOTALS_NAMED else ""
            detail = f"Rows of totals{self._where} were left out: {', '.join(named[:_TOTALS_NAMED])}{more}."
            self._collector.skip(f"total_row {self._where}", detail, len(totals))
        for row in extra_rows:
            line = f"Line {row.line}{self._where}"
            if row.role == "note":
                self._collector.count("footnotes", f"{line} was left out as a note under the table.")
            elif row.role == "unproven_total":
                detail = (
                    f"{line}, {shown(row.label)}, was read as a row. If it sums up others, delete it from the file."
                )
                self._collector.warn(f"total_kept {self._where}", detail)

    def _cells(self, batch: Batch, place: int) -> Cells:
        """One column of the batch, cleaned. A workbook's numbers and dates are given in their plain form."""
        texts = batch.column(place)
        is_typed = None
        values = batch.typed(place)
        if values.null_count < len(values):
            looks_like_code = pc.match_substring_regex(
                texts, _SHOWN_AS_CODE if place in self._codes else _SHOWN_WITH_LEADING_ZERO
            )
            is_code = pc.and_(looks_like_code, pc.match_substring_regex(values, numbers.PLAIN))
            is_typed = pc.and_not(values.is_valid(), pc.fill_null(is_code, False))
            texts = pc.if_else(is_typed, values, texts)
        if _has_nul(texts):
            texts = self._without_unusable(texts, batch, place)
        if self._header.exported and self._table.delimiter in (",", "\t"):
            texts = pc.replace_substring_regex(texts, escapes.GUARDED, r"\1")
        if self._collector.for_cleaning:
            padded = Cells(batch.lines, texts).where(pc.not_equal(texts, pc.utf8_trim_whitespace(texts)))
            if len(padded.lines):
                self._collector.untrimmed.setdefault((self._table.name, place), []).append((padded.lines, padded.texts))
        return Cells(batch.lines, cleaned(texts, self._missing), is_typed)

    def _without_unusable(self, texts: pa.Array, batch: Batch, place: int) -> pa.Array:
        """Empties the cells that hold no text or number, such as a spreadsheet's errors, with a warning."""
        unusable = pc.fill_null(pc.starts_with(texts, "\0"), False)
        # Alone in its row, such a cell stands for a row that could not be parsed, which is reported as a row.
        reported = Cells(batch.lines, texts).where(unusable if place else pc.and_(unusable, batch.column(1).is_valid()))
        if len(reported.lines):
            name = self._header.cells[place]
            cause = why_unusable(reported.texts[0].as_py())
            detail = f"Line {reported.lines[0]}{self._where}: {shown(name)} {cause}, and was read as empty."
            self._collector.count(f"unusable_cells {name}", detail, len(reported.lines))
        return pc.if_else(unusable, None, texts)

    def _data_rows(self, batch: Batch, columns: list[Cells]) -> pa.Array:
        """True for each row that is a record. Only those that look odd are examined one by one."""
        has_cells = reduce(pc.or_, (cells.texts.is_valid() for cells in columns))
        odd_places = pc.indices_nonzero(self._odd_rows(batch, columns, has_cells))
        if not len(odd_places):
            return has_cells
        wanted = has_cells.to_numpy(zero_copy_only=False).copy()
        rows = zip(*(cells.take(odd_places).to_pylist() for cells in batch.cells), strict=True)
        for place, row in zip(odd_places.to_pylist(), rows, strict=True):
            wanted[place] &= self._is_data(int(batch.lines[place]), [cell for cell in row if cell is not None])
        return pa.array(wanted)

    def _odd_rows(self, batch: Batch, columns: list[Cells], has_cells: pa.Array) -> pa.Array:
        """True for each row that is too long or too short, starts as no record does, or may repeat the header."""
        signs = [cleaned(cells).is_valid() for cells in batch.cells[self._width :]]
        starts = {"#", "\0", "---", ":--", "```", self._collector.options.comment or "#"}
        signs += [pc.starts_with(batch.column(0), start) for start in starts]
        for row in self._header_rows:
            if len(row) <= self._width:
                signs.append(pc.equal(columns[len(row) - 1].texts, row[-1]))
        if self._table.delimiter:
            signs.append(pc.and_(has_cells, batch.column(self._width - 1).is_null()))
        return pc.fill_null(reduce(pc.or_kleene, signs), False)

    def _is_data(self, line: int, row: Row) -> bool:
        """Whether an odd row is a record. If it is not, the collector is told why."""
        collector = self._collector
        where = f"Line {line}{self._where}"
        if cause := row_fault(row):
            collector.bad_row(line, cause)
            return False
        repeats_header = _trimmed(row) in self._header_rows
        if self._table.keys is not None or (self._header.exported and len(row) <= self._width and not repeats_header):
            return True
        if all(re.match(_RULE, row[place]) for place in filled(row)):
            return False
        if is_remark(row, collector.options, self._width):
            collector.count("comments", f"{where} was left out as a comment. To keep it, pass comments=false.")
            return False
        if repeats_header:
            collector.count("repeated_header", f"{where} repeats the header, and was left out.")
            return False
        size = filled(row)[-1] + 1
        if size > self._width and self._table.delimiter:
            cause = f"the row has {size} cells where the header has {self._width}: {listed(row)}"
            collector.bad_row(line, f"{cause}; a value with a separator in it needs double quotes", row)
            return False
        if size > self._width:
            collector.count("unnamed_cells", f"{where} has a cell under no column name, which was left out.")
        elif len(row) < self._width and self._table.delimiter and not footer.NOTE.match(row[0]):
            collector.count("short_rows", f"{where} has fewer cells than the header; its last count as empty.")
        return True


def _trimmed(row: Row) -> Row:
    """The row's cells without their spaces, up to the last that is filled."""
    cells = [cell.strip() for cell in row]
    while cells and not cells[-1]:
        cells.pop()
    return cells
