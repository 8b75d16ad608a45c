"""Two workers with a core each, beside one with one core, on WN18RR with matrices wide enough to fill the memory."""

import os
import time
from contextlib import ExitStack
from tempfile import TemporaryDirectory

from benchmarks.graphs import evaluate
from benchmarks.harness import post_facts, split
from benchmarks.scale.bench import Bench, peak
from tests.support.calls import finished, ok
from tests.support.processes import COMMAND, Process, Server, wait_for

TRAIN = "/v1/graphs/wn18rr/train"
OPTIONS = {"blocks": 768, "epochs": 6, "rules": False, "text": False, "max_seconds": 600}
THROUGHPUT, MRR, MEMORY = 1.5, 0.98, 0.65


def run(bench: Bench) -> None:
    one, two = _train(bench, 1), _train(bench, 2)
    rate, mrr, memory = (ours / theirs for ours, theirs in zip(two, one, strict=True))
    bench.say(f"two train {rate:.2f} times as many epochs a second", rate >= THROUGHPUT)
    bench.say(f"they reach {mrr:.1%} of the MRR", mrr >= MRR)
    bench.say(f"the fuller of them needs {memory:.0%} of the memory", memory <= MEMORY)


def _train(bench: Bench, count: int) -> tuple[float, float, float]:
    """Epochs a second until the matrices are joined, test MRR, and the fuller worker's peak with all its processes."""
    with (
        TemporaryDirectory() as parent,
        Server(folder := f"{parent}/data", "--no-worker") as server,
        ExitStack() as stack,
    ):
        pinned = [("taskset", "--cpu-list", str(core), *COMMAND) for core in sorted(os.sched_getaffinity(0))[:count]]
        workers = [stack.enter_context(Process(folder, "worker", command=command)) for command in pinned]
        post_facts(server.http, "wn18rr", split("wn18rr", "train"))
        watched = [stack.enter_context(peak(worker.family)) for worker in workers]
        began, job = time.perf_counter(), ok(server.http.post(TRAIN, json=OPTIONS | {"workers": count}), 202)
        wait_for(lambda: ok(server.http.get(f"/v1/jobs/{job['id']}"))["progress"]["stage"] == "calibrating", 900, 0.5)
        seconds, result = time.perf_counter() - began, finished(server.http, job)["result"]
        peaks, mrr = [most() / 1e9 for most in watched], evaluate(server.http, "wn18rr")["mrr"]
    assert result["workers"] == count
    memory = " and ".join(f"{one:.2f} GB" for one in peaks)
    bench.say(
        f"{count}: the matrices in {seconds:.0f} s, the job in {result['seconds']:.0f} s, MRR {mrr:.3f}, {memory}"
    )
    return result["chosen"]["epochs"] / seconds, mrr, max(peaks)
