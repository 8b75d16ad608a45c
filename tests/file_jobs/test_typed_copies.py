"""Parquet files and frames, in which every column has a type to keep."""

import datetime
import io
from decimal import Decimal
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.file_jobs.editing import days, edited, edited_file

TOKYO = ZoneInfo("Asia/Tokyo")
SIZES = pa.DictionaryArray.from_arrays(pa.array([2, None, 0], pa.int8()), ["small", "medium", "large"], ordered=True)


def column(first, last, arrow_type=None):
    return pa.array([first, None, last], arrow_type)


def minutes(count):
    return datetime.timedelta(minutes=count)


# Each column has a blank in its second row. Then come the learners' value for it, and what it must hold.
COLUMNS = {
    "count": (column(3, 7, pa.int8()), 4.4, 4),
    "real": (pa.array([2.5, float("nan"), 1.1], pa.float32()), 1.52, 1.5),
    "price": (column(Decimal("1.25"), Decimal("2.01")), 2.5, Decimal("2.50")),
    "wide": (column(Decimal("1.25"), Decimal("2.01"), pa.decimal128(38, 30)), 2.5, Decimal("2.5")),
    "widest": (column(Decimal("1.25"), Decimal("2.01"), pa.decimal256(60, 40)), 2.5, Decimal("2.5")),
    "size": (SIZES, "large", "large"),
    "view": (column("x", "y", pa.string_view()), "z", "z"),
    "ok": (column(True, False), "true", True),
    "day": (
        column(datetime.date(2024, 1, 31), datetime.date(2024, 2, 1)),
        days("2024-03-05"),
        datetime.date(2024, 3, 5),
    ),
    "took": (column(minutes(5), minutes(7), pa.duration("ns")), 360.0, minutes(6)),
    "opens": (column(datetime.time(9, 30), datetime.time(8, 15)), "09:15:00", datetime.time(9, 15)),
    "at": (
        column(*(datetime.datetime(2024, 6, 3, 9, minute, tzinfo=TOKYO) for minute in (20, 21))),
        days("2024-06-03T00:50Z"),
        datetime.datetime(2024, 6, 3, 9, 50, tzinfo=TOKYO),
    ),
}
TABLE = pa.table({"id": ["a", "b", "c"]} | {name: cells for name, (cells, _, _) in COLUMNS.items()})
VALUES = {name: value for name, (_, value, _) in COLUMNS.items()}
EXPECTED = {"id": "b"} | {name: held for name, (_, _, held) in COLUMNS.items()}


def test_parquet_keeps_its_schema_and_the_order_of_categories():
    table = TABLE.append_column("tags", pa.array([[1], None, []])).replace_schema_metadata({"owner": "sales"})
    pq.write_table(table, file := io.BytesIO(), compression="zstd")
    copy = pq.ParquetFile(io.BytesIO(edited_file("a.parquet", file.getvalue(), VALUES)))
    before, after = pq.read_table(file), copy.read()
    assert after.schema.equals(before.schema, check_metadata=True)
    assert after.to_pylist() == [before.to_pylist()[0], EXPECTED | {"tags": None}, before.to_pylist()[2]]
    assert after["size"].chunk(0).dictionary.to_pylist() == ["small", "medium", "large"]
    assert copy.metadata.row_group(0).column(0).compression == "ZSTD"


def test_an_arrow_table_keeps_its_types():
    copy = edited(TABLE, VALUES).to_frame()
    assert (copy.schema, copy.to_pylist()[1]) == (TABLE.schema, EXPECTED)


def test_a_polars_frame_keeps_its_types():
    frame = pl.from_arrow(TABLE.drop_columns("widest")).cast({"size": pl.Enum(["small", "medium", "large"])})
    copy = edited(frame, {name: VALUES[name] for name in frame.columns[1:]}).to_frame()
    assert (copy.schema, copy.row(1, named=True)) == (frame.schema, {name: EXPECTED[name] for name in frame.columns})
    assert frame["count"][1] is None


@pytest.mark.parametrize("types", [None, pd.ArrowDtype])
@pytest.mark.parametrize(
    "index",
    [
        pd.Index([7, 7, 3]),
        pd.Index(["x", "y", "z"], name="code"),
        pd.date_range("2024-01-01", periods=3),
        pd.MultiIndex.from_tuples([("n", 1), ("n", 2), ("s", 1)], names=["region", "number"]),
    ],
)
def test_a_pandas_frame_keeps_its_index_and_types(types, index):
    frame = TABLE.drop_columns("view").to_pandas(types_mapper=types).set_axis(index).astype({"count": "Int8"})
    untouched = frame.copy()
    copy = edited(frame, {name: VALUES[name] for name in frame.columns[1:]}).to_frame()
    pd.testing.assert_frame_equal(copy.iloc[[0, 2]], frame.iloc[[0, 2]])
    pd.testing.assert_index_equal(copy.index, index)
    pd.testing.assert_frame_equal(frame, untouched)
    assert copy.iloc[1].to_dict() == {name: EXPECTED[name] for name in frame.columns}


def test_whole_numbers_beyond_a_float_stay_exact():
    table = pa.table({"serial": [2**62 + 1, None, 2**62 + 3], "n": [1, None, 3]})
    assert edited(table, {"n": 2.0}).to_frame().to_pydict() == table.to_pydict() | {"n": [1, 2, 3]}
