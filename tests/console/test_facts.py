import re

from tests.console.screen import box, button, confirm, download, expect, hold, is_told, link, shows, until
from tests.support.calls import ok, post_facts, stored


def test_a_double_click_decides_once(page, http, countries):
    def press_twice(name):
        """With time between the clicks for the first one's reply, which puts Undo under the pointer."""
        button(page, name).click()
        button(page, f"Undo:{name.partition(':')[2]}").hover()
        page.mouse.down(click_count=2)
        page.mouse.up(click_count=2)
        link(page, "Graphs").click()
        shows(page, "Each graph")

    page.goto(f"/#/ask?graph={countries}&subject=Niger&relation=pays_with")
    press_twice("Accept: Niger pays_with CFA franc")
    assert stored(http, countries, subject="Niger", relation="pays_with") == [("Niger", "pays_with", "CFA franc", True)]
    page.goto(f"/#/facts?graph={countries}&subject=Niger")
    press_twice("Delete: Niger pays_with CFA franc")
    assert stored(http, countries, subject="Niger", relation="pays_with") == []


def test_one_person_does_not_lose_anothers_decision(tabs, http, countries):
    fact = "Ghana pays_with euro"
    for page in tabs:
        page.goto(f"/#/ask?graph={countries}&subject=Ghana&relation=pays_with&object=euro")
        expect(button(page, f"Accept: {fact}")).to_be_visible()
    first, second = tabs
    button(first, f"Accept: {fact}").click()
    shows(first, "accepted")
    button(second, f"Reject: {fact}").click()
    expect(second.get_by_role("alert")).to_contain_text("it is now stored as true")
    button(second, f"Mark false: {fact}").click()
    button(second, f"Undo: {fact}").click()
    expect(button(second, f"Mark false: {fact}")).to_be_focused()
    assert stored(http, countries, subject="Ghana", object="euro") == [("Ghana", "pays_with", "euro", True)]
    button(first, f"Undo: {fact}").click()
    expect(button(first, f"Accept: {fact}")).to_be_visible()
    assert stored(http, countries, subject="Ghana", object="euro") == []


def test_a_slow_reply_cannot_cross_a_second_decision(page, http, countries):
    page.goto(f"/#/ask?graph={countries}&subject=Chile&relation=pays_with&object=euro")
    held = hold(page, re.compile("/facts$"))
    button(page, "Accept: Chile pays_with euro").click()
    button(page, "Reject: Chile pays_with euro").click()
    until(page, lambda: held)
    held.pop().continue_()
    shows(page, "accepted")
    assert (held, stored(http, countries, subject="Chile", object="euro")) == (
        [],
        [("Chile", "pays_with", "euro", True)],
    )
    page.unroute_all()
    button(page, "Undo: Chile pays_with euro").click()
    expect(button(page, "Accept: Chile pays_with euro")).to_be_visible()


def test_undo_does_not_bring_a_deleted_graph_back(tabs, http, graph):
    post_facts(http, graph, [("a", "r", "b"), ("c", "r", "d")])
    page, other = tabs
    page.goto(f"/#/facts?graph={graph}")
    button(page, "Delete: a r b").click()
    shows(page, "deleted")
    other.goto(f"/#/graphs?graph={graph}")
    button(other, f"Delete: {graph}").click()
    confirm(other, "Delete")
    is_told(other, "is deleted")
    button(page, "Undo: a r b").click()
    is_told(page, "This graph has been deleted")
    shows(page, "No such graph")
    assert http.get(f"/v1/graphs/{graph}").status_code == 404


def test_a_fact_is_added_and_marked(page, http, graph):
    post_facts(http, graph, [("a", "r", "b")])
    page.goto(f"/#/facts?graph={graph}&subject=a&relation=r")
    button(page, "Add a fact").click()
    dialog = page.get_by_role("dialog")
    box(dialog, "Object").fill("b")
    dialog.get_by_label("known to be false").check()
    button(dialog, "Add").click()
    expect(dialog.get_by_role("alert")).to_contain_text("already stored as true")
    box(dialog, "Object").fill("c")
    expect(dialog).to_contain_text("new to this graph")
    button(dialog, "Add").click()
    expect(dialog).to_have_count(0)
    assert stored(http, graph) == [("a", "r", "b", True), ("a", "r", "c", False)]
    for name in ("Mark true: a r c", "Mark false: a r b"):
        button(page, name).click()
    expect(page.get_by_role("button", name="Undo")).to_have_count(2)
    assert stored(http, graph) == [("a", "r", "b", False), ("a", "r", "c", True)]


def test_names_are_found_as_people_type_them_and_pages_are_kept(page, http, graph):
    offices = [(f"{n:03} Paris office", "in", "Paris") for n in range(260)]
    post_facts(http, graph, [*offices, ("Spain", "borders", "France"), ("Côte d'Ivoire", "borders", "Mali")])
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [{"name": "Mali", "label": "Zoë's land"}]}))
    page.goto(f"/#/facts?graph={graph}&subject=spain")
    expect(box(page, "Subject")).to_have_value("Spain")
    expect(button(page, "Delete: Spain borders France")).to_be_visible()
    for typed, first in (("cote", "Côte d'Ivoire"), ("Paris", "Paris"), ("zoe", "Zoë's land Mali")):
        box(page, "Subject").fill(typed)
        expect(page.get_by_role("listbox").get_by_role("option").first).to_have_text(re.compile(rf"^{first}\d"))

    box(page, "Subject").fill("")
    button(page, "Filter").click()
    link(page, "Next").last.click()
    shows(page, "51–100 of 262")
    assert page.evaluate("scrollY") == 0
    page.reload()
    expect(page.get_by_role("row").nth(1)).to_contain_text("050 Paris office")
    link(page, "Previous").first.click()
    shows(page, "1–50 of 262")
    assert "Côte d'Ivoire" in download(page, "Export all")[1].decode()
