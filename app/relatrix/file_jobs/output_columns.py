"""A sheet's columns as those of a new table: as they were typed, or in plain form."""

from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.file_jobs.sheets import SheetColumn
from relatrix.ingest.tables import numbers
from relatrix.ingest.writing.columns import OutputColumn

_HAS_UNIT = r"[\pL:]"  # as `345 g` and `0:43:11` have, which a bare number would not say


def as_saved(column: SheetColumn, *, is_key: bool) -> OutputColumn:
    """Every cell as it was typed. Only what the file held as values, or spelled as programs do, stays a value."""
    cells = column.cells
    is_plain_number = column.spelling.kind == "number" and _all_match(column.spelling.filled(cells), numbers.PLAIN)
    if is_plain_number or column.is_typed:
        return replace(in_plain_form(column, is_key=is_key), texts=cells.texts)
    return _as_texts(column)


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
        return _as_texts(column)
    plain = values.cast(pa.string())
    texts = pc.coalesce(plain, cells.texts)
    if values.null_count > spelling.filled(cells).null_count:
        array = texts
    else:
        array = _as_dates(values) if spelling.kind == "date" else values
    return OutputColumn(column.heading, texts, plain, array, plain.is_valid())


def _as_dates(iso_texts: pa.Array) -> pa.Array:
    """Times with offsets stay texts, since a column of timestamps has only one zone."""
    if _all_match(iso_texts, r"^\d{4}-\d\d-\d\d$"):
        return iso_texts.cast(pa.date32())
    if _all_match(iso_texts, r"^\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,6})?)?)?$"):
        return iso_texts.cast(pa.timestamp("us"))
    return iso_texts


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern), min_count=0).as_py())


def _as_texts(column: SheetColumn) -> OutputColumn:
    output = OutputColumn.from_array(column.heading, column.cells.texts)
    if column.spelling.kind != "number":
        return output
    return replace(output, is_value=column.spelling.read(column.cells).is_valid())
