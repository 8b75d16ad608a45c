import numpy as np
import pytest

from relatrix_models.data.database import Database
from relatrix_models.data.table import Column, Table
from relatrix_models.tables.filling.fill import fill_blanks
from relatrix_models.tables.prediction import StoredRows
from relatrix_models.tables.prediction.clock import MONTH, YEAR, parse_period
from tests.models.tables.prediction.tables import Trained, hidden, table

MONTHS = np.arange(96)
NAMES = np.array(["January", "Feb", "mar", "April", "May", "June", "July", "Aug", "Sept", "Oct", "Nov", "December"])
CLOCKS = {
    "date": {"when": (np.datetime64("2015-01") + MONTHS).astype("datetime64[D]").astype(int)},
    "text": {"period": (np.datetime64("2015-01") + MONTHS).astype(str)},
    "year and month": {"Year": 2015 + MONTHS // 12, "Month": 1 + MONTHS % 12},
    "year and name": {"a": 2015 + MONTHS // 12, "b": NAMES[MONTHS % 12]},
    "yyyymm": {"ym": 201501 + 100 * (MONTHS // 12) + MONTHS % 12},
}


def growing_sales(rng):
    return (100 + 2 * MONTHS + 20 * np.sin(MONTHS * np.pi / 6) + rng.normal(0, 3, len(MONTHS))).round()


@pytest.mark.parametrize("clock", CLOCKS.values(), ids=CLOCKS)
def test_the_last_year_follows_trend_and_season_and_its_error_is_reported(clock):
    sales, last_year = growing_sales(np.random.default_rng(0)), MONTHS[-12:]
    trained = Trained(table({**clock, "sales": hidden(sales, last_year)}, kinds={"when": "date"}), ["sales"])
    error = np.abs(trained.values("sales", last_year) - sales[last_year]).mean()
    assert error < 8  # the same month a year before is off by 24
    assert 2 < trained.quality["sales"]["mean_absolute_error"] < 8  # the noise alone gives 2.4


def test_a_filled_sheet_follows_the_trend_beyond_every_stored_value():
    sales = growing_sales(np.random.default_rng(1))
    columns = (
        Column.from_texts("month", CLOCKS["text"]["period"].tolist()),
        Column.from_numbers("sales", hidden(sales, MONTHS[-12:])),
    )
    changes = fill_blanks(Database((Table("sheet", columns, key="month"),)), "sheet").changes
    assert np.abs([change.value for change in changes] - sales[-12:]).max() < 12
    assert max(change.value for change in changes) > sales[:-12].max() + 12
    assert "earlier rows" in changes[0].reason


@pytest.fixture(scope="module")
def walks():
    """Twenty random walks in shuffled rows. Each is linked to its shop, which is all that tells them apart."""
    rng = np.random.default_rng(1)
    order = rng.permutation(800)
    shops, days = order // 40, order % 40
    stock = rng.normal(0, 5, (20, 40)).cumsum(axis=1).round()[shops, days]
    facts = np.column_stack([np.arange(800), np.zeros(800, int), 800 + shops])

    def build(values):
        return table({"day": days, "stock": values}, facts, ["row"] * 800 + ["shop"] * 20)

    return build, stock, shops, days


def test_a_gap_is_bridged_and_a_wrong_value_casts_no_doubt_on_those_beside_it(walks):
    build, stock, shops, days = walks
    blank = np.flatnonzero(days % 5 == 2)
    trained = Trained(build(hidden(stock, blank)), ["stock"])
    assert np.abs(trained.values("stock", blank) - stock[blank]).mean() < 3.3  # at best 2.8

    def doubt(values):
        rows = StoredRows(trained.store_of(build(hidden(values, blank))), np.flatnonzero(days % 5 % 3 == 1))
        return trained.cells.predictors["stock"].error_log_odds(rows)

    with_spikes = stock + np.where(days == 10, 50 * (-1) ** shops, 0)
    assert np.sum(doubt(with_spikes) > 2) <= np.sum(doubt(stock) > 2) + 2


def test_a_forecast_is_measured_as_far_ahead_as_the_blanks_lie(walks):
    build, stock, _, days = walks
    blank = np.flatnonzero(days >= 32)
    trained = Trained(build(hidden(stock, blank)), ["stock"])
    predicted = trained.predict("stock", blank)
    error = np.abs(predicted.values - stock[blank]).mean()
    assert 1 / 1.5 < trained.quality["stock"]["mean_absolute_error"] / error < 1.5
    assert 0.65 < np.mean((predicted.low <= stock[blank]) & (stock[blank] <= predicted.high)) < 0.92


def test_a_table_that_only_has_a_year_is_no_time_series():
    rng = np.random.default_rng(2)
    built, rooms = rng.integers(1950, 2020, 300), rng.integers(1, 6, 300)
    price = hidden(built + 30 * rooms, np.arange(30))
    trained = Trained(table({"year": built, "rooms": rooms, "price": price}), ["price"])
    assert trained.cells.predictors["price"].ensemble.feature_set.timeline is None


def test_months_and_quarters_are_read_and_other_texts_are_not():
    for text in ("2024-04", "2024/4", "04/2024", "Apr 2024", "April-2024", "Apr-24", "2024Q2", "Q2 2024", "2024M04"):
        assert parse_period(text) == pytest.approx(2024 * YEAR + 3 * MONTH)
    assert np.isnan([parse_period(text) for text in ("2024-13", "4", "Marine", "2024", "Q5")]).all()
