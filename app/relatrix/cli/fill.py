"""`relatrix fill`: from a sheet with blanks to a copy without them, with no service to start first."""

import io
import json
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from relatrix.cli import options, output, quality
from relatrix.cli.reading import UNPACKED_BYTES, local_options, reads_tables, refusals_about
from relatrix.cli.running import await_job, reported, transfer_bar, working
from relatrix.client._files import writing
from relatrix.embedded import local

if TYPE_CHECKING:
    from relatrix.ingest.tables.filling.blanks import Predictions

Quality = dict[str, Any]


@reads_tables
def fill(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", exists=True, dir_okay=False, help="A workbook, CSV, TSV or Parquet file.")
    ],
    destination: Annotated[
        Path | None,
        typer.Option("--output", "-o", dir_okay=False, show_default="FILE-filled", help="The copy to write."),
    ] = None,
    only: Annotated[list[str] | None, typer.Option("--only", help="Fill just this column. May be repeated.")] = None,
    max_seconds: Annotated[float | None, typer.Option(help="A limit for the training.")] = None,
    seed: options.Seed = 0,
    *,
    how: dict[str, Any],
    as_json: options.AsJson = False,
) -> None:
    """Write a copy of a sheet with its blanks filled in, and say how far to trust each column. It needs no service."""
    from relatrix.ingest.tables.filling.blanks import blank_count  # the parsers are slow to load
    from relatrix.ingest.tables.filling.sheet import open_sheet

    destination, how = _destination(file, destination), how | {"layout": "table"}
    ending = destination.suffix.lower().removeprefix(".")
    with (
        reported(as_json),
        refusals_about(file),
        file.open("rb") as source,
        open_sheet(source, local_options(file, how), ending, UNPACKED_BYTES) as sheet,
        writing(destination) as target,
    ):
        output.warn(sheet.warnings)
        blanks: Counter[str] = Counter()
        kinds = {}
        for table in sheet.tables:
            for column in table.attributes():
                blanks[column.name] += blank_count(table, column)
                kinds[column.name] = column.spelling.kind
        if unknown := [name for name in only or [] if name not in kinds]:
            raise typer.BadParameter(
                f"No column {unknown[0]!r} has values. Choose from {list(kinds)}.", param_hint="--only"
            )
        wanted = [name for name in only or kinds if blanks[name]]
        targets = [name for name in wanted if kinds[name] != "text"]
        predictions, qualities = _predict(file, how, targets, max_seconds, seed) if targets else ({}, {})
        filled = Counter(one.style.column.name for one in sheet.write(predictions, target))
    columns = [
        {
            "name": name,
            "kind": kinds[name],
            "blank": blanks[name],
            "filled": filled[name],
            "quality": qualities.get(name),
        }
        for name in wanted
    ]
    if as_json:
        output.print_json({"file": str(destination), "filled": filled.total(), "columns": columns})
    else:
        _show(columns, destination)


def _destination(file: Path, given: Path | None) -> Path:
    if given is None:
        ending = {".xls": ".xlsx", ".ods": ".xlsx", ".json": ".jsonl"}.get(file.suffix.lower(), file.suffix)
        given = file.with_name(f"{file.stem}-filled{ending}")
        if given.exists():
            raise typer.BadParameter(f"{given} exists. To replace it, name it with -o.")
    if given.exists() and given.samefile(file):
        raise typer.BadParameter(
            "That is the sheet itself, whose blanks would be lost. Name a new file.", param_hint="-o"
        )
    return given


def _predict(
    file: Path, how: dict[str, Any], targets: list[str], max_seconds: float | None, seed: int
) -> tuple["Predictions", dict[str, Quality]]:
    from relatrix.ingest.tables.export import predictions_in

    with ExitStack() as stack:
        with working("Starting"):
            client = stack.enter_context(local())
        graph = client.graph("sheet")
        with transfer_bar("Reading", file.stat().st_size) as bar:
            graph.import_file(file, on_progress=bar, background=False, **how)
        job = await_job(
            client, graph.train(wait=False, targets=targets, max_seconds=max_seconds, seed=seed), outlives=False
        )
        exported = io.BytesIO()
        with working("Filling"):
            graph.export(exported, format="jsonl", layout="table", fill=True, confidence=True)
    rows = map(json.loads, exported.getvalue().splitlines())
    return predictions_in(rows, targets), (job.result or {})["metrics"]["attributes"]


def _show(columns: list[dict[str, Any]], destination: Path) -> None:
    if columns:
        rows = (
            (one["name"], f"{one['filled']:,} of {one['blank']:,}", *quality.trust(one["kind"], one["quality"]))
            for one in columns
        )
        output.table(("Column", "Filled", *quality.TRUST_HEADINGS), rows)
        output.say("")
    total = sum(one["filled"] for one in columns)
    output.say(
        f"Filled {output.count(total, 'cell')}, and wrote {destination}." + ("" if columns else " It had no blanks.")
    )
    if total and destination.suffix.lower() in (".xlsx", ".xlsm"):
        output.say("They are yellow, and each has a note with its probability or interval.")
