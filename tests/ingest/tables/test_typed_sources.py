"""Parquet files and frames, whose columns have types of their own."""

import io
import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from relatrix.ingest.sources.frames import frame_table


def cells(frame):
    return [row for _, row in frame_table(frame).sample]


def test_uuids_are_keys(read):
    ids = [uuid.UUID(int=number * 2**100) for number in (1, 2)]
    column = pa.array([one.bytes for one in ids], pa.uuid())
    pq.write_table(pa.table({"id": column, "size": [3, 4]}), file := io.BytesIO())
    assert read(file.getvalue(), "a.parquet").values == {str(ids[0]): {"size": 3}, str(ids[1]): {"size": 4}}


def test_durations_and_periods_are_the_same_in_a_file_and_a_frame(read):
    frame = pd.DataFrame({"id": ["a"], "wait": pd.to_timedelta(["90.5s"])})
    for frequency in ("Y", "Q", "M", "W", "D"):
        frame[frequency] = pd.period_range("2024-03-05", periods=1, freq=frequency)
    expected = ["a", "90.5", "2024", "2024Q1", "2024-03", "2024-03-04/2024-03-10", "2024-03-05"]
    assert cells(frame) == [expected]
    assert list(map(str, read(frame.to_parquet(), "a.parquet").values["a"].values())) == expected[1:]


def test_integers_of_128_bits_keep_their_digits(refused):
    frame = pl.DataFrame({"id": [10**30 + 1], "size": [7]}, {"id": pl.Int128, "size": pl.Int128})
    assert cells(frame) == [[str(10**30 + 1), "7"]]
    frame.write_parquet(file := io.BytesIO())
    assert "more than 64 bits" in refused(file.getvalue(), "a.parquet").detail  # Arrow cannot open such a file


def test_whole_seconds_have_no_fraction_in_any_zone():
    moments = pd.to_datetime(["2024-09-12 06:00:00.0", "2024-09-12 06:00:00.5"]).tz_localize("Europe/Berlin")
    assert cells(pd.DataFrame({"at": moments})) == [["2024-09-12T06:00:00+0200"], ["2024-09-12T06:00:00.500000+0200"]]
