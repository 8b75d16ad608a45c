"""What a user does with the console, and the names that try it hardest."""

from pathlib import Path

import pytest

from tests.client import services

expect = pytest.importorskip("playwright.sync_api").expect

COUNTRIES = services.COUNTRIES.read_text(encoding="utf-8")
HOSTILE = "<img src=x onerror=alert(1)>"
LONG = "http://example.org/" + "a-very-long-name/" * 12


def loading_view(page):
    """The old view, which stays on the screen until the new one has loaded."""
    return page.locator("main[aria-busy]")


def drop(page, name, text):
    expect(loading_view(page)).to_have_count(0)
    files = page.evaluate_handle(
        "([name, text]) => { const all = new DataTransfer(); all.items.add(new File([text], name)); return all; }",
        [name, text],
    )
    page.get_by_label("File to import").dispatch_event("drop", {"dataTransfer": files})


def choose(page, label, name, content):
    content = content.encode() if isinstance(content, str) else content
    page.get_by_label(label).set_input_files({"name": name, "mimeType": "text/plain", "buffer": content})


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def download(page, text="Download"):
    with page.expect_download() as saved:
        button(page, text).click()
    return saved.value.suggested_filename, Path(saved.value.path()).read_bytes()


def link(within, name):
    return within.get_by_role("link", name=name, exact=True)


def box(within, name):
    return within.get_by_role("combobox", name=name)


def shows(page, text):
    expect(page.get_by_role("main")).to_contain_text(text)


def is_told(page, text):
    expect(page.get_by_label("Notifications")).to_contain_text(text)


def confirm(page, verb):
    dialog = page.get_by_role("dialog")
    expect(button(dialog, "Cancel")).to_be_focused()
    button(dialog, verb).click()


def tab_to(page, target):
    expect(target).to_be_visible()
    for _ in range(40):
        if target.evaluate("element => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    pytest.fail(f"the Tab key does not reach {target}")


def hold(page, matches):
    """Requests whose address matches wait in the list given, each until its `continue_()`."""
    held = []
    page.route(matches, lambda route: held.append(route))
    return held


def until(page, condition):
    """Unlike a sleep, this lets the browser's events through."""
    for _ in range(1200):
        if condition():
            return
        page.wait_for_timeout(50)
    pytest.fail("waited in vain")
