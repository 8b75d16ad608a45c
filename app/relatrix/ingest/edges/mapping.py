"""The one mapping from rows to facts, whichever format they came from."""

import re
from collections.abc import Iterable
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest import headers
from relatrix.ingest.collector import SLOTS, Collector
from relatrix.ingest.edges import suspects, truth
from relatrix.ingest.edges.cell_options import add_facts
from relatrix.ingest.edges.columns import label
from relatrix.ingest.edges.layout import Layout, find_layout, is_comment, note_comment
from relatrix.ingest.edges.numbering import check_numbering
from relatrix.ingest.graphs.nodes import Nodes
from relatrix.ingest.problems import listed, shown
from relatrix.ingest.sources.batches import Batch, Mask, Row, Table, Texts, cell_at, filled, initial, mask, row_fault
from relatrix.ingest.tables.headings import names_a_code
from relatrix.schemas.files import Reading

_RULE = re.compile(r"\s*+(:?-{3,}+:?)?\s*+|```\w*\s*")  # under a Markdown header, or around pasted code
_COMMENT_MARK = re.compile(r"[!%;*]|//|--")
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(?P<fraction>\.\d+([eE][-+]?\d+)?)?")
_STATEMENTS_AT_ONCE = 100_000


def read_table(table: Table, format_: str, collector: Collector, nodes: Nodes | None = None) -> Reading:
    """Gives the collector a fact for each row, and then the file's `nodes`. Returns how the table was read."""
    layout = find_layout(table, collector)
    mapping = _RowMapping(table, layout, nodes or Nodes(collector), collector)
    for batch in table.batches(layout.start):
        mapping.read(batch)
    mapping.finish()
    check_numbering(layout, collector)
    roles = zip((*SLOTS, "holds"), layout.columns, strict=True)
    return Reading(
        format=format_,
        delimiter=table.delimiter,
        header=bool(layout.header) if table.keys is None else None,
        sheet=table.name or None,
        columns={role: label(layout.header, column) for role, column in roles if column is not None},
        available_columns=[label(layout.header, column) for column in range(layout.width)],
        ignored_columns=[label(layout.header, column) for column in mapping.ignored_columns()],
    )


def read_statements(rows: Iterable[tuple[int, Row]], collector: Collector) -> None:
    """Gives the collector the facts of a format that says which name is which.

    Each row follows its line's number. It has a subject, a relation and an object, and a fourth cell if it is false.
    """
    remaining = iter(rows)
    while True:
        # Flat lists, since keeping a list for each row sets the garbage collector off.
        lines: list[int] = []
        holds: list[bool] = []
        names: list[str] = []
        for line, row in islice(remaining, _STATEMENTS_AT_ONCE):
            lines.append(line)
            holds.append(len(row) == 3)
            names += row[:3]
        if not lines:
            return
        columns = [pa.array(names[slot::3], pa.string()) for slot in range(3)]
        add_facts(np.array(lines), columns, np.array(holds), collector)


class _RowMapping:
    """Reads a table's batches. Most rows pass as whole columns, and only the unusual ones are looked at singly."""

    def __init__(self, table: Table, layout: Layout, nodes: Nodes, collector: Collector) -> None:
        self._table = table
        self._nodes = nodes
        self._collector = collector
        self._options = collector.options
        self._columns = layout.columns
        self._header = layout.header
        self._width = layout.width
        self._filled_columns = set(filled(layout.header))  # those with a heading or a value
        self._node_columns: set[int] = set()
        self._heading_keys = [headers.key(cell_at(layout.header, column)) for column in layout.columns.used]
        # Gephi's Type column may hold relations or directions.
        self._may_hold_directions = self._heading_keys[1:-1] == ["type"] and not self._options.columns
        self._truth_column: truth.TruthColumn | None = None
        self._unread_truths: truth.UnreadTruths | None = None
        if layout.columns.holds is not None:
            self._truth_column = truth.TruthColumn(table, layout, layout.columns.holds, collector)
        elif not self._options.holds:
            self._unread_truths = truth.UnreadTruths(layout, collector)

    def read(self, batch: Batch) -> None:
        batch = self._keep_facts(batch)
        holds = np.ones(len(batch.lines), bool)
        if self._truth_column:
            truths = self._truth_column.read(batch)
            batch = batch.take(truths != truth.BAD_ROW)
            holds = truths[truths != truth.BAD_ROW] == truth.TRUE
        if self._unread_truths:
            self._unread_truths.watch(batch)
        for column, cells in enumerate(batch.cells):
            if column not in self._filled_columns and not initial(cells, "").all():
                self._filled_columns.add(column)
        if batch.values and self._table.keys is None:  # a sheet
            for column in self._columns.used:
                suspects.check_conversion(batch.column(column), batch.typed(column), self._collector)
        names = [batch.column(self._columns.subject), self._relations(batch), batch.column(self._columns.object)]
        add_facts(batch.lines, names, holds, self._collector)

    def finish(self) -> None:
        if self._unread_truths:
            self._unread_truths.refuse_if_any()
        self._nodes.finish()

    def ignored_columns(self) -> list[int]:
        return sorted(self._filled_columns.difference(self._columns, self._node_columns))

    def _relations(self, batch: Batch) -> Texts:
        if self._columns.relation is None:
            return pa.nulls(len(batch.lines), pa.string())
        cells = batch.column(self._columns.relation)
        if self._columns.holds == self._columns.relation:  # NOT|enables is a false `enables`
            return pc.replace_substring_regex(cells, truth.NOT, "")
        return cells

    def _keep_facts(self, batch: Batch) -> Batch:
        """Without comments, repeated headers, nodes and bad rows."""
        is_unusual = self._find_unusual_rows(batch)
        if not is_unusual.any():
            return batch
        is_fact = ~is_unusual
        unusual = batch.take(is_unusual).rows()
        is_fact[is_unusual] = [self._is_fact(line, row, line in batch.verbatim) for line, row in unusual]
        return batch.take(is_fact)

    def _find_unusual_rows(self, batch: Batch) -> Mask:
        subjects = batch.column(self._columns.subject)
        is_unusual = initial(subjects, ":-")  # blank, or perhaps a rule
        for mark in "#!%\0":  # a comment, or a row that could not be parsed
            is_unusual |= mask(pc.starts_with(batch.cells[0], mark))
        if self._table.delimiter:  # too few cells, or too many
            is_unusual |= mask(batch.column(self._width - 1).is_null())
            for cells in batch.cells[self._width :]:
                is_unusual |= ~initial(cells, "")
        # The header again, or a direction in place of a relation.
        if self._columns.relation is not None:
            relations = batch.column(self._columns.relation)
            suspect = [one for one in relations.unique().drop_null().to_pylist() if self._may_be_no_relation(one)]
            is_unusual |= mask(pc.is_in(relations, pa.array(suspect, pa.string())))
        elif heading := cell_at(self._header, self._columns.subject):
            is_unusual |= mask(pc.match_substring(subjects, heading, ignore_case=True))
        return is_unusual

    def _may_be_no_relation(self, cell: str) -> bool:
        key = headers.key(cell)
        is_heading = key in headers.PLAIN_RELATIONS or key == self._heading_keys[1]
        return is_heading or cell.strip().casefold() in headers.DIRECTIONS

    def _is_fact(self, line: int, row: Row, is_verbatim: bool) -> bool:
        """Looks at one unusual row, and reports it if it is bad."""
        names = [cell_at(row, column) for column in self._columns.used]
        fault = row_fault(row)
        if not fault:
            if not is_verbatim and self._table.keys is None and self._is_not_data(line, row, names):
                return False
            if self._heading_keys[0] == "_start" and not any(names):
                self._read_apoc_node(row)
                return False
            if self._table.delimiter:
                fault = self._size_fault(line, row)
        if not fault and self._may_hold_directions and names[1].casefold() in headers.DIRECTIONS:
            fault = f"{shown(names[1])} is an edge's direction and no relation"
        if not fault:
            return True
        if mark := _COMMENT_MARK.match(row[0]):
            fault += f" (if it is a comment, pass comment={mark[0]})"
        self._collector.bad_row(line, fault)
        return False

    def _read_apoc_node(self, row: Row) -> None:
        """Neo4j's APOC writes nodes and relationships into one table, with every value as text."""
        self._collector.skipped += 1
        columns = [column for column in filled(row) if column < len(self._header)]
        cells = {self._header[column]: row[column] for column in columns}
        name = cells.pop("_id", "")
        self._nodes.describe(name, {"labels": cells.pop("_labels", "").lstrip(":").split(":")})
        self._nodes.describe(name, {heading: _apoc_value(heading, cell) for heading, cell in cells.items()})
        if self._options.attributes:
            self._node_columns.update(columns)

    def _is_not_data(self, line: int, row: Row, names: Row) -> bool:
        """Whether the row is a rule, a header or a comment. Files that were joined end to end have many headers."""
        if all(map(_RULE.fullmatch, row)):
            return True
        repeats_header = bool(self._header) and [headers.key(name) for name in names] == self._heading_keys
        may_be_header = self._options.header is not False and headers.key(names[1]) in headers.PLAIN_RELATIONS
        if repeats_header or (may_be_header and headers.end_columns(names)):
            self._collector.count("repeated_header", f"Line {line} is a header among the facts, and was left out.")
            return True
        comment = is_comment(row, self._options)
        mark = row[0][:1]
        if self._options.comments is None and comment:
            note_comment(line, self._collector)
        elif self._options.comments is None and mark == "#":
            detail = f"Line {line} starts with # and was read as a fact. If it is a comment, pass comments=true."
            self._collector.count("hash_rows", detail)
        elif mark in ("!", "%") and not self._options.comment:
            detail = f"Line {line} was not taken for a comment. If it is one, pass comment={mark}"
            self._collector.count("marked_rows", detail)
        return comment

    def _size_fault(self, line: int, row: Row) -> str | None:
        """Why the row's length makes it bad. In separated text, a stray or missing separator moves later cells."""
        last_used = max(self._columns.used)
        if len(row) <= last_used:
            return f"the row has only {len(row)} of the table's {self._width} cells: {listed(row)}"
        if len(row) < self._width:
            self._collector.count("short_rows", f"Line {line} has fewer cells than the table; its last count as empty.")
            return None
        size = max(filled(row), default=0) + 1
        if size <= self._width:
            return None
        is_no_cut_name = self._table.delimiter == "\t" or (not self._header and last_used + 1 < self._width)
        if is_no_cut_name and self._options.columns:
            self._collector.count("long_rows", f"Line {line} has more cells than the table; its last were not read.")
            return None
        remedy = "a name with a separator in it needs double quotes"
        return f"the row has {size} cells where the table has {self._width}: {listed(row)}; {remedy}"


def _apoc_value(heading: str, cell: str) -> str | int | float:
    number = _PLAIN_NUMBER.fullmatch(cell)
    if number is None or names_a_code(heading):
        return cell
    return float(cell) if number["fraction"] else int(cell)
