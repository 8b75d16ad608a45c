"""Commands about what is stored: graphs and export."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from relatrix.cli import database, options, output
from relatrix.cli.running import connected, transfer_bar
from relatrix.client import DEFAULT_URL
from relatrix.schemas.files import ExportFormat, Layout, is_url

_STANDARD_OUTPUT = "-"


def export(
    graph: options.GraphName,
    destination: Annotated[
        str,
        typer.Argument(metavar="FILE", help="A file, - for standard output, or a database's SQLAlchemy URL."),
    ] = _STANDARD_OUTPUT,
    format: Annotated[ExportFormat | None, typer.Option(help="By default, the file's ending or else csv.")] = None,
    entities: Annotated[bool, typer.Option("--entities", help="Labels, types and attributes too, in jsonl.")] = False,
    layout: Annotated[Layout | None, typer.Option(help="Whether a row is a fact or an entity.")] = None,
    type: Annotated[str | None, typer.Option(help="A table of just these entities.")] = None,
    fill: Annotated[bool, typer.Option("--fill", help="A table with its blank cells predicted.")] = False,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Add probabilities and intervals as columns.")
    ] = False,
    as_imported: Annotated[
        bool, typer.Option("--as-imported", help="With --type: the table's own headings, order and spellings.")
    ] = False,
    table: Annotated[str | None, typer.Option(help="The table to write, in the database that the URL names.")] = None,
    schema: Annotated[str | None, typer.Option(help="The database's schema, if not its default one.")] = None,
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Write every fact, or a table of entities, to a file, to standard output or to a database."""
    wanted: dict[str, Any] = {
        "entities": entities,
        "layout": layout,
        "type": type,
        "fill": fill,
        "confidence": confidence,
        "as_imported": as_imported,
    }
    if is_url(destination):
        if table is None:
            raise typer.BadParameter("Name the table to write in the database.", param_hint="--table")
        if format or entities or layout == "edges":
            raise typer.BadParameter("A database gets a row for each entity. Leave out --format, --entities, --layout.")
        with connected(url, key, as_json) as client:
            database.export_table(client.graph(graph), destination, table, schema, wanted, as_json)
        return
    if table is not None or schema is not None:
        raise typer.BadParameter("--table and --schema go with a database's URL, such as sqlite:///shop.db.")

    if destination == _STANDARD_OUTPUT:
        format = _choose_stream_format(format, entities, as_json)
        with connected(url, key, as_json) as client:
            stream = output.EscapingTerminal() if sys.stdout.isatty() else sys.stdout.buffer
            client.graph(graph).export(stream, format=format, **wanted)
        return
    file = Path(destination)
    if file.is_dir():
        raise typer.BadParameter(f"{destination!r} is a directory.", param_hint="FILE")
    with connected(url, key, as_json) as client, transfer_bar("Exporting", None) as bar:
        size = client.graph(graph).export(file, format=format, on_progress=bar, **wanted)
    output.wrote(file, size, as_json)


def _choose_stream_format(format: ExportFormat | None, entities: bool, as_json: bool) -> ExportFormat:
    if as_json and format not in (None, "jsonl"):
        raise typer.BadParameter("With no file, --json means --format jsonl. Leave one of them out.")
    if format in ("xlsx", "parquet") and sys.stdout.isatty():
        raise typer.BadParameter(f"A terminal cannot show {format}. Name a file.")
    return format or ("jsonl" if as_json or entities else "csv")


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
