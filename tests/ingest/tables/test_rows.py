import pytest

CITIES = "city,region,people,area\nOslo,N,10,1.5\nRome,S,20,2.5\nBonn,N,30,3.5\nNice,S,40,1\nLyon,S,5,2\n"


def indexed(*numbers, heading="", table=CITIES):
    return "".join(f"{first},{line}\n" for first, line in zip([heading, *numbers], table.splitlines(), strict=True))


@pytest.mark.parametrize(
    ("footer", "warnings"),
    [
        ("Total,,105,10.5\nAll figures are in thousands,,,\n", {"total_row", "footnotes"}),
        ("Total,,105,10.5\nAverage,,21,2.1\n", {"total_row"}),
        ("Average,,21,2.1\nSum,,105,10.5\n", {"total_row"}),
        (",,105,10.5\n", {"total_row"}),
        ("Total Europe,,105,10.5\n", {"total_row"}),
        (",,,\nSource: the census,,,\n", {"footnotes"}),
        ("\n(5 rows)\n", {"footnotes"}),
    ],
)
def test_what_is_under_a_table_is_no_row(read, footer, warnings):
    for result in (read(CITIES + footer), read(CITIES + footer.rstrip())):
        assert (result.values, set(result.warnings)) == (read(CITIES).values, warnings)


@pytest.mark.parametrize("row", ["Total Recall,S,105,3", "Max,N,40,3.5", ",N,105,10.5", ",,105,", "Bern,,,"])
def test_a_last_row_that_only_looks_like_a_footer_is_kept(read, row):
    assert len(read(CITIES + row).values) == 6


def test_a_subtotal_is_pointed_out(read):
    assert "Line 4" in read(CITIES.replace("Bonn", "Subtotal,,7,\nBonn")).warnings["total_kept"]


@pytest.mark.parametrize(
    "saved",
    [
        indexed(4, 0, 9, 2, 1),
        indexed(0, 1, 2, 0, 1),
        indexed(0, 1, 2, 3, 4, table=indexed(0, 1, 2, 3, 4, heading="Unnamed: 0")),
        indexed(1, 2, 3, 4, 5).removeprefix(","),
    ],
)
def test_the_row_numbers_of_a_data_frame_are_left_out(read, saved):
    assert read(saved).values == read(CITIES).values


def test_an_index_of_years_is_the_key(read):
    assert list(read(indexed(*range(2001, 2006))).values) == ["2001", "2002", "2003", "2004", "2005"]


def test_columns_without_headings(read):
    result = read("id,age,,city,\n1,31,x,Oslo,7\n2,45,y,Rome,8\n")
    assert result.values["1"] == {"age": 31, "column 3": "x", "city": "Oslo", "column 5": 7}


def test_a_start_and_an_end_that_are_dates(read):
    projects = "id,name,start,end,owner\n1,a,2024-01-01,2024-02-01,Ann\n2,b,2024-03-01,2024-04-01,Bo\n"
    assert read(projects).values["2"] == {"start": "2024-03-01", "end": "2024-04-01", "owner": "Bo"}
    assert "layout=table" in read(projects.replace("owner", "type")).warnings["may_be_table"]


def test_a_link_is_spelled_as_the_keys_are(read):
    assert read("id,boss\n1.0,\n2.0,1.0\n", links="boss").facts == {("2.0", "boss", "1.0")}
    assert read("id,boss\n1,\n2,1.0\n", links="boss").facts == {("2", "boss", "1")}


@pytest.mark.parametrize("names", [["Ann", "A; B; C", "Bo", "Cy", "Di"], ["Ann", "Lee, Bo", "Cy", "Di", "A; B; C"]])
def test_a_separator_that_the_header_lacks_splits_nothing(read, names):
    cells = [f'"{name}"' if "," in name else name for name in names]
    assert list(read("name\n" + "\n".join(cells), key="name").values) == names
    numbered = "".join(f"{number},{cell}\n" for number, cell in enumerate(cells))
    assert list(read("ArtistId,Name\n" + numbered, key="Name").values) == names
