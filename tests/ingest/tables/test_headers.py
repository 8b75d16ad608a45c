import pytest

from tests.support.workbooks import workbook

RECORDS = "S1,south,17.3,290\nS2,north,11.8,719\nS3,north,11.7,816\nS4,south,19.6,562\n"
NAMES = "sample_id,site,temperature,conductivity\n"


@pytest.mark.parametrize(
    "further",
    [
        ",,degC,uS/cm\n",
        "Unit,,(°C),(µS/cm)\n",
        "string,string,float,int\n",
        "#sample,#loc+name,#indicator+temp,#indicator+cond\n",
        'Sample,Place,Water temperature,Specific conductance\n{"id":1},{"id":2},{"id":3},{"id":4}\n',
        ",Ort,Wärme,Leitfähigkeit\n",
        "Geography,Area,Estimate!!Mean,Estimate!!Median\n",
        ",,-,-\n",
        "5s,15s,14n,10n\n",
    ],
)
def test_further_rows_of_a_header_are_left_out(read, further):
    result = read(NAMES + further + RECORDS)
    assert result.values == read(NAMES + RECORDS).values
    assert "Line 2" in result.warnings["header_rows"]


@pytest.mark.parametrize(
    "first",
    ["S0,east,unknown,unknown", "S0,east,broken,lost", "S0,north,NA,**", ",east,,", "S0,east,<0.1,n.d.", "S0,m,,"],
)
def test_a_first_record_without_figures_is_kept(read, first):
    assert len(read(f"{NAMES}{first}\n{RECORDS * 3}", key="none").values) == 13


def test_descriptions_over_columns_of_words(read):
    records = "".join(f"P{number},Ann,Oslo,red\n" for number in range(8))
    result = read("id,name,city,team\nIdentifier,Full name,Home city,Team name\n" + records)
    assert list(result.values) == [f"P{number}" for number in range(8)]


def test_a_data_loggers_own_row_is_a_title(read):
    result = read("TOA5,Station,CR1000,1234,Std.32,Table1\n" + NAMES + ",,Deg C,uS/cm\n,,Avg,Smp\n" + RECORDS)
    assert result.values == read(NAMES + RECORDS).values


def test_pandas_names_its_index_under_several_levels(read):
    days = "".join(f"2024-01-0{day},1{day}.5,2{day}\n" for day in range(1, 8))
    result = read("Price,Close,Volume\nTicker,ACME,ACME\nDate,,\n" + days, layout="table")
    assert result.values == read("Date,Close,Volume\n" + days, layout="table").values


def test_tick_boxes_that_repeat_their_headings(read):
    result = read("id,Tea,Coffee\n11,Tea,\n12,,Coffee\n13,Tea,Coffee\n14,,\n", layout="table")
    assert result.values["13"] == {"Tea": "Tea", "Coffee": "Coffee"}


def test_a_survey_with_questions_over_their_choices(read):
    header = "RespondentID,Do you cycle?,Which do you drink?,\n,Response,Tea,Coffee\n"
    result = read(header + "11,Yes,Tea,\n12,No,,Coffee\n13,No,Tea,Coffee\n14,Yes,,\n15,No,Tea,Coffee\n")
    assert result.values["13"] == {
        "Do you cycle?": "No",
        "Which do you drink? Tea": "Tea",
        "Which do you drink? Coffee": "Coffee",
    }


YEARS = {"Region": "North", "2023 Units": 35, "2023 Revenue": 460, "2024 Units": 88, "2024 Revenue": 183}
SHOPS = [[f"Shop {number}", "North", 35, 460, 88, 183] for number in range(6)]


def as_csv(rows):
    return "".join(",".join(str(cell or "") for cell in row) + "\n" for row in rows)


@pytest.mark.parametrize("title", [[], [["Sales by shop"]]])
@pytest.mark.parametrize("upper", [[2023, None, 2024, None], [2023, 2023, 2024, 2024]])
def test_headings_of_groups_are_joined_to_repeated_names(read, title, upper):
    def merge(book):
        for column in "AB":
            book["a"].merge_cells(f"{column}{len(title) + 1}:{column}{len(title) + 2}")

    rows = [*title, ["Shop", "Region", *upper], [None, None, "Units", "Revenue", "Units", "Revenue"], *SHOPS]
    for content, name in ((as_csv(rows), "a.csv"), (workbook(merge, a=rows), "a.xlsx")):
        values = read(content, name, key="Shop").values
        assert values == {f"Shop {number}": YEARS for number in range(6)}


def test_years_under_their_groups(read):
    rows = [["Shop", "Region", "Units", None, "Revenue", None], [None, None, 2023, 2024, 2023, 2024], *SHOPS]
    names = list(read(as_csv(rows), key="Shop").values["Shop 0"])
    assert names == ["Region", "Units 2023", "Units 2024", "Revenue 2023", "Revenue 2024"]


def test_a_header_of_two_rows_that_comes_again_on_each_page(read):
    page = NAMES + ",,degC,uS/cm\n" + RECORDS
    assert len(read(page * 2, key="none").values) == 8


def test_repeated_headings_are_numbered(read):
    result = read("id,note,age,note,note 2\n1,a,30,b,c\n")
    assert result.values == {"1": {"note": "a", "age": 30, "note 3": "b", "note 2": "c"}}
    assert "'note'" in result.warnings["repeated_headings"]


@pytest.mark.parametrize("names", ["1/22/2020,1/23/2020", "1h,24h", "2020 Census,2021 Estimate", "3M,6M"])
def test_headings_that_look_like_values(read, names):
    assert list(read(f"id,{names}\na,1,2\nb,3,4\n").values["a"]) == names.split(",")


@pytest.mark.parametrize(
    ("name", "entities", "kinds"),
    [
        ("import-survey-second-header-row.csv", 30, {"Age": "category"}),
        ("import-three-header-rows.csv", 4, {"started": "date", "seconds": "number", "q1": "number"}),
        ("import-units-row.csv", 30, {"temperature": "number", "ph": "number"}),
        ("import-merged-two-row-header.xlsx", 20, {"2023 Units": "number", "2024 Units": "number"}),
        ("import-subtotal-rows.csv", 18, {"units": "number"}),
        ("import-total-row-named-all.csv", 18, {"Umsatz": "number"}),
        ("import-dollars-in-millions.csv", 30, {"takings": "number"}),
        ("import-stars-for-suppressed.csv", 40, {"staff": "number", "share": "number"}),
        ("fill-workbook-with-summary-sheet.xlsx", 30, {"quantity": "number"}),
        (
            "fill-millions-units-and-limits.csv",
            120,
            dict.fromkeys(["revenue", "lead_mg_kg", "finish_time", "weight"], "number"),
        ),
    ],
)
def test_exports_as_tools_write_them(read, reference_data, name, entities, kinds):
    result = read((reference_data / "cases" / name).read_bytes(), name)
    assert len(result.values) == entities
    assert result.kinds.items() >= kinds.items()


@pytest.mark.parametrize("header", ["pId:ID,name,:LABEL", "pId:ID(Person),name,:LABEL", "~id,name,~label"])
def test_a_node_file_of_one_row_is_no_fact(read, header):
    result = read(f"{header}\n7,Ann,Person\n")
    assert (result.labels, result.types, result.facts) == ({"7": "Ann"}, {"7": "Person"}, set())
