from dataclasses import replace

import numpy as np
import pytest

from relatrix_models.data import Column, Database, ForeignKey, Table
from relatrix_models.fitting import from_tensors, to_tensors
from relatrix_models.forecasting import (
    BadQuestion,
    Condition,
    Forecast,
    Forecaster,
    Question,
    TooLittleHistory,
    choose_times,
    fit_forecast,
    resolve,
    with_times,
)
from relatrix_models.forecasting.history import History
from relatrix_models.forecasting.streams import DecayedSums, Stream
from relatrix_models.forecasting.times import history_span
from tests.models.forecasting.shops import PRODUCTS, START, link, shop, with_columns

SHOP = shop()
UNTIL = START + 330
EVERYONE = np.arange(len(SHOP["Customer"]))
RETURNS = Question("Customer", "Order", 30, until=UNTIL)
SPEND = replace(RETURNS, events="Line", measure="sum", of="amount")
LARGEST = replace(SPEND, measure="max", where=(Condition("status", "ne", ("void",)),))
NEXT = replace(SPEND, measure="next", of="product")


def cut(database, moment):
    return with_times(database, choose_times(database)).until(moment)


def history_of(database, question):
    database = with_times(database, choose_times(database))
    return History(database, question, resolve(database, question))


def codes(report):
    return [warning["code"] for warning in report["warnings"]]


@pytest.mark.parametrize("question", [RETURNS, SPEND, LARGEST, NEXT], ids=lambda question: question.measure)
def test_it_beats_the_last_window_and_deleting_later_rows_changes_nothing(question):
    database = shop(customers=90, seed=len(question.measure))
    everyone = np.arange(90)
    forecast, report = fit_forecast(database, question)
    assert "no_better_than_baseline" not in codes(report)
    from_less, report_from_less = fit_forecast(cut(database, UNTIL), question)
    assert report_from_less == report
    stored = from_tensors(Forecast, to_tensors(from_less))
    for at in (UNTIL, *np.random.default_rng(0).uniform(START + 50, START + 400, 2)):
        expected = Forecaster(stored, cut(database, at)).predict(everyone, at)
        assert Forecaster(forecast, database).predict(everyone, at) == expected
        assert len({(one.value, one.answers) for one in expected}) > 10


def test_decayed_sums_are_the_plain_ones():
    rng = np.random.default_rng(0)
    stream = Stream.from_unsorted(rng.integers(5, size=80), rng.integers(50, size=80).astype(float), np.arange(80))
    owners, moments, values = rng.integers(-1, 6, 60), rng.integers(55, size=60).astype(float), rng.normal(size=80)
    half_lives = np.array([3, np.inf])
    ages = moments[:, None] - stream.times
    is_seen = (owners[:, None] == stream.owners) & (ages >= 0)
    expected = [(is_seen * 2 ** (-ages / half_life)) @ values for half_life in half_lives]
    assert DecayedSums(stream, owners, moments, half_lives)(values) == pytest.approx(np.array(expected))


def test_a_window_starts_after_its_moment_and_includes_its_last_instant():
    when = Column.from_numbers("day", [10, 11, 17, 17.001, 12], "date")
    sizes = Column.from_numbers("size", [1, 2, 4, 8, np.nan])
    sales = Table("sales", (when, sizes), foreign_keys=(ForeignKey("shop", "shops", np.zeros(5, int)),))
    database = Database((Table("shops", (Column.from_texts("id", ["a", "b"]),), key="id"), sales))

    def outcomes(measure, **more):
        question = Question("shops", "sales", 7, measure, None if measure in ("any", "count") else "size", **more)
        return history_of(database, question).outcomes(np.arange(2), np.full(2, 10.0)).tolist()

    assert [outcomes(measure) for measure in ("any", "count", "sum")] == [[1, 0], [3, 0], [6, 0]]
    assert [outcomes(measure)[0] for measure in ("mean", "min", "max")] == [3, 2, 4]
    assert np.isnan(outcomes("mean")[1])
    assert outcomes("count", where=(Condition("size", "ne", (2,)),)) == [1, 0]
    assert outcomes("count", where=(Condition("day", "ge", ("1970-01-13",)),)) == [2, 0]


def test_expectations_add_up_and_intervals_cover():
    database = shop(customers=1200)
    forecast, report = fit_forecast(database, replace(SPEND, among_active=True))
    history = history_of(database, SPEND)
    everyone, moments = np.arange(1200), np.full(1200, UNTIL)
    active = everyone[history.is_active(everyone, moments)]
    happened = history.outcomes(everyone, moments)[active]
    predictions = Forecaster(forecast, database).predict(active, UNTIL, evidence="none")
    assert sum(one.value for one in predictions) == pytest.approx(happened.sum(), rel=0.1)
    lows, highs = np.transpose([one.interval for one in predictions])
    assert 0.72 < np.mean((lows <= happened) & (happened <= highs)) < 0.88
    assert 0.72 < report["metrics"]["coverage"] < 0.88


def test_columns_that_are_updated_in_place_are_left_out_and_named():
    buyers, times = link(SHOP, "Order", "customer"), SHOP["Order"]["placed"].values
    line_buyers = buyers[link(SHOP, "Line", "order")]
    totals = np.bincount(line_buyers, SHOP["Line"]["amount"].values, len(EVERYONE))
    last, first = np.full(len(EVERYONE), np.nan), np.full(len(EVERYONE), np.nan)
    np.fmax.at(last, buyers, times)
    np.fmin.at(first, buyers, times)
    database = with_columns(
        SHOP,
        "Customer",
        Column.from_numbers("score", np.sqrt(totals)),
        Column.from_numbers("seen", last, "date"),
        Column.from_texts("state", np.where(last > START + 300, "active", "lapsed")),
        Column.from_numbers("birth", first - 9000, "date"),
        Column.from_numbers("cohort", first // 30),
        Column.from_numbers("basket", 1.0 + EVERYONE % 5),  # it causes the amounts, and never changes
    )
    database = with_columns(database, "Order", Column.from_numbers("customer_total", totals[buyers]))
    forecast, report = fit_forecast(database, RETURNS)
    assert set(forecast.model.plan.updated_columns) == {"score", "seen", "state", "customer_total"}
    assert "'score'" in report["warnings"][0]["detail"]
    assert report["metrics"]["auroc"] == pytest.approx(fit_forecast(SHOP, RETURNS)[1]["metrics"]["auroc"], abs=0.02)


def test_an_event_that_comes_once_is_learned_from_all_who_had_come_and_its_flag_is_left_out():
    database = shop(customers=400)
    last = np.full(400, np.nan)
    np.fmax.at(last, link(database, "Order", "customer"), database["Order"]["placed"].values)
    leavers = np.flatnonzero(last < START + 300)
    closed = Column.from_numbers("day", last[leavers] + 100, "date")
    closings = Table("Closing", (closed,), foreign_keys=(ForeignKey("customer", "Customer", leavers),))
    flag = Column.from_texts("state", np.where(last < START + 300, "closed", "open"))
    database = with_columns(Database((*database.tables, closings)), "Customer", flag)
    forecast, report = fit_forecast(database, replace(RETURNS, events="Closing"))
    assert forecast.model.plan.updated_columns == ("state",)
    assert report["metrics"]["auroc"] > 0.95


@pytest.mark.parametrize("measure", ["any", "count"])
def test_products_that_never_sold_are_not_expected_to_sell(measure):
    catalogue = Table("Product", (Column.from_numbers("id", np.arange(500)),), key="id")
    database = Database(tuple(catalogue if table.name == "Product" else table for table in SHOP.tables))
    forecast, _ = fit_forecast(database, Question("Product", "Line", 30, measure))
    unsold = Forecaster(forecast, database).predict(np.arange(PRODUCTS, 500), forecast.until)
    assert 0 <= sum(one.value for one in unsold) < 1
    assert [reason.text for reason in unsold[0].evidence] == ["no line so far"]


def test_rows_that_only_their_entity_dates_are_no_events():
    buyers = link(SHOP, "Order", "customer")
    links = (ForeignKey("customer", "Customer", buyers),)
    reviews = Table("Review", (Column.from_numbers("stars", buyers % 5),), foreign_keys=links)
    joined = Column.from_numbers("joined", np.full(len(EVERYONE), START), "date")
    database = with_columns(Database((*SHOP.tables, reviews)), "Customer", joined)
    assert [table for table, _ in history_of(database, RETURNS).routes_to("Customer", 2)] == ["Order", "Line"]
    with pytest.raises(BadQuestion, match="'Review' have no time"):
        history_of(database, replace(RETURNS, events="Review"))


def test_a_column_of_a_further_table_may_name_the_entities():
    forecast, _ = fit_forecast(SHOP, replace(SPEND, entities="region"))
    forecaster = Forecaster(forecast, SHOP)
    assert forecaster.entities["name"].texts.to_pylist() == ["north", "south"]
    happened = history_of(SHOP, SPEND).outcomes(EVERYONE, np.full(len(EVERYONE), UNTIL)).sum()
    assert sum(one.value for one in forecaster.predict(np.arange(2), UNTIL)) == pytest.approx(happened, rel=0.3)


def test_a_lone_sheet_with_a_mistyped_year():
    order = link(SHOP, "Line", "order")
    times = SHOP["Order"]["placed"].values[order]
    times[5] += 36_500
    customers = SHOP["Customer"]["id"].texts.take(link(SHOP, "Order", "customer")[order])
    columns = (Column.from_numbers("Sold on", times, "date"), Column.from_texts("Client", customers))
    sheet = Database((Table("sales", columns),))
    forecast, report = fit_forecast(sheet, Question("client", "sales", 30))
    assert (codes(report), report["until"][:7]) == (["stray_dates"], "2023-02")
    assert report["metrics"]["auroc"] > report["metrics"]["baseline"]["auroc"]
    forecaster = Forecaster(forecast, sheet)
    assert sorted(forecaster.entities["name"].texts.to_pylist()) == sorted(set(customers.to_pylist()))


def test_evidence_reads_plainly():
    buyers, times = link(SHOP, "Order", "customer"), SHOP["Order"]["placed"].values
    new_times = np.append(times, [UNTIL - 136, UNTIL - 115, UNTIL - 94])
    orders = Table(
        "Invoice",
        (Column.from_numbers("InvoiceDate", new_times, "date"),),
        foreign_keys=(ForeignKey("customer", "Customer", np.append(buyers + 2, [0, 0, 0])),),
    )
    database = Database((Table("Customer", (Column.from_numbers("id", np.arange(202)),), key="id"), orders))
    forecast, _ = fit_forecast(database, replace(RETURNS, events="Invoice"))
    lapsed, unknown = Forecaster(forecast, database).predict(np.arange(2), UNTIL)
    assert [one.text for one in lapsed.evidence[:2]] == [
        "no invoice for 94 days; usually one every 21",
        "0 invoices in the last 30 days; 0 in the 30 before",
    ]
    assert "lowers the forecast" in lapsed.evidence[2].text
    assert (unknown.evidence[0].text, unknown.has_history) == ("no invoice so far", False)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"events": "Orders"}, "The tables are 'Customer', 'Product', 'Order', 'Line'"),
        ({"events": "Product"}, "have no time"),
        ({"entities": "Client"}, "names no table, and no column"),
        ({"measure": "sum"}, "needs `of`"),
        ({"measure": "sum", "of": "status"}, "holds no numbers"),
        ({"where": (Condition("placed", "gt", ("soon",)),)}, "needs an ISO date"),
        ({"where": (Condition("status", "eq", ("lost",)),)}, "meets `where`"),
        ({"path": ("product",)}, "These do: 'customer'"),
    ],
)
def test_a_bad_question_says_what_could_be_asked(changes, message):
    with pytest.raises(BadQuestion, match=message):
        fit_forecast(SHOP, replace(RETURNS, **changes))


def test_too_little_history_says_how_much_is_needed():
    with pytest.raises(TooLittleHistory, match=r"cover 330 days.*needs at least 360.*at most 109 days"):
        fit_forecast(SHOP, replace(RETURNS, days=120))


def test_the_shortest_way_is_taken_and_a_tie_is_a_question():
    assert [step.link for step in history_of(SHOP, SPEND).target.to_entities] == ["order", "customer"]
    by_product = history_of(SHOP, replace(RETURNS, entities="Product"))
    pairs = set(zip(link(SHOP, "Line", "product"), link(SHOP, "Line", "order"), strict=True))
    assert sorted(zip(by_product.events.owners, by_product.events.rows, strict=True)) == sorted(pairs)
    gifts = with_columns(SHOP, "Order", links=[ForeignKey("recipient", "Customer", link(SHOP, "Order", "customer"))])
    with pytest.raises(BadQuestion, match="Choose one as `path`"):
        history_of(gifts, RETURNS)
    assert history_of(gifts, replace(RETURNS, path=("^recipient",))).target.to_entities[0].link == "recipient"


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["dob"], None),
        (["updated_at", "created_at"], "created_at"),
        (["ShippedDate", "OrderDate", "RequiredDate"], "OrderDate"),
        (["paid", "sent"], "sent"),
    ],
)
def test_a_tables_time_is_inferred_where_it_is_plain(names, expected):
    columns = [Column.from_numbers(name, np.arange(9) - place, "date") for place, name in enumerate(names)]
    assert choose_times(Database((Table("Orders", tuple(columns)),))).get("Orders") == expected


@pytest.mark.parametrize(("late", "latest"), [([600], 499), ([560, 600], 499), ([520], 520)])
def test_a_few_orders_for_a_much_later_day_do_not_move_the_present(late, latest):
    assert history_span(np.append(np.arange(500.0), late)) == (0, latest)
