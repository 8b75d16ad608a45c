import csv
import io

import pytest

from tests.console.screen import button, choose, download, expect, shows
from tests.support.calls import ok
from tests.support.invoices import CUSTOMERS, small_shop


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return small_shop(tmp_path_factory.mktemp("shop")).read_bytes()


def ask_who_returns(page):
    page.get_by_label("For each").fill("Customer")
    page.get_by_label("Events", exact=True).fill("Invoice")
    page.get_by_label("Days ahead").fill("60")


def downloaded_rows(page, text):
    return list(csv.DictReader(io.StringIO(download(page, text)[1].decode("utf-8-sig"))))


def test_a_graphs_forecast_shows_its_backtest_and_its_evidence(page, http, graph, shop):
    ok(http.post(f"/v1/graphs/{graph}/imports", content=shop))
    page.goto(f"/#/forecasts?graph={graph}")
    ask_who_returns(page)
    page.get_by_label("Name").fill("returns")
    button(page, "Forecast").click()
    expect(page.get_by_role("img", name="Backtest")).to_be_visible()
    shows(page, "usually one every")
    assert len(downloaded_rows(page, "Download CSV")) == CUSTOMERS


def test_a_file_is_forecast_on_the_first_screen(page, shop):
    page.goto("/#/")
    page.get_by_role("radio", name="Forecast").check()
    choose(page, "File for the job", "shop.sqlite", shop)
    ask_who_returns(page)
    button(page, "Forecast").click()
    expect(page.get_by_role("img", name="Backtest")).to_be_visible()
    assert len(downloaded_rows(page, "Download")) == CUSTOMERS
