import datetime
import io
import zipfile

import odfdo
import openpyxl
import pytest
import xlsxwriter
from lxml import etree

from relatrix.file_jobs.locks import lock_cells
from relatrix.file_jobs.reading import FileContent, read_source
from tests.file_jobs.editing import days, edited_file

pytestmark = pytest.mark.filterwarnings("ignore:.* extension is not supported")  # by openpyxl, which only checks here

SHEET = "xl/worksheets/sheet1.xml"


def parts_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def load(content, **options):
    return openpyxl.load_workbook(io.BytesIO(content), **options)


def orders(**options):
    """Row 3 has the blanks. Around the table is what a library that loads and saves a workbook would drop."""
    with xlsxwriter.Workbook(file := io.BytesIO(), options) as book:
        money, day = (book.add_format({"num_format": code}) for code in ("0.00", "dd/mm/yyyy"))
        sheet = book.add_worksheet("Data")
        sheet.write_row("A1", ["id", "price", "kind", "day", "paid", "double", "code"])
        for row, (name, price) in enumerate([("a", 2.5), ("b", None), ("c", 4.25), ("d", 1.75)], 1):
            sheet.write(row, 0, name)
            sheet.write_formula(row, 5, f"=B{row + 1}*2", None, 2 * (price or 0))
            sheet.write_string(row, 6, "_x0041_")
            if price:
                sheet.write(row, 1, price, money)
                sheet.write_string(row, 2, "=x" if row == 1 else "y")
                sheet.write(row, 3, datetime.date(2024, 1, row), day)
                sheet.insert_checkbox(row, 4, row > 1)
        sheet.write_comment("B3", "Ask Ann")
        sheet.data_validation("C2:C5", {"validate": "list", "source": "=Notes!$A$1:$A$2"})
        sheet.conditional_format("B2:B5", {"type": "data_bar", "data_bar_2010": True})
        sheet.add_sparkline("J1", {"range": "B2:B5"})
        sheet.insert_button("L1", {"caption": "Go"})
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$B$2:$B$5"})
        sheet.insert_chart("J5", chart)
        notes = book.add_worksheet("Notes")
        notes.write_dynamic_array_formula("A1:A2", "=UNIQUE(Data!C2:C5)")
    return file.getvalue()


def test_only_the_parts_that_a_change_needs_differ():
    before = parts_of(original := orders())
    after = parts_of(edited_file("a.xlsx", original, {"price": 3.14, "kind": "y"}, sheet="Data"))
    needed = {SHEET, "xl/styles.xml", "xl/comments1.xml", "xl/drawings/vmlDrawing1.vml"}
    assert list(after) == list(before)
    assert {name for name in before if after[name] != before[name]} == needed
    for name in needed:
        etree.fromstring(after[name])

    def around_row_3(xml):
        return xml[: xml.index(b'<row r="3"')], xml[xml.index(b'<row r="4"') :]

    assert around_row_3(after[SHEET]) == around_row_3(before[SHEET])


@pytest.mark.parametrize("date_1904", [False, True])
def test_changed_cells_are_typed_formatted_and_marked(date_1904):
    values = {"price": 3.14, "kind": "=x", "day": days("2024-03-05"), "paid": "true"}
    sheet = load(edited_file("a.xlsx", orders(date_1904=date_1904), values, sheet="Data"))["Data"]
    assert [cell.value for cell in sheet[3]][:6] == ["b", 3.14, "=x", datetime.datetime(2024, 3, 5), True, "=B3*2"]
    assert (sheet["C3"].data_type, sheet["B3"].number_format, sheet["D3"].number_format) == ("s", "0.00", "dd/mm/yyyy")
    assert {cell.coordinate for row in sheet for cell in row if cell.fill.fill_type} == {"B3", "C3", "D3", "E3"}
    assert sheet["B3"].comment.text == "Ask Ann\nFilled in by Relatrix. Probability 0.90. Reason: it fits."


def test_a_note_keeps_the_old_value():
    sheet = load(edited_file("a.xlsx", orders(), {"price": 4.5, "kind": None}, row=2, sheet="Data"))["Data"]
    assert (sheet["B4"].value, sheet["C4"].value) == (4.5, None)
    assert sheet["B4"].comment.text.startswith("Changed by Relatrix from: 4.25.")
    assert sheet["C4"].comment.text.startswith("Changed by Relatrix from: y.")


def test_formulas_that_read_a_changed_cell_are_computed_again():
    book = load(orders())
    book.calculation.fullCalcOnLoad = None
    book.save(by_another_program := io.BytesIO())
    assert b"fullCalcOnLoad" not in parts_of(by_another_program.getvalue())["xl/workbook.xml"]
    copy = edited_file("a.xlsx", by_another_program.getvalue(), {"price": 3.0}, sheet="Data")
    assert b'fullCalcOnLoad="1"' in parts_of(copy)["xl/workbook.xml"]

    saved = load(edited_file("a.xlsx", orders(), {"price": 3.0}, sheet="Data"), data_only=True)["Data"]
    assert [cell.value for cell in saved["F"]] == ["double", 5, None, 8.5, 3.5]


def test_a_formula_is_never_changed_and_is_no_evidence_for_its_own_blank():
    source = read_source(FileContent("a.xlsx", orders()), {"sheet": "Data"})
    locked = lock_cells(source, source.only_sheet)
    assert (locked.may_change(1, "price"), locked.may_change(1, "double")) == (True, False)
    assert locked.table["double"].is_blank.tolist() == [False, True, False, False]
    assert locked.computed == {"double": ("price",)}


def test_a_workbook_with_no_change_is_the_same_file():
    assert edited_file("a.xlsx", original := orders(), {}, sheet="Data") == original


def test_an_ods_file_becomes_a_workbook():
    document = odfdo.Document("spreadsheet")
    document.body.clear()
    document.body.append(table := odfdo.Table("Data"))
    table.set_values([["id", "price", "day"], ["a", 2.5, datetime.date(2024, 1, 31)], ["b", None, None]])
    document.save(file := io.BytesIO())
    sheet = load(edited_file("a.ods", file.getvalue(), {"price": 3.5}, ending="xlsx"))["Data"]
    assert list(sheet.values)[1:] == [("a", 2.5, datetime.datetime(2024, 1, 31)), ("b", 3.5, None)]


def test_a_csv_file_can_become_a_marked_workbook():
    sheet = load(edited_file("a.csv", b"id;zip;price\na;007;2,5\nb;=1;\n", {"price": 3.5}, ending="xlsx")).active
    assert list(sheet.values) == [("id", "zip", "price"), ("a", "007", 2.5), ("b", "=1", 3.5)]
    assert (sheet["B3"].data_type, bool(sheet["C3"].comment), bool(sheet["C2"].comment)) == ("s", True, False)
