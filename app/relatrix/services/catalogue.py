"""Listing and searching a graph's entities, relations and attributes."""

import heapq
import re
from bisect import bisect_right
from collections.abc import Callable
from itertools import islice

import numpy as np

from relatrix.engine.columns import StoredColumn
from relatrix.engine.lookup import Lookup
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Page, Paging
from relatrix.schemas.entities import Attribute, EntityDetails, EntitySearch
from relatrix.schemas.facts import Entity, Fact, FactFilter, Kind, NameSearch, Relation
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.values.folding import fold
from relatrix_models.data import Ids, Mask

_KINDS: tuple[Kind, Kind] = ("entity", "relation")


def entity(service: Service, graph: str, name: str) -> EntityDetails:
    snapshot = _latest(service, graph)
    number = Lookup(snapshot).name(name, relation=False)
    attributes = snapshot.entities.attributes(number)
    aliases = sorted(snapshot.names[alias] for alias in snapshot.aliases.names(number)[1:])
    return EntityDetails(**dict(listed_entity(snapshot, number)), attributes=attributes, aliases=aliases)


def entities(service: Service, graph: str, wanted: EntitySearch) -> Page[Entity]:
    snapshot = _latest(service, graph)
    listed, every = snapshot.kinds.is_entity, np.arange(len(snapshot.names))
    if wanted.type is not None:
        listed = listed & snapshot.entities.have_type(every, wanted.type)
    if wanted.label is not None:
        listed = listed & np.isin(every, _labelled(snapshot, wanted.label))
    found, key = _search(snapshot, listed, wanted, snapshot.kinds.mentions, labels=True)
    return paging.page(found, wanted, key, lambda number: listed_entity(snapshot, number))


def _labelled(snapshot: Snapshot, text: str, *, in_part: bool = False) -> list[int]:
    """By the label of any of their names."""
    return [snapshot.aliases.kept_of.get(n, n) for n in snapshot.unmerged.entities.labelled(text, in_part=in_part)]


def listed_entity(snapshot: Snapshot, number: int) -> Entity:
    known, count = snapshot.entities, int(snapshot.kinds.mentions[number])
    return Entity(name=snapshot.names[number], facts=count, label=known.label(number), type=known.type(number))


def relations(service: Service, graph: str, wanted: NameSearch) -> Page[Relation]:
    snapshot = _latest(service, graph)

    def relation(number: int) -> Relation:
        subject_kind, object_kind = (_KINDS[slot] for slot in snapshot.kinds.slots[number].astype(np.int64))
        count = int(snapshot.kinds.uses[number])
        return Relation(name=snapshot.names[number], facts=count, subject_kind=subject_kind, object_kind=object_kind)

    found, key = _search(snapshot, snapshot.askable[1], wanted, snapshot.kinds.uses, labels=False)
    return paging.page(found, wanted, key, relation)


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


def count_facts(service: Service, graph: str, wanted: FactFilter) -> int:
    snapshot = _latest(service, graph)
    matching = np.ones(len(snapshot.rows), dtype=bool) if wanted.holds is None else snapshot.rows[:, 3] == wanted.holds
    for slot, name in enumerate((wanted.subject, wanted.relation, wanted.object)):
        if name is not None:
            matching &= snapshot.rows[:, slot] == snapshot.ids.get(name, -1)
    return int(matching.sum())


def _latest(service: Service, graph: str) -> Snapshot:
    return loading.snapshot(service, loading.head(service, graph))


def matcher(snapshot: Snapshot, search: str, *, labels: bool = True) -> Callable[[int], bool]:
    """Whether a name, an alias, a label or a text attribute holds the text, whatever the case and accents."""
    names, part = snapshot.names, fold(search.strip())
    besides = {kept for alias, kept in snapshot.aliases.kept_of.items() if part and part in fold(names[alias])}
    if labels and part:
        besides.update(_labelled(snapshot, search, in_part=True), snapshot.entities.mentioning(search))
    return lambda number: number in besides or part in fold(names[number])


def _search(
    snapshot: Snapshot, listed: Mask, wanted: NameSearch, counts: Ids, *, labels: bool
) -> tuple[list[int], Callable[[int], object]]:
    """A page of ids and one more, with the key that they are sorted by."""
    names, search = snapshot.names, (wanted.search or "").strip()
    matches, part = matcher(snapshot, search, labels=labels), fold(search)
    if wanted.order == "name":
        start = bisect_right(snapshot.by_name, paging.position(wanted, paging.TEXT) or "", key=names.__getitem__)
        found = (number for number in islice(snapshot.by_name, start, None) if listed[number] and matches(number))
        return list(islice(found, wanted.limit + 1)), names.__getitem__
    word = re.compile(rf"(?<![^\W_]){re.escape(part)}")

    def rank(number: int) -> tuple[int, int, str]:
        own = [names[one] for one in snapshot.aliases.names(number)]
        texts = [fold(text) for text in (*own, labels and snapshot.entities.label(number)) if text]
        fits = [search in own, part in texts, any(text.startswith(part) for text in texts)]
        fits += [any(map(word.search, texts)), any(part in text for text in texts), True]
        return fits.index(True), -int(counts[number]), names[number]

    after = paging.position(wanted, paging.RANK)
    ranked = ((rank(number), number) for number in np.flatnonzero(listed).tolist() if matches(number))
    best = heapq.nsmallest(wanted.limit + 1, (pair for pair in ranked if after is None or pair[0] > after))
    return [number for _, number in best], rank
