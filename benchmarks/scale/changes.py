"""What a small change costs in a large graph, beside a small one. The two services take turns."""

import uuid
from statistics import median

import httpx

from benchmarks.harness import post_facts
from benchmarks.scale.bench import Bench, job, planted, seconds_of
from tests.support.calls import ask, names

WRITES, EXTENSIONS, FACTS_OF_A_NEWCOMER, MOST_TIMES = 60, 5, 5, 2


def write(bench: Bench) -> None:
    def write_and_ask(http: httpx.Client, fact: tuple[str, str, str]) -> None:
        post_facts(http, "planted", [fact])
        assert fact[2] in names(ask(http, "planted", subject=fact[0], relation=fact[1], limit=100))

    sizes = 10_000, bench.facts
    with bench.serving(sizes[0]) as small, bench.serving(sizes[1]) as large:
        facts = [planted(size).named(planted(size).splits[0][:WRITES]) for size in sizes]
        name = uuid.uuid4().hex
        times = [
            [
                seconds_of(write_and_ask, server.http, (*some[turn][:2], name))
                for server, some in zip((small, large), facts, strict=True)
            ]
            for turn in range(WRITES)
        ]
    _compare(bench, "a write and the query after it", sizes, times[1:])


def extend(bench: Bench) -> None:
    def arrival(http: httpx.Client, size: int, turn: int) -> float:
        name, facts = uuid.uuid4().hex, planted(size).splits[0]
        like = facts[facts[:, 0] == facts[turn, 0]][:FACTS_OF_A_NEWCOMER]
        post_facts(http, "planted", [(name, *fact[1:]) for fact in planted(size).named(like)])
        result, seconds = job(http, "extend")
        assert result["new_entities"] >= 1, result
        return seconds

    sizes = 100_000, bench.facts
    with bench.serving(sizes[0]) as small, bench.serving(sizes[1]) as large:
        turns = range(EXTENSIONS + 1)
        times = [[arrival(one.http, size, n) for one, size in zip((small, large), sizes, strict=True)] for n in turns]
        stored = [version["bytes"] / 1e6 for version in large.http.get("/v1/graphs/planted/models").json()["items"]]
    _compare(bench, "extending by one entity", sizes, times[1:])
    bench.say(f"the large graph's training stored {stored[0]:,.0f} MB, and its last extension {stored[-1]:.2f} MB")


def _compare(bench: Bench, what: str, sizes: tuple[int, int], times: list[list[float]]) -> None:
    small, large = (1000 * median(some) for some in zip(*times, strict=True))
    figures = f"{small:,.1f} ms at {sizes[0]:,} facts and {large:,.1f} ms at {sizes[1]:,}"
    bench.say(f"{what}: {figures}, {large / small:.2f} times", large <= MOST_TIMES * small)
