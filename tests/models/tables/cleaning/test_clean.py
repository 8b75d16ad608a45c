"""Each kind of error is mended, and what only looks like it is left alone. Tables are read from CSV."""

import csv
import io
import random
from dataclasses import replace
from datetime import date, timedelta

import pytest

from benchmarks.planted_errors import KINDS, PLACEHOLDER, make_orders, plant
from relatrix.file_jobs.reading import FileContent, read_table
from relatrix.values import units
from relatrix_models.data.table import Column, Table
from relatrix_models.fitting.control import Control
from relatrix_models.fitting.deadline import Deadline
from relatrix_models.tables import CleanOptions, clean_table

ROWS = 120
PLACES = [
    ("02134", "Boston", "MA"),
    ("02139", "Boston", "MA"),
    ("35233", "Birmingham", "AL"),
    ("35801", "Huntsville", "AL"),
    ("60601", "Chicago", "IL"),
    ("60614", "Chicago", "IL"),
    ("75201", "Dallas", "TX"),
    ("77002", "Houston", "TX"),
]
OPTIONS = CleanOptions(read_unit=units.parse)


def orders():
    rng = random.Random(0)
    rows = []
    for row in range(ROWS):
        zip_code, city, state = PLACES[row % len(PLACES)]
        quantity, price = rng.randint(1, 9), rng.randint(500, 9000) / 100
        ordered = date(2024, 1, 1) + timedelta(days=rng.randrange(300))
        rows.append(
            {
                "day": str(date(2024, 1, 1) + timedelta(days=row)),
                "zip": zip_code,
                "city": city,
                "state": state,
                "phone": f"({rng.randint(200, 999)}) 555-{rng.randrange(10_000):04}",
                "payment": rng.choice(["Credit card", "Bank transfer", "Invoice"]),
                "gift": rng.choice(["yes", "no"]),
                "quantity": str(quantity),
                "price": f"{price:.2f}",
                "total": f"{quantity * price:.2f}",
                "weight": f"{rng.uniform(1.5, 4):.2f} kg",
                "height": str(rng.randint(150, 195)),
                "ordered": str(ordered),
                "shipped": str(ordered + timedelta(days=rng.randint(1, 6))),
            }
        )
    return rows


def read(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return read_table(FileContent("table.csv", text.getvalue().encode()))


def clean(rows, **options):
    return clean_table(read(rows), replace(OPTIONS, **options))


def changed(cleaning):
    return {(change.row, change.column): change.text or change.value for change in cleaning.changes}


def corrected(rows, *positions):
    return {(row, name): str(text) or None for row in positions for name, text in rows[row].items()}


def test_a_sound_table_is_left_alone():
    cleaning = clean(orders())
    assert (cleaning.changes, cleaning.odd, cleaning.rows_to_check) == ((), (), ())


@pytest.mark.parametrize(
    ("column", "spoil"),
    [
        ("city", lambda text: text.replace("ming", "mng")),
        ("city", lambda text: "Dallas"),
        ("city", lambda text: ""),
        ("city", lambda text: "n/a"),
        ("payment", lambda text: text[:2] + text[3] + text[2] + text[4:]),
        ("payment", str.upper),
        ("payment", lambda text: f"{text} {text}"),
        ("gift", lambda text: text[0].upper()),
        ("height", lambda text: f"[{text}]"),
        ("phone", lambda text: text.replace("(", "").replace(") ", "-")),
        ("weight", lambda text: f"{float(text[:-3]) * 1000:.0f} g"),
        ("weight", lambda text: text.replace(" kg", "KG")),
        ("weight", lambda text: text.replace(" kg", "")),
        ("price", lambda text: f"${text}"),
        ("price", lambda text: text.replace(".", ",")),
        ("price", lambda text: f"{float(text) * 100:.0f}"),
        ("quantity", lambda text: ""),
        ("quantity", lambda text: str(int(text) % 9 + 1)),
        ("total", lambda text: f"{float(text) + 17.31:.2f}"),
        ("total", lambda text: "-999"),
        ("height", lambda text: f"{int(text) / 100}"),
        ("ordered", lambda text: date.fromisoformat(text).strftime("%d %b %Y")),
        ("day", lambda text: "2023-05-05"),
    ],
)
def test_one_error_is_mended_and_nothing_else_changes(column, spoil):
    rows = orders()
    right = read(rows)[column]
    rows[10][column] = spoil(rows[10][column])
    cleaning = clean(rows)
    assert list(changed(cleaning)) == [(10, column)], cleaning.odd
    (change,) = cleaning.changes
    assert (change.text or change.value) in (right.texts[10].as_py(), pytest.approx(right.values[10]))
    assert 0.8 <= change.probability < 1


def test_a_reason_counts_the_rows_of_the_group():
    rows = orders()
    rows[2]["city"] = "Dallas"
    assert clean(rows).changes[0].reason == "14 of the 15 rows with zip 35233 have Birmingham"


def test_the_rest_of_the_row_shows_that_the_determinant_is_wrong():
    rows = orders()
    rows[2]["zip"] = "75201"
    assert changed(clean(rows)) == {(2, "zip"): "35233"}


def test_in_a_sorted_table_the_rows_beside_it_show_which_cell_is_wrong():
    rows = [{"invoice": f"A{row // 10}", "customer": f"C{row // 10 * 7}"} for row in range(200)]
    rows[15]["customer"] = "C70"
    rows[44]["invoice"] = "A17"
    assert changed(clean(rows)) == {(15, "customer"): "C7", (44, "invoice"): "A4"}


def test_two_namesakes_stay_and_do_not_excuse_the_scattered_errors():
    rows = [{"surname": f"S{row % 40}", "team": f"T{row % 40 % 17}"} for row in range(1600)]
    for row in range(0, 280, 40):
        rows[row]["team"] = "T5"
    scattered = range(321, 360)
    for row in scattered:
        rows[row]["team"] = f"T{(row % 40 + 3) % 17}"
    assert changed(clean(rows)) == {(row, "team"): f"T{row % 40 % 17}" for row in scattered}


def test_a_placeholder_is_cleared_beside_another_negative_number():
    rows = [{"n": row % 7, "price": 90_000 + row * row * 13} for row in range(ROWS)]
    rows[3]["price"] = -999
    rows[9]["price"] = -120_000
    assert changed(clean(rows)) == {(3, "price"): None}


def test_lost_leading_zeros_come_back():
    rows = orders()
    rows[0]["zip"] = "2134"
    assert changed(clean(rows)) == {(0, "zip"): "02134"}


@pytest.mark.parametrize("names", [("city", "state"), ("state", "phone"), ("price", "total"), ("ordered", "shipped")])
def test_swapped_cells_change_back(names):
    rows = orders()
    first, second = names
    for row in (5, 50):
        rows[row][first], rows[row][second] = rows[row][second], rows[row][first]
    sound = read(orders())
    mended = {(change.row, change.column): change.value for change in clean(rows).changes}
    assert mended == {
        (row, name): sound[name].texts[row].as_py() if sound[name].levels else sound[name].values[row]
        for row in (5, 50)
        for name in names
    }


def test_a_value_that_slipped_into_its_neighbour_goes_back():
    rows = orders()
    rows[6] |= {"city": "Dallas, TX", "state": ""}
    assert changed(clean(rows)) == {(6, "city"): "Dallas", (6, "state"): "TX"}


def test_a_placeholder_is_cleared_but_the_tables_own_mark_for_a_blank_stays():
    rows = orders()
    rows[3]["height"] = "-999"
    for row in (7, 30, 31):
        rows[row]["height"] = "NA"
    assert changed(clean(rows)) == {(3, "height"): None}


def test_garbled_characters_are_decoded():
    rows = [{"name": name, "n": n} for n, name in enumerate(["JosÃ© Ruiz", "Zoë Hart", "Marks &amp; Sons", "Ann Lee"])]
    assert changed(clean(rows)) == {(0, "name"): "José Ruiz", (2, "name"): "Marks & Sons"}


def test_what_has_no_likely_repair_is_listed_as_odd():
    rows = orders()
    rows[4]["height"] = "tall"
    rows[9]["height"] = "612"
    rows[20]["weight"] = "<1.00 kg"
    cleaning = clean(rows)
    assert cleaning.changes == ()
    assert {(suspect.row, suspect.column) for suspect in cleaning.odd} == {(4, "height"), (9, "height"), (20, "weight")}
    assert set(cleaning.rows_to_check) == {4, 9, 20}


@pytest.mark.parametrize(
    "values",
    [
        ["GasA"] * 110 + ["GasW"] * 3,
        ["car"] * 60 + ["rail"] * 45 + ["carpool"] * 8,
        ["iPadOS 17"] * 60 + ["Windows 11"] * 45 + ["iOS 17"] * 8,
        ["Austria"] * 70 + ["Australia"] * 9 + ["Iran"] * 30 + ["Iraq"] * 4,
        ["A"] * 50 + ["B"] * 50 + ["A-"] * 3 + ["B+"] * 2,
        ["Guard-Forward"] * 100 + ["Forward-Guard"] * 2,
        [str(number) for number in range(100, 220)] + ["CM117", "CM166"],
        [f"{group:03}{part}" for group in range(95, 125) for part in range(5)]
        + [str(group) for group in range(100, 125)],
        ["1 day"] * 5 + [f"{count} days" for count in range(2, 100)],
        [str(round(1.08**power)) for power in range(110)],
        ["-45.5"] + [f"{amount}.5" for amount in range(10, 120)],
    ],
)
def test_true_values_that_look_like_errors_stay(values):
    random.Random(0).shuffle(values := list(values))
    assert clean([{"n": row * row, "value": value} for row, value in enumerate(values)]).changes == ()


def test_a_column_that_only_mostly_follows_another_stays():
    rng = random.Random(1)
    rows = []
    for person in range(80):
        jobs = rng.sample(["clerk", "driver", "nurse", "teacher"], 2)
        moved_in = rng.randint(1, 7) if person % 5 == 0 else 8
        rows += [{"person": f"P{person}", "year": 2010 + year, "job": jobs[year >= moved_in]} for year in range(8)]
    assert clean(rows).changes == ()


def test_exceptions_that_another_column_explains_stay():
    rows = orders()
    for row, cut in zip(range(0, 100, 17), (3.1, -4.7, 2.25, -1.3, 6.05, -0.9), strict=True):
        rows[row] |= {"payment": "Voucher", "total": f"{float(rows[row]['total']) - cut:.2f}"}
    assert clean(rows).changes == ()


def test_a_blank_that_does_not_apply_stays():
    rows = orders()
    for row in rows:
        row["depot"] = f"Depot {row['state']}" if row["gift"] == "no" else ""
    assert clean(rows).changes == ()


def test_the_tables_own_typos_teach_it_to_see_unlikely_ones():
    rows = orders()
    rows[1]["gift"] = "xo" if rows[1]["gift"] == "no" else "yxs"
    for row in range(0, ROWS, 3):
        text = rows[row]["city"]
        rows[row]["city"] = text.replace(text[1 + row % 5], "x") if row % 2 else text
        rows[row]["payment"] = (
            rows[row]["payment"].replace("ace"[row % 9 // 3], "x") if row % 4 == 0 else rows[row]["payment"]
        )
    sound = orders()
    wrong = {(row, name) for row in range(ROWS) for name in rows[0] if rows[row][name] != sound[row][name]}
    assert changed(clean(rows)) == {(row, name): sound[row][name] for row, name in wrong}


def test_a_misspelled_word_in_free_text_is_suggested():
    rows = [{"n": row * row, "address": f"{row} Kensington {'Street' if row % 2 else 'Avenue'}"} for row in range(400)]
    rows[7]["address"] = "7 Kensnigton Street"
    assert changed(clean(rows, min_probability=0.3)) == {(7, "address"): "7 Kensington Street"}


def reports():
    """Four sites copy one that is often wrong, and so outvote the three that are nearly always right."""
    rng = random.Random(0)
    truths, rows = {}, []
    for flight in range(60):
        truth = truths[f"F{flight}"] = f"{rng.randint(1, 12)}:{rng.randrange(60):02} pm"
        copied = truth if flight % 3 else f"{rng.randint(1, 12)}:{rng.randrange(60):02} pm"
        for site in "abcdefg":
            own = truth if rng.random() < 0.9 else f"{rng.randint(1, 12)}:{rng.randrange(60):02} pm"
            rows.append({"source": site, "flight": f"F{flight}", "landed": own if site in "abc" else copied})
    return rows, [row | {"landed": truths[row["flight"]]} for row in rows]


def test_sources_that_copy_each_other_share_a_vote():
    rows, truths = reports()
    mended = changed(clean(rows, min_probability=0.5))
    right = sum(truths[row][name] == text for (row, name), text in mended.items())
    assert right >= 0.9 * len(mended)
    assert right >= 0.8 * sum(row != truth for row, truth in zip(rows, truths, strict=True))


def test_shops_that_differ_in_price_are_no_sources():
    rows = [
        {"shop": row["source"], "item": row["flight"], "price": row["landed"][:-3].replace(":", ".")}
        for row in reports()[0]
    ]
    assert clean(rows).changes == ()


@pytest.mark.parametrize(
    ("write", "mend"),
    [
        (lambda first, last: f"{last}, {first}", lambda first, last: f"{first} {last}"),
        (lambda first, last: f"{first} {last} (old)", lambda first, last: f"{first} {last}"),
        (lambda first, last: f"{first} {last} Ltd", lambda first, last: f"{first} {last} Limited"),
    ],
)
def test_an_edit_in_the_examples_is_repeated_across_the_column(write, mend):
    people = [
        (first, last) for first in ("Ann", "Bob", "Cyd", "Dee", "Eve") for last in ("Hill", "Moss", "Park", "Wood")
    ]
    sound = [{"n": row * row, "name": mend(*person)} for row, person in enumerate(people)]
    rows = [own | {"name": write(*people[row])} if row % 4 == 0 else own for row, own in enumerate(sound)]
    assert clean(rows).changes == ()
    cleaning = clean(rows, examples=corrected(sound, 0, 1, 4))
    assert changed(cleaning) == {(row, "name"): sound[row]["name"] for row in range(0, 20, 4)}
    assert [change.probability == 1 for change in cleaning.changes] == [True, True, False, False, False]


def test_an_example_that_confirms_a_cell_stops_the_changes_like_it():
    rows = orders()
    for row in (3, 40, 77):
        rows[row]["height"] = "-999"
    assert len(clean(rows).changes) == 3
    assert clean(rows, examples=corrected(rows, 3)).changes == ()


def test_a_correction_holds_for_the_rest_of_its_group():
    sound = [row | {"state": "GA"} if row["zip"] == "35801" else row for row in orders()]
    mended = changed(clean(orders(), examples=corrected(sound, 3)))
    assert mended == {(row, "state"): "GA" for row in range(3, ROWS, len(PLACES))}


def test_only_the_wanted_columns_change_and_never_a_computed_one():
    rows = orders()
    rows[2] |= {"city": "Birmnigham", "payment": rows[2]["payment"].upper(), "total": "1.00"}
    assert set(changed(clean(rows, columns=("city",)))) == {(2, "city")}
    assert set(changed(clean(rows, computed={"total": ("quantity", "price")}))) == {(2, "city"), (2, "payment")}


def test_with_a_threshold_of_one_every_finding_is_a_suspect_with_its_repair():
    rows = orders()
    rows[2]["city"] = "Birmnigham"
    cleaning = clean(rows, min_probability=1)
    (suspect,) = cleaning.odd
    assert cleaning.changes == ()
    assert suspect.repair.value == "Birmingham"
    assert suspect.suspicion >= suspect.repair.probability > 0.9


def test_after_the_deadline_the_steps_are_left_out_and_named():
    rows = orders()
    rows[2]["city"] = "Birmnigham"
    control = Control(deadline=Deadline.after(0))
    assert clean_table(read(rows), OPTIONS, control).changes == ()
    assert "the search for typos" in control.deadline.left_out


@pytest.mark.parametrize("row_count", [0, 1, 2, 30])
def test_tables_that_are_tiny_blank_or_constant(row_count):
    columns = (
        Column.from_texts("blank", [None] * row_count),
        Column.from_texts("marks", ["n/a"] * row_count),
        Column.from_texts("same", ["x"] * row_count),
        Column.from_numbers("none", [float("nan")] * row_count),
        Column.from_numbers("zero", [0] * row_count),
        Column.from_numbers("day", [19_000] * row_count, "date"),
    )
    assert clean_table(Table("table", columns)).changes == ()


def test_planted_errors_of_every_kind_are_mended_with_honest_probabilities():
    sound = make_orders(800)
    dirty = plant(sound, KINDS, 0.03, seed=0)
    right = read(sound.to_dict("records"))
    changes = clean(dirty.to_dict("records")).changes
    outcomes = []
    for change in changes:
        column = right[change.column]
        is_cleared = change.value is None and dirty.at[change.row, change.column] == PLACEHOLDER
        is_text = column.texts[change.row].as_py() in (change.value, change.text)
        outcomes.append(is_cleared or is_text or change.value == pytest.approx(column.values[change.row]))
    assert sum(outcomes) > 0.6 * (dirty != sound).to_numpy().sum()
    assert sum(outcomes) >= sum(change.probability for change in changes) - 0.02 * len(changes)


def test_a_rare_value_that_is_new_or_that_another_column_bears_out_is_only_listed():
    places = [("Dallas", "TX", "US"), ("Denver", "CO", "US"), ("Paris", "IDF", "FR"), ("Lyon", "ARA", "FR")]
    cells = [*places * 50, ("Houston", "TX", "US"), ("Paris", "TX", "US")]
    cleaning = clean([dict(zip(("city", "region", "country"), place, strict=True)) for place in cells])
    assert (200, "city") in {(odd.row, odd.column) for odd in cleaning.odd}
    assert not changed(cleaning).keys() & {(200, "city"), (201, "country")}
