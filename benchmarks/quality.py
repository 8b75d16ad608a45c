"""Filtered test MRR over HTTP, after training on each graph's train split with no options."""

import argparse

from benchmarks.graphs import evaluate, seconds_between
from benchmarks.harness import post_facts, run_job, service, split

FLOORS = {"umls": 0.94, "kinships": 0.87, "codex-s": 0.465, "wn18rr": 0.48, "codex-m": 0.33}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", default=list(FLOORS), help="any folders of the reference data")
    parser.add_argument("--max-seconds", type=float, help="for a quick look; the floors are for the default")
    arguments = parser.parse_args()
    options = {"max_seconds": arguments.max_seconds} if arguments.max_seconds else {}

    print("| Graph | MRR | Floor | Hits@1 | Hits@10 | MRR, matrices alone | MRR, most frequent | Job, seconds |")
    print("|---" * 8 + "|")
    with service() as http:
        for name in arguments.graphs:
            post_facts(http, name, split(name, "train"))
            job = run_job(http, f"/v1/graphs/{name}/train", options)
            report = evaluate(http, name)
            seconds = f"{seconds_between(job, 'created_at', 'finished_at'):.0f}"
            seconds += " (cut short)" if job["result"]["chosen"].get("cut_short") else ""
            others = (
                report["hits_at_1"],
                report["hits_at_10"],
                report["without_rules"]["mrr"],
                report["baseline"]["mrr"],
            )
            cells = name, f"{report['mrr']:.3f}", FLOORS.get(name, ""), *(f"{one:.3f}" for one in others), seconds
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    main()
