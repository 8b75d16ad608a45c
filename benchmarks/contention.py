"""A training alone, beside another, and beside busy processes. Each should slow only by its share of the cores."""

import argparse
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx

from benchmarks.graphs import evaluate, seconds_between
from benchmarks.harness import post_facts, run_job, service, split
from benchmarks.sections import Report
from relatrix_models.fitting.threads import CORES

MOST_SLOWER, MOST_LOST = 2.5, 0.005  # with half of the cores; in MRR


@contextmanager
def busy_cores() -> Iterator[None]:
    spinning = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(CORES)]
    try:
        yield
    finally:
        for process in spinning:
            process.kill()
            process.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graph", nargs="?", default="codex-s")
    graph, report = parser.parse_args().graph, Report()

    def trained(http: httpx.Client) -> tuple[float, float]:
        job = run_job(http, f"/v1/graphs/{graph}/train", {"text": False})
        return seconds_between(job, "created_at", "finished_at"), evaluate(http, graph)["mrr"]

    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        services = [stack.enter_context(service(job_nice=0)) for _ in range(2)]
        for http in services:
            post_facts(http, graph, split(graph, "train"))
        alone, best = trained(services[0])
        report.say(f"alone: {alone:.0f} s, MRR {best:.3f}")
        crowded = {"the slower of two at once": max(pool.map(trained, services))}
        with busy_cores():
            crowded["beside a busy process on each core"] = trained(services[0])
    for name, (seconds, mrr) in crowded.items():
        met = seconds <= MOST_SLOWER * alone and mrr >= best - MOST_LOST
        report.say(f"{name}: {seconds / alone:.1f} times as long, MRR {mrr:.3f}", met)
    return int(report.missed)


if __name__ == "__main__":
    sys.exit(main())
