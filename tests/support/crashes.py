"""Killing a service's processes at random while it writes, imports, trains and publishes, then auditing it."""

import itertools
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import psutil
import safetensors.numpy

from tests.support.calls import as_facts, finished, ok, post_facts, ring
from tests.support.processes import Server, Worker, wait_for

TRAINING = {"form": "block_diagonal", "epochs": 30, "blocks": 32, "rules": False, "max_seconds": 600}
BATCH, IMPORT = 200, 5_000
# What is killed, in turn: the API, a job's own process, a worker as it trains or publishes, and everything.
VICTIMS = ("api", "job", "worker", "publisher", "api", "api", "job", "all")


class Traffic:
    """Clients that keep going through the kills, and remember what was acknowledged."""

    def __init__(self, url):
        self.url = url
        self.calm = threading.Event()
        self.sent = {}  # the subject that all of a batch's facts share, and their number
        self.acknowledged = set()
        self.jobs = []

    def repeat(self, action):
        with httpx.Client(base_url=self.url, timeout=300) as http:
            for turn in itertools.count():
                with suppress(httpx.TransportError):
                    action(http, turn)
                if self.calm.wait(0.05):
                    return

    def write(self, http, turn):
        subject = f"write{turn}"
        self.sent[subject] = BATCH
        ok(http.post("/v1/graphs/log/facts", json={"facts": as_facts((subject, "r", n) for n in range(BATCH))}))
        self.acknowledged.add(subject)

    def upload(self, http, turn):
        subject = f"import{turn}"
        self.sent[subject] = IMPORT
        rows = "subject,relation,object\n" + "".join(f"{subject},r,{n}\n" for n in range(IMPORT))
        ok(http.post("/v1/graphs/log/imports?format=csv", content=rows))
        self.acknowledged.add(subject)

    def train(self, http, turn):
        job = ok(http.post("/v1/graphs/ring/train", json=TRAINING | {"seed": turn}), 202)
        self.jobs.append(job["id"])
        finished(http, job)


def survive(folder, database_url, kills, seed=0):
    """Fails on any loss, and otherwise counts what was done."""
    rng = random.Random(seed)
    settings = {"database_url": database_url, "checkpoint_seconds": 0.1, "worker_timeout_seconds": 2}
    settings |= {"max_attempts": 20, "keep_models": 10_000}
    with Server(folder / "data", "--no-worker", **settings) as api, Worker(folder / "data", **settings) as worker:
        post_facts(api.http, "ring", ring(200))
        traffic = Traffic(api.url)
        with ThreadPoolExecutor(3) as pool:
            clients = [pool.submit(traffic.repeat, action) for action in (traffic.write, traffic.upload, traffic.train)]
            try:
                for victim in itertools.islice(itertools.cycle(VICTIMS), kills):
                    _kill(victim, api, worker, rng)
            finally:
                traffic.calm.set()
            for client in clients:
                client.result()
        return {"kills": kills} | _audit(api, traffic)


def _kill(victim, api, worker, rng):
    models = api.data_dir / "store" / "models"
    if victim == "publisher":
        before = set(models.glob("*"))
        wait_for(lambda: set(models.glob("*")) - before, pause=0.001)
        time.sleep(rng.uniform(0, 0.005))
    else:
        running = wait_for(worker.job_processes) if victim != "api" else []
        time.sleep(rng.uniform(0.05, 0.5))
    if victim == "job":
        try:
            running[0].kill()
        except psutil.NoSuchProcess:  # it ended first
            _kill(victim, api, worker, rng)
        return
    dead = {"api": [api], "all": [api, worker]}.get(victim, [worker])
    for process in dead:
        process.kill()
    for process in dead:
        process.launch()
    for process in dead:
        process.wait_until_ready()


def _audit(api, traffic):
    http = api.http
    counts = Counter(line.partition(",")[0] for line in http.get("/v1/graphs/log/export").text.splitlines()[1:])
    assert traffic.acknowledged <= counts.keys(), "an acknowledged batch is lost"
    assert all(count == traffic.sent[subject] for subject, count in counts.items()), "a batch is partly stored"

    jobs = [finished(http, job, minutes=3) for job in ok(http.get("/v1/jobs", params={"limit": 1000}))["items"]]
    assert set(traffic.jobs) <= {job["id"] for job in jobs}, "an acknowledged job is lost"
    assert [job["error"] for job in jobs if job["status"] != "succeeded"] == []
    versions = [model["version"] for model in ok(http.get("/v1/graphs/ring/models", params={"limit": 1000}))["items"]]
    assert versions == sorted(job["result"]["model_version"] for job in jobs), "a job published other than once"
    for version in versions:
        assert safetensors.numpy.load(http.get(f"/v1/graphs/ring/models/{version}/export").content)
    wait_for(lambda: sum(file.parent.name != "snapshots" for file in api.data_dir.glob("store/*/*")) == len(versions))
    return {
        "batches acknowledged": len(traffic.acknowledged),
        "facts stored": counts.total(),
        "jobs": len(jobs),
        "jobs that needed another attempt": sum(job["attempts"] > 1 for job in jobs),
    }
