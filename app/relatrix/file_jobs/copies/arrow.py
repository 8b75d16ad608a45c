"""Editing Arrow columns and Parquet files, in which every column keeps its type."""

import datetime
import decimal
import numbers
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.file_jobs.edits import Edit
from relatrix.ingest.problems import bad_option, shown

_WIDEST_DECIMAL = decimal.Context(prec=76)  # the digits of Arrow's decimal256
_CODEC_NAMES = {"UNCOMPRESSED": "NONE", "LZ4_RAW": "LZ4"}  # where a file's metadata and the writer differ


def by_place(edits: Sequence[Edit]) -> dict[int, list[Edit]]:
    grouped = defaultdict(list)
    for edit in edits:
        grouped[edit.place].append(edit)
    return grouped


def edit_parquet(content: bytes, table: pa.Table, edits: Sequence[Edit]) -> bytes:
    """`table` is what the file holds. The copy has its schema, metadata, compression and size of row groups."""
    import pyarrow.parquet as pq  # slow to load

    if not edits:
        return content
    metadata = pq.read_metadata(pa.BufferReader(content))
    first_group = metadata.row_group(0)
    codec = first_group.column(0).compression
    table = edit_table(table, edits)
    target = pa.BufferOutputStream()
    with pq.ParquetWriter(target, table.schema, compression=_CODEC_NAMES.get(codec, codec)) as writer:
        writer.write_table(table, row_group_size=first_group.num_rows or None)
        own_keys = {b"ARROW:schema", *(table.schema.metadata or ())}
        if others := {key: value for key, value in (metadata.metadata or {}).items() if key not in own_keys}:
            writer.add_key_value_metadata(others)
    return bytes(target.getvalue())


def edit_table(table: pa.Table, edits: Sequence[Edit]) -> pa.Table:
    for place, column_edits in by_place(edits).items():
        column = edit_column(table.column(place), column_edits)
        field = table.field(place)
        table = table.set_column(place, field.with_nullable(field.nullable or column.null_count > 0), column)
    return table


def edit_column(column: pa.ChunkedArray, edits: Sequence[Edit]) -> pa.Array:
    """An edit's line is its row's number from 1. A dictionary keeps its order and its unused values."""
    old = _without_views(column).combine_chunks()
    is_dictionary = pa.types.is_dictionary(old.type)
    value_type = old.type.value_type if is_dictionary else old.type
    made = [edit for edit in edits if not edit.repeats_example]
    example = _example(old, made[0].example_line if made else None)
    new = pa.array([_arrow_value(edit, example, value_type) for edit in made], value_type)

    # Each row is taken from the old column, or from the new values after its end.
    sources = np.arange(len(old))
    sources[[edit.line - 1 for edit in made]] = len(old) + np.arange(len(made))
    for edit in edits:
        if edit.repeats_example and edit.example_line:
            sources[edit.line - 1] = edit.example_line - 1
    if not is_dictionary:
        return pa.concat_arrays([old, new]).take(sources).cast(column.type)
    dictionary = pc.unique(pa.concat_arrays([old.dictionary, new.drop_null()]))
    indices = pc.index_in(pa.concat_arrays([old.dictionary_decode(), new]).take(sources), dictionary)
    edited = pa.DictionaryArray.from_arrays(indices.cast(old.type.index_type), dictionary, ordered=old.type.ordered)
    return edited.cast(column.type)


def take(column: pa.ChunkedArray, rows: NDArray[np.int64]) -> pa.ChunkedArray:
    return _without_views(column).take(rows).cast(column.type)


def _without_views(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow cannot take rows from its view types."""
    kind = column.type
    if pa.types.is_dictionary(kind) and kind.value_type == pa.string_view():
        return column.cast(pa.dictionary(kind.index_type, pa.large_string(), kind.ordered))
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return next((column.cast(target) for view, target in plain.items() if kind == view), column)


def _example(column: pa.Array, line: int | None) -> Any:
    if line is None:
        return None
    cell = column.slice(line - 1, 1)
    if pa.types.is_timestamp(cell.type):  # Python's own times have no nanoseconds
        cell = cell.cast(pa.timestamp("us", cell.type.tz), safe=False)
    return cell[0].as_py()


def _arrow_value(edit: Edit, example: Any, value_type: pa.DataType) -> pa.Scalar:
    value = value_like(example, edit)
    with must_fit(edit):
        if isinstance(value, decimal.Decimal):
            value = value.quantize(decimal.Decimal(1).scaleb(-value_type.scale), context=_WIDEST_DECIMAL)
        return pa.scalar(value, value_type)


def value_like(example: Any, edit: Edit) -> Any:
    """The edit's value as a Python object of the example's type."""
    if edit.text is None or example is None or isinstance(example, str):
        return edit.text
    value: Any = edit.text if edit.value is None else edit.value
    with must_fit(edit):
        if isinstance(example, bool | np.bool_):
            return {"true": True, "false": False}[edit.text.lower()]
        if isinstance(example, datetime.datetime):
            return value.replace(tzinfo=value.tzinfo or datetime.UTC) if example.tzinfo else value.replace(tzinfo=None)
        if isinstance(example, datetime.date):
            return value.date()
        if isinstance(example, datetime.timedelta):
            return value if isinstance(value, datetime.timedelta) else datetime.timedelta(seconds=value)
        if isinstance(example, datetime.time):
            is_since_midnight = isinstance(value, datetime.timedelta)
            return (datetime.datetime.min + value).time() if is_since_midnight else datetime.time.fromisoformat(value)
        if isinstance(example, decimal.Decimal):
            return decimal.Decimal(str(value))
        return round(decimal.Decimal(value)) if isinstance(example, numbers.Integral) else float(value)


@contextmanager
def must_fit(edit: Edit) -> Iterator[None]:
    """A corrected example may hold anything, and a typed column may not."""
    try:
        yield
    except (ValueError, TypeError, KeyError, AttributeError, ArithmeticError):
        detail = f"The type of the column {shown(edit.column)} cannot hold {shown(str(edit.text))}"
        raise bad_option(f"{detail}, which row {edit.line} should have. Load the column as text.") from None
