import json
import socket

import pytest

from tests.support.calls import as_facts, batch, names, ok, post_facts, problem
from tests.support.processes import Server, wait_for

QUERY = "/v1/graphs/g/query"
LONG = [f"{n:04}".ljust(2_000, "x") for n in range(1_000)]
WIDE = {"subject": "long", "relation": "has", "limit": 1_000}
WALK = {"subject": 0, "path": ["in", "^in"] * 2}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    with Server(
        tmp_path_factory.mktemp("costs") / "data", "--no-worker", max_work_seconds=3, max_reply_mb=12
    ) as server:
        post_facts(server.http, "g", [(n, "in", "hub") for n in range(80_000)] + [("long", "has", end) for end in LONG])
        yield server


def test_a_large_reply_is_whole_and_in_order(limited):
    queries = [WIDE, {"subject": "nobody", "path": ["in"]}, WIDE, {"limit": 0}, WALK | {"limit": 1}, WIDE, WIDE, WIDE]
    results = batch(limited.http, "g", "query", "queries", queries)
    found = [result["error"]["code"] if "error" in result else names(result) for result in results]
    assert found == [LONG, "unknown_name", LONG, "invalid_request", ["0"], LONG, LONG, LONG]


@pytest.mark.parametrize(
    ("route", "body", "setting"),
    [
        ("query", {"queries": [WIDE] * 1_000}, "REPLY_MB"),
        ("query", {"queries": [{"all_of": [{"subject": "long", "relation": "has"}] * 16, "limit": 1_000}]}, "REPLY_MB"),
        ("query", {"queries": [{"all_of": [WALK] * 16, "limit": 1}] * 1_000}, "WORK_SECONDS"),
        ("equal", {"pairs": [{"left": WALK, "right": WALK}] * 1_000}, "WORK_SECONDS"),
    ],
    ids=["plain", "all_of", "paths", "equal"],
)
def test_a_costly_request_is_refused(limited, route, body, setting):
    assert setting in problem(limited.http.post(f"/v1/graphs/g/{route}", json=body), 422, "too_costly")["detail"]


def test_work_stops_when_its_client_hangs_up(limited):
    body = json.dumps({"queries": [WALK] * 20})
    with socket.create_connection(("127.0.0.1", limited.http.base_url.port)) as client:
        head = f"POST {QUERY} HTTP/1.1\r\nHost: localhost\r\nX-Request-ID: gone\r\nContent-Length: {len(body)}\r\n\r\n"
        client.sendall((head + body).encode())
        ok(limited.http.get("/readyz"))
    (line,) = wait_for(lambda: [line for line in limited.log.read_text().splitlines() if '"gone"' in line])
    assert json.loads(line)["status"] == 400


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("graphs/g/facts", "facts"),
        ("graphs/g/facts/delete", "facts"),
        ("graphs/g/evaluate", "facts"),
        ("graphs/g/check", "facts"),
        ("graphs/g/entities", "entities"),
        ("graphs/g/relations", "relations"),
        ("comparators/c/train", "pairs"),
    ],
)
def test_validation_stops_at_the_first_bad_item(limited, path, field):
    reply = limited.http.post(f"/v1/{path}", json={field: [{"head": "a"}] * 1_000})
    detail = problem(reply, 422, "invalid_request")["detail"]
    assert (f"{field}[0].head" in detail, f"{field}[1]" in detail, " more" in detail) == (True, False, False)


@pytest.mark.parametrize("body", ["[" + "[]," * 1_000_000 + "0]", json.dumps(dict.fromkeys(range(10_001)))], ids=len)
def test_a_body_of_very_many_parts_is_refused_before_validation(limited, body):
    assert "more than" in problem(limited.http.post(QUERY, content=body), 422, "invalid_request")["detail"]


@pytest.mark.parametrize("header", ["X-Forwarded-For", "Forwarded", "X-Real-IP", "Via"])
def test_with_no_key_a_forwarded_request_is_refused(limited, header):
    for path in ("/v1/keys", f"{QUERY}?subject=0&relation=in"):
        problem(limited.http.get(path, headers={header: "192.0.2.7"}), 403, "forwarded_request")


def test_with_a_key_it_is_answered(limited):
    """Last, since the service needs a key from here on."""
    key = ok(limited.http.post("/v1/keys", json={"name": "proxy", "scope": "write"}), 201)["key"]
    problem(limited.http.get(f"{QUERY}?subject=0&relation=in"), 401, "missing_key")
    headers = {"Authorization": f"Bearer {key}", "X-Forwarded-For": "192.0.2.7"}
    ok(limited.http.post("/v1/graphs/g/facts", json={"facts": as_facts([("a", "in", "b")])}, headers=headers))
