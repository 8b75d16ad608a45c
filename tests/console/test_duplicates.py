from tests.console.screen import HOSTILE, button, expect, link, shows
from tests.support.calls import ok


def add_people(http, graph, rows):
    entities = [
        {"name": name, "label": label, "type": "person", "attributes": {"town": town, "phone": phone}}
        for name, label, town, phone in rows
    ]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}))


def decisions(http, graph):
    return [item["same"] for item in ok(http.get(f"/v1/graphs/{graph}/matches"))["items"]]


def merges(http, graph):
    return [(item["keep"], item["drop"]) for item in ok(http.get(f"/v1/graphs/{graph}/merges"))["items"]]


def test_a_pair_is_merged_but_not_over_anothers_decision_and_undone_later(page, http, graph):
    add_people(http, graph, [("a", HOSTILE, "Bern", "031 1"), ("b", "Ann", "Basel", "031 1")])
    page.goto(f"/#/entity?graph={graph}&name=a")
    link(page, "Compare").click()
    expect(page.get_by_role("row", name="town")).to_have_text("townBernBaseldifferent")
    ok(http.post(f"/v1/graphs/{graph}/matches", json={"pairs": [{"left": "b", "right": "a", "same": False}]}))
    button(page, "Merge, keep right").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone has changed this")
    expect(page.get_by_role("heading", level=2)).to_contain_text("different")
    assert (decisions(http, graph), merges(http, graph)) == ([False], [])

    button(page, "Merge, keep right").click()
    shows(page, "town “Bern”")
    assert merges(http, graph) == [("b", "a")]
    link(page, "Merged").click()
    button(page, "Undo: a into b").click()
    shows(page, "undone")
    assert merges(http, graph) == []
