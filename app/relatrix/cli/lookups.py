"""The lookup command."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.text import Text

from relatrix.cli import options, output
from relatrix.cli.cells import split_pairs
from relatrix.cli.duplicates import show_evidence
from relatrix.cli.reading import refusals_about
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL, Failure
from relatrix.schemas.common import Batch
from relatrix.schemas.lookups import DEFAULT_LIMIT, DEFAULT_MIN_PROBABILITY, LookedUp


def lookup(
    graph: options.GraphName,
    labels: Annotated[list[str] | None, typer.Argument(metavar="[LABEL]...", help="What each row is called.")] = None,
    cells: Annotated[
        list[str] | None, typer.Option("--set", metavar="ATTRIBUTE=VALUE", help="A cell of each row. Repeatable.")
    ] = None,
    file: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="In place of LABEL: a table of rows to look up.")
    ] = None,
    type: Annotated[str | None, typer.Option(help="Only entities of this type.")] = None,
    limit: Annotated[int, typer.Option("--limit", "-n", help="How many answers for each row.")] = DEFAULT_LIMIT,
    min_probability: Annotated[float, typer.Option(help="Of an answer.")] = DEFAULT_MIN_PROBABILITY,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Find which stored entity a row is, if any, and show why."""
    if (file is None) == (not labels and not cells):
        raise typer.BadParameter("Give either --file, or a LABEL or --set.")
    attributes = dict(split_pairs(cells, "--set"))
    rows: list[dict[str, Any]] = [{"label": label, "attributes": attributes} for label in labels or [""]]
    if file is not None:
        rows = _read_rows(file)
    with connected(url, key, as_json) as client:
        results = client.graph(graph).lookup(rows, type=type, limit=limit, min_probability=min_probability)
    warnings = {one.detail: one for result in results if isinstance(result, LookedUp) for one in result.warnings}
    output.warn(warnings.values())
    if as_json:
        output.print_json(Batch[LookedUp](results=list(results)))
        return
    lines = (line for row, result in zip(rows, results, strict=True) for line in _lines(row, result))
    output.table(("Asked", "Entity", "Probability"), lines)
    if len(results) == 1 and isinstance(results[0], LookedUp) and results[0].answers:
        output.say("")
        show_evidence(results[0].answers[0].evidence, "Asked", "Stored")


def _read_rows(path: Path) -> list[dict[str, Any]]:
    """The label is the column that an import would take for it."""
    from relatrix.file_jobs.reading import read_table  # the parsers are slow to load

    with refusals_about(path):
        table = read_table(path)
    plain = {column.name: replace(column, written=None).texts.to_pylist() for column in table.columns}
    labels = plain.pop(table.label) if table.label else [None] * len(table)
    if table.key and (table.label or len(plain) > 1):
        plain.pop(table.key, None)
    return [
        {"label": label, "attributes": {name: cells[row] for name, cells in plain.items()}}
        for row, label in enumerate(labels)
    ]


def _lines(row: dict[str, Any], result: LookedUp | Failure) -> list[tuple[str, str, str | Text]]:
    asked = row["label"] or ", ".join(filter(None, row["attributes"].values()))
    if isinstance(result, Failure):
        return [(asked, result.error.detail, "")]
    outcomes = [(output.named(one.name, one.label), one.probability) for one in result.answers]
    if not outcomes or result.none_probability > outcomes[0][1]:
        outcomes.insert(0, ("(none)", result.none_probability))
    return [(asked if place == 0 else "", entity, output.probability(p)) for place, (entity, p) in enumerate(outcomes)]
