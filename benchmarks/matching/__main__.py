"""Matching beside Splink: quality, lists with no duplicates, speed and scale.

python -m benchmarks.matching [SECTION ...] [--sets NAME,NAME]
"""

import argparse
import csv
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmarks.matching import cases, generated
from benchmarks.matching.cases import Case, Makers, Pair, pairs_in
from benchmarks.matching.measuring import run_case
from relatrix_models.matching.clusters import connected_components

TARGETS = {"dblp-acm": 0.99, "abt-buy": 0.975, "childcare": 0.945, "febrl": 0.99, "people": 0.9, "patents": 0.8}
MOST_MERGED = 0.01
LEAST_SPEEDUP = 2
MOST_BYTES = 8e9
LEAST_F1_AT_SCALE = 0.83
FEWEST_PLANTED = 60
_THRESHOLDS = (1e-4, 0.01, 0.1, 0.5, 0.9, 0.99, 0.999)

# The sets that were asked for, or None for all.
Wanted = set[str] | None


@dataclass(frozen=True)
class Cost:
    """Of a whole process."""

    seconds: float
    processor_seconds: float
    peak_bytes: int

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.processor_seconds:.1f} of processor, {self.peak_bytes / 1e9:.1f} GB"


def _chosen(makers: Makers, wanted: Wanted) -> Iterator[tuple[str, Case]]:
    return ((name, make()) for name, make in makers.items() if wanted is None or name in wanted)


def _run_process(*arguments: object) -> Cost:
    began = time.perf_counter()
    with subprocess.Popen([str(argument) for argument in arguments], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed.")
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, 1024 * usage.ru_maxrss)


def _run_command(case: Case, folder: Path) -> tuple[float, Cost]:
    """The F1 and the cost of `relatrix dedupe` or `relatrix match`."""
    output = folder / "found.csv"
    job = "dedupe" if len(case.tables) == 1 else "match"
    cost = _run_process(Path(sys.executable).with_name("relatrix"), job, *case.write(folder), "-o", output)
    with output.open(encoding="utf-8", newline="") as file:
        if job == "dedupe":
            return case.score(pairs_in(row["cluster"] for row in csv.DictReader(file)))[0], cost
        left, right = ({row["id"]: number for number, row in enumerate(table)} for table in case.tables)
        return case.score((left[row["left"]], right[row["right"]]) for row in csv.DictReader(file))[0], cost


def _pairs_of_splink(case: Case, scored: list[list[str]], threshold: float) -> list[Pair]:
    """The pairs in connected components or, between two tables, one match for each row, the likeliest first."""
    likely = [(int(left), int(right)) for probability, left, right in scored if float(probability) >= threshold]
    if len(case.tables) == 1:
        left, right = np.array(likely, dtype=np.int64).reshape(-1, 2).T
        return pairs_in(connected_components(len(case.tables[0]), left, right).tolist())
    matches: dict[int, int] = {}
    taken = set()
    for left, right in likely:
        if left not in matches and right not in taken:
            matches[left] = right
            taken.add(right)
    return list(matches.items())


def splink(wanted: Wanted) -> bool:
    """Both as whole processes, from the files to a file."""
    met = True
    for name, case in _chosen(cases.LABELLED, wanted):
        with tempfile.TemporaryDirectory() as temporary:
            folder = Path(temporary)
            f1, ours = _run_command(case, folder)
            output = folder / "splink.csv"
            theirs = _run_process(sys.executable, "-m", "benchmarks.matching.peer", name, output, *case.write(folder))
            scored = list(csv.reader(output.read_text().splitlines()))
        f1s = {threshold: case.score(_pairs_of_splink(case, scored, threshold))[0] for threshold in _THRESHOLDS}
        print(f"{name}: F1 {f1:.3f}; {ours}; {theirs.seconds / ours.seconds:.1f} times as fast")
        print(f"  Splink: F1 {f1s[0.5]:.3f} at 0.5, {max(f1s.values()):.3f} at its best threshold; {theirs}")
        met &= f1 >= TARGETS[name] and theirs.seconds >= LEAST_SPEEDUP * ours.seconds
    return met


def quality(wanted: Wanted) -> bool:
    """In this process, with the calibration of each set."""
    met = True
    makers = cases.LABELLED | cases.DISGUISED | cases.DERIVED | cases.GENERATED | cases.LOOK_UPS
    for name, case in _chosen(makers, wanted):
        outcome = run_case(case)
        print(f"{name}: {outcome.describe()}\n  {outcome.describe_calibration()}")
        met &= case.score(outcome.pairs)[0] >= TARGETS.get(name, 0)
    return met


def distinct(wanted: Wanted) -> bool:
    """Lists with no known duplicates. Rows that are equal apart from their ids may be merged."""
    met = True
    for name, case in _chosen(cases.DISTINCT | cases.HELD_OUT_DISTINCT, wanted):
        outcome = run_case(case)
        (rows,) = case.tables
        contents = {tuple(cell for column, cell in row.items() if column not in ("id", "index")) for row in rows}
        copies = 1 - len(contents) / len(rows)
        print(f"{name}: {outcome.describe()}; {copies:.2%} are exact copies")
        met &= outcome.merged <= MOST_MERGED + copies or name in cases.WITH_UNLABELLED_DUPLICATES
    return met


def scale(wanted: Wanted) -> bool:
    """`relatrix dedupe` on made-up people."""
    makers: Makers = {
        "namesakes-50k": lambda: cases.one_table(generated.namesakes(50_000)),
        "customers-100k": lambda: cases.one_table(generated.customers(100_000)),
        "customers-1m": lambda: cases.one_table(generated.customers(1_000_000)),
    }
    met = True
    for name, case in _chosen(makers, wanted):
        with tempfile.TemporaryDirectory() as folder:
            f1, cost = _run_command(case, Path(folder))
        print(f"{name}: F1 {f1:.3f}; {cost}")
        met &= cost.peak_bytes < MOST_BYTES and f1 >= LEAST_F1_AT_SCALE
    return met


def links(wanted: Wanted) -> bool:
    """By links alone, through the service: CoDEx-S as it is, and with entities that are dealt out to two names."""
    from benchmarks.growth.discovering import PLANTED, planted
    from benchmarks.harness import post_facts, run_job, server, split

    train = split("codex-s", "train")
    graphs = [(train, set())] + [planted(train, random.Random(seed)) for seed in range(3)]
    counts = []
    with server(job_nice=0) as service:
        for number, (facts, twins) in enumerate(graphs):
            post_facts(service.http, f"codex{number}", facts)
            job = run_job(service.http, f"/v1/graphs/codex{number}/discover", {"kind": "duplicates", "limit": PLANTED})
            items = job["result"]["items"]
            is_planted = np.array([frozenset((item["left"], item["right"])) in twins for item in items])
            is_likely = np.array([item["probability"] >= 0.5 for item in items])
            print(f"{len(twins)} planted: {is_planted.sum()} of them among the first {PLANTED} pairs")
            print(f"  {is_likely.sum()} pairs at 0.5 or more, of which {is_planted[is_likely].sum()} were planted")
            counts.append(is_planted.sum())
    return bool(np.mean(counts[1:]) >= FEWEST_PLANTED)


def main() -> int:
    sections: dict[str, Callable[[Wanted], bool]] = {
        section.__name__: section for section in (splink, quality, distinct, scale, links)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"of {', '.join(sections)}; all by default")
    parser.add_argument("--sets", type=lambda names: set(names.split(",")))
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - sections.keys():
        parser.error(f"there is no section {unknown.pop()!r}")
    missed = []
    for name in arguments.sections or sections:
        print(f"== {name}")
        if not sections[name](arguments.sets):
            missed.append(name)
    print(f"MISSED: {', '.join(missed)}" if missed else "All met.")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
