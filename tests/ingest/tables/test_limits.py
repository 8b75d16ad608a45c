"""Files that are very wide, very long or have very large cells."""

import io
import re
import zipfile

import odfdo
import pytest

from relatrix.ingest.sources import xlsx
from tests.support.workbooks import workbook


def as_ods(rows):
    document = odfdo.Document("spreadsheet")
    document.body.clear()
    table = odfdo.Table("a")
    table.set_values(rows)
    document.body.append(table)
    document.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("save", [lambda rows: workbook(a=rows), as_ods], ids=["xlsx", "ods"])
def test_columns_past_the_1024th_are_kept(read, save):
    rows = [["id", *[None] * 1_098, "far"], ["a", *[None] * 1_098, 7]]
    assert read(save(rows), "a", layout="table").values == {"a": {"far": 7}}


def test_a_sheet_with_cells_too_far_right_is_refused(refused):
    def add_strays(book):
        for row in range(2, 104):
            book["a"].cell(row, 2_500, "x")

    assert "column 2,000" in refused(workbook(add_strays, a=[["id", "size"]]), "a.xlsx").detail


@pytest.mark.parametrize("blank", ['<row r="{0}" s="0" customFormat="1"/>', '<row r="{0}"><c r="A{0}" s="0"/></row>'])
def test_rows_that_are_formatted_but_empty_are_not_parsed(read, monkeypatch, blank):
    def add_last_row(book):
        book["a"].cell(200_000, 1, "z")
        book["a"].cell(200_000, 2, 9)

    blanks = "".join(blank.format(number) for number in range(3, 200_000)).encode()
    source = zipfile.ZipFile(io.BytesIO(workbook(add_last_row, a=[["id", "size"], ["a", 1]])))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as target:
        for name in source.namelist():
            target.writestr(name, re.sub(b'(?=<row r="200000")', blanks, source.read(name)))
    parsed = []
    parse_row = xlsx._Parser.parse_row
    monkeypatch.setattr(xlsx._Parser, "parse_row", lambda *arguments: parsed.append(1) or parse_row(*arguments))
    assert read(file.getvalue(), "a.xlsx", layout="table").values == {"a": {"size": 1}, "z": {"size": 9}}
    assert len(parsed) < 20_000


@pytest.mark.parametrize(
    "cell", ["x" * 120_000, "x" * 5_000_000, '"' + ("x" * 999 + "\n") * 5_000 + '"'], ids=["120 kB", "5 MB", "lines"]
)
def test_a_cell_that_is_too_long_is_called_so_and_can_be_skipped(read, refused, cell):
    content = f"id,note,size,kind\n1,a,1,x\n2,{cell},2,x\n3,c,3,x\n"
    problem = refused(content)
    assert (problem.line, problem.code) == (3, "bad_row")
    assert "bytes" in problem.detail
    assert "quote" not in problem.detail
    assert list(read(content, on_error="skip").values) == ["1", "3"]
