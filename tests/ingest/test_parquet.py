import datetime
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("column", "names"),
    [
        (pa.array(["007", "7"]).dictionary_encode(), ["007", "7"]),
        ([7, 2**62], ["7", str(2**62)]),
        ([123456789012.0, 0.25], ["123456789012", "0.25"]),
        (pa.array([7, 0.5], pa.float32()).cast(pa.float16()), ["7", "0.5"]),
        ([datetime.datetime(2024, 3, 1), datetime.datetime(2024, 3, 1, 9, 30)], ["2024-03-01", "2024-03-01T09:30:00"]),
    ],
)
def test_typed_columns_become_names(read, column, names):
    result = read(parquet(head=["a", "b"], tail=column, negated=[False, True], tags=[[1], []]), None, relation="r")
    assert result.rows == [("a", "r", names[0], True), ("b", "r", names[1], False)]
    assert (result.reading.format, result.reading.ignored_columns) == ("parquet", ["tags"])


@pytest.mark.parametrize("column", [["b", None], [1.0, float("nan")], [None, ["b"]]])
def test_a_gap_or_a_list_is_a_bad_row(refused, column):
    assert refused(parquet(head=["a", "a"], tail=column), relation="r").bad_rows[-1].line == 2


def test_size_and_damage_are_refused(refused):
    content = parquet(head=["a" * 1_000] * 1_000, relation=["r"] * 1_000, tail=["b"] * 1_000)
    assert refused(content, max_bytes=100_000).status == 413
    assert "damaged" in refused(content[:-10]).detail
