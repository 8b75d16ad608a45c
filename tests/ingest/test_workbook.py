import datetime
import io
import tracemalloc
import zipfile

import odfdo
import pytest
import xlsxwriter
import xlwt

from tests.support.workbooks import workbook

HEADER = ["subject", "relation", "object"]
FACT = ["a", "knows", "b"]


def rewritten(content, old, new):
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file := io.BytesIO(), "w", 8) as target:
        assert any(old in source.read(name) for name in source.namelist())
        for name in source.namelist():
            target.writestr(name, source.read(name).replace(old, new))
    return file.getvalue()


def test_cells_become_the_text_that_people_see(read):
    values = [7, 7.0, "007", 0.1 + 0.2, 123456789012345, True, datetime.date(2024, 3, 1), datetime.time(9, 30)]
    result = read(workbook(Facts=[HEADER] + [["a", "is", value] for value in values]), "a.xlsx")
    texts = ["7", "7", "007", "0.3", "123456789012345", "TRUE", "2024-03-01", "09:30:00"]
    assert [fact[2] for fact in result.facts] == texts
    assert "2024-03-01" in result.warnings["converted_cells"]


def test_titles_and_margins_are_left_out(read):
    rows = [["Report"], [], [None, *HEADER, "holds"], [None, *FACT, True, "a note"], [], [None, "a", "knows", 7, False]]
    result = read(workbook(Facts=rows), None)
    assert (result.facts, result.false) == ([tuple(FACT)], [("a", "knows", "7")])


@pytest.mark.parametrize("row", [["a", "knows", "#N/A"], ["a", "knows", "=A1"], [*FACT, "#REF!"], [None, "knows", "b"]])
def test_errors_and_formulas_without_values_are_bad_rows(refused, row):
    assert refused(workbook(Facts=[[*HEADER, "negated"], [], FACT, row]), "a.xlsx").line == 4


def test_the_one_sheet_of_facts_is_found(read):
    content = workbook(Notes=[["Read me"]], Nodes=[["Id", "Label", "Size"], ["a", "Ann", 1]], Edges=[HEADER, FACT])
    result = read(content, "a.xlsx")
    assert (result.facts, result.reading.sheet) == ([tuple(FACT)], "Edges")
    assert "'Nodes'" in result.warnings["other_sheets"]


def test_several_sheets_of_facts_need_the_option(read, refused):
    content = workbook(One=[HEADER, FACT], Two=[HEADER, ["c", "knows", "d"]])
    assert "'One', 'Two'" in refused(content, "a.xlsx").detail
    assert read(content, sheet="two").facts == read(content, sheet="2").facts == [("c", "knows", "d")]
    assert refused(content, sheet="Three").code == "invalid_option"


def test_a_wrong_stated_size_loses_no_rows(read):
    content = rewritten(workbook(Facts=[HEADER, FACT]), b'ref="A1:C2"', b'ref="A1:A1"')
    assert read(content, "a.xlsx").facts == [tuple(FACT)]


def test_a_huge_sparse_sheet_takes_little_memory(read):
    content = workbook(lambda book: book["Facts"].cell(100_000, 2_500, "stray"), Facts=[HEADER, FACT])
    tracemalloc.start()
    try:
        result = read(content, "a.xlsx", on_error="skip")
        assert (result.facts, result.reading.bad_rows[0].line) == ([tuple(FACT)], 100_000)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_size_entities_and_damage_are_refused(refused):
    content = workbook(Facts=[HEADER, FACT])
    assert refused(rewritten(content, b"knows", b"k" * 200_000), max_bytes=100_000).status == 413
    assert refused(rewritten(content, b"<row ", b" " * 6_000_000 + b"<row ")).status == 413
    assert "entities" in refused(rewritten(content, b"<worksheet", b'<!DOCTYPE x [<!ENTITY a "b">]><worksheet')).detail
    assert "damaged" in refused(content[:-200], "a.xlsx").detail
    assert "damaged" in refused(rewritten(content, b"</sheetData>", b""), "a.xlsx").detail


def xlsxwriter_book(rows, merged):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for row, column, value, number_format in rows:
            if merged and (row, column) == (1, 3):
                sheet.merge_range(1, 3, 2, 3, "")
            sheet.write(row, column, value, book.add_format({"num_format": number_format}))
    return file.getvalue()


def xls_book(rows, merged):
    sheet = (book := xlwt.Workbook()).add_sheet("Facts")
    for row, column, value, number_format in rows:
        last = row + (merged and (row, column) == (1, 3))
        sheet.write_merge(row, last, column, column, value, xlwt.easyxf(num_format_str=number_format))
    book.save(file := io.BytesIO())
    return file.getvalue()


def placed(*rows):
    """Each cell with its place and number format."""
    cells = [(row, column, cell) for row, line in enumerate(rows) for column, cell in enumerate(line)]
    return [(row, column, *(cell if isinstance(cell, tuple) else (cell, "General"))) for row, column, cell in cells]


SHOWN = {
    "01067": (1067, "00000"),
    "250.10": (250.1, "0.00"),
    "250.1": (250.1, "0.0#"),
    "7": (7, "General"),
    "ID-007": (7, '"ID-"000'),
    "PO-7": (7, '"PO-"General'),
    "7 Stk.": (7, '0.#" Stk."'),
    "012-34-5678": (12345678, "000-00-0000"),
    "1,234.50": (1234.5, "#,##0.00"),
    "(555) 123-4567": (5551234567, r"[<=9999999]###\-####;\(###\)\ ###\-####"),
    "25.6%": (0.256, "0.0%"),
    "(5)": (-5, "0;(0)"),
    "-0.50": (-0.5, "0.00"),
    "1500": (1500, "0.00E+00"),
    "2024-03-01": (datetime.date(2024, 3, 1), "dd/mm/yy"),
    "tile_x0041_y0002": ("tile_x0041_y0002", "General"),
    "a_x005F_b": ("a_x005F_b", "General"),
}


@pytest.mark.parametrize("book", [xlsxwriter_book, xls_book])
def test_names_are_what_the_sheet_shows(read, book):
    result = read(book(placed(HEADER, *(["a", "is", cell] for cell in SHOWN.values())), False), None)
    assert [fact[2] for fact in result.facts] == list(SHOWN)
    assert "'01067'" in result.warnings["converted_cells"]


@pytest.mark.parametrize("book", [xlsxwriter_book, xls_book])
def test_a_merged_cell_counts_in_each_of_its_rows(read, book):
    result = read(book(placed([*HEADER, "holds"], [*FACT, (0, "0.00")], ["a", "r", "c"], ["a", "r", "d"]), True), None)
    assert (result.false, result.facts) == ([tuple(FACT), ("a", "r", "c")], [("a", "r", "d")])


@pytest.mark.parametrize("row", [[*FACT, "=1>2"], ["=A2", "=B2", "=C2"], ["=A2"]])
def test_a_formula_with_no_saved_value_is_a_bad_row(refused, row):
    rows = [[*HEADER, "holds"], FACT, row]
    for content in (workbook(Facts=rows), xlsxwriter_book(placed(*rows), False)):
        problem = refused(content, "a.xlsx")
        assert (problem.line, "no saved value" in problem.detail) == (3, True)


def test_a_formula_gives_its_saved_value(read):
    content = rewritten(workbook(Facts=[[*HEADER, "holds"], ["a", "r", "=1+1", '=""']]), b"1+1</f>", b"1+1</f><v>2</v>")
    assert read(rewritten(content, b'r="D2"', b'r="D2" t="str"'), "a.xlsx").facts == [("a", "r", "2")]


def ods_book(*rows):
    document = odfdo.Document("spreadsheet")
    document.body.clear()
    document.body.append(odfdo.Element.from_tag(f'<table:table table:name="Facts">{"".join(rows)}</table:table>'))
    document.save(file := io.BytesIO())
    return file.getvalue()


def ods_row(*cells, repeated=1):
    pairs = [cell if isinstance(cell, tuple) else (cell, 'office:value-type="string"') for cell in cells]
    body = "".join(f"<table:table-cell {marks}><text:p>{text}</text:p></table:table-cell>" for text, marks in pairs)
    blanks = '<table:table-cell table:number-columns-repeated="16000"/>'
    return f'<table:table-row table:number-rows-repeated="{repeated}">{body}{blanks}</table:table-row>'


def test_ods(read, refused):
    false = "FALSCH", 'office:value-type="boolean" office:boolean-value="false" table:number-rows-spanned="2"'
    rows = [
        f"<table:table-header-rows>{ods_row(*HEADER, 'holds')}</table:table-header-rows>",
        ods_row(repeated=3),
        ods_row('a<text:s text:c="2"/>b', "zip", ("01067", 'office:value-type="float" office:value="1067"'), false),
        ods_row("a", "on", ("1.3.24", 'office:value-type="date" office:date-value="2024-03-01"')),
        ods_row(*FACT),
    ]
    result = read(ods_book(*rows, ods_row(repeated=1_048_000)), None)
    assert (result.false, result.facts) == ([("a  b", "zip", "01067"), ("a", "on", "2024-03-01")], [tuple(FACT)])
    assert refused(ods_book(*rows, ods_row(*FACT, ("#N/A", 'table:formula="of:=NA()"'))), "a.ods").line == 8


def test_ods_links_and_hidden_digits(read):
    link = 'see <text:a xlink:href="mailto:a@e.org">a@<text:span>e</text:span>.org</text:a><text:s/>now'
    numbers = [(seen, 'office:value-type="float" office:value="123456789012"') for seen in ("1.23E+11", "###")]
    result = read(ods_book(ods_row(*HEADER), *(ods_row("a", "r", cell) for cell in [link, *numbers])), "a.ods")
    assert [fact[2] for fact in result.facts] == ["see a@e.org now", "123456789012", "123456789012"]
