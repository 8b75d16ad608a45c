"""Describing, configuring and deleting graphs."""

from collections.abc import Sequence
from contextlib import suppress

from relatrix.schemas.common import Page, Paging, Refusal
from relatrix.schemas.facts import GraphSettings, GraphSummary
from relatrix.services import leftovers, loading, paging
from relatrix.services.context import Service
from relatrix.store import graphs, jobs, models
from relatrix.store.graphs import Head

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
            "facts": snapshot.counts[1],
            "false_facts": snapshot.counts[0],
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
    """Remove the graph and all that came from it. An import that has not made its graph yet, or failed to, goes too."""
    with service.database.writing() as connection:
        row = graphs.lock(connection, graph)
        job_ids = jobs.abandon(connection, "graph", graph)
        if row is None:  # an import that was ending held up ``abandon``, and may have made the graph since
            row = graphs.lock(connection, graph)
        if row is not None:
            graphs.remove(connection, row.id)
        elif not job_ids:
            raise loading.unknown_graph(graph)
    leftovers.remove(service, job_ids, row.snapshot["file"] if row and row.snapshot else None)
