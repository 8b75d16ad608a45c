"""A whole graph as JSON Lines: its declarations, entities, merges, decisions and tables, then its facts.

Reading it guesses nothing.
"""

import os
import pickle
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

from pydantic import ValidationError
from pydantic_core import from_json

from relatrix.ingest.collector import Collector, Described
from relatrix.ingest.edges.mapping import read_statements
from relatrix.ingest.problems import bad_option, shown, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.common import Request, invalid_request
from relatrix.schemas.dumps import History, MergeRecord, Override, SuppliedRow, TableRecord
from relatrix.schemas.entities import AttributeDeclaration, AttributeKind, NewEntity, Value
from relatrix.schemas.facts import Declaration, NewFact
from relatrix.schemas.files import Reading
from relatrix.schemas.matches import NewDecision

HEADING = {"relatrix": 1}  # the first line, which no file of facts starts with

_FIRST_LINE = re.compile(rb'\{ ?"relatrix": ?[1-9]\d{0,8} ?\}\r?(\n|$)')
_RECORDS: dict[str, type[Request]] = {
    "attribute": AttributeDeclaration,
    "slots": Declaration,
    "entity": NewEntity,
    "merge": MergeRecord,
    "override": Override,
    "match": NewDecision,
    "table": TableRecord,
    "supplied": SuppliedRow,
}
_OPTIONS = {"filename", "format", "encoding", "on_error", "dry_run", "background"}
_LINES_AT_ONCE = 20_000
_LINE_BYTES = 2**28  # an entity's values may be far longer than a line of facts


def is_dump(upload: Upload) -> bool:
    """Whether the upload starts with the line that marks an export of a whole graph."""
    return upload.format in ("json", "jsonl") and _FIRST_LINE.match(text.first_block(upload.file)) is not None


def read_dump(upload: Upload, collector: Collector) -> Reading:
    """Gives the collector all that such an export holds, and returns how it was read."""
    if others := sorted(collector.options.model_dump(exclude_defaults=True).keys() - _OPTIONS):
        raise bad_option(f"The file is an export of a whole graph, and is read as it is. Leave out `{others[0]}`.")
    upload.file.seek(0)
    if from_json(upload.file.readline()) != HEADING:
        raise unreadable("the file is from a later release. Upgrade Relatrix to import it.", code="unsupported_format")
    contents = _Contents(collector, upload.scratch(), upload.scratch())
    records = _records(upload.file, collector)
    while some := list(islice(records, _LINES_AT_ONCE)):
        contents.add(some)
    contents.finish()
    return Reading(format="jsonl", entities=len(contents.entity_names))


class _Contents:
    """Sorts the records by their kinds. Entities, and what tables supplied of them, wait in temporary files."""

    def __init__(self, collector: Collector, entity_file: BinaryIO, supplied_file: BinaryIO) -> None:
        self.entity_names: set[str] = set()
        self._collector = collector
        self._entity_file = entity_file
        self._supplied_file = supplied_file
        self._kinds: dict[str, AttributeKind | None] = {}
        self._history = History([], [], [], _load_each(supplied_file))

    def add(self, records: list[tuple[int, Request]]) -> None:
        """Takes in some records, each after its line's number."""
        entities = []
        supplied = []
        facts = []
        for line, record in records:
            match record:
                case AttributeDeclaration():
                    self._kinds[record.name] = record.kind
                case Declaration():
                    self._collector.declarations.append(record)
                case NewEntity() if record.name in self.entity_names:
                    self._collector.bad_row(line, f"the entity {shown(record.name)} has an earlier line too")
                case NewEntity():
                    self.entity_names.add(record.name)
                    entities.append(record)
                case MergeRecord() | Override():
                    self._history.merges.append(record)
                case NewDecision():
                    self._history.decisions.append(record)
                case TableRecord():
                    self._history.tables.append(record)
                case SuppliedRow():
                    supplied.append(record)
                case NewFact():
                    row = [record.subject, record.relation, record.object]
                    facts.append((line, [*row, "false"] if record.holds is False else row))
        read_statements(facts, self._collector)
        if entities:
            pickle.dump(_columns(entities, self._kinds), self._entity_file)
        if supplied:
            pickle.dump(supplied, self._supplied_file)

    def finish(self) -> None:
        history = self._history
        if self.entity_names or history.merges or history.decisions or history.tables:
            self._collector.history = history
        # Declaring last leaves the attributes in the order of their columns.
        kinds = {name: kind for name, kind in self._kinds.items() if kind}
        declared = Described([], {}, kinds=kinds, with_strays=self._attributes_of_tables())
        if self.entity_names or kinds:
            self._collector.entities.append(chain(_load_each(self._entity_file), [declared]))

    def _attributes_of_tables(self) -> set[str]:
        return {column.name for table in self._history.tables for column in table.definition.with_role("attribute")}


def _load_each(file: BinaryIO) -> Iterator[Any]:
    """What this process has pickled into a temporary file."""
    end = file.seek(0, os.SEEK_END)
    file.seek(0)
    while file.tell() < end:
        yield pickle.load(file)


def _records(file: BinaryIO, collector: Collector) -> Iterator[tuple[int, Request]]:
    """Each line after the first as a checked record, after its number. A line that is none is a bad row."""
    for number, line in enumerate(iter(partial(file.readline, _LINE_BYTES), b""), 2):
        try:
            if not line.isspace():
                yield number, _record(from_json(line))
        except ValidationError as error:
            collector.bad_row(number, invalid_request(error.errors()).problem.detail.rstrip("."))
        except ValueError:
            collector.bad_row(number, "the line is not valid JSON")


def _record(given: Any) -> Request:
    if isinstance(given, dict) and len(given) == 1 and (kind := next(iter(given))) in _RECORDS:
        return _RECORDS[kind].model_validate(given[kind])
    return NewFact.model_validate(given)


def _columns(entities: list[NewEntity], order: Iterable[str]) -> Described:
    """The entities column by column, with the attributes in this order and any others after them."""
    attributes: dict[str, dict[int, Value]] = defaultdict(dict, {name: {} for name in order})
    for row, entity in enumerate(entities):
        for name, value in (entity.attributes or {}).items():
            if value is not None:
                attributes[name][row] = value
    return Described(
        names=[entity.name for entity in entities],
        attributes={name: cells for name, cells in attributes.items() if cells},
        labels=[entity.label for entity in entities],
        types=[entity.type for entity in entities],
    )
