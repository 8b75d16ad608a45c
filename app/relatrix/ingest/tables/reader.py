"""Reading a file's wide tables, or a database, to the point where only storing is left."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.collector import Collector, name_fault
from relatrix.ingest.problems import bad_option, shown
from relatrix.ingest.sources.batches import Table
from relatrix.ingest.sources.upload import Upload
from relatrix.ingest.tables import links
from relatrix.ingest.tables.checks import check_rows
from relatrix.ingest.tables.database import read_database
from relatrix.ingest.tables.entities import EntityTable, JoinTable
from relatrix.ingest.tables.layout import EDGE_OPTIONS, given
from relatrix.ingest.tables.node_types import split_types
from relatrix.ingest.tables.remembered import Recogniser
from relatrix.ingest.tables.sheets import read_sheets
from relatrix.schemas.facts import Fact
from relatrix.schemas.files import ImportOptions, Reading
from relatrix.schemas.limits import PREVIEW_FACTS
from relatrix.schemas.names import clean_name


@dataclass
class FileTables:
    """All the tables of one file."""

    tables: list[EntityTable] = field(default_factory=list)
    join_tables: list[JoinTable] = field(default_factory=list)
    linked_names: Counter[str] = field(default_factory=Counter)  # how often the link columns have each


def read_entities(
    upload: Upload, sources: Sequence[Table], collector: Collector, recogniser: Recogniser
) -> tuple[FileTables, Reading]:
    """The file's tables with their rows checked, and how they were read."""
    _check_options(collector.options)
    if upload.format == "sqlite":
        found = FileTables(*read_database(upload.file, upload.scratch(), collector, recogniser))
    else:
        found = FileTables([table for _, table in read_sheets(sources, upload.scratch(), collector, recogniser)])
        links.keep_apart(found.tables, collector)
        for table in found.tables:
            split_types(table, upload.scratch())
            links.resolve_links(table, found.tables, collector)
    for table in found.tables:
        check_rows(table, collector)
    preview = _count_links(found)

    readings = [table.reading() for table in found.tables]
    columns = [column for reading in readings for column in reading.columns]
    if not any(reading.entities for reading in readings):
        collector.warn("no_rows", "The table has no rows.")
    return found, Reading(
        format=upload.format,
        layout="table",
        delimiter=sources[0].delimiter if sources else None,
        header=collector.options.header is not False if sources else None,
        sheet=readings[0].sheet if len(readings) == 1 else None,
        available_columns=list(dict.fromkeys(column.name for column in columns)),
        ignored_columns=[column.name for column in columns if column.role == "ignored"],
        entities=sum(reading.entities for reading in readings),
        table=next(iter(readings), None),
        tables=readings,
        preview=preview,
    )


def _check_options(options: ImportOptions) -> None:
    if wrong := given(options, EDGE_OPTIONS):
        raise bad_option(f"`{wrong[0]}` is for files of facts, and here a row is an entity. Leave it out.")
    example = f"{options.prefix or ''}1"
    if name_fault(example) or clean_name(example) != example:
        remedy = "Give it trimmed at the start, in Unicode NFC"
        raise bad_option(f"prefix={shown(options.prefix or '')} cannot start a name. {remedy}.")


def _count_links(found: FileTables) -> list[Fact]:
    """Counts each table's facts and the names that they lead to, and gives the first few."""
    preview: list[Fact] = []

    def note(subjects: pa.Array, relation: str, objects: pa.Array) -> None:
        counted = pc.value_counts(objects)
        found.linked_names.update(dict(zip(*(part.to_pylist() for part in counted.flatten()), strict=True)))
        for subject, target in zip(subjects[: PREVIEW_FACTS - len(preview)], objects, strict=False):
            preview.append(Fact(subject=subject.as_py(), relation=relation, object=target.as_py(), holds=True))

    for table in found.tables:
        for column in table.having("link"):
            for rows in table.spool:
                cells = table.links(column, rows)
                table.link_count += len(cells.names) * (1 + table.both_ways)
                note(table.names(rows).take(cells.rows[:PREVIEW_FACTS]), column.name, cells.names)
    for join_table in found.join_tables:
        for subjects, objects in join_table.pairs:
            note(subjects, join_table.relation, objects)
    return preview
