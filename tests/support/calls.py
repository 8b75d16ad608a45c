"""The HTTP calls that most tests and benchmarks make. Each takes an httpx client."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[2]
REFERENCE_DATA = Path(os.environ.get("RELATRIX_TEST_DATA", ROOT.parent / "shared" / "data"))
_FACTS_PER_WRITE = 100_000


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


def batch(http, graph, route, field, items, **more):
    """The results of any number of items, sent a thousand at a time."""
    return [
        result
        for first in range(0, len(items), 1000)
        for result in ok(http.post(f"/v1/graphs/{graph}/{route}", json={field: items[first : first + 1000], **more}))[
            "results"
        ]
    ]
