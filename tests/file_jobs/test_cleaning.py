"""What cleaning owes to the file itself: stray spaces, cells that read in two ways, and a workbook's marks."""

from datetime import date, timedelta

import openpyxl
import pandas as pd
import pytest

import relatrix
from relatrix.client import RelatrixError


def visits():
    return pd.DataFrame(
        {
            "day": [str(date(2024, 1, 20) + timedelta(days=row // 2)) for row in range(60)],
            "town": ["Porto", "Bergen", "Utrecht"] * 20,
            "host": ["Ann ", "Bob"] * 30,
            "steps": [str(900 + row * row % 701) for row in range(60)],
        }
    )


def test_stray_spaces_go_and_a_texts_usual_ones_stay(tmp_path):
    dirty = visits()
    dirty.loc[[0, 4], "town"] = ["Porto ", "\u00a0Bergen"]
    dirty.to_csv(tmp_path / "visits.csv", index=False)
    result = relatrix.clean(tmp_path / "visits.csv")
    result.save(tmp_path / "clean.csv")
    assert result.changes["old"].to_pylist() == ["Porto ", "\u00a0Bergen"]
    assert (tmp_path / "clean.csv").read_text(encoding="utf-8") == visits().to_csv(index=False)
    assert relatrix.clean(dirty).table.equals(visits())


@pytest.mark.parametrize(("row", "text"), [(28, "02/03/2024"), (28, "03/02/2024"), (20, "1,300")])
def test_a_stray_cell_that_reads_in_two_ways_is_mended_and_refuses_nothing(row, text):
    dirty = visits()
    dirty.loc[row, "day" if "/" in text else "steps"] = text
    assert relatrix.clean(dirty).table.equals(visits())


def test_a_whole_column_that_reads_in_two_ways_is_still_a_question():
    with pytest.raises(RelatrixError, match="dates=day_first"):
        relatrix.clean(visits().assign(day=[f"0{row % 9 + 1}/12/2024" for row in range(60)]))


def test_a_workbook_marks_each_repair_and_keeps_the_old_value_in_a_note(tmp_path):
    dirty = visits()
    dirty.loc[[2, 5], "town"] = ["Utrecht ", "Utrehct"]
    dirty.to_excel(tmp_path / "visits.xlsx", index=False)
    relatrix.clean(tmp_path / "visits.xlsx").save(tmp_path / "clean.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "clean.xlsx").active
    assert [cell.value for cell in sheet["B"][1:]] == list(visits()["town"])
    marked = [cell for row in sheet for cell in row if cell.fill.fill_type or cell.comment]
    assert [cell.coordinate for cell in marked if cell.fill.fill_type and cell.comment] == ["B4", "B7"]
    assert len(marked) == 2
    assert "Utrehct" in sheet["B7"].comment.text
