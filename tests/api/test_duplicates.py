import pytest

from tests.support.calls import batch, ok, post_facts, problem, run_job

SHOPS = [
    ("Blue Heron Bakery", "12 Mill Lane", "Leeds"),
    ("Marlowe & Finch Books", "408 Castle Street", "York"),
    ("Zanzibar Spice Company", "77 Harbour Road", "Hull"),
    ("Okafor Cycle Repairs", "3 Station Parade", "Leeds"),
    ("The Copper Kettle", "91 Abbey Walk", "York"),
    ("Lindqvist Opticians", "250 Victoria Avenue", "Hull"),
    ("Greenacre Garden Centre", "18 Orchard Way", "Leeds"),
    ("Papadopoulos Deli", "64 Market Square", "York"),
]
AGAIN = [
    ("BLUE HERON BAKERY LTD", "12 Mill Ln", "Leeds"),
    ("Marlowe and Finch Books", "408 Castle St.", "York"),
    ("Zanzíbar Spice Co", None, "Hull"),
    ("Okafor Cycle Repair", "3 Station Parade", "York"),
    ("The Copper Pot", "15 Kings Road", "Hull"),
    ("Yamamoto Dental Practice", "5 Priory Close", "Leeds"),
]
TRUE = [[f"a{n}", f"b{n}"] for n in range(4)]


def store(http, graph, second_columns=("address", "town")):
    entities = [
        {"name": f"{side}{n}", "type": side, "label": label, "attributes": dict(zip(columns, rest, strict=True))}
        for side, rows, columns in (("a", SHOPS, ("address", "town")), ("b", AGAIN, second_columns))
        for n, (label, *rest) in enumerate(rows)
    ]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}))


def search(http, graph, **options):
    return run_job(http, f"/v1/graphs/{graph}/discover", {"kind": "duplicates", **options})["result"]


def equal(http, graph, pairs):
    asked = [{"left": {"subject": left}, "right": {"subject": right}} for left, right in pairs]
    return batch(http, graph, "equal", "pairs", asked)


def ends(items):
    return [[item["left"], item["right"]] for item in items]


def decide(http, graph, *decisions):
    pairs = [dict(zip(("left", "right", "same"), one, strict=True)) for one in decisions]
    ok(http.post(f"/v1/graphs/{graph}/matches", json={"pairs": pairs}))


def test_two_sources_are_matched_with_no_model_and_decisions_are_obeyed(http, graph):
    store(http, graph, ("street", "place"))
    path, between = f"/v1/graphs/{graph}/matches/next", ["b", "a"]
    problem(http.get(path, params={"between": "a,b"}), 409, "no_search")
    found = search(http, graph, between=between, limit=10)
    assert sorted(found["clusters"]) == [pair[::-1] for pair in TRUE]
    chances = [item["probability"] for item in found["items"]]
    assert chances == sorted(chances, reverse=True)
    assert [one["probability"] for one in equal(http, graph, ends(found["items"]))] == chances

    evidence = {item["left"]: {one["field"]: one for one in item["evidence"]} for item in found["items"][:4]}
    street, place = evidence["b3"]["street ~ address"], evidence["b3"]["place ~ town"]
    assert (street["agreement"], place["agreement"]) == ("same", "different")
    assert (place["left"], place["right"]) == ("York", "Leeds")
    assert street["weight"] > 0 > place["weight"]
    missing = evidence["b2"]["street ~ address"]
    assert (missing["agreement"], missing["left"], missing["weight"]) == ("missing", None, 0)

    asked = ends(ok(http.get(path, params={"between": between, "limit": 100}))["items"])
    assert ["b4", "a4"] in asked
    decide(http, graph, ("a4", "b4", True), ("a0", "b0", False))
    left = ends(ok(http.get(path, params={"between": "b,a", "limit": 100}))["items"])
    assert left == [pair for pair in asked if pair != ["b0", "a0"] and not {"a4", "b4"} & set(pair)]
    assert [one["probability"] for one in equal(http, graph, [("b4", "a4"), ("a0", "b0")])] == [1, 0]
    again = search(http, graph, between=between[::-1], limit=1)
    assert sorted(again["clusters"]) == [*TRUE[1:], ["a4", "b4"]]
    assert (ends(again["items"]), again["items"][0]["decided"]) == ([["a4", "b4"]], True)

    decide(http, graph, ("a0", "b0", None))
    ok(http.post(f"/v1/graphs/{graph}/merges", json={"merges": [{"keep": "a1", "drop": "b1"}]}))
    later = ok(http.get(path, params={"limit": 100}))
    assert later["stale"]
    assert "b1" not in {name for pair in ends(later["items"]) for name in pair}
    assert equal(http, graph, [("a0", "b0")])[0]["stale"]


def test_equal_needs_no_search_on_a_small_graph_and_says_what_one_will(sqlite_server, graph):
    http = sqlite_server.http
    store(http, graph)
    before = equal(http, graph, [*TRUE, ("a4", "b5")])
    assert [one["equal"] for one in before] == [True] * 4 + [False]
    found = search(http, graph, min_probability=0.5)
    assert sorted(found["clusters"]) == sorted(ends(found["items"])) == TRUE
    by_pair = {item["left"]: item["probability"] for item in found["items"]}
    assert [by_pair[left] for left, _ in TRUE] == pytest.approx([one["probability"] for one in before[:4]])
    assert search(http, graph, type="a")["clusters"] == []


def test_records_that_are_stored_as_facts_and_bare_names_are_compared_too(sqlite_server, graph):
    http = sqlite_server.http
    rows = [(f"{side}{n}", row) for side, some in (("a", SHOPS), ("b", AGAIN)) for n, row in enumerate(some)]
    relations = ("called", "address", "town")
    post_facts(
        http, graph, [(name, *fact) for name, row in rows for fact in zip(relations, row, strict=True) if fact[1]]
    )
    assert sorted(search(http, graph)["clusters"]) == TRUE

    post_facts(http, f"{graph}.names", [(label, "in", town) for label, _, town in SHOPS + AGAIN[:2]])
    found = search(http, f"{graph}.names")
    assert sorted(map(set, found["clusters"]), key=min) == [{SHOPS[n][0], AGAIN[n][0]} for n in (0, 1)]
    assert found["items"][0]["evidence"][0]["field"] == "name"


def test_a_graph_with_nothing_to_compare_says_so(sqlite_server, graph):
    http, path = sqlite_server.http, f"/v1/graphs/{graph}"
    ok(http.post(f"{path}/entities", json={"entities": [{"name": "1"}, {"name": "2"}]}))
    for _ in range(2):
        found = search(http, graph)
        assert (found["items"], found["clusters"], found["warnings"][0]["code"]) == ([], [], "nothing_to_compare")
        assert ok(http.get(f"{path}/matches/next"))["items"] == []
        http.post(f"{path}/entities/delete", json={"names": ["1", "2"]})


def test_a_scope_that_makes_no_sense_is_refused(sqlite_server, graph):
    http, path = sqlite_server.http, f"/v1/graphs/{graph}"
    store(http, graph)
    for wrong in ({"between": ["a"]}, {"between": ["a", "a"]}, {"between": ["a", "b"], "type": "a"}):
        problem(http.post(f"{path}/discover", json={"kind": "duplicates", **wrong}), 422, "invalid_request")
        problem(http.get(f"{path}/matches/next", params=wrong), 422, "invalid_request")
    problem(http.post(f"{path}/discover", json={"kind": "missing", "between": ["a", "b"]}), 422, "invalid_request")
    problem(http.post(f"{path}/discover", json={"kind": "duplicates", "between": ["a", "c"]}), 404, "unknown_name")
    problem(http.get(f"{path}/matches/next", params={"type": "c"}), 404, "unknown_name")


@pytest.mark.parametrize("orders", ["0 orders", "z orders"])
def test_with_many_the_first_source_may_list_a_thing_several_times(http, graph, orders):
    rows = [(f"s{n}", "shops", shop) for n, shop in enumerate(SHOPS)]
    rows += [(f"o{n}", orders, shop) for n, shop in enumerate([SHOPS[0], AGAIN[0], SHOPS[0], AGAIN[1], AGAIN[5]])]
    entities = [
        {"name": name, "type": kind, "label": label, "attributes": {"address": address, "town": town}}
        for name, kind, (label, address, town) in rows
    ]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}))
    found = search(http, graph, between=[orders, "shops"], many=True, min_probability=0.5)
    assert [sorted(cluster) for cluster in found["clusters"]] == [["o0", "o1", "o2", "s0"], ["o3", "s1"]]
    assert sorted(ends(found["items"])) == [["o0", "s0"], ["o1", "s0"], ["o2", "s0"], ["o3", "s1"]]
    refused = http.post(f"/v1/graphs/{graph}/discover", json={"kind": "duplicates", "many": True})
    problem(refused, 422, "invalid_request")


def test_evidence_shows_the_parts_that_one_source_keeps_apart(sqlite_server, graph):
    entities = []
    for number, (label, address, town) in enumerate(SHOPS):
        parts, whole = {"street": address, "town": town}, {"address": f"{address}, {town}"}
        entities.append({"name": f"a{number}", "type": "a", "label": label, "attributes": parts})
        entities.append({"name": f"b{number}", "type": "b", "label": label, "attributes": whole})
    ok(sqlite_server.http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}))
    item = search(sqlite_server.http, graph, between=["a", "b"])["items"][0]
    (shown,) = [one for one in item["evidence"] if one["field"] == "street + town ~ address"]
    assert (shown["agreement"], shown["left"]) == ("same", shown["right"].replace(",", ""))
