"""A SQLite file as the learners' `Database`, read as an import would read it."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.collector import Collector
from relatrix.ingest.tables.database import read_database
from relatrix.ingest.tables.entities import Column as ReadColumn
from relatrix.ingest.tables.entities import EntityTable, JoinTable
from relatrix.values import kinds
from relatrix_models.data import NO_ROW, Column, Database, ForeignKey, Table

ROW_NUMBER = "(row)"  # the key of a table that has none
_LABEL = "(label)"
_EXACT_INTEGER = r"^(?:0|[1-9]\d{0,14})$"


def read_sqlite(file: BinaryIO, collector: Collector) -> Database:
    """Columns and links have the names that a graph would give them, such as `Invoice.Total`."""
    with tempfile.TemporaryFile() as scratch:
        tables, join_tables = read_database(file, scratch, collector)
        prefixes = {column.prefix for table in tables for column in table.having("link")}
        referred_to = [table for table in tables if join_tables or f"{table.type}/" in prefixes]
        names = {table.type: _joined([table.names(rows) for rows in table.spool]) for table in referred_to}
        converted = [_to_table(table, names) for table in tables]
    return Database((*converted, *(_join_table(table, names) for table in join_tables)))


def _to_table(table: EntityTable, names: dict[str, pa.Array]) -> Table:
    """`names` has the full names by which links refer to rows, by table."""
    key = _key_column(table)
    columns = [key, *(_to_column(table, column) for column in table.having("attribute"))]
    foreign_keys = [
        _foreign_key(column.name, _joined([rows.cells(column.place).texts for rows in table.spool]), names)
        for column in table.having("link")
    ]
    converted = Table(table.type, tuple(columns), key=key.name, foreign_keys=tuple(filter(None, foreign_keys)))
    return with_label(converted, [table.columns[place].name for place in table.label])


def with_label(table: Table, parts: Sequence[str]) -> Table:
    """Labelled by these columns. Several, such as a first and a last name, are joined into a further column."""
    if len(parts) < 2:
        return replace(table, label=parts[0] if parts else None)
    texts = [table[name].texts for name in parts]
    labels = pc.coalesce(pc.binary_join_element_wise(*texts, " "), *texts)
    return replace(table, columns=(*table.columns, Column.from_texts(_LABEL, labels, "text")), label=_LABEL)


def _key_column(table: EntityTable) -> Column:
    if table.key is None:
        return Column.from_numbers(ROW_NUMBER, table.row_numbers())
    name = table.columns[table.key].name
    texts = _joined([rows.cells(table.key).texts for rows in table.spool])
    if pc.all(pc.match_substring_regex(texts, _EXACT_INTEGER)).as_py():  # numbers are far quicker than sorted texts
        return Column(name, "number", texts.cast(pa.float64()).to_numpy(zero_copy_only=False), written=texts)
    return Column.from_texts(name, texts, "text")


def _to_column(table: EntityTable, column: ReadColumn) -> Column:
    kind = column.spelling.kind
    if kind in ("number", "date"):
        parts = [kinds.measures(table.values(column, rows), kind) for rows in table.spool]
        return Column.from_numbers(column.name, np.concatenate([np.empty(0), *parts]), kind)
    texts = [column.spelling.read(rows.cells(column.place)).cast(pa.string()) for rows in table.spool]
    return Column.from_texts(column.name, _joined(texts), kind)


def _join_table(table: JoinTable, names: dict[str, pa.Array]) -> Table:
    ends = [_joined([pair[side] for pair in table.pairs]) for side in (0, 1)]
    keys = [_foreign_key(f"{table.relation}.{side}", targets, names) for side, targets in enumerate(ends, 1)]
    rows = Column.from_numbers(ROW_NUMBER, np.arange(1, len(ends[0]) + 1))
    return Table(table.relation, (rows,), key=ROW_NUMBER, foreign_keys=tuple(filter(None, keys)))


def _foreign_key(name: str, targets: pa.Array, names: dict[str, pa.Array]) -> ForeignKey | None:
    """None if no row refers to any."""
    for target, row_names in names.items():
        if pc.starts_with(targets, f"{target}/").true_count:
            rows = pc.index_in(targets, row_names, skip_nulls=True)
            if rows.null_count < len(rows):
                return ForeignKey(name, target, rows.fill_null(NO_ROW).to_numpy().astype(np.int64))
    return None


def _joined(texts: list[pa.Array]) -> pa.Array:
    return pa.chunked_array(texts, pa.string()).combine_chunks()
