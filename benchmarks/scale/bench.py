"""What the sections share: a data folder for each generated graph, which is imported and trained once."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import httpx
import psutil

from benchmarks.scale.planted import Planted
from benchmarks.sections import Report
from relatrix.settings import DATABASE_FILE
from relatrix.store.revisions import COMPACTED_AT
from tests.support.calls import finished, ok
from tests.support.processes import Process, Server, wait_for

GRAPH = "/v1/graphs/planted"
DEFAULTS: dict[str, Any] = {"job_nice": None}  # the service's, not the tests'
planted = cache(Planted)


class Bench(Report):
    def __init__(self, folder: Path, facts: int) -> None:
        self.folder, self.facts = folder, facts

    def file(self, facts: int) -> Path:
        if not (path := self.folder / f"{facts}.tsv").exists():
            Planted(facts).write(partial := path.with_suffix(".partial"))
            partial.rename(path)
        return path

    @contextmanager
    def serving(self, facts: int) -> Iterator[Server]:
        """A service with that graph, and a model trained with ``{}`` as version 1."""
        with Server(self.folder / str(facts), **DEFAULTS) as server:
            wait_for(lambda: "worker ready" in server.log.read_text())
            if server.http.get(GRAPH).status_code == httpx.codes.NOT_FOUND:
                self.say(f"{facts:,} facts were imported in {upload(server.http, self.file(facts)):.0f} s")
            with_snapshots(server)
            if not ok(server.http.get(f"{GRAPH}/models"))["items"]:
                with peak(lambda: server.family()) as most:
                    result, seconds = job(server.http, "train")
                self.say(
                    f"and trained in {seconds:.0f} s, within {most() / 1e9:.1f} GB: {json.dumps(result['chosen'])}"
                )
                (self.folder / f"{facts}.seconds").write_text(str(seconds))
            ok(server.http.post(f"{GRAPH}/models/1/activate"))
            yield server

    def training_seconds(self, facts: int) -> float:
        return float((self.folder / f"{facts}.seconds").read_text())


def upload(http: httpx.Client, file: Path, *, background: bool = True) -> float:
    began, options = time.perf_counter(), {"filename": file.name} | ({"background": True} if background else {})
    with file.open("rb") as content:
        reply = ok(http.post(f"{GRAPH}/imports", params=options, content=content), 202 if background else 200)
    if background:
        assert (done := finished(http, reply))["status"] == "succeeded", done
    return time.perf_counter() - began


def with_snapshots(server: Server) -> None:
    """Wait until the worker has no snapshot left to make."""
    with closing(sqlite3.connect(server.data_dir / DATABASE_FILE)) as database:
        wait_for(lambda: database.execute("SELECT max(unfolded) FROM graphs").fetchone()[0] < COMPACTED_AT, 900, 0.5)


def job(http: httpx.Client, route: str, body: dict[str, Any] | None = None) -> tuple[dict[str, Any], float]:
    """The result, and the seconds from the request to the job's end."""
    began = time.perf_counter()
    done = finished(http, ok(http.post(f"{GRAPH}/{route}", json=body or {}), 202), minutes=120)
    assert done["status"] == "succeeded", done["error"]
    return done["result"], time.perf_counter() - began


def seconds_of(action: Callable[..., object], *arguments: Any, **named: Any) -> float:
    began = time.perf_counter()
    action(*arguments, **named)
    return time.perf_counter() - began


def questions(facts: int, count: int) -> list[dict[str, str]]:
    """Those of some test facts, forwards and backwards by turns."""
    named = planted(facts).named(planted(facts).splits[1][:count])
    return [{"relation": r} | ({"object": o} if n % 2 else {"subject": s}) for n, (s, r, o) in enumerate(named)]


@contextmanager
def peak(processes: Callable[[], list[psutil.Process]]) -> Iterator[Callable[[], int]]:
    """The most memory that they held together, without mapped files, which the system can drop.

    A page that a job still shares with the process that forked it counts once.
    """
    done, most = threading.Event(), 0

    def watch() -> None:
        nonlocal most
        highest = 0
        while not done.wait(0.1):
            with suppress(psutil.Error, OSError):
                # The exact count walks every page, which would slow the work if it were done each time.
                family = processes()
                if (rough := sum((held := one.memory_info()).rss - held.shared for one in family)) > 1.005 * highest:
                    most, highest = max(most, sum(map(_unmapped_bytes, family))), rough

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield lambda: most
    finally:
        done.set()


def _unmapped_bytes(process: psutil.Process) -> int:
    lines = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
    return sum(1024 * int(line.split()[1]) for line in lines if line.startswith(("Pss_Anon:", "Pss_Shmem:")))


def memory(process: Process) -> Any:
    return psutil.Process(process.popen.pid).memory_full_info()
