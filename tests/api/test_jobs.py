import json
import random

import pytest
from safetensors import safe_open

from tests.support.calls import (
    ENDLESS,
    QUICK,
    as_facts,
    ask,
    finished,
    names,
    ok,
    post_facts,
    problem,
    ring,
    run_job,
    trained,
    under_way,
)

NEXT = {"subject": "n0", "relation": "next", "known": "ranked"}


@pytest.mark.parametrize("facts", [[("a", "r", "b")], [("hub", "r", f"spoke{i}") for i in range(20)]], ids=len)
def test_the_smallest_graphs_train_with_no_options(sqlite_server, graph, facts):
    http = sqlite_server.http
    post_facts(http, graph, facts)
    assert run_job(http, f"/v1/graphs/{graph}/train")["result"]["model_version"] == 1
    best = ask(http, graph, subject=facts[0][0], relation="r", known="ranked", limit=len(facts))
    assert set(names(best)) == {target for *_, target in facts}


def test_the_order_of_upload_changes_no_answer(http, graph):
    shuffled = random.Random(0).sample(ring(), len(ring()))
    post_facts(http, f"{graph}-b", shuffled[:5])
    trained(http, f"{graph}-b", shuffled[5:], seed=3)
    trained(http, graph, seed=3)
    assert ask(http, graph, **NEXT) == ask(http, f"{graph}-b", **NEXT)


def test_versions_switch_roll_back_and_can_be_pinned(http, graph):
    base = f"/v1/graphs/{graph}/models"
    trained(http, graph)
    first = ask(http, graph, **NEXT)
    trained(http, graph, seed=1, activate=False)
    assert ask(http, graph, **NEXT) == first
    second = ask(http, graph, **NEXT, model_version=2)
    assert second["answers"] != first["answers"]
    assert ok(http.post(f"{base}/2/activate")).items() >= {"active": True, "seed": 1, "revision": 1}.items()
    assert ask(http, graph, **NEXT) == second
    problem(http.delete(f"{base}/2"), 409, "model_active")
    ok(http.post(f"{base}/1/activate"))
    assert ask(http, graph, **NEXT) == first
    assert http.delete(f"{base}/2").status_code == 204
    problem(http.get(f"/v1/graphs/{graph}/query", params=NEXT | {"model_version": 2}), 404, "unknown_model")
    assert trained(http, graph)["result"]["model_version"] == 3
    assert [model["version"] for model in ok(http.get(base))["items"]] == [1, 3]


def test_an_export_is_a_safetensors_file_with_the_names(http, family, tmp_path):
    (tmp_path / "model").write_bytes(http.get(f"/v1/graphs/{family}/models/1/export").content)
    with safe_open(tmp_path / "model", "numpy") as file:
        entities = json.loads(file.metadata()["entities"])
        assert "Colin" in entities
        assert len(entities) == len(file.get_tensor("ranker.embedding.entities")) == 24
    model = ok(http.get(f"/v1/graphs/{family}/models/1"))
    assert model["learning_curve"]
    assert model["calibration"].keys() == {"answers", "statements"}


def test_a_running_job_reports_progress_and_can_be_cancelled(http, graph):
    post_facts(http, graph, ring(400))
    job = ok(http.post(f"/v1/graphs/{graph}/train", json=ENDLESS), 202)
    behind = ok(http.post(f"/v1/graphs/{graph}/train", json={"epochs": 2}), 202)
    assert 0 < under_way(http, job)["progress"]["fraction"] < 1
    assert ok(http.get(f"/v1/jobs/{behind['id']}", params={"wait": 0.3}))["status"] == "queued"
    assert ok(http.post(f"/v1/jobs/{job['id']}/cancel"))["status"] == "cancelled"
    assert finished(http, behind)["result"]["model_version"] == 1
    assert ok(http.post(f"/v1/jobs/{behind['id']}/cancel"))["status"] == "succeeded"
    listed = ok(http.get("/v1/jobs", params={"graph": graph}))["items"]
    assert [(one["id"], one["status"]) for one in listed] == [(behind["id"], "succeeded"), (job["id"], "cancelled")]


def test_jobs_queued_within_one_second_run_in_order(sqlite_server, graph):
    http = sqlite_server.http
    post_facts(http, graph, ring())
    jobs = [ok(http.post(f"/v1/graphs/{graph}/train", json={"epochs": 1, "restarts": 1}), 202) for _ in range(6)]
    assert [finished(http, job)["result"]["model_version"] for job in jobs] == [1, 2, 3, 4, 5, 6]


def test_a_loss_that_is_no_number_fails_the_job_and_leaves_the_model(http, graph):
    trained(http, graph)
    before = ask(http, graph, **NEXT)
    job = finished(http, ok(http.post(f"/v1/graphs/{graph}/train", json=QUICK | {"learning_rate": 1e30}), 202))
    assert (job["status"], job["error"]["code"]) == ("failed", "training_diverged")
    assert ask(http, graph, **NEXT) == before


def test_an_idempotency_key_gives_the_same_job_back(http, graph):
    post_facts(http, graph, ring())

    def submit(**options):
        return http.post(f"/v1/graphs/{graph}/train", json=QUICK | options, headers={"Idempotency-Key": "once"})

    job = finished(http, ok(submit(), 202))
    assert ok(submit(seed=0), 202) == job
    problem(submit(seed=1), 422, "idempotency_key_reused")


def test_a_job_that_cannot_work_is_refused_at_once(http, graph):
    ok(http.post(f"/v1/graphs/{graph}/facts", json={"facts": []}))
    problem(http.post(f"/v1/graphs/{graph}/train", json={}), 422, "no_facts")
    problem(http.post(f"/v1/graphs/{graph}/extend", json={}), 409, "no_model")
    post_facts(http, graph, [*ring(), ("next", "inverse", "previous")])
    lre = problem(http.post(f"/v1/graphs/{graph}/train", json={"model": "lre"}), 422, "unsupported_options")
    assert "higher-order" in lre["detail"]


def test_evaluation_counts_leaks_and_keeps_unknown_names_as_misses(http, family):
    tests = [
        ("Colin", "has_father", "James"),
        ("Colin", "has_mother", "Victoria"),
        ("Nobody", "has_mother", "Victoria"),
    ]
    report = run_job(http, f"/v1/graphs/{family}/evaluate", {"facts": as_facts(tests)})["result"]
    assert (report["already_stored"], report["inverse_stored"], report["unknown"]) == (1, 2, 1)
    assert (report["mrr"], report["hits_at_10"]) == pytest.approx((2 / 3, 2 / 3))
    assert {name: part["mrr"] for name, part in report["per_relation"].items()} == {"has_father": 1, "has_mother": 0.5}
    assert report["baseline"]["mrr"] < 0.5


def test_evaluation_takes_one_side_and_narrows_the_candidates(http, family):
    def report(**request):
        return run_job(http, f"/v1/graphs/{family}/evaluate", wrong | request)["result"]

    wrong = {"facts": as_facts([("Colin", "has_father", "Emma")])}
    both = report(candidates=["Emma", "James"])
    assert {side: part["mrr"] for side, part in both["per_side"].items()} == {"object": 0.5, "subject": 0}
    assert (both["mrr"], both["outside_candidates"]) == (0.25, 1)
    one = report(side="subject", where={"relation": "has_sister", "object": "Charlotte"})
    assert (one["mrr"], list(one["per_side"]), one["outside_candidates"]) == (1, ["subject"], 0)
    problem(http.post(f"/v1/graphs/{family}/evaluate", json=wrong | {"candidates": ["Ema"]}), 404, "unknown_name")


def test_the_filter_keeps_other_true_answers_from_competing(http, family):
    wrong = {"facts": as_facts([("Colin", "has_father", "Emma")])}
    people = [one["name"] for one in ok(http.get(f"/v1/graphs/{family}/entities"))["items"]]
    rivals = [("Colin", "has_father", name) for name in people] + [(name, "has_father", "Emma") for name in people]
    assert run_job(http, f"/v1/graphs/{family}/evaluate", wrong)["result"]["mrr"] < 0.6
    assert run_job(http, f"/v1/graphs/{family}/evaluate", wrong | {"filter": as_facts(rivals)})["result"]["mrr"] == 1
