"""Writing, deleting and listing facts. A write is one transaction, so it is stored whole or not at all."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from sqlalchemy import Connection

from relatrix.engine.lookup import Lookup
from relatrix.ingest.collector import Column, Described
from relatrix.schemas.common import Page, Refusal
from relatrix.schemas.facts import (
    Declaration,
    Declared,
    Deleted,
    Fact,
    FactFilter,
    NewFact,
    Stored,
    WriteFacts,
    Written,
)
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.store import declarations, facts, graphs, names, revisions
from relatrix.store.database import Record
from relatrix.store.entities import Sparse, Writer
from relatrix.store.facts import Rows
from relatrix.values.arrays import Given

_SLOTS = ("subject", "relation", "object")


def write(service: Service, graph: str, request: WriteFacts) -> Written:
    truths: dict[tuple[str, str, str], bool] = {}
    for place, fact in enumerate(request.facts):
        holds = request.holds if fact.holds is None else fact.holds
        if truths.setdefault((fact.subject, fact.relation, fact.object), holds) != holds:
            detail = f"facts[{place}]: this request gives the statement as both true and false. Send only one."
            raise Refusal(422, "contradiction", detail)
    distinct: dict[str, int] = {}
    flat = [distinct.setdefault(name, len(distinct)) for statement in truths for name in statement]
    rows = np.column_stack([np.reshape(flat, (-1, 3)), list(truths.values())]).astype(np.int32)
    written = store(service, graph, list(distinct), [rows])
    return Written(added=written.added, existing=len(request.facts) - written.added, revision=written.revision)


def declare(service: Service, graph: str, relations: Sequence[Declaration]) -> Declared:
    if len({(one.name, one.subject_kind, one.object_kind) for one in relations}) > len({one.name for one in relations}):
        raise Refusal(422, "contradiction", "relations: one relation is declared twice, differently. Send only one.")
    return Declared(declared=len(relations), revision=store(service, graph, [], [], relations).revision)


def store(
    service: Service,
    graph: str,
    distinct: list[str],
    chunks: Iterable[Rows],
    declared: Sequence[Declaration] = (),
    *,
    entities: Iterable[Described] = (),
    dry_run: bool = False,
    before_commit: Callable[[Connection, Stored], None] | None = None,
) -> Stored:
    """Store entities, and rows whose numbers are positions in ``distinct``, creating the graph if need be."""
    unused = list({one.name for one in declared}.difference(distinct)) if declared else []
    with service.database.writing() as connection:
        row = graphs.lock_or_create(connection, graph)
        numbers = names.intern(connection, row, distinct + unused)
        added = changed = total = 0
        logged = [np.empty((0, 4), dtype=np.int32)]
        for chunk in chunks:
            rows = np.column_stack([numbers[chunk[:, :3]], chunk[:, 3]])
            written, overturned = facts.add(connection, row.id, rows)
            added, changed, total = added + written, changed + overturned, total + len(rows)
            logged = [*logged, rows] if total <= revisions.LARGEST_LOGGED else []
        redeclared = _declare(connection, row.id, declared)
        described = _describe(connection, row, entities)
        revision = row.revision
        if dry_run:
            connection.rollback()
        elif added or redeclared or described:
            revision = revisions.advance(connection, row, np.concatenate(logged) if logged else None)
        outcome = Stored(added=added, changed=changed, existing=total - added, revision=revision)
        if before_commit:
            before_commit(connection, outcome)
    return outcome


def _describe(connection: Connection, graph: Record, chunks: Iterable[Described]) -> bool:
    """Whether anything changed."""
    writer = None
    for chunk in chunks:
        writer = writer or Writer(connection, graph)
        writer.declare(chunk.kinds)
        writer.put(
            names.intern(connection, graph, chunk.names),
            {name: _sparse(column) for name, column in chunk.attributes.items()},
            labels=None if chunk.labels is None else _sparse(chunk.labels),
            types=None if chunk.types is None else _sparse(chunk.types),
        )
    return writer is not None and writer.changed


def _sparse(column: Column) -> Given | Sparse:
    return Sparse(np.fromiter(column, np.int64), list(column.values())) if isinstance(column, dict) else column


def _declare(connection: Connection, graph_id: int, declared: Sequence[Declaration]) -> int:
    ids = names.ids(connection, graph_id, [one.name for one in declared])
    kinds = {ids[one.name]: (one.subject_kind, one.object_kind) for one in declared}
    return declarations.put(connection, graph_id, kinds)


def delete(service: Service, graph: str, unwanted: Sequence[NewFact]) -> Deleted:
    statements = [(fact.subject, fact.relation, fact.object) for fact in unwanted]
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        ids = names.ids(connection, row.id, list({name for statement in statements for name in statement}))
        numbered = [[*(ids.get(name, -1) for name in statement), revisions.DELETED] for statement in statements]
        rows = np.array(numbered, dtype=np.int32).reshape(-1, 4)
        rows = rows[(rows[:, :3] >= 0).all(axis=1)]
        deleted = facts.remove(connection, row.id, rows) if len(rows) else 0
        return Deleted(deleted=deleted, revision=revisions.advance(connection, row, rows) if deleted else row.revision)


def page(service: Service, graph: str, wanted: FactFilter) -> Page[Fact]:
    at = loading.head(service, graph)
    after = paging.position(wanted, paging.THREE_NUMBERS)
    given = {slot: name for slot in _SLOTS if (name := getattr(wanted, slot)) is not None}
    with service.database.reading() as connection:
        ids = names.ids(connection, at.id, list(given.values()))
        if not (lacking := [name for name in given.values() if name not in ids]):
            equal = {slot: ids[name] for slot, name in given.items()} | wanted.model_dump(
                include={"holds"}, exclude_none=True
            )
            rows = facts.page(connection, at.id, equal, after, wanted.limit + 1)
            texts = names.texts(connection, at.id, {number for row in rows for number in row[:3]})
    if lacking:
        raise Lookup(loading.snapshot(service, at)).unknown(lacking[0])
    return paging.page(
        rows,
        wanted,
        key=lambda row: row[:3],
        item=lambda row: Fact(
            subject=texts[row.subject], relation=texts[row.relation], object=texts[row.object], holds=row.holds
        ),
    )
