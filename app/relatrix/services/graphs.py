"""Describing, configuring and deleting graphs, and listing their names."""

import unicodedata
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.common import Page, Paging, Refusal
from relatrix.schemas.facts import Entity, GraphSettings, GraphSummary, Kind, NameSearch, Relation
from relatrix.services import loading, paging
from relatrix.services.context import Service
from relatrix.store import graphs, jobs, models
from relatrix.store.graphs import Head
from relatrix_models.data.graph import Mask

_KINDS: tuple[Kind, Kind] = ("entity", "relation")
_COUNTS_BYTES = 500


def describe(service: Service, graph: str) -> GraphSummary:
    with service.database.reading() as connection:
        if (row := graphs.find(connection, graph)) is None:
            raise loading.unknown_graph(graph)
        model = models.find(connection, row.id, row.active_version) if row.active_version else None
    counts = _counts(service, Head(row.id, row.revision, row.active_version))
    return GraphSummary(
        name=row.name,
        model_version=row.active_version,
        stale=model is not None and counts["revision"] > model.revision,
        auto_extend=row.auto_extend,
        settle_seconds=row.settle_seconds,
        **counts,
    )


def _counts(service: Service, at: Head) -> dict[str, int]:
    """Kept apart from the facts, so that listing graphs does not load each one again."""
    key = ("counts", at.id)
    counts: dict[str, int] | None = service.cache.get(key)
    if counts is None or counts["revision"] < at.revision:
        snapshot = loading.snapshot(service, at)
        counts = {
            "revision": snapshot.revision,
            "facts": len(snapshot.facts),
            "false_facts": len(snapshot.false_facts),
            "entities": int(snapshot.kinds.is_entity.sum()),
            "relations": int(snapshot.askable[1].sum()),
        }
        service.cache.put(key, counts, _COUNTS_BYTES)
    return counts


def page(service: Service, wanted: Paging, only: Sequence[str] | None) -> Page[GraphSummary]:
    with service.database.reading() as connection:
        rows = graphs.page(connection, only, paging.position(wanted, paging.TEXT) or "", wanted.limit + 1)
    listed = paging.page(rows, wanted, key=lambda row: row.name, item=lambda row: row.name)
    summaries = []
    for name in listed.items:
        with suppress(Refusal):  # deleted since it was listed
            summaries.append(describe(service, name))
    return Page(items=summaries, next_cursor=listed.next_cursor)


def configure(service: Service, graph: str, settings: GraphSettings) -> GraphSummary:
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        if values := settings.model_dump(exclude_none=True):
            graphs.change(connection, row.id, **values)
    return describe(service, graph)


def delete(service: Service, graph: str) -> None:
    """Its model files are removed later, by a worker's sweep."""
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        jobs.abandon(connection, "graph", graph)
        graphs.remove(connection, row.id)


def entities(service: Service, graph: str, wanted: NameSearch) -> Page[Entity]:
    snapshot = loading.snapshot(service, loading.head(service, graph))
    return paging.page(
        _search(snapshot, snapshot.kinds.is_entity, wanted),
        wanted,
        key=snapshot.names.__getitem__,
        item=lambda number: Entity(name=snapshot.names[number], facts=int(snapshot.kinds.mentions[number])),
    )


def relations(service: Service, graph: str, wanted: NameSearch) -> Page[Relation]:
    snapshot = loading.snapshot(service, loading.head(service, graph))

    def relation(number: int) -> Relation:
        subject_kind, object_kind = (_KINDS[slot] for slot in snapshot.kinds.slots[number].astype(np.int64))
        count = int(snapshot.kinds.uses[number])
        return Relation(name=snapshot.names[number], facts=count, subject_kind=subject_kind, object_kind=object_kind)

    return paging.page(_search(snapshot, snapshot.askable[1], wanted), wanted, snapshot.names.__getitem__, relation)


def _search(snapshot: Snapshot, listed: Mask, wanted: NameSearch) -> list[int]:
    names, ordered = snapshot.names, snapshot.by_name
    start = bisect_right(ordered, paging.position(wanted, paging.TEXT) or "", key=names.__getitem__)
    part = unicodedata.normalize("NFC", wanted.search or "").strip().casefold()
    found = (number for number in islice(ordered, start, None) if part in names[number].casefold() and listed[number])
    return list(islice(found, wanted.limit + 1))
