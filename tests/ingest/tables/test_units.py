"""Numbers with units and marks: what is stored, and how a value is written back."""

import io

import pyarrow as pa
import pytest

from relatrix.ingest.reader import read_facts
from relatrix.ingest.tables.spelling import Spelling
from relatrix.schemas.files import ImportOptions


def column(cells, name="v"):
    return f"id|{name}\n" + "".join(f"r{row}|{cell}\n" for row, cell in enumerate(cells))


@pytest.mark.parametrize(
    ("cells", "stored", "predicted", "written"),
    [
        (["$5.1M", "$275K", "$1.0M"], [5_100_000, 275_000, 1_000_000], 7_349_000, "$7.3M"),
        (["900k", "12M", "35k"], [900_000, 12_000_000, 35_000], 41_200, "41k"),
        (["345 g", "1.91 kg"], [345, 1_910], 2_504, "2.50 kg"),
        (["1:02:03", "0:59:00"], [3_723, 3_540], 4_000.2, "1:06:40"),
        (["2h 15m", "45m", "3h"], [8_100, 2_700, 10_800], 5_410, "1h 30m"),
        (["1 hr 5 min", "2 hr 30 min"], [3_900, 9_000], 100_000, "27 hr 47 min"),
        (["3m12.5s", "10m1.0s"], [192.5, 601], 61.26, "1m1.3s"),
        (["PT1H30M", "PT45M"], [5_400, 2_700], 3_661, "PT1H1M"),
        (["1 days 02:10:00", "0 days 00:00:07"], [94_200, 7], 90_061, "1 days 01:01:01"),
        (["5'11\"", "6' 0\""], [71, 72], 64.8, "5'5\""),
        (["7 lb 4 oz", "8 lb"], [116, 128], 100, "6 lb 4 oz"),
        (["12.5", "13.1 p", "9.0 bp", ":"], [12.5, 13.1, 9, None], 10.04, "10.0"),
    ],
)
def test_a_column_has_one_unit_and_writes_values_as_it_was_written(read, cells, stored, predicted, written):
    content = column(cells)
    assert [row.get("v") for row in read(content, layout="table").values.values()] == stored
    with read_facts(io.BytesIO(content.encode()), ImportOptions(layout="table"), 2**20) as parsed:
        (attribute,) = parsed.found.tables[0].attributes()
    spelling = Spelling.from_json(attribute.spelling.to_json())
    assert spelling.write(spelling.rounded(pa.array([float(predicted)]))).to_pylist() == [written]


@pytest.mark.parametrize("mark", ["**", "s", "(Z)", "[c]", "Not available"])
def test_a_withheld_figure_is_no_value(read, mark):
    result = read(column([12, mark, 340, mark, 56, 78]), layout="table")
    assert [row.get("v") for row in result.values.values()] == [12, None, 340, None, 56, 78]
    assert repr(mark) in result.warnings["suppressed_values"]


@pytest.mark.parametrize(
    "cells", [["12A", "12B", "14K", "3C"], ["4K", "8K", "4K"], ["s", "m", "l", "s"], ["1d6", "2d8"], ["c", "s", "c"]]
)
def test_names_that_resemble_quantities_stay_as_they_are(read, cells):
    assert [row.get("v") for row in read(column(cells), layout="table").values.values()] == cells
