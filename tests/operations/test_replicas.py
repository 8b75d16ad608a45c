import json
import signal
from contextlib import ExitStack

from tests.support.calls import LENGTHY, ask, finished, names, ok, post_facts, ring, trained
from tests.support.processes import Server, Worker, postgresql_database, wait_for


def test_two_replicas_and_two_workers_share_their_work(postgresql, s3, tmp_path):
    bucket, variables = s3
    files = bucket / "relatrix"
    with postgresql_database() as url, ExitStack() as running:
        settings = {"database_url": url, "model_store": "s3://bucket/relatrix", "variables": variables}
        settings |= {"checkpoint_seconds": 0.1, "worker_timeout_seconds": 3}
        one, two = (Server(tmp_path / name, "--no-worker", **settings) for name in ("one", "two"))
        workers = [Worker(tmp_path / name, **settings) for name in ("three", "four")]
        for process in (one, two, *workers):  # together, on an empty database
            running.push(process.launch())
        for process in (one, two, *workers):
            process.wait_until_ready()

        question = {"subject": "n0", "relation": "next"}
        for version, (writer, reader) in enumerate([(one, two), (two, one)], 1):
            trained(writer.http, "small", [*ring(), ("n0", "next", f"new{version}")])
            reply = ask(reader.http, "small", **question)
            assert (reply["model_version"], reply) == (version, ask(writer.http, "small", **question))
            assert f"new{version}" in names(reply)
        ok(one.http.post("/v1/graphs/small/merges", json={"merges": [{"keep": "renamed", "drop": "new1"}]}))
        assert {"renamed", "new1"} & {*names(ask(two.http, "small", **question))} == {"renamed"}

        # A frozen worker is the hardest kind of dead one, because it wakes up and tries to finish.
        post_facts(one.http, "large", ring(400))
        job = ok(one.http.post("/v1/graphs/large/train", json=LENGTHY), 202)
        wait_for(lambda: list(files.glob(f"checkpoints/{job['id']}.safetensors")))
        (first,) = [worker for worker in workers if job["id"] in worker.log.read_text()]
        first.signal_all(signal.SIGSTOP)
        wait_for(lambda: ok(two.http.get(f"/v1/jobs/{job['id']}"))["attempts"] == 2)
        first.signal_all(signal.SIGCONT)
        job = finished(two.http, job)
        assert (job["status"], job["result"]["resumed"]) == ("succeeded", True)
        wait_for(lambda: not first.job_processes())
        assert len(ok(two.http.get("/v1/graphs/large/models"))["items"]) == 1
        wait_for(lambda: len(list(files.glob("*/*.safetensors"))) == 3)
        for line in first.log.read_text().splitlines():
            assert json.loads(line)["level"] != "error", line
