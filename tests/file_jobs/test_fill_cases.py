"""The reference data's sheets that are easy to fill wrongly."""

import zipfile

import pandas as pd
import pytest

import relatrix


@pytest.fixture
def fill(reference_data, tmp_path):
    def run(name):
        source = reference_data / "cases" / f"fill-{name}"
        result = relatrix.fill(source)
        result.save(copy := tmp_path / source.name)
        changes = result.changes.to_pandas().set_index(["column", "key"]).sort_index()
        return changes, result.report, source, copy

    return run


def test_times_keep_their_offset(fill):
    changes, *_ = fill("times-with-offset.csv")
    assert changes.loc[("closed", "5"), "new"] == "2024-06-03T09:50:00+09:00"


def test_explained_blanks_stay(fill):
    _, report, source, copy = fill("not-applicable.csv")
    assert copy.read_bytes() == source.read_bytes()
    assert [(left.code, left.count) for column in report.columns for left in column.left] == [
        ("not_applicable", count) for count in (103, 77, 122)
    ]


def test_sums_and_quotients_are_exact(fill):
    *_, copy = fill("orders-sums-and-dates.csv")
    orders = pd.read_csv(copy)
    assert (orders["total"] == (orders["subtotal"] + orders["postage"]).round(2)).all()
    assert (orders["subtotal"] == (orders["quantity"] * orders["unit_price"]).round(2)).all()
    assert (orders["shipped"] >= orders["ordered"]).all()


def test_a_placeholder_is_named_and_not_learned(fill):
    changes, report, *_ = fill("minus-999.csv")
    assert changes["new"].astype(float).between(10.2, 22.5).tolist() == [True] * 15
    assert any("-999" in warning.detail for warning in report.warnings)


def test_millions_and_units_are_numbers(fill):
    changes, *_ = fill("millions-units-and-limits.csv")
    assert float(changes.loc[("revenue", "80"), "new"].strip("$M")) == pytest.approx(5.1, abs=1)
    assert float(changes.loc[("weight", "23"), "new"].removesuffix(" g")) == pytest.approx(345, abs=30)


def test_a_workbook_with_formulas_notes_and_a_sparkline(fill):
    changes, _, _, copy = fill("workbook-formulas-notes-extras.xlsx")
    assert changes.index.unique("column").tolist() == ["day", "quantity"]
    assert changes.loc[("day", "7"), "new"] == "2024-01-08"
    quantities = changes.loc["quantity", ["low", "high"]].astype(float)
    assert ((quantities["high"] - quantities["low"]) >= 4).tolist() == [True] * 6
    assert b"sparklineGroup" in zipfile.ZipFile(copy).read("xl/worksheets/sheet1.xml")


def test_a_summary_sheet_is_left_alone(fill):
    changes, _, source, copy = fill("workbook-with-summary-sheet.xlsx")
    assert len(changes.loc["quantity"]) == len(changes) == 3
    assert zipfile.ZipFile(copy).read(summary := "xl/worksheets/sheet2.xml") == zipfile.ZipFile(source).read(summary)
