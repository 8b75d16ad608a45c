import numpy as np
import pytest
import safetensors.numpy

from relatrix_models.papers.tasks import addition_definitions, addition_facts
from tests.support.calls import as_facts, ask, batch, finished, names, ok, post_facts, problem, run_job, trained
from tests.support.processes import wait_for


def matrices(http, graph, version):
    tensors = safetensors.numpy.load(http.get(f"/v1/graphs/{graph}/models/{version}/export").content)
    return [tensors[f"ranker.embedding.{part}"] for part in ("entities", "relations")]


def assert_old_matrices_unchanged(http, graph):
    for old, new in zip(matrices(http, graph, 1), matrices(http, graph, 2), strict=True):
        assert np.array_equal(old, new[: len(old)])


def sums(http, graph, relation):
    results = batch(http, graph, "query", "queries", [{"subject": n, "relation": relation} for n in range(12)])
    return [int(names(result)[0]) for result in results]


def test_a_relation_is_learned_from_its_definition_alone_in_training_and_after(sqlite_server, graph):
    http = sqlite_server.http
    later = [fact for fact in addition_definitions() if "+4" in fact]
    facts = [fact for fact in addition_facts() if fact[1] not in ("+1", "+4")]
    post_facts(http, graph, facts + [fact for fact in addition_definitions() if fact not in later])
    run_job(http, f"/v1/graphs/{graph}/train")
    assert sums(http, graph, "+1") == [(n + 1) % 12 for n in range(12)]
    asked = ask(http, graph, subject="+3", relation="inverse", known="ranked", limit=1000)
    assert names(asked)[0] == "+9"
    assert not any(name.isdigit() for name in names(asked))
    assert names(ask(http, graph, relation="plus", object="+3", known="ranked"))[0] == "3"
    (explained,) = batch(http, graph, "explain", "facts", as_facts([(5, "+1", 6)]))
    assert "plus(1, +1)" in [evidence["rule"] for evidence in explained["evidence"]]
    for other in batch(http, graph, "explain", "facts", as_facts([(5, "+1", 7), (5, "+3", 8), (5, "+3", 9)])):
        assert not {fact["relation"] for one in other["evidence"] for fact in one["facts"]} & {"plus", "inverse"}

    post_facts(http, graph, later)
    assert run_job(http, f"/v1/graphs/{graph}/extend")["result"]["new_relations"] == 1
    assert sums(http, graph, "+4") == [(n + 4) % 12 for n in range(12)]
    assert_old_matrices_unchanged(http, graph)


def test_a_frozen_extend_adds_names_and_moves_no_old_matrix(http, graph):
    trained(http, graph)
    post_facts(http, graph, [("a", "next", "n1"), ("b", "near", "a"), ("c", "near", "b")])
    result = run_job(http, f"/v1/graphs/{graph}/extend")["result"]
    assert (result["model_version"], result["new_entities"], result["new_relations"]) == (2, 3, 1)
    assert result.keys() >= {"old_questions", "new_questions", "retrain_due"}
    reply = ask(http, graph, subject="c", relation="near", limit=1000)
    assert (len(reply["answers"]), reply["warnings"], reply["stale"]) == (11, [], False)
    assert ok(http.get(f"/v1/graphs/{graph}/models/2"))["parent"] == 1
    assert_old_matrices_unchanged(http, graph)


def test_finetuning_absorbs_changes_among_old_names(sqlite_server, graph):
    http = sqlite_server.http
    trained(http, graph, epochs=300)
    ok(http.post(f"/v1/graphs/{graph}/facts/delete", json={"facts": as_facts([("n0", "skip", "n2")])}))
    post_facts(http, graph, [("n0", "skip", "n5")])
    run_job(http, f"/v1/graphs/{graph}/extend", {"mode": "finetune"})

    def lead(version):
        reply = ask(http, graph, subject="n0", relation="skip", model_version=version)
        scores = {one["name"]: one["score"] for one in reply["answers"]}
        return scores["n5"] - scores["n2"]

    assert lead(2) > lead(1)


def test_a_model_is_not_extended_across_a_change_of_kinds(http, graph):
    trained(http, graph)
    ok(http.post(f"/v1/graphs/{graph}/relations", json={"relations": [{"name": "skip", "object_kind": "relation"}]}))
    assert ask(http, graph, subject="n0", relation="skip")["warnings"][0]["code"] == "not_in_model"
    assert "skip" not in names(ask(http, graph, subject="n0", object="n3"))
    tests = {"facts": as_facts([("n0", "skip", "n2")])}
    assert run_job(http, f"/v1/graphs/{graph}/evaluate", tests)["result"]["unknown"] == 1
    assert finished(http, ok(http.post(f"/v1/graphs/{graph}/extend"), 202))["error"]["code"] == "retrain_needed"


def test_an_extension_does_not_undo_a_rollback_made_while_it_ran(sqlite_server, graph):
    http = sqlite_server.http
    for _ in range(2):
        trained(http, graph)
    post_facts(http, graph, [(f"new{n}", "next", f"n{n % 8}") for n in range(500)])
    job = ok(http.post(f"/v1/graphs/{graph}/extend"), 202)
    wait_for(lambda: ok(http.get(f"/v1/jobs/{job['id']}"))["progress"]["stage"] not in ("queued", "loading"))
    ok(http.post(f"/v1/graphs/{graph}/models/1/activate"))
    assert finished(http, job)["result"].items() >= {"parent": 2, "activated": False}.items()
    assert ok(http.get(f"/v1/graphs/{graph}"))["model_version"] == 1


def test_a_graph_can_extend_by_itself_once_writes_settle(http, graph):
    trained(http, graph)
    assert ok(http.patch(f"/v1/graphs/{graph}", json={"auto_extend": True, "settle_seconds": 3600}))["auto_extend"]
    for name in "ab":
        post_facts(http, graph, [(name, "next", "n1")])
    ok(http.patch(f"/v1/graphs/{graph}", json={"settle_seconds": 0}))
    wait_for(lambda: not ok(http.get(f"/v1/graphs/{graph}"))["stale"])
    assert [job["kind"] for job in ok(http.get("/v1/jobs", params={"graph": graph}))["items"]] == ["extend", "train"]


def discover(http, graph, **request):
    return run_job(http, f"/v1/graphs/{graph}/discover", request)["result"]["items"]


def test_the_likeliest_missing_facts_are_the_withheld_ones(http, family):
    found = {
        (one["subject"], one["relation"], one["object"]) for one in discover(http, family, kind="missing", limit=2)
    }
    assert found == {("Colin", "has_father", "James"), ("Victoria", "has_brother", "Arthur")}
    assert len(discover(http, family, kind="missing", min_probability=0.5)) == 2
    assert {one["relation"] for one in discover(http, family, kind="missing", relation="has_aunt")} == {"has_aunt"}
    typo = {"kind": "missing", "relation": "has_ant"}
    problem(http.post(f"/v1/graphs/{family}/discover", json=typo), 404, "unknown_name")


def test_a_planted_wrong_fact_is_the_first_suspect(sqlite_server, graph):
    http = sqlite_server.http
    post_facts(http, graph, [*addition_facts(), ("0", "+1", "7")])
    run_job(http, f"/v1/graphs/{graph}/train")
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [{"name": "1", "label": "one"}, {"name": "new"}]}))
    result = run_job(http, f"/v1/graphs/{graph}/discover", {"kind": "suspect", "min_probability": 0.01})["result"]
    first, expected = result["items"][0], result["items"][0]["expected"]
    assert (first["subject"], first["relation"], first["object"]) == ("0", "+1", "7")
    assert (expected["subject"], expected["object"], expected["object_label"]) in (("0", "1", "one"), ("6", "7", None))
    assert first["evidence"][0]["confidence"] > 0.9
    assert len(result["items"]) < 100
    assert all(item["probability"] <= 0.99 for item in result["items"])
    assert "'new'" in result["warnings"][0]["detail"]


def test_an_end_of_the_wrong_kind_speaks_against_a_fact(sqlite_server, graph):
    http, wrong = sqlite_server.http, ("p0", "lives_in", "club1")
    facts = [(f"p{n}", "lives_in", f"town{n % 6}") for n in range(1, 36)]
    facts += [(f"p{n}", "joined", f"club{n % 18}") for n in range(36)] + [
        (f"t{n}", "is", f"club{n}") for n in range(18)
    ]
    facts += [(f"q{n}", "lives_in", f"hamlet{n}") for n in range(60)]
    trained(http, graph, [wrong, *facts], form="block_diagonal", blocks=16, restarts=None)
    found = discover(http, graph, kind="suspect", relation="lives_in")
    (item,) = (one for one in found if (one["subject"], one["object"]) == wrong[::2])
    *for_expected, against = item["evidence"]
    assert (against["rule"].startswith("¬lives_in(X, Y) ⇐ "), against["confidence"]) == (True, 17 / 18)
    assert (item["expected"]["object"], bool(for_expected)) == ("town0", True)


def test_equal_on_bare_names_agrees_with_duplicates(http, family):
    pairs = discover(http, family, kind="duplicates", limit=3)
    asked = [{side: {"subject": pair[side]} for side in ("left", "right")} for pair in pairs]
    judged = [result["probability"] for result in batch(http, family, "equal", "pairs", asked)]
    assert len(judged) == 3
    assert judged == pytest.approx([pair["probability"] for pair in pairs], abs=1e-5)
