import json

import pytest

from tests.support.calls import ok, post_facts, problem, stored

WHOLE = {"format": "jsonl", "entities": True}


def load(http, graph, content, **options):
    return http.post(f"/v1/graphs/{graph}/imports", params={"filename": "graph.jsonl"} | options, content=content)


def everything(http, graph):
    path = f"/v1/graphs/{graph}"
    listed = [ok(http.get(f"{path}/{route}"))["items"] for route in ("entities", "attributes", "relations")]
    details = [ok(http.get(f"{path}/entity", params={"name": one["name"]})) for one in listed[0]]
    return json.dumps([listed, details, sorted(stored(http, graph))])  # as text, where 1, 1.0 and true differ


def test_a_whole_export_imports_to_the_same_graph_and_a_plain_one_holds_only_facts(http, graph):
    path, copy = f"/v1/graphs/{graph}", f"{graph}-copy"
    post_facts(http, graph, [("a", "r", "b"), ("3", "plus", "+3")])
    post_facts(http, graph, [("b", "r", "a")], holds=False)
    ok(http.post(f"{path}/relations", json={"relations": [{"name": "plus", "object_kind": "relation"}]}))
    plain = {name: http.get(f"{path}/export?format={name}").content for name in ("csv", "tsv", "jsonl", "nt")}
    values = {
        "int": 31,
        "real": 31.0,
        "code": "007",
        "long": 10**30 + 1,
        "flag": False,
        "odd": '\u2028\r\n\0"é',
        "empty": "",
    }
    entities = [{"name": "a", "label": "NA", "type": "T", "attributes": values}, {"name": "alone"}]
    ok(http.post(f"{path}/entities", json={"entities": entities}))
    kinds = [{"name": "int", "kind": "category"}, {"name": "unused", "kind": "date"}]
    ok(http.post(f"{path}/attributes", json={"attributes": kinds}))
    assert {name: http.get(f"{path}/export?format={name}").content for name in plain} == plain

    whole = http.get(f"{path}/export", params=WHOLE).content
    replies = [ok(load(http, copy, whole)), ok(load(http, copy, whole, filename="no-ending"))]
    assert [(one["entities"], one["added"], one["revision"]) for one in replies] == [(2, 3, 1), (2, 0, 1)]
    assert everything(http, copy) == everything(http, graph)
    problem(http.get(f"{path}/export", params=WHOLE | {"format": "csv"}), 422, "invalid_request")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"entity": {"name": "b", "attributes": {"n": [1]}}}', "attributes.n"),
        ('{"entity": {"name": "a"}}', "earlier line"),
        ('{"entity": {"name": "b"', "not valid JSON"),
        ('{"subject": "a", "relation": "r"}', "object"),
    ],
)
def test_a_bad_line_is_named_and_stores_nothing_unless_skipped(sqlite_server, graph, line, said):
    http, content = sqlite_server.http, f'{{"relatrix": 1}}\r\n{{"entity": {{"name": "a"}}}}\r\n\r\n{line}'
    refused = problem(load(http, graph, content), 422, "bad_row")
    assert (refused["line"], said in refused["detail"]) == (4, True)
    problem(load(http, graph, content, on_error="skip", prefixes="x,y"), 422, "invalid_option")
    problem(load(http, graph, content.replace("1", "2", 1)), 422, "unsupported_format")
    problem(http.get(f"/v1/graphs/{graph}"), 404, "unknown_graph")
    assert ok(load(http, graph, content, on_error="skip"))["entities"] == 1
