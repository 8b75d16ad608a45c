"""Writing and deleting facts. A write is one transaction, so it is stored whole or not at all."""

from collections.abc import Sequence

import numpy as np

from relatrix.schemas.common import Refusal
from relatrix.schemas.facts import (
    Declaration,
    Declared,
    Deleted,
    NewFact,
    State,
    WriteFacts,
    Written,
)
from relatrix.services import expectations, loading
from relatrix.services.context import Service
from relatrix.services.graph_write import GraphWrite
from relatrix.store import facts, names, revisions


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
    with service.database.writing() as connection:
        if request.expect:
            expectations.require_facts(service, graph, request.facts, request.expect, connection)
        change = GraphWrite(service, connection, graph)
        change.add_named_facts(list(distinct), [rows])
        written = change.finish()
    return Written(added=written.added, existing=len(request.facts) - written.added, revision=written.revision)


def declare(service: Service, graph: str, relations: Sequence[Declaration]) -> Declared:
    if len({(one.name, one.subject_kind, one.object_kind) for one in relations}) > len({one.name for one in relations}):
        raise Refusal(422, "contradiction", "relations: one relation is declared twice, differently. Send only one.")
    with service.database.writing() as connection:
        change = GraphWrite(service, connection, graph)
        change.declare_slots(relations)
        return Declared(declared=len(relations), revision=change.finish().revision)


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
