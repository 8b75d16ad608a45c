"""Reading the table on each sheet of a file. A file that is no workbook has one sheet."""

import re
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import BinaryIO

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import listed, shown, unreadable
from relatrix.ingest.sources.batches import Table
from relatrix.ingest.tables.entities import EntityTable
from relatrix.ingest.tables.header import Header, find_header, holds_table, require_header
from relatrix.ingest.tables.options import Choices
from relatrix.ingest.tables.remembered import Recogniser
from relatrix.ingest.tables.roles import read_table
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.names import clean_name

_TYPE_CHARACTERS = 200
_DEFAULT_SHEET_NAME = re.compile(r"(Sheet|Tabelle|Feuil|Hoja|Foglio|Blad|Planilha|Лист) ?1?")


def read_sheets(
    sources: Sequence[Table],
    scratch: BinaryIO,
    collector: Collector,
    recogniser: Recogniser | None = None,
    *,
    skips_ambiguous: bool = False,
) -> list[tuple[Table, EntityTable]]:
    """Each sheet that holds a table, and that table with its roles and spellings. No row is checked or left out yet.

    The rows are spooled in `scratch`. With `skips_ambiguous`, a sheet that raises a question is left out with a
    warning, as long as another can be read.
    """
    options = collector.options
    found = _with_headers(sources, collector)
    choices = Choices(options)
    names = [_type_name(source, options, alone=len(found) == 1) for source, _ in found]
    if recogniser and len(found) > 1:
        recogniser.reserved = set(names)
    tables = []
    refusals = []
    for (source, header), name in zip(found, names, strict=True):
        where = f" in the sheet {shown(source.name)}" if len(found) > 1 else ""
        try:
            require_header(header, options)
            tables.append((source, read_table(source, header, name, where, choices, scratch, collector, recogniser)))
        except Refusal as refusal:
            if where:
                refusal.problem.detail = f"In the sheet {shown(source.name)}: {refusal.problem.detail}"
            if not (skips_ambiguous and refusal.problem.code == "ambiguous_file"):
                raise
            refusals.append(refusal)
            collector.warn(f"sheet_unread {source.name}", f"A sheet was left alone. {refusal.problem.detail}")
    if not tables:
        raise refusals[0]
    choices.require_all_found()
    return tables


def _with_headers(sources: Sequence[Table], collector: Collector) -> list[tuple[Table, Header]]:
    found = [(source, header) for source in sources if (header := find_header(source, collector.options))]
    if not found:
        raise unreadable("the table has no rows.")
    tables = [(source, header) for source, header in found if holds_table(header)] or found[:1]
    if notes := [source.name for source, _ in found if all(source is not kept for kept, _ in tables)]:
        collector.warn("other_sheets", f"These hold no table, and were left out: {listed(notes)}. `sheet` reads one.")
    return tables


def _type_name(source: Table, options: ImportOptions, *, alone: bool) -> str:
    """The sheet's name, unless it is the only one and has no name of its own; else the file's."""
    stem = PureWindowsPath((options.filename or "").removesuffix(".gz")).stem.strip()
    sheet = source.name.strip()
    is_unnamed = alone and _DEFAULT_SHEET_NAME.fullmatch(source.name)
    name = (stem if is_unnamed else sheet) or sheet or stem or "row"
    return clean_name(name[:_TYPE_CHARACTERS].replace("\0", "_").encode(errors="replace").decode())
