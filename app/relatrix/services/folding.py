"""Folding a large graph's recent writes into a new snapshot file. The database stays the only record of the facts."""

import time
import uuid
from typing import Any

from relatrix.engine import layered
from relatrix.services import loading
from relatrix.services.context import Service
from relatrix.store import files, graphs, revisions

_LONGEST_SECONDS = 3600  # that a file may take from its naming to its row


def claim(service: Service) -> int | None:
    """The id of a graph that is due, which no other worker takes while ``renew`` is being called."""
    with service.database.reading() as connection:
        due = graphs.due_for_folding(connection, revisions.FOLDED_AT, service.settings.worker_timeout_seconds)
    for seen in due:
        with service.database.writing() as connection:
            if (graph := graphs.lock(connection, seen.name)) is not None and graph.folding_at == seen.folding_at:
                graphs.mark_folding(connection, graph.id, 0)
                return int(graph.id)
    return None


def renew(service: Service, graph_id: int, pause_seconds: float = 0) -> None:
    with service.database.writing() as connection:
        graphs.mark_folding(connection, graph_id, pause_seconds, only_claimed=True)


def fold(service: Service, graph_id: int) -> None:
    with service.database.reading() as connection:
        if (seen := graphs.by_id(connection, graph_id)) is None:
            return
        snapshot = loading.read(service, connection, seen, None)
    filed: dict[str, Any] | None = None
    left = 0
    if snapshot.size < revisions.FOLDED_AT // 2:  # it is quickly read from the database
        left = snapshot.size
    else:
        file, data = f"{files.SNAPSHOTS}/{time.time():.0f}.{uuid.uuid4().hex}.safetensors", layered.to_file(snapshot)
        filed = {"file": file, "sha256": service.files.write(file, data), "revision": snapshot.revision}
    with service.database.writing() as connection:
        graph = graphs.lock(connection, seen.name)
        if is_current := graph is not None and (graph.id, graph.snapshot) == (seen.id, seen.snapshot):
            assert graph is not None
            unfolded = max(graph.unfolded - seen.unfolded, 0) + left
            graphs.change(connection, graph.id, snapshot=filed, unfolded=unfolded, folding_at=None)
    if unneeded := seen.snapshot if is_current else filed:
        service.files.remove(unneeded["file"])


def sweep(service: Service) -> None:
    """Remove what a crash or a deleted graph left, and fold again where a file is gone, as after a restore."""
    with service.database.reading() as connection:
        named = {graph.snapshot["file"]: graph for graph in graphs.folded(connection)}
    present = set(service.files.listing(files.SNAPSHOTS))
    for file in present - named.keys():
        if (made := files.job_of(file)).isdigit() and int(made) < time.time() - _LONGEST_SECONDS:
            service.files.remove(file)
    for seen in (named[file] for file in named.keys() - present):
        with service.database.writing() as connection:
            if (graph := graphs.lock(connection, seen.name)) is not None and graph.snapshot == seen.snapshot:
                graphs.change(connection, graph.id, snapshot=None, unfolded=graph.unfolded + revisions.FOLDED_AT)
