"""The HTTP calls that most tests and benchmarks make. Each takes an httpx client."""

import os
from pathlib import Path

from tests.support.processes import wait_for

ROOT = Path(__file__).parents[2]
REFERENCE_DATA = Path(os.environ.get("RELATRIX_TEST_DATA", ROOT.parent / "shared" / "data"))
QUICK = {"epochs": 60, "restarts": 2}
ENDLESS = {"form": "block_diagonal", "epochs": 100_000, "max_seconds": 3600, "blocks": 512}
LENGTHY = ENDLESS | {"max_seconds": 8, "blocks": 64, "rules": False}  # time to interrupt it, on any machine
_FACTS_PER_WRITE = 100_000
_RING_STEPS = {"next": 1, "previous": -1, "skip": 2}


def split(graph, part):
    """The name triples of a reference graph's train, valid or test file."""
    lines = (REFERENCE_DATA / "graphs" / graph / f"{part}.tsv").read_text(encoding="utf-8").splitlines()
    return [tuple(line.split("\t")) for line in lines]


def as_facts(triples, **more):
    return [{"subject": subject, "relation": relation, "object": end, **more} for subject, relation, end in triples]


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def problem(response, status, code):
    assert (response.status_code, response.json().get("code")) == (status, code), response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()


def post_facts(http, graph, triples, **more):
    facts = as_facts(triples, **more)
    for first in range(0, len(facts), _FACTS_PER_WRITE):
        written = ok(http.post(f"/v1/graphs/{graph}/facts", json={"facts": facts[first : first + _FACTS_PER_WRITE]}))
    return written


def finished(http, job, minutes=30):
    for _ in range(minutes):
        job = ok(http.get(f"/v1/jobs/{job['id']}", params={"wait": 60}))
        if job["status"] not in ("queued", "running"):
            return job
    raise AssertionError(f"the job did not end: {job}")


def run_job(http, path, body=None):
    """Start a job, and give it back once it has succeeded."""
    job = finished(http, ok(http.post(path, json=body or {}), 202))
    assert job["status"] == "succeeded", job["error"]
    return job


def ask(http, graph, **query):
    return ok(http.get(f"/v1/graphs/{graph}/query", params=query))


def names(reply):
    return [answer["name"] for answer in reply["answers"]]


def batch(http, graph, route, field, items, at_once=1000, **more):
    """The results of any number of items, sent so many at a time."""
    return [
        result
        for first in range(0, len(items), at_once)
        for result in ok(
            http.post(f"/v1/graphs/{graph}/{route}", json={field: items[first : first + at_once], **more})
        )["results"]
    ]


def ring(size=8):
    """A small regular graph."""
    return [(f"n{i}", relation, f"n{(i + step) % size}") for i in range(size) for relation, step in _RING_STEPS.items()]


def trained(http, graph, triples=None, **options):
    """Store the facts and train briefly, for tests that need a model but not a good one."""
    post_facts(http, graph, triples or ring())
    return run_job(http, f"/v1/graphs/{graph}/train", QUICK | options)


def stored(http, graph, **filters):
    """Every stored statement, as (subject, relation, object, holds)."""
    found, cursor = [], {}
    while True:
        page = ok(http.get(f"/v1/graphs/{graph}/facts", params={"limit": 1000} | filters | cursor))
        found += [tuple(fact.values()) for fact in page["items"]]
        if page["next_cursor"] is None:
            return found
        cursor = {"cursor": page["next_cursor"]}


def under_way(http, job):
    """Wait until the job has done some epochs, and give it as it is then."""

    def latest():
        now = ok(http.get(f"/v1/jobs/{job['id']}"))
        assert now["status"] in ("queued", "running"), now
        return now if now["progress"]["epoch"] else None

    return wait_for(latest)
