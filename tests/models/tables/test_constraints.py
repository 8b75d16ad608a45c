"""Each kind of constraint is found in spite of some errors, and none is found in noise."""

import numpy as np
import pytest

from relatrix_models.tables import mine_constraints
from tests.support.tables import make_table, only_where, without

ROWS = 150


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def texts(table, kind):
    return [found.text for found in mine_constraints(table) if found.kind == kind]


@pytest.mark.parametrize(
    ("text", "compute"),
    [
        ("a + b", lambda a, b, c: a + b),
        ("a × b", lambda a, b, c: a * b),
        ("a × b - c", lambda a, b, c: a * b - c),
        ("(a - b) × c", lambda a, b, c: (a - b) * c),
        ("1.19 × a", lambda a, b, c: 1.19 * a),
        ("1.8 × a + 32", lambda a, b, c: 1.8 * a + 32),
        ("0.2 × a × b", lambda a, b, c: 0.2 * a * b),
        ("a × b + 4.95", lambda a, b, c: a * b + 4.95),
        ("100 - 100 × b / a", lambda a, b, c: 100 * (a - b) / a),
        ("a / (b / 100)²", lambda a, b, c: a / (b / 100) ** 2),
        ("(a + b + c) / 3", lambda a, b, c: (a + b + c) / 3),
        ("0.2 × a + 0.3 × b + 0.5 × c", lambda a, b, c: 0.2 * a + 0.3 * b + 0.5 * c),
    ],
)
def test_a_formula_is_found_beside_wrong_cells_and_other_columns(rng, text, compute):
    a, b, c, other = rng.uniform(10, 90, (4, ROWS)).round(2)
    result = compute(a, b, c).round(2)
    result[[5, 50, 100]] += [3, -7, 11]
    [formula] = mine_constraints(make_table(a=a, other=other, b=b, c=c, result=result)).formulas
    assert (formula.text, formula.confidence) == (f"result = {text}", (ROWS - 3) / ROWS)


def test_hours_between_two_times(rng):
    start = 19_700 + rng.integers(0, 10_000, ROWS) / 96
    hours = rng.integers(4, 40, ROWS) / 4
    table = make_table(start=start, end=start + hours / 24, hours=hours, dates=("start", "end"))
    [formula] = mine_constraints(table).formulas
    assert formula.solve("hours", {"start": start, "end": start + 0.25, "hours": hours}).tolist() == [6] * ROWS


def test_a_close_trend_is_no_formula(rng):
    a, b = rng.uniform(10, 90, (2, ROWS)).round(1)
    table = make_table(a=a, b=b, near=(a + b + rng.normal(0, 0.3, ROWS)).round(1), root=np.sqrt(a * b).round())
    assert texts(table, "formula") == []


def test_a_dependency_survives_typos(rng):
    zips = rng.integers(0, 12, ROWS)
    cities = np.array([f"city {code // 2}" for code in zips])
    cities[:4] = "typo"
    assert texts(make_table(zip=zips.astype(str), city=cities), "dependency") == ["city is fixed by zip"]


def test_the_order_of_the_rows(rng):
    amounts = rng.normal(0, 50, ROWS).round(2)
    table = make_table(
        month=np.arange("2010-01", "2022-07", dtype="datetime64[M]").astype("datetime64[D]").astype(float),
        store=np.repeat(list("edcba"), ROWS // 5),
        amount=amounts,
        balance=np.cumsum(amounts[::-1])[::-1].round(2),
        dates=("month",),
    )
    assert texts(table, "sequence") == [
        "month goes up by 1 month a row",
        "balance = the balance below + amount",
        "The rows with one store stand together",
    ]


def test_a_placeholder_stands_apart_from_the_other_values(rng):
    degrees = np.where(np.arange(ROWS) % 10 == 0, -999, rng.normal(5, 6, ROWS).round())
    table = make_table(degrees=degrees, score=rng.integers(0, 101, ROWS) | 1)
    assert texts(table, "placeholder") == ["In degrees, -999 stands for no value"]


def test_a_condition_is_stated_by_the_plainest_column(rng):
    cities = rng.integers(0, 12, ROWS)
    countries = np.array(["Brazil", "Germany", "USA"])[cities // 4]
    regions = only_where(countries != "Germany", cities.astype(str))
    table = make_table(city=cities.astype(str), country=countries, region=regions)
    assert texts(table, "applies_if") == ["region applies only if country is not Germany"]


@pytest.mark.parametrize(("rows", "blank_share"), [(30, 0.1), (150, 0.05), (150, 0.3), (600, 0.8)])
def test_noise_has_no_constraints_between_columns(rng, rows, blank_share):
    columns = {f"number {n}": rng.normal(50, 10, rows).round(n % 3) for n in range(8)}
    columns |= {f"category {n}": rng.integers(0, 2 + 3 * n, rows).astype(str) for n in range(6)}
    table = make_table(**{name: only_where(rng.random(rows) > blank_share, cells) for name, cells in columns.items()})
    assert [found.text for found in mine_constraints(table) if len(found.attributes) > 1] == []


@pytest.mark.parametrize("rows", [0, 1, 2, 9, 20])
def test_tables_with_hardly_any_values(rows):
    some = without([0], np.arange(rows) % 3)
    table = make_table(empty=np.full(rows, np.nan), same=np.ones(rows), some=some, text=without([1], ["a"] * rows))
    assert "applies_if" not in {found.kind for found in mine_constraints(table)}


def test_a_trend_that_rounding_makes_fit_is_no_formula(rng):
    city = rng.integers(14, 30, ROWS)
    highway = city + rng.integers(5, 11, ROWS)
    combined = (1 / (0.55 / city + 0.45 / highway) + rng.normal(0, 0.25, ROWS)).round()
    assert texts(make_table(city=city, highway=highway, combined=combined), "formula") == []
