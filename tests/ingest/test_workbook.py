import datetime
import io
import tracemalloc
import zipfile

import openpyxl
import pytest

HEADER = ["subject", "relation", "object"]
FACT = ["a", "knows", "b"]


def workbook(edit=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book)
    book.save(file := io.BytesIO())
    return file.getvalue()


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
    content = workbook(lambda book: book["Facts"].cell(100_000, 16_384, "stray"), Facts=[HEADER, FACT])
    tracemalloc.start()
    try:
        assert read(content, "a.xlsx").facts == [tuple(FACT)]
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
