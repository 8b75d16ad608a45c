import pytest

from tests.api.test_decisions import decide, listed
from tests.support.calls import as_facts, ask, batch, names, ok, post_facts, problem, ring, run_job, stored, trained

PEOPLE = b"id,name,age,town\nann,Ann Lee,30,\nlee,A. Lee,31,Leeds\nbob,Bob Roy,40,York\n"


def merge(http, graph, *pairs):
    return http.post(f"/v1/graphs/{graph}/merges", json={"merges": [{"keep": k, "drop": d} for k, d in pairs]})


def get(http, graph, route, **params):
    return ok(http.get(f"/v1/graphs/{graph}/{route}", params=params))


def import_people(http, graph):
    return ok(http.post(f"/v1/graphs/{graph}/imports?filename=people.csv&layout=table", content=PEOPLE))


def write(http, graph, name, **attributes):
    return ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [{"name": name, "attributes": attributes}]}))


@pytest.fixture
def people(http, graph):
    import_people(http, graph)
    post_facts(http, graph, [("ann", "knows", "bob"), ("lee", "knows", "bob"), ("lee", "likes", "bob")])
    post_facts(http, graph, [("ann", "likes", "bob")], holds=False)
    return graph


def test_a_merge_says_what_it_hides_outlasts_an_import_and_is_undone(http, people):
    facts, ann = stored(http, people), get(http, people, "entity", name="ann")
    reply = ok(merge(http, people, ("ann", "lee")))
    assert [(one["field"], one["attribute"], one["kept"], one["dropped"]) for one in reply["conflicts"]] == [
        ("attribute", "age", 30, 31),
        ("label", None, "Ann Lee", "A. Lee"),
    ]
    assert [(one["relation"], one["holds"]) for one in reply["contradictions"]] == [("likes", False)]
    assert [warning["code"] for warning in reply["warnings"]] == ["attribute_conflict", "contradiction"]
    assert import_people(http, people)["revision"] == reply["revision"] == 4

    both = ann | {"attributes": {"age": 30, "town": "Leeds"}, "aliases": ["lee"]}
    assert get(http, people, "entity", name="lee") == get(http, people, "entity", name="ann") == both
    assert stored(http, people, subject="lee") == [("ann", "knows", "bob", True), ("ann", "likes", "bob", False)]
    assert stored(http, people, object="bob", holds=False) == [("ann", "likes", "bob", False)]
    for search in ({"search": "lee"}, {"search": "a. l"}, {"label": "a. lee"}):
        assert [one["name"] for one in get(http, people, "entities", **search)["items"]] == ["ann"]
    assert {one["name"]: one["entities"] for one in get(http, people, "attributes")["items"]} == {"age": 2, "town": 2}
    for layout in ("edges", "table"):
        assert "lee" not in http.get(f"/v1/graphs/{people}/export", params={"layout": layout}).text

    assert write(http, people, "lee", age=31) == {"added": 0, "updated": 1, "unchanged": 0, "revision": 5}
    assert write(http, people, "lee", age=31) == {"added": 0, "updated": 0, "unchanged": 1, "revision": 5}
    write(http, people, "lee", age=32)
    assert get(http, people, "entity", name="ann")["attributes"]["age"] == 32
    assert post_facts(http, people, [("bob", "knows", "lee")])["added"] == 1

    assert ok(http.delete(f"/v1/graphs/{people}/merges/{reply['merges'][0]['id']}"))["drop"] == "lee"
    assert get(http, people, "entity", name="ann") == ann
    assert get(http, people, "entity", name="lee")["attributes"] == {"age": 32, "town": "Leeds"}
    assert sorted(stored(http, people)) == sorted([*facts, ("bob", "knows", "lee", True)])
    problem(http.delete(f"/v1/graphs/{people}/merges/{reply['merges'][0]['id']}"), 404, "unknown_merge")


def test_deleting_a_merged_entity_leaves_no_merge_to_undo(http, people):
    ok(merge(http, people, ("ann", "lee"), ("Robert", "bob")))
    write(http, people, "lee", age=32)
    ok(http.post(f"/v1/graphs/{people}/entities/delete", json={"names": ["lee"]}))
    assert [one["drop"] for one in get(http, people, "merges")["items"]] == ["bob"]
    problem(http.delete(f"/v1/graphs/{people}/merges/1"), 404, "unknown_merge")
    dump = http.get(f"/v1/graphs/{people}/export?format=jsonl&entities=true").text
    assert '"ann"' not in dump
    assert '"lee"' not in dump

    import_people(http, people)
    assert get(http, people, "entity", name="lee")["aliases"] == []


@pytest.mark.parametrize(
    ("of_kept", "of_alias", "seen"),
    [
        ({"age": None}, {"age": 50}, {"town": "Leeds"}),
        ({"age": None}, {"age": 31}, {"town": "Leeds"}),
        ({"pet": None}, {"pet": "cat"}, {"age": 30, "town": "Leeds"}),
        (None, {"age": 50, "pet": "cat"}, {}),
        ({"age": 50}, {"age": None}, {"age": 50, "town": "Leeds"}),
        ({"age": 50}, None, {"age": 50}),
    ],
)
def test_in_one_request_the_kept_name_wins_even_with_a_null(http, people, of_kept, of_alias, seen):
    ok(merge(http, people, ("ann", "lee")))
    both = [{"name": "ann", "attributes": of_kept}, {"name": "lee", "attributes": of_alias}]
    for entities in (both, both[::-1]):
        ok(http.post(f"/v1/graphs/{people}/entities", json={"entities": entities}))
        assert get(http, people, "entity", name="ann")["attributes"] == seen


def test_chains_work_and_a_bad_merge_makes_none(http, people):
    good = ("ann", "lee")
    problem(merge(http, people, good, ("bob", "ann"), ("lee", "bob")), 409, "merge_cycle")
    assert problem(merge(http, people, good, ("ann", "bbo")), 404, "unknown_name")["suggestions"][0] == "bob"
    problem(merge(http, people, good, ("ann", "knows")), 422, "kind_mismatch")
    problem(merge(http, people, good, ("bob", "bob")), 422, "invalid_request")
    assert get(http, people, "merges")["items"] == []

    made = ok(merge(http, people, good, ("lee", "bob"), ("ann", "bob"), good, ("Anna", "lee")))["merges"]
    assert [(one["id"], one["existing"], one["renamed"]) for one in made] == [
        (1, False, False),
        (2, False, False),
        (2, True, False),
        (1, True, False),
        (3, False, True),
    ]
    first = get(http, people, "merges", limit=2)
    last = get(http, people, "merges", limit=2, cursor=first["next_cursor"])
    assert ([one["id"] for one in first["items"] + last["items"]], last["next_cursor"]) == ([1, 2, 3], None)
    assert get(http, people, "entity", name="bob")["aliases"] == ["ann", "bob", "lee"]
    assert problem(merge(http, people, ("ann", "bobb")), 404, "unknown_name")["suggestions"][0] == "Anna"
    assert "Undo merge 1" in problem(merge(http, people, ("bob", "ann")), 409, "merge_cycle")["detail"]
    ok(http.delete(f"/v1/graphs/{people}/merges/1"))
    assert get(http, people, "entity", name="Anna")["aliases"] == ["bob", "lee"]
    assert [one["id"] for one in get(http, people, "merges", name="bob")["items"]] == [2, 3]
    assert get(http, people, "merges", name="ann")["items"] == []


def test_decisions_follow_their_names(http, people):
    ok(decide(http, people, ("ann", "lee", False), ("ann", "bob", True), ("bob", "lee", False)))
    assert ok(merge(http, people, ("ann", "lee")))["warnings"][-1]["code"] == "decided_different"
    assert listed(http, people, name="lee") == [("ann", "lee", False), ("bob", "ann", False)]
    problem(decide(http, people, ("lee", "ann", False)), 409, "already_merged")
    assert ok(decide(http, people, ("ann", "bob", True)))["added"] == 1
    dump = http.get(f"/v1/graphs/{people}/export?format=jsonl&entities=true").content
    ok(http.post(f"/v1/graphs/{people}-copy/imports?filename=dump.jsonl", content=dump))
    assert listed(http, f"{people}-copy") == listed(http, people) == [("ann", "lee", False), ("ann", "bob", True)]
    ok(http.delete(f"/v1/graphs/{people}/merges/1"))
    assert listed(http, people, name="bob") == [("bob", "lee", False), ("ann", "bob", True)]


def answers(http, graph, name, relation):
    """Every kind of question about a name and a relation."""
    fact = as_facts([(name, relation, "n3")])
    queries = [
        {"subject": name, "relation": relation, "known": "ranked"},
        {"subject": "n3", "path": [f"^{relation}", "skip"]},
        {"subject": name, "object": "n1"},
        {"subject": "n5", "relation": relation, "candidates": [name]},
        {"subject": "n5", "relation": "skip", "where": {"relation": relation, "object": name}},
    ]
    evaluated = run_job(http, f"/v1/graphs/{graph}/evaluate", {"facts": fact})["result"]
    return [
        *batch(http, graph, "query", "queries", queries),
        *batch(http, graph, "check", "facts", fact),
        *batch(http, graph, "explain", "facts", fact),
        *batch(http, graph, "predict", "cells", [{"entity": name, "attribute": "size"}]),
        get(http, graph, "similar", name=name),
        {field: evaluated[field] for field in ("mrr", "per_relation", "unknown", "stale")},
    ]


def test_a_model_goes_on_answering_and_training_sees_the_merged_graph(sqlite_server, graph):
    http = sqlite_server.http
    write(http, graph, "n0", size=3)
    trained(http, graph, [*ring(), ("twin", "next", "n2")])
    before = answers(http, graph, "n0", "next")
    ok(merge(http, graph, ("n00", "n0"), ("next_", "next")))
    renamed = repr(before).replace("n0", "n00").replace("next", "next_").replace("'stale': False", "'stale': True")
    assert repr(answers(http, graph, "n0", "next")) == repr(answers(http, graph, "n00", "next_")) == renamed

    ok(merge(http, graph, ("n1", "twin")))
    assert sorted(names(ask(http, graph, relation="next", object="n2"))) == ["n00", *(f"n{n}" for n in range(1, 8))]
    pair = {"left": {"subject": "twin"}, "right": {"subject": "n1"}}
    assert batch(http, graph, "equal", "pairs", [pair])[0]["probability"] == 1
    found = run_job(http, f"/v1/graphs/{graph}/discover", {"kind": "missing", "relation": "next"})["result"]["items"]
    assert {"n0", "twin"} & {fact[end] for fact in found for end in ("subject", "object")} == set()
    assert {fact["relation"] for fact in found} == {"next_"}
    extended = run_job(http, f"/v1/graphs/{graph}/extend")["result"]
    assert (extended["new_entities"], extended["new_relations"]) == (0, 0)
    run_job(http, f"/v1/graphs/{graph}/train", {"epochs": 5, "restarts": 1, "targets": ["next"]})
    assert b"twin" not in http.get(f"/v1/graphs/{graph}/models/3/export").content
    reply = ask(http, graph, subject="twin", relation="next")
    assert (names(reply)[0], reply["stale"]) == ("n2", False)
    assert "not_in_model" not in [warning["code"] for warning in reply["warnings"]]
