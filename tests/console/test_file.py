import csv
import io
from pathlib import Path

import openpyxl

from tests.api.test_file_jobs import LISTED, ROWS, WHOLE
from tests.console.screen import HOSTILE, button, choose, download, expect, shows

BLANK_ROWS = (3, 4, 9)


def run(page, job, name, content):
    page.goto("/#/")
    page.get_by_role("radio", name=job).check()
    choose(page, "File for the job", name, content)
    button(page, job).click()


def workbook_with_blanks():
    book = openpyxl.Workbook()
    book.active.append(["Order no.", "Net (€)", "Tax (€)", "Total (€)", "Note"])
    for row, net, tax in ROWS:
        total = None if row in BLANK_ROWS else net + tax
        book.active.append([row, net, None if row == 20 else tax, total, f"{HOSTILE} {row}"])
    saved = io.BytesIO()
    book.save(saved)
    return saved.getvalue()


def cells(content):
    sheet = openpyxl.load_workbook(io.BytesIO(content)).active
    return {cell.coordinate: cell.value for row in sheet.iter_rows() for cell in row}


def test_a_download_is_the_uploaded_workbook_with_only_the_accepted_changes(page):
    uploaded = workbook_with_blanks()
    run(page, "Fill blanks", "orders.xlsx", uploaded)
    shows(page, "4 of 4 changes accepted")
    expect(page.get_by_role("cell", name=f"{HOSTILE} 3", exact=True)).to_be_visible()

    page.get_by_label("Accept the changes in Tax (€)").uncheck()
    page.get_by_label("Total (€) in line 4").click()
    shows(page, "Net (€) + Tax (€)")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("r")
    shows(page, "2 of 4 changes accepted")
    name, content = download(page)
    assert name == "orders-filled.xlsx"
    assert cells(content) == cells(uploaded) | {"D4": 82, "D10": 75}

    page.reload()  # the refusals stay, and the file is asked for again
    shows(page, "2 of 4 changes accepted")
    button(page, "Download").click()
    with page.expect_download() as saved:
        choose(page, "The same file", "orders.xlsx", uploaded)
    assert cells(Path(saved.value.path()).read_bytes()) == cells(content)


def test_changes_are_accepted_by_confidence(page):
    dirty = WHOLE.replace("3;61;21;82", "3;61;21;820")
    run(page, "Mend errors", "orders.csv", dirty)
    shows(page, "1 of 1 change accepted")
    assert download(page) == ("orders-cleaned.csv", WHOLE.encode())
    expect(page.get_by_label("Notifications")).to_contain_text("orders-cleaned-changes.csv")
    page.get_by_label("Changes to accept").select_option("None")
    assert download(page) == ("orders-cleaned.csv", dirty.encode())


def test_duplicates_are_shown_as_groups(page):
    first_row = LISTED.splitlines()[1]
    run(page, "Find duplicates", "shops.csv", f"{LISTED}{first_row}\n")
    name, street = first_row.split(",")
    expect(page.get_by_role("cell", name=name, exact=True)).to_have_count(2)
    merged = list(csv.DictReader(io.StringIO(download(page, "Download one row for each thing")[1].decode())))
    assert [row["street"] for row in merged].count(street) == 1


def test_a_refusal_offers_its_remedy(page):
    rows = "".join(f"{row},0{row % 9 + 1}/0{row % 7 + 1}/2024,{net}\n" for row, net, _ in ROWS)
    run(page, "Fill blanks", "days.csv", f"id,day,net\n{rows}")
    button(page, "Order of dates: day first").click()
    shows(page, "there were no blanks")
