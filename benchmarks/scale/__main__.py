"""Large graphs, over HTTP, each figure as a ratio to a peer or a limit in the same run.

    python -m benchmarks.scale [SECTION ...] [--facts 5000000] [--keep FOLDER]

Each line that has a target ends in "ok" or "MISSED", and the command exits with 1 if any is missed.
"""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scale import answering, biggraph, changes, learning, workers
from benchmarks.scale.bench import Bench
from benchmarks.sections import parse

# Those that write to the large graph come after those that ask it.
SECTIONS = {
    "quality": learning.quality,
    "index": answering.index,
    "replicas": answering.replicas,
    "start": answering.start,
    "write": changes.write,
    "extend": changes.extend,
    "workers": workers.run,
    "biggraph": biggraph.run,
    "largest": learning.largest,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument(
        "--facts", type=int, default=5_000_000, help="in the large graph; `largest` has four times that"
    )
    parser.add_argument("--keep", type=Path, help="a folder for the graphs and models, which a later run reuses")
    arguments = parse(parser, SECTIONS)
    with TemporaryDirectory() as temporary:
        bench = Bench((arguments.keep or Path(temporary)).resolve(), arguments.facts)
        bench.folder.mkdir(parents=True, exist_ok=True)
        return bench.run(SECTIONS, arguments.sections)


if __name__ == "__main__":
    sys.exit(main())
