import csv
import re

from tests.console.screen import HOSTILE, button, confirm, expect, is_told, link, shows, tab_to, until
from tests.support.calls import ok, post_facts


def entity(http, graph, name):
    return ok(http.get(f"/v1/graphs/{graph}/entity", params={"name": name}))


def cell(page, name):
    return page.get_by_role("button", name=name)


def test_a_predicted_cell_is_downloaded_accepted_and_undone(page, http, pets):
    page.goto(f"/#/tables?graph={pets}")
    expect(cell(page, "species of pet/3: dog, predicted")).to_have_text(re.compile(r"dog.?\d+%"))
    page.get_by_label("File format").select_option("CSV")
    with page.expect_download() as download:
        button(page, "Download filled").click()
    rows = {row[0]: row for row in csv.reader(download.value.path().read_text(encoding="utf-8-sig").splitlines())}
    assert "dog" in rows["pet/3"]

    tab_to(page, link(page, "pet/0"))
    for key in ("ArrowRight", "ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("Because")
    button(page, "Accept dog").click()
    expect(cell(page, "species of pet/3:")).to_have_text("dog")
    assert entity(http, pets, "pet/3")["attributes"]["species"] == "dog"
    button(page, "Undo").click()
    expect(cell(page, "species of pet/3: dog, predicted")).to_be_visible()
    assert "species" not in entity(http, pets, "pet/3")["attributes"]


def test_a_suspect_cell_is_marked_and_corrected_but_not_over_anothers_change(page, http, pets):
    page.goto(f"/#/tables?graph={pets}")
    button(page, "Find suspect cells").click()
    expect(page.get_by_label("Rows to show")).to_have_value("suspect")
    page.reload()
    cell(page, "species of pet/4: dog, suspect").click()
    changed = {"entities": [{"name": "pet/4", "attributes": {"species": "fox"}}]}
    ok(http.post(f"/v1/graphs/{pets}/entities", json=changed))
    page.get_by_label("Value").fill("cat")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("it is now “fox”")
    assert entity(http, pets, "pet/4")["attributes"]["species"] == "fox"
    button(page, "Save").click()
    expect(cell(page, "species of pet/4:")).to_have_text("cat")
    assert entity(http, pets, "pet/4")["attributes"]["species"] == "cat"


def test_an_entity_is_added_described_and_deleted(page, http, graph):
    post_facts(http, graph, [("a", "r", "b")])
    page.goto(f"/#/tables?graph={graph}")
    button(page, "Add an entity").click()
    page.get_by_label("Name", exact=True).fill("a")
    page.get_by_label("Label", exact=True).fill(HOSTILE)
    button(page, "Add").click()
    expect(page.get_by_role("alert")).to_contain_text("has that name already")
    page.get_by_label("Name", exact=True).fill("c")
    button(page, "Add").click()
    expect(page.get_by_role("heading", level=1)).to_have_text(HOSTILE)

    button(page, "Add a value").click()
    page.get_by_label("Attribute", exact=True).fill("serial")
    page.get_by_label("Kind").select_option("Number")
    page.get_by_label("Value", exact=True).fill("12345678901234567891")
    button(page, "Add").click()
    cell(page, f"serial of {HOSTILE}: 12345678901234567891").click()
    page.get_by_label("Value", exact=True).fill("12345678901234567893")
    page.keyboard.press("Enter")
    is_told(page, "is now 12345678901234567893")
    button(page, "Edit").click()
    page.get_by_label("Type", exact=True).fill("part")
    button(page, "Save").click()
    expect(link(page, "part")).to_be_visible()
    described = {"label": HOSTILE, "type": "part", "attributes": {"serial": 12345678901234567893}}
    assert entity(http, graph, "c").items() >= described.items()

    button(page, "Delete").click()
    confirm(page, "Delete")
    expect(page.get_by_role("heading", level=1)).to_have_text("Tables")
    assert http.get(f"/v1/graphs/{graph}/entity", params={"name": "c"}).status_code == 404


def test_an_entitys_page_leads_on_to_its_neighbours(page, countries):
    page.goto(f"/#/entity?graph={countries}&name={HOSTILE}")
    expect(page.get_by_role("list", name="Likely facts")).to_contain_text(f"{HOSTILE} located_in Europe")
    expect(page.get_by_role("list", name="Similar entities").get_by_role("listitem").first).to_be_visible()
    shows(page, "true facts")
    picture = page.get_by_role("img", name=f"Neighbours of {HOSTILE}")
    place = "(box, name) => box.cy?.nodes().toArray().find((node) => node.data('name') === name)?.renderedPosition()"
    until(page, lambda: picture.evaluate(place, "Europe"))
    picture.click(position=picture.evaluate(place, "France"))
    expect(page.get_by_role("heading", level=1)).to_have_text("France")
