"""`relatrix fill`: from a sheet with blanks to a copy without them, with no service to start first."""

from pathlib import Path
from typing import Annotated, Any

import typer

from relatrix.cli import on_files, options, output, quality
from relatrix.cli.reading import reads_tables
from relatrix.cli.startup import keep_arrow_from_loading_pandas
from relatrix.schemas.file_jobs import FilledColumn


@reads_tables
def fill(
    file: on_files.SheetFile,
    destination: Annotated[Path | None, on_files.output_option("FILE-filled")] = None,
    changes: Annotated[Path | None, on_files.part_option("List the filled cells here.", "beside the copy")] = None,
    only: on_files.Only = None,
    min_probability: Annotated[float, typer.Option(min=0, max=1, help="How likely a category must be.")] = 0.5,
    fill_all: Annotated[bool, typer.Option("--all", help="Also fill what would be left alone.")] = False,
    max_seconds: on_files.MaxSeconds = None,
    seed: options.Seed = 0,
    *,
    how: dict[str, Any],
    as_json: options.AsJson = False,
) -> None:
    """Write a copy of a sheet with its blanks filled in, and say how far to trust each column."""
    parameters = {
        "only": only,
        "min_probability": min_probability,
        "all": fill_all,
        "max_seconds": max_seconds,
        "seed": seed,
    }
    outputs = {"table": destination, "changes": changes}
    keep_arrow_from_loading_pandas()
    report, paths = on_files.run("fill", {"file": file}, outputs, parameters, how, as_json)
    if report.columns and not as_json:
        output.table(("Column", "Filled", *quality.TRUST_HEADINGS), map(_describe, report.columns))
        output.say("")
    on_files.show("fill", report, paths, as_json)


def _describe(column: FilledColumn) -> tuple[str, ...]:
    name = f"{column.sheet}: {column.name}" if column.sheet else column.name
    score, baseline, verdict = quality.trust(column.kind, column.quality) if column.quality else ("", "", "")
    remarks = [f"{column.exact:,} by a rule of the table" if column.exact else "", verdict]
    return name, f"{column.filled:,} of {column.blank:,}", score, baseline, "; ".join(filter(None, remarks))
