import re

import pytest

from tests.console.screen import HOSTILE, box, button, expect, link, shows, tab_to
from tests.support.calls import ask, batch, ok, post_facts


def answers(page):
    return page.get_by_role("list", name="Answers").locator("> li")


def test_an_explained_answer_by_keyboard_alone(page, http, countries):
    page.goto(f"/#/facts?graph={countries}")
    shows(page, "What is stored")
    tab_to(page, link(page, "Ask"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Ask")).to_be_focused()
    for slot, typed, name in (("Subject", "onerr", HOSTILE), ("Relation", "loca", "located_in")):
        tab_to(page, box(page, slot))
        page.keyboard.type(typed)
        expect(page.get_by_role("listbox").get_by_role("option")).to_contain_text([name])
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    tab_to(page, button(page, f"Why: {HOSTILE} located_in Europe"))
    page.keyboard.press("Space")
    best = answers(page).first
    expect(best.get_by_role("img", name=re.compile("suggests .* located_in Europe")).first).to_contain_text(HOSTILE)
    expect(best.get_by_role("list", name="Stored facts").first).to_contain_text(HOSTILE)
    expected = ask(http, countries, subject=HOSTILE, relation="located_in")["answers"][0]["probability"]
    assert float(best.get_by_role("meter").get_attribute("aria-valuenow")) == pytest.approx(expected)
    assert page.locator("main img").count() == 0


def test_a_suggestion_corrects_the_box_that_was_wrong(page, countries):
    page.goto(f"/#/ask?graph={countries}&subject=Niger&relation=borders&object=Nigeira")
    button(page.get_by_role("alert"), "Nigeria").click()
    expect(page.get_by_role("list", name="Verdict")).to_contain_text("True")
    assert [box(page, slot).input_value() for slot in ("Subject", "Object")] == ["Niger", "Nigeria"]


def test_show_more_keeps_to_the_question(page, countries):
    page.goto(f"/#/ask?graph={countries}&subject=Spain&relation=borders")
    expect(answers(page)).to_have_count(10)
    first = answers(page).locator(".what").all_inner_texts()
    box(page, "Subject").fill("Peru")
    page.keyboard.press("Escape")
    button(page, "Show more").click()
    expect(answers(page).nth(10)).to_be_visible()
    assert answers(page).locator(".what").all_inner_texts()[:10] == first
    page.reload()
    expect(answers(page).nth(10)).to_be_visible()


def test_two_probabilities_of_one_statement_are_explained(page, http, countries):
    ranked = ask(http, countries, subject="Spain", relation="borders", known="exclude")["answers"]
    facts = [{"subject": "Spain", "relation": "borders", "object": answer["name"]} for answer in ranked]
    checked = batch(http, countries, "check", "facts", facts)
    gaps = [abs(one["probability"] - other["probability"]) for one, other in zip(ranked, checked, strict=True)]
    widest = ranked[gaps.index(max(gaps))]["name"]
    page.goto(f"/#/ask?graph={countries}&subject=Spain&relation=borders&known=exclude")
    button(page, f"Why: Spain borders {widest}").click()
    shows(page, re.compile(r"\d% as an answer, .?\d+% when checked"))
    box(page, "Object").fill(widest)
    page.keyboard.press("Enter")
    expect(page.get_by_role("list", name="Verdict")).to_be_visible()
    shows(page, "when checked")


def test_several_steps_and_equality(page, countries):
    page.goto(f"/#/ask?graph={countries}")
    link(page, "Several steps").click()
    for name, text in (("Start at", "portugal"), ("Step 1", "borders"), ("Step 2", "borders")):
        box(page, name).fill(text)
    page.get_by_label("backwards").last.check()
    button(page, "Ask").click()
    shows(page, "France borders Spain")
    page.reload()
    expect(answers(page).filter(has_text="France borders Spain").first).to_contain_text("Portugal borders Spain")

    link(page, "The same?").click()
    for at, side in enumerate(("First", "Second")):
        button(page, "Add a step").nth(at).click()
        box(page, f"{side}: step 1").fill("located_in")
        page.keyboard.press("Escape")
    page.get_by_label("First", exact=True).fill("Spain")
    for other, verdict in (("Italy", "Probably the same"), ("Peru", "Probably different")):
        page.get_by_label("Second", exact=True).fill(other)
        button(page, "Compare").click()
        expect(page.get_by_role("heading", name=verdict)).to_be_visible()


def test_discoveries_are_likely_and_outlast_a_reload(page, countries):
    page.goto(f"/#/discover?graph={countries}")
    button(page, "Search").click()
    button(page, f"Reject: {HOSTILE} located_in Europe").click()
    shows(page, "rejected")
    page.reload()
    button(page, f"Mark true: {HOSTILE} located_in Europe").click()
    shows(page, "marked true")
    page.goto(f"/#/facts?graph={countries}&subject={HOSTILE}&relation=located_in")
    button(page, f"Delete: {HOSTILE} located_in Europe").click()
    shows(page, "deleted")

    link(page, "Discover").click()
    expect(page.get_by_role("heading", name="Missing facts")).to_be_visible()
    page.get_by_label("Suspect facts").check()
    box(page, "Relation").fill("located_in")
    page.keyboard.press("Enter")
    shows(page, "No stored fact is that likely to be wrong")


def test_a_question_combines_facts_with_not_and_outlasts_a_reload(page, http, countries):
    page.goto(f"/#/ask?graph={countries}&mode=compound")
    for at, neighbour in enumerate(("France", "Germany")):
        box(page, "Relation").nth(at).fill("borders")
        box(page, "Entity").nth(at).fill(neighbour)
        page.keyboard.press("Escape")
    page.get_by_label("not", exact=True).last.check()
    button(page, "Ask").click()
    expect(answers(page).first).to_be_visible()
    page.reload()
    expect(page.get_by_label("not", exact=True).last).to_be_checked()
    stored = answers(page).filter(has_text="stored")
    expect(stored.filter(has_text="Spain borders France")).to_have_count(1)
    expect(stored.filter(has_text="Switzerland")).to_have_count(0)


def test_a_question_takes_a_condition_and_an_inner_question(page, http, graph):
    people = [{"name": name, "attributes": {"age": age}} for name, age in (("Ann", 52), ("Bob", 31))]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": people}))
    post_facts(http, graph, [("Ann", "bought", "tea"), ("Bob", "bought", "tea"), ("tea", "is_a", "drink")])
    page.goto(f"/#/ask?graph={graph}&mode=compound")
    button(page, "Remove").last.click()
    box(page, "Relation").fill("bought")
    button(page, "Use a question").click()
    box(page, "Relation").last.fill("is_a")
    box(page, "Entity").fill("drink")
    button(page, "Add a condition").last.click()
    page.get_by_label("Comparison").select_option("is over")
    page.get_by_label("Value").fill("40")
    button(page, "Ask").click()
    expect(answers(page)).to_have_count(1)
    for reason in ("Ann bought tea", "tea is_a drink", "age 52"):
        expect(answers(page)).to_contain_text(reason)
