import csv

import openpyxl
import psutil

from tests.support.calls import ROOT


def test_penguins(relatrix, reference_data, tmp_path, monkeypatch):
    rows = list(csv.reader((reference_data / "tables/penguins.csv").read_text().splitlines()))
    book, hidden = openpyxl.Workbook(), range(5, len(rows), 5)
    for number, row in enumerate(rows):
        cells = [float(cell) if cell[:1].isdigit() else cell or None for cell in row]
        book.active.append([None, *cells[1:]] if number in hidden else cells)
    book.save(sheet := tmp_path / "penguins.xlsx")
    before, children = sheet.read_bytes(), psutil.Process().children()
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(scratch))

    # The caller's own settings are for another service.
    said = relatrix("fill", sheet, RELATRIX_DATABASE_URL="nowhere://").stdout

    pairs = zip(book.active, openpyxl.load_workbook(tmp_path / "penguins-filled.xlsx").active, strict=True)
    cells = [(old, new) for rows_ in pairs for old, new in zip(*rows_, strict=True)]
    assert all(new.value == old.value and not new.comment for old, new in cells if old.value is not None)
    assert all(new.value is not None and new.comment for old, new in cells if old.value is None)
    assert sum(cells[7 * number][1].value == rows[number][0] for number in hidden) > 0.9 * len(hidden)
    species = next(line for line in said.splitlines() if "species" in line)
    assert all(part in species for part in ("68 of 68", "% right", "44% (commonest)"))
    assert "Filled 87 cells" in said
    assert (sheet.read_bytes(), psutil.Process().children(), list(scratch.iterdir())) == (before, children, [])


def test_nothing_is_overwritten_by_accident(relatrix, tmp_path):
    (sheet := tmp_path / "a.csv").write_text(text := "id,size\na,1\n")
    (tmp_path / "link.csv").symlink_to(sheet)
    for name in ("a.csv", "link.csv"):
        relatrix("fill", sheet, "-o", tmp_path / name, code=2)
    assert "no blanks" in relatrix("fill", sheet).stdout
    relatrix("fill", sheet, code=2)
    assert (sheet.read_text(), (tmp_path / "a-filled.csv").read_text()) == (text, text)


def test_a_bad_sheet_is_refused_before_any_work(relatrix, tmp_path):
    (sheet := tmp_path / "a.csv").write_text("id,day\na,01/02/2024\nb,\n")
    assert "--dates" in relatrix("fill", sheet, code=1).stderr
    assert "xlsx" in relatrix("fill", sheet, "--dates", "day_first", "-o", tmp_path / "a.pdf", code=1).stderr
    assert "'day'" in relatrix("fill", sheet, "--dates", "day_first", "--only", "dya", code=2).stderr
    assert "No such file" in relatrix("fill", sheet, "-o", tmp_path / "nowhere" / "a.csv", code=1).stderr
    assert list(tmp_path.iterdir()) == [sheet]


def test_clean_asks_for_rows_and_takes_them_back_corrected(relatrix, tmp_path):
    sheet = ROOT / "docs" / "orders.csv"
    copy, check = tmp_path / "clean.csv", tmp_path / "check.csv"
    report = relatrix("clean", sheet, "-o", copy, "--rows-to-check", check, "--json")
    changes = list(csv.DictReader((tmp_path / "clean-changes.csv").read_text(encoding="utf-8").splitlines()))
    lines = zip(sheet.read_text().splitlines(), copy.read_text().splitlines(), strict=True)
    changed_lines = [number for number, (old, new) in enumerate(lines, 1) if old != new]
    assert changed_lines == sorted({int(change["line"]) for change in changes})
    assert len(changes) == report["changed"]
    assert ("Portgual", "Portugal") in [(change["old"], change["new"]) for change in changes]

    header, first, *_ = csv.reader(check.read_text().splitlines())
    first[header.index("item")] = "bench"
    check.write_text(f"{','.join(header)}\n{','.join(first)}\n")
    assert relatrix("clean", sheet, "-o", copy, "--examples", check, "--json")["examples"] == 1
    assert ",bench," in copy.read_text().splitlines()[int(first[0]) - 1]
