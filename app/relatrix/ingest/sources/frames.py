"""pandas and Polars frames and Arrow tables as sources. Neither pandas nor Polars is ever imported here."""

import csv
import io
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.sources.arrow_cells import BATCH_ROWS, simplify, to_batch
from relatrix.ingest.sources.batches import Batch, Table
from relatrix.schemas.common import Refusal

# Below these, a float of each width holds every integer.
_EXACT_INTEGERS = {pa.float16(): 2**11, pa.float32(): 2**24, pa.float64(): 2**53}


class FrameColumn(NamedTuple):
    """One column of a frame, whichever library that came from."""

    name: str
    cells: pa.Array | list[Any]  # a list where no one Arrow type holds them all
    is_category: bool = False
    is_index: bool = False

    def array(self) -> pa.Array:
        """The cells in one Arrow type, which is text if they are of several."""
        if not isinstance(self.cells, list):
            return self.cells
        return pa.array([None if cell is None else str(_as_name(cell)) for cell in self.cells], pa.string())

    def values(self) -> list[Any]:
        """As JSON has them. Integers that gaps have turned into floats are integers again."""
        cells = self.cells
        if isinstance(cells, list):
            return cells
        if pa.types.is_floating(cells.type):
            doubles = cells.cast(pa.string()).cast(pa.float64())  # by their digits, so that 0.1 stays 0.1
            are_exact = (pc.max(pc.abs(doubles)).as_py() or 0) < _EXACT_INTEGERS[cells.type]
            were_integers = cells.null_count and are_exact and doubles.equals(pc.floor(doubles))
            cells = doubles.cast(pa.int64()) if were_integers else doubles
        return [_to_json(value) for value in cells.to_pylist()]

    def names(self) -> list[Any]:
        """As ``values``, where 7.0 is the name 7, whether or not the column has gaps."""
        self.require_every_digit()
        return [_as_name(value) for value in self.values()]

    def require_every_digit(self) -> None:
        """Refuses floats that are too large to be the ids that they once were."""
        if isinstance(self.cells, list):
            limit = _EXACT_INTEGERS[pa.float64()]
            largest = max((abs(cell) for cell in self.cells if isinstance(cell, float)), default=0)
        elif pa.types.is_floating(self.cells.type):
            limit = _EXACT_INTEGERS[self.cells.type]
            largest = pc.max(pc.abs(self.cells.cast(pa.float64()))).as_py() or 0
        else:
            return
        if largest >= limit:
            cause = f"The column {self.name!r} holds names as floats, and {largest:g} is too large to have kept"
            raise _invalid(f"{cause} its last digits. Load that column as text or as nullable integers.")


def is_frame(source: object) -> bool:
    """Whether this is a pandas, Polars or Arrow table."""
    return _is_of(source, "pandas") or _is_of(source, "polars") or isinstance(source, pa.Table | pa.RecordBatch)


def frame_columns(frame: Any) -> list[FrameColumn]:
    """A pandas index comes first, unless it is just unnamed row numbers."""
    if _is_of(frame, "pandas"):
        columns = list(_pandas_columns(frame))
    else:
        table = _polars_to_arrow(frame) if _is_of(frame, "polars") else pa.table(frame)
        columns = [
            FrameColumn(field.name, _simplify(cells.combine_chunks(), field), pa.types.is_dictionary(field.type))
            for field, cells in zip(table.schema, table.columns, strict=True)
        ]
    name_counts = Counter(column.name for column in columns)
    if repeated := [name for name, count in name_counts.items() if count > 1]:
        raise _invalid(f"The frame has two columns called {repeated[0]!r}. Rename one.")
    return columns


def frame_table(frame: Any) -> Table:
    """The frame, or the list that `frame_columns` made of it, as a source whose lines are row numbers from 1."""
    columns = frame if isinstance(frame, list) else frame_columns(frame)
    arrays = [column.array() for column in columns]

    def read() -> Iterator[Batch]:
        for start in range(0, len(arrays[0]) if arrays else 0, BATCH_ROWS):
            yield to_batch([array[start : start + BATCH_ROWS] for array in arrays], start + 1)

    return Table(read, keys=[column.name for column in columns], has_only_records=True)


def frame_options(columns: list[FrameColumn], given: dict[str, Any]) -> dict[str, Any]:
    """The options given for a table's import, with what the frame's types and index say added."""
    options = {"missing": ""} | given  # a frame has its own nulls, so "NA" is a text
    arrays = {column.name: column.array() for column in columns}
    index = [column.name for column in columns if column.is_index]
    if len(index) == 1 and pc.count_distinct(arrays[index[0]]).as_py() == len(arrays[index[0]]):
        options.setdefault("key", index[0])
    links = [link.partition(":")[0].strip() for link in (given.get("links") or "").split(",")]
    for column in columns:
        if column.name in ("id", options.get("key"), *links) or column.name.casefold().endswith("_id"):
            column.require_every_digit()
    # Where other columns are numbers, digits were kept as text on purpose.
    is_typed = not all(_is_text(array) or pa.types.is_null(array.type) for array in arrays.values())
    categories = [one.name for one in columns if one.is_category or (is_typed and _are_digits(arrays[one.name]))]
    if categories:
        kinds = io.StringIO()
        csv.writer(kinds).writerow(f"{name}:category" for name in categories)
        options["kinds"] = f"{kinds.getvalue().strip()},{given.get('kinds') or ''}"
    return options


def _is_of(frame: object, library: str) -> bool:
    return isinstance(frame, getattr(sys.modules.get(library), "DataFrame", ()))


def _polars_to_arrow(frame: Any) -> pa.Table:
    """Arrow has no integers of 128 bits and no Python objects, so those columns go over in other types."""
    polars = sys.modules["polars"]
    replacements = []
    for series in frame.iter_columns():
        if str(series.dtype) in ("Int128", "UInt128"):
            narrow = series.cast(polars.Int64, strict=False)
            replacements.append(narrow if narrow.null_count() == series.null_count() else series.cast(polars.String))
        elif series.dtype == polars.Object:
            texts = [None if value is None else str(value) for value in series]
            replacements.append(polars.Series(series.name, texts, polars.String))
    return frame.with_columns(replacements).to_arrow()


def _pandas_columns(frame: Any) -> Iterator[FrameColumn]:
    if frame.columns.nlevels > 1:
        raise _invalid("The frame has several rows of column names. Give each column one name.")
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        is_row_number = name is None and index.dtype.kind in "iu"
        is_also_column = name is not None and name in frame.columns
        if len(index) and not is_row_number and not is_also_column:
            yield _pandas_column("index" if name is None else name, index.to_series())._replace(is_index=True)
    for name, series in frame.items():
        yield _pandas_column(name, series)._replace(is_index=name in frame.index.names)


def _pandas_column(name: object, series: Any) -> FrameColumn:
    is_category = series.dtype.name == "category"
    if is_category:
        series = series.astype(object)
    # Arrow would take the year 2020 among dates for a moment of 1970, and has no text for an interval.
    if not _is_mixed(series) and not series.dtype.name.startswith("interval"):
        with suppress(pa.ArrowException, OverflowError, TypeError):
            cells = pa.array(series, from_pandas=True)
            if isinstance(cells, pa.ChunkedArray):
                cells = cells.combine_chunks()
            return FrameColumn(str(name), _simplify(cells), is_category)
    values = [None if is_blank else _to_json(value) for value, is_blank in zip(series, series.isna(), strict=True)]
    return FrameColumn(str(name), values, is_category)


def _is_mixed(series: Any) -> bool:
    """Whether a pandas column holds objects of several types. Numbers of all types count as one."""
    if series.dtype != object:
        return False
    types = set(map(type, series.dropna()))
    return len({Real if one is not bool and issubclass(one, Real) else one for one in types}) > 1


def _simplify(cells: pa.Array, field: pa.Field | None = None) -> pa.Array:
    """As `simplify`, and times that are all midnight are days."""
    cells = simplify(cells, field.metadata if field else None)
    if pa.types.is_timestamp(cells.type) and cells.type.tz is None:
        days = cells.cast(pa.date32())
        return days if cells.equals(days.cast(cells.type)) else cells
    return cells


def _to_json(value: Any) -> Any:
    if hasattr(value, "tolist"):  # numpy's scalars and arrays
        value = value.tolist()
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return value if value is None or isinstance(value, str | int | float | bytes | list | tuple | dict) else str(value)


def _as_name(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_text(cells: pa.Array) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def _are_digits(cells: pa.Array) -> bool:
    return _is_text(cells) and pc.all(pc.ascii_is_decimal(cells)).as_py() is True


def _invalid(detail: str) -> Refusal:
    return Refusal(422, "invalid_request", detail)
