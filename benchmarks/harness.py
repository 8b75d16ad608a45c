"""A real service for a benchmark to measure."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from tests.support.calls import as_facts, batch, post_facts, run_job, split
from tests.support.processes import Server, wait_for

__all__ = ["as_facts", "batch", "post_facts", "run_job", "server", "service", "split"]


@contextmanager
def server(*arguments: str, **settings: Any) -> Iterator[Server]:
    """``relatrix serve`` on loopback with an empty data folder, once its worker is ready too."""
    settings = {"job_nice": None, "text_model": None} | settings  # the service's defaults, not the tests'
    with TemporaryDirectory() as folder, Server(Path(folder) / "data", *arguments, **settings) as started:
        if "--no-worker" not in arguments:
            wait_for(lambda: "worker ready" in started.log.read_text())
        yield started


@contextmanager
def service(**settings: Any) -> Iterator[httpx.Client]:
    with server(**settings) as started:
        yield started.http
