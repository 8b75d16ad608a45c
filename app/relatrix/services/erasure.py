"""The last step in deleting an entity: erasing the text of its name.

That must wait while a model version holds the name, or a job may be making one, since a model is tied to its graph by
names. Until then the name is listed in ``deleted_names``.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection

from relatrix.engine.entities import NO_ENTITIES
from relatrix.schemas.common import Refusal
from relatrix.services import forgetting, loading
from relatrix.services.context import Service
from relatrix.services.redaction import DeletedEntities
from relatrix.store import deleted_names, graphs, jobs, models, revisions
from relatrix.store.database import Record
from relatrix_models.data import Ids, Mask


class _ModelNames(NamedTuple):
    """The names that a model version holds. One file has their texts, and a version in several files has their ids."""

    by_id: bool
    keys: Ids  # sorted: the ids, or this process's hashes of the texts, which take far less memory

    def holds(self, names: dict[int, str]) -> Mask:
        wanted = np.array(list(names) if self.by_id else [hash(name) for name in names.values()], dtype=np.int64)
        found: Mask = self.keys.searchsorted(wanted, "right") > self.keys.searchsorted(wanted, "left")
        return found


def find_holders(service: Service, graph_id: int, names: dict[int, str]) -> dict[int, set[int]]:
    """For each model version that holds any of these names, the ids of those. An unreadable one may hold all."""
    with service.database.reading() as connection:
        versions = models.page(connection, graph_id, after=0, limit=None)
    ids = np.array(list(names), dtype=np.int64)
    holders = {}
    for row in versions if names else ():
        try:
            held = ids[_read_model_names(service, row).holds(names)]
        except Refusal:
            held = ids
        if len(held):
            holders[row.version] = set(held.tolist())
    return holders


def _read_model_names(service: Service, row: Record) -> _ModelNames:
    key = ("model names", row.graph_id, row.version)
    found: _ModelNames | None = service.cache.get(key)
    if found is None:
        stored = loading.stored_version(service, row)
        if stored.ids:
            keys = np.concatenate(list(stored.ids.values()))
        else:
            texts = stored.metadata["entities"] + stored.metadata["relations"]
            keys = np.array([hash(text) for text in texts], dtype=np.int64)
        found = _ModelNames(by_id=bool(stored.ids), keys=np.sort(keys))
        service.cache.put(key, found, keys.nbytes)
    return found


def erase_everywhere(service: Service) -> None:
    with service.database.reading() as connection:
        waiting = deleted_names.graphs_with_any(connection)
    for graph in waiting:
        erase_names(service, graph)


def erase_names(service: Service, graph: str) -> None:
    """Erase those of a graph's deleted names that nothing needs any more."""
    with service.database.reading() as connection:
        seen = graphs.find(connection, graph)
        if seen is None or _is_busy(connection, seen):
            return
        waiting = deleted_names.of(connection, seen.id)
    free = set(waiting).difference(*find_holders(service, seen.id, waiting).values())
    if not free:
        return

    loading.snapshot_of(service, seen)  # so that little is left to load under the lock
    with service.database.writing() as connection:
        row = graphs.lock(connection, graph)
        if row is None or (row.id, row.last_version) != (seen.id, seen.last_version) or _is_busy(connection, row):
            return
        snapshot = loading.snapshot_of(service, row)
        ids = np.array(sorted(free), dtype=np.int64)
        came_back = snapshot.askable[:, ids].any(axis=0) | snapshot.aliases.are_merged(ids)
        unused = {number: waiting[number] for number in ids[~came_back].tolist()}
        deleted_names.remove(connection, row.id, free)
        if not unused:
            return
        deleted_names.erase(connection, row.id, unused)
        # One that came back for a while, and then lost its last fact, may be in a later search.
        forgetting.redact_searches(connection, row.id, DeletedEntities(unused, NO_ENTITIES))
        if row.snapshot:  # its file has the names too, so a worker makes another
            graphs.change(connection, row.id, snapshot=None, unfolded=row.unfolded + revisions.COMPACTED_AT)
    if row.snapshot:
        with suppress(Refusal):  # a worker's sweep then removes it
            service.files.remove(row.snapshot["file"])


def _is_busy(connection: Connection, graph: Record) -> bool:
    """Whether another process may be putting the graph's names into a file."""
    return graph.folding_at is not None or bool(jobs.unfinished(connection, graph=graph.name))
