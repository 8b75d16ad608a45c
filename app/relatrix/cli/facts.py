"""Commands about what is stored: graphs, import and export."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from relatrix.cli import options, output
from relatrix.cli.reading import reads_files
from relatrix.cli.running import connected, transfer_bar
from relatrix.client import DEFAULT_URL
from relatrix.schemas.files import ExportFormat, Imported

_STANDARD_STREAM = Path("-")


@reads_files
def import_file(
    graph: options.GraphName,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", exists=True, dir_okay=False, allow_dash=True, help="A file, or - for standard input."
        ),
    ],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how the file is read, and store nothing.")] = False,
    *,
    how: dict[str, Any],
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Store a file's facts. The first import creates the graph."""
    piped = file == _STANDARD_STREAM
    with (
        connected(url, key, as_json) as client,
        transfer_bar("Importing", None if piped else file.stat().st_size or None) as bar,
    ):
        report = client.graph(graph).import_file(
            sys.stdin.buffer if piped else file,
            on_progress=bar,
            dry_run=dry_run,
            **how,
        )
    output.warn(report.warnings)
    if as_json:
        output.print_json(report)
    else:
        _show_import(graph, report)


def _show_import(graph: str, report: Imported) -> None:
    parts = [report.format, report.encoding, report.sheet and f"sheet {report.sheet!r}"]
    parts.append(report.delimiter and f"separated by {report.delimiter!r}")
    parts.append({True: "with a header", False: "with no header", None: None}[report.header])
    parts += [f"{slot} from {column!r}" for slot, column in (report.columns or {}).items()]
    output.say(f"Read as {', '.join(filter(None, parts))}.")
    if report.ignored_columns:
        output.say(f"Not read: {', '.join(map(repr, report.ignored_columns))}.")
    if report.dry_run:
        rows = ((fact.subject, fact.relation, fact.object, fact.holds) for fact in report.preview)
        output.table(("Subject", "Relation", "Object", "Holds"), rows)
    new = output.count(report.added - report.changed, "fact")
    changed = f"{report.changed:,} turned true or false, " if report.changed else ""
    output.say(
        f"{'Would add' if report.dry_run else 'Added'} {new} to {graph} "
        f"({changed}{report.existing:,} already stored or repeated, {report.skipped:,} skipped)."
    )


def export(
    graph: options.GraphName,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", dir_okay=False, allow_dash=True, help="The file to write, or - for standard output."
        ),
    ] = _STANDARD_STREAM,
    format: Annotated[ExportFormat | None, typer.Option(help="By default, the file's ending or else csv.")] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Write every fact to a file or to standard output."""
    if file == _STANDARD_STREAM and as_json and format not in (None, "jsonl"):
        raise typer.BadParameter("With no file, --json means --format jsonl. Leave one of them out.")
    with connected(url, key, as_json) as client:
        if file == _STANDARD_STREAM:
            destination = output.EscapingTerminal() if sys.stdout.isatty() else sys.stdout.buffer
            client.graph(graph).export(destination, format=format or ("jsonl" if as_json else "csv"))
            return
        with transfer_bar("Exporting", None) as bar:
            size = client.graph(graph).export(file, format=format, on_progress=bar)
    output.wrote(file, size, as_json)


def graphs(
    graph: Annotated[str | None, typer.Argument(metavar="GRAPH", help="Only this graph.")] = None,
    auto_extend: Annotated[
        bool | None,
        typer.Option("--auto-extend/--no-auto-extend", help="Extend the model by itself once writes settle."),
    ] = None,
    settle_seconds: Annotated[float | None, typer.Option(help="How long writes must have stopped.")] = None,
    delete: Annotated[bool, typer.Option("--delete", help="Delete the graph, with its facts and models.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Delete without asking.")] = False,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """List the graphs, or show, configure or delete one."""
    configuring = auto_extend is not None or settle_seconds is not None
    if graph is None and (delete or configuring):
        raise typer.BadParameter("Name the graph to change.")
    with connected(url, key, as_json) as client:
        if graph is None:
            found = list(client.graphs())
            rows = [(one.name, one.facts, one.entities, one.relations, one.model_version, one.stale) for one in found]
            output.listing(found, ("Graph", "Facts", "Entities", "Relations", "Model", "Stale"), rows, as_json)
            return
        chosen = client.graph(graph)
        summary = (
            chosen.configure(auto_extend=auto_extend, settle_seconds=settle_seconds)
            if configuring
            else chosen.summary()
        )
        if delete:
            if not yes:
                question = f"Delete {graph}, with its {output.count(summary.facts, 'fact')} and every model?"
                typer.confirm(question, abort=True, err=True)
            chosen.delete()
            output.done(f"Deleted {graph}.", {"deleted": graph}, as_json)
        elif as_json:
            output.print_json(summary)
        else:
            output.record(summary.model_dump())
