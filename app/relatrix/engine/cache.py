"""What is kept in memory between requests, within a bound."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

Key = tuple[object, ...]


class Cache:
    """A least-recently-used cache for any number of threads, bounded by the sizes that its items are given.

    A key starts with its item's kind. The latest of each kind always stays, even over the bound: a question needs
    facts and a model at once, and if each pushed the other out, every question would load both.
    """

    def __init__(self, most_bytes: float) -> None:
        self.bytes = 0
        self.most_bytes = most_bytes
        self.dropped = 0  # how many items have been let go for room, or as superseded
        self._items: OrderedDict[Key, tuple[Any, int]] = OrderedDict()  # with their sizes, the oldest first
        self._lock = threading.Lock()
        self._loaders: WeakValueDictionary[Key, threading.Semaphore] = WeakValueDictionary()

    def get(self, key: Key) -> Any:
        """The item, or None."""
        with self._lock:
            if key not in self._items:
                return None
            self._items.move_to_end(key)
            return self._items[key][0]

    def put(self, key: Key, item: object, size: int) -> None:
        """Keep an item of about ``size`` bytes, and drop others to make room."""
        with self._lock:
            _, replaced_size = self._items.pop(key, (None, 0))
            self.bytes += size - replaced_size
            self._items[key] = (item, size)
        self.shed(self.bytes - self.most_bytes)

    def shed(self, size: float) -> bool:
        """Drop about so many bytes. Returns whether anything could be dropped."""
        with self._lock:
            goal = self.bytes - size
            dropped_before = self.dropped
            latest_of_kind = {key[0]: key for key in self._items}
            for key in list(self._items):
                if self.bytes > goal and key != latest_of_kind[key[0]]:
                    self._drop(key)
            return self.dropped > dropped_before

    def supersede(self, key: Key) -> None:
        """Drop the items whose keys differ from this one only in the last part: a graph's other model versions."""
        self.drop_if(lambda held, _: held[:-1] == key[:-1] and held != key)

    def drop_if(self, is_unwanted: Callable[[Key, object], bool]) -> None:
        """``is_unwanted`` gets each key with its item."""
        with self._lock:
            for key, (item, _) in list(self._items.items()):
                if is_unwanted(key, item):
                    self._drop(key)

    def list_keys(self) -> list[Key]:
        with self._lock:
            return list(self._items)

    def _drop(self, key: Key) -> None:
        _, size = self._items.pop(key)
        self.bytes -= size
        self.dropped += 1

    @contextmanager
    def loading(self, key: Key) -> Iterator[None]:
        """Let one thread load an item while the others that want it wait."""
        with self._lock:
            turn = self._loaders.setdefault(key, threading.Semaphore())
        with turn:
            yield
