"""Chores of an API process, which need what it has in memory. Workers' chores are in ``upkeep``."""

import logging
import threading
from collections.abc import Callable
from pathlib import PurePath

from relatrix.engine.cache import Key
from relatrix.engine.loaded import Loaded
from relatrix.services import erasure, leftovers
from relatrix.services.context import Service
from relatrix.store import graphs

_log = logging.getLogger(__name__)

_VERIFY_SECONDS = 0.5  # with nothing to read, a turn costs one ``stat`` for each file in use
_TIDY_SECONDS = 5


def start(service: Service) -> None:
    """Run the chores in threads until the service stops."""
    service.files.checksums.in_background = True
    chores = {
        drop_damaged: _VERIFY_SECONDS,
        leftovers.drop_local_copies: _TIDY_SECONDS,
        erasure.erase_everywhere: _TIDY_SECONDS,
    }
    for chore, seconds in chores.items():
        threading.Thread(target=_repeat, args=(service, chore, seconds), daemon=True).start()


def _repeat(service: Service, chore: Callable[[Service], None], seconds: float) -> None:
    while not service.stopping.wait(seconds):
        try:
            chore(service)
        except Exception as error:
            _log.warning("A chore failed and will be tried again: %s", error)


def drop_damaged(service: Service) -> None:
    """Verify the files in use, and drop from the cache what rests on a damaged one. Loading it again is refused."""
    damaged = service.files.checksums.verify()
    if not damaged:
        return
    with service.database.reading() as connection:
        with_snapshots = graphs.with_snapshots(connection)
    snapshot_keys = [
        ("facts", graph.id) for graph in with_snapshots if PurePath(graph.snapshot["file"]).name in damaged
    ]

    def is_damaged(key: Key, item: object) -> bool:
        if isinstance(item, Loaded):
            return any(PurePath(origin.file.name).name in damaged for origin in item.stored.origins.values())
        return key in snapshot_keys

    service.cache.drop_if(is_damaged)
