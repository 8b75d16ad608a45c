"""Reading the rows of a look-up as an import would store them: by the headings and spellings of the graph's tables."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from relatrix.engine.lookups.entity_list import KEY, KeyedTable
from relatrix.engine.lookups.finder import Question
from relatrix.engine.snapshot import Snapshot
from relatrix.ingest.tables import dates, headings
from relatrix.ingest.tables.spelling import Spelling
from relatrix.schemas.common import Notice
from relatrix.schemas.entities import Value
from relatrix.schemas.sources import TableDefinition
from relatrix_models.matching.lookup import LABEL

_MOST_CELLS = 50  # of a row that are compared; the first so many tell any thing from another
_MOST_WARNINGS = 5  # for one row


class GivenRow(NamedTuple):
    label: Value | None
    attributes: Sequence[tuple[str, Value | None]]  # one may have several values
    limit: int


def find_keyed_tables(tables: Iterable[TableDefinition]) -> tuple[KeyedTable, ...]:
    """Those whose key, such as an ISBN or an email address, means the same in any list."""
    return tuple(
        KeyedTable(table.type, table.prefix) for table in tables if table.key and not headings.is_surrogate(table.key)
    )


class RowReader:
    """For one request."""

    def __init__(self, snapshot: Snapshot, tables: Iterable[TableDefinition]) -> None:
        self._fields = {name: field for name, (field, _) in snapshot.entities.defined.items()}  # by heading
        self._spellings: dict[int, Spelling] = {}  # by field
        self._label_parts: list[list[int]] = []  # the fields that make a table's label, such as a first and a last name
        self._left_out: dict[str, str] = {}  # by heading: why that column is not compared
        for table in tables:
            self._add_table(table)
        self._fields_by_words = {_run_together(heading): field for heading, field in self._fields.items()}
        self._field_of = cache(self._find_field)
        self._warning_about = cache(self._warn)

    def read(self, rows: Sequence[GivenRow]) -> list[Question]:
        questions = [self._to_question(row) for row in rows]
        texts: dict[int, set[str]] = defaultdict(set)
        for question in questions:
            for field, value in question.cells:
                if isinstance(value, str) and field in self._spellings:
                    texts[field].add(value)
        readings: dict[tuple[int, Value], list[Value]] = {
            (field, text): values
            for field, distinct in texts.items()
            for text, values in _read_texts(list(distinct), self._spellings[field]).items()
        }
        for question in questions:
            question.cells[:] = [(cell[0], value) for cell in question.cells for value in readings.get(cell, cell[1:])]
        return questions

    def _add_table(self, table: TableDefinition) -> None:
        for column in table.columns:
            if column.role == "attribute" and column.name in self._fields:
                field = self._fields.setdefault(column.heading, self._fields[column.name])
                if column.spelling:
                    self._spellings[field] = Spelling.from_json(column.spelling)
            elif column.role == "label":
                self._fields.setdefault(column.heading, LABEL)
            elif column.role == "key" and not headings.is_surrogate(column.heading):
                self._fields.setdefault(column.heading, KEY)
            elif column.role == "key":
                self._left_out[column.heading] = "is an id, which another list may give to another thing"
            elif column.role == "link":
                self._left_out[column.heading] = "is a link, and a look-up compares none"
        if len(table.label) > 1 and all(heading in self._fields for heading in table.label):
            self._label_parts.append([self._fields[heading] for heading in table.label])

    def _to_question(self, row: GivenRow) -> Question:
        cells = []
        warnings: list[Notice] = []
        for heading, value in row.attributes:
            if value is None:
                continue
            if (field := self._field_of(heading)) is not None:
                cells.append((field, value))
            elif len(warnings) < _MOST_WARNINGS:
                warnings.append(self._warning_about(heading))
        cells = self._join_label_parts(cells) if row.label is None else [(LABEL, row.label), *cells]
        return Question(cells[:_MOST_CELLS], row.limit, warnings)

    def _join_label_parts(self, cells: list[tuple[int, Value]]) -> list[tuple[int, Value]]:
        values = dict(cells)
        for parts in self._label_parts:
            if values.keys() >= set(parts):
                label = " ".join(str(values[field]) for field in parts)
                return [(LABEL, label), *(cell for cell in cells if cell[0] not in parts)]
        return cells

    def _find_field(self, heading: str) -> int | None:
        """By the very heading, or else whatever its capitals and punctuation."""
        words = _run_together(heading)
        return self._fields.get(heading, self._fields_by_words.get(words) if words else None)

    def _warn(self, heading: str) -> Notice:
        if heading in self._left_out:
            return Notice(code="not_compared", detail=f"{heading!r} {self._left_out[heading]}, so it was left out.")
        known = {one.casefold(): one for one in self._fields}
        near = [known[one] for one in get_close_matches(heading.casefold(), known)]
        detail = f"No entity has the attribute {heading!r}, so it was left out."
        if near:
            detail += f" Did you mean {near[0]!r}?"
        return Notice(code="unknown_attribute", detail=detail, suggestions=near)


def _run_together(heading: str) -> str:
    return "".join(headings.words(heading))


def _read_texts(texts: list[str], spelling: Spelling) -> dict[str, list[Value]]:
    """The values that each text may stand for: none for a blank, and two for a date such as 01/02/2024.

    A text that stands for itself is left out.
    """
    ways = []
    if spelling.kind == "date":
        ways = list(dates.read(pa.array(texts, pa.string()), spelling.date.last_short_year))
    elif spelling.kind == "number":
        ways = [spelling.number.read(pa.array(texts, pa.string()), None)]
    readings: dict[str, list[Value]] = defaultdict(list)
    for way in ways:
        for text, value in zip(texts, way.to_pylist(), strict=True):
            if value is not None:
                readings[text].append(value)
    return readings | {blank: [] for blank in spelling.blanks}
