"""Each job on a few hundred rows, beside a script that loads pandas and fits LightGBM. All run as whole processes."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fill import PEER, TASKS, Cost, hide, read_as_text, read_table, require, run_process
from tests.support.calls import REFERENCE_DATA

ROWS = 300
RUNS = 3
MOST_TIMES_THE_PEER = 4


def best_cost(*command: str | Path) -> Cost:
    return min((run_process(*command) for _ in range(RUNS)), key=lambda cost: cost.seconds)


def write_inputs(folder: Path) -> dict[str, list[Path]]:
    """Each job's files. The records are sorted before they are cut, so that many keep their duplicates."""
    records = REFERENCE_DATA / "records"
    tables = {
        "penguins": hide(read_table("penguins"), TASKS["penguins"], seed=0),
        "people": read_as_text(records / "febrl" / "febrl.csv").sort_values("surname").tail(ROWS),
        "acm": read_as_text(records / "dblp-acm" / "acm.csv").sort_values("title").head(ROWS),
        "dblp": read_as_text(records / "dblp-acm" / "dblp.csv").sort_values("title").head(ROWS),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    inputs = {"fill": ["penguins"], "clean": ["penguins"], "dedupe": ["people"], "match": ["acm", "dblp"]}
    return {job: [folder / f"{name}.csv" for name in names] for job, names in inputs.items()}


def main() -> None:
    met = []
    with TemporaryDirectory() as folder:
        inputs = write_inputs(Path(folder))
        output = Path(folder) / "output.csv"
        peer = best_cost(sys.executable, PEER, "lightgbm", *inputs["fill"], output, *TASKS["penguins"].columns)
        print(f"The script takes {peer.seconds:.2f} s, and {peer.processor_seconds:.2f} CPU seconds.")
        for job in sys.argv[1:] or inputs:
            own = best_cost(sys.executable, "-m", "relatrix", job, *inputs[job], "-o", output)
            ratio = own.seconds / peer.seconds
            processor_ratio = own.processor_seconds / peer.processor_seconds
            figure = f"{job} takes {ratio:.2f} times as long, and {processor_ratio:.2f} times the CPU seconds"
            met.append(require(ratio <= MOST_TIMES_THE_PEER, f"{figure}; limit {MOST_TIMES_THE_PEER}"))
    sys.exit(0 if all(met) else "A target was missed.")


if __name__ == "__main__":
    main()
