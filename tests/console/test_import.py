import io
import re

import openpyxl

from relatrix.schemas.files import ImportOptions
from tests.console.screen import HOSTILE, button, choose, drop, expect, hold, is_told, link, shows, tab_to, until
from tests.support.calls import ok, post_facts, stored

FACTS = "subject,relation,object\na,r,b\n"


def imports(page):
    button(page, "Import").click()
    shows(page, "Imported into")


def test_roles_are_picked_above_the_columns_of_a_refused_file(page, http, graph):
    page.goto("/#/import")
    drop(page, f"{graph}.csv", f"x,Ann,{HOSTILE},likes\ny,Bob,Cy,knows\n")
    expect(page.get_by_role("alert")).to_contain_text("pick each column's role")
    expect(page.get_by_role("cell", name=HOSTILE)).to_be_visible()
    for column, role in ((3, "Subject"), (2, "Object")):
        page.get_by_label(f"Role of Column {column}").select_option(role)
    shows(page, "Pick the column that holds the relation")
    expect(button(page, "Import")).to_have_count(0)
    page.get_by_label("Role of Column 4").select_option("Relation")
    shows(page, "2 new facts")
    page.get_by_label("Role of Column 2").select_option("Subject")  # the two change places
    expect(page.get_by_role("list", name="First facts")).to_contain_text("Bob knows Cy")
    assert http.get(f"/v1/graphs/{graph}").status_code == 404
    imports(page)
    assert stored(http, graph) == [("Ann", "likes", HOSTILE, True), ("Bob", "knows", "Cy", True)]


def test_a_table_gets_its_roles_and_kinds(page, http, graph):
    page.goto("/#/import")
    drop(page, f"{graph}.csv", 'id,code,name,"size, m",boss,junk\n1,A,Ann,10,B,x\n2,B,Bob,20,A,y\n')
    expect(page.get_by_label("Role of id")).to_have_value("key")
    for label, choice in (("Role of code", "key"), ("Role of boss", "link"), ("Role of junk", "ignored")):
        page.get_by_label(label).select_option(choice)
        expect(button(page, "Import")).to_be_visible()
    page.get_by_label("Kind of size, m").select_option("category")
    imports(page)
    entity = ok(http.get(f"/v1/graphs/{graph}/entity", params={"name": "A"}))
    assert (entity["label"], entity["attributes"]) == ("Ann", {"id": "1", "size, m": "10"})
    assert stored(http, graph, subject="A") == [("A", "boss", "B", True)]


def test_a_remedy_is_a_button_and_another_file_inherits_none(page):
    page.goto("/#/import")
    drop(page, "first.csv", FACTS + "c,r,\n")
    expect(page.get_by_role("alert")).to_contain_text("Line 3")
    button(page, "Skip rows that cannot be read").click()
    shows(page, "1 new fact, 1 skipped")
    drop(page, "second.csv", FACTS + "c,r,\n")
    expect(page.get_by_role("alert")).to_contain_text("Line 3")
    expect(page.get_by_label("Name of the new graph")).to_have_value("second")


def test_every_option_has_a_control_and_no_message_names_one(page, http, graph, reference_data):
    files = [path for path in (reference_data / "misread").iterdir() if path.name != "README.md"]
    files = [(path.name, path.read_bytes()) for path in files]
    files += [("t.csv", b"id,day\n1,01/02/2024\n2,03/04/2024\n"), ("t.csv", b"id,x\n1,2\n1,3\n"), ("t.csv", b"a\nb\n")]
    messages = []
    for name, content in files:
        reply = http.post(f"/v1/graphs/{graph}/imports", params={"filename": name, "dry_run": True}, content=content)
        messages += reply.json().get("warnings", [reply.json()])
    jargon = re.compile(rf"\b(?:{'|'.join(ImportOptions.model_fields)})=|`|\b[Pp]ass\b")
    assert sum(bool(jargon.search(message["detail"])) for message in messages) > 15

    page.goto("/#/import")
    offered, shown = page.evaluate(
        """async (messages) => {
          const part = (name) => import(`/console/views/import/${name}.js`);
          const parts = await Promise.all(["remedies", "options", "picks"].map(part));
          const { withRemedies, OPTIONS, Picks, optionsForm } = Object.assign({}, ...parts);
          const controls = { options: optionsForm(), isColumn: (name) => name !== "COLUMN" };
          const notices = messages.map((message) => withRemedies("warn", message, controls));
          const texts = notices.map((notice) => [...notice.children].map((one) => one.textContent));
          return [Object.keys({ ...OPTIONS, ...new Picks().options() }), texts];
        }""",
        messages,
    )
    assert {*offered, "filename", "dry_run", "background"} == set(ImportOptions.model_fields)
    assert [text for texts in shown for text in texts if jargon.search(text) or "cannot be used as it is" in text] == []
    assert [texts[1:] for texts in shown[-3:-1]] == [
        ["Order of dates: day first", "Order of dates: month first"],
        ["Number the rows", "Skip rows that cannot be read"],
    ]


def test_a_file_goes_into_the_graph_that_was_chosen(page, http, graph):
    for number in range(4):
        post_facts(http, f"{graph}-{number}", [("x", "r", "y")])
    page.goto("/#/facts")
    page.get_by_label("Graph", exact=True).select_option(f"{graph}-2")
    link(page, "Import").click()
    drop(page, "more.csv", FACTS)
    imports(page)
    assert len(stored(http, f"{graph}-2")) == 2

    page.get_by_label("Into graph").select_option("A new graph")
    drop(page, "more.csv", FACTS)
    page.get_by_label("Name of the new graph").fill(f"{graph}-1")
    shows(page, f"There is a graph “{graph}-1” already")
    page.get_by_label("Name of the new graph").fill(graph)
    imports(page)
    assert [len(stored(http, name)) for name in (graph, f"{graph}-0", f"{graph}-1")] == [1, 1, 1]


def test_files_with_no_latin_name_get_a_graph_each(page, http):
    page.goto("/#/import")
    for name, graph in (("客户.csv", "graph"), ("товары.csv", "graph-2")):
        drop(page, name, FACTS.replace("a,", f"{name},"))
        button(page, "Import").click()
        shows(page, f"Imported into “{graph}”")
        assert stored(http, graph) == [(name, "r", "b", True)]


def test_an_import_that_is_left_is_still_reported(page, graph):
    page.goto("/#/import")
    drop(page, f"{graph}.csv", FACTS)
    held = hold(page, re.compile("imports.*background="))
    button(page, "Import").click()
    until(page, lambda: held)
    link(page, "Graphs").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Graphs")
    held.pop().continue_()
    is_told(page, f"Imported into “{graph}”: 1 new fact")

    link(page, "New graph").click()
    drop(page, "other.csv", FACTS)
    button(page, "Import").click()
    until(page, lambda: held)
    link(page, "Graphs").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Graphs")
    held.pop().continue_(post_data=FACTS + "c,r,\n")
    is_told(page, "Line 3")
    link(page, "Jobs").click()
    link(page, "Failed").click()
    expect(page.get_by_role("row").nth(1)).to_contain_text("Line 3")


def test_by_keyboard_alone(page):
    # Playwright starts to intercept file choosers some time after the first listener, and a key press can outrun it.
    page.on("filechooser", lambda _: None)
    page.goto("/#/import")
    tab_to(page, page.get_by_label("File to import"))
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files({"name": "keys.csv", "mimeType": "text/csv", "buffer": FACTS.encode()})
    tab_to(page, page.get_by_label("Role of object"))
    page.keyboard.press("Home")
    expect(page.get_by_role("list", name="First facts")).to_have_text(re.compile("b r a"))
    expect(page.get_by_label("Role of object")).to_be_focused()


JANUARY = "id,name,city,seats\nC1,Ann,Rome,4\nC2,Bob,Oslo,12\nC3,Cy,Bern,7\n"


def import_january(http, graph):
    ok(http.post(f"/v1/graphs/{graph}/imports", params={"filename": "customers.csv"}, content=JANUARY))


def names(http, graph):
    return [item["name"] for item in ok(http.get(f"/v1/graphs/{graph}/entities"))["items"]]


def test_next_months_file_shows_its_changes_and_takes_a_mode(page, http, graph):
    import_january(http, graph)
    page.goto(f"/#/import?graph={graph}")
    drop(page, "export (2).csv", "id,name,city,seats\nC1,Ann,Turin,4\nC2,Bob,Oslo,\n")
    expect(page.get_by_role("row", name="changed")).to_have_text("changedC1cityRomeTurin")
    expect(page.get_by_role("row", name="cleared")).to_have_text("clearedC2seats12blank")
    expect(page.get_by_role("radio", name="Update its rows")).to_be_checked()
    page.get_by_role("radio", name="Replace the table").check()
    expect(page.get_by_role("row", name="removed")).to_have_text("removedC3")

    expect(button(page, "Import")).to_be_visible()
    post_facts(http, graph, [("C1", "knows", "C2")])
    button(page, "Import").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed since the preview")
    assert names(http, graph) == ["C1", "C2", "C3"]
    imports(page)
    assert names(http, graph) == ["C1", "C2"]


def test_a_stored_table_with_the_same_columns_is_offered(page, http, graph):
    ok(http.post(f"/v1/graphs/{graph}/imports?filename=vans.csv", content=f"id,{graph}\nV1,4\nV2,5\n"))
    page.goto(f"/#/import?graph={graph}")
    drop(page, "download.csv", f"id,{graph}\nV8,6\nV9,7\n")
    button(page, f"Import into “vans” of “{graph}”").click()
    shows(page, "What it does to the stored “vans”")
    imports(page)
    assert [(one["name"], one["entities"]) for one in ok(http.get(f"/v1/graphs/{graph}/types"))["items"]] == [
        ("vans", 4)
    ]


def test_each_sheet_has_its_own_roles(page, http, graph):
    book = openpyxl.Workbook()
    book.active.title = "Vans"
    for sheet in (book.active, book.create_sheet("Bikes")):
        for row in (("id", "size", "note"), (f"{sheet.title}1", 4, "old"), (f"{sheet.title}2", 5, "new")):
            sheet.append(row)
    saved = io.BytesIO()
    book.save(saved)
    page.goto("/#/import")
    choose(page, "File to import", f"{graph}.xlsx", saved.getvalue())
    page.get_by_label("Role of note").first.select_option("ignored")
    imports(page)
    notes = [ok(http.get(f"/v1/graphs/{graph}/entity?name={name}"))["attributes"] for name in ("Vans1", "Bikes1")]
    assert notes == [{"size": 4}, {"size": 4, "note": "old"}]


def test_picking_roles_says_nothing_of_the_header(page, graph):
    page.goto("/#/import")
    drop(page, f"{graph}.csv", "x,Ann,Bob,likes\ny,Bob,Cy,knows\n")
    for column, role in ((2, "Subject"), (3, "Object")):
        page.get_by_label(f"Role of Column {column}").select_option(role)
    with page.expect_request(re.compile("columns=")) as sent:
        page.get_by_label("Role of Column 4").select_option("Relation")
    assert "header" not in sent.value.url
