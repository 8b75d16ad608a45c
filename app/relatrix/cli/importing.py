"""`relatrix import`: a file, standard input or a live database."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from relatrix.cli import database, options, output
from relatrix.cli.reading import reads_any_file
from relatrix.cli.running import connected, job_bar, transfer_bar
from relatrix.client import DEFAULT_URL
from relatrix.schemas import files
from relatrix.schemas.files import Changes, Imported, TableReading
from relatrix.schemas.jobs import Job


@reads_any_file
def import_file(
    graph: options.GraphName,
    source: Annotated[
        str, typer.Argument(metavar="FILE", help="A file, - for standard input, or a database's SQLAlchemy URL.")
    ],
    schema: Annotated[str | None, typer.Option(help="The database's schema, if not its default one.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show how the file is read, and store nothing.")] = False,
    background: Annotated[
        bool | None, typer.Option("--background/--no-background", help="Import by a job. By default, large files are.")
    ] = None,
    *,
    how: dict[str, Any],
    url: options.Url = DEFAULT_URL,
    key: options.Key = None,
    as_json: options.AsJson = False,
) -> None:
    """Store a file of facts, a table or a database. The first import creates the graph."""
    how |= {} if background is None else {"background": background}
    with (
        connected(url, key, as_json) as client,
        _as_file(source, schema) as file,
        job_bar() as show_job,
        ExitStack() as sending,
    ):
        bar = sending.enter_context(transfer_bar("Importing", (file and file.stat().st_size) or None))

        def on_job(job: Job) -> None:
            sending.close()
            show_job(job)

        report = client.graph(graph).import_file(
            file or sys.stdin.buffer, on_progress=bar, on_job=on_job, dry_run=dry_run, **how
        )
    output.warn(report.warnings)
    if as_json:
        output.print_json(report)
    else:
        _show_import(graph, report)


@contextmanager
def _as_file(source: str, schema: str | None) -> Iterator[Path | None]:
    """None stands for standard input."""
    is_url = files.is_url(source)
    if schema and not is_url:
        raise typer.BadParameter("Only a database's URL has a schema.", param_hint="--schema")
    if not is_url and source != "-" and (not Path(source).exists() or Path(source).is_dir()):
        raise typer.BadParameter(f"The file {source!r} does not exist.", param_hint="FILE")
    # A SQLite file that is in use has its latest writes in a second file.
    if not is_url and not Path(f"{Path(source).resolve()}-wal").is_file():
        yield None if source == "-" else Path(source)
        return
    with tempfile.TemporaryDirectory(prefix="relatrix-") as folder:
        with transfer_bar("Reading the database", None) as bar:
            database.copy_database(
                source if is_url else Path(source), schema, copy := Path(folder, "database.sqlite"), bar
            )
        yield copy


def _show_tables(report: Imported) -> None:
    if len(report.tables) > 1 and not report.dry_run:
        rows = ((table.type, table.entities, table.key, table.label, len(table.columns)) for table in report.tables)
        output.table(("Type", "Entities", "Key", "Label", "Columns"), rows)
        return
    for table in report.tables:
        output.table(
            (table.type or "Column", "Role", "Kind"), ((one.name, one.role, one.kind) for one in table.columns)
        )


def _added(table: TableReading) -> int:
    return table.changes.added if table.changes else 0


def _show_changes(changes: Changes, dry_run: bool) -> None:
    counts = f"{changes.added:,} added, {changes.changed:,} changed, {changes.removed:,} removed"
    output.say(f"Rows: {counts}. Cells cleared: {changes.cleared:,}.")
    if changes.absent:
        absent = output.count(changes.absent, "stored row")
        output.say(f"The file lacks {absent}, which only --mode replace removes.")
    if changes.examples and dry_run:
        rows = ((one.change, one.name, one.column, one.before, one.after) for one in changes.examples)
        output.table(("For example", "Row", "Column", "Before", "After"), rows)


def _show_import(graph: str, report: Imported) -> None:
    parts = [report.format, report.encoding, report.sheet and f"sheet {report.sheet!r}"]
    parts.append(report.delimiter and f"separated by {report.delimiter!r}")
    parts.append({True: "with a header", False: "with no header", None: None}[report.header])
    parts += [f"{slot} from {column!r}" for slot, column in (report.columns or {}).items()]
    output.say(f"Read as {', '.join(filter(None, parts))}.")
    if report.ignored_columns:
        output.say(f"Not read: {', '.join(map(repr, report.ignored_columns))}.")
    if report.tables:
        _show_tables(report)
        done = "Would store" if report.dry_run else "Stored"
        output.say(f"{done} {report.entities:,} entit{'y' if report.entities == 1 else 'ies'} in {graph}.")
        if report.changes and any(table.remembered or table.entities > _added(table) for table in report.tables):
            _show_changes(report.changes, report.dry_run)
        if not (report.added or report.existing or report.skipped):
            return
    if report.dry_run and (report.preview or not report.tables):
        rows = ((fact.subject, fact.relation, fact.object, fact.holds) for fact in report.preview)
        output.table(("Subject", "Relation", "Object", "Holds"), rows)
    new = output.count(report.added - report.changed, "fact")
    changed = f"{report.changed:,} turned true or false, " if report.changed else ""
    output.say(
        f"{'Would add' if report.dry_run else 'Added'} {new} to {graph} "
        f"({changed}{report.existing:,} already stored or repeated, {report.skipped:,} skipped)."
    )
