"""A graph's entities as a wide table: its headings, and its values as the writers take them."""

import datetime
import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest import headers
from relatrix.ingest.tables import headings
from relatrix.ingest.tables.marks import Prediction, write_note
from relatrix.ingest.tables.survey import Cells, Survey
from relatrix.ingest.tables.values import are_flags, infer_kind
from relatrix.ingest.writing import tables
from relatrix.ingest.writing.columns import OutputColumn
from relatrix.ingest.writing.xlsx.creating import check_size
from relatrix.schemas.entities import AttributeKind, Value
from relatrix.values import arrays

Chunk = Sequence[Sequence[Value | Prediction | None]]  # some rows, column by column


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


def check_sheet(rows: int, columns: int) -> None:
    """Refuses, before any work, a table that does not fit a workbook's sheet under its header."""
    check_size(1 + rows, columns)


def write_table(file: BinaryIO, format_: str, title: str, fields: Sequence[Field], chunks: Iterable[Chunk]) -> None:
    """Writes the rows in one of `writing.tables.FORMATS`. Only a workbook shows the `title`, and marks predictions."""
    no_rows: Chunk = [[] for _ in fields]  # so that an empty table has its header
    columns = (
        [_to_output(field, cells, format_) for field, cells in zip(fields, chunk, strict=True)]
        for chunk in chain([no_rows], chunks)
    )
    tables.write_table(file, format_, title, columns)


def _to_output(field: Field, cells: Sequence[Value | Prediction | None], format_: str) -> OutputColumn:
    values = [cell.value if isinstance(cell, Prediction) else cell for cell in cells]
    texts = pa.array([_text(value) for value in values], pa.string())
    is_plain = [not isinstance(value, str) or (field.is_date and _is_iso_date(value)) for value in values]
    plain = pc.if_else(pa.array(is_plain, pa.bool_()), texts, None)
    is_value = pa.array([type(value) is not str for value in values], pa.bool_())  # a SpelledValue is one
    array = _to_array(values, field.type) if format_ == "parquet" and field.type != pa.string() else texts
    notes = None
    if format_ == "xlsx":
        written = [
            write_note(cell.probability, cell.interval) if isinstance(cell, Prediction) else None for cell in cells
        ]
        notes = pa.array(written, pa.string())
    return OutputColumn(field.heading, texts, plain, array, is_value, notes)


def _text(value: Value | None) -> str | None:
    if value is None:
        return None
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _is_iso_date(text: str) -> bool:
    """False for a stray text, and for a date that would read back as another text."""
    try:
        moment = datetime.datetime.fromisoformat(text)
    except ValueError:
        return False
    return text == (moment.date() if moment.time() == datetime.time() else moment).isoformat()


def _to_array(values: list[Value | None], arrow_type: pa.DataType) -> pa.Array:
    if pa.types.is_integer(arrow_type):  # a prediction may lie between two
        values = [round(value) if isinstance(value, float) else value for value in values]
    return pa.array(values, arrow_type)


def with_confidence(field: Field, name: str, kind: AttributeKind) -> list[Field]:
    """The columns that follow an attribute's, to say how sure each filled cell is. An import passes over them."""
    probability, *ends = (f"{name}:{word}" for word in headings.CONFIDENCE)
    if kind == "category":
        return [Field(probability, pa.float64())]
    return [Field(end, pa.string() if field.is_date else pa.float64(), field.is_date) for end in ends]
