"""Writing and deleting facts. A write is one transaction, so it is stored whole or not at all."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np
from sqlalchemy import Connection

from relatrix.engine.aliases import Aliases
from relatrix.ingest.collector import Column, Described
from relatrix.schemas.common import Refusal
from relatrix.schemas.dumps import History
from relatrix.schemas.facts import (
    Declaration,
    Declared,
    Deleted,
    NewFact,
    State,
    Stored,
    WriteFacts,
    Written,
)
from relatrix.services import dump, expectations, loading
from relatrix.services.context import Service
from relatrix.services.merged_write import MergedWrite
from relatrix.store import declarations, facts, graphs, names, revisions
from relatrix.store.database import Record
from relatrix.store.entities import Sparse, Writer
from relatrix.store.facts import Rows
from relatrix.values.arrays import Given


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
    check = request.expect and partial(expectations.require_facts, service, graph, request.facts, request.expect)
    written = store(service, graph, list(distinct), [rows], check=check)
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
    history: History | None = None,
    imported: bool = False,
    dry_run: bool = False,
    check: Callable[[Connection], None] | None = None,
    before_commit: Callable[[Connection, Stored], None] | None = None,
) -> Stored:
    """Store entities, and rows whose numbers are positions in ``distinct``, creating the graph if need be."""
    unused = list({one.name for one in declared}.difference(distinct)) if declared else []
    with service.database.writing() as connection:
        if check:
            check(connection)
        row = graphs.lock_or_create(connection, graph)
        numbers = names.intern(connection, row, distinct + unused)
        merged = MergedWrite(service, connection, row, imported=imported)
        added = changed = total = 0
        logged = [revisions.NO_FACTS]
        for chunk in chunks:
            rows = np.column_stack([numbers[chunk[:, :3]], chunk[:, 3]])
            written, overturned = facts.add(connection, row.id, rows)
            added, changed, total = added + written, changed + overturned, total + len(rows)
            logged = [*logged, rows] if total <= revisions.LARGEST_LOGGED else []
            merged.note_rows(rows)
        redeclared = _declare(connection, row.id, declared, merged.aliases)
        described = _describe(connection, row, entities, merged)
        more_added, more_changed = merged.settle_rows()
        remerged = history is not None and dump.restore(connection, row, history, merged.aliases)
        revision = row.revision
        if dry_run:
            connection.rollback()
        elif added or redeclared or described or merged.changed or remerged:
            revision = revisions.advance(connection, row, np.concatenate(logged) if logged else None)
        added, changed = added + more_added, changed + more_changed
        outcome = Stored(added=added, changed=changed, existing=total - added, revision=revision)
        if before_commit:
            before_commit(connection, outcome)
    return outcome


def _describe(connection: Connection, graph: Record, chunks: Iterable[Described], merged: MergedWrite) -> bool:
    """Whether anything changed."""
    writer = None
    for chunk in chunks:
        writer = writer or Writer(connection, graph, merged.note_cells)
        writer.declare(chunk.kinds)
        writer.put(
            names.intern(connection, graph, chunk.names),
            {name: _sparse(column) for name, column in chunk.attributes.items()},
            labels=None if chunk.labels is None else _sparse(chunk.labels),
            types=None if chunk.types is None else _sparse(chunk.types),
        )
    if writer is None:
        return False
    merged.settle_cells(writer)
    return writer.changed


def _sparse(column: Column) -> Given | Sparse:
    return Sparse(np.fromiter(column, np.int64), list(column.values())) if isinstance(column, dict) else column


def _declare(connection: Connection, graph_id: int, declared: Sequence[Declaration], aliases: Aliases) -> int:
    ids = names.ids(connection, graph_id, [one.name for one in declared])
    kinds = {ids[one.name]: (one.subject_kind, one.object_kind) for one in declared}
    if aliases and kinds:  # or what another name of the relation declares could go first
        stored = declarations.of(connection, graph_id)
        kinds = {other: kinds[one] for one in kinds for other in aliases.names(one) if other in stored} | kinds
    return declarations.put(connection, graph_id, kinds)


def delete(service: Service, graph: str, unwanted: Sequence[NewFact], expect: State | None = None) -> Deleted:
    statements = [(fact.subject, fact.relation, fact.object) for fact in unwanted]
    with service.database.writing() as connection:
        if expect:
            expectations.require_facts(service, graph, unwanted, expect, connection)
        row = loading.locked(connection, graph)
        ids = names.ids(connection, row.id, list({name for statement in statements for name in statement}))
        numbered = [[*(ids.get(name, -1) for name in statement), revisions.DELETED] for statement in statements]
        rows = np.array(numbered, dtype=np.int32).reshape(-1, 4)
        rows = rows[(rows[:, :3] >= 0).all(axis=1)]
        repeats, aliases = 0, loading.aliases(service, connection, row)
        if aliases.are_merged(rows[:, :3]).any():
            rows = loading.snapshot_of(service, row).written_as(rows)
            rows[:, 3], repeats = revisions.DELETED, len(rows) - len(np.unique(aliases.kept(rows[:, :3]), axis=0))
        deleted = facts.remove(connection, row.id, rows) - repeats if len(rows) else 0
        return Deleted(deleted=deleted, revision=revisions.advance(connection, row, rows) if deleted else row.revision)
