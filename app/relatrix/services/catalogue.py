"""Listing and searching a graph's entities, relations and attributes."""

from bisect import bisect_right
from collections.abc import Iterable
from itertools import islice

import numpy as np

from relatrix.engine.columns import StoredColumn
from relatrix.engine.lookup import Lookup
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Page, Paging
from relatrix.schemas.entities import Attribute, Entity, EntityDetails, EntitySearch
from relatrix.schemas.facts import Fact, Kind, NameSearch, Relation
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.values.folding import fold
from relatrix_models.data.graph import Mask

_KINDS: tuple[Kind, Kind] = ("entity", "relation")


def entity(service: Service, graph: str, name: str) -> EntityDetails:
    snapshot = _latest(service, graph)
    number = Lookup(snapshot).name(name, relation=False)
    attributes = snapshot.entities.attributes(number)
    aliases = sorted(snapshot.names[alias] for alias in snapshot.aliases.names(number)[1:])
    return EntityDetails(**dict(_entity(snapshot, number)), attributes=attributes, aliases=aliases)


def entities(service: Service, graph: str, wanted: EntitySearch) -> Page[Entity]:
    snapshot = _latest(service, graph)
    listed, every = snapshot.kinds.is_entity, np.arange(len(snapshot.names))
    if wanted.type is not None:
        listed = listed & snapshot.entities.have_type(every, wanted.type)
    if wanted.label is not None:
        listed = listed & np.isin(every, _labelled(snapshot, wanted.label))
    by_label = _labelled(snapshot, wanted.search, in_part=True) if wanted.search else ()
    found = _search(snapshot, listed, wanted, by_label)
    return paging.page(found, wanted, snapshot.names.__getitem__, lambda number: _entity(snapshot, number))


def _labelled(snapshot: Snapshot, text: str, *, in_part: bool = False) -> list[int]:
    """By the label of any of their names."""
    return [snapshot.aliases.kept_of.get(n, n) for n in snapshot.unmerged.entities.labelled(text, in_part=in_part)]


def _entity(snapshot: Snapshot, number: int) -> Entity:
    known, count = snapshot.entities, int(snapshot.kinds.mentions[number])
    return Entity(name=snapshot.names[number], facts=count, label=known.label(number), type=known.type(number))


def relations(service: Service, graph: str, wanted: NameSearch) -> Page[Relation]:
    snapshot = _latest(service, graph)

    def relation(number: int) -> Relation:
        subject_kind, object_kind = (_KINDS[slot] for slot in snapshot.kinds.slots[number].astype(np.int64))
        count = int(snapshot.kinds.uses[number])
        return Relation(name=snapshot.names[number], facts=count, subject_kind=subject_kind, object_kind=object_kind)

    return paging.page(_search(snapshot, snapshot.askable[1], wanted), wanted, snapshot.names.__getitem__, relation)


def attributes(service: Service, graph: str, wanted: Paging) -> Page[Attribute]:
    columns, after = _latest(service, graph).entities.columns, paging.position(wanted, paging.TEXT) or ""
    later = sorted(name for name in columns if name > after)
    return paging.page(later, wanted, key=str, item=lambda name: attribute(columns[name]))


def attribute(column: StoredColumn) -> Attribute:
    return Attribute(name=column.name, kind=column.kind, entities=len(column.ids), declared=bool(column.declared))


def with_labels(service: Service, graph: str, facts: Page[Fact]) -> Page[Fact]:
    snapshot = _latest(service, graph)
    for fact in facts.items:
        fact.subject_label, fact.object_label = snapshot.label_of(fact.subject), snapshot.label_of(fact.object)
    return facts


def _latest(service: Service, graph: str) -> Snapshot:
    return loading.snapshot(service, loading.head(service, graph))


def _search(snapshot: Snapshot, listed: Mask, wanted: NameSearch, also: Iterable[int] = ()) -> list[int]:
    names, ordered = snapshot.names, snapshot.by_name
    start = bisect_right(ordered, paging.position(wanted, paging.TEXT) or "", key=names.__getitem__)
    part = fold((wanted.search or "").strip())
    aliased = snapshot.aliases.kept_of.items() if part else ()
    besides = {*also, *(kept for alias, kept in aliased if part in fold(names[alias]))}
    found = (n for n in islice(ordered, start, None) if listed[n] and (n in besides or part in fold(names[n])))
    return list(islice(found, wanted.limit + 1))
