from tests.support.calls import ok, post_facts, problem


def test_facts_are_counted_over_all_pages(http, graph):
    post_facts(http, graph, [("a", "r", f"o{n}") for n in range(5)] + [("b", "s", "o0")])
    post_facts(http, graph, [("a", "s", "b")], holds=False)

    def page(**params):
        return ok(http.get(f"/v1/graphs/{graph}/facts", params={"limit": 1} | params))

    filters = [{}, {"subject": "a"}, {"subject": "a", "holds": True}, {"object": "o0"}, {"holds": False}]
    assert [page(count=True, **one)["total"] for one in filters] == [7, 6, 5, 2, 1]
    assert "total" not in page()


def test_the_best_match_comes_first_on_any_page(http, graph):
    best = ["paris", "Q90", "Paris", "Parish", "A Paris office", "Comparison"]
    post_facts(http, graph, [(name, "in", "x") for name in best] + [("Q90", "in", "y")])
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [{"name": "Q90", "label": "París"}]}))
    found, cursor = [], {}
    while cursor.get("cursor", True):
        params = {"search": "paris", "order": "best", "limit": 2} | cursor
        page = ok(http.get(f"/v1/graphs/{graph}/entities", params=params))
        found, cursor = found + [item["name"] for item in page["items"]], {"cursor": page["next_cursor"]}
    assert found == best


def test_an_unknown_name_is_named(http, graph):
    post_facts(http, graph, [("Niger", "borders", "Nigeria")])
    asked = {"subject": "Niger", "relation": "borders", "object": "Nigeira"}
    assert problem(http.get(f"/v1/graphs/{graph}/facts", params=asked), 404, "unknown_name")["name"] == "Nigeira"


def test_a_window_on_a_table(http, graph):
    base = f"/v1/graphs/{graph}"
    pets = [{"name": f"p{n}", "type": "pet", "attributes": {"age": n % 10 or None}} for n in range(1, 12)]
    owner = {"name": "o", "label": "Zoë", "type": "person", "attributes": {"town": "Bern"}}
    ok(http.post(f"{base}/entities", json={"entities": [*pets, owner]}))
    post_facts(http, graph, [("p10", "owner", "o"), ("o", "lives_in", "Bern")])

    def window(**body):
        return ok(http.post(f"{base}/table", json=body))

    types = ok(http.get(f"{base}/types"))["items"]
    assert [(one["name"], one["entities"]) for one in types] == [("person", 1), ("pet", 11)]
    table = window(type="pet", offset=8, limit=2)
    assert table["columns"] == [{"name": "age", "kind": "number", "entities": 10, "declared": False}]
    assert (table["links"], table["total"]) == (["owner"], 11)
    assert [(row["name"], row["attributes"], row["links"]["owner"]) for row in table["rows"]] == [
        ("p9", {"age": 9}, []),
        ("p10", {}, [{"name": "o", "label": "Zoë"}]),
    ]
    narrowed = [{"type": "pet", "blank": True}, {"search": "zoe"}, {"type": "pet", "names": ["p2", "o", "gone"]}]
    assert [[row["name"] for row in window(**one)["rows"]] for one in narrowed] == [["p10"], ["o"], ["p2"]]
    assert (window(search="nothing")["rows"], window()["total"]) == ([], 13)
    problem(http.post(f"{base}/table", json={"type": "pets"}), 404, "unknown_name")


def test_a_dry_run_shows_the_rows_also_of_a_file_that_it_refuses(sqlite_server, graph):
    def read(text, **options):
        params = {"filename": "f.csv", "dry_run": True} | options
        return sqlite_server.http.post(f"/v1/graphs/{graph}/imports", params=params, content=text)

    def shown(reply):
        return [(sample["header"], sample["columns"], sample["rows"]) for sample in reply["samples"]]

    assert shown(ok(read("A title\nobject,subject,relation\nb,a,r\n"))) == [
        (True, ["object", "subject", "relation"], [["b", "a", "r"]])
    ]
    assert shown(problem(read("a,b\nc,d\n"), 422, "ambiguous_file")) == [(False, ["1", "2"], [["a", "b"], ["c", "d"]])]
    doubtful = [problem(read(text), 422, "ambiguous_file") for text in ("a,b\nc,d\n", "id,day\n1,01/02/2024\n")]
    assert [reply["samples"][0]["layout"] for reply in doubtful] == ["edges", "table"]
    table = "id,age,name\n1,,Ann\n2,7,Bob\n"
    assert shown(ok(read(table))) == [(True, ["id", "age", "name"], [["1", "", "Ann"], ["2", "7", "Bob"]])]
    stored = ok(read(table, dry_run=False, ignore="age,name"))
    assert (stored["samples"], stored["ignored_columns"]) == ([], ["age", "name"])
    entity = ok(sqlite_server.http.get(f"/v1/graphs/{graph}/entity", params={"name": "2"}))
    assert (entity["label"], entity["attributes"]) == (None, {})
    for options in ({"ignore": "aeg"}, {"ignore": "id", "key": "id"}):
        problem(read(table, **options), 422, "invalid_option")
