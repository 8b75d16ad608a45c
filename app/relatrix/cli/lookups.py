"""The lookup command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text

from relatrix.cli import options, output
from relatrix.cli.cells import split_pairs
from relatrix.cli.duplicates import show_evidence
from relatrix.cli.reading import reads_records, refusals_about
from relatrix.cli.running import connected
from relatrix.client import DEFAULT_URL, Failure
from relatrix.schemas.common import Batch
from relatrix.schemas.lookups import DEFAULT_LIMIT, DEFAULT_MIN_PROBABILITY, LookedUp

if TYPE_CHECKING:
    from relatrix.file_jobs.sheets import SheetColumn


@reads_records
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
    *,
    how: dict[str, Any],
) -> None:
    """Find which stored entity a row is, if any, and show why."""
    if (file is None) == (not labels and not cells):
        raise typer.BadParameter("Give either --file, or a LABEL or --set.")
    attributes = dict(split_pairs(cells, "--set"))
    rows: list[dict[str, Any]] = [{"label": label, "attributes": attributes} for label in labels or [""]]
    with connected(url, key, as_json) as client:
        if file is not None:
            rows = _read_rows(file, how)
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


def _read_rows(path: Path, how: dict[str, Any]) -> list[dict[str, Any]]:
    """The label is what an import would take for it. The file's own ids are left out."""
    from relatrix.file_jobs.reading import read_source  # the parsers are slow to load
    from relatrix.ingest.tables.headings import is_surrogate

    with refusals_about(path):
        source = read_source(path, how)
        sheet = source.only_sheet
    output.warn(source.warnings)
    columns = {column.name: _to_values(sheet.columns[column.name]) for column in sheet.table.columns}
    label_parts = [columns.pop(name) for name in sheet.label_parts]
    if sheet.table.key in columns and is_surrogate(sheet.table.key):
        del columns[sheet.table.key]
    return [
        {
            "label": " ".join(str(part[row]) for part in label_parts if part[row] is not None) or None,
            "attributes": {name: values[row] for name, values in columns.items()},
        }
        for row in range(len(sheet.table))
    ]


def _to_values(column: "SheetColumn") -> list[Any]:
    """Dates and numbers as this file means them. A measure stays as written, since the graph may have another unit."""
    written = column.spelling.filled(column.cells).to_pylist()
    if column.spelling.kind == "number" and any(column.spelling.number.factors):
        return list(written)
    values = column.spelling.read(column.cells).to_pylist()
    return [text if value is None else value for text, value in zip(written, values, strict=True)]


def _lines(row: dict[str, Any], result: LookedUp | Failure) -> list[tuple[str, str, str | Text]]:
    asked = row["label"] or ", ".join(str(value) for value in row["attributes"].values() if value is not None)
    if isinstance(result, Failure):
        return [(asked, result.error.detail, "")]
    outcomes = [(output.named(one.name, one.label), one.probability) for one in result.answers]
    if not outcomes or result.none_probability > outcomes[0][1]:
        outcomes.insert(0, ("(none)", result.none_probability))
    return [(asked if place == 0 else "", entity, output.probability(p)) for place, (entity, p) in enumerate(outcomes)]
