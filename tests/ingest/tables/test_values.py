import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.workbooks import workbook


def column(*cells, name="v", delimiter="\t"):
    return "\n".join([f"id{delimiter}{name}", *(f"r{at}{delimiter}{cell}" for at, cell in enumerate(cells))])


def values(result, name="v"):
    return [row.get(name) for row in result.values.values()]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["3750", "-2", "NA", "-", ""], [3750, -2, None, None, None]),
        (["39,1", "1.234,5", "2.000"], [39.1, 1234.5, 2000]),
        (["39.1", "1,234.5", "2,000", "12,34,567"], [39.1, 1234.5, 2000, 1234567]),
        (["1\u00a0234,5", "1\u202f000", "7"], [1234.5, 1000, 7]),
        (["1'234.50", "1’000"], [1234.5, 1000]),
        (["$1,200", "-$5", "($7)", "$(8)", "9"], [1200, -5, -7, -8, 9]),
        (["12,50 €", "1.200,00€"], [12.5, 1200]),
        (["12%", "7.5 %"], [12, 7.5]),
        (["39.1 mm", "40 mm"], [39.1, 40]),
        (["−3", "4-", "+5", "１２", "1e-3", ".5"], [-3, -4, 5, 12, 0.001, 0.5]),
    ],
)
def test_spellings_of_numbers(read, cells, expected):
    result = read(column(*cells))
    assert (values(result), result.kinds) == (expected, {"v": "number"})


def test_any_number_comes_back_from_any_spelling(read):
    @settings(max_examples=25, derandomize=True, deadline=None)
    @given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,", "'."]))
    def check(cents, marks):
        cells = [f"{number / 100:,.2f}".translate(str.maketrans(",.", marks)) for number in cents]
        assert values(read(column(*cells))) == [number / 100 for number in cents]

    check()


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-01"],
        ["31/01/2024", "01/02/2024"],
        ["1/31/2024", "2/1/2024"],
        ["31.01.2024", "1.2.2024"],
        ["2024/01/31", "2024/2/1"],
        ["31 Jan 2024", "01-FEB-24"],
        ["January 31st, 2024", "Thu, Feb 1, 2024"],
    ],
)
def test_spellings_of_dates(read, cells):
    result = read(column(*cells, "N/A"))
    assert (values(result), result.kinds) == (["2024-01-31", "2024-02-01", None], {"v": "date"})


def test_times(read):
    result = read(column("1/31/2024 12:05 AM", "2/1/2024 3:00:09 pm", "2024-03-01 10:00:00Z"))
    assert values(result) == ["2024-01-31T00:05:00", "2024-02-01T15:00:09", "2024-03-01T10:00:00+00:00"]
    assert values(read(column("2024-03-01 10:00:00"))) == ["2024-03-01T10:00:00"]


@pytest.mark.parametrize(
    ("cells", "option", "choices"),
    [
        (["1,234", "950"], "decimal", {"point": [1234, 950], "comma": [1.234, 950]}),
        (["1.234", "950"], "decimal", {"point": [1.234, 950], "comma": [1234, 950]}),
        (["01/02/2024"], "dates", {"day_first": ["2024-02-01"], "month_first": ["2024-01-02"]}),
    ],
)
def test_an_ambiguous_spelling_needs_an_option(read, refused, cells, option, choices):
    text = column(*cells, name="amount", delimiter=";")
    problem = refused(text, delimiter=";")
    assert (problem.code, problem.line) == ("ambiguous_file", 2)
    assert all(part in problem.detail for part in ("'amount'", *(f"{option}={choice}" for choice in choices)))
    for choice, expected in choices.items():
        assert values(read(text, delimiter=";", **{option: choice}), "amount") == expected


def test_three_decimals_in_a_plain_file_are_read_with_a_warning(read):
    result = read(column("1.234", "2.500", delimiter=","))
    assert values(result) == [1.234, 2.5]
    assert "decimal=comma" in result.warnings["decimal_assumed"]


def test_other_columns_settle_a_spelling(read):
    result = read("id;mass;bill;born;seen\na;3.750;39,1;01/02/2020;31/01/2024\n")
    assert result.values == {"a": {"mass": 3750, "bill": 39.1, "born": "2020-02-01", "seen": "2024-01-31"}}


@pytest.mark.parametrize("cells", [["1.5", "2,5"], ["31/01/2024", "01/31/2024"], ["$5", "€5"], ["0.5", "12%"]])
def test_mixed_spellings_stay_texts_and_name_both_lines(read, cells):
    result = read(column(*cells))
    assert values(result) == cells
    assert all(part in result.warnings["mixed_column"] for part in ("'v'", "line 2", "line 3"))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("v", ["007", "12", "13"]),
        ("v", ["+447946123456", "+4915112345678"]),
        ("v", ["12345678901234567", "12345678901234568"]),
        ("Zip", ["60619", "10001"]),
        ("BillingPostalCode", ["60619", "10001"]),
        ("phone 2", ["8630652", "4837040"]),
        ("customerID", ["1", "2"]),
        ("order_no", ["1", "2"]),
        ("v", ["1.2.10", "1.2.3"]),
        ("v", ["3 cats", "2 dogs"]),
    ],
)
def test_codes_are_never_numbers(read, name, cells):
    result = read(column(*cells, name=name))
    assert (values(result, name), result.kinds) == (cells, {name: "category"})


@pytest.mark.parametrize("name", ["number of rooms", "phone_bill", "paid", "atomic_number"])
def test_measures_with_the_words_of_codes(read, name):
    assert read(column("3", "4", name=name)).kinds == {name: "number"}


@pytest.mark.parametrize(("good", "stray"), [("39.1", "about 40"), ("39.1", "inf"), ("2024-02-28", "2024-02-30")])
def test_a_stray_is_reported_with_its_line(read, refused, good, stray):
    text = column(*[good] * 3_000, stray, good)
    kept = read(text)
    assert (kept.values["r3000"], kept.kinds["v"] in ("number", "date")) == ({"v": stray}, True)
    assert "3002" in kept.warnings["stray_value"].replace(",", "")
    problem = refused(text, on_error="fail")
    assert (problem.code, problem.line) == ("bad_row", 3_002)
    assert all(part in problem.detail for part in ("'v'", repr(stray)))
    assert read(text, missing=stray).values["r3000"] == {}
    assert read(text, kinds="v:text").values["r3000"] == {"v": stray}
    skipped = read(text, on_error="skip")
    assert (skipped.reading.skipped, len(skipped.values), "r3000" in skipped.values) == (1, 3_001, False)


def test_a_column_with_many_texts_is_no_number_and_says_so(read):
    result = read(column(*["1", "2", "3", "4+"] * 5))
    assert result.kinds == {"v": "category"}
    assert "'4+' on line 5" in result.warnings["mixed_column"]


def test_likely_mistakes_are_pointed_out(read):
    assert "'Oslo' and 'oslo.'" in read(column("Oslo", "oslo.", "Rome")).warnings["similar_values"]
    assert "'joined'" in read(column("45168", "45200", name="joined")).warnings["dates_as_numbers"]
    assert not read(column("45168", "45200", name="salary")).warnings


def test_na_among_words(read):
    assert values(read(column("MALE", "NA", "None"))) == ["MALE", None, "None"]
    assert values(read(column("MALE", "NA"), missing="")) == ["MALE", "NA"]
    assert values(read(column("DE", "NA", "FR"))) == ["DE", "NA", "FR"]


def test_a_column_of_zeros_and_ones_is_a_category(read):
    result = read(column(*["0", "1.0", "NA"] * 20))
    assert (values(result)[:3], result.kinds) == ([0, 1, None], {"v": "category"})


def test_the_graphs_kinds_hold_for_more_rows(read, refused):
    assert values(read(column("12", "13"), stored_kinds={"v": "category"})) == ["12", "13"]
    assert refused(column("12", "large"), stored_kinds={"v": "number"}, on_error="fail").line == 3
    other_column = read(column("small", "large"), stored_kinds={"v": "number"})
    assert (values(other_column, "things.v"), list(other_column.warnings)) == (["small", "large"], ["column_renamed"])


def test_a_workbook_gives_its_values_and_its_codes_as_shown(read):
    def formats(book):
        book["a"]["B2"].number_format = "00000"
        book["a"]["C2"].number_format = '#,##0.0 "€"'

    rows = [["id", "area", "price", "day", "sold"], [7, 1067, 1.234, datetime.date(2024, 2, 1), True]]
    result = read(workbook(formats, a=rows), "a.xlsx")
    assert result.values == {"7": {"area": "01067", "price": 1.234, "day": "2024-02-01", "sold": True}}
    assert not result.warnings


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([" $ 1,234.00 ", " $  (5.00)", " $ -   "], [1234, -5, 0]),
        (["(1,50) €", "(2,00 €)", "-   €"], [-1.5, -2, 0]),
        (["(1.5)%", "(2%)", "3%"], [-1.5, -2, 3]),
        (["12,-", "13,50", "kr 7,-"], [12, 13.5, 7]),
        (["Rs. 1,200.50", "Rs. 500"], [1200.5, 500]),
        (["5kg", "7.5 kg"], [5, 7.5]),
        (["15Jan2024", "2024-Feb-03", "Mar 4,2024"], ["2024-01-15", "2024-02-03", "2024-03-04"]),
        (["NA", "EMEA", "APAC"], ["NA", "EMEA", "APAC"]),
        (["+34 612 345 678", "+34 698 765 432"], ["+34 612 345 678", "+34 698 765 432"]),
        (["1012 AB", "3511 LX"], ["1012 AB", "3511 LX"]),
        (["01.2020", "11.2024"], ["01.2020", "11.2024"]),
    ],
)
def test_cells_as_accountants_and_other_countries_write_them(read, cells, expected):
    assert values(read(column(*cells))) == expected


def test_headings_of_codes_and_of_measures(read):
    codes = ["userid", "cust_no", "EMPNO", "phonenumber", "Kundennummer", "postnr", "GEOID", "account"]
    measures = ["zip_population", "phone_usage", "account_balance", "lipid", "casino"]
    rows = [["id", *codes, *measures], *([cell] * (1 + len(codes + measures)) for cell in ("12", "345"))]
    kinds = read("\n".join(map(",".join, rows))).kinds
    assert kinds == dict.fromkeys(codes, "category") | dict.fromkeys(measures, "number")


def test_doubtful_kinds_are_pointed_out(read):
    assert "kinds=v:category" in read(column("4155552671", "2125551234")).warnings["may_be_code"]
    assert "5 digits" in read(column(*["90210", "10001"] * 11)).warnings["may_be_code"]
    assert not read(column(*["90210", "950"] * 11)).warnings
    assert not read(column("4155552671", "2125551234"), kinds="v:number").warnings
    assert "'3 mars 2024'" in read(column("3 mars 2024", "4 avril 2024")).warnings["dates_as_texts"]
    assert "'24/01/15' on line 2 is 2015-01-24" in read(column("24/01/15")).warnings["short_years"]


def test_nobody_is_born_in_the_future(read):
    assert values(read(column("3/14/68", "7/4/05", name="DOB")), "DOB") == ["1968-03-14", "2005-07-04"]
    assert values(read(column("3/14/68", name="due")), "due") == ["2068-03-14"]


def test_a_long_whole_number_is_not_rounded(read):
    assert values(read(column("12345678901234567", "-2", "NA"), kinds="v:number")) == [12345678901234567, -2, None]


def test_na_stays_among_numbers_in_a_declared_category(read):
    assert values(read('{"id": "a", "v:category": 3}\n{"id": "b", "v:category": "NA"}', "a.jsonl")) == ["3", "NA"]
