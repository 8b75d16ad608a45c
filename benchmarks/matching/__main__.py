"""Duplicates among records and in a graph of links, over HTTP, beside Splink. Name sections to run only those."""

import csv
import io
import random
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any

import numpy as np
import psutil

from benchmarks.growth.bench import entities_of
from benchmarks.growth.discovering import PLANTED, planted
from benchmarks.harness import post_facts, run_job, server, split
from benchmarks.matching import cases
from benchmarks.matching.cases import Case
from benchmarks.matching.units import f1_by_units
from tests.support.calls import ok
from tests.support.processes import Server

TARGETS = {"dblp-acm": (0.985, 0.99), "abt-buy": (0.95, 0.965), "childcare": (0.86, 0.9)}
DECISIONS, MOST_GROWTH, MOST_BYTES, FEWEST_PLANTED = 50, 15, 4e9, 63


class Run:
    """A case in a graph of its own, uploaded as files and searched once."""

    def __init__(self, service: Server, case: Case, limit: int = 1) -> None:
        self.http, self.path, self.limit = service.http, f"/v1/graphs/g{uuid.uuid4().hex}", limit
        self.scope = {"between": ["t0", "t1"]} if len(case.tables) > 1 else {"type": "t0"}
        began, spent = time.perf_counter(), processor_seconds(service)
        for side, table in enumerate(case.tables):
            writer = csv.DictWriter(text := io.StringIO(), table[0])
            writer.writeheader()
            writer.writerows(table)
            options = {"filename": f"t{side}.csv", "layout": "table"}
            ok(self.http.post(f"{self.path}/imports", params=options, content=text.getvalue().encode()))
        self.result = self.search()
        self.seconds, self.processor = time.perf_counter() - began, processor_seconds(service) - spent
        self.took = f"{self.seconds:.0f} s, {self.processor:.1f} of processor"

    def search(self) -> dict[str, Any]:
        return run_job(self.http, f"{self.path}/discover", {"kind": "duplicates", "limit": self.limit} | self.scope)[
            "result"
        ]


def processor_seconds(service: Server) -> float:
    seconds = 0.0
    for process in service.family():
        with suppress(psutil.NoSuchProcess):
            seconds += sum(process.cpu_times()[:4])
    return seconds


def quality(service: Server) -> bool:
    met = True
    for name, case in cases.labelled().items():
        run, true = Run(service, case, limit=10_000), case.true
        chances, right = np.array(
            [(one["probability"], frozenset((one["left"], one["right"])) in true) for one in run.result["items"]]
        ).T
        asked = ok(run.http.get(f"{run.path}/matches/next", params={"limit": DECISIONS} | run.scope))["items"]
        pairs = [
            {"left": one["left"], "right": one["right"], "same": frozenset((one["left"], one["right"])) in true}
            for one in asked
        ]
        ok(run.http.post(f"{run.path}/matches", json={"pairs": pairs}))
        run.limit = 1
        before, after = case.f1(run.result["clusters"]), case.f1(run.search()["clusters"])
        print(f"{name}: F1 {before:.3f}, after {len(pairs)} decisions {after:.3f}; {run.took}")
        for low, high in ((0.2, 0.5), (0.5, 0.8), (0.8, 0.97), (0.97, 1.1)):
            band = (chances >= low) & (chances < high)
            print(
                f"  from {low}: {band.sum():,} pairs, said {chances[band].mean():.3f}, right {right[band].mean():.3f}"
            )
        met &= before >= TARGETS[name][0] and after >= TARGETS[name][1]
    return met


def splink(_: Server) -> bool:
    from benchmarks.matching import peer

    for name, case in cases.labelled().items():
        began, spent = time.perf_counter(), time.process_time()
        pairs, one_each = peer.scored_pairs(name, case), len(case.tables) > 1
        even = case.f1(peer.clusters(pairs, 0.5, one_each))
        took = f"{time.perf_counter() - began:.0f} s, {time.process_time() - spent:.1f} of processor"
        best = max(case.f1(peer.clusters(pairs, least, one_each)) for least in (1e-4, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999))
        print(f"{name}: F1 {even:.3f} at 0.5, {best:.3f} at the best threshold; {took}")
    return True


def units(_: Server) -> bool:
    for name, case in (
        cases.labelled() | {"abt-buy, half with no match": cases.labelled()["abt-buy"].sample(0.5)}
    ).items():
        print(
            "{}: F1 {:.3f} with DR units; by cosine alone {:.3f}, and {:.3f} at its best threshold".format(
                name, *f1_by_units(case)
            )
        )
    return True


def derived(service: Server) -> bool:
    for name, case in cases.derived().items():
        print(f"{name}: F1 {case.f1(Run(service, case).result['clusters']):.3f}")
    return True


def distinct(service: Server) -> bool:
    shares = []
    for name, case in cases.distinct().items():
        pairs, rows = len(cases.pairs_in(Run(service, case).result["clusters"])), len(case.tables[0])
        print(f"{name}: {pairs} pairs among {rows:,} records")
        shares.append(pairs / rows)
    return max(shares) < 0.01


def scale(service: Server) -> bool:
    seconds, peak = [], 0
    for count in (10_000, 100_000):
        case = cases.people(count)
        with ThreadPoolExecutor(1) as pool:
            running = pool.submit(Run, service, case)
            while not wait([running], timeout=1).done:
                with suppress(psutil.NoSuchProcess):
                    peak = max(peak, sum(process.memory_full_info().pss for process in service.family()))
        run = running.result()
        seconds.append(run.processor)
        print(f"{count:,} records: F1 {case.f1(run.result['clusters']):.3f}; {run.took}; {peak / 1e9:.1f} GB in all")
    print(f"{seconds[1] / seconds[0]:.1f} times as long")
    return seconds[1] <= MOST_GROWTH * seconds[0] and peak < MOST_BYTES


def links(service: Server) -> bool:
    train, found = split("codex-s", "train"), []
    for seed in range(3):
        facts, twins = planted(train, random.Random(seed))
        post_facts(service.http, f"codex{seed}", facts)
        job = run_job(service.http, f"/v1/graphs/codex{seed}/discover", {"kind": "duplicates", "limit": PLANTED})
        found.append(sum(frozenset((item["left"], item["right"])) in twins for item in job["result"]["items"]))
    print(
        f"CoDEx-S, {len(entities_of(train)):,} entities, planted among the first {PLANTED} pairs, three seeds: {found}"
    )
    return bool(np.mean(found) >= FEWEST_PLANTED)


def main() -> int:
    sections = {section.__name__: section for section in (quality, splink, units, derived, distinct, scale, links)}
    if unknown := set(sys.argv[1:]) - sections.keys():
        sys.exit(f"No section {unknown.pop()!r}. Choose from {', '.join(sections)}.")
    missed = []
    with server(job_nice=0) as service:
        Run(service, cases.people(100))  # so that no section pays for the first job's start
        for name in sys.argv[1:] or sections:
            print(f"== {name}")
            missed += [] if sections[name](service) else [name]
    print(f"MISSED: {', '.join(missed)}" if missed else "All met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
