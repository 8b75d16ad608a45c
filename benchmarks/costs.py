"""What costly requests take of the API process, in processor time and memory. Fails if a limit is not met.

The process is killed if it passes the memory cap, as a container would be.
"""

import argparse
import json
import random
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import httpx
import psutil

from benchmarks.harness import as_facts, post_facts, run_job, server
from benchmarks.scale import generate
from tests.support.calls import ask, ok
from tests.support.processes import Server

MB = 2**20
CAP_MB, CACHE_MB = 2_048, 512
BRIEFLY = {"form": "block_diagonal", "blocks": 8, "epochs": 1, "max_seconds": 60}
QUERY = "/v1/graphs/g/query"
Verdicts = Iterator[tuple[bool, str]]


class Watched:
    def __init__(self, running: Server) -> None:
        self.server, self.http = running, running.http
        self.process = psutil.Process(running.popen.pid)
        self.peak = 0.0
        threading.Thread(target=self._cap, daemon=True).start()

    def _cap(self) -> None:
        with suppress(psutil.Error):
            while (used := self.megabytes()) < CAP_MB:
                self.peak = max(self.peak, used)
                time.sleep(0.05)
            print(f"The API passed {CAP_MB} MB, and was killed.", flush=True)
            self.process.kill()

    def megabytes(self) -> float:
        return self.process.memory_info().rss / MB

    def cost(self, action: Callable[[], Any]) -> tuple[Any, float, float]:
        """The action's result, the API's processor seconds, and the megabytes that it added at its peak."""
        self.peak = before = self.megabytes()
        start = sum(self.process.cpu_times()[:2])
        return action(), sum(self.process.cpu_times()[:2]) - start, self.peak - before

    def settle(self) -> None:
        """Wait for what a model's first question starts in the background."""
        for _ in range(120):
            if self.cost(lambda: time.sleep(1))[1] < 0.05:
                return


@contextmanager
def serving(triples: list[tuple[str, str, str]], *, train: bool = True) -> Iterator[Watched]:
    with server(*(() if train else ("--no-worker",)), cache_mb=CACHE_MB, job_nice=0) as running:
        api = Watched(running)
        if triples:
            post_facts(api.http, "g", triples)
        if train:
            run_job(api.http, "/v1/graphs/g/train", BRIEFLY)
            ask(api.http, "g", subject=triples[0][0], relation=triples[0][1])
            api.settle()
        yield api


def generated(facts: float) -> list[tuple[str, str, str]]:
    return [(f"e{a}", f"r{r}", f"e{b}") for a, r, b in generate(int(facts)).facts.tolist()]


def refused(reply: httpx.Response, code: str = "too_costly") -> bool:
    return reply.status_code == 422 and reply.json()["code"] == code


def slowest(api: Watched, path: str, going_on: Callable[[], bool]) -> float:
    waits = []
    while not waits or going_on():
        waits.append(api.http.get(path).raise_for_status().elapsed.total_seconds())
        time.sleep(0.05)
    return max(waits)


def relations(scale: float) -> Verdicts:
    rng, many = random.Random(0), int(5_000 * scale)
    triples = [(f"e{rng.randrange(many)}", f"r{n % many}", f"e{rng.randrange(many)}") for n in range(4 * many)]
    with serving(triples) as api:
        ask(api.http, "g", subject=triples[0][0], object=triples[0][2])
        entity = api.cost(lambda: [ask(api.http, "g", subject=a, relation=r) for a, r, _ in triples[:400]])[1] / 400
        between = api.cost(lambda: [ask(api.http, "g", subject=a, object=b) for a, _, b in triples[:40]])[1] / 40
    yield between <= 20 * entity, f"{between:.4f} s for a relation, {entity:.4f} s for an entity (at most 20 times)"


def hub(scale: float) -> Verdicts:
    rng, members = random.Random(0), int(100_000 * scale)
    triples = [(f"e{n}", "member_of", "HUB") for n in range(members)]
    triples += [(f"e{n}", "knows", f"e{rng.randrange(members)}") for n in range(members)]
    query = {"relation": "member_of", "object": "HUB"}
    with serving(triples) as api:
        ask(api.http, "g", **query)
        singly = api.cost(lambda: [ask(api.http, "g", **query) for _ in range(100)])[1]
        together = api.cost(lambda: [ok(api.http.post(QUERY, json={"queries": [query] * 20})) for _ in range(5)])[1]
        added = api.cost(lambda: ok(api.http.post(QUERY, json={"queries": [query] * 100})))[2]
    yield together <= 1.1 * singly, f"{together:.2f} s in batches of 20, {singly:.2f} s singly (no more, within 10%)"
    yield added <= 100, f"a batch of 100 adds {added:.0f} MB (at most 100)"


def paths(scale: float) -> Verdicts:
    triples = generated(1_000_000 * scale)
    walks = [{"subject": a, "path": [r, "r1", "r2", "r3"]} for a, r, _ in random.Random(0).sample(triples, 1_000)]
    with serving(triples) as api:
        each = api.cost(lambda: ok(api.http.post(QUERY, json={"queries": walks[:10]})))[1] / 10
        reply, seconds, _ = api.cost(lambda: api.http.post(QUERY, json={"queries": walks}))
        met = seconds <= 15 if refused(reply) else reply.status_code == 200 and seconds <= 65
        yield met, f"1,000 paths of {each:.2f} s: {reply.status_code} after {seconds:.1f} s (422 in 15, or 200 in 65)"

        body = json.dumps({"queries": walks[: int(20 / each)]}).encode()  # long, but within the limit
        request = f"POST {QUERY} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body

        def crowd(clients: ExitStack) -> float:
            for _ in range(44):
                clients.enter_context(socket.create_connection(("127.0.0.1", api.http.base_url.port))).sendall(request)
            end = time.monotonic() + 4
            return slowest(api, "/readyz", lambda: time.monotonic() < end)

        with ExitStack() as clients:
            wait = crowd(clients)
        yield wait <= 1, f"/readyz takes at most {wait:.2f} s beside 44 long batches (at most 1)"
        time.sleep(2)
        seconds = api.cost(lambda: time.sleep(2))[1]
        yield seconds <= 0.2, f"{seconds:.2f} s of work in the 3rd and 4th second after they hang up (at most 0.2)"
        with ExitStack() as clients:
            crowd(clients)
            start = time.monotonic()
            api.server.stop()
        seconds = time.monotonic() - start
        yield seconds <= 5, f"SIGTERM beside 44 of them takes {seconds:.1f} s (at most 5); peak {api.peak:.0f} MB"


def long_names(_: float) -> Verdicts:
    centre, relation, *ends = (f"{n}-".ljust(2_000, "x") for n in range(1_002))
    walk = {"subject": centre, "path": [relation, "back", relation], "limit": 1_000}
    plain = {"subject": centre, "relation": relation, "limit": 1_000}
    with serving([(centre, relation, end) for end in ends] + [(ends[0], "back", centre)], train=False) as api:
        for what, queries in (("40 paths", [walk] * 40), ("333 paths", [walk] * 333), ("1,000 plain", [plain] * 1_000)):
            reply, seconds, added = api.cost(lambda queries=queries: api.http.post(QUERY, json={"queries": queries}))
            yield (
                refused(reply) and seconds <= 10 and added <= 200,
                f"{what}: {reply.status_code} after {seconds:.1f} s, adding {added:.0f} MB (422 in 10 s and 200 MB)",
            )


def bad_fields(_: float) -> Verdicts:
    body = json.dumps({"facts": [{"head": f"a{n}", "rel": "r", "tail": f"b{n}"} for n in range(100_000)]})
    with serving([], train=False) as api, ThreadPoolExecutor(1) as pool:
        sent = pool.submit(api.cost, lambda: api.http.post("/v1/graphs/g/facts", content=body))
        wait = slowest(api, "/livez", lambda: not sent.done())
        reply, seconds, _ = sent.result()
        good = {"facts": as_facts((f"a{n}", "r", f"b{n}") for n in range(100_000))}
        stored = api.cost(lambda: ok(api.http.post("/v1/graphs/g/facts", json=good)))[1]
    yield (
        refused(reply, "invalid_request") and seconds <= stored / 4,
        f"refused in {seconds:.2f} s; good facts are stored in {stored:.2f} s (at most a quarter)",
    )
    yield wait <= 0.5, f"/livez takes at most {wait:.2f} s meanwhile (at most 0.5)"


def cycles(scale: float) -> Verdicts:
    triples, used = generated(100_000 * scale), []
    with serving(triples) as api:
        for cycle in range(max(8, round(47 * scale))):
            post_facts(api.http, "g", [(f"new{cycle}", r, b) for _, r, b in triples[5 * cycle : 5 * cycle + 5]])
            run_job(api.http, "/v1/graphs/g/extend")
            assert not ask(api.http, "g", subject=f"new{cycle}", relation="r0")["stale"]
            api.settle()
            used.append(api.megabytes())
    growth = (min(used[-3:]) - min(used[1:4])) / (len(used) - 4)
    yield (
        growth <= scale,
        f"{len(used)} cycles: {used[1]:.0f} to {used[-1]:.0f} MB, {growth:.2f} each (at most {scale:g})",
    )


def main() -> None:
    rows = {row.__name__: row for row in (relations, hub, paths, long_names, bad_fields, cycles)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=rows, default=list(rows))
    parser.add_argument("--scale", type=float, default=1, help="of the graphs' sizes and the number of cycles")
    arguments, missed = parser.parse_args(), 0
    for name in arguments.only:
        for met, figures in rows[name](arguments.scale):
            print(f"{'ok    ' if met else 'MISSED'} {name}: {figures}", flush=True)
            missed += not met
    raise SystemExit(missed > 0)


if __name__ == "__main__":
    main()
