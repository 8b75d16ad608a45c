"""What is kept in memory between requests, within a bound."""

import threading
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

Key = tuple[object, ...]


class Cache:
    """Drops what was used least recently.

    A key starts with its item's kind. The latest of each kind always stays, even over the bound: a question needs
    facts and a model at once, and if each pushed the other out, every question would load both.
    """

    def __init__(self, most_bytes: float) -> None:
        self.bytes = 0
        self._most_bytes = most_bytes
        self._items: OrderedDict[Key, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._loaders: WeakValueDictionary[Key, threading.Semaphore] = WeakValueDictionary()

    def get(self, key: Key) -> Any:
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def put(self, key: Key, item: object, size: int) -> None:
        with self._lock:
            self.bytes += size - self._items.pop(key, (None, 0))[1]
            self._items[key] = (item, size)
            latest = {held[0]: held for held in self._items}
            for held in list(self._items):
                if self.bytes > self._most_bytes and held != latest[held[0]]:
                    self.bytes -= self._items.pop(held)[1]

    @contextmanager
    def loading(self, key: Key) -> Iterator[None]:
        """Let one thread load an item while the others that want it wait."""
        with self._lock:
            turn = self._loaders.setdefault(key, threading.Semaphore())
        with turn:
            yield
