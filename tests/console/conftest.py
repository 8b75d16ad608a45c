import shutil

import pytest

from tests.client.services import api, locked_service

__all__ = ["api", "locked_service"]

WIDE = {"width": 1280, "height": 800}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("no browser: put chromium on PATH")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=60_000)  # some steps wait for a training job
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def page(browser, sqlite_server):
    """Every test also shows that no script failed, no policy was broken and no other host was asked."""
    context = browser.new_context(viewport=WIDE, base_url=sqlite_server.url)
    page, faults = context.new_page(), []

    def refuse(route):
        faults.append(f"request to {route.request.url}")
        route.abort()

    context.route(lambda url: not url.startswith("http://127.0.0.1:"), refuse)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(f"dialog {dialog.message}"), dialog.dismiss()))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    context.close()
    assert faults == []
