"""The one mapping from rows to facts, whichever format they came from."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest import headers
from relatrix.ingest.collector import SLOTS, Collector
from relatrix.ingest.edges import suspects
from relatrix.ingest.edges.columns import label
from relatrix.ingest.edges.layout import Layout, find_layout, is_comment, note_comment
from relatrix.ingest.edges.spelling import add_facts
from relatrix.ingest.edges.truth import NOT, Truth
from relatrix.ingest.problems import listed, shown
from relatrix.ingest.sources.batches import Batch, Mask, Row, Table, cell_at, filled, initial, mask, row_fault
from relatrix.schemas.files import Reading

_RULE = re.compile(r"\s*+(:?-{3,}+:?)?\s*+")  # the line under a Markdown or SQL header


def read_table(table: Table, format_: str, collector: Collector) -> Reading:
    layout = find_layout(table, collector)
    mapping = _Mapping(table, layout, collector)
    for batch in table.batches(layout.start):
        mapping.read(batch)
    suspects.check_numbering(layout, collector)
    header, roles = layout.header, zip((*SLOTS, "holds"), layout.columns, strict=True)
    return Reading(
        format=format_,
        delimiter=table.delimiter,
        header=bool(header) if table.keys is None else None,
        sheet=table.name or None,
        columns={role: label(header, column) for role, column in roles if column is not None},
        available_columns=[label(header, column) for column in range(layout.width)],
        ignored_columns=[label(header, column) for column in sorted(mapping.filled.difference(layout.columns))],
    )


def read_statements(rows: Iterable[tuple[int, Row]], collector: Collector) -> None:
    """For the formats that say which name is which. A row has a fourth cell if its statement is false."""
    remaining = iter(rows)
    # One flat list, since a list kept for each row sets the garbage collector off.
    while flat := [cell for line, row in islice(remaining, 100_000) for cell in (line, len(row) == 3, *row[:3])]:
        names = [pa.array(flat[start::5], pa.string()) for start in (2, 3, 4)]
        add_facts(np.array(flat[::5]), names, np.array(flat[1::5]), collector)


class _Mapping:
    def __init__(self, table: Table, layout: Layout, collector: Collector) -> None:
        self._table, self._collector, self._options = table, collector, collector.options
        self._columns, self._header, self._width, _ = layout
        self.filled = set(filled(self._header))  # the columns with a name or a value
        self._heading = [headers.key(cell_at(self._header, column)) for column in self._columns.used]
        self._typed = self._heading[1:-1] == ["type"] and not self._options.columns
        self._truth = Truth(table, layout, collector)

    def read(self, batch: Batch) -> None:
        keep = ~self._odd(batch)
        if not keep.all():
            odd = batch.take(~keep).rows()
            keep[~keep] = [self._is_fact(line, row, line in batch.verbatim) for line, row in odd]
            batch = batch.take(keep)
        truths = self._truth.of(batch)
        batch = batch.take(truths >= 0)
        self.filled |= {
            at for at, cells in enumerate(batch.cells) if at not in self.filled and not initial(cells, "").all()
        }
        names = [batch.column(len(batch.cells) if column is None else column) for column in self._columns[:3]]
        if self._columns.holds is not None and self._columns.holds == self._columns.relation:
            names[1] = pc.replace_substring_regex(names[1], NOT, "")
        for column in self._columns.used if batch.values and self._table.keys is None else []:
            suspects.check_conversion(batch.column(column), batch.typed(column), self._collector)
        add_facts(batch.lines, names, truths[truths >= 0] == 1, self._collector)

    def _odd(self, batch: Batch) -> Mask:
        """The rows that need a closer look: few, as a rule."""
        subjects = batch.column(self._columns.subject)
        odd: Mask = initial(subjects, ":-") | np.any(
            [mask(pc.starts_with(batch.cells[0], mark)) for mark in "#!%\0"], 0
        )
        odd |= mask(batch.column(self._width - 1).is_null()) & bool(self._table.delimiter)
        for cells in batch.cells[self._width :] if self._table.delimiter else []:
            odd |= ~initial(cells, "")
        if self._columns.relation is not None:
            relations = batch.column(self._columns.relation)
            unwanted = {*headers.PLAIN_RELATIONS, self._heading[1]}
            distinct = relations.unique().drop_null()
            flags = [
                headers.key(one) in unwanted or one.strip().casefold() in headers.DIRECTIONS
                for one in distinct.to_pylist()
            ]
            return odd | mask(pc.is_in(relations, distinct.filter(np.array(flags, bool))))
        if heading := cell_at(self._header, self._columns.subject):
            odd |= mask(pc.match_substring(subjects, heading, ignore_case=True))
        return odd

    def _is_fact(self, line: int, row: Row, verbatim: bool) -> bool:
        names = [cell_at(row, column) for column in self._columns.used]
        if not (cause := row_fault(row)):
            if not verbatim and self._table.keys is None and self._is_not_data(line, row, names):
                return False
            if self._heading[0] == "_start" and not any(names):  # APOC writes nodes and relationships into one table
                self._collector.skip("nodes_skipped", "Nodes were skipped, so facts name them by their ids.")
                return False
            cause = self._size_fault(line, row) if self._table.delimiter else None
        if not cause and self._typed and names[1].casefold() in headers.DIRECTIONS:
            cause = f"{shown(names[1])} is an edge's direction and no relation"
        if cause:
            mark = re.match(r"[!%;*]|//|--", row[0])
            self._collector.bad_row(line, f"{cause} (if it is a comment, pass comment={mark[0]})" if mark else cause)
        return not cause

    def _is_not_data(self, line: int, row: Row, names: Row) -> bool:
        """Files that were joined end to end have a header wherever one of them began."""
        suspect = self._options.header is not False and headers.key(names[1]) in headers.PLAIN_RELATIONS
        if all(map(_RULE.fullmatch, row)):
            return True
        repeated = self._header and list(map(headers.key, names)) == self._heading
        if repeated or (suspect and headers.end_columns(names)):
            self._collector.count("repeated_header", f"Line {line} is a header among the facts, and was left out.")
            return True
        comment = is_comment(row, self._options)
        if self._options.comments is None and comment:
            note_comment(line, self._collector)
        elif self._options.comments is None and row[0].startswith("#"):
            detail = f"Line {line} starts with # and was read as a fact. If it is a comment, pass comments=true."
            self._collector.count("hash_rows", detail)
        elif (mark := row[0][:1]) in ("!", "%") and not self._options.comment:
            detail = f"Line {line} was not taken for a comment. If it is one, pass comment={mark}"
            self._collector.count("marked_rows", detail)
        return comment

    def _size_fault(self, line: int, row: Row) -> str | None:
        """In separated text, unlike in a sheet, a stray or missing separator moves the cells after it."""
        last = max(self._columns.used)
        if len(row) <= last:
            return f"the row has only {len(row)} of the table's {self._width} cells: {listed(row)}"
        if len(row) < self._width:
            self._collector.count("short_rows", f"Line {line} has fewer cells than the table; its last count as empty.")
        elif (size := max(filled(row), default=0) + 1) > self._width:
            harmless = self._table.delimiter == "\t" or (not self._header and last + 1 < self._width)
            if not (harmless and self._options.columns):
                remedy = "a name with a separator in it needs double quotes"
                return f"the row has {size} cells where the table has {self._width}: {listed(row)}; {remedy}"
            self._collector.count("long_rows", f"Line {line} has more cells than the table; its last were not read.")
        return None
