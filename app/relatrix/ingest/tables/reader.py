"""Reading a file's wide tables, or a database, into entities and facts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import PureWindowsPath

from relatrix.ingest.collector import Collector, Described, name_fault
from relatrix.ingest.problems import bad_option, listed, shown, unreadable
from relatrix.ingest.sources.batches import Table
from relatrix.ingest.sources.upload import Upload
from relatrix.ingest.tables import links
from relatrix.ingest.tables.database import read_database
from relatrix.ingest.tables.entities import EntityTable, check_rows
from relatrix.ingest.tables.header import Header, find_header, require_header
from relatrix.ingest.tables.layout import EDGE_OPTIONS, given
from relatrix.ingest.tables.options import Choices
from relatrix.ingest.tables.roles import read_table
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions, Reading
from relatrix.schemas.names import clean_name

_TYPE_CHARACTERS, _FIRST_ROWS = 200, 100


def read_entities(upload: Upload, sources: Sequence[Table], collector: Collector) -> Reading:
    if wrong := given(collector.options, EDGE_OPTIONS):
        raise bad_option(f"`{wrong[0]}` is for files of facts, and here a row is an entity. Leave it out.")
    if (prefix := collector.options.prefix) and (name_fault(prefix + "1") or clean_name(prefix + "1") != prefix + "1"):
        raise bad_option(f"prefix={shown(prefix)} cannot start a name. Give it trimmed at the start, in Unicode NFC.")
    if upload.format == "sqlite":
        tables = read_database(upload.file, upload.scratch(), collector)
    else:
        tables = read_sheets(upload, sources, collector)
    collector.entities += [_described(table) for table in tables if len(table.spool)]
    for table in tables:
        for rows in islice(table.spool, 1):
            pairs = zip(*(read(rows)[:_FIRST_ROWS].to_pylist() for read in (table.names, table.types)), strict=True)
            collector.first_types |= (first := {name: type_name for name, type_name in pairs if type_name})
            collector.numbered.update(first if table.key is None else ())
    readings = [table.reading() for table in tables]
    columns = [column for reading in readings for column in reading.columns]
    if not any(reading.entities for reading in readings):
        collector.warn("no_rows", "The table has no rows.")
    return Reading(
        format=upload.format,
        layout="table",
        delimiter=sources[0].delimiter if sources else None,
        header=collector.options.header is not False if sources else None,
        sheet=tables[0].sheet if len(tables) == 1 else None,
        available_columns=list(dict.fromkeys(column.name for column in columns)),
        ignored_columns=[column.name for column in columns if column.role == "ignored"],
        entities=sum(reading.entities for reading in readings),
        table=next(iter(readings), None),
        tables=readings,
    )


def read_sheets(upload: Upload, sources: Sequence[Table], collector: Collector) -> list[EntityTable]:
    """Their facts go to the collector."""
    options, found = collector.options, _with_headers(sources, collector)
    choices, scratch, tables = Choices(options), upload.scratch(), []
    for source, header in found:
        where = f" in the sheet {shown(source.name)}" if len(found) > 1 else ""
        with _naming(where):
            require_header(header, options)
            name = _type_name(source, options, alone=len(found) == 1)
            tables.append(read_table(source, header, name, where, choices, scratch, collector))
        tables[-1].sheet = source.name or None
    choices.require_all_found()
    links.keep_apart(tables, collector)
    for table in tables:
        check_rows(table, collector)
    for table in tables:
        links.add_links(table, tables, collector)
    return tables


@contextmanager
def _naming(where: str) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if where:
            refusal.problem.detail = f"{where.strip()[0].upper()}{where.strip()[1:]}: {refusal.problem.detail}"
        raise


def _with_headers(sources: Sequence[Table], collector: Collector) -> list[tuple[Table, Header]]:
    found = [(source, header) for source in sources if (header := find_header(source, collector.options))]
    if not found:
        raise unreadable("the table has no rows.")
    tables = [(source, header) for source, header in found if len(header.cells) > 1 and header.below] or found[:1]
    if notes := [source.name for source, _ in found if all(source is not kept for kept, _ in tables)]:
        collector.warn("other_sheets", f"These hold no table, and were left out: {listed(notes)}. `sheet` reads one.")
    return tables


def _type_name(source: Table, options: ImportOptions, *, alone: bool) -> str:
    """The sheet's name, unless it is the only one and has no name of its own; else the file's."""
    stem = PureWindowsPath((options.filename or "").removesuffix(".gz")).stem
    unnamed = re.fullmatch(r"(Sheet|Tabelle|Feuil|Hoja|Foglio|Blad|Planilha|Лист) ?1?", source.name)
    name = (stem if alone and unnamed else source.name).strip() or source.name.strip() or stem.strip() or "row"
    return clean_name(name[:_TYPE_CHARACTERS].replace("\0", "_").encode(errors="replace").decode())


def _described(table: EntityTable) -> Iterator[Described]:
    kinds = {column.name: column.spelling.kind for column in table.attributes()}
    for rows in table.spool:
        names = table.names(rows).to_numpy(zero_copy_only=False).tolist()
        yield Described(names, table.values(rows), table.labels(rows), table.types(rows), kinds)
