import datetime
import decimal
import io
import json

import odfdo
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

from relatrix.ingest.tables.filling.sheet import open_sheet
from relatrix.ingest.tables.marks import Prediction
from relatrix.schemas.files import ImportOptions


def filled(content, filename, ending, values):
    """The file with `values` written wherever the entity `b` has a blank."""
    predictions = {"b": {name: Prediction(value, 0.9, None) for name, value in values.items()}}
    with open_sheet(io.BytesIO(content), ImportOptions(filename=filename), ending, 2**30) as sheet:
        sheet.write(predictions, target := io.BytesIO())
    return io.BytesIO(target.getvalue())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "windows-1252"])
def test_text_keeps_every_other_character(encoding):
    text = (
        "Übersicht\r\n\r\nid;note;price;day;kind\r\n"
        'a;"x;\r\n""y""";1.200,50 €;31.01.2024;"p;q"\r\n'
        'b;"é\r\n;"; {} ;{};{}\r\n'
        "c; 007 ;7,00 €;01.02.2024;r"
    )
    values = {"price": 2345.678, "day": "2024-03-05", "kind": "p;q"}
    result = filled(text.format("NA", "", "").encode(encoding), "a.csv", "csv", values)
    assert result.read() == text.replace(" {} ", "{}").format("2.345,70 €", "05.03.2024", '"p;q"').encode(encoding)


@pytest.mark.parametrize(
    ("cells", "value", "expected"),
    [
        (["3750", "3800"], 3777.6, "3778"),
        (["22.0", "38.0"], 29.7, "30.0"),
        (["$1,200", "($5)"], -1234.2, "($1234)"),
        (["12,-", "7,55"], 9.25, "9,25"),
        (["Rs. 1,200.50", "Rs. 5"], 2000.0, "Rs. 2,000.00"),
        (["15Jan2024"], "2024-03-05", "05Mar2024"),
        (["12.5%", "7%"], -0.26, "-0.3%"),
        (["1/31/2024", "2/1/2024"], "2024-03-05T11:00:00", "3/5/2024"),
        (["31 Jan 2024", "1 Feb 2024"], "2024-11-15", "15 Nov 2024"),
        (["2024-01-31 10:00:00"], "2024-03-05T07:08:09", "2024-03-05 07:08:09"),
    ],
)
def test_a_value_is_spelled_like_its_column(cells, value, expected):
    text = "id\tv\n" + "".join(f"r{at}\t{cell}\n" for at, cell in enumerate(cells)) + "b"
    assert filled(text.encode(), "a.tsv", "tsv", {"v": value}).read().decode() == f"{text}\t{expected}"


def test_a_workbook_keeps_its_sheets_formats_and_formulas():
    with xlsxwriter.Workbook(source := io.BytesIO()) as book:
        book.add_worksheet("Notes").write("A1", "Read me", book.add_format({"bold": True}))
        sheet = book.add_worksheet("Data")
        sheet.set_column("C:C", 30)
        sheet.write_column("B3", ["id", "a", "b"])
        sheet.write_row("C3", ["price", "kind", "day", "double", "shown"])
        sheet.write("C4", 2.5, book.add_format({"num_format": "0.00"}))
        sheet.write_string("D4", "=x")
        sheet.write("E4", datetime.date(2024, 1, 31), book.add_format({"num_format": "dd/mm/yyyy"}))
        sheet.write_formula("F4", "=C4*2", None, 5)
        sheet.write_formula("G4", '="a"&"<"', None, "a<")
        sheet.write_formula("F5", "=1/0", None, "#DIV/0!")
        sheet.write_comment("C5", "Ask Ann")
    values = {"price": 3.14, "kind": "=x", "day": "2024-03-05", "double": 6}
    result = filled(source.getvalue(), "a.xlsx", "xlsx", values)
    book, saved = openpyxl.load_workbook(result), openpyxl.load_workbook(result, data_only=True)["Data"]
    sheet = book["Data"]
    assert [cell.value for cell in sheet[5]] == [None, "b", 3.1, "=x", datetime.datetime(2024, 3, 5), "=1/0", None]
    assert (sheet["D5"].data_type, sheet["C5"].number_format, sheet["E5"].number_format) == ("s", "0.00", "dd/mm/yyyy")
    assert {cell.coordinate for row in sheet for cell in row if cell.fill.fill_type} == {"C5", "D5", "E5"}
    assert sheet["C5"].comment.text == "Ask Ann\nFilled in by Relatrix. Probability 0.90."
    assert (sheet["F4"].value, saved["F4"].value, saved["G4"].value, saved["F5"].value) == ("=C4*2", 5, "a<", "#DIV/0!")
    assert book["Notes"]["A1"].font.bold
    assert sheet.column_dimensions["C"].width > 30


def test_an_ods_file_becomes_a_workbook():
    document = odfdo.Document("spreadsheet")
    document.body.clear()
    document.body.append(table := odfdo.Table("Data"))
    table.set_values([["id", "price", "day"], ["a", 2.5, datetime.date(2024, 1, 31)], ["b", None, None]])
    document.save(source := io.BytesIO())
    sheet = openpyxl.load_workbook(filled(source.getvalue(), "a.ods", "xlsx", {"price": 3.5}))["Data"]
    assert list(sheet.values)[1:] == [("a", 2.5, datetime.datetime(2024, 1, 31)), ("b", 3.5, None)]


def test_parquet_keeps_its_types():
    table = pa.table(
        {
            "id": ["a", "b"],
            "count": pa.array([3, None], pa.int8()),
            "size": [2.5, float("nan")],
            "price": [decimal.Decimal("1.25"), None],
            "kind": pa.array(["x", None]).dictionary_encode(),
            "ok": [True, None],
            "day": [datetime.date(2024, 1, 31), None],
            "tags": [[1], None],
        }
    )
    pq.write_table(table, source := io.BytesIO())
    values = {"count": 4.4, "size": 1.52, "price": 2.5, "kind": "x", "ok": True, "day": "2024-03-05"}
    result = pq.read_table(filled(source.getvalue(), "a.parquet", "parquet", values))
    assert result.schema == pq.read_table(source).schema
    assert result.to_pylist()[0] == table.to_pylist()[0]
    assert list(result.to_pylist()[1].values()) == ["b", 4, 1.5, 2.5, "x", True, datetime.date(2024, 3, 5), None]


def test_a_csv_file_can_become_a_marked_workbook():
    sheet = openpyxl.load_workbook(filled(b"id;zip;price\na;007;2,5\nb;=1;\n", "a.csv", "xlsx", {"price": 3.5})).active
    assert list(sheet.values) == [("id", "zip", "price"), ("a", "007", 2.5), ("b", "=1", 3.5)]
    assert (sheet["B3"].data_type, bool(sheet["C3"].comment), bool(sheet["C2"].comment)) == ("s", True, False)


def test_an_exported_csv_file_keeps_text_as_text():
    text = b"name,label,type,sum\na,,T,'=1\nb,,T,"
    assert filled(text, "a.csv", "csv", {"sum": "=1"}).read() == text + b"'=1"


def test_json_lines_keep_their_lists_objects_and_types():
    first = '{"id":"a", "n":1.50, "code":7, "c":"x", "tags":["p"], "properties":{"m":2}}\r\n\r\n'
    second = {"id": "b", "n": None, "c": {"deep": 1}, "tags": ["p", "q"], "properties": {"z": "é"}}
    values = {"n": 2.5, "code": "7", "c": "x", "properties.m": 3.0}
    result = filled((first + json.dumps(second) + "\r\n").encode(), "a.jsonl", "jsonl", values).read().decode()
    assert (result[: len(first)], result[-2:]) == (first, "\r\n")
    assert json.loads(result[len(first) :]) == second | {"n": 2.5, "code": 7, "properties": {"z": "é", "m": 3}}


def test_another_format_keeps_an_na_that_is_not_filled():
    result = filled(b"id,name,n\na,Ann,1\nb,NA,\n", "a.csv", "tsv", {"n": 2.0})
    assert result.read() == b"id\tname\tn\r\na\tAnn\t1\r\nb\tNA\t2\r\n"
