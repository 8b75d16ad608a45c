"""Reading a user's file into the tables that the learners take, with every row kept and in order."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option, listed, shown, unreadable
from relatrix.ingest.sources.batches import Table as SourceTable
from relatrix.ingest.sources.tables import tables as tables_in
from relatrix.ingest.sources.upload import TABULAR, Upload, open_upload
from relatrix.ingest.tables import roles
from relatrix.ingest.tables.entities import EntityTable
from relatrix.ingest.tables.header import require_header
from relatrix.ingest.tables.options import Choices
from relatrix.ingest.tables.reader import _type_name, _with_headers
from relatrix.ingest.tables.survey import Cells
from relatrix.ingest.tables.values import Spelling, text_kind
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions
from relatrix.values import arrays, kinds
from relatrix_models.data.database import Database
from relatrix_models.data.table import Column, Table

UNPACKED_BYTES = 2**32  # a limit only against files made to unpack without end


@dataclass(frozen=True, eq=False)
class Sheet:
    """One table of a file."""

    table: Table
    lines: NDArray[np.int64]  # each row's line in the file, from 1


def read_table(path: str | os.PathLike[str], **options: Any) -> Table:
    """The one table of a file. `options` are those of an import, such as `sheet` or `key`."""
    tables = read_database(path, **options).tables
    if len(tables) > 1:
        names = listed([table.name for table in tables])
        raise bad_option(f"The file has several tables: {names}. Choose one with sheet=NAME.")
    return tables[0]


def read_database(path: str | os.PathLike[str], **options: Any) -> Database:
    """A table for each sheet of a file."""
    while True:
        try:
            with open_sheets(Path(path), options) as sheets:
                return Database(tuple(sheet.table for sheet in sheets))
        except Refusal as refusal:
            mixed = re.search(r"pass kinds=(.*):text\.$", refusal.problem.detail)
            if mixed is None:
                raise
            options["kinds"] = f"{options.get('kinds') or ''},{mixed[1]}:category"


@contextmanager
def open_sheets(path: Path, given: dict[str, Any]) -> Iterator[list[Sheet]]:
    options = ImportOptions.model_validate({"filename": path.name, "layout": "table", **given})
    with (
        path.open("rb") as file,
        Collector(options) as collector,
        open_upload(file, collector, UNPACKED_BYTES) as upload,
    ):
        if upload.format not in TABULAR:
            raise unreadable(f"the file is {upload.format} and no sheet.", code="unsupported_format")
        yield _read_sheets(upload, tables_in(upload, collector), collector)


def _read_sheets(upload: Upload, sources: list[SourceTable], collector: Collector) -> list[Sheet]:
    found = _with_headers(sources, collector)
    choices = Choices(collector.options)
    sheets = []
    for source, header in found:
        where = f" in the sheet {shown(source.name)}" if len(found) > 1 else ""
        require_header(header, collector.options)
        name = _type_name(source, collector.options, alone=len(found) == 1)
        sheets.append(_to_sheet(roles.read_table(source, header, name, where, choices, upload.scratch(), collector)))
    choices.require_all_found()
    return sheets


def _to_sheet(read: EntityTable) -> Sheet:
    batches = list(read.spool)
    nothing = Cells(np.empty(0, np.int64), pa.array([], pa.string()))
    columns = []
    for column in read.columns:
        if column.role == "ignored":
            continue
        cells = reduce(Cells.followed_by, (rows.cells(column.place) for rows in batches), nothing)
        survey = read.spool.surveys[column.place]
        spelling = column.spelling
        if column.role == "key" and survey.plain and survey.filled:
            spelling = Spelling("number")
        elif column.role in ("link", "type"):
            spelling = Spelling(text_kind(survey), blanks=spelling.blanks)
        columns.append(_to_column(column.name, spelling, cells))
    key = None if read.key is None else read.columns[read.key].name
    label = read.columns[read.label[-1]].name if read.label else None
    lines = np.concatenate([nothing.lines, *(rows.lines for rows in batches)])
    return Sheet(Table(read.type, tuple(columns), key=key, label=label), lines)


def _to_column(name: str, spelling: Spelling, cells: Cells) -> Column:
    values = spelling.read(cells)
    if spelling.kind in ("number", "date"):
        return Column(name, spelling.kind, kinds.measures(arrays.encode(values), spelling.kind), written=cells.texts)
    texts = pc.if_else(values.is_valid(), cells.texts, None)
    coded = Column.from_texts(name, texts, spelling.kind)
    return Column(name, spelling.kind, coded.values, coded.levels, cells.texts)
