"""New tables: the columns of a result, and writing them as CSV, TSV, JSON Lines, a workbook or Parquet."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.file_jobs.sheets import SheetColumn
from relatrix.ingest.tables import headings, numbers
from relatrix.ingest.tables.marks import sheet_title

FORMATS = ("csv", "tsv", "jsonl", "xlsx", "parquet")
_ROWS_A_BATCH = 50_000  # an Arrow array of texts holds 2 GB
_OTHER_LINE_ENDS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # to some readers of JSON Lines
_HAS_UNIT = r"[\pL:]"  # as `345 g` and `0:43:11` have, which a bare number would not say


@dataclass(frozen=True, eq=False)
class OutputColumn:
    name: str
    texts: pa.Array  # what a text format shows. Null is an empty cell.
    plain: pa.Array  # the number, ISO date or truth value behind each text, as text. Null where it is only a text.
    array: pa.Array | pa.ChunkedArray  # the whole column in one type, for Parquet and for frames

    @classmethod
    def from_array(cls, name: str, array: pa.Array) -> "OutputColumn":
        texts = array.cast(pa.string())
        return cls(name, texts, pa.nulls(len(array), pa.string()) if array.type == pa.string() else texts, array)

    @classmethod
    def from_values(cls, name: str, values: Any, value_type: pa.DataType) -> "OutputColumn":
        """None and NaN are empty cells."""
        return cls.from_array(name, pa.array(values, value_type, from_pandas=True))

    def take(self, rows: NDArray[np.int64]) -> "OutputColumn":
        return OutputColumn(self.name, self.texts.take(rows), self.plain.take(rows), self.array.take(rows))

    def renamed(self, name: str) -> "OutputColumn":
        return replace(self, name=name)


def as_saved(column: SheetColumn, *, is_key: bool) -> OutputColumn:
    """Every cell as it was typed. Only what the file held as values, or spelled as programs do, stays a value."""
    cells = column.cells
    is_plain_number = column.spelling.kind == "number" and _all_match(column.spelling.filled(cells), numbers.PLAIN)
    if is_plain_number or column.is_typed:
        return replace(in_plain_form(column, is_key=is_key), texts=cells.texts)
    return OutputColumn.from_array(column.heading, cells.texts)


def in_plain_form(column: SheetColumn, *, is_key: bool) -> OutputColumn:
    """Numbers and dates as programs write them. A stray text among them stays, and so does a number with a unit."""
    cells = column.cells
    spelling = column.spelling
    values = spelling.read(cells)
    if is_key and not column.is_typed:
        is_only_text = True
    elif spelling.kind == "number":
        readable = cells.texts.filter(values.is_valid())
        spelled = readable.filter(pc.invert(pc.match_substring_regex(readable, numbers.PLAIN)))
        is_only_text = bool(pc.any(pc.match_substring_regex(spelled, _HAS_UNIT)).as_py())
    else:
        is_only_text = spelling.kind != "date" and values.type == pa.string()
    if is_only_text:
        return OutputColumn.from_array(column.heading, cells.texts)
    plain = values.cast(pa.string())
    texts = pc.coalesce(plain, cells.texts)
    if values.null_count > spelling.filled(cells).null_count:
        return OutputColumn(column.heading, texts, plain, texts)
    return OutputColumn(column.heading, texts, plain, _as_dates(values) if spelling.kind == "date" else values)


def _as_dates(iso_texts: pa.Array) -> pa.Array:
    """Times with offsets stay texts, since a column of timestamps has only one zone."""
    if _all_match(iso_texts, r"^\d{4}-\d\d-\d\d$"):
        return iso_texts.cast(pa.date32())
    if _all_match(iso_texts, r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?$"):
        return iso_texts.cast(pa.timestamp("us"))
    return iso_texts


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern), min_count=0).as_py())


def write_table(columns: Sequence[OutputColumn], format_: str, title: str) -> bytes:
    """`title` names a workbook's sheet. No text becomes a formula."""
    if format_ == "xlsx":
        return _write_workbook(columns, title)
    if format_ == "parquet":
        import pyarrow.parquet as pq  # slow to load

        target = pa.BufferOutputStream()
        pq.write_table(pa.table({column.name: column.array for column in columns}), target)
        return bytes(target.getvalue())
    lines = []
    if format_ != "jsonl":
        names = [OutputColumn.from_values("", [column.name], pa.string()) for column in columns]
        lines += _delimited_lines(names, format_)
    rows = np.arange(len(columns[0].texts))
    for start in range(0, len(rows), _ROWS_A_BATCH):
        batch = [column.take(rows[start : start + _ROWS_A_BATCH]) for column in columns]
        lines += _json_lines(batch) if format_ == "jsonl" else _delimited_lines(batch, format_)
    return "".join(lines).encode()


def _delimited_lines(columns: Sequence[OutputColumn], format_: str) -> list[str]:
    delimiter = "," if format_ == "csv" else "\t"
    cells = []
    for column in columns:
        texts = column.texts.fill_null("")
        if format_ == "csv":  # an apostrophe keeps a spreadsheet from computing a text. TSV is for programs.
            texts = pc.if_else(_looks_like_formula(column), _join("'", texts), texts)
        needs_quotes = pc.match_substring_regex(texts, f'[{delimiter}"\r\n]')
        if needs_quotes.true_count:
            texts = pc.if_else(needs_quotes, _join('"', pc.replace_substring(texts, '"', '""'), '"'), texts)
        cells.append(texts)
    return list(_join(pc.binary_join_element_wise(*cells, delimiter), "\r\n").to_pylist())


def _looks_like_formula(column: OutputColumn) -> pa.Array:
    starts_so = pc.and_(pc.match_substring_regex(column.texts, f"^{headings.FORMULA}"), column.plain.is_null())
    if starts_so.true_count:
        starts_so = pc.and_not(starts_so, pc.match_substring_regex(column.texts, numbers.PLAIN))
    return starts_so.fill_null(False)


def _json_lines(columns: Sequence[OutputColumn]) -> list[str]:
    members = []
    for column in columns:
        is_literal = pc.match_substring_regex(column.plain, r"^(?:true|false|-?[\d.]+(?:e[-+]?\d+)?)$")
        literals = pc.if_else(is_literal, column.plain, None)
        texts = pc.if_else(literals.is_valid(), None, column.texts).to_pylist()
        quoted = pa.array([text and _to_json(text) for text in texts], pa.string())
        members.append(_join(f"{_to_json(column.name)}: ", pc.coalesce(literals, quoted, "null")))
    return list(_join("{", pc.binary_join_element_wise(*members, ", "), "}\n").to_pylist())


def _to_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).translate(_OTHER_LINE_ENDS)


def _write_workbook(columns: Sequence[OutputColumn], title: str) -> bytes:
    from relatrix.file_jobs.xlsx.creating import NewColumn, NewSheet, create_workbook  # lxml is seldom needed

    under_headings = [
        NewColumn(
            pa.concat_arrays([pa.array([column.name], pa.string()), column.texts]),
            pa.concat_arrays([pa.nulls(1, pa.string()), column.plain]),
        )
        for column in columns
    ]
    rows = np.arange(len(under_headings[0].texts)) + 1
    return create_workbook([NewSheet(sheet_title(title), rows, under_headings, starts_with_header=True)])


def _join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")
