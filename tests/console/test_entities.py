import csv
import re

from tests.console.screen import HOSTILE, box, button, confirm, download, expect, is_told, link, shows, tab_to, until
from tests.support.calls import ok, post_facts, stored


def entity(http, graph, name):
    return ok(http.get(f"/v1/graphs/{graph}/entity", params={"name": name}))


def cell(page, name):
    return page.get_by_role("button", name=name)


def save_as_csv(page, predictions=False):
    button(page, "Download").click()
    page.get_by_label("File format").select_option("CSV")
    if predictions:
        page.get_by_label("Fill blanks with predictions").check()
    _, content = download(page, "Save the file")
    return list(csv.reader(content.decode("utf-8-sig").splitlines()))


def test_a_predicted_cell_is_downloaded_accepted_and_undone(page, http, pets):
    page.goto(f"/#/tables?graph={pets}")
    expect(cell(page, "species of pet/3: dog, predicted")).to_have_text(re.compile(r"dog.?\d+%"))
    assert "dog" not in save_as_csv(page)[4]
    filled = save_as_csv(page, predictions=True)[4]
    assert (filled[0], "dog" in filled, filled[-1]) == ("pet/3", True, "species")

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


def test_a_table_downloads_as_it_was_imported(page, http, graph):
    uploaded = "Nr.;Preis;Seit\r\n1;1.234,50 €;31.01.2024\r\n2;;15.02.2024\r\n3;7,00 €;28.03.2024\r\n"
    ok(http.post(f"/v1/graphs/{graph}/imports?filename=preise.csv&key=Nr.", content=uploaded))
    page.goto(f"/#/tables?graph={graph}")
    assert save_as_csv(page) == list(csv.reader(uploaded.splitlines(), delimiter=";"))


def test_an_edit_renews_the_counts_and_spaces_are_no_value(page, http, graph):
    rows = [{"name": "a", "type": "van", "attributes": {"colour": "red"}}, {"name": "b", "type": "van"}]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [*rows, {"name": "ab", "type": "bike"}]}))
    page.goto(f"/#/tables?graph={graph}&type=van")
    shows(page, "1 blank")
    cell(page, "colour of b:").click()
    page.get_by_label("Value").fill("  ")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Spaces alone")
    page.get_by_label("Value").fill("blue")
    button(page, "Save").click()
    expect(page.get_by_role("columnheader", name="colour")).to_have_text("colourcategory")
    page.get_by_label("Find a name or label").fill("a")
    shows(page, "1 row of other tables would match")


def test_a_new_value_has_the_kind_that_was_chosen_and_a_label_names_its_entity(page, http, graph):
    rows = [{"name": "c1", "label": "Ann Lee"}, {"name": "c2", "label": "Bob Ray"}]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": rows}))
    page.goto(f"/#/entity?graph={graph}&name=c1")
    button(page, "Add a value").click()
    page.get_by_label("Attribute", exact=True).fill("remark")
    page.get_by_label("Kind").select_option("Text")
    page.get_by_label("Value", exact=True).fill("late")
    button(page, "Add").click()
    expect(cell(page, "remark of Ann Lee: late")).to_be_visible()
    assert [one["kind"] for one in ok(http.get(f"/v1/graphs/{graph}/attributes"))["items"]] == ["text"]

    button(page, "Add a fact").click()
    box(page, "Relation").fill("knows")
    box(page, "Object").fill("Bob Ray")
    page.keyboard.press("Enter")
    is_told(page, "“Ann Lee knows Bob Ray” is stored")
    assert stored(http, graph) == [("c1", "knows", "c2", True)]


def test_what_holds_in_a_table_is_listed(page, pets):
    page.goto(f"/#/tables?graph={pets}")
    link(page, "What holds").click()
    expect(page.get_by_role("row", name="Fixed by others").first).to_contain_text("species")
