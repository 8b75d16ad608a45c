"""Reading pandas and Polars frames and Arrow tables. Neither pandas nor Polars is ever imported here."""

import csv
import io
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from relatrix.client._errors import invalid
from relatrix.ingest import headers
from relatrix.schemas.questions import Query

_EXACT = {pa.float16(): 2**11, pa.float32(): 2**24, pa.float64(): 2**53}  # below which a float holds every integer
_UNITS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_FACT = ("subject", "relation", "object")
_TRUTHS = ("holds", "same")


class Column(NamedTuple):
    name: str
    cells: pa.Array | list[Any]  # a list where no one Arrow type holds them all
    is_category: bool = False
    is_index: bool = False

    def values(self) -> list[Any]:
        """As JSON has them. Integers that gaps have turned into floats are integers again."""
        cells = self.cells
        if isinstance(cells, list):
            return cells
        if pa.types.is_floating(cells.type):
            numbers = cells.cast(pa.string()).cast(pa.float64())  # by their digits, so that 0.1 stays 0.1
            largest = pc.max(pc.abs(numbers)).as_py() or 0
            whole = cells.null_count and largest < _EXACT[cells.type] and numbers.equals(pc.floor(numbers))
            cells = numbers.cast(pa.int64()) if whole else numbers
        return [_plain(value) for value in cells.to_pylist()]

    def names(self) -> list[Any]:
        """As ``values``, where 7.0 is the name 7, whether or not the column has gaps."""
        self.require_every_digit()
        return [int(one) if isinstance(one, float) and one.is_integer() else one for one in self.values()]

    def has_numbers(self) -> bool:
        return any(isinstance(one, int | float) for one in self.values())

    def require_every_digit(self) -> None:
        if isinstance(self.cells, list):
            limit, largest = 2**53, max((abs(one) for one in self.cells if isinstance(one, float)), default=0)
        elif pa.types.is_floating(self.cells.type):
            limit, largest = _EXACT[self.cells.type], pc.max(pc.abs(self.cells.cast(pa.float64()))).as_py() or 0
        else:
            return
        if largest >= limit:
            detail = f"The column {self.name!r} holds names as floats, and {largest:g} is too large to have kept"
            raise invalid(f"{detail} its last digits. Load that column as text or as nullable integers.")


def columns(frame: Any) -> list[Column]:
    """A pandas index comes first, unless it is just unnamed row numbers."""
    if isinstance(frame, getattr(sys.modules.get("pandas"), "DataFrame", ())):
        found = list(_of_pandas(frame))
    else:
        table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        found = [
            Column(name, _cleaned(cells.combine_chunks()), pa.types.is_dictionary(cells.type))
            for name, cells in zip(table.column_names, table.columns, strict=True)
        ]
    if twice := [name for name, count in Counter(column.name for column in found).items() if count > 1]:
        raise invalid(f"The frame has two columns called {twice[0]!r}. Rename one.")
    return found


def _of_pandas(frame: Any) -> Iterator[Column]:
    if frame.columns.nlevels > 1:
        raise invalid("The frame has several rows of column names. Give each column one name.")
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if len(index) and (index.dtype.kind not in "iu" if name is None else name not in frame.columns):
            yield _of_series("index" if name is None else name, index.to_series())._replace(is_index=True)
    for name, series in frame.items():
        yield _of_series(name, series)._replace(is_index=name in frame.index.names)


def _of_series(name: object, series: Any) -> Column:
    if is_category := series.dtype.name == "category":
        series = series.astype(object)
    with suppress(pa.ArrowException, OverflowError, TypeError):
        cells = pa.array(series, from_pandas=True)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        # Arrow has periods as bare numbers, and would take the year 2020 among dates for a moment of 1970.
        if not isinstance(cells.type, pa.BaseExtensionType) and not _is_mixed(series):
            return Column(str(name), _cleaned(cells), is_category)
    cells = [None if blank else _plain(value) for value, blank in zip(series, series.isna(), strict=True)]
    return Column(str(name), cells, is_category)


def _is_mixed(series: Any) -> bool:
    kinds = set(map(type, series.dropna())) if series.dtype == object else ()
    return len({Real if kind is not bool and issubclass(kind, Real) else kind for kind in kinds}) > 1


def _cleaned(cells: pa.Array) -> pa.Array:
    """NaN is null, a span of time is its seconds, and times that are all midnight are days."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_floating(cells.type):
        return pc.if_else(pc.is_nan(cells), None, cells)
    if pa.types.is_duration(cells.type):
        return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), _UNITS_A_SECOND[cells.type.unit])
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
        if cells.type.tz is None and cells.equals(cells.cast(pa.date32()).cast(cells.type)):
            return cells.cast(pa.date32())
    return cells


def _plain(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == int(value) else float(value)
    return value if value is None or isinstance(value, str | int | float | bytes | list | tuple | dict) else str(value)


def records(frame: Any, needed: Sequence[str], optional: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each row's fields. They are the columns of those names or, where the frame has just so many, its columns."""
    found = columns(frame)
    named = {column.name: column for column in found}
    if not named.keys() >= set(needed):
        # Of an index and one column, either could be the names.
        has_index = len(found) == len(needed) or len(needed) == 1
        named = _by_place([column for column in found if has_index or not column.is_index], needed)
    return _rows({name: _field(name, named[name]) for name in (*needed, *optional) if name in named})


def _by_place(found: list[Column], needed: Sequence[str]) -> dict[str, Column]:
    names = [column.name for column in found]
    are_facts = tuple(needed) == _FACT
    if are_facts and len(found) == 3 and len(ends := headers.end_columns(names)) == 1:  # such as source, target, type
        (subject, target), relation = ends[0], found[3 - sum(ends[0])]
        if headers.names_relation(relation.name) or not relation.has_numbers():  # a weight is no relation
            return dict(zip(needed, (found[subject], relation, found[target]), strict=True))
    elif len(found) == len(needed):
        fields = (*needed, *_TRUTHS)
        misplaced = any(name in fields and name != field for name, field in zip(names, needed, strict=True))
        if not misplaced and not (are_facts and any(map(headers.names_relation, names[::2]))):
            return dict(zip(needed, found, strict=True))
    raise invalid(
        f"Expected a frame with the columns {list(needed)}, but it has {names!r:.300}. Rename or select them."
    )


def _field(name: str, column: Column) -> list[Any]:
    values = column.names()
    return [bool(one) if one in (0, 1) else one for one in values] if name in _TRUTHS else values


def queries(frame: Any) -> Iterator[dict[str, Any]]:
    """A blank cell is a part that is left out."""
    found = [one for one in columns(frame) if not one.is_index or one.name in _FACT]
    if not (given := {one.name: one.names() for one in found if one.name in Query.model_fields}):
        names = [one.name for one in found]
        raise invalid(f"Expected a frame with two of the columns {list(_FACT)}, but it has {names!r:.300}.")
    return ({name: value for name, value in row.items() if value is not None} for row in _rows(given))


def entities(frame: Any) -> Iterator[dict[str, Any]]:
    """Every column but the name, label and type is an attribute."""
    named = {column.name: column for column in columns(frame)}
    if named.keys() == {"name", "facts", "label", "type"}:  # as the client lists them
        del named["facts"]
    if "name" not in named:
        if len(index := [name for name, column in named.items() if column.is_index]) != 1:
            raise invalid("Expected a frame with a column `name`, or the names as its index. Or use import_file.")
        named["name"] = named.pop(index[0])
    own: dict[str, list[Any]] = {name: named.pop(name).names() for name in ("name", "label", "type") if name in named}
    if named.keys() == {"attributes"} and any(isinstance(one, dict) for one in named["attributes"].values()):
        own["attributes"] = [cells or {} for cells in named["attributes"].values()]
    elif named:
        own["attributes"] = list(_rows({name: column.values() for name, column in named.items()}))
    return _rows(own)


def _rows(fields: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True))


def as_file(frame: Any, options: dict[str, Any]) -> tuple[io.BytesIO, dict[str, Any]]:
    """Parquet, and the import's options with what the frame's types and index say added."""
    found = columns(frame)
    table = pa.table({column.name: _one_type(column.cells) for column in found})
    pq.write_table(table, file := io.BytesIO())
    file.seek(0)
    given = {name: value for name, value in options.items() if value is not None}
    options = {"missing": ""} | given | {"format": "parquet"}  # a frame has its own nulls, so "NA" is a text
    are_facts = given.keys() & {"columns", "relation"} or _name_a_fact(table.column_names)
    if (
        options.setdefault("layout", "edges" if are_facts and not given.keys() & {"key", "type"} else "table")
        == "edges"
    ):
        return file, options
    index = [column.name for column in found if column.is_index]
    if len(index) == 1 and pc.count_distinct(table[index[0]]).as_py() == len(table):
        options.setdefault("key", index[0])
    naming = {"id", options.get("key"), *(link.partition(":")[0].strip() for link in given.get("links", "").split(","))}
    for column in found:
        if column.name in naming or column.name.casefold().endswith("_id"):
            column.require_every_digit()
    is_typed = not all(_is_text(cells) or pa.types.is_null(cells.type) for cells in table.columns)
    categories = [one.name for one in found if one.is_category or (is_typed and _are_digits(table[one.name]))]
    if categories:
        csv.writer(kinds := io.StringIO()).writerow(f"{name}:category" for name in categories)
        options["kinds"] = f"{kinds.getvalue().strip()},{given.get('kinds', '')}"
    return file, options


def _name_a_fact(names: list[str]) -> bool:
    """Beside further columns, a `type` may as well be that of a record with a start and an end."""
    relations = {headers.key(name) for name in names if headers.names_relation(name)}
    return bool(headers.end_columns(names) and (relations if len(names) == 3 else relations - headers.VAGUE_RELATIONS))


def _one_type(cells: pa.Array | list[Any]) -> pa.Array:
    if not isinstance(cells, list):
        return cells
    whole = (int(one) if isinstance(one, float) and one.is_integer() else one for one in cells)
    return pa.array([None if one is None else str(one) for one in whole], pa.string())


def _is_text(cells: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type))


def _are_digits(cells: pa.ChunkedArray) -> bool:
    """Where other columns are numbers, digits were kept as text on purpose."""
    return _is_text(cells) and pc.all(pc.ascii_is_decimal(cells)).as_py() is True
