"""Compaction: writing a large graph's recent changes into a new snapshot file.

The database stays the only record of the facts. In a graph's row, ``snapshot`` names the file, ``unfolded`` counts the
rows written since, and ``folding_at`` is when a worker last said that it is making the next.
"""

import time
import uuid
from typing import Any

from relatrix.engine import mapped_snapshot
from relatrix.services import loading
from relatrix.services.context import Service
from relatrix.store import files, graphs, revisions

_LONGEST_SECONDS = 3600  # that a file may take from its naming to its row


def claim(service: Service) -> int | None:
    """The id of a graph that is due, which no other worker takes while ``renew`` is being called."""
    with service.database.reading() as connection:
        due = graphs.due_for_compaction(connection, revisions.COMPACTED_AT, service.settings.worker_timeout_seconds)
    for seen in due:
        with service.database.writing() as connection:
            if (graph := graphs.lock(connection, seen.name)) is not None and graph.folding_at == seen.folding_at:
                graphs.mark_compaction(connection, graph.id, 0)
                return int(graph.id)
    return None


def renew(service: Service, graph_id: int, pause_seconds: float = 0) -> None:
    """Keep a claim alive. With ``pause_seconds``, no worker takes the graph for so much longer."""
    with service.database.writing() as connection:
        graphs.mark_compaction(connection, graph_id, pause_seconds, only_claimed=True)


def compact(service: Service, graph_id: int) -> None:
    """Write the graph's snapshot file and name it in its row. A graph that has become small is left without one."""
    with service.database.reading() as connection:
        if (seen := graphs.by_id(connection, graph_id)) is None:
            return
        snapshot = loading.read(service, connection, seen, None)

    filed: dict[str, Any] | None = None
    if snapshot.size >= revisions.COMPACTED_AT // 2:  # a smaller one is quickly read from the database
        file = f"{files.SNAPSHOTS}/{time.time():.0f}.{uuid.uuid4().hex}.safetensors"
        sha256 = service.files.write(file, mapped_snapshot.to_file(snapshot))
        filed = {"file": file, "sha256": sha256, "revision": snapshot.revision}

    unneeded = filed  # if the graph was deleted, or another worker was quicker
    with service.database.writing() as connection:
        graph = graphs.lock(connection, seen.name)
        if graph is not None and graph.id == seen.id and graph.snapshot == seen.snapshot:
            written_meanwhile = max(graph.unfolded - seen.unfolded, 0)
            not_in_file = written_meanwhile if filed else written_meanwhile + snapshot.size
            graphs.change(connection, graph.id, snapshot=filed, unfolded=not_in_file, folding_at=None)
            unneeded = seen.snapshot
    if unneeded:
        service.files.remove(unneeded["file"])


def sweep(service: Service) -> None:
    """Remove what a crash or a deleted graph left, and compact again where a file is gone, as after a restore."""
    with service.database.reading() as connection:
        named = {graph.snapshot["file"]: graph for graph in graphs.with_snapshots(connection)}
    present = set(service.files.listing(files.SNAPSHOTS))
    for file in present - named.keys():
        if (made := files.job_of(file)).isdigit() and int(made) < time.time() - _LONGEST_SECONDS:
            service.files.remove(file)
    for seen in (named[file] for file in named.keys() - present):
        with service.database.writing() as connection:
            if (graph := graphs.lock(connection, seen.name)) is not None and graph.snapshot == seen.snapshot:
                graphs.change(connection, graph.id, snapshot=None, unfolded=graph.unfolded + revisions.COMPACTED_AT)
