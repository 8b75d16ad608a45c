import gzip
import json

import httpx
import pytest

from tests.support.calls import ENDLESS, as_facts, ok, post_facts, problem, ring
from tests.support.processes import Server

FACT = '{"subject": "a", "relation": "r", "object": "b"}'


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        (b'{"facts": [', "invalid_json", "line 1"),
        (b'{"facts": [], "facts": []}', "invalid_json", "'facts' twice"),
        (b'{"facts": [{"subject": NaN}]}', "invalid_json", "NaN"),
        ('{"facts": ["é"]}'.encode("latin-1"), "invalid_json", "UTF-8"),
        (b"[" * 33 + b"]" * 33, "too_deep", "32"),
        (b"[" * 100_000, "too_deep", "32"),
        (f'{{"facts": [{FACT}], "fcts": 1}}'.encode(), "invalid_request", "fcts: there is no such field"),
        (f'{{"facts": [{FACT}], "holds": "no"}}'.encode(), "invalid_request", "holds"),
        (b'{"facts": [{"subject": "\\ud800", "relation": "r", "object": "b"}]}', "invalid_request", "surrogate"),
        (b'{"facts": [], "\\ud800": 1}', "invalid_request", ""),
        (f'{{"facts": [{",".join([FACT] * 100_001)}]}}'.encode(), "invalid_request", "100000"),
        (b"", "invalid_request", "facts"),
    ],
    ids=range(12),
)
def test_a_bad_body_is_refused_with_its_cause(sqlite_server, graph, body, code, cause):
    reply = sqlite_server.http.post(f"/v1/graphs/{graph}/facts", content=body)
    assert cause in problem(reply, 422, code)["detail"]


def test_json_is_read_whatever_its_content_type_and_brackets_in_names_are_no_nesting(sqlite_server, graph):
    body = json.dumps({"facts": as_facts([("[" * 99 + '\\"' + "{" * 99, "r", "b")])})
    form = {"Content-Type": "application/x-www-form-urlencoded"}  # what `curl -d` sends
    assert ok(sqlite_server.http.post(f"/v1/graphs/{graph}/facts", content=body, headers=form))["added"] == 1


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        ("/v1/graphs/-bad", 422, "invalid_request"),
        ("/v1/graphs/absent/query?subject=a&relation=r", 404, "unknown_graph"),
        ("/v1/graphs/GRAPH?verbose=1", 422, "invalid_request"),
        ("/v1/graphs/GRAPH/facts?limit=1001", 422, "invalid_request"),
        ("/v1/graphs/GRAPH/facts?subjet=a", 422, "invalid_request"),
        ("/v1/graphs/GRAPH/facts?subject=nobody", 404, "unknown_name"),
        ("/v1/graphs/GRAPH/query?subject=a", 422, "invalid_request"),
        ("/v1/graphs/GRAPH/query?subject=a&relation=r&object=b", 422, "invalid_request"),
        ("/v1/graphs/GRAPH/query?subject=a&subject=b&relation=r", 422, "invalid_request"),
        ("/v1/graphs/GRAPH/query?subject=%E9&relation=r", 422, "invalid_request"),
        ("/v1/graphs/GRAPH/query?subject=a&relation=r&top=3", 422, "invalid_request"),
        ("/v1/graphs/GRAPH/query?subject=a&relation=r&model_version=9", 404, "unknown_model"),
        ("/v1/jobs/none", 404, "unknown_job"),
        ("/v1/jobs/a%00", 422, "invalid_request"),
        ("/v1/jobs/none?wait=61", 422, "invalid_request"),
        ("/v1/comparators/none", 404, "unknown_comparator"),
        ("/v2", 404, "unknown_route"),
        ("/v1/graphs/GRAPH/train", 405, "method_not_allowed"),
    ],
)
def test_every_error_is_a_problem(http, graph, path, status, code):
    post_facts(http, graph, [("a", "r", "b")])
    assert problem(http.get(path.replace("GRAPH", graph)), status, code)["status"] == status


def test_an_unknown_name_comes_with_near_ones(http, graph):
    post_facts(http, graph, [("Christopher", "+3", "3"), ("http://example.org/people/Penelope", "+4", "3")])

    def suggested(query):
        return problem(http.get(f"/v1/graphs/{graph}/query?{query}"), 404, "unknown_name")["suggestions"]

    assert suggested("subject=cristopher&relation=%2B3")[0] == "Christopher"
    assert suggested("subject=Penelope&relation=%2B3")[0] == "http://example.org/people/Penelope"
    assert suggested("subject=3&relation=+3")[0] == "+3"
    misread = ok(http.get(f"/v1/graphs/{graph}/query?object=+3&relation=%2B3"))
    assert "unescaped_plus" in [warning["code"] for warning in misread["warnings"]]


def test_a_request_id_is_echoed_and_logged_beside_the_metrics(server):
    assert server.http.get("/v1/graphs", headers={"X-Request-ID": "trace-1"}).headers["x-request-id"] == "trace-1"
    metrics = server.http.get("/metrics").text
    assert 'relatrix_requests_total{method="GET",route="/v1/graphs",status="200"}' in metrics
    assert "relatrix_database_up 1.0" in metrics
    (line,) = [json.loads(line) for line in server.log.read_text().splitlines() if "trace-1" in line]
    assert line.items() >= {"request_id": "trace-1", "path": "/v1/graphs", "status": 200}.items()


def test_an_operators_limits_are_enforced_before_the_work(tmp_path):
    limits = {"max_body_mb": 0.01, "max_upload_mb": 0.02, "max_queued_jobs": 2, "training_memory_mb": 2000}
    with Server(tmp_path / "data", "--no-worker", max_decompressed_mb=1, **limits) as server:
        http = server.http
        problem(http.post("/v1/graphs/g/facts", content=b" " * 11_000), 413, "body_too_large")
        problem(http.post("/v1/graphs/g/facts", content=iter([b" " * 6_000] * 2)), 413, "body_too_large")
        problem(http.post("/v1/graphs/g/imports?format=csv", content=b"a,b,c\n" * 4_000), 413, "body_too_large")
        streamed = httpx.Request("POST", server.url, files={"file": ("f.csv", b"a,b,c\n" * 4_000)})
        kind = {"Content-Type": streamed.headers["content-type"]}
        problem(http.post("/v1/graphs/g/imports", content=iter([streamed.read()]), headers=kind), 413, "body_too_large")
        problem(http.post("/v1/graphs/g/imports", content=gzip.compress(b"a,r,b\n" * 200_000)), 413, "too_large")
        problem(http.get("/v1/graphs/g"), 404, "unknown_graph")
        assert ok(http.post("/v1/graphs/g/imports", content=gzip.compress(b"a,r,b\n" * 100_000)))["added"] == 1

        post_facts(http, "g", ring(50))
        huge = http.post("/v1/graphs/g/train", json=ENDLESS | {"blocks": 2048, "matrix_size": 32})
        assert "2,000 MB" in problem(huge, 422, "not_enough_memory")["detail"]
        queued = [ok(http.post("/v1/graphs/g/train"), 202) for _ in range(2)]
        full = http.post("/v1/graphs/g/train")
        problem(full, 429, "queue_full")
        assert "retry-after" in full.headers
        ok(http.post(f"/v1/jobs/{queued[0]['id']}/cancel"))
        ok(http.post("/v1/graphs/g/train"), 202)
