import json

import pytest

from relatrix.schemas.common import Batch
from relatrix.schemas.questions import Answers
from tests.support.calls import as_facts, ask, batch, names, ok, post_facts, problem, ring, trained


def test_stored_answers_work_before_any_training(http, graph):
    post_facts(http, graph, [("a", "r", "c"), ("a", "r", "b"), ("b", "s", "d")])
    reply = ask(http, graph, subject="a", relation="r")
    assert reply["answers"] == [
        {"name": name, "rank": rank, "score": None, "probability": 1, "known": True, "label": None}
        for rank, name in enumerate("bc", 1)
    ]
    assert (reply["model_version"], reply["warnings"][0]["code"]) == (None, "not_in_model")
    assert names(ask(http, graph, relation="r", object="b")) == ["a"]
    assert names(ask(http, graph, subject="a", object="b")) == ["r"]
    assert names(ask(http, graph, subject="a", path=["r", "s"])) == ["d"]
    assert names(ask(http, graph, subject="a", relation="r", known="exclude")) == []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"subject": "Colin", "relation": "has_father"}, "James"),
        ({"relation": "has_brother", "object": "Arthur"}, "Victoria"),
        ({"subject": "Colin", "object": "James"}, "has_father"),
    ],
)
def test_a_withheld_fact_is_predicted_from_each_slot(http, family, query, expected):
    best = ask(http, family, **query)["answers"][0]
    assert (best["name"], best["known"]) == (expected, False)
    assert 0.5 < best["probability"] < 1


def test_a_question_with_no_answer_gets_no_confident_one(http, family):
    assert ask(http, family, subject="Colin", relation="has_wife")["answers"][0]["probability"] < 0.3


def test_known_answers_lead_or_are_left_out_or_are_ranked_with_the_rest(http, family):
    uncles = {"subject": "Colin", "relation": "has_uncle", "limit": 1000}
    first, excluded, ranked = (ask(http, family, **uncles, known=known) for known in ("first", "exclude", "ranked"))
    assert {(one["name"], one["probability"]) for one in first["answers"][:2]} == {("Arthur", 1), ("Charles", 1)}
    assert names(excluded) == names(first)[2:]
    scores = [one["score"] for one in ranked["answers"]]
    assert (len(scores), scores) == (24, sorted(scores, reverse=True))
    assert ask(http, family, **uncles | {"limit": 10})["answers"] == first["answers"][:10]


def test_candidates_and_where_narrow_before_the_top_is_taken(http, family):
    father = {"subject": "Colin", "relation": "has_father"}
    everyone = ask(http, family, **father, limit=1000)["answers"]
    (only,) = ask(http, family, **father, limit=1, candidates=[one["name"] for one in everyone[-2:]])["answers"]
    assert only == everyone[-2] | {"rank": 1}
    where = {"relation": "has_mother", "object": "Penelope"}
    assert set(names(ask(http, family, **father, where=json.dumps(where)))) == {"Arthur", "Victoria"}
    (both,) = batch(http, family, "query", "queries", [father | {"where": where, "candidates": ["Arthur", "James"]}])
    assert names(both) == ["Arthur"]


def test_a_batch_keeps_its_order_and_a_bad_item_fails_alone(http, family):
    father, mothers = {"subject": "Colin", "relation": "has_father"}, {"relation": "has_mother", "object": "Victoria"}
    bad = [father | {"subject": "Collin"}, {"subject": "Colin"}, father | {"limit": 0}, father | {"model_version": 99}]
    results = batch(http, family, "query", "queries", [father, *bad, mothers, father])
    codes = [result.get("error", {}).get("code") for result in results]
    assert codes == [None, "unknown_name", "invalid_request", "invalid_request", "unknown_model", None, None]
    assert results[1]["error"]["suggestions"][0] == "Colin"
    for query, result in ((father, results[0]), (mothers, results[5]), (father, results[6])):
        alone = ask(http, family, **query)
        assert names(result)[:2] == names(alone)[:2]
        for field in ("score", "probability"):
            assert [one[field] for one in result["answers"]] == pytest.approx(
                [one[field] for one in alone["answers"]], abs=1e-3
            )
    for queries in ([father | {"top": 1}], [father] * 1001):
        problem(http.post(f"/v1/graphs/{family}/query", json={"queries": queries}), 422, "invalid_request")


def test_replies_hold_exactly_what_their_schema_says(http, family):
    queries = [
        {"subject": "Colin", "relation": "has_father"},
        {"subject": "Colin", "object": "James"},
        {"subject": "Colin", "path": ["has_father", "has_sister"]},
        {"subject": "Nobody", "relation": "has_father"},
    ]
    reply = http.post(f"/v1/graphs/{family}/query", json={"queries": queries})
    assert Batch[Answers].model_validate_json(reply.content, strict=True).model_dump() == reply.json()


def test_answers_follow_the_facts_at_once_while_the_model_stays(http, graph):
    trained(http, graph, [*ring(), ("n0", "next", "leaf")])
    question = {"subject": "n0", "relation": "next", "limit": 1000}
    assert ask(http, graph, **question)["stale"] is False
    ok(
        http.post(
            f"/v1/graphs/{graph}/facts/delete", json={"facts": as_facts([("n0", "next", x) for x in ("leaf", "n1")])}
        )
    )
    post_facts(http, graph, [("n0", "next", "n2")], holds=False)
    post_facts(http, graph, [("n0", "next", "new")])
    reply = ask(http, graph, **question)
    assert reply["stale"] is True
    assert [one["name"] for one in reply["answers"] if one["known"]] == ["new"]
    assert set(names(reply)) == {"new", "n0", "n1", "n3", "n4", "n5", "n6", "n7"}
    assert not {"leaf", "n2"} & set(names(ask(http, graph, subject="n0", path=["next"], limit=1000)))
    newer = ask(http, graph, relation="next", object="new")
    assert (names(newer), newer["model_version"], newer["warnings"][0]["code"]) == (["n0"], 1, "not_in_model")


def test_a_path_marks_each_step_as_stored_or_predicted(http, family):
    best = ask(http, family, subject="Colin", path=["has_father", "^has_brother"])["answers"][0]
    assert (best["name"], best["known"]) == ("Jennifer", False)
    assert [(hop["subject"], hop["relation"], hop["object"], hop["status"]) for hop in best["via"]] == [
        ("Colin", "has_father", "James", "predicted"),
        ("Jennifer", "has_brother", "James", "stored"),
    ]
    assert best["probability"] > 0.5
    backwards = ask(http, family, object="Andrew", path=["has_father", "has_father"], limit=2)["answers"]
    assert [(one["name"], one["known"]) for one in backwards] == [("Charlotte", True), ("Colin", False)]
    assert [hop["subject"] for hop in backwards[1]["via"]] == ["Colin", "James"]


def test_a_relation_named_like_a_backward_step_is_itself(http, graph):
    post_facts(http, graph, [("a", "^r", "b"), ("c", "r", "a")])
    assert names(ask(http, graph, subject="a", path=["^r"])) == ["b"]
    assert names(ask(http, graph, subject="b", path=["^^r", "^r"])) == ["b"]


def test_all_of_asks_for_what_satisfies_every_part(http, family):
    parts = [{"relation": "has_father", "object": "James"}, {"subject": "Victoria", "relation": "has_son"}]
    best, second = batch(http, family, "query", "queries", [{"all_of": parts}])[0]["answers"][:2]
    assert (best["name"], [hop["status"] for hop in best["via"]]) == ("Colin", ["predicted", "stored"])
    assert second["probability"] < 0.3 < best["probability"]


def test_a_batch_whose_limits_multiply_past_the_bound_is_refused(sqlite_server, graph):
    post_facts(sqlite_server.http, graph, [(n, "in", "x") for n in range(1000)])
    wide = {"all_of": [{"subject": 0, "path": ["in", "^in"] * 2}] * 16, "limit": 1000}
    refused = sqlite_server.http.post(f"/v1/graphs/{graph}/query", json={"queries": [wide] * 20})
    assert "1,280,000" in problem(refused, 422, "too_costly")["detail"]
