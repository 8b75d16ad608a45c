from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.calls import as_facts, ask, names, ok, post_facts, problem, ring, stored, trained

AWKWARD = [
    *("007", "7", "7.0", "NA", "null", "true", "José", "jose", "日本語", "😀", "a b", "a\tb", "a\nb", "a,b"),
    *('say "hi"', "it's", "a/b/../c", "back\\slash", "100%", "%s", "?", "{1,2}", "'; DROP TABLE facts; --"),
    *("http://example.org/a#b?c=d&e", "+3", "=1+1", "^up", "<b>", "é" * 1000),
]


def test_a_write_counts_what_is_new_and_raises_the_revision_only_then(http, graph):
    assert post_facts(http, graph, [("a", "r", "b"), ("a", "r", "b"), ("b", "r", "c")]) == {
        "added": 2,
        "existing": 1,
        "revision": 1,
    }
    assert post_facts(http, graph, [("a", "r", "b")]) == {"added": 0, "existing": 1, "revision": 1}
    assert post_facts(http, graph, [("a", "r", "b"), ("c", "s", "a")]) == {"added": 1, "existing": 1, "revision": 2}
    summary = ok(http.get(f"/v1/graphs/{graph}"))
    assert summary.items() >= {"facts": 3, "entities": 3, "relations": 2, "model_version": None, "stale": False}.items()


def test_names_survive_storage_training_and_queries_exactly(http, graph):
    facts = [(name, "likes", AWKWARD[place - 1]) for place, name in enumerate(AWKWARD)]
    trained(http, graph, facts)
    assert sorted(stored(http, graph)) == sorted((*fact, True) for fact in facts)
    for subject, _, target in facts:
        reply = ask(http, graph, subject=subject, relation="likes", limit=1000)
        assert names(reply)[0] == target
        assert sorted(names(reply)) == sorted(AWKWARD)


def test_a_name_is_trimmed_and_composed_and_an_integer_is_its_digits(http, graph):
    post_facts(http, graph, [("  Jose\u0301 ", "r", 7), ("José", "r", "7")])
    assert stored(http, graph) == [("José", "r", "7", True)]


@pytest.mark.parametrize("bad", ["", "  ", "x" * 2001, "é" * 1001, "a\0b", 7.0, True, None, ["a"]])
def test_one_bad_name_stores_nothing(http, graph, bad):
    reply = http.post(f"/v1/graphs/{graph}/facts", json={"facts": as_facts([("a", "r", "b"), ("a", "r", bad)])})
    assert "facts[1].object" in problem(reply, 422, "invalid_request")["detail"]
    problem(http.get(f"/v1/graphs/{graph}"), 404, "unknown_graph")


def test_the_latest_word_on_a_statement_stands(http, graph):
    post_facts(http, graph, [("a", "r", "b"), ("a", "r", "c")])
    assert post_facts(http, graph, [("a", "r", "b")], holds=False)["added"] == 1
    ok(http.post(f"/v1/graphs/{graph}/facts", json={"facts": as_facts([("a", "r", "d")]), "holds": False}))
    assert stored(http, graph, holds=False) == [("a", "r", "b", False), ("a", "r", "d", False)]
    assert names(ask(http, graph, subject="a", relation="r")) == ["c"]
    both = as_facts([("x", "r", "y")]) + as_facts([("x", "r", "y")], holds=False)
    problem(http.post(f"/v1/graphs/{graph}/facts", json={"facts": both}), 422, "contradiction")


def test_deleting_counts_only_what_was_there(http, graph):
    post_facts(http, graph, [("a", "r", "b"), ("a", "r", "c")])
    unwanted = {"facts": as_facts([("a", "r", "b"), ("a", "r", "b"), ("b", "r", "a"), ("no", "such", "thing")])}
    assert ok(http.post(f"/v1/graphs/{graph}/facts/delete", json=unwanted)) == {"deleted": 1, "revision": 2}
    assert ok(http.post(f"/v1/graphs/{graph}/facts/delete", json=unwanted)) == {"deleted": 0, "revision": 2}
    assert ok(http.get(f"/v1/graphs/{graph}/entities"))["items"] == [
        {"name": n, "facts": 1, "label": None, "type": None} for n in "ac"
    ]


def test_pages_repeat_and_skip_nothing(http, graph):
    post_facts(http, graph, ring(11))
    assert sorted(stored(http, graph, limit=4)) == sorted((*fact, True) for fact in ring(11))
    assert stored(http, graph, relation="next", object="n1") == [("n0", "next", "n1", True)]
    first = ok(http.get(f"/v1/graphs/{graph}/entities", params={"limit": 1, "search": "N1"}))
    post_facts(http, graph, [("a_n1", "next", "n0")])
    rest = ok(http.get(f"/v1/graphs/{graph}/entities", params={"search": "N1", "cursor": first["next_cursor"]}))
    assert [item["name"] for item in first["items"] + rest["items"]] == ["n1", "n10"]
    problem(http.get(f"/v1/graphs/{graph}/facts", params={"cursor": first["next_cursor"]}), 422, "invalid_cursor")


def test_a_graph_made_again_has_nothing_of_its_namesake(http, graph):
    trained(http, graph)
    ask(http, graph, subject="n0", relation="next")
    assert http.delete(f"/v1/graphs/{graph}").status_code == 204
    post_facts(http, graph, [("n0", "next", "other")])
    reply = ask(http, graph, subject="n0", relation="next")
    assert (names(reply), reply["model_version"]) == (["other"], None)
    assert ok(http.get(f"/v1/graphs/{graph}/models"))["items"] == []


def test_writers_at_once_lose_nothing(http, graph):
    batches = [[(f"s{i % 3}", "r", f"o{i}-{j}") for j in range(20)] + [("all", "r", "same")] for i in range(16)]
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda facts: post_facts(http, graph, facts), batches))
    assert sum(reply["added"] for reply in replies) == len(stored(http, graph)) == 321
    assert sorted(reply["revision"] for reply in replies) == list(range(1, 17))


def test_slots_hold_relations_when_most_of_their_names_are_relations_or_it_is_declared(http, graph):
    def kinds():
        listed = ok(http.get(f"/v1/graphs/{graph}/relations"))["items"]
        return {one["name"]: (one["facts"], one["subject_kind"], one["object_kind"]) for one in listed}

    post_facts(http, graph, [(0, "+1", 1), (1, "plus", "+1"), (3, "plus", "+3")])
    assert kinds() == {"+1": (1, "entity", "entity"), "plus": (2, "entity", "entity")}  # a half is not more than half
    post_facts(http, graph, [(0, "+2", 2), (2, "plus", "+2")])
    assert kinds()["plus"] == (3, "entity", "relation")
    assert kinds()["+3"] == (0, "entity", "entity")
    declared = [{"name": "plus", "subject_kind": "entity", "object_kind": "entity"}]
    ok(http.post(f"/v1/graphs/{graph}/relations", json={"relations": declared}))
    assert "+3" not in kinds()
