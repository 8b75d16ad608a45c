import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from relatrix.ingest.reader import read_facts
from relatrix.schemas.files import ImportOptions
from tests.support.workbooks import workbook

PEOPLE = "id,name,age,city,boss\n1,Ann,31,Oslo,\n2,Bo,45,Rome,1\n3,Cy,,Oslo,1\n"
RECORDS = [
    {"id": 1, "name": "Ann", "age": 31, "city": "Oslo", "boss": None},
    {"id": 2, "name": "Bo", "age": 45, "city": "Rome", "boss": 1},
    {"id": 3, "name": "Cy", "age": None, "city": "Oslo", "boss": 1},
]


def test_every_format_gives_the_same_entities(read):
    pq.write_table(pa.Table.from_pylist(RECORDS), parquet := io.BytesIO())
    files = {
        "csv": PEOPLE,
        "tsv": PEOPLE.replace(",", "\t"),
        "json": json.dumps(RECORDS),
        "jsonl": "\n".join(map(json.dumps, RECORDS)),
        "parquet": parquet.getvalue(),
        "xlsx": workbook(Sheet1=[list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]),
    }
    for ending, content in files.items():
        assert read(content, f"people.{ending}").reading.layout == "table"
        result = read(content, f"people.{ending}", links="boss")
        assert result.values == {
            "1": {"age": 31, "city": "Oslo"},
            "2": {"age": 45, "city": "Rome"},
            "3": {"city": "Oslo"},
        }
        assert result.labels == {"1": "Ann", "2": "Bo", "3": "Cy"}
        assert set(result.types.values()) == {"people"}
        assert result.facts == {("2", "boss", "1"), ("3", "boss", "1")}
        assert [(column.role, column.kind) for column in result.reading.table.columns] == [
            ("key", None),
            ("label", None),
            ("attribute", "number"),
            ("attribute", "category"),
            ("link", None),
        ]


@pytest.mark.parametrize(
    "saved",
    [
        "Staff\n\nExported,2024-01-01\n" + PEOPLE,
        "# made by a script\n" + PEOPLE + "# the end\n",
        "Person,,Facts,,\n" + PEOPLE,
        PEOPLE + PEOPLE,
        PEOPLE + "Total,,76,,\n,,,,\n",
        PEOPLE.replace(",", " , ").replace("\n", ",\r\n"),
        "".join(f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(PEOPLE.splitlines())),
    ],
)
def test_a_table_as_people_save_it(read, saved):
    assert read(saved).values == read(PEOPLE).values


def test_a_firm_called_total_is_a_row(read):
    assert len(read("firm,sales,staff,land\nShell,5,9,NL\nBP,4,8,UK\nTotal,3,7,FR\n").values) == 3


def test_options(read):
    result = read(PEOPLE, key="Name", label="city", type="Person", kinds="age:category", prefix="p:")
    assert result.values["p:Bo"] == {"id": "2", "age": "45", "boss": 1}
    assert (result.labels["p:Bo"], result.types["p:Bo"]) == ("Rome", "Person")
    assert list(read(PEOPLE, key="none").values) == ["things/1", "things/2", "things/3"]
    assert read("1,2\n3,4\n", layout="table", header=False).values["things/2"] == {"column 1": 3, "column 2": 4}


@pytest.mark.parametrize("option", [{"key": "nme"}, {"links": "age,nme"}, {"kinds": "nme:text"}, {"label": "nme"}])
def test_an_unknown_column_lists_the_known(refused, option):
    problem = refused(PEOPLE, **option)
    assert problem.code == "invalid_option"
    assert all(name in problem.detail for name in ("'nme'", "'name'"))


def test_an_id_that_repeats_is_no_key_unless_it_is_the_tables_own(read, refused):
    text = "customer_id,day,amount,shop\n7,2024-01-01,5,a\n7,2024-01-02,6,a\n"
    assert list(read(text, "orders.csv").values) == ["orders/1", "orders/2"]
    problem = refused(text, "customers.csv")
    assert (problem.status, problem.line) == (422, 3)
    assert all(part in problem.detail for part in ("line 2", "line 3", "'7'", "'day'"))


def test_a_row_that_comes_twice_counts_once(read):
    result = read(PEOPLE + "2,Bo,45.0,Rome,1\n")
    assert (result.reading.entities, result.reading.skipped) == (3, 1)


@pytest.mark.parametrize("row", ["4,Di, Jr,3,Oslo,1", f"{'x' * 2_001},Di,3,Oslo,1", '4,"Di,3,Oslo,1'])
def test_bad_rows(refused, row):
    problem = refused(PEOPLE + row)
    assert (problem.code, problem.line) == ("bad_row", 5)


def test_links_take_the_prefix_of_the_rows_that_they_name(read):
    assert ("e/2", "boss", "e/1") in read(PEOPLE, links="boss", prefix="e/").facts
    assert ("2", "city", "City/Rome") in read(PEOPLE, links="city:City/").facts
    orders = read("id,customer,tags,n\n1,2,a; b,1\n2,1.0,,1\n", links="customer,tags", prefix="o/", split=";")
    assert orders.facts == {
        ("o/1", "customer", "2"),
        ("o/2", "customer", "1"),
        ("o/1", "tags", "a"),
        ("o/1", "tags", "b"),
    }
    assert "links=customer:o/" in orders.warnings["link_prefix"]


def test_every_sheet_is_a_type(read):
    book = workbook(
        Notes=[["Read me"]],
        Customers=[["id", "name", "size"], [1, "Ann", "large"], [2, "Bo", "small"]],
        Orders=[["id", "customer_id", "size"], [1, 2, 9.5]],
    )
    assert "links=customer_id" in read(book, "shop.xlsx").warnings["link_suggested"]
    result = read(book, "shop.xlsx", links="customer_id")
    assert result.types == {"Customers/1": "Customers", "Customers/2": "Customers", "Orders/1": "Orders"}
    assert result.values["Orders/1"] == {"Orders.size": 9.5}
    assert result.facts == {("Orders/1", "customer_id", "Customers/2")}
    assert "'Notes'" in result.warnings["other_sheets"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "id\tcategory\tname\tiri\nHGNC:1\tbiolink:NamedThing|biolink:Gene\tA1\tx",
            ("HGNC:1", "A1", "biolink:Gene", {"iri": "x"}),
        ),
        (
            "pId:ID,name,born:int,code:string,x:IGNORE,:LABEL\n7,Ann,1964,12,y,Person;Actor",
            ("7", "Ann", "Person", {"born": 1964, "code": "12", "type (others)": "Actor"}),
        ),
        ("id:ID,name,:LABEL\n7,Ann,:Person:Actor:Cook", ("7", "Ann", "Person", {"type (others)": "Actor:Cook"})),
        ("~id,~label,name:String,age:Int(single)\nv1,person,Ann,29", ("v1", "Ann", "person", {"age": 29})),
        ("Id,Label\n1,Ann\n", ("1", "Ann", "things", {})),
    ],
)
def test_node_files(read, text, expected):
    result = read(text)
    assert [(name, result.labels[name], result.types[name], result.values[name]) for name in result.values] == [
        expected
    ]


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("id,source,target,type,weight,since\n1,a,b,knows,2,2020\n", {("a", "knows", "b")}),
        ("Ann,age,31\nBo,age,45\n", {("Ann", "age", "31"), ("Bo", "age", "45")}),
        ("id,is,name\nid,is,key\n", {("id", "is", "name"), ("id", "is", "key")}),
    ],
)
def test_files_of_facts_stay_facts(read, text, facts):
    result = read(text)
    assert (result.reading.layout, result.facts, result.values) == ("edges", facts, {})


@pytest.mark.parametrize(
    "text",
    [
        "from,to,price,hours,airline,seats\nOslo,Rome,90,3,SAS,9\n",
        "Name,Age,City\nAnn,31,Oslo\nBo,45,Rome\n",
        "userId,movieId,rating,time\n1,2,4.5,9\n1,3,3,9\n",
        "drug,interaction,gene,score\na,binds,b,0.5\n",
        "a,knows,b,0.5\nb,knows,c,0.7\n",
    ],
)
def test_a_file_that_could_be_either_names_both(refused, text):
    problem = refused(text)
    assert problem.code == "ambiguous_file"
    assert all(option in problem.detail for option in ("layout=table", "layout=edges"))


def test_a_table_with_no_header_is_not_given_one(refused):
    assert "header=false" in refused("Adelie,39.1,181,MALE\nGentoo,46,211,MALE\n", layout="table").detail


@pytest.mark.parametrize(
    ("file", "rows", "key", "label", "kinds"),
    [
        ("tables/penguins.csv", 344, None, None, {"species": "category", "body_mass_g": "number"}),
        ("tables/titanic.csv", 891, None, None, {"survived": "category", "age": "number", "deck": "category"}),
        ("records/abt-buy/abt.csv", 1_076, "id", "name", {"description": "text", "price": "number"}),
        ("records/dblp-acm/acm.csv", 2_272, "id", "title", {"venue": "category", "year": "number"}),
        ("records/childcare/childcare.csv", 3_337, "id", "Site name", {"Zip": "category"}),
    ],
)
def test_real_tables_need_no_options(read, reference_data, file, rows, key, label, kinds):
    result = read((reference_data / file).read_bytes(), file)
    assert (result.reading.entities, result.reading.table.key, result.reading.table.label) == (rows, key, label)
    assert kinds.items() <= result.kinds.items()


def test_reading_reports_its_progress():
    file, shares = io.BytesIO(b"id,size\n" + b"".join(b"row%d,1\n" % row for row in range(300_000))), []
    with read_facts(file, ImportOptions(), 2**30, None, shares.append):
        assert shares == sorted(shares)
        assert 0 < shares[0] < shares[-1] == 1


def test_kgx_nodes_as_json_lines(read):
    result = read('{"id": "HGNC:1", "category": ["biolink:Gene", "biolink:Entity"], "xref": ["a", "b"]}', "nodes.jsonl")
    assert result.types == {"HGNC:1": "biolink:Gene"}
    assert result.values == {"HGNC:1": {"xref": "a|b", "type (others)": "biolink:Entity"}}


@pytest.mark.parametrize("prefix", [" a", "a\0"])
def test_a_prefix_must_give_names(refused, prefix):
    assert refused(PEOPLE, prefix=prefix).code == "invalid_option"
