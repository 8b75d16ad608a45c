"""Writing and deleting entities, and declaring attributes. Each is one transaction, stored whole or not at all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from relatrix.schemas.common import Notice, Refusal
from relatrix.schemas.entities import (
    AttributeDeclaration,
    AttributesDeclared,
    EntitiesDeleted,
    EntitiesWritten,
    Expected,
    NewEntity,
    Value,
)
from relatrix.services import catalogue, erasure, expectations, forgetting, loading
from relatrix.services.context import Service
from relatrix.services.merged_write import MergedWrite
from relatrix.store import facts, forecasts, graphs, jobs, names, revisions, sources
from relatrix.store.database import Record
from relatrix.store.entities import Ids, Sparse, Writer
from relatrix.store.graphs import Head

_LEARNING_JOBS = ("train", "extend", "forecast")


def write(service: Service, graph: str, given: Sequence[NewEntity], expect: Expected | None = None) -> EntitiesWritten:
    entities = _one_of_each(given)
    with service.database.writing() as connection:
        if expect is not None:
            expectations.require_entities(service, graph, entities, expect, connection)
        row = graphs.lock_or_create(connection, graph)
        merged = MergedWrite(service, connection, row)
        writer = Writer(connection, row, merged.note_cells)
        merged.note_wiped(put(writer, names.intern(connection, row, [entity.name for entity in entities]), entities))
        new, altered = merged.settle_cells(writer)
        revision = _revision(connection, row, writer.changed or merged.changed)
    # The writer counts an entity that had only facts as new. Its name is not, so a write of new names loads nothing.
    named_before = new[new < row.name_count]
    had_facts = 0
    if len(named_before):
        had_facts = int(np.count_nonzero(loading.snapshot_of(service, row).kinds.mentions[named_before]))
    added, updated = len(new) - had_facts, len(altered) + had_facts
    return EntitiesWritten(added=added, updated=updated, unchanged=len(given) - added - updated, revision=revision)


def put(writer: Writer, ids: Ids, entities: Sequence[NewEntity]) -> Ids:
    """Write distinct entities as they were sent: what one leaves out stays, and null clears.

    Returns those that lost all their attributes.
    """
    cells: dict[str, list[tuple[int, Value | None]]] = defaultdict(list)
    for place, entity in enumerate(entities):
        for attribute, value in (entity.attributes or {}).items():
            cells[attribute].append((place, value))
    labels, types, wiped = (
        _sparse((place, getattr(one, field)) for place, one in enumerate(entities) if field in one.model_fields_set)
        for field in ("label", "type", "attributes")
    )
    writer.put(ids, {name: _sparse(some) for name, some in cells.items()}, labels=labels, types=types, clear=True)
    emptied = ids[wiped.rows[[attributes is None for attributes in wiped.values]]]
    writer.clear_attributes(emptied)
    return emptied


def _sparse(cells: Iterable[tuple[int, Value | None]]) -> Sparse:
    values = dict(cells)
    return Sparse(np.array(list(values), dtype=np.int64), list(values.values()))


def _one_of_each(given: Sequence[NewEntity]) -> list[NewEntity]:
    """A request may describe an entity in several items, as long as they agree."""
    distinct: dict[str, NewEntity] = {}
    for place, entity in enumerate(given):
        if (earlier := distinct.setdefault(entity.name, entity)) is entity:
            continue
        one, other = (dict(each.model_dump(exclude_unset=True)) for each in (earlier, entity))
        if earlier.attributes is not None and entity.attributes is not None:
            _require_agreement(place, entity.name, earlier.attributes, entity.attributes)
            one["attributes"] = other["attributes"] = earlier.attributes | entity.attributes
        _require_agreement(place, entity.name, one, other)
        distinct[entity.name] = earlier.model_copy(update=other)
    return list(distinct.values())


def _require_agreement(place: int, name: str, one: Mapping[str, object], other: Mapping[str, object]) -> None:
    if differing := [field for field in other if field in one and repr(one[field]) != repr(other[field])]:
        detail = f"entities[{place}]: this request gives {name!r} two values for {differing[0]!r}. Send only one."
        raise Refusal(422, "contradiction", detail)


def delete(service: Service, graph: str, unwanted: Sequence[str]) -> EntitiesDeleted:
    """Remove entities under all their names, and every record of them that is no model.

    A name that is also a relation stays one, with the facts that use it so. A name whose entity has gone already is
    not counted, but what is left of it is removed too.
    """
    loading.snapshot(service, loading.head(service, graph))  # so that little is left to load under the lock
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        snapshot = loading.snapshot_of(service, row)
        is_entity, is_relation = snapshot.askable
        ids = np.fromiter({snapshot.ids[name] for name in unwanted if name in snapshot.ids}, np.int64)
        ids = ids[is_entity[ids] | ~is_relation[ids]]
        if not len(ids):
            return EntitiesDeleted(deleted=0, facts=0, revision=row.revision)
        all_names = {name: snapshot.names[name] for kept in ids.tolist() for name in snapshot.aliases.names(kept)}
        all_ids = np.array(list(all_names), dtype=np.int64)

        Writer(connection, row).remove(all_ids)
        sources.forget(connection, row.id, all_ids)
        stands_as_entity = np.isin(snapshot.rows[:, :3:2], ids) & ~snapshot.kinds.slots[snapshot.rows[:, 1]]
        statements = snapshot.rows[stands_as_entity.any(axis=1)]
        rows = snapshot.written_as(statements) if snapshot.aliases else statements
        rows[:, 3] = revisions.DELETED
        if len(rows):
            facts.remove(connection, row.id, rows)

        existing = int(is_entity[ids].sum())
        revision = row.revision
        if existing or snapshot.aliases.are_merged(ids).any():
            revision = revisions.advance(connection, row, rows if len(rows) <= revisions.LARGEST_LOGGED else None)
        forgetting.forget_entities(connection, row, snapshot, all_names)
        is_learning = any(job.kind in _LEARNING_JOBS for job in jobs.unfinished(connection, graph=graph))
        labels = filter(None, map(snapshot.unmerged.entities.label, all_names))
        holding_forecasts = forecasts.holding(connection, row.id, {*all_names.values(), *labels})

    erasure.erase_names(service, graph)
    service.database.empty_journal()
    versions = sorted(erasure.find_holders(service, row.id, all_names))
    warnings = _warn_of_models(versions, holding_forecasts, is_learning)
    return EntitiesDeleted(
        deleted=existing, facts=len(statements), revision=revision, model_versions=versions, warnings=warnings
    )


def _warn_of_models(versions: list[int], forecast_names: list[str], is_learning: bool) -> list[Notice]:
    warnings = []
    if versions:
        listed = ", ".join(map(str, versions))
        detail = (
            f"These model versions still hold what was deleted: {listed}. To be rid of it, train again (extending "
            "keeps it), then delete them."
        )
        warnings.append(Notice(code="held_by_models", detail=detail))
    if forecast_names:
        detail = (
            f"These forecasts have a deleted name or label in a condition, or as a category's value: "
            f"{', '.join(forecast_names)}. To be rid of it, delete them and make them again."
        )
        warnings.append(Notice(code="held_by_forecasts", detail=detail))
    if is_learning:
        detail = "A model is being made, which may hold what was deleted. Repeat this request when its job has ended."
        warnings.append(Notice(code="held_by_job", detail=detail))
    return warnings


def declare(service: Service, graph: str, declarations: Sequence[AttributeDeclaration]) -> AttributesDeclared:
    kinds = {one.name: one.kind for one in declarations}
    if twice := [one.name for one in declarations if kinds[one.name] != one.kind]:
        raise Refusal(422, "contradiction", f"attributes: {twice[0]!r} is declared twice, differently. Send only one.")
    with service.database.writing() as connection:
        row = graphs.lock_or_create(connection, graph)
        writer = Writer(connection, row)
        writer.declare(kinds)
        revision = _revision(connection, row, writer.changed)
    columns = loading.snapshot(service, Head(row.id, revision, None)).entities.columns
    items = [catalogue.attribute(columns[name]) for name in kinds if name in columns]
    return AttributesDeclared(items=items, next_cursor=None, declared=len(declarations), revision=revision)


def _revision(connection: Connection, row: Record, changed: bool) -> int:
    return revisions.advance(connection, row, revisions.NO_FACTS) if changed else int(row.revision)
