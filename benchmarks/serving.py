"""Distinct single queries beside /livez, and their latency while a job trains beside its idle value."""

import argparse
import random
import re
import socket
import statistics
import time
from collections.abc import Sequence
from contextlib import nullcontext
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx

from benchmarks.harness import batch, post_facts, run_job, server, split
from tests.support.calls import names, ok, under_way
from tests.support.processes import postgresql_database

CONNECTIONS, ROUNDS, REQUESTS = 4, 3, 2_000
PAUSE_SECONDS = 0.003  # between the requests whose latency is measured, so that the job has the cores meanwhile
WARM_UP_SECONDS = 10  # a small model's first question starts the preparing of its answers
COMPARED = 500  # questions
LEAST_SHARES = {"codex-s": 0.3, "wn18rr": 0.1}  # of the rate of /livez
_LENGTH = re.compile(rb"content-length: (\d+)")


def receive(connection: socket.socket) -> None:
    reply = connection.recv(65_536)
    assert reply.startswith(b"HTTP/1.1 200"), reply
    head, _, body = reply.partition(b"\r\n\r\n")
    left = int(_LENGTH.search(head)[1]) - len(body)
    while left:
        left -= len(connection.recv(left))


def exchange(port: int, paths: Sequence[str], connections: int, pause: float = 0) -> list[float]:
    """Seconds for each round of requests. Bare sockets, because an HTTP library would be slower than the service."""
    sockets = [socket.create_connection(("127.0.0.1", port)) for _ in range(connections)]
    requests = [f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode() for path in paths]
    seconds = []
    for first in range(0, len(requests), connections):
        start = time.perf_counter()
        for connection, request in zip(sockets, requests[first : first + connections], strict=True):
            connection.sendall(request)
        for connection in sockets:
            receive(connection)
        seconds.append(time.perf_counter() - start)
        time.sleep(pause) if pause else None
    for connection in sockets:
        connection.close()
    return seconds


def question_paths(graph: str, count: int) -> list[str]:
    facts = split(graph, "train")
    questions = {urlencode({"subject": subject, "relation": relation}) for subject, relation, _ in facts}
    questions |= {urlencode({"relation": relation, "object": target}) for _, relation, target in facts}
    return [f"/v1/graphs/{graph}/query?{question}" for question in random.Random(0).sample(sorted(questions), count)]


def share_of_exact_top(http: httpx.Client, graph: str, paths: Sequence[str]) -> float:
    """Of the ten best predicted answers in a batch, which scores every entity: the share that a single query gives."""
    queries = [dict(parse_qsl(urlsplit(path).query), known="exclude") for path in paths]
    found = []
    for query, exact in zip(queries, batch(http, graph, "query", "queries", queries), strict=True):
        alone = names(ok(http.get(f"/v1/graphs/{graph}/query", params=query)))
        found += [name in alone for name in names(exact)]
    return statistics.mean(found)


def measure(http: httpx.Client, graph: str) -> float:
    paths, port = question_paths(graph, 11_000), http.base_url.port
    exchange(port, paths[:200], CONNECTIONS)
    time.sleep(WARM_UP_SECONDS)
    parts = [paths[first : first + REQUESTS] for first in range(200, len(paths), REQUESTS)]

    rates = [
        [REQUESTS / sum(exchange(port, some, CONNECTIONS)) for some in (["/livez"] * REQUESTS, part)]
        for part in parts[:ROUNDS]
    ]
    livez, queries = map(statistics.median, zip(*rates, strict=True))
    print(f"/livez {livez:,.0f}/s, distinct queries {queries:,.0f}/s: {queries / livez:.3f}")
    print(f"They give {share_of_exact_top(http, graph, paths[:COMPARED]):.1%} of the exact top ten")

    def p99(part: Sequence[str]) -> float:
        return 1000 * statistics.quantiles(exchange(port, part, 1, PAUSE_SECONDS), n=100)[-1]

    idle = p99(parts[ROUNDS])
    job = under_way(http, ok(http.post(f"/v1/graphs/{graph}/train", json={"activate": False}), 202))
    busy = p99(parts[ROUNDS + 1])
    assert ok(http.post(f"/v1/jobs/{job['id']}/cancel"))["status"] == "cancelled", "the job ended too soon"
    print(f"p99 idle {idle:.2f} ms, while training {busy:.2f} ms: {busy / idle:.1f} (at most 4)")
    return queries / livez


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", nargs="?", default="codex-s")
    parser.add_argument("--postgresql", action="store_true")
    parser.add_argument(
        "--max-seconds", type=float, help="for the training; too few give a model that is cheaper to ask"
    )
    arguments = parser.parse_args()
    with postgresql_database() if arguments.postgresql else nullcontext() as url, server(database_url=url) as running:
        post_facts(running.http, arguments.graph, split(arguments.graph, "train"))
        run_job(running.http, f"/v1/graphs/{arguments.graph}/train", {"max_seconds": arguments.max_seconds})
        share = measure(running.http, arguments.graph)
    if share < (least_share := LEAST_SHARES.get(arguments.graph, 0)):
        raise SystemExit(f"Under {least_share} of the rate of /livez.")


if __name__ == "__main__":
    main()
