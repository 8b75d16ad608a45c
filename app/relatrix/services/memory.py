"""Holding the API process to ``RELATRIX_CACHE_MB``, by what it really uses.

The cache goes by estimates, which miss whatever an item builds later, and memory that is free but not given back.
"""

import ctypes
import gc
import threading
from contextlib import suppress

import psutil

from relatrix.engine.cache import Cache
from relatrix.settings import MEGABYTE

_LOOK_SECONDS = 0.5
_GROWTH_WORTH_A_TRIM = 16 * MEGABYTE
_M_ARENA_MAX = -8


def _libc(function: str, *arguments: int) -> None:
    with suppress(AttributeError):  # only glibc has these, and only glibc needs them
        getattr(ctypes.CDLL(None), function)(*arguments)


def share_one_heap() -> None:
    """Call before any thread starts. glibc would give threads heaps of their own, and each would keep its peak."""
    _libc("mallopt", _M_ARENA_MAX, 1)


class Keeper:
    """What the process uses when this is made is its own, and the limit is on the rest."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._process = psutil.Process()
        self._own = self._low = self._used()
        self._dropped = cache.dropped

    def keep(self, stopping: threading.Event) -> None:
        while not stopping.wait(_LOOK_SECONDS):
            self.tidy()

    def tidy(self) -> None:
        used = self._used()
        if used > self._low + _GROWTH_WORTH_A_TRIM or self._dropped != self._cache.dropped:
            used = self._low = self._give_back()
        while used - self._own > self._cache.most_bytes and self._cache.shed(1):  # an item at a time
            used = self._give_back()
        self._low = min(self._low, used)

    def _give_back(self) -> int:
        if self._dropped != self._cache.dropped:
            self._dropped = self._cache.dropped
            gc.collect()  # an item with a cycle in it would wait for a full collection, which is rare
        _libc("malloc_trim", 0)
        return self._used()

    def _used(self) -> int:
        """Without pages of mapped files, which the system takes back when it needs them."""
        memory = self._process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))
