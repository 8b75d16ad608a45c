"""Removing what a deleted graph leaves outside its own rows: in the queue, the model store, and each process."""

import logging
from collections.abc import Sequence

from relatrix.services import upkeep
from relatrix.services.context import Service
from relatrix.store import graphs

_log = logging.getLogger(__name__)


def remove(service: Service, job_ids: Sequence[str], snapshot_file: str | None = None) -> None:
    """Call once a deletion has committed, with its abandoned jobs. Chores finish whatever fails here."""
    try:
        service.queue.remove(job_ids)
        service.database.empty_journal()
        if snapshot_file is not None:
            service.files.remove(snapshot_file)
        upkeep.sweep_files(service)
        drop_local_copies(service)
    except Exception as error:
        _log.warning("Some of what was deleted is left for a worker to remove: %s", error)


def drop_local_copies(service: Service) -> None:
    """Drop what this process has cached of deleted graphs, and this machine's copies of deleted files."""
    # The second part of a cache key is a graph's id, or for a comparator its file.
    cached = {key[1] for key in service.cache.list_keys() if isinstance(key[1], int)}
    if cached:
        with service.database.reading() as connection:
            deleted = cached - graphs.all_ids(connection)
        service.cache.drop_if(lambda key, _: key[1] in deleted)
    service.files.prune_mirror()
