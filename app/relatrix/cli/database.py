"""The commands' side of reading and writing SQL databases. SQLAlchemy is imported only when one is used."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from relatrix.cli import output
from relatrix.cli.running import transfer_bar
from relatrix.client import Graph, RelatrixError
from relatrix.schemas.common import Refusal


def copy_database(source: str | Path, schema: str | None, path: Path, on_progress: Callable[[int], object]) -> None:
    """Writes a database's tables to a SQLite file at `path`, ready to be uploaded."""
    from relatrix.ingest.databases import live

    with _as_client_errors():
        live.copy_database(source, path, schema, on_progress)


def export_table(graph: Graph, url: str, table: str, schema: str | None, wanted: dict[str, Any], as_json: bool) -> None:
    """Writes the graph's entities to a table of a database. `wanted` holds the options of `Graph.export`."""
    from relatrix.ingest.databases.export import write_sql_table

    with tempfile.TemporaryDirectory(prefix="relatrix-") as folder, _as_client_errors():
        parquet = Path(folder, "table.parquet")
        with transfer_bar("Exporting", None) as bar:
            graph.export(parquet, on_progress=bar, **wanted)
        written = write_sql_table(parquet, url, table, schema)
    for heading, name in written.renamed.items():
        output.tell(f"The database cannot have a column {heading!r} there, so it is called {name!r}.")
    replacing = ", in place of the earlier export" if written.replaced else ""
    message = f"Wrote {output.count(written.rows, 'row')} to the table {table}{replacing}."
    output.done(message, {"table": table, **written._asdict()}, as_json)


@contextmanager
def _as_client_errors() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise RelatrixError(refusal.problem.code, refusal.problem.detail) from refusal
