import subprocess

import httpx
import pytest

from tests.support.calls import ok, post_facts, problem
from tests.support.processes import COMMAND, Server, environment

BELOW = {"write": "read", "admin": "write"}
READ_BY_POST = ("query", "check", "explain", "equal", "compare", "predict", "table", "lookup", "reconcile")
LISTS = {"/v1/graphs": "name", "/v1/jobs": "graph"}


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


def test_every_route_refuses_a_missing_key_a_wrong_scope_and_another_graphs_key(tmp_path, database_url):
    with Server(tmp_path / "data", "--no-worker", database_url=database_url, api_key="operator") as server:
        admin, anyone = server.http, httpx.Client(base_url=server.url)
        keys = {scope: ok(admin.post("/v1/keys", json={"scope": scope}), 201)["key"] for scope in ("read", "write")}
        outsider = ok(admin.post("/v1/keys", json={"scope": "admin", "graphs": ["theirs"]}), 201)["key"]
        jobs = {}
        for graph in ("ours", "theirs"):
            post_facts(admin, graph, [("a", "r", "b")])
            jobs[graph] = ok(admin.post(f"/v1/graphs/{graph}/train"), 202)["id"]

        paths = ok(anyone.get("/openapi.json"))["paths"]
        routes = [(method, path, one["x-scope"]) for path, methods in paths.items() for method, one in methods.items()]
        assert len(routes) > 30
        for method, template, scope in routes:
            path = template.format(graph="ours", version=1, job="fill", id=jobs["ours"], name="c")
            problem(anyone.request(method, path), 401, "missing_key")
            problem(anyone.request(method, path, headers=bearer("guess")), 401, "invalid_key")
            if method != "get" and not template.endswith(READ_BY_POST):
                assert scope != "read", path
            if scope in BELOW:
                problem(anyone.request(method, path, headers=bearer(keys[BELOW[scope]])), 403, "insufficient_scope")
            reply = anyone.request(method, path, headers=bearer(outsider))
            if path in LISTS:
                assert [item[LISTS[path]] for item in ok(reply)["items"] if item[LISTS[path]]] == ["theirs"]
            elif path == "/v1/files/fill":  # it touches no graph
                assert ok(reply, 202)["graph"] is None
            elif path == "/v1/keys/current":
                assert ok(reply) == {"scope": "admin", "graphs": ["theirs"], "keys_required": True}
            else:
                problem(reply, 403, "graph_forbidden")

        assert ok(anyone.get("/v1/graphs/ours", headers=bearer(keys["read"])))["facts"] == 1
        assert ok(anyone.post(f"/v1/jobs/{jobs['theirs']}/cancel", headers=bearer(outsider)))["status"] == "cancelled"
        assert (
            ok(anyone.post(f"/v1/jobs/{jobs['ours']}/cancel", headers=bearer(keys["write"])))["status"] == "cancelled"
        )
        assert [anyone.get(path).status_code for path in ("/", "/livez", "/readyz", "/metrics")] == [200] * 4


def test_a_key_is_shown_once_stored_hashed_and_revocable(tmp_path):
    with Server(tmp_path / "data", "--no-worker") as server:
        http = server.http
        ok(http.get("/v1/graphs"))
        made = subprocess.run(
            [*COMMAND, "keys", "create"], env=environment(data_dir=server.data_dir), capture_output=True, text=True
        )
        secret = made.stdout.strip()
        problem(http.get("/v1/graphs"), 401, "missing_key")
        listed = http.get("/v1/keys", headers=bearer(secret) | {"Host": "relatrix.example"})
        (key,) = ok(listed)["items"]
        assert secret not in listed.text
        assert not any(secret.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
        assert http.delete(f"/v1/keys/{key['id']}", headers=bearer(secret)).status_code == 204
        problem(http.get("/v1/graphs", headers=bearer(secret)), 401, "invalid_key")
        problem(http.get("/v1/graphs"), 401, "missing_key")


@pytest.mark.parametrize(
    ("header", "value"),
    [
        ("Host", "rebound.example"),
        ("Host", "localhost.example"),
        ("Host", "127.0.0.1.example:8000"),
        ("Host", "site.example@localhost"),
        ("Origin", "https://site.example"),
        ("Origin", "http://127.0.0.1:1"),
        ("Origin", "null"),
    ],
)
def test_with_no_key_a_request_from_another_site_is_refused(sqlite_server, header, value):
    refused = problem(sqlite_server.http.get("/v1/graphs", headers={header: value}), 403, f"foreign_{header.lower()}")
    assert "relatrix keys create" in refused["detail"]
    ok(sqlite_server.http.get("/v1/graphs", headers={"Host": "localhost:8", "Origin": "http://localhost:8"}))


def test_with_no_key_the_service_will_not_listen_beyond_loopback(tmp_path):
    command = [*COMMAND, "serve", "--host", "0.0.0.0", "--no-worker"]
    ended = subprocess.run(command, env=environment(data_dir=tmp_path), capture_output=True, text=True, timeout=120)
    assert ended.returncode == 1
    assert "RELATRIX_API_KEY" in ended.stderr
