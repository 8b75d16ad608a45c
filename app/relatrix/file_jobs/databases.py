"""Tables that refer to each other, from a SQL database, a workbook, or several files or frames."""

import io
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from relatrix.file_jobs.inferred_links import with_inferred_links
from relatrix.file_jobs.reading import FileContent, import_options, read_source
from relatrix.file_jobs.sheets import FRAME, Sheet, Source
from relatrix.file_jobs.sqlite_tables import read_sqlite, with_label
from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option
from relatrix.ingest.sources.upload import open_upload
from relatrix.schemas.files import is_url
from relatrix_models.data import Database


@dataclass(frozen=True, eq=False, kw_only=True)
class RelatedTables(Source):
    database: Database
    origins: dict[str, tuple[Source, Sheet]] = field(default_factory=dict)  # by table, unless it is a SQL database's

    def with_lone_table_called(self, name: str) -> Self:
        [table] = self.database.tables
        keys = tuple(replace(key, target=name) for key in table.foreign_keys)
        renamed = replace(table, name=name, foreign_keys=keys)
        return replace(self, database=Database((renamed,)), origins={name: self.origins[table.name]})


def read_related(given: Any, options: Mapping[str, Any]) -> RelatedTables:
    """`given` is a database's URL, anything that `read_source` takes, or such things by their tables' names.

    `options` are those of an import and, for a URL, its `schema`.
    """
    schema = options.get("schema")
    options = {name: value for name, value in options.items() if name != "schema"}
    if is_url(given):
        return _read_database(FileContent("database.sqlite", _copy_database(given, schema)), options)
    if schema is not None:
        raise bad_option("Only a database's URL has a schema. Leave out `schema`.")
    if isinstance(given, Mapping):
        return _read_several(given, options)
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        has_log = Path(f"{path.resolve()}-wal").is_file()  # SQLite keeps its latest rows there
        content = _copy_database(path, None) if has_log else path.read_bytes()
        return replace(read_related(FileContent(path.name, content), options), path=path)
    if isinstance(given, FileContent) and _is_sqlite(given, options):
        return _read_database(given, options)
    source = read_source(given, options)
    return _relate(source, {sheet.table.name: (source, sheet) for sheet in source.sheets})


def _copy_database(source: str | Path, schema: str | None) -> bytes:
    from relatrix.ingest.databases import live  # SQLAlchemy is slow to load

    with tempfile.TemporaryDirectory(prefix="relatrix-") as folder:
        copy = Path(folder, "database.sqlite")
        live.copy_database(source, copy, schema)
        return copy.read_bytes()


def _is_sqlite(file: FileContent, options: Mapping[str, Any]) -> bool:
    if not file.content:
        return False
    with (
        Collector(import_options(file.printable_name, options)) as collector,
        open_upload(io.BytesIO(file.content), collector, file.max_bytes) as upload,
    ):
        return upload.format == "sqlite"


def _read_database(file: FileContent, options: Mapping[str, Any]) -> RelatedTables:
    with (
        Collector(import_options(file.printable_name, options)) as collector,
        open_upload(io.BytesIO(file.content), collector, file.max_bytes) as upload,
    ):
        database = read_sqlite(upload.file, collector)
        collector.finish()
        warnings = collector.warnings()
    if not any(table.foreign_keys for table in database.tables):
        database = with_inferred_links(database)
    return RelatedTables(file.printable_name, "sqlite", [], warnings, database=database)


def _read_several(given: Mapping[Any, Any], options: Mapping[str, Any]) -> RelatedTables:
    if not given:
        raise bad_option("There are no tables. Give each under its name.")
    sources = {str(name): read_source(table, {**options, "type": str(name)}) for name, table in given.items()}
    warnings = [
        warning.model_copy(update={"detail": f"{name}: {warning.detail}"})
        for name, source in sources.items()
        for warning in source.warnings
    ]
    frame = next((source.frame for source in sources.values() if source.frame is not None), None)
    whole = Source("The tables", FRAME, [], warnings, frame=frame)
    return _relate(whole, {name: (source, source.only_sheet) for name, source in sources.items()})


def _relate(whole: Source, origins: dict[str, tuple[Source, Sheet]]) -> RelatedTables:
    tables = [with_label(replace(sheet.table, name=name), sheet.label_parts) for name, (_, sheet) in origins.items()]
    database = with_inferred_links(Database(tuple(tables)))
    return RelatedTables(
        whole.name, whole.format, [], whole.warnings, frame=whole.frame, database=database, origins=origins
    )
