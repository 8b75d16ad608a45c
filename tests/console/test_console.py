import re

import pytest

from relatrix.schemas.files import ImportOptions
from tests.client import services

expect = pytest.importorskip("playwright.sync_api").expect

COUNTRIES = services.COUNTRIES.read_text(encoding="utf-8")
HOSTILE = "<img src=x onerror=alert(1)>"
LONG = "http://example.org/" + "a-very-long-name/" * 12
NARROW = {"width": 360, "height": 720}


def drop(page, name, text):
    files = page.evaluate_handle(
        "([name, text]) => { const all = new DataTransfer(); all.items.add(new File([text], name)); return all; }",
        [name, text],
    )
    page.get_by_label("File to import").dispatch_event("drop", {"dataTransfer": files})


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the Tab key does not reach {target}")


@pytest.fixture(scope="module")
def trained(api):
    """Two model versions, with a long name on the way to an answer."""
    trained = api.graph("console-countries")
    trained.add_facts(line.split(",") for line in COUNTRIES.replace("Belgium", LONG).splitlines()[1:])
    trained.train(restarts=2, epochs=150)
    trained.add_facts([("Andorra", "borders", "France")])
    trained.extend()
    return trained


def test_from_a_dropped_file_to_an_explained_answer(page, api):
    page.goto("/#/import")
    drop(page, "Dropped file.csv", COUNTRIES.replace("Luxembourg", HOSTILE).replace("borders", "<b>borders</b>"))
    expect(page.get_by_role("cell", name="<b>borders</b>").first).to_be_visible()
    assert "Dropped-file" not in [summary.name for summary in api.graphs()]
    button(page, "Import").click()
    page.get_by_role("link", name="Train a model").click()
    button(page, "Train").click()
    expect(page.get_by_role("progressbar")).to_be_visible()
    expect(page.get_by_role("img", name=re.compile(r"loss by epoch, ending at \d"))).to_be_visible()
    page.get_by_role("link", name="Ask a question").click()

    page.get_by_role("combobox", name="Subject").fill("onerr")
    page.get_by_role("option", name=HOSTILE).click()
    page.get_by_role("combobox", name="Relation").fill("located_in")
    page.keyboard.press("Enter")
    best = page.get_by_role("list", name="Answers").get_by_role("listitem").first
    expect(best).to_contain_text("Europe")
    expected = api.graph("Dropped-file").query(subject=HOSTILE, relation="located_in").answers[0].probability
    assert float(best.get_by_role("meter").get_attribute("aria-valuenow")) == pytest.approx(expected)
    button(page, f"Why: {HOSTILE} located_in Europe").click()
    expect(best.get_by_role("img").first).to_contain_text(HOSTILE)
    expect(best.get_by_role("list", name="Stored facts").first).to_contain_text(HOSTILE)
    assert page.locator("main img, main b").count() == 0


def test_a_refused_file_is_settled_by_an_option(page, api, graph):
    page.goto("/#/import")
    drop(page, f"{graph}.csv", "subject,relation,object\na,r,b\nc,r,\n")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("line 3", re.IGNORECASE))
    expect(button(page, "Import")).to_have_count(0)
    offered = page.locator("form [name]").evaluate_all("all => all.map(control => control.name)")
    assert {*offered, "filename", "dry_run", "background"} == set(ImportOptions.model_fields)
    page.get_by_label("skip the row").check()
    button(page, "Import").click()
    expect(page.get_by_role("main")).to_contain_text("Imported into")
    assert api.graph(graph).summary().facts == 1


def test_another_file_inherits_no_options(page):
    page.goto("/#/import")
    drop(page, "first.csv", "a,b,c,d,e\n1,2,3,4,5\n")
    page.get_by_label("Columns").fill("c,b,a")
    expect(page.get_by_role("cell")).to_have_text(["3", "2", "1"])
    drop(page, "second.csv", "subject,relation,object\nx,r,y\n")
    expect(page.get_by_role("cell")).to_have_text(["x", "r", "y"])
    expect(page.get_by_label("Into graph")).to_have_value("second")


def test_accept_reject_and_undo(page, trained):
    def stored():
        return {fact.object: fact.holds for fact in trained.facts(subject="Niger", relation="pays_with")}

    page.goto(f"/#/ask?graph={trained.name}&subject=Niger&relation=pays_with")
    button(page, "Accept: Niger pays_with CFA franc").click()
    page.get_by_role("combobox", name="Object").fill("euro")
    expect(page.get_by_text("accepted")).to_be_visible()
    button(page, "Ask").click()
    expect(page.get_by_role("list", name="Answers")).to_have_count(0)
    button(page, "Reject: Niger pays_with euro").click()
    expect(page.get_by_text("rejected")).to_be_visible()
    assert stored() == {"CFA franc": True, "euro": False}
    button(page, "Undo: Niger pays_with euro").click()
    expect(page.get_by_text("rejected")).to_have_count(0)
    assert stored() == {"CFA franc": True}

    page.goto(f"/#/facts?graph={trained.name}&subject=Niger")
    button(page, "Delete: Niger pays_with CFA franc").click()
    expect(button(page, "Undo: Niger pays_with CFA franc")).to_be_focused()
    assert stored() == {}


def test_compare_and_roll_back(page, trained):
    page.goto(f"/#/models?graph={trained.name}")
    expect(page.get_by_role("columnheader", name=re.compile("Model"))).to_have_text(["Model 2", "Model 1"])
    button(page, "Roll back: model 1").click()
    expect(page.get_by_text("Model 1 now answers")).to_be_visible()
    assert trained.summary().model_version == 1
    button(page, "Activate: model 2").click()
    expect(page.get_by_text("Model 2 now answers")).to_be_visible()


def test_by_keyboard_alone(page, trained):
    # Playwright starts to intercept file choosers some time after the first listener, and a key press can outrun it.
    page.on("filechooser", lambda _: None)
    page.goto(f"/#/facts?graph={trained.name}")
    expect(page.get_by_role("heading", name="Facts")).to_be_visible()
    tab_to(page, page.get_by_role("link", name="Ask"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Ask")).to_be_focused()
    for typed, name in (("luxem", "Luxembourg"), ("loca", "located_in")):
        page.keyboard.press("Tab")
        page.keyboard.type(typed)
        expect(page.get_by_role("listbox").get_by_role("option")).to_have_text([re.compile(name)])
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    tab_to(page, button(page, "Why: Luxembourg located_in Europe"))
    page.keyboard.press("Space")
    expect(page.get_by_role("img", name=re.compile("suggests Luxembourg located_in Europe")).first).to_be_visible()

    page.goto("/#/import")
    tab_to(page, page.get_by_label("File to import"))
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    chooser.value.set_files({"name": "keys.csv", "mimeType": "text/csv", "buffer": COUNTRIES.encode()})
    tab_to(page, button(page, "Import"))


def test_a_misspelt_name_offers_near_ones(page, trained):
    page.goto(f"/#/ask?graph={trained.name}&subject=Spain&relation=boarders")
    page.get_by_role("alert").get_by_role("button", name="borders").click()
    expect(page.get_by_role("list", name="Answers")).to_contain_text("Portugal")


def test_every_view_fits_a_narrow_screen(page, trained):
    def fits():
        return page.evaluate("document.documentElement.scrollWidth") == NARROW["width"]

    page.set_viewport_size(NARROW)
    for view in ("Import", "Train", "Facts", "Models", "Discover"):
        page.goto(f"/#/{view.lower()}?graph={trained.name}&object={LONG}")
        expect(page.get_by_role("heading", level=1)).to_have_text(view)
        assert fits(), view
    button(page, "Search").click()
    expect(page.get_by_role("list", name="Findings").get_by_role("meter").first).to_be_visible()
    assert fits()
    page.goto(f"/#/ask?graph={trained.name}&subject={LONG}&relation=located_in")
    button(page, f"Why: {LONG} located_in Europe").click()
    expect(page.get_by_role("img", name=re.compile("suggests")).first).to_contain_text("…")
    assert fits()


def test_a_key_then_an_empty_service_then_cancelling(page, locked_service, graph):
    url, key = locked_service
    page.goto(f"{url}/#/train?graph={graph}")
    page.get_by_label("Key", exact=True).fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Import a file").click()
    drop(page, f"{graph}.csv", COUNTRIES)
    button(page, "Import").click()
    page.get_by_role("link", name="Train a model").click()
    button(page, "Train").click()
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    page.reload()
    button(page, "Cancel").click()
    expect(page.get_by_text("Cancelled.")).to_be_visible()
    page.get_by_role("link", name="Facts").click()
    with page.expect_download() as download:
        button(page, "Export all").click()
    assert "Côte d'Ivoire" in download.value.path().read_text(encoding="utf-8")


def test_a_service_that_is_down_is_said_to_be(page):
    page.route("**/v1/**", lambda route: route.abort())
    page.goto("/#/import")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/v1/**")
    button(page, "Try again").click()
    expect(page.get_by_text("Drop a file here")).to_be_visible()


def test_the_api_docs_render_from_this_host(page):
    page.goto("/docs")
    expect(page.get_by_text("/v1/graphs/{graph}/query").first).to_be_visible()


def test_labels_stand_beside_names_as_text(page, api):
    graph = api.graph("console-labels")
    graph.add_facts([(f"P{n}", relation, f"Q{n}") for n in range(3) for relation in ("knows", "likes")])
    graph.add_entities([("P0", "Zoë Lovelace"), ("Q0", HOSTILE)])
    page.goto("/#/ask?graph=console-labels&subject=Zoe+Lovelase&relation=knows")
    button(page, "Zoë Lovelace P0").click()
    expect(page.get_by_role("list", name="Answers")).to_contain_text(f"{HOSTILE} Q0")
    button(page, "Why: P0 knows Q0").click()
    expect(page.get_by_role("list", name="Stored facts")).to_contain_text(f"Zoë Lovelace P0 likes {HOSTILE} Q0")
    expect(page.locator("svg .node.end").first).to_have_text("Zoë Lovelace")
    page.get_by_role("combobox", name="Subject").fill("zoe")
    expect(page.get_by_role("option", name="Zoë Lovelace P0")).to_be_visible()
