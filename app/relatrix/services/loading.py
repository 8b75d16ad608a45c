"""Keeping graphs and models in memory, as fresh as the database says they must be."""

import logging
from contextlib import suppress

from sqlalchemy import Connection

from relatrix.engine import mapped_snapshot, model_file, versions
from relatrix.engine.aliases import NO_ALIASES, Aliases, MergePair
from relatrix.engine.entities import NO_ENTITIES
from relatrix.engine.loaded import Loaded, load
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.schemas.common import Refusal
from relatrix.services.context import Service
from relatrix.store import attributes, blocks, declarations, facts, graphs, merges, models, names, revisions
from relatrix.store.database import Record
from relatrix.store.graphs import Head

_log = logging.getLogger(__name__)


def unknown_graph(name: str) -> Refusal:
    return Refusal(404, "unknown_graph", f"There is no graph {name!r}. Post facts or import a file to create it.")


def head(service: Service, graph: str) -> Head:
    found = graphs.head(service.database, graph)
    if found is None:
        raise unknown_graph(graph)
    return found


def locked(connection: Connection, graph: str) -> Record:
    """The graph's row, locked until the transaction ends."""
    row = graphs.lock(connection, graph)
    if row is None:
        raise unknown_graph(graph)
    return row


def snapshot(service: Service, at: Head) -> Snapshot:
    """The graph's facts, at that revision or a later one."""
    key = ("facts", at.id)
    held: Snapshot | None = service.cache.get(key)
    if held is not None and held.revision >= at.revision:
        return held
    with service.cache.loading(key):
        held = service.cache.get(key)
        if held is None or held.revision < at.revision:
            with service.database.reading() as connection:
                if (graph := graphs.by_id(connection, at.id)) is None:
                    raise Refusal(404, "unknown_graph", "The graph has just been deleted.")
                written = read(service, connection, graph, held and held.unmerged)
                held = written.merged(aliases(service, connection, graph), held)
            service.cache.put(key, held, held.bytes)
    return held


def snapshot_of(service: Service, graph: Record) -> Snapshot:
    """Where the row is locked, the graph as it was before this transaction."""
    return snapshot(service, Head(graph.id, graph.revision, graph.active_version))


def aliases(service: Service, connection: Connection, graph: Record) -> Aliases:
    """In a write, call this before changing any merge, since what it reads is shared."""
    if not graph.merge_clock:
        return NO_ALIASES
    key = ("aliases", graph.id)
    held: Aliases | None = service.cache.get(key)
    if held is None or held.clock != graph.merge_clock:
        rows = merges.of(connection, graph.id)
        links = [MergePair(row.id, row.keep, row.drop, row.batch, tuple(row.taken or ())) for row in rows]
        held = Aliases(graph.merge_clock, links, merges.overrides_of(connection, graph.id))
        service.cache.put(key, held, held.bytes)
    return held


def read(service: Service, connection: Connection, graph: Record, older: Snapshot | None) -> Snapshot:
    """With no merges applied. It starts from the snapshot file, from ``older``, or else from nothing."""
    graph_id, filed = graph.id, graph.snapshot
    declared = declarations.of(connection, graph_id)
    entities, seen = (older.entities, older.revision) if older else (NO_ENTITIES, 0)
    entities = entities.after(blocks.since(connection, graph_id, seen), attributes.since(connection, graph_id, seen))
    if (
        filed
        and not (older and older.file_revision == filed["revision"])
        and revisions.reaches(connection, graph, filed["revision"])
    ):
        older = _mapped(service, filed["file"], filed["sha256"]) or older
    if older is not None and (changes := revisions.since(connection, graph, older.revision)) is not None:
        new_names = names.since(connection, graph_id, len(older.names)) if graph.name_count > len(older.names) else []
        return older.after(graph.revision, new_names, changes, declared, entities)
    all_names = names.since(connection, graph_id, 0)
    return Snapshot(graph.revision, all_names, facts.everything(connection, graph_id), declared, entities)


def _mapped(service: Service, file: str, sha256: str) -> Snapshot | None:
    try:
        return mapped_snapshot.from_file(
            *model_file.opened(service.files.open_checked(file, sha256, "a graph's snapshot"))
        )
    except (Refusal, OSError) as error:
        _log.warning("The snapshot %s cannot be used, so the facts are read from the database.", file)
        if isinstance(error, Refusal) and error.problem.code == "model_damaged":
            with suppress(Refusal):
                service.files.remove(file)  # a worker then makes another
        return None


def model_row(connection: Connection, graph_id: int, version: int) -> Record:
    row = models.find(connection, graph_id, version)
    if row is None:
        raise Refusal(404, "unknown_model", f"This graph has no model version {version}. GET its /models for a list.")
    return row


def stored_version(service: Service, row: Record) -> versions.Version:
    def opened(file: versions.File) -> model_file.Contents:
        return model_file.opened(service.files.open_checked(*file, f"model version {row.version}"))

    return versions.read(versions.File(row.file, row.sha256), row.parts or {}, opened)


def model(service: Service, at: Head, version: int) -> Loaded:
    key = ("model", at.id, version)
    held: Loaded | None = service.cache.get(key)
    if held is not None and version == at.active_version:
        return held
    with service.database.reading() as connection:
        row = model_row(connection, at.id, version)  # a version that is not active may have been deleted
    with service.cache.loading(key):
        if (held := service.cache.get(key)) is None:
            names_from = snapshot(service, at._replace(revision=row.revision)).unmerged
            held = load(stored_version(service, row), version, row.revision, names_from, row.report)
            if version == at.active_version:  # else a graph that keeps growing would fill the cache with its past
                service.cache.supersede(key)
            service.cache.put(key, held, held.bytes)
    return held


def view(service: Service, graph: str, pinned: int | None = None, at: Head | None = None) -> View:
    """Of the active model, or the one ``pinned``. ``at`` spares a look-up, where the request has already made it."""
    at = at or head(service, graph)
    version = pinned or at.active_version
    try:
        loaded = None if version is None else model(service, at, version)
    except Refusal:
        if pinned is None and head(service, graph).active_version != version:  # replaced and deleted meanwhile
            return view(service, graph)
        raise
    held = snapshot(service, at._replace(revision=max(at.revision, loaded.revision if loaded else 0)))
    return View(held, loaded and loaded.renamed(held.aliases))


def view_at_hand(service: Service, at: Head) -> View | None:
    """The active model's view, if it can be had without loading or waiting for anything."""
    held, loaded = service.cache.get(("facts", at.id)), service.cache.get(("model", at.id, at.active_version))
    return View(held, loaded.renamed(held.aliases)) if loaded and held and held.revision >= at.revision else None
