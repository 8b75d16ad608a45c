"""The fork server, which has the learning code loaded so that a job starts in milliseconds and not in seconds."""

import multiprocessing
import multiprocessing.forkserver
import os
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.context import ForkServerContext
from multiprocessing.process import BaseProcess
from typing import Any

_PRELOADED = [
    "relatrix.cli",
    "relatrix.worker.child",
    "relatrix_models.embedding.fit",
]
# By default an idle maths thread spins for milliseconds, on a core that a query or another job could use.
_SHORT_SPINS = {"GOMP_SPINCOUNT": "20000", "OPENBLAS_THREAD_TIMEOUT": "18"}


def start() -> ForkServerContext:
    """Start the server unless it is running, and return while it loads. It ends with this process."""
    for name, value in _SHORT_SPINS.items():
        os.environ.setdefault(name, value)
    processes = multiprocessing.get_context("forkserver")
    processes.set_forkserver_preload(_PRELOADED)
    multiprocessing.forkserver.ensure_running()
    return processes


@contextmanager
def running(name: str, *arguments: Any) -> Iterator[BaseProcess]:
    """A function of ``child``, in a process that does not outlive the block."""
    process = start().Process(target=_run, args=(name, *arguments))
    process.start()
    try:
        yield process
    finally:
        process.kill()
        process.join()


def _run(name: str, *arguments: Any) -> None:
    """The worker names the function and does not import it, and so never loads PyTorch itself."""
    from relatrix.worker import child

    getattr(child, name)(*arguments)
