"""The reference graphs, for the benchmarks of training."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import httpx
import numpy as np

from benchmarks.harness import as_facts, run_job, split
from relatrix_models.data.graph import Adjacency, Graph, Triples
from relatrix_models.data.ranks import Scorer, metrics, ranks


@dataclass(frozen=True, eq=False)
class Numbered:
    """A graph's splits as ids, for what does not go through HTTP. Facts with a name unseen in training are left out."""

    graph: Graph
    valid: Triples
    test: Triples
    test_size: int  # with those left out

    @classmethod
    def load(cls, name: str) -> "Numbered":
        parts = [split(name, part) for part in ("train", "valid", "test")]
        entities = {one: number for number, one in enumerate(sorted({end for fact in parts[0] for end in fact[::2]}))}
        relations = {one: number for number, one in enumerate(sorted({fact[1] for fact in parts[0]}))}
        train, valid, test = (
            np.array([(entities.get(a, -1), relations.get(r, -1), entities.get(b, -1)) for a, r, b in part])
            for part in parts
        )
        return cls(Graph.plain(train), valid[valid.min(axis=1) >= 0], test[test.min(axis=1) >= 0], len(test))

    def test_mrr(self, score: Scorer) -> float:
        """As the service's evaluate job computes it."""
        known = Adjacency(np.concatenate([self.graph.facts, self.valid, self.test]))
        return metrics(ranks(score, self.test, known))["mrr"] * len(self.test) / self.test_size


def evaluate(http: httpx.Client, name: str) -> dict[str, Any]:
    """The evaluate job's report on the test split, for the service's graph of the same name."""
    body = {"facts": as_facts(split(name, "test")), "filter": as_facts(split(name, "valid"))}
    return run_job(http, f"/v1/graphs/{name}/evaluate", body)["result"]


def seconds_between(job: dict[str, Any], start: str, end: str) -> float:
    return (datetime.fromisoformat(job[end]) - datetime.fromisoformat(job[start])).total_seconds()
