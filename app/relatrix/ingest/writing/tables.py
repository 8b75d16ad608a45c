"""A new table as CSV, TSV, JSON Lines, a workbook or Parquet. No text becomes a formula."""

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.escapes import GUARDED
from relatrix.ingest.export import to_json_line
from relatrix.ingest.writing.columns import OutputColumn, join_texts

Columns = Sequence[OutputColumn]  # some rows of a table

FORMATS = ("csv", "tsv", "jsonl", "xlsx", "parquet")
_ROWS_A_CHUNK = 10_000  # their lines are one Arrow array of texts, which holds 2 GB
_JSON_LITERAL = r"^(?:true|false|-?[\d.]+(?:e[-+]?\d+)?)$"


def table_to_bytes(columns: Columns, format_: str, title: str) -> bytes:
    """A table that is in memory, as a file in one of `FORMATS`."""
    starts = range(0, max(len(columns[0]), 1), _ROWS_A_CHUNK)
    chunks = ([column[start : start + _ROWS_A_CHUNK] for column in columns] for start in starts)
    file = io.BytesIO()
    write_table(file, format_, title, [columns] if format_ == "parquet" else chunks)
    return file.getvalue()


def write_table(file: BinaryIO, format_: str, title: str, chunks: Iterable[Columns]) -> None:
    """There is at least one chunk, which may have no rows. Only a workbook shows the `title` and the cells' notes."""
    others = iter(chunks)
    first = next(others)
    chunks = chain([first], others)
    header = [OutputColumn.from_values("", [column.name], pa.string()) for column in first]
    if format_ == "parquet":
        _write_parquet(file, _to_arrow(first).schema, chunks)
    elif format_ == "xlsx":
        _write_workbook(file, title, chain([header], chunks))
    elif format_ == "jsonl":
        _write_lines(file, map(_json_lines, chunks))
    else:
        delimiter = "," if format_ == "csv" else "\t"
        _write_lines(file, (_delimited_lines(chunk, delimiter) for chunk in chain([header], chunks)))


def _write_lines(file: BinaryIO, chunks: Iterable[pa.Array]) -> None:
    for lines in chunks:
        file.write("".join(lines.to_pylist()).encode())


def _delimited_lines(columns: Columns, delimiter: str) -> pa.Array:
    cells = []
    for column in columns:
        texts = _guard_formulas(column).fill_null("")
        needs_quotes = pc.match_substring_regex(texts, f'[{delimiter}"\r\n]')
        if len(columns) == 1:  # an empty line would be no row
            needs_quotes = pc.or_(needs_quotes, pc.equal(texts, ""))
        if needs_quotes.true_count:
            texts = pc.if_else(needs_quotes, join_texts('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
        cells.append(texts)
    return join_texts(pc.binary_join_element_wise(*cells, delimiter), "\r\n")


def _guard_formulas(column: OutputColumn) -> pa.Array:
    """`escapes.guard_formula` for a whole column. A text needs the apostrophe if a reader would take that off again."""
    guarded = join_texts("'", column.texts)
    needs_guard = pc.and_not(pc.match_substring_regex(guarded, GUARDED), column.is_value)
    return pc.if_else(needs_guard, guarded, column.texts)


def _json_lines(columns: Columns) -> pa.Array:
    members = []
    for column in columns:
        literals = pc.if_else(pc.match_substring_regex(column.plain, _JSON_LITERAL), column.plain, None)
        texts = pc.if_else(literals.is_valid(), None, column.texts).to_pylist()
        quoted = pa.array([None if text is None else to_json_line(text) for text in texts], pa.string())
        members.append(join_texts(f"{to_json_line(column.name)}: ", pc.coalesce(literals, quoted, "null")))
    return join_texts("{", pc.binary_join_element_wise(*members, ", "), "}\n")


def _write_parquet(file: BinaryIO, schema: pa.Schema, chunks: Iterable[Columns]) -> None:
    import pyarrow.parquet as pq  # slow to load

    with pq.ParquetWriter(file, schema) as writer:
        for chunk in chunks:
            if len(chunk[0]):
                writer.write_table(_to_arrow(chunk))


def _to_arrow(columns: Columns) -> pa.Table:
    return pa.table([column.array for column in columns], names=[column.name for column in columns])


def _write_workbook(file: BinaryIO, title: str, chunks: Iterable[Columns]) -> None:
    from relatrix.ingest.writing.xlsx.creating import NewRows, NewSheet, write_workbook  # lxml is seldom needed

    def numbered() -> Iterator[NewRows]:
        first_row = 1
        for columns in chunks:
            yield NewRows(first_row + np.arange(len(columns[0])), columns)
            first_row += len(columns[0])

    write_workbook(file, [NewSheet(title, numbered(), starts_with_header=True)])
