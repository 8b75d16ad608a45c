"""Writing a wide table as CSV, TSV, JSON Lines, a workbook or Parquet."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from openpyxl.cell import WriteOnlyCell

from relatrix.ingest import headers
from relatrix.ingest.escapes import guard_formula
from relatrix.ingest.problems import shown
from relatrix.ingest.tables import headings, marks
from relatrix.ingest.tables.marks import Prediction
from relatrix.ingest.tables.survey import Cells, Survey
from relatrix.ingest.tables.values import are_flags, infer_kind
from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import AttributeKind, Value
from relatrix.values import arrays

Chunk = Sequence[Sequence[Value | Prediction | None]]  # some rows, column by column

FORMATS = ("csv", "tsv", "jsonl", "xlsx", "parquet")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARACTERS = 1_048_576, 16_384, 32_767


class SpelledValue(str):
    """A number or a date as its column writes it. Its minus sign starts no formula."""


class Field(NamedTuple):
    """A column of an export."""

    heading: str
    type: pa.DataType = pa.string()
    is_date: bool = False


def field_of(name: str, kind: AttributeKind, values: pa.Table, others: list[str]) -> Field:
    """The column of an export for an attribute with these values, which stands among the headings `others`.

    Its heading also says its kind, as in `zip:category`, where an import would otherwise read it in another way.
    """
    forms = set(np.unique(values["form"].to_numpy()).tolist())
    if forms == {arrays.BOOLEAN}:
        return Field(f"{name}:boolean", pa.bool_())
    arrow_type = _arrow_type(values, forms)
    needs_kind = _values_mislead(name, kind, values, arrow_type) or _name_misleads(name, others)
    return Field(f"{name}:{kind}" if needs_kind else name, arrow_type, kind == "date")


def _arrow_type(values: pa.Table, forms: set[int]) -> pa.DataType:
    """A type of number if it holds every value exactly, or else text."""
    has_text = pc.binary_length(values["text"]).to_numpy().any()
    if has_text or not forms or not forms <= {arrays.INTEGER, arrays.REAL}:
        return pa.string()
    return pa.int64() if forms == {arrays.INTEGER} else pa.float64()


def _values_mislead(name: str, kind: AttributeKind, values: pa.Table, arrow_type: pa.DataType) -> bool:
    """Whether an import would take these values for another kind, for blanks or for truth values."""
    texts = arrays.as_text(values).combine_chunks().cast(pa.string())
    survey = Survey()
    survey.add(Cells(np.zeros(len(values), np.int64), texts))
    if infer_kind(name, survey) != kind:
        return True
    if kind not in ("category", "text"):
        return False
    return bool(survey.marker) or (are_flags(survey) and pa.types.is_string(arrow_type))


def _name_misleads(name: str, others: list[str]) -> bool:
    """Whether an import would take this heading for the end of an edge, or for one that says a role."""
    if any(others[end] == name for pair in headers.end_columns(others) for end in pair):
        return True
    return name in headings.EXPORTED or headings.parse(name, exported=True) != headings.Heading(name)


def write_table(file: BinaryIO, format_: str, title: str, fields: Sequence[Field], chunks: Iterable[Chunk]) -> None:
    """Writes the rows in one of `FORMATS`. Only a workbook shows the `title`, and marks predictions."""
    if format_ == "xlsx":
        _write_workbook(file, title, fields, chunks)
    elif format_ == "parquet":
        _write_parquet(file, fields, chunks)
    else:
        text = io.TextIOWrapper(file, "utf-8", newline="")
        if format_ == "jsonl":
            _write_json_lines(text, fields, chunks)
        else:
            _write_delimited(text, format_, fields, chunks)
        text.detach()


def _values(column: Sequence[Value | Prediction | None]) -> list[Value | None]:
    return [cell.value if isinstance(cell, Prediction) else cell for cell in column]


def _text(value: Value | None) -> str | None:
    return None if value is None else json.dumps(value) if isinstance(value, bool) else str(value)


def _write_delimited(text: io.TextIOWrapper, format_: str, fields: Sequence[Field], chunks: Iterable[Chunk]) -> None:
    def cell(value: Value | None) -> str | None:
        if isinstance(value, SpelledValue):
            return value
        if isinstance(value, str):
            return guard_formula(value)
        return _text(value)

    # It quotes a cell that holds any character of the line end, so this one covers both.
    writer = csv.writer(text, delimiter="," if format_ == "csv" else "\t", lineterminator="\r\n")
    writer.writerow([cell(field.heading) for field in fields])
    for chunk in chunks:
        writer.writerows(zip(*(map(cell, _values(column)) for column in chunk), strict=True))


def _write_json_lines(text: io.TextIOWrapper, fields: Sequence[Field], chunks: Iterable[Chunk]) -> None:
    keys = [field.heading for field in fields]
    breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}  # some readers of lines split at these too
    for chunk in chunks:
        for row in zip(*map(_values, chunk), strict=True):
            text.write(json.dumps(dict(zip(keys, row, strict=True)), ensure_ascii=False).translate(breaks) + "\n")


def _write_parquet(file: BinaryIO, fields: Sequence[Field], chunks: Iterable[Chunk]) -> None:
    schema = pa.schema([(field.heading, field.type) for field in fields])
    with pq.ParquetWriter(file, schema) as writer:
        for chunk in chunks:
            columns = [as_array(_values(column), field.type) for field, column in zip(fields, chunk, strict=True)]
            writer.write_batch(pa.record_batch(columns, schema=schema))


def as_array(values: list[Value | None], arrow_type: pa.DataType) -> pa.Array:
    if pa.types.is_string(arrow_type):
        return pa.array(map(_text, values), arrow_type)
    if pa.types.is_integer(arrow_type):  # a prediction may lie between two
        return pa.array([round(value) if isinstance(value, float) else value for value in values], arrow_type)
    return pa.array(values, arrow_type)


def check_sheet(rows: int, columns: int) -> None:
    if rows >= _SHEET_ROWS or columns > _SHEET_COLUMNS:
        detail = f"A sheet holds {_SHEET_ROWS - 1:,} rows of {_SHEET_COLUMNS:,} cells, not {rows:,} of {columns:,}."
        raise Refusal(422, "too_costly", f"{detail} Choose one `type`, or another format.")


def _write_workbook(file: BinaryIO, title: str, fields: Sequence[Field], chunks: Iterable[Chunk]) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(marks.sheet_title(title))
    sheet.freeze_panes = "A2"

    def cell(given: Value | Prediction | None, is_date: bool = False) -> object:
        value = given.value if isinstance(given, Prediction) else given
        if value is None or (value is given and isinstance(value, float)):
            return value
        if isinstance(value, str) and len(value) > _CELL_CHARACTERS:
            detail = f"A cell of a sheet holds {_CELL_CHARACTERS:,} characters, and {shown(value)} has more."
            raise Refusal(422, "too_costly", f"{detail} Choose another format.")
        made = WriteOnlyCell(sheet)
        marks.put(made, value, is_date)
        if isinstance(given, Prediction):
            marks.mark(made, given)
        return made

    try:
        sheet.append([cell(field.heading) for field in fields])
        for chunk in chunks:
            for row in zip(*chunk, strict=True):
                sheet.append([cell(given, field.is_date) for given, field in zip(row, fields, strict=True)])
    finally:
        book.save(file)  # which alone removes openpyxl's temporary file


def with_confidence(field: Field, name: str, kind: AttributeKind) -> list[Field]:
    """The columns that follow an attribute's, to say how sure each filled cell is. An import passes over them."""
    probability, *ends = (f"{name}:{word}" for word in headings.CONFIDENCE)
    if kind == "category":
        return [Field(probability, pa.float64())]
    return [Field(end, pa.string() if field.is_date else pa.float64(), field.is_date) for end in ends]
