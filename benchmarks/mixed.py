"""32 clients that mix reads, writes and jobs for a minute, on each database. No reply may be a 5xx."""

import argparse
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import httpx

from benchmarks.harness import as_facts, post_facts, run_job, server
from tests.support.calls import ok, ring
from tests.support.processes import postgresql_database

CLIENTS, GRAPHS, ENTITIES = 32, ("one", "two"), 300
MOST_REQUESTS = 20_000  # for each client
TRAINING = {"max_seconds": 2}


def request(rng: random.Random) -> tuple[str, str, dict]:
    subject, target = f"n{rng.randrange(ENTITIES)}", f"n{rng.randrange(ENTITIES + 20)}"
    facts = {"json": {"facts": as_facts([(subject, "near", target)])}}
    question = {"subject": subject, "relation": "next"}
    weighted = [
        (40, ("GET", "/query", {"params": question})),
        (5, ("GET", "/query", {"params": {"subject": subject, "path": ["next", "^skip"]}})),
        (5, ("POST", "/query", {"json": {"queries": [question] * 20}})),
        (5, ("POST", "/check", facts)),
        (3, ("POST", "/explain", facts)),
        (5, ("GET", "/facts", {"params": {"subject": subject}})),
        (5, ("GET", "", {})),
        (20, ("POST", "/facts", facts)),
        (5, ("POST", "/facts/delete", facts)),
        (2, ("POST", "/imports?format=csv", {"content": f"subject,relation,object\n{subject},near,{target}\n"})),
        (0.2, ("POST", "/train", {"json": TRAINING})),
        (0.2, ("POST", "/extend", {})),
        (0.2, ("POST", "/models/1/activate", {})),
    ]
    weights, choices = zip(*weighted, strict=True)
    return rng.choices(choices, weights)[0]


def client(url: str, seed: int, until: float) -> Counter:
    rng, statuses = random.Random(seed), Counter()
    with httpx.Client(base_url=url, timeout=120, trust_env=False) as http:
        while time.monotonic() < until and statuses.total() < MOST_REQUESTS:
            method, path, options = request(rng)
            statuses[http.request(method, f"/v1/graphs/{rng.choice(GRAPHS)}{path}", **options).status_code] += 1
    return statuses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60)
    seconds = parser.parse_args().seconds
    for name, database in (("SQLite", nullcontext), ("PostgreSQL", postgresql_database)):
        with database() as url, server(database_url=url) as running, ThreadPoolExecutor(CLIENTS) as pool:
            for graph in GRAPHS:
                post_facts(running.http, graph, [*ring(ENTITIES), ("n0", "near", "n1")])
                run_job(running.http, f"/v1/graphs/{graph}/train", TRAINING)
            until = time.monotonic() + seconds
            statuses = sum(pool.map(client, [running.url] * CLIENTS, range(CLIENTS), [until] * CLIENTS), Counter())
            jobs = Counter(job["status"] for job in ok(running.http.get("/v1/jobs?limit=1000"))["items"])
            print(f"{name}: replies {dict(statuses)}, jobs {dict(jobs)}")
            if max(statuses) >= 500 or jobs["failed"]:
                raise SystemExit("".join(line for line in running.log.open() if '"info"' not in line))


if __name__ == "__main__":
    main()
