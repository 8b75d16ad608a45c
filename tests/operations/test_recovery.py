import psutil

from tests.support.calls import ENDLESS, LENGTHY, ask, finished, ok, post_facts, ring, run_job, trained, under_way
from tests.support.processes import Server, wait_for


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_an_orderly_restart_keeps_answers_and_resumes_the_running_job(tmp_path):
    with Server(tmp_path / "data", checkpoint_seconds=3600) as server:
        http, question = server.http, {"subject": "José", "relation": "next"}
        trained(http, "small", [*ring(), ("José", "next", "007"), ("7", "next", "NA")])
        before = ask(http, "small", **question)
        post_facts(http, "large", ring(400))
        job = ok(http.post("/v1/graphs/large/train", json=LENGTHY), 202)
        under_way(http, job)
        post_facts(http, "large", [("late", "next", "n0")])
        assert server.stop() == 0

        server.start()
        assert ask(http, "small", **question) == before
        job = finished(http, job)
        assert (job["status"], job["attempts"], job["result"]["resumed"]) == ("succeeded", 1, True)
        assert ok(http.get("/v1/graphs/large"))["stale"] is True  # it went on with the facts that it began with


def test_retries_and_versions_are_bounded_and_no_process_outlives_the_server(tmp_path):
    with Server(tmp_path / "data", max_attempts=2, keep_models=2) as server:
        http = server.http
        post_facts(http, "doomed", ring(400))
        job = ok(http.post("/v1/graphs/doomed/train", json=ENDLESS), 202)
        for attempt in (1, 2):
            wait_for(lambda attempt=attempt: ok(http.get(f"/v1/jobs/{job['id']}"))["attempts"] == attempt)
            wait_for(server.job_processes)[0].kill()
        job = finished(http, job)
        assert (job["status"], job["attempts"], job["error"]["code"]) == ("failed", 2, "too_many_attempts")

        for activate in (True, False, False, False):
            trained(http, "kept", activate=activate)
        assert [model["version"] for model in ok(http.get("/v1/graphs/kept/models"))["items"]] == [1, 3, 4]
        for _ in range(3):
            run_job(http, "/v1/graphs/kept/extend")
        assert [model["version"] for model in ok(http.get("/v1/graphs/kept/models"))["items"]] == [4, 6, 7]

        under_way(http, ok(http.post("/v1/graphs/doomed/train", json=ENDLESS), 202))
        family = server.family()
        server.popen.kill()
        wait_for(lambda: all(map(is_gone, family)))
