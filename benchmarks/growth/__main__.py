"""A growing graph on CoDEx-S, over HTTP: extending, checking, duplicates, two-hop questions and suspect facts.

    python -m benchmarks.growth [SECTION ...] [--max-seconds SECONDS] [--seed 0]

All the sections together train six models. Each line that has a target ends in "ok" or "MISSED", and the command
exits with 1 if any is missed.
"""

import argparse
import sys

from benchmarks.growth import checking, discovering, extending, hops
from benchmarks.growth.bench import Bench
from benchmarks.harness import service
from benchmarks.sections import parse

# In this order, each section leaves the shared graph as the next one needs it.
SECTIONS = {
    "extend": extending.run,
    "answers": checking.answers,
    "hops": hops.run,
    "suspect": discovering.suspect,
    "check": checking.run,
    "duplicates": discovering.duplicates,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--max-seconds", type=float, help="for each training; default: the service's own choice")
    parser.add_argument("--seed", type=int, default=0, help="picks the new entities, the twins and the wrong facts")
    parser.add_argument("--job-nice", type=int, help="the jobs' priority; 0 suits a busy machine")
    arguments = parse(parser, SECTIONS)
    with service(job_nice=arguments.job_nice) as http:
        bench = Bench(http, arguments.max_seconds, arguments.seed)
        return bench.run(SECTIONS, arguments.sections)


if __name__ == "__main__":
    sys.exit(main())
