"""Filtered test MRR over HTTP, after training on each graph's train split with links alone. It fails under a floor."""

import argparse
import sys
from statistics import mean

import httpx

from benchmarks.graphs import evaluate, seconds_between
from benchmarks.harness import post_facts, run_job, service, split

FLOORS = {"umls": 0.985, "kinships": 0.945, "codex-s": 0.485, "wn18rr": 0.563, "codex-m": 0.365, "fb15k-237": 0.385}
LONGEST_SECONDS = 900
SEEDS, SMALL = 3, 50_000  # the mean of so many seeds is taken on a graph of up to so many facts


def figures(http: httpx.Client, name: str, options: dict) -> tuple[float, ...]:
    job = run_job(http, f"/v1/graphs/{name}/train", options)
    report, result = evaluate(http, name), job["result"]
    used = {key: result["chosen"].get(key) for key in ("blocks", "members", "epochs", "reranked")}
    warned = [warning["code"] for warning in result["warnings"]]
    print(
        f"{name} {options}: {report['mrr']:.4f}, held-out {result['metrics']['mrr']:.3f}", used, warned, file=sys.stderr
    )
    others = (
        report["without_rules"]["mrr"],
        report["baseline"]["mrr"],
        seconds_between(job, "created_at", "finished_at"),
    )
    return report["mrr"], report["hits_at_1"], report["hits_at_10"], *others


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=list(FLOORS), help="any folders of the reference data")
    parser.add_argument("--max-seconds", type=float, help="for a quick look; the floors are for the default")
    arguments = parser.parse_args()
    options, missed = {"max_seconds": arguments.max_seconds} if arguments.max_seconds else {}, []

    print("| Graph | MRR | Hits@1 | Hits@10 | MRR, matrices alone | MRR, most frequent | Job, seconds | Floor |")
    print("|---" * 8 + "|")
    with service() as http:
        for name in arguments.graphs:
            post_facts(http, name, facts := split(name, "train"))
            runs = [
                figures(http, name, options | {"seed": n, "text": False})
                for n in range(SEEDS if len(facts) <= SMALL else 1)
            ]
            *means, seconds = map(mean, zip(*runs, strict=True))
            cells = name, *(f"{one:.3f}" for one in means), f"{seconds:.0f}", FLOORS.get(name, "")
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            if round(means[0], 3) < FLOORS.get(name, 0) or seconds > LONGEST_SECONDS:
                missed.append(name)
    if missed:
        raise SystemExit(f"Under its floor, or over its time: {', '.join(missed)}")


if __name__ == "__main__":
    main()
