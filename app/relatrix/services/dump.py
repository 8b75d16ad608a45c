"""An export of a whole graph: the records before its facts, and restoring its merges and decisions."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from sqlalchemy import Connection

from relatrix.engine.aliases import Key, cell_key
from relatrix.engine.snapshot import Snapshot
from relatrix.ingest.dump import HEADING
from relatrix.schemas.dumps import History, MergeRecord, NamedField, Override
from relatrix.schemas.matches import NewDecision
from relatrix.services import table_import
from relatrix.services.graph_write import GraphWrite
from relatrix.services.merges import Plan
from relatrix.store import attributes, matches, merges, names
from relatrix.store.matches import Match
from relatrix.values import blocks

_FIELDS = {"label": blocks.LABEL, "type": blocks.TYPE}


def records(merged: Snapshot, decided: Sequence[Match]) -> Iterator[object]:
    """As ``relatrix.ingest.dump`` reads them."""
    snapshot = merged.unmerged
    yield HEADING
    for relation, (subject_kind, object_kind) in sorted(snapshot.declared.items()):
        yield {"slots": {"name": snapshot.names[relation], "subject_kind": subject_kind, "object_kind": object_kind}}
    for name, (_, kind) in sorted(snapshot.entities.defined.items(), key=lambda item: item[1][0]):
        yield {"attribute": {"name": name, "kind": kind}}
    for number, description in snapshot.entities.described():
        yield {"entity": {"name": snapshot.names[number], **description._asdict()}}
    yield from _merges(merged)
    for left, right, same, _ in decided:
        if max(left, right) < len(snapshot.names):
            yield {"match": {"left": snapshot.names[left], "right": snapshot.names[right], "same": same}}


def _merges(snapshot: Snapshot) -> list[object]:
    name, aliases = snapshot.names, snapshot.aliases
    fields = {field: {"field": kind} for kind, field in _FIELDS.items()}
    fields |= {field: {"field": "attribute", "attribute": one} for one, (field, _) in snapshot.entities.defined.items()}
    writes: dict[int, dict[str, list[object]]] = defaultdict(lambda: {"facts": [], "cells": []})
    for (subject, relation, target), time in aliases.overrides.items():
        if relation < 0:
            writes[time]["cells"].append({"entity": name[subject], **fields[~relation]})
        else:
            writes[time]["facts"].append({"subject": name[subject], "relation": name[relation], "object": name[target]})
    events: dict[int, object] = {time: {"override": write} for time, write in writes.items()}
    for link in aliases.links:
        taken = [fields[field] for field in link.taken]
        merge = {"keep": name[link.keep], "drop": name[link.drop], "batch": link.batch, "taken": taken}
        events[link.id] = {"merge": {part: value for part, value in merge.items() if value}}
    return [events[time] for time in sorted(events)]


def restore(write: GraphWrite, history: History) -> None:
    """The tables, merges and decisions, once the file's facts and entities are stored."""
    if history.tables:
        table_import.restore_tables(write, history.tables, history.supplied)
    else:
        table_import.mark_origins_unknown(write)
    write.settle_merged_names()
    connection, graph, aliases = write.connection, write.graph, write.aliases
    given = [name for one in history.merges if isinstance(one, MergeRecord) for name in (one.keep, one.drop)]
    given += [name for pair in history.decisions for name in (pair.left, pair.right)]
    given = list(dict.fromkeys(given))
    ids = dict(zip(given, names.intern(connection, graph, given).tolist(), strict=True))
    _restore_decisions(connection, graph.id, history.decisions, ids)
    plan = Plan(aliases, merges.clock(connection, graph.id))
    fields = {name: one.field for name, one in attributes.since(connection, graph.id, 0).items()}
    written: dict[Key, int] = {}
    for event in history.merges:
        if isinstance(event, Override):
            plan.clock += 1
            written |= dict.fromkeys(_keys(connection, graph.id, event, fields), plan.clock)
        elif not plan.earlier(event, ids[event.keep], ids[event.drop]):
            taken = [field for named in event.taken if (field := _find_field(named, fields))]
            plan.add(ids[event.keep], ids[event.drop], event.batch, taken)
    if plan.new:
        merges.add(connection, graph.id, plan.clock, plan.new, written)
        write.mark_changed()


def _find_field(named: NamedField, attribute_fields: Mapping[str, int]) -> int | None:
    return _FIELDS.get(named.field) or attribute_fields.get(named.attribute or "")


def _keys(connection: Connection, graph_id: int, write: Override, fields: Mapping[str, int]) -> list[Key]:
    """Without those of values that have been deleted since, whose names the file may lack."""
    statements = [(fact.subject, fact.relation, fact.object) for fact in write.facts]
    wanted = {name for statement in statements for name in statement} | {cell.entity for cell in write.cells}
    ids = names.ids(connection, graph_id, list(wanted))
    keys = [(ids[s], ids[r], ids[o]) for s, r, o in statements if {s, r, o} <= ids.keys()]
    for cell in write.cells:
        if cell.entity in ids and (field := _find_field(cell, fields)):
            keys.append(cell_key(ids[cell.entity], field))
    return keys


def _restore_decisions(
    connection: Connection, graph_id: int, pairs: Sequence[NewDecision], ids: Mapping[str, int]
) -> None:
    stored = {frozenset(match[:2]): match for match in matches.of(connection, graph_id)}
    first, new = max((match.number for match in stored.values()), default=0) + 1, {}
    for number, pair in enumerate(pairs, first):
        earlier = stored.get(both := frozenset((ids[pair.left], ids[pair.right])))
        if pair.same not in (None, earlier and earlier.same):
            new[both] = Match(ids[pair.left], ids[pair.right], bool(pair.same), number)
    matches.replace(connection, graph_id, [stored[both] for both in new if both in stored], list(new.values()))
