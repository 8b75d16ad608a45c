"""Turning a table's rows into facts, whichever format they came from."""

import re
from collections.abc import Iterator, Sequence

from relatrix.formats import headers
from relatrix.formats.cells import Batch, Line, Row, Verbatim, cell_at, filled, why_unusable
from relatrix.formats.collector import Collector
from relatrix.formats.columns import label, truth_key
from relatrix.formats.layout import SAMPLE_ROWS, Layout, find_layout, is_comment, note_comment
from relatrix.formats.problems import listed, shown, unreadable
from relatrix.schemas.files import Reading

_RULE = re.compile(r"\s*+(:?-{3,}+:?)?\s*+")  # the line under a Markdown or SQL header
_COLUMNS = 20_000
_SAMPLE_CELLS = 1_000_000


def take_sample(batches: Iterator[Batch]) -> list[Line]:
    """The first rows that are not blank, which it takes out of `batches`."""
    sample: list[Line] = []
    cells = 0
    for numbers, rows in batches:
        sample += [Line(number, row) for number, row in zip(numbers, rows, strict=True) if any(map(str.strip, row))]
        cells += sum(map(len, rows))
        if wide := next((line for line in sample if len(line.cells) > _COLUMNS), None):
            raise unreadable(f"the row has over {_COLUMNS:,} cells. A table needs one row for each fact.", wide.number)
        if len(sample) >= SAMPLE_ROWS or (sample and cells > _SAMPLE_CELLS):
            break
    return sample


def read_table(
    batches: Iterator[Batch], format_: str, collector: Collector, *, layout: Layout | None = None, sample: list[Line]
) -> Reading:
    layout = layout or find_layout(sample, collector)
    reader = _TableReader(layout, collector, separated=format_ in ("csv", "tsv", "sif"))
    for number, row in sample[layout.start :]:
        reader.read_row(number, row)
    for batch in batches:
        if not reader.read_regular(batch.columns()):
            for number, row in zip(*batch, strict=True):
                reader.read_row(number, row)
    columns = layout.columns
    roles = {"subject": columns.subject, "relation": columns.relation, "object": columns.object, "holds": columns.truth}
    return Reading(
        format=format_,
        header=layout.header is not None,
        columns={role: label(layout.header, column) for role, column in roles.items() if column is not None},
        available_columns=[label(layout.header, column) for column in range(layout.width)],
    )


class _TableReader:
    def __init__(self, layout: Layout, collector: Collector, separated: bool) -> None:
        """In `separated` text, unlike in a sheet, a stray or missing separator moves the cells after it."""
        self._collector = collector
        self._options = collector.options
        self._relation = collector.options.relation or ""
        self._separated = separated
        self._columns = columns = layout.columns
        self._width = layout.width
        self._header = header = layout.header or []
        self._heading = [headers.key(cell_at(header, column)) for column in columns.used] if header else []
        self._truth_label = "" if columns.truth is None else label(header, columns.truth)
        self._negating = truth_key(self._truth_label) in headers.NEGATING | headers.PERHAPS_NEGATING
        # APOC writes nodes and relationships into one table.
        self._has_nodes = headers.key(cell_at(header, columns.subject)) == "_start"
        self._typed = columns.relation is not None and headers.key(cell_at(header, columns.relation)) == "type"

    def read_regular(self, cells: Sequence[Sequence[str]]) -> bool:
        """The fast path: reads all of the rows, given column by column, unless one of them needs a closer look."""
        columns = self._columns
        if len(cells) < self._width or (self._separated and any(map(any, cells[self._width :]))):
            return False
        if "\n#" in "\n" + "\n".join(cells[0]):
            return False
        subjects = cells[columns.subject]
        relations = cells[columns.relation] if columns.relation is not None else [self._relation] * len(subjects)
        if not self._are_plain(subjects if columns.relation is None else relations):
            return False
        holds: list[bool] | bool = True
        if columns.truth is not None:
            marks = cells[columns.truth]
            meanings = {mark: self._truth(mark) for mark in set(marks)}
            if None in meanings.values():
                return False
            holds = list(map(bool, map(meanings.get, marks)))
        return self._collector.add_columns([subjects, relations, cells[columns.object]], holds)

    def _are_plain(self, cells: Sequence[str]) -> bool:
        """Whether no relation, or with none no subject, belongs to a repeated header or is Gephi's direction."""
        if self._columns.relation is None:
            heading = cell_at(self._header, self._columns.subject)
            return not heading or heading.casefold() not in "\n".join(cells).casefold()
        unwanted = {*headers.PLAIN_RELATIONS, *self._heading[1:2], *(headers.DIRECTIONS if self._typed else ())}
        return unwanted.isdisjoint(map(headers.key, set(cells)))

    def read_row(self, line: int, row: Row) -> None:
        columns, collector = self._columns, self._collector
        if len(row) == 1 and (cause := why_unusable(row[0])):
            return collector.bad_row(line, cause)
        names = [cell_at(row, column) for column in columns.used]
        if not isinstance(row, Verbatim) and self._is_not_data(line, row, names):
            return None
        if self._has_nodes and not any(names):
            return collector.skip("nodes_skipped", "Nodes were skipped, so facts name them by their ids.")
        if self._separated and (cause := self._size_fault(line, row)):
            return collector.bad_row(line, cause)
        relation = names[1] if columns.relation is not None else ""
        if self._typed and relation.casefold() in headers.DIRECTIONS and not self._options.columns:
            return collector.bad_row(line, f"{shown(relation)} is an edge's direction and no relation")
        mark = "" if columns.truth is None else cell_at(row, columns.truth)
        holds = True if columns.truth is None else self._truth(mark)
        if holds is None:
            fault = why_unusable(mark) or f"holds {shown(mark)}, which is neither true nor false"
            return collector.bad_row(line, f"the column {shown(self._truth_label)} {fault} (holds=none ignores it)")
        return collector.add(line, names[0], relation or self._relation, names[-1], holds)

    def _truth(self, mark: str) -> bool | None:
        holds = headers.truth(mark, self._negating)
        if holds is False and not self._options.holds and truth_key(self._truth_label) not in ("holds", "negated"):
            detail = f"The column {shown(self._truth_label)} marked rows as false. To ignore it, pass holds=none."
            self._collector.warn("truth_column", detail)
        elif self._separated and not self._negating and not mark.strip():
            self._collector.warn("truth_missing", f"Rows with nothing in {shown(self._truth_label)} were read as true.")
        return holds

    def _is_not_data(self, line: int, row: Row, names: list[str]) -> bool:
        if all(map(_RULE.fullmatch, row)):
            return True
        if self._is_header(names):
            self._collector.count("repeated_header", f"Line {line} is a header among the facts, and was left out.")
            return True
        comment = is_comment(row, self._options)
        if self._options.comments is None and comment:
            note_comment(line, self._collector)
        elif self._options.comments is None and row[0].startswith("#"):
            detail = f"Line {line} starts with # and was read as a fact. If it is a comment, pass comments=true."
            self._collector.count("hash_rows", detail)
        return comment

    def _is_header(self, names: list[str]) -> bool:
        """Files that were joined end to end have a header wherever one of them began."""
        if self._heading and all(headers.key(name) == key for name, key in zip(names, self._heading, strict=True)):
            return True
        suspect = self._options.header is not False and headers.key(names[1]) in headers.PLAIN_RELATIONS
        return suspect and bool(headers.end_columns(names))

    def _size_fault(self, line: int, row: Row) -> str | None:
        if len(row) > self._width and (size := filled(row)[-1] + 1) > self._width:
            remedy = "a name with a separator in it needs double quotes"
            return f"the row has {size} cells where the table has {self._width}: {listed(row)}; {remedy}"
        if len(row) <= max(self._columns.used):
            return f"the row has only {len(row)} of the table's {self._width} cells: {listed(row)}"
        if len(row) < self._width:
            self._collector.count("short_rows", f"Line {line} has fewer cells than the table; its last count as empty.")
        return None
