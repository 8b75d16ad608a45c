"""Filtered test MRR over HTTP, after training on each graph's train split with links alone. It fails under a floor."""

import argparse
import sys
from statistics import mean

import httpx

from benchmarks.graphs import evaluate, seconds_between
from benchmarks.harness import as_facts, post_facts, run_job, service, split

FLOORS = {"umls": 0.985, "kinships": 0.945, "codex-s": 0.485, "wn18rr": 0.563, "codex-m": 0.365, "fb15k-237": 0.375}
FLOORS_WITH_VALIDATION = {"codex-s": 0.5, "wn18rr": 0.575, "codex-m": 0.39, "fb15k-237": 0.43}
LONGEST_SECONDS = 900
SEEDS, SMALL = 3, 50_000  # the mean of so many seeds is taken on a graph of up to so many facts


def figures(http: httpx.Client, name: str, options: dict) -> tuple[float, ...]:
    job = run_job(http, f"/v1/graphs/{name}/train", options)
    report, result = evaluate(http, name), job["result"]
    used = {key: result["chosen"].get(key) for key in ("blocks", "members", "epochs", "reranked")}
    warned = [warning["code"] for warning in result["warnings"]]
    print(f"{name}: {report['mrr']:.4f}, held-out {result['metrics']['mrr']:.3f}", used, warned, file=sys.stderr)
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
    parser.add_argument("--validation", action="store_true", help="send each graph's validation split too")
    arguments = parser.parse_args()
    options = {"max_seconds": arguments.max_seconds, "activate": True}
    floors = FLOORS | (FLOORS_WITH_VALIDATION if arguments.validation else {})
    missed = []

    print("| Graph | MRR | Hits@1 | Hits@10 | MRR, matrices alone | MRR, most frequent | Job, seconds | Floor |")
    print("|---" * 8 + "|")
    with service() as http:
        for name in arguments.graphs:
            post_facts(http, name, facts := split(name, "train"))
            if arguments.validation:
                options["validation"] = as_facts(split(name, "valid"))
            runs = [
                figures(http, name, options | {"seed": n, "text": False})
                for n in range(SEEDS if len(facts) <= SMALL else 1)
            ]
            *means, seconds = map(mean, zip(*runs, strict=True))
            cells = name, *(f"{one:.3f}" for one in means), f"{seconds:.0f}", floors.get(name, "")
            print("|", " | ".join(map(str, cells)), "|", flush=True)
            if round(means[0], 3) < floors.get(name, 0) or seconds > LONGEST_SECONDS:
                missed.append(name)
    if missed:
        raise SystemExit(f"Under its floor, or over its time: {', '.join(missed)}")


if __name__ == "__main__":
    main()
