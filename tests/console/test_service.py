"""On a service that needs a key, and has no worker, so that its jobs stay queued."""

import httpx
import pytest

from tests.console.screen import button, confirm, drop, expect, link, shows
from tests.support.calls import ok, post_facts


@pytest.fixture
def admin(locked_service):
    url, key = locked_service
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"}, trust_env=False) as client:
        yield client


def sign_in(page, key):
    page.get_by_label("Key", exact=True).fill(key)
    page.keyboard.press("Enter")


def test_a_key_then_an_empty_service_then_deleting_a_graph_that_trains(page, locked_service, admin, graph):
    url, key = locked_service
    page.goto(f"{url}/#/train?graph={graph}")
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_be_visible()
    sign_in(page, key)
    link(page, "Import a file").click()
    drop(page, f"{graph}.csv", "subject,relation,object\na,r,b\n")
    button(page, "Import").click()
    link(page, "Train a model").click()
    button(page, "Train").click()
    shows(page, "Waiting for its turn")
    assert admin.delete(f"/v1/graphs/{graph}").status_code == 204
    shows(page, "It may have been deleted")


def test_two_tabs_start_one_training_and_cancel_the_one_they_see(tabs, locked_service, admin, graph):
    def statuses():
        return [job["status"] for job in reversed(ok(admin.get("/v1/jobs", params={"graph": graph}))["items"])]

    url, key = locked_service
    post_facts(admin, graph, [("a", "r", "b")])
    first, second = tabs
    for page in (first, second):
        page.goto(f"{url}/#/train?graph={graph}")
        sign_in(page, key)
        expect(button(page, "Train")).to_be_visible()
    button(first, "Train").click()
    shows(first, "Started here")
    button(second, "Train").click()
    shows(second, "no second job was started")
    assert statuses() == ["queued"]

    ok(admin.post(f"/v1/graphs/{graph}/train"), 202)
    first.reload()
    expect(button(first, "Cancel")).to_have_count(2)
    button(first.locator("section", has_text="Started elsewhere"), "Cancel").click()
    shows(first, "was cancelled")
    assert statuses() == ["queued", "cancelled"]
    link(first, "Jobs").click()
    button(first.get_by_role("row", name=graph), "Cancel").click()
    shows(second, "was cancelled")


def test_a_read_key_is_offered_no_writes_and_a_forgotten_one_leaves_no_names(tabs, locked_service, admin, graph):
    url, key = locked_service
    post_facts(admin, graph, [("a", "r", "b")])
    keys, page = tabs
    keys.goto(f"{url}/#/key")
    sign_in(keys, key)
    shows(keys, "Start with a file")
    link(keys, "Keys").click()
    keys.get_by_label("Name", exact=True).fill("visitor")
    button(keys, "Make a key").click()
    secret = keys.get_by_label("The new key").input_value()

    page.goto(f"{url}/#/facts?graph={graph}")
    sign_in(page, secret)
    shows(page, "What is stored")
    offered = {"facts": ["Export all", "Filter"], "tables": ["Download"], "entity": [], "graphs": [], "jobs": []}
    for view, buttons in (offered | {"duplicates": [], "train": [], "import": []}).items():
        page.goto(f"{url}/#/{view}?graph={graph}&name=a")
        expect(page.locator(f"main[data-view={view}]")).to_be_visible()
        assert page.get_by_role("main").get_by_role("button").all_inner_texts() == buttons, view
    expect(page.get_by_role("navigation")).not_to_contain_text("Train", use_inner_text=True)

    link(page, "Key: read only").click()
    button(page, "Forget the saved key").click()
    expect(page.get_by_label("Graph", exact=True)).to_be_disabled()
    assert graph not in page.content() + page.url

    button(keys, "Revoke: visitor").click()
    confirm(keys, "Revoke")
    shows(keys, "revoked")
    sign_in(page, secret)
    expect(page.get_by_role("alert")).to_contain_text("revoked")
