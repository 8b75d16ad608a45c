import csv
import json
import shutil
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pandas as pd
import polars as pl
import pytest
from typer.testing import CliRunner

import relatrix
from relatrix.cli import app
from relatrix.client import RelatrixError
from tests.support.invoices import CUSTOMERS, as_frames, small_shop

UNTIL = "2024-06-01"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return small_shop(tmp_path_factory.mktemp("shop"))


@pytest.fixture(scope="module")
def frames(shop):
    return as_frames(shop)


@pytest.fixture(scope="module")
def returns(shop):
    return relatrix.forecast(shop, "Customer", "Invoice", days=60)


def command(*arguments, code=0):
    result = CliRunner().invoke(app, ["forecast", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def test_the_command_writes_each_customers_chance_and_a_chart(shop, returns, tmp_path):
    question = ["--for", "Customer", "--events", "Invoice", "--days", 60]
    said = command(f"sqlite:///{shop}", *question, "-o", tmp_path / "out.csv", "--chart", tmp_path / "test.svg").output
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert list(rows[0]) == ["CustomerId", "label", "probability", "evidence"]
    assert [int(row["CustomerId"]) for row in rows] == list(range(1, CUSTOMERS + 1))
    assert [float(row["probability"]) for row in rows] == returns.table["probability"].to_pylist()
    assert "no invoice for" in rows[0]["evidence"]
    assert f"against {returns.report.metrics['baseline']['auroc']:.3f} by repeating the last window" in said
    assert returns.report.metrics["auroc"] > 0.8
    texts = [element.text for element in ElementTree.parse(tmp_path / "test.svg").iter()]
    assert {"What happened", returns.report.windows[0].up_to} <= set(texts)


def test_frames_are_linked_by_their_columns_and_give_what_the_database_gives(frames, returns):
    table = relatrix.forecast(frames, "Customer", "Invoice", days=60).table
    assert table["CustomerId"].equals(frames["Customer"]["CustomerId"])
    assert table["probability"].tolist() == returns.table["probability"].to_pylist()


def test_a_database_that_declares_no_keys_is_linked_too(frames, returns, tmp_path):
    with closing(sqlite3.connect(tmp_path / "plain.db")) as connection:
        for name, frame in frames.items():
            frame.to_sql(name, connection, index=False)
    table = relatrix.forecast(tmp_path / "plain.db", "Customer", "Invoice", days=60).table
    assert table.select(["CustomerId", "probability"]) == returns.table.select(["CustomerId", "probability"])


@pytest.mark.parametrize("as_database", [True, False])
def test_labels_are_whole_names_and_warnings_are_of_columns_that_matter(frames, tmp_path, as_database):
    def spelled_twice(frame, word):
        return [(word, word.upper())[row % 2] for row in range(len(frame))]

    customers = frames["Customer"].rename(columns={"Name": "LastName"}).assign(FirstName="Jo")
    source = frames | {
        "Customer": customers.assign(Country=spelled_twice(customers, "Norway")),
        "Product": frames["Product"].assign(Kind=spelled_twice(frames["Product"], "Food")),
    }
    if as_database:
        with closing(sqlite3.connect(tmp_path / "plain.db")) as connection:
            for name, frame in source.items():
                frame.to_sql(name, connection, index=False)
        source = tmp_path / "plain.db"
    result = relatrix.forecast(source, "Customer", "Invoice", days=60)
    assert str(result.table["label"][0]) == "Jo Market Canteen 1"
    assert ["Norway" in warning.detail for warning in result.report.warnings] == [True]


def test_rows_after_until_change_nothing(frames):
    sales = pl.from_pandas(frames["Invoice"])
    question = {"for": "CustomerId", "days": 60, "measure": "sum", "of": "Total", "where": "Total>=10", "until": UNTIL}
    whole = relatrix.forecast(sales, **question)
    earlier = relatrix.forecast(sales.filter(pl.col("Date") <= UNTIL), **question)
    assert whole.table.equals(earlier.table)
    assert whole.table.columns == ["CustomerId", "value", "low", "high", "evidence"]
    assert whole.table["CustomerId"].dtype == pl.Int64
    assert (whole.report.until, whole.report.up_to) == (UNTIL, "2024-07-31")


def test_the_order_of_a_sheets_columns_changes_nothing(frames):
    sales = frames["Invoice"].assign(Weight=lambda invoices: invoices["InvoiceId"] * 37 % 11)
    question = {"for": "CustomerId", "days": 60, "measure": "sum", "of": "Total"}
    reordered = sales[sales.columns[::-1]]
    assert relatrix.forecast(reordered, **question).table.equals(relatrix.forecast(sales, **question).table)


def test_a_lone_sheet_says_what_comes_next_by_the_named_time(frames, tmp_path):
    lines = frames["Line"].merge(frames["Invoice"]).merge(frames["Product"])
    sales = pd.DataFrame({"buyer": lines["CustomerId"].map("{:04}".format), "item": lines["Name"]})
    sales = sales.assign(date="2020-01-01", shipped=lines["Date"])
    sales.to_csv(tmp_path / "sales.csv", index=False)
    question = ["--for", "buyer", "--days", 30, "--measure", "next", "--of", "item", "--limit", 2, "--time", "shipped"]
    report = json.loads(command(tmp_path / "sales.csv", *question, "--json").stdout)
    assert report["time"] == "shipped"
    table = pd.read_csv(tmp_path / "sales-forecast.csv", dtype={"buyer": str})
    assert table[["buyer", "rank"]].head(3).to_numpy().tolist() == [["0001", 1], ["0001", 2], ["0002", 1]]
    firsts = table[table["rank"] == 1]
    assert len(firsts.merge(sales.drop_duplicates(["buyer", "item"]).rename(columns={"item": "answer"}))) > 50


@pytest.mark.parametrize(
    ("change", "code", "cause"),
    [
        ({"for_": "Client"}, "invalid_forecast", "The tables are 'Customer'"),
        ({"events": None}, "invalid_forecast", "'Invoice', 'Line'"),
        ({"measure": "sum"}, "invalid_forecast", "needs `of`"),
        ({"time": "Total"}, "invalid_forecast", "'Invoice.Date'"),
        ({"days": 700}, "too_little_history", "days"),
        ({"days": 0}, "invalid_request", "days"),
        ({"until": "June"}, "invalid_request", "ISO date"),
        ({"where": "large"}, "invalid_request", "Total>=10"),
        ({"where": {"attribute": "Total", "op": "in", "value": 1}}, "invalid_request", "a list"),
    ],
)
def test_a_bad_question_is_refused_with_its_cause(shop, change, code, cause):
    with pytest.raises(RelatrixError) as raised:
        relatrix.forecast(shop, **{"for_": "Customer", "events": "Invoice", "days": 60} | change)
    assert raised.value.code == code
    assert cause in raised.value.detail


def test_the_command_overwrites_no_input_and_leaves_nothing_when_refused(shop, tmp_path):
    copy = shutil.copy(shop, tmp_path / "shop.csv")
    question = [copy, "--for", "Customer", "--events", "Invoice", "--days", 60]
    command(*question, "-o", copy, code=2)
    assert ".svg" in command(*question, "--chart", tmp_path / "chart.png", code=1).output
    assert list(tmp_path.iterdir()) == [copy]


@pytest.mark.parametrize("spelling", ["digits", "seconds", "spreadsheet"])
def test_dates_that_are_kept_as_numbers_give_what_dates_give(frames, returns, spelling):
    dates = pd.to_datetime(frames["Invoice"]["Date"])
    numbers = {
        "digits": dates.dt.strftime("%Y%m%d").astype(int),
        "seconds": (dates - pd.Timestamp(0)) // pd.Timedelta(seconds=1),
        "spreadsheet": (dates - pd.Timestamp("1899-12-30")).dt.days,
    }
    numbered = frames | {"Invoice": frames["Invoice"].assign(Date=numbers[spelling])}
    result = relatrix.forecast(numbered, "Customer", "Invoice", days=60)
    assert result.table["probability"].tolist() == returns.table["probability"].to_pylist()
    assert (result.report.until, result.report.warnings) == (returns.report.until, returns.report.warnings)
