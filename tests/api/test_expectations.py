from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.calls import QUICK, as_facts, finished, ok, post_facts, problem, run_job, stored, trained

FACT = ("a", "r", "b")


def write(http, graph, route="facts", triples=(FACT,), **body):
    return http.post(f"/v1/graphs/{graph}/{route}", json={"facts": as_facts(triples), **body})


@pytest.mark.parametrize("route", ["facts", "facts/delete"])
def test_a_write_is_refused_whole_unless_it_finds_what_it_expects(http, graph, route):
    post_facts(http, graph, [FACT], holds=False)
    for expect in ("true", "absent"):
        assert "stored as false" in problem(write(http, graph, route, expect=expect), 409, "not_as_expected")["detail"]
    refused = write(http, graph, route, [FACT, ("a", "r", "new")], expect="false")
    assert problem(refused, 409, "not_as_expected")["detail"].startswith("facts[1]: the statement is not stored")
    assert stored(http, graph) == [(*FACT, False)]
    ok(write(http, graph, route, expect="false"))
    assert stored(http, graph) == ([(*FACT, True)] if route == "facts" else [])


def test_of_two_decisions_at_once_one_stands(http, graph):
    post_facts(http, graph, [("x", "r", "y")])
    with ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda n: write(http, graph, holds=bool(n % 2), expect="absent"), range(6)))
    statuses = [reply.status_code for reply in replies]
    assert sorted(statuses) == [200] + [409] * 5
    assert stored(http, graph, subject="a") == [(*FACT, bool(statuses.index(200) % 2))]


def test_a_write_that_expects_something_creates_no_graph(http, graph):
    problem(write(http, graph, expect="absent"), 404, "unknown_graph")
    entities = {"entities": [{"name": "a"}], "expect": "absent"}
    problem(http.post(f"/v1/graphs/{graph}/entities", json=entities), 404, "unknown_graph")
    problem(http.get(f"/v1/graphs/{graph}"), 404, "unknown_graph")


def test_entities_are_written_only_over_what_was_seen(http, graph):
    def change(expect, name="a"):
        body = {"entities": [{"name": name, "attributes": {"age": 2}}], "expect": expect}
        return http.post(f"/v1/graphs/{graph}/entities", json=body)

    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [{"name": "a", "attributes": {"age": 1}}]}))
    seen = [{"attributes": {"age": None}}, {"attributes": {"age": "1"}}, {"label": "A"}, {"type": "T"}, {"name": "b"}]
    for expect in ["absent", *([{"name": "a"} | fields] for fields in seen)]:
        problem(change(expect), 409, "not_as_expected")
    assert ok(change([{"name": "a", "label": None, "attributes": {"age": 1, "town": None}}]))["updated"] == 1
    assert ok(change("absent", name="b"))["added"] == 1


def test_a_decision_on_a_pair_replaces_only_what_was_seen(http, graph):
    def decide(same, expect):
        body = {"pairs": [{"left": "a", "right": "b", "same": same}], "expect": expect}
        return http.post(f"/v1/graphs/{graph}/matches", json=body)

    post_facts(http, graph, [FACT])
    ok(decide(True, "absent"))
    problem(decide(False, "absent"), 409, "not_as_expected")
    problem(decide(None, "false"), 409, "not_as_expected")
    assert ok(decide(None, "true"))["withdrawn"] == 1


def test_a_training_does_not_undo_a_rollback_made_after_it_was_asked_for(sqlite_server, graph):
    http, base = sqlite_server.http, f"/v1/graphs/{graph}"
    for _ in range(2):
        trained(http, graph, rules=False)
    job = ok(http.post(f"{base}/train", json=QUICK), 202)
    ok(http.post(f"{base}/models/1/activate"))
    result = finished(http, job)["result"]
    assert (result["activated"], result["warnings"][-1]["code"]) == (False, "not_activated")
    assert ok(http.get(base))["model_version"] == 1
    assert run_job(http, f"{base}/train", QUICK | {"rules": False})["result"]["activated"]

    jobs = ok(http.get("/v1/jobs", params={"graph": graph, "kind": "train", "results": False}))["items"]
    assert [(one["status"], one["result"]) for one in jobs] == [("succeeded", None)] * 4
    assert ok(http.get("/v1/jobs", params={"graph": graph, "kind": "extend"}))["items"] == []
