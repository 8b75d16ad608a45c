"""`relatrix clean`: from a sheet with errors to a mended copy, with no rules, no labels and no service."""

from pathlib import Path
from typing import Annotated, Any

import typer

from relatrix.cli import on_files, options
from relatrix.cli.reading import reads_tables


@reads_tables
def clean(
    file: on_files.SheetFile,
    destination: Annotated[Path | None, on_files.output_option("FILE-cleaned")] = None,
    changes: Annotated[Path | None, on_files.part_option("List the changed cells here.", "beside the copy")] = None,
    odd: Annotated[Path | None, on_files.part_option("List the odd cells that were left as they are.")] = None,
    rows_to_check: Annotated[Path | None, on_files.part_option("Write the rows that would teach the most.")] = None,
    examples: Annotated[
        Path | None, typer.Option(metavar="FILE", exists=True, dir_okay=False, help="Some rows, corrected.")
    ] = None,
    only: on_files.Only = None,
    min_probability: Annotated[
        float | None, typer.Option(min=0, max=1, show_default="0.8", help="How likely a repair must be.")
    ] = None,
    max_seconds: on_files.MaxSeconds = None,
    *,
    how: dict[str, Any],
    as_json: options.AsJson = False,
) -> None:
    """Write a copy of a sheet with its errors mended, each with a probability and a reason."""
    parameters = {"only": only, "min_probability": min_probability, "max_seconds": max_seconds}
    outputs = {"table": destination, "changes": changes, "odd": odd, "rows_to_check": rows_to_check}
    report, paths = on_files.run("clean", {"file": file, "examples": examples}, outputs, parameters, how, as_json)
    on_files.show("clean", report, paths, as_json)
