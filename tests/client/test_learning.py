import json

import numpy as np
import pytest
from safetensors.numpy import load_file

from relatrix.client import Client, Failure, JobFailed, RelatrixError


def test_a_question_and_its_errors(trained):
    reply = trained.query(subject="Spain", relation="borders", limit=2)
    assert {answer.name: answer.known for answer in reply.answers} == {"France": True, "Portugal": True}
    with pytest.raises(RelatrixError) as raised:
        trained.query(subject="Spian", relation="borders")
    assert (raised.value.code, raised.value.status) == ("unknown_name", 404)
    assert "Spain" in raised.value.suggestions


def test_a_batch_beyond_the_limit_keeps_its_order_and_its_failures(trained):
    queries = [{"subject": name, "relation": "located_in", "limit": 1} for name in ("Peru", "Mali", "Atlantis")] * 400
    results = trained.query_many(queries)
    seen = [result.error.code if isinstance(result, Failure) else result.answers[0].name for result in results]
    assert seen == ["South America", "Africa", "unknown_name"] * 400


def test_check_explain_and_equal(trained):
    assert all(verdict.known and verdict.holds for verdict in trained.check(trained.facts(subject="Spain")))
    [explained] = trained.explain([("Luxembourg", "located_in", "Europe")])
    assert explained.evidence
    continent = {"subject": "Peru", "path": ["located_in"]}
    assert [pair.equal for pair in trained.equal([(continent, "South America"), (continent, "Africa")])] == [
        True,
        False,
    ]


def test_versions(api, trained, tmp_path):
    trained.add_facts([("Andorra", "borders", "France")])
    seen = []
    job = trained.extend(on_progress=seen.append, idempotency_key="andorra")
    assert seen[-1] == job == api.job(job.id) == next(api.jobs(graph=trained.name, status="succeeded"))
    assert trained.extend(idempotency_key="andorra").id == job.id
    assert trained.model(2).parent == 1
    assert trained.export_model(2, tmp_path / "model") == (tmp_path / "model").stat().st_size
    assert load_file(tmp_path / "model")
    assert trained.activate_model(1).active
    trained.delete_model(2)
    assert [model.version for model in trained.models()] == [1]


def test_evaluate_and_discover(trained):
    assert trained.evaluate([("Luxembourg", "located_in", "Europe")]).result["facts"] == 1
    found = trained.discover("missing", relation="borders", limit=3).result["items"]
    assert [item["relation"] for item in found] == ["borders"] * 3


def test_a_comparator(api):
    vectors = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    same = api.comparator("client-same")
    same.train((left, right, (left == right).all()) for left in vectors for right in vectors)
    assert [result.holds for result in same.compare([([0, 1], [0, 1]), ([0, 1], [1, 1])])] == [True, False]
    assert same.summary() in api.comparators()
    same.delete()
    assert same.name not in [summary.name for summary in api.comparators()]


def test_waiting_times_out_and_a_cancelled_job_raises(locked_service):
    with Client(*locked_service) as client:
        graph = client.graph("client-queued")
        graph.add_facts([("a", "r", "b")])
        job = graph.train(wait=False)
        with pytest.raises(RelatrixError) as raised:
            client.wait(job, timeout=0.05)
        assert raised.value.code == "wait_timeout"
        client.cancel(job)
        with pytest.raises(JobFailed) as raised:
            client.wait(job.id)
    assert raised.value.code == raised.value.job.status == "cancelled"


def test_keys(locked_service):
    url, _ = locked_service
    with Client(*locked_service) as admin:
        made = admin.create_key("reader")
        assert made.key not in json.dumps([key.model_dump(mode="json") for key in admin.api_keys()])
        with Client(url, made.key) as reader:
            list(reader.graphs())
            with pytest.raises(RelatrixError) as forbidden:
                reader.graph("any").add_facts([("a", "r", "b")])
            admin.revoke_key(made.id)
            with pytest.raises(RelatrixError) as revoked:
                list(reader.graphs())
    assert (forbidden.value.status, revoked.value.status) == (403, 401)
