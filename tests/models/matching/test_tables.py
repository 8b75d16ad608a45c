import csv
import random
import subprocess
import sys

import numpy as np
import pytest

from benchmarks.matching import cases, generated
from benchmarks.matching.measuring import run_case
from relatrix.file_jobs.reading import read_table
from relatrix_models.data.table import Column, Table
from relatrix_models.matching import deduplicate, match_tables, merge_clusters
from relatrix_models.matching.clusters import number_in_order
from relatrix_models.matching.records.fields import read_field
from relatrix_models.matching.records.seeds import seed_things

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def table_of(rows):
    columns = enumerate(zip(*rows, strict=True))
    return Table("t", tuple(Column.from_texts(f"c{at}", [cell or None for cell in cells]) for at, cells in columns))


def f1_of(case):
    tables = case.read_as_tables()
    if len(tables) == 1:
        return case.score(cases.pairs_in(deduplicate(*tables).clusters.tolist()))[0]
    matches = match_tables(*tables).matches
    return case.score(zip(matches.left.tolist(), matches.right.tolist(), strict=True))[0]


def codes(found):
    return [warning.code for warning in found.warnings]


@pytest.mark.parametrize("name", ["households", "product-sizes", "swapped-nicknames-moved"])
def test_twins_and_sizes_stay_apart_and_people_who_moved_do_not(reference_data, name):
    with (reference_data / f"cases/dedupe-{name}.answers.csv").open() as file:
        things = np.array([int(row["thing"]) for row in csv.DictReader(file)])
    found = deduplicate(read_table(reference_data / f"cases/dedupe-{name}.csv"))
    assert found.clusters.tolist() == number_in_order(things).tolist()


@pytest.mark.parametrize(
    ("name", "things"), [("shared-currency-name", 80), ("same-item-other-brand", 36), ("forty-copies", 50)]
)
def test_a_shared_value_merges_nothing_and_forty_copies_are_one(reference_data, name, things):
    assert deduplicate(read_table(reference_data / f"cases/dedupe-{name}.csv")).clusters.max() + 1 == things


def test_copies_are_one_whatever_a_further_column_says(reference_data):
    table = read_table(reference_data / "cases/dedupe-forty-copies.csv")
    further = Column.from_numbers("amount", np.random.default_rng(0).integers(10_000, size=len(table)))
    assert deduplicate(Table("t", (further, *table.columns))).clusters.max() + 1 == 50


def test_sister_products_are_not_matched(reference_data):
    left, right = (read_table(reference_data / f"cases/match-sister-products-{side}.csv") for side in ("left", "right"))
    matches = match_tables(left, right).matches
    assert sorted(zip(matches.left.tolist(), matches.right.tolist(), strict=True)) == [(n, n) for n in range(40)]


def test_equal_rows_of_numbers_are_one_unless_chance_explains_them(reference_data):
    mixes = deduplicate(read_table(reference_data / "tables/concrete.csv"))
    assert (mixes.clusters.max() + 1, codes(mixes)) == (1005, [])
    passengers = deduplicate(read_table(reference_data / "tables/titanic.csv"))
    assert (passengers.clusters.max() + 1, codes(passengers)) == (891, ["equal_by_chance"])


@pytest.mark.parametrize("name", ["penguins", "Monarch", "people-once", "retail-invoices", "chinook-Track"])
def test_a_list_with_no_duplicates_is_left_alone(name):
    (table,) = cases.DISTINCT[name]().read_as_tables()
    assert deduplicate(table).clusters.max() + 1 >= 0.99 * len(table)


def test_one_customers_orders_are_events_and_not_duplicates():
    rng = random.Random(0)
    customers = [
        [row["given_name"], row["surname"], row["address_1"]] for row in cases.DISTINCT["febrl-once"]().tables[0]
    ]
    orders = table_of([customer for customer in customers[:40] for _ in range(6)])
    own = (Column.from_numbers(name, np.array(rng.sample(range(9000), len(orders)))) for name in ("total", "weight"))
    found = deduplicate(Table("t", (*orders.columns, *own)))
    assert found.clusters.max() + 1 == len(orders)


def test_a_full_name_beside_its_parts_changes_no_cluster():
    case = cases.LABELLED["people"]()
    rows = [row | {"full": f"{row['first_name']} {row['surname']}"} for row in case.tables[0]]
    (plain,), (widened,) = case.read_as_tables(), cases.Case([rows], case.things).read_as_tables()
    assert deduplicate(widened).clusters.tolist() == deduplicate(plain).clusters.tolist()


def test_namesakes_whose_email_addresses_spell_their_names_stay_apart():
    assert f1_of(cases.one_table(generated.customers(12_000, names=40))) >= 0.995


def test_names_that_recur_by_chance_do_not_start_as_one_thing():
    rng = random.Random(0)
    people = cases.DISTINCT["febrl-once"]().tables[0][:40]
    given, last = ([row[part] for row in people if row[part]] for part in ("given_name", "surname"))

    def seeded(names):
        typed = table_of([[generated.misspell(name, rng, 0.03)] for name in names])
        return len(names) - len(set(seed_things([read_field(typed.columns)])))

    assert seeded([f"{rng.choice(given)} {rng.choice(last)}" for _ in range(6000)]) == 0
    assert seeded([f"{first} {second}" for first, second in zip(given, last, strict=False)] * 150) > 4000


def test_common_names_and_a_date_of_birth_single_out_a_person():
    assert f1_of(cases.GENERATED["register"]()) >= 0.9


@pytest.mark.parametrize(("name", "least"), [("people", 0.9), ("patents", 0.8), ("abt-buy", 0.97)])
def test_the_labelled_sets_reach_their_f1(name, least):
    assert f1_of(cases.LABELLED[name]()) >= least


def test_neither_the_order_of_the_columns_nor_the_label_matters():
    (table,) = cases.LABELLED["people"]().read_as_tables()
    turned = Table("t", table.columns[::-1], key=table.key, label="city")
    assert deduplicate(turned).clusters.tolist() == deduplicate(table).clusters.tolist()
    assert f1_of(cases.DISGUISED["people-disguised"]()) >= 0.9


def test_a_table_that_repeats_things_is_noticed_on_either_side():
    case = cases.LABELLED["people"]().against_first_rows()
    repeating, listed = case.read_as_tables()
    found = match_tables(repeating, listed)
    assert (found.left_repeats, found.right_repeats, codes(found)) == (True, False, ["repeats_things"])
    assert case.score(zip(found.matches.left, found.matches.right, strict=True))[0] > 0.9
    assert len(set(found.matches.left)) == len(found.matches)

    turned = match_tables(listed, repeating)
    assert (turned.left_repeats, turned.right_repeats) == (False, True)
    assert case.score(zip(turned.matches.right, turned.matches.left, strict=True))[0] > 0.9

    once = match_tables(repeating, listed, many=False).matches
    assert len(set(once.right)) == len(once)


def test_two_copies_of_a_row_both_get_its_match():
    rows = [list(row.values())[1:] for row in cases.DISTINCT["febrl-once"]().tables[0][:100]]
    found = match_tables(table_of([*rows, rows[0]]), table_of(rows))
    assert not found.left_repeats
    assert sorted(found.matches.left[found.matches.right == 0]) == [0, 100]


@pytest.mark.parametrize(
    "rows",
    [
        [["a"]],
        [["a"], ["a"]],
        [["?!"], ["..."]],
        [[" "], ["  "]],
        [["a", " "], ["a", "b"]],
        [["a", ""], ["", "b"]],
        [["東京大学", ""], ["東京 大学", "x"]],
        [["x" * 5000, "1"]] * 40,
    ],
)
def test_odd_tables_give_probabilities(rows):
    table = table_of(rows)
    found = deduplicate(table)
    assert len(found.clusters) == len(rows)
    assert len(found.explain(np.array([0]), np.array([len(rows) - 1]))) == 1
    for many in (None, True, False):
        probabilities = match_tables(table, table_of(rows[-1:]), many=many).matches.probabilities
        assert ((probabilities >= 0.5) & (probabilities <= 1)).all()


def test_random_small_tables_are_never_refused():
    rng = random.Random(0)
    cells = ["", "", "1", "1.5 l", "Ann Lee", "Anne Lee", "S", "M", "-", "H792 lamp", "é", "a@b.org"]
    for _ in range(25):
        width = rng.randrange(1, 4)
        left, right = (table_of([rng.choices(cells, k=width) for _ in range(rng.randrange(1, 7))]) for _ in range(2))
        assert len(deduplicate(left).clusters) == len(left)
        assert (match_tables(left, right).matches.right < len(right)).all()


def test_a_merged_record_has_the_best_supported_value_of_each_column():
    table = table_of(
        [
            ["Jon Smith", "", "Lodnon"],
            ["John Smith", "555 0101", "London"],
            ["JOHN SMITH", "", ""],
            ["John Smith", "", ""],
            ["Ann Lee", "", "London"],
        ]
    )
    merged = merge_clusters(table, np.array([0, 0, 0, 0, 1]))
    assert [column.texts.to_pylist() for column in merged.table.columns] == [
        ["John Smith", "Ann Lee"],
        ["555 0101", None],
        ["London", "London"],
    ]
    assert merged.source_rows.tolist() == [[1, 1, 1], [4, 4, 4]]


def test_matching_loads_no_torch():
    code = (
        "import sys; from relatrix_models.matching import deduplicate;"
        "from relatrix_models.data.table import Column, Table;"
        "deduplicate(Table('t', (Column.from_texts('name', ['Ann Lee', 'Anne Lee', 'Bo Ek']),)));"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_short_tables_weekdays_name_nothing():
    rng = random.Random(0)
    days = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
    rows = [
        {
            "day": days[n % 7],
            "is_weekday": "YN"[n % 7 > 4],
            "high": str(rng.randrange(40, 90)),
            "riders": str(200 + 3 * n),
        }
        for n in range(90)
    ]
    assert run_case(cases.distinct(rows)).merged == 0


def test_repeated_measurements_with_no_name_stay_apart():
    rng = random.Random(0)
    subjects = [{f"trait{column}": str(rng.randrange(40, 120)) for column in range(11)} for _ in range(100)]
    rows = [subject | {"hour": str(hour + rng.randrange(3))} for subject in subjects for hour in range(0, 40, 8)]
    assert run_case(cases.distinct(rows)).merged == 0


def test_rows_that_are_equal_but_for_a_typo_are_found_where_every_value_is_common():
    rng = random.Random(0)
    words = ["".join(rng.choices("bdgklmnprst", k=4)) + rng.choice(["inger", "owski", "ander"]) for _ in range(300)]
    spans = [range(1930, 2000), range(1, 13), range(1, 29)]
    people = [[*rng.sample(words, 2), *(str(rng.choice(span)) for span in spans)] for _ in range(3000)]
    people += [[first[:5] + first[4:], *rest] for first, *rest in people[:60]]
    rows = [dict(zip("abcde", person, strict=True)) for person in people]
    case = cases.Case([rows], [[*range(3000), *range(60)]])
    assert case.score(run_case(case).pairs)[0] >= 0.9


@pytest.mark.parametrize("count", [1, 2, 3, 8, 20])
@pytest.mark.parametrize("words", [1, 2])
def test_a_short_list_matches_itself(count, words):
    rng = random.Random(0)
    names = [" ".join("".join(rng.choices("abdegiklmnorstu", k=7)) for _ in range(words)) for _ in range(2 * count)]
    table = table_of(zip(names[:count], names[count:], strict=True))
    matches = match_tables(table, table).matches
    assert sorted(matches.left) == list(range(count))
    assert matches.left.tolist() == matches.right.tolist()


@pytest.mark.parametrize("code", ["AB-{0:05}", "user{0}@example.com", "020 7946 {0:04}", "10.0.{1}.{2}", "web{0} rack"])
def test_the_codes_of_a_series_are_distinct_things_and_a_copy_is_not(code):
    stock = random.Random(0).choices([str(count) for count in range(30)], k=400)
    rows = [(code.format(number, *divmod(number, 20)), count) for number, count in enumerate(stock)]
    assert deduplicate(table_of([*rows, rows[7]])).clusters.tolist() == [*range(400), 7]


@pytest.mark.parametrize("whole_first", [False, True])
def test_a_name_and_an_address_are_matched_with_their_parts(whole_first):
    rng = random.Random(0)
    firsts = ["Ann", "Omar", "Priya", "Wei", "Sofia", "Lukas", "Noah", "Aisha", "Ivan", "Yuki", "Carlos", "Chloe"]
    lasts = ["Smith", "Garcia", "Patel", "Rossi", "Nguyen", "Okafor", "Silva", "Tanaka", "Novak", "Dubois", "Berg"]
    names = rng.sample([(first, last) for first in firsts for last in lasts], 100)
    people = [
        (*name, str(rng.randrange(1, 90)), rng.choice(["High Street", "Mill Lane", "Park Road"])) for name in names
    ]
    parts = table_of(people[:80])
    whole = table_of([(f"{last}, {first}", f"{number} {street}") for first, last, number, street in people[:19:-1]])
    found = match_tables(whole, parts) if whole_first else match_tables(parts, whole)
    in_whole, in_parts = (found.matches.left, found.matches.right)[:: 1 if whole_first else -1]
    is_right = in_parts + in_whole == 99
    assert is_right.sum() == 60
    assert is_right.mean() > 0.95
    (evidence,) = found.explain(found.matches.left[:1], found.matches.right[:1])
    assert {column.right_column if whole_first else column.left_column for column in evidence} == {"c0 + c1", "c2 + c3"}


def test_a_ledger_matches_a_statement_whose_amounts_are_negative():
    rng = np.random.default_rng(0)
    payees = rng.choice(["Acme Supplies", "City Water", "Northwind Energy", "Harbour Hotel"], 150).tolist()
    days, amounts = rng.integers(19_000, 19_060, 150), rng.integers(100, 90_000, 150) / 100

    def book(sign):
        dates = Column.from_numbers("day", days, "date")
        return Table("t", (dates, Column.from_texts("to", payees), Column.from_numbers("sum", sign * amounts)))

    matches = match_tables(book(1).take(np.arange(120)), book(-1).take(np.arange(30, 150))).matches
    assert sorted(zip(matches.left, matches.right + 30, strict=True)) == [(row, row) for row in range(30, 120)]


def test_amounts_are_compared_though_two_books_share_few_rows():
    rng = np.random.default_rng(0)
    payees = rng.choice([f"{name} Trading" for name in ("Acme", "Borel", "Corvan", "Dunmore", "Elstow", "Farrow")], 390)
    dates = Column.from_numbers("day", rng.integers(19_000, 19_090, 390), "date")
    amounts = Column.from_numbers("sum", rng.integers(100, 90_000, 390) / 100)
    book = Table("t", (dates, Column.from_texts("to", payees.tolist()), amounts))
    matches = match_tables(book.take(np.arange(200)), book.take(np.arange(190, 390))).matches
    assert sorted(zip(matches.left, matches.right + 190, strict=True)) == [(row, row) for row in range(190, 200)]
