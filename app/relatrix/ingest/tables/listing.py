"""A user's table with every row a record of its own, even where keys repeat, and with its cells as they were saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, BinaryIO, Self

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option, listed, unreadable
from relatrix.ingest.sources.tables import tables as tables_in
from relatrix.ingest.sources.upload import TABULAR, open_upload
from relatrix.ingest.tables.entities import Column, EntityTable
from relatrix.ingest.tables.export import Field
from relatrix.ingest.tables.options import NONE
from relatrix.ingest.tables.reader import read_sheets
from relatrix.schemas.common import Notice
from relatrix.schemas.entities import AttributeKind, Value
from relatrix.schemas.files import ImportOptions


@dataclass(frozen=True)
class Listing:
    fields: list[Field]
    cells: list[list[Value | None]]  # column by column
    key: int | None  # the column of ids, which say nothing of a match
    lines: list[int]
    labels: list[str | None]
    attributes: dict[str, list[Value | None]]
    kinds: dict[str, AttributeKind]
    warnings: list[Notice]


class _Spelt(float):
    """A number that as text is still `19.90`, and not `19.9`."""

    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = text
        return number

    def __str__(self) -> str:
        return self._text


def read_listing(file: BinaryIO, options: ImportOptions, max_bytes: int) -> Listing:
    with _table(file, options.model_copy(update={"on_error": "skip"}), max_bytes) as (table, _):
        key = table.key
    file.seek(0)
    with _table(file, options.model_copy(update={"key": NONE}), max_bytes) as (table, warnings):
        compared = [column for column in table.attributes() if column.place != key]
        lines, labels = [], []
        cells: list[list[Value | None]] = [[] for _ in table.columns]
        attributes: dict[str, list[Value | None]] = {column.name: [] for column in compared}
        for rows in table.spool:
            lines += rows.lines.tolist()
            labels += table.labels(rows).to_pylist()
            for column in table.columns:
                cells[column.place] += rows.cells(column.place).texts.to_pylist()
            for column in compared:
                attributes[column.name] += column.spelling.read(rows.cells(column.place)).to_pylist()
        fields = []
        for column in table.columns:
            field, cells[column.place] = _as_saved(column, cells[column.place], attributes.get(column.name))
            fields.append(field)
        kinds = {column.name: column.spelling.kind for column in compared}
        return Listing(fields, cells, key, lines, labels, attributes, kinds, warnings)


def _as_saved(column: Column, texts: list[Any], values: list[Any] | None) -> tuple[Field, list[Value | None]]:
    """Plain numbers stay numbers, so that a sheet can add them up and a minus sign is no formula. The rest is text."""
    is_plain = column.spelling.kind == "number" and column.spelling.plain
    if values is not None and is_plain and texts.count(None) == values.count(None):
        spelt = zip(values, texts, strict=True)
        numbers: list[Value | None] = [
            value if text is None or str(value) == text else _Spelt(text) for value, text in spelt
        ]
        return Field(column.name, column.spelling.type), numbers
    return Field(column.name), texts


@contextmanager
def _table(file: BinaryIO, options: ImportOptions, max_bytes: int) -> Iterator[tuple[EntityTable, list[Notice]]]:
    with Collector(options) as collector, open_upload(file, collector, max_bytes) as upload:
        if upload.format not in TABULAR:
            remedy = "Import it, and discover duplicates"
            raise unreadable(f"the file is {upload.format} and no sheet. {remedy}.", code="unsupported_format")
        tables = read_sheets(upload, tables_in(upload, collector), collector)
        collector.finish()
        if len(tables) > 1:
            sheets = listed([table.sheet or "" for table in tables])
            raise bad_option(f"The file has several tables: {sheets}. Choose one with sheet=NAME.")
        yield tables[0], collector.warnings()
