"""`relatrix match` and `relatrix dedupe`: from sheets to their duplicates, with no service to start first."""

from pathlib import Path
from typing import Annotated, Any

import typer

from relatrix.cli import on_files, options
from relatrix.cli.reading import reads_records
from relatrix.cli.startup import keep_arrow_from_loading_pandas

MinProbability = Annotated[float, typer.Option(min=0, max=1, help="How likely two rows must be one thing.")]
Reasons = Annotated[Path | None, on_files.part_option("List the pairs of rows here, each with its reason.")]


@reads_records
def match(
    left: Annotated[Path, typer.Argument(metavar="LEFT", exists=True, dir_okay=False, help=on_files.SHEET_HELP)],
    right: Annotated[Path, typer.Argument(metavar="RIGHT", exists=True, dir_okay=False, help="Another.")],
    destination: Annotated[Path | None, on_files.output_option("LEFT-matches.csv")] = None,
    changes: Reasons = None,
    many: Annotated[bool, typer.Option("--many", help="LEFT may list a thing many times.")] = False,
    min_probability: MinProbability = 0.5,
    *,
    how: dict[str, Any],
    as_json: options.AsJson = False,
) -> None:
    """Write the rows of two sheets that are one thing, side by side."""
    parameters = {"many": many, "min_probability": min_probability}
    outputs = {"table": destination, "changes": changes}
    keep_arrow_from_loading_pandas()
    report, paths = on_files.run("match", {"left": left, "right": right}, outputs, parameters, how, as_json)
    on_files.show("match", report, paths, as_json)


@reads_records
def dedupe(
    file: on_files.SheetFile,
    destination: Annotated[Path | None, on_files.output_option("FILE-clusters.csv")] = None,
    merged: Annotated[Path | None, on_files.part_option("Also write one row for each thing.")] = None,
    changes: Reasons = None,
    min_probability: MinProbability = 0.5,
    *,
    how: dict[str, Any],
    as_json: options.AsJson = False,
) -> None:
    """Write a copy of a sheet in which the rows that are one thing share a cluster number."""
    outputs = {"table": destination, "merged": merged, "changes": changes}
    keep_arrow_from_loading_pandas()
    report, paths = on_files.run("dedupe", {"file": file}, outputs, {"min_probability": min_probability}, how, as_json)
    on_files.show("dedupe", report, paths, as_json)
