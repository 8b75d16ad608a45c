import json

import httpx
import jsonschema
import pandas as pd
import pytest
from reconciler import reconcile

from tests.api.test_lookups import import_customers
from tests.support.calls import ok, problem
from tests.support.processes import Server


def shaped(required, **properties):
    return {"type": "object", "required": required.split(), "properties": properties}


def listing(items):
    return {"type": "array", "items": items}


# What version 0.2 of the specification demands of the parts that this service sends.
TEXT = {"type": "string"}
TYPE = shaped("id name", id=TEXT, name=TEXT)
MANIFEST = shaped(
    "versions name identifierSpace schemaSpace",
    versions=listing(TEXT) | {"contains": {"const": "0.2"}},
    name=TEXT,
    identifierSpace=TEXT,
    schemaSpace=TEXT,
    serviceVersion=TEXT,
    view=shaped("url", url=TEXT | {"pattern": r"\{\{id\}\}"}),
    defaultTypes=listing(TYPE) | {"uniqueItems": True},
    authentication=shaped("type name in", **{"type": {"const": "apiKey"}, "in": {"enum": ["header", "query"]}}),
)
CANDIDATE = shaped(
    "id name score",
    id=TEXT,
    name=TEXT,
    score={"type": "number"},
    match={"type": "boolean"},
    type=listing(TYPE),
    features=listing(shaped("", id=TEXT, value={"type": ["boolean", "number"]})),
)
RESULTS = {"type": "object", "additionalProperties": shaped("result", result=listing(CANDIDATE))}

QUERIES = {
    "exact": {"query": "Marlowe Finch", "type": "Customer", "type_strict": "should", "limit": 1},
    "namesake": {"query": "John Smith", "type": ["Customer"], "properties": [{"pid": "street", "v": "91 Abbey Walk"}]},
    "no name": {"properties": [{"pid": "street", "v": [3, {"id": "s1", "name": "5 Priory Close"}]}]},
    "unknown": {"query": "Xu"},
}


@pytest.fixture
def url(http, graph):
    import_customers(http, graph)
    return f"/v1/graphs/{graph}/reconcile"


def test_the_manifest_and_the_results_follow_the_specification(http, url):
    manifest = ok(http.get(url))
    jsonschema.validate(manifest, MANIFEST)
    assert manifest["defaultTypes"] == [{"id": "Customer", "name": "Customer"}]

    results = ok(http.post(url, data={"queries": json.dumps(QUERIES)}))
    jsonschema.validate(results, RESULTS)
    assert results == ok(http.get(url, params={"queries": json.dumps(QUERIES)}))
    firsts = {name: [one["id"] for one in found["result"][:1]] for name, found in results.items()}
    assert firsts == {"exact": ["c2"], "namesake": ["c5"], "no name": ["c7"], "unknown": []}
    assert (len(results["exact"]["result"]), results["namesake"]["result"][0]["match"]) == (1, True)

    problem(http.post(url, data={"queries": "{"}), 422, "invalid_json")
    problem(http.post(url, data={"queries": '{"q": {"qurey": "Ann"}}'}), 422, "invalid_request")
    problem(http.post(url, json=QUERIES), 422, "invalid_request")


def test_the_reconciler_package_can_use_it(http, url):
    asked = pd.DataFrame({"name": ["Marlow Finch", "John Smith"], "street": ["408 Castle St", "3 Station Parade"]})
    found = reconcile(
        asked["name"],
        type_id="Customer",
        property_mapping={"street": asked["street"]},
        reconciliation_endpoint=str(http.base_url.join(url)),
    )
    assert found[["id", "type", "match"]].values.tolist() == [["c2", "Customer", True], ["c4", "Customer", True]]


def test_with_no_key_another_page_gets_nothing_that_is_stored(sqlite_server, graph):
    http, url = sqlite_server.http, f"/v1/graphs/{graph}/reconcile"
    import_customers(http, graph)
    local = {"Origin": "http://127.0.0.1:3333"}
    manifest = http.get(url, headers=local)
    assert (ok(manifest)["defaultTypes"], manifest.headers["access-control-allow-origin"]) == ([], "*")
    assert "access-control-allow-origin" not in http.get(url).headers

    asked = {"queries": json.dumps(QUERIES)}
    problem(http.get(url, params=asked, headers=local), 403, "foreign_origin")
    problem(http.post(url, data=asked, headers=local), 403, "foreign_origin")
    problem(http.get(url, headers={"Origin": "http://localhost.example"}), 403, "foreign_origin")


def test_a_read_key_may_stand_in_the_url(tmp_path):
    secret = "an admin's long and random secret"
    with Server(tmp_path / "data", "--no-worker", api_key=secret) as server:
        server.http.headers["Authorization"] = f"Bearer {secret}"
        import_customers(server.http, "shop")
        key = ok(server.http.post("/v1/keys", json={"scope": "read", "graphs": ["shop"]}), 201)["key"]
        with httpx.Client(base_url=server.http.base_url, headers={"Origin": "https://site.example"}) as page:
            url, asked = "/v1/graphs/shop/reconcile", {"queries": json.dumps(QUERIES)}
            jsonschema.validate(ok(page.get(url, params={"key": key})), MANIFEST | {"required": ["authentication"]})
            answered = page.post(url, params={"key": key}, data=asked)
            assert (ok(answered).keys(), answered.headers["access-control-allow-origin"]) == (QUERIES.keys(), "*")
            problem(page.post(url, data=asked), 401, "missing_key")
            problem(page.post(url, params={"key": secret}, data=asked), 403, "insufficient_scope")
            problem(page.get("/v1/graphs/other/reconcile", params={"key": key}), 403, "graph_forbidden")
            problem(page.get("/v1/graphs/shop", params={"key": key}), 401, "missing_key")
        assert key not in server.log.read_text()
