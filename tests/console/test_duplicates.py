import re

from tests.api.test_duplicates import SHOPS, store
from tests.console.screen import HOSTILE, button, expect, link, shows
from tests.support.calls import ok


def decisions(http, graph):
    return [item["same"] for item in ok(http.get(f"/v1/graphs/{graph}/matches"))["items"]]


def merges(http, graph):
    return [(item["keep"], item["drop"]) for item in ok(http.get(f"/v1/graphs/{graph}/merges"))["items"]]


def test_a_pair_is_merged_but_not_over_anothers_decision_and_undone_later(page, http, graph):
    rows = [("a", HOSTILE, "Bern"), ("b", "Bakery", "Basel")]
    entities = [{"name": n, "label": label, "attributes": {"town": town, "size": "small"}} for n, label, town in rows]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}))
    page.goto(f"/#/entity?graph={graph}&name=a")
    link(page, "Compare").click()
    expect(page.get_by_role("row", name="town")).to_have_text("townBernBaseldifferent")
    ok(http.post(f"/v1/graphs/{graph}/matches", json={"pairs": [{"left": "b", "right": "a", "same": False}]}))
    button(page, "Merge, keep right").click()
    expect(page.get_by_role("alert")).to_contain_text("Someone has changed this")
    expect(page.get_by_role("heading", level=2)).to_contain_text("different")
    assert (decisions(http, graph), merges(http, graph)) == ([False], [])

    expect(button(page, "Merge, keep right")).to_be_disabled()
    button(page, "Withdraw the decision").click()
    button(page, "Merge, keep right").click()
    shows(page, "town “Bern”")
    assert merges(http, graph) == [("b", "a")]
    link(page, "Merged").click()
    button(page, "Undo: a into b").click()
    expect(page.get_by_role("cell", name="undone")).to_be_visible()
    assert merges(http, graph) == []


def test_the_pairs_of_a_search_are_decided_by_keyboard(page, http, graph):
    def press(key, heading):
        page.keyboard.press(key)
        expect(page.get_by_role("heading", level=2)).to_contain_text(heading)

    store(http, graph)
    page.goto(f"/#/duplicates?graph={graph}")
    page.get_by_label("Look among").select_option("a")
    page.get_by_label("Compared with").select_option("b")
    button(page, "Search").click()
    shows(page, "the least sure first")
    link(page, "Pair by pair").click()
    expect(page.get_by_role("row", name="label")).to_contain_text(re.compile(r"(same|similar) counts (\w+ly )?for"))
    page.keyboard.type("sd")  # each is pressed before the last is saved
    press("l", "Pair 4")
    ((keep, drop),) = merges(http, graph)
    assert (decisions(http, graph), keep[0], drop) == ([True, False, True], "a", f"b{keep[1]}")
    press("u", "Pair 3")
    assert (decisions(http, graph), merges(http, graph)) == ([True, False], [])
    press("ArrowLeft", "different")
    page.reload()
    expect(page.get_by_role("heading", level=2)).to_have_text(re.compile("Pair 2 .*different"))
    expect(button(page, "Undo")).to_be_disabled()
    button(page, "Withdraw the decision").click()
    expect(page.get_by_role("heading", level=2)).to_contain_text(re.compile(r"one thing\s*$"))
    assert decisions(http, graph) == [True]

    page.goto(f"/#/duplicates?graph={graph}&tab=teach")
    shows(page, "Deciding these teaches the most")
    expect(page.get_by_label("Compared with")).to_have_value("b")


def test_the_sure_groups_are_merged_at_once_and_undone_at_once(page, http, graph):
    store(http, graph)
    page.goto(f"/#/duplicates?graph={graph}")
    page.get_by_label("Look among").select_option("a")
    page.get_by_label("Compared with").select_option("b")
    button(page, "Search").click()
    expect(page.get_by_role("columnheader", name="address").first).to_be_visible()
    page.get_by_role("button", name="sure groups").click()
    shows(page, "Each has the best supported value")
    merged = merges(http, graph)
    assert len(merged) > 1
    assert all(keep[1:] == drop[1:] for keep, drop in merged)
    page.reload()
    link(page, "Merged").click()
    button(page, "Undo them all").click()
    shows(page, "No merges yet")


def test_a_row_is_looked_up(page, http, graph):
    store(http, graph)
    name, street, _ = SHOPS[0]
    page.goto(f"/#/ask?graph={graph}&mode=lookup")
    page.get_by_label("Name or label").fill(name.lower())
    page.get_by_label("address").fill(street)
    button(page, "Look up").click()
    expect(page.get_by_role("list", name="Answers").get_by_role("link").first).to_have_text(f"{name} a0")
    page.get_by_label("Name or label").fill("Zinc Foundry")
    page.get_by_label("address").fill("")
    button(page, "Look up").click()
    shows(page, "Probably not stored")
