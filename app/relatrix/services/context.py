"""The connections and caches that one process shares between its requests or jobs."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

from relatrix.engine.cache import Cache
from relatrix.settings import MEGABYTE, Settings
from relatrix.store.database import Database
from relatrix.store.files import Files
from relatrix.store.migrate import migrate
from relatrix.store.queue import Queue


class Service:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings.database)
        self.files = Files(settings.store, settings.data_dir.resolve() / "mirror")
        self.queue = Queue(self.database)
        self.cache = Cache(settings.cache_mb * MEGABYTE)
        self.stopping = threading.Event()  # set when the process has been told to stop

    @classmethod
    @contextmanager
    def open(cls, settings: Settings) -> Iterator[Self]:
        """A service whose database is migrated."""
        service = cls(settings)
        try:
            migrate(service.database)
            yield service
        finally:
            service.database.close()
