"""What is kept in memory between requests, within a bound."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary


class Cache:
    """Drops what was used least recently. An item larger than the whole bound is kept alone, as it is in use."""

    def __init__(self, most_bytes: float) -> None:
        self.bytes = 0
        self._most_bytes = most_bytes
        self._items: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()
        self._loaders: WeakValueDictionary[Hashable, threading.Semaphore] = WeakValueDictionary()

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def put(self, key: Hashable, item: object, size: int) -> None:
        with self._lock:
            self.bytes += size - self._items.pop(key, (None, 0))[1]
            self._items[key] = (item, size)
            while self.bytes > self._most_bytes and len(self._items) > 1:
                self.bytes -= self._items.popitem(last=False)[1][1]

    @contextmanager
    def loading(self, key: Hashable) -> Iterator[None]:
        """Let one thread load an item while the others that want it wait."""
        with self._lock:
            turn = self._loaders.setdefault(key, threading.Semaphore())
        with turn:
            yield
