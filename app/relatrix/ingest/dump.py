"""A whole graph as JSON Lines: its declarations, entities, merges and decisions, then its facts.

Reading it guesses nothing.
"""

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
from relatrix.schemas.dumps import History, Override
from relatrix.schemas.entities import AttributeDeclaration, AttributeKind, NewEntity, Value
from relatrix.schemas.facts import Declaration, NewFact
from relatrix.schemas.files import Reading
from relatrix.schemas.matches import NewDecision
from relatrix.schemas.merges import NewMerge

HEADING = {"relatrix": 1}  # the first line, which no file of facts starts with

_FIRST_LINE = re.compile(rb'\{ ?"relatrix": ?[1-9]\d{0,8} ?\}\r?(\n|$)')
_RECORDS: dict[str, type[Request]] = {
    "attribute": AttributeDeclaration,
    "slots": Declaration,
    "entity": NewEntity,
    "merge": NewMerge,
    "override": Override,
    "match": NewDecision,
}
_OPTIONS = {"filename", "format", "encoding", "on_error", "dry_run", "background"}
_LINES_AT_ONCE = 20_000
_LINE_BYTES = 2**28  # an entity's values may be far longer than a line of facts


def is_dump(upload: Upload) -> bool:
    return upload.format in ("json", "jsonl") and _FIRST_LINE.match(text.first_block(upload.file)) is not None


def read_dump(upload: Upload, collector: Collector) -> Reading:
    if others := sorted(collector.options.model_dump(exclude_defaults=True).keys() - _OPTIONS):
        raise bad_option(f"The file is an export of a whole graph, and is read as it is. Leave out `{others[0]}`.")
    upload.file.seek(0)
    if from_json(upload.file.readline()) != HEADING:
        raise unreadable("the file is from a later release. Upgrade Relatrix to import it.", code="unsupported_format")
    records, spool = _records(upload.file, collector), upload.scratch()
    kinds: dict[str, AttributeKind | None] = {}
    chunks, seen, history = 0, set[str](), History([], [])
    while some := list(islice(records, _LINES_AT_ONCE)):
        entities, facts = [], []
        for line, record in some:
            if isinstance(record, AttributeDeclaration):
                kinds[record.name] = record.kind
            elif isinstance(record, Declaration):
                collector.declarations.append(record)
            elif isinstance(record, NewEntity) and record.name in seen:
                collector.bad_row(line, f"the entity {shown(record.name)} has an earlier line too")
            elif isinstance(record, NewEntity):
                seen.add(record.name)
                entities.append(record)
            elif isinstance(record, NewMerge | Override):
                history.merges.append(record)
            elif isinstance(record, NewDecision):
                history.decisions.append(record)
            elif isinstance(record, NewFact):
                row = [record.subject, record.relation, record.object]
                facts.append((line, [*row, "false"] if record.holds is False else row))
        read_statements(facts, collector)
        if entities:
            pickle.dump(_columns(entities, kinds), spool)
            chunks += 1
    collector.history = history if any(history) else None
    spool.seek(0)
    # Declaring last leaves the attributes in the order of their columns.
    declared = Described([], {}, kinds={name: kind for name, kind in kinds.items() if kind})
    if chunks or declared.kinds:
        collector.entities.append(chain((pickle.load(spool) for _ in range(chunks)), [declared]))
    return Reading(format="jsonl", entities=len(seen))


def _records(file: BinaryIO, collector: Collector) -> Iterator[tuple[int, Request]]:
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
    attributes: dict[str, dict[int, Value]] = defaultdict(dict, {name: {} for name in order})
    for row, entity in enumerate(entities):
        for name, value in (entity.attributes or {}).items():
            if value is not None:
                attributes[name][row] = value
    names, labels, types = ([getattr(one, field) for one in entities] for field in ("name", "label", "type"))
    return Described(names, {name: cells for name, cells in attributes.items() if cells}, labels, types)
