import re

from tests.console.screen import HOSTILE, LONG, button, expect, hold, link, shows, until

NARROW = {"width": 360, "height": 720}


def test_the_logo_keeps_the_graph(page, countries, pets):
    page.goto(f"/#/facts?graph={pets}")
    shows(page, "No facts")
    link(page, "Relatrix").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Tables")
    expect(page.get_by_label("Graph", exact=True)).to_have_value(pets)


def test_nothing_leads_to_the_old_graph_while_the_chosen_one_loads(page, countries, pets):
    page.goto(f"/#/facts?graph={pets}")
    shows(page, "No facts")
    held = hold(page, re.compile("keys/current"))
    page.get_by_label("Graph", exact=True).select_option(countries)
    until(page, lambda: held)
    addresses = page.evaluate("[...document.querySelectorAll('#views a')].map((anchor) => anchor.hash)")
    takes_input = page.evaluate("!document.getElementById('main').inert")
    held.pop().continue_()
    assert {address.partition("?")[2] for address in addresses} == {f"graph={countries}"}
    assert not takes_input


def test_every_view_fits_a_narrow_screen(page, countries, pets):
    def fits():
        expect(page.locator("[aria-busy], .busy")).to_have_count(0)
        return page.evaluate("document.documentElement.scrollWidth") == NARROW["width"]

    page.set_viewport_size(NARROW)
    views = "file import facts entity constraints train discover duplicates models jobs graphs key"
    for view in views.split():
        page.goto(f"/#/{view}?graph={countries}&object={LONG}&name={LONG}&left={LONG}&right={HOSTILE}")
        expect(page.locator(f"main[data-view={view}]")).to_be_visible()
        assert fits(), view
    page.goto(f"/#/tables?graph={pets}")
    shows(page, "weight")
    assert fits()
    page.goto(f"/#/ask?graph={countries}&subject={LONG}&relation=located_in")
    button(page, f"Why: {LONG} located_in Europe").click()
    expect(page.get_by_role("img", name="suggests").first).to_contain_text("…")
    assert fits()


def test_a_service_that_is_down_is_said_to_be(page):
    page.route("**/v1/**", lambda route: route.abort())
    page.goto("/#/import")
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.unroute("**/v1/**")
    button(page, "Try again").click()
    shows(page, "Drop a file here")


def test_the_api_docs_render_from_this_host(page):
    page.goto("/docs")
    expect(page.get_by_text("/v1/graphs/{graph}/query").first).to_be_visible()
