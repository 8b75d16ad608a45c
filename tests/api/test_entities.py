import pytest

from tests.support.calls import as_facts, ask, batch, names, ok, post_facts, problem, ring, run_job, stored, trained


def put(http, graph, *entities):
    return http.post(f"/v1/graphs/{graph}/entities", json={"entities": list(entities)})


def counts(response):
    return tuple(ok(response)[field] for field in ("added", "updated", "unchanged", "revision"))


def entity(http, graph, name):
    return ok(http.get(f"/v1/graphs/{graph}/entity", params={"name": name}))


def listed(http, graph, **filters):
    return [one["name"] for one in ok(http.get(f"/v1/graphs/{graph}/entities", params=filters))["items"]]


def declare(http, graph, **kinds):
    body = {"attributes": [{"name": name, "kind": kind} for name, kind in kinds.items()]}
    return http.post(f"/v1/graphs/{graph}/attributes", json=body)


def kinds(http, graph):
    return {
        one["name"]: (one["kind"], one["entities"]) for one in ok(http.get(f"/v1/graphs/{graph}/attributes"))["items"]
    }


def test_an_entity_needs_no_fact_and_its_values_come_back_as_given(http, graph):
    given = {"age": 31, "height": 2.0, "zip": "007", "born": "1994-02-28", "id": 10**30, "ok": True, "bio": " a\0b "}
    ada = {"name": "Q1", "label": "Ada", "type": "Person", "attributes": given}
    assert counts(put(http, graph, ada, {"name": 7})) == (2, 0, 0, 1)
    assert counts(put(http, graph, ada)) == (0, 0, 1, 1)
    assert repr(entity(http, graph, "Q1")["attributes"]) == repr(given)
    assert entity(http, graph, "Q1") == ada | {"aliases": [], "facts": 0}
    assert ok(http.get(f"/v1/graphs/{graph}"))["entities"] == 2
    assert {name: kind for name, (kind, _) in kinds(http, graph).items()} == {
        **dict.fromkeys(["age", "height", "id"], "number"),
        **dict.fromkeys(["zip", "ok", "bio"], "category"),
        "born": "date",
    }


def test_what_is_left_out_stays_and_null_clears(http, graph):
    post_facts(http, graph, [("a", "r", "b")])
    assert counts(put(http, graph, {"name": "a", "label": "A", "type": "T", "attributes": {"x": 1, "y": 2}})) == (
        0,
        1,
        0,
        2,
    )
    twice = {"name": "a", "label": None, "attributes": {"x": None}}, {"name": "a", "attributes": {"z": 3}}
    assert counts(put(http, graph, *twice)) == (0, 1, 1, 3)
    left = {"name": "a", "label": None, "type": "T", "attributes": {"y": 2, "z": 3}, "aliases": [], "facts": 1}
    assert entity(http, graph, "a") == left
    assert kinds(http, graph) == {"y": ("number", 1), "z": ("number", 1)}
    assert counts(put(http, graph, {"name": "a", "attributes": None})) == (0, 1, 0, 4)
    assert entity(http, graph, "a") == left | {"attributes": {}}


@pytest.mark.parametrize(
    ("bad", "code", "said"),
    [
        ({"attributes": {"age": "old"}}, "kind_mismatch", "'b' has 'old'"),
        ({"attributes": {"age": "007"}}, "kind_mismatch", "number"),
        ({"attributes": {"age": True}}, "kind_mismatch", "number"),
        ({"attributes": {"born": "2023-02-29"}}, "kind_mismatch", "ISO date"),
        ({"attributes": {"born": 1994}}, "kind_mismatch", "'born'"),
        ({"attributes": {"tags": ["x"]}}, "invalid_request", "entities[1].attributes.tags"),
        ({"attributes": {"bio": "é" * 50_001}}, "invalid_request", "100,000"),
        ({"attributes": {"n": 10**400}}, "invalid_request", "finite"),
        ({"attributes": {"x": 1, " x": 2}}, "invalid_request", "outer spaces"),
        ({"label": "x" * 2_001}, "invalid_request", "a label holds"),
        ({"name": "a", "attributes": {"age": 2}}, "contradiction", "'age'"),
    ],
)
def test_a_bad_entity_stores_nothing(sqlite_server, graph, bad, code, said):
    http = sqlite_server.http
    ok(declare(http, graph, age="number", born="date"))
    refused = put(http, graph, {"name": "a", "attributes": {"age": 1}}, {"name": "b"} | bad)
    assert said in problem(refused, 422, code)["detail"]
    assert (listed(http, graph), kinds(http, graph)) == ([], {"age": ("number", 0), "born": ("date", 0)})


def test_a_declaration_overrules_inference_if_the_stored_values_fit(http, graph):
    story = "was born in a small town"
    put(
        http,
        graph,
        *(
            {"name": n, "attributes": {"class": n, "size": size, "bio": f"{n} {story}"}}
            for n, size in ((1, 5), (2, "big"))
        ),
    )
    assert kinds(http, graph) == {"bio": ("text", 2), "class": ("number", 2), "size": ("category", 2)}
    assert (
        "'2' has 'big'" in problem(declare(http, graph, bio="category", size="number"), 422, "kind_mismatch")["detail"]
    )
    assert [ok(declare(http, graph, **{"class": "category"}))["revision"] for _ in range(2)] == [2, 2]
    assert kinds(http, graph) == {"bio": ("text", 2), "class": ("category", 2), "size": ("category", 2)}
    assert entity(http, graph, "1")["attributes"]["class"] == 1
    assert ok(declare(http, graph, **{"class": None}))["items"][0]["kind"] == "number"


def test_deleting_an_entity_takes_its_facts_but_leaves_a_relation_of_that_name(http, graph):
    post_facts(http, graph, [("a", "r", "b"), ("c", "r", "a"), ("c", "r", "b"), ("c", "a", "b")])
    post_facts(http, graph, [("b", "r", "a")], holds=False)
    put(http, graph, {"name": "a", "label": "A", "attributes": {"x": 1}}, {"name": "alone"})
    for deleted, facts in ((2, 3), (0, 0)):
        reply = ok(http.post(f"/v1/graphs/{graph}/entities/delete", json={"names": ["a", "alone", "r", "nobody"]}))
        assert reply == {"deleted": deleted, "facts": facts, "revision": 4, "model_versions": [], "warnings": []}
    assert sorted(stored(http, graph)) == [("c", "a", "b", True), ("c", "r", "b", True)]
    assert (listed(http, graph), kinds(http, graph)) == (["b", "c"], {})
    problem(http.get(f"/v1/graphs/{graph}/entity", params={"name": "a"}), 404, "unknown_name")
    assert counts(put(http, graph, {"name": "a"})) == (1, 0, 0, 5)
    assert entity(http, graph, "a")["label"] is None


def test_search_finds_the_words_of_a_text_after_names_and_labels(http, graph):
    about = {"a": "A long history of the café society", "b": "Society and its many discontents", "society": None}
    put(http, graph, *({"name": name, "attributes": {"about": text, "tag": "x"}} for name, text in about.items()))
    found = {"SOCIETY cafe": ["a"], "society": ["society", "a", "b"], "x": [], "%": []}
    assert {text: listed(http, graph, search=text, order="best") for text in found} == found


def test_search_and_suggestions_find_labels_whatever_their_case_and_accents(http, graph):
    rows = [("D1", "Asthma", "Disease"), ("D2", "Ménière's", "Disease"), ("C1", "ŁÓDŹ asthma drug", "Compound")]
    put(http, graph, {"name": "Zoë"}, *({"name": name, "label": label, "type": kind} for name, label, kind in rows))
    found = {"ASTHMA": ["C1", "D1"], "meniere": ["D2"], "lodz": ["C1"], "zoe": ["Zoë"], "d1": ["D1"], "%": []}
    assert {text: listed(http, graph, search=text) for text in found} == found
    assert listed(http, graph, search="asthma", type="Disease") == listed(http, graph, label="asthma") == ["D1"]
    first = ok(http.get(f"/v1/graphs/{graph}/entities", params={"type": "Disease", "limit": 1}))
    assert first["items"] == [{"name": "D1", "label": "Asthma", "type": "Disease", "facts": 0}]
    assert listed(http, graph, type="Disease", cursor=first["next_cursor"]) == ["D2"]
    unknown = problem(http.get(f"/v1/graphs/{graph}/entity", params={"name": "astma"}), 404, "unknown_name")
    assert (unknown["suggestions"][0], unknown["labels"]["D1"]) == ("D1", "Asthma")


def test_answers_evidence_and_discoveries_have_labels_and_a_type_narrows(sqlite_server, graph):
    http, labels = sqlite_server.http, {f"n{i}": f"Node {i}" for i in range(7)}
    put(
        http,
        graph,
        *({"name": n, "label": label, "type": "odd" if int(n[1]) % 2 else "even"} for n, label in labels.items()),
    )
    trained(http, graph, ring()[1:])
    queries = [{"subject": "n0", "relation": "next"}, {"subject": "n0", "path": ["next", "skip"]}]
    for reply in [ask(http, graph, **query) for query in queries] + batch(http, graph, "query", "queries", queries * 2):
        assert reply["answers"]
        assert [answer["label"] for answer in reply["answers"]] == [labels.get(name) for name in names(reply)]
    for query in queries:
        odd = [name for name in names(ask(http, graph, **query)) if name in ("n1", "n3", "n5")]
        assert names(ask(http, graph, **query, type="odd", limit=2)) == odd[:2]
    assert names(ask(http, graph, subject="n2", relation="skip", type="odd", candidates=["n4", "n5"])) == ["n5"]
    mistyped = http.get(f"/v1/graphs/{graph}/query", params=queries[0] | {"type": "Odd"})
    assert problem(mistyped, 404, "unknown_name")["suggestions"][0] == "odd"

    (explained,) = batch(http, graph, "explain", "facts", as_facts([("n0", "next", "n1")]))
    cited = [fact for evidence in explained["evidence"] for fact in evidence["facts"]]
    hops = ask(http, graph, **queries[1])["answers"][0]["via"]
    suspects = run_job(http, f"/v1/graphs/{graph}/discover", {"kind": "suspect"})["result"]["items"]
    every = ok(http.get(f"/v1/graphs/{graph}/facts", params={"labels": True}))["items"]
    for facts in (cited, hops, suspects, every):
        assert facts
        assert all(one.get(f"{end}_label") == labels.get(one[end]) for one in facts for end in ("subject", "object"))
    assert all(verdict["known"] for verdict in batch(http, graph, "check", "facts", cited))
    assert ask(http, graph, subject="n1", object="n2")["answers"][0]["label"] is None
    assert counts(put(http, graph, {"name": "n1", "label": "Renamed"}))[1] == 1
    assert ask(http, graph, subject="n2", relation="previous")["answers"][0]["label"] == "Renamed"
