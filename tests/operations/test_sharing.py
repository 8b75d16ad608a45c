"""One training on several workers."""

from contextlib import ExitStack, contextmanager

import psutil
import pytest

from tests.support.calls import ENDLESS, LENGTHY, ask, finished, ok, post_facts, problem, ring, run_job, under_way
from tests.support.processes import Server, Worker, postgresql_database, wait_for

TRAIN = "/v1/graphs/g/train"
BRIEF = {"form": "block_diagonal", "epochs": 5, "rules": False}


@contextmanager
def cluster(folder, count, **settings):
    settings |= {"checkpoint_seconds": 0.2, "worker_timeout_seconds": 5}
    with Server(folder / "data", "--no-worker", **settings) as server, ExitStack() as stack:
        workers = [Worker(folder / "data", **settings) for _ in range(count)]
        for worker in workers:
            stack.push(worker.launch())
        for worker in workers:
            worker.wait_until_ready()
        post_facts(server.http, "g", ring(400))
        yield server, workers


def listening(processes):
    sockets = [one for process in processes for one in process.net_connections("tcp")]
    return {one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN}


def test_workers_train_the_model_that_one_would_and_wait_until_they_are_free(tmp_path):
    with cluster(tmp_path, 2) as (server, workers):
        http = server.http
        assert "2 are alive" in problem(http.post(TRAIN, json={"workers": 3}), 422, "not_enough_workers")["detail"]
        for options in ({"preset": "paper"}, {"blocks": 3}):
            assert (
                "workers"
                in problem(http.post(TRAIN, json=options | {"workers": 2}), 422, "unsupported_options")["detail"]
            )
        assert run_job(http, TRAIN, BRIEF)["result"]["workers"] == 1
        alone = ask(http, "g", subject="n3", relation="skip")["answers"]

        for graph in ("h", "busy"):
            post_facts(http, graph, ring(400))
        busy = ok(http.post("/v1/graphs/busy/train", json=ENDLESS | {"workers": 2}), 202)
        under_way(http, busy)
        wait_for(lambda: all(listening(worker.job_processes()) for worker in workers))
        assert listening(process for worker in workers for process in worker.family()) == {"127.0.0.1"}
        jobs = [ok(http.post(f"/v1/graphs/{graph}/train", json=BRIEF | {"workers": 2}), 202) for graph in "gh"]
        for path in (f"/v1/jobs/{job['id']}" for job in jobs):
            wait_for(lambda path=path: ok(http.get(path))["progress"]["stage"] == "waiting for workers")
        ok(http.post(f"/v1/jobs/{busy['id']}/cancel"))
        assert [finished(http, job)["result"]["workers"] for job in jobs] == [2, 2]
        assert ask(http, "g", subject="n3", relation="skip")["answers"] == alone
        wait_for(lambda: not any(worker.job_processes() for worker in workers))


@pytest.mark.parametrize("victim", ["helper", "leader"])
def test_a_training_outlives_either_worker_and_publishes_once(tmp_path, postgresql, victim):
    with postgresql_database() as url, cluster(tmp_path, 2, database_url=url) as (server, workers):
        job = ok(server.http.post(TRAIN, json=LENGTHY | {"workers": 2, "max_seconds": 6}), 202)
        wait_for(lambda: len(list((tmp_path / "data/store/checkpoints").glob("*.safetensors"))) == 2)
        next(one for one in workers if ('"helping"' in one.log.read_text()) == (victim == "helper")).kill()
        result = (job := finished(server.http, job))["result"]
        assert (job["status"], job["attempts"]) == ("succeeded", 1 + (victim == "leader"))
        assert (result["resumed"], result["workers"], result["chosen"]["blocks"]) == (True, 1, LENGTHY["blocks"])
        assert "fewer_workers" in [warning["code"] for warning in result["warnings"]]
        assert [model["version"] for model in ok(server.http.get("/v1/graphs/g/models"))["items"]] == [1]


def test_workers_that_cannot_reach_each_other_are_refused_with_the_reason(tmp_path):
    with cluster(tmp_path, 1) as (server, _), Worker(tmp_path / "data", worker_address="127.0.0.2"):
        refusal = problem(server.http.post(TRAIN, json={"workers": 2}), 422, "not_enough_workers")
        assert "RELATRIX_WORKER_ADDRESS" in refusal["detail"]
        with Worker(tmp_path / "data", worker_address="127.0.0.3"):
            assert server.http.post(TRAIN, json=BRIEF | {"workers": 2}).status_code == 202
