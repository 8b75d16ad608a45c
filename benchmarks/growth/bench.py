"""What the sections share: the service, the data and one trained graph."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import httpx

from benchmarks.harness import post_facts, run_job, split
from benchmarks.sections import Report

Triple = tuple[str, str, str]

SHARED = "shared"


class Bench(Report):
    def __init__(self, http: httpx.Client, max_seconds: float | None, seed: int) -> None:
        self.http, self.seed = http, seed
        self.train, self.valid, self.test = (split("codex-s", part) for part in ("train", "valid", "test"))
        self._options = {} if max_seconds is None else {"max_seconds": max_seconds}

    def job(self, graph: str, route: str, body: dict[str, Any] | None = None) -> tuple[dict[str, Any], float]:
        """The result, and the seconds from the request to the job's end."""
        started = time.perf_counter()
        job = run_job(self.http, f"/v1/graphs/{graph}/{route}", body)
        return job["result"], time.perf_counter() - started

    def fit(self, graph: str) -> tuple[dict[str, Any], float]:
        return self.job(graph, "train", self._options)

    def shared(self) -> str:
        """The graph of the train split with a model of it, which an earlier section may have left."""
        if self.http.get(f"/v1/graphs/{SHARED}").status_code == httpx.codes.NOT_FOUND:
            post_facts(self.http, SHARED, self.train)
            self.fit(SHARED)
        return SHARED


def entities_of(triples: Iterable[Sequence[str]]) -> list[str]:
    return sorted({name for triple in triples for name in triple[::2]})
