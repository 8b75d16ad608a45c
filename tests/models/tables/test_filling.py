"""Filling leaves the blanks that mean something, gives exact values where there are any, and predicts the rest."""

import numpy as np
import pytest

from relatrix_models.data.database import Database
from relatrix_models.tables import FillOptions, fill_blanks
from tests.support.tables import make_table, only_where, without

ROWS = 120
GAPS = [7, 33, 58, 91]
NEW_YEAR = 19_723


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fill(table, name, **options):
    """One column's changes by row, and the rows that were left by their code."""
    filling = fill_blanks(Database((table,)), table.name, FillOptions(**options))
    [column] = [one for one in filling.columns if one.column == name]
    left = {}
    for blanks in column.left:
        left[blanks.code] = sorted([*left.get(blanks.code, []), *blanks.rows])
    return {change.row: change for change in filling.changes if change.column == name}, left


def values(changes):
    return {row: change.value for row, change in changes.items()}


def yes_or_no(mask):
    return np.where(mask, "yes", "no")


def conditions():
    rng = np.random.default_rng(1)
    dog, cat = rng.random((2, ROWS)) < 0.4
    age = rng.integers(5, 80, ROWS)
    is_cancelled = np.isin(np.arange(ROWS), [20, 70, 100])
    return {
        "an answer": ({"dog": yes_or_no(dog)}, dog),
        "either answer": ({"dog": yes_or_no(dog), "cat": yes_or_no(cat)}, dog | cat),
        "either tick": ({"dog": only_where(dog, ["x"] * ROWS), "cat": only_where(cat, ["x"] * ROWS)}, dog | cat),
        "an answer and an age": ({"dog": yes_or_no(~dog), "age": age}, ~dog & (age >= 25)),
        "a count of none": ({"visits": dog * rng.integers(1, 30, ROWS)}, dog),
        "a rare status": ({"status": np.where(is_cancelled, "cancelled", "paid")}, ~is_cancelled),
    }


@pytest.mark.parametrize("case", conditions())
def test_explained_blanks_stay_and_gaps_beside_them_are_filled(rng, case):
    columns, applies = conditions()[case]
    income = rng.integers(40, 60, ROWS)
    gaps = np.flatnonzero(applies)[[3, 25]].tolist()
    spend = without(gaps, only_where(applies, 2 * income + rng.normal(0, 2, ROWS).round()))
    changes, left = fill(make_table(**columns, income=income, spend=spend), "spend", columns=("spend",))
    assert values(changes) == pytest.approx({row: 2 * income[row] for row in gaps}, abs=6)
    assert left == {"not_applicable": np.flatnonzero(~applies).tolist()}


def test_all_fills_what_would_be_left(rng):
    smokes = rng.random(ROWS) < 0.5
    table = make_table(smokes=yes_or_no(smokes), packs=only_where(smokes, rng.integers(1, 4, ROWS)))
    changes, left = fill(table, "packs", all=True)
    assert (list(changes), left) == (np.flatnonzero(~smokes).tolist(), {})


def test_a_filled_condition_agrees_with_what_depends_on_it(rng):
    eats = rng.random(ROWS) < 0.3
    gaps = np.flatnonzero(eats)[:4].tolist()
    cooked = only_where(eats, rng.choice(["rare", "well"], ROWS))
    changes, _ = fill(make_table(eats=without(gaps, yes_or_no(eats)), cooked=cooked), "eats")
    assert values(changes) == dict.fromkeys(gaps, "yes")


@pytest.mark.parametrize(("heading", "is_left"), [("bonus", True), ("measured", False)])
def test_a_mostly_blank_column_is_left_only_if_it_looks_optional(rng, heading, is_left):
    pay = rng.normal(5000, 900, ROWS).round()
    some = only_where(rng.random(ROWS) < 0.4, (pay / 10 + rng.normal(0, 9, ROWS)).round())
    table = make_table(pay=pay, **{heading: some})
    filling = fill_blanks(Database((table,)), table.name)
    assert len(filling.changes) == (0 if is_left else np.isnan(some).sum())
    assert [warning.code for warning in filling.warnings] == ([] if is_left else ["mostly_predicted"])


def test_two_columns_that_were_labelled_for_the_first_rows_are_filled(rng):
    size = rng.normal(50, 10, ROWS).round(1)
    rest = np.arange(50, ROWS)
    cost = without(rest, (size + rng.normal(0, 2, ROWS)).round())
    changes, _ = fill(make_table(size=size, big=without(rest, yes_or_no(size > 50)), cost=cost), "cost")
    assert list(changes) == rest.tolist()


def test_an_event_that_did_not_happen_gets_no_date_and_no_details(rng):
    ordered = NEW_YEAR + rng.integers(0, 300, ROWS)
    has_shipped = rng.random(ROWS) < 0.8
    shipped = only_where(has_shipped, ordered + rng.integers(1, 5, ROWS))
    carrier = only_where(has_shipped, rng.choice(["DHL", "UPS"], ROWS))
    table = make_table(ordered=ordered, shipped=shipped, carrier=carrier, dates=("ordered", "shipped"))
    assert fill_blanks(Database((table,)), table.name).changes == ()


def test_the_latest_orders_have_not_shipped_yet_but_older_gaps_are_filled(rng):
    ordered = NEW_YEAR + np.sort(rng.integers(0, 150, ROWS))
    shipped = ordered + rng.integers(5, 10, ROWS)
    pending = np.flatnonzero(shipped > ordered.max()).tolist()
    table = make_table(ordered=ordered, shipped=without(GAPS + pending, shipped), dates=("ordered", "shipped"))
    changes, left = fill(table, "shipped")
    assert values(changes) == pytest.approx({row: shipped[row] for row in GAPS}, abs=4)
    assert left == {"not_yet": pending}


def test_one_exact_value_leads_to_the_next(rng):
    quantity, price = rng.integers(1, 10, ROWS), rng.uniform(2, 90, ROWS).round(2)
    postage = rng.choice([0, 4.95, 7.5], ROWS)
    subtotal = (quantity * price).round(2)
    columns = {"quantity": without(GAPS, quantity), "price": price, "subtotal": without(GAPS, subtotal)}
    changes, _ = fill(make_table(**columns, postage=postage, total=(subtotal + postage).round(2)), "quantity")
    assert values(changes) == {row: quantity[row] for row in GAPS}
    assert changes[GAPS[0]].reason == "subtotal = quantity × price in 116 of 116 full rows"


def test_predictions_in_one_row_add_up(rng):
    kg = rng.uniform(1, 9, ROWS).round(1)
    net, postage = (10 * kg + rng.normal(0, 3, ROWS)).round(2), rng.choice([3.0, 4.95], ROWS)
    table = make_table(kg=kg, net=without(GAPS, net), postage=postage, total=without(GAPS, (net + postage).round(2)))
    filled = {(one.row, one.column): one for one in fill_blanks(Database((table,)), table.name).changes}
    for row in GAPS:
        assert filled[row, "total"].value == pytest.approx(filled[row, "net"].value + postage[row])
        assert filled[row, "total"].probability is None, "a sum of a guess is a guess"


def test_a_blank_that_a_total_counts_as_zero_stays(rng):
    costs = rng.uniform(5, 90, (4, ROWS)).round(2) * (rng.random((4, ROWS)) < 0.45)
    columns = {
        name: only_where(cost > 0, cost) for name, cost in zip(("bus", "food", "bed", "fees"), costs, strict=True)
    }
    gap = next(row for row in range(ROWS) if costs[0, row] and row not in GAPS)
    columns["bus"][gap] = np.nan
    total = costs.sum(axis=0).round(2)
    table = make_table(**columns, total=without(GAPS, total))
    filled = {(one.row, one.column): one.value for one in fill_blanks(Database((table,)), table.name).changes}
    assert filled == {(gap, "bus"): costs[0, gap]} | {(row, "total"): total[row] for row in GAPS}


def test_a_product_of_zero_says_nothing_about_its_blank_factor(rng):
    quantity, price = without(GAPS, rng.integers(1, 10, 100)), rng.uniform(2, 90, 100).round(2)
    table = make_table(quantity=quantity, price=price, amount=np.nan_to_num(quantity * price).round(2))
    changes, _ = fill(table, "quantity", all=True)
    assert list(changes) == GAPS
    assert all(change.interval[1] - change.interval[0] >= 4 for change in changes.values())


def test_a_ledger_keeps_its_balance_and_its_empty_sides(rng):
    amounts = rng.normal(0, 80, ROWS).round(2)
    balance = (1000 + np.cumsum(amounts)).round(2)
    debit, credit = (without([20], only_where(side > 0, side)) for side in (-amounts, amounts))
    table = make_table(debit=debit, credit=credit, balance=without(GAPS, balance))
    filled = {(one.row, one.column): one.value for one in fill_blanks(Database((table,)), table.name).changes}
    side = "credit" if amounts[20] > 0 else "debit"
    assert filled == {(20, side): abs(amounts[20])} | {(row, "balance"): balance[row] for row in GAPS}


def test_neighbouring_rows_give_a_value_only_where_they_agree():
    stores = np.repeat(list("abcdefghij"), 12)
    months = np.tile(np.arange(1, 13), 10)[: ROWS - 11]
    changes, _ = fill(make_table(store=without([7, 12], stores)), "store")
    assert values(changes) == {7: "a"}
    changes, _ = fill(make_table(month=without([7, len(months) - 1], months)), "month")
    assert values(changes) == {7: 8}


def test_placeholders_are_neither_learned_from_nor_changed(rng):
    sun = rng.uniform(0, 12, ROWS).round(1)
    degrees = (10 + sun + rng.normal(0, 0.5, ROWS)).round(1)
    changes, _ = fill(make_table(sun=sun, c=without(GAPS, np.where(np.arange(ROWS) % 5, degrees, -999))), "c")
    assert values(changes) == pytest.approx({row: degrees[row] for row in GAPS}, abs=2)


def test_what_cannot_be_known_is_left_with_its_reason(rng):
    table = make_table(
        same=without(GAPS, np.full(ROWS, 3)),
        rare=only_where(np.arange(ROWS) % 40 == 0, rng.normal(size=ROWS)),
        email=without(GAPS, [f"p{n % 9}@example.org" for n in rng.permutation(ROWS)]),
    )
    filling = fill_blanks(Database((table,)), table.name)
    codes = [blanks.code for column in filling.columns for blanks in column.left]
    assert (filling.changes, codes) == ((), ["no_better_than_baseline", "too_sparse", "identifier"])


def test_a_category_needs_the_minimum_probability(rng):
    size = rng.normal(size=ROWS)
    size[GAPS] = [-2, 0, 0, 2]
    table = make_table(size=size, big=without(GAPS, yes_or_no(size + rng.normal(0, 0.6, ROWS) > 0)))
    changes, left = fill(table, "big", min_probability=0.85)
    assert (values(changes), left) == ({7: "no", 91: "yes"}, {"low_probability": [33, 58]})


def test_blanks_that_several_cells_explain_together_stay(rng):
    humidity, cloud, wind = rng.uniform(0, 100, (3, 600)).round()
    is_wet = humidity + cloud + rng.normal(0, 8, 600) > 110
    gaps = np.flatnonzero(humidity + cloud > 160)[:5].tolist()
    rain = without(gaps, only_where(is_wet, (humidity / 10 + rng.normal(0, 0.3, 600)).round(1)))
    changes, _ = fill(make_table(humidity=humidity, cloud=cloud, wind=wind, rain=rain), "rain")
    assert len([row for row in changes if not is_wet[row]]) <= 0.05 * np.sum(~is_wet)
    assert len(changes.keys() & set(gaps)) >= 4


def test_gaps_that_are_only_commoner_in_some_rows_are_filled(rng):
    size = rng.normal(50, 10, 400).round(1)
    is_gap = rng.random(400) < np.where(size > 55, 0.6, 0.05)
    changes, _ = fill(make_table(size=size, cost=only_where(~is_gap, (size + rng.normal(0, 2, 400)).round())), "cost")
    assert list(changes) == np.flatnonzero(is_gap).tolist()


@pytest.mark.parametrize("time", ["date", "week", "quarter"])
def test_the_latest_rows_are_filled_wherever_they_stand(rng, time):
    weeks = rng.permutation(ROWS) // 3
    times = {"date": NEW_YEAR + 7 * weeks, "week": weeks, "quarter": np.char.add("Q", (1 + weeks // 10).astype(str))}
    visits = rng.integers(50, 150, ROWS)
    sales = only_where(weeks < 30, 2 * visits + rng.normal(0, 5, ROWS).round())
    index = (100 + weeks + rng.normal(0, 0.1, ROWS)).round(2)  # it gives the time away
    table = make_table(**{time: times[time]}, price_index=index, visits=visits, sales=sales, dates=("date",))
    changes, _ = fill(table, "sales")
    assert list(changes) == np.flatnonzero(weeks >= 30).tolist()


def test_rows_from_before_a_column_began_stay_blank(rng):
    year = rng.integers(1950, 2000, ROWS)
    division = only_where(year >= 1969, rng.choice(["east", "west"], ROWS))
    _, left = fill(make_table(year=year, division=division), "division")
    assert left == {"not_applicable": np.flatnonzero(year < 1969).tolist()}


@pytest.mark.parametrize("columns", [("age", "year"), ("age", "birth_year"), ("birth_year",)])
def test_children_are_not_the_latest_rows(rng, columns):
    age = rng.integers(1, 70, ROWS)
    known = {"age": age, "year": np.full(ROWS, 2020), "birth_year": 2020 - age}
    income = only_where(age > 15, (500 * age + rng.normal(0, 900, ROWS)).round())
    _, left = fill(make_table(**{name: known[name] for name in columns}, income=income), "income")
    assert left == {"not_applicable": np.flatnonzero(age <= 15).tolist()}


def test_recent_dates_are_filled_if_the_table_holds_only_what_has_happened(rng):
    ended = NEW_YEAR + rng.integers(0, 150, 400)
    started = ended - rng.integers(1, 40, 400)
    gaps = np.flatnonzero(rng.random(400) < 0.05).tolist()
    changes, left = fill(make_table(started=started, ended=without(gaps, ended), dates=("started", "ended")), "ended")
    assert all(started[row] + 15 > ended.max() for row in left.get("not_yet", []))
    assert len(changes) >= 0.8 * len(gaps)


def test_an_amount_from_its_rounded_tax_has_an_interval(rng):
    net = rng.uniform(10, 900, ROWS).round(2)
    changes, _ = fill(make_table(net=without(GAPS, net), tax=(net * 0.07).round(2)), "net")
    for row in GAPS:
        low, high = changes[row].interval
        assert low <= net[row] <= high <= low + 0.15


def test_a_mostly_blank_count_that_is_never_zero_stays(rng):
    stays = rng.geometric(0.6, 400) - 1
    _, left = fill(make_table(age=rng.integers(20, 90, 400), stays=only_where(stays > 0, stays)), "stays")
    assert left == {"not_applicable": np.flatnonzero(stays == 0).tolist()}


def test_the_condition_that_decides_most_rows_explains_the_blanks(rng):
    country = rng.choice(["US", "CA", "DE", "FR", "UK"], 400)
    has_region = np.isin(country, ["US", "CA"])
    carrier = only_where(rng.random(400) < 0.75, np.where(has_region, "UPS", "DHL"))
    region = only_where(has_region, rng.choice(["north", "south"], 400))
    table = make_table(country=country, carrier=carrier, region=region)
    [column] = fill_blanks(Database((table,)), table.name, FillOptions(columns=("region",))).columns
    assert [left.reason for left in column.left] == ["region applies only if country is CA or US"]
