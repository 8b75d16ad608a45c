"""Using several cores in a way that a busy neighbour can only slow down in proportion.

The threads of a maths library wait for each other after every small product, so one that loses its core stalls them
all. Here each thread has a task of its own, and the libraries get one thread, so load cannot change a result either.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def _cores() -> int:
    """Those that this process may run on, and no more than its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # no such file, or it says "max"
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        return min(cores, -(-quota // period))
    return cores


CORES = _cores()
_MOST_THREADS = 8  # beyond this they queue for the interpreter, and each holds its own scores in memory


@contextmanager
def single_threaded_maths() -> Iterator[None]:
    """Within this, BLAS and OpenMP use one thread for each caller."""
    with threadpool_limits(1):
        yield


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """``work(item)`` for each item, in order, on a thread for each core."""
    pool = ThreadPoolExecutor(min(CORES, _MOST_THREADS))
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
