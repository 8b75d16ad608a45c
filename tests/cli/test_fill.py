import csv

import openpyxl
import psutil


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
    assert list(tmp_path.iterdir()) == [sheet]
