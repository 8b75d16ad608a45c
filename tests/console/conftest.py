import shutil

import pytest

from tests.client.services import locked_service
from tests.console.screen import COUNTRIES, HOSTILE, LONG, loading_view
from tests.support.calls import ok, post_facts, run_job

__all__ = ["locked_service"]

WIDE = {"width": 1280, "height": 800}
EMPTY_THE_TAB = """async () => {
  if (!document.getElementById("main")) return;
  [localStorage, sessionStorage].forEach((storage) => storage.clear());
  history.replaceState(null, "", "#/entity?graph=-");
  dispatchEvent(new Event("hashchange"));
  while (document.querySelector("main[aria-busy]")) await new Promise((resolve) => setTimeout(resolve, 20));
  for (const id of ["main", "toasts"]) document.getElementById(id).replaceChildren();
  delete document.getElementById("main").dataset.view;
}"""


@pytest.fixture(scope="package")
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


@pytest.fixture(scope="package")
def open_tabs(browser, sqlite_server):
    """Opening a tab and loading the console cost more than most tests, so two tabs serve them all."""
    context = browser.new_context(viewport=WIDE, base_url=sqlite_server.url, reduced_motion="reduce")
    context.set_default_timeout(60_000)
    pages, faults = [context.new_page(), context.new_page()], []
    for page in pages:
        page.add_locator_handler(loading_view(page), lambda: None)  # every step then waits for the new view
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(f"dialog {dialog.message}"), dialog.dismiss()))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield pages, faults
    context.close()


@pytest.fixture
def tabs(open_tabs):
    """Every test also shows that no script failed, and that the policy against other hosts was never broken."""
    pages, faults = open_tabs
    faults.clear()
    pages[0].bring_to_front()  # a tab in the background draws once a second, and each click waits for two frames
    yield pages
    for page in pages:
        page.unroute_all(behavior="ignoreErrors")
        page.evaluate(EMPTY_THE_TAB)
    pages[0].set_viewport_size(WIDE)
    assert faults == []


@pytest.fixture
def page(tabs):
    return tabs[0]


@pytest.fixture(scope="package")
def server(sqlite_server):
    """The console is the same on both databases."""
    return sqlite_server


@pytest.fixture(scope="package")
def countries(server):
    """A trained graph, with a long name and a hostile one on the way to answers. Tests change facts of their own."""
    text = COUNTRIES.replace("Belgium", LONG).replace("Luxembourg", HOSTILE)
    post_facts(server.http, "console-countries", [line.split(",") for line in text.splitlines()[1:]])
    run_job(server.http, "/v1/graphs/console-countries/train", {"restarts": 2, "epochs": 150, "text": False})
    return "console-countries"


@pytest.fixture(scope="package")
def pets(server):
    """A trained table in which each row tells its species. Pet 3 lacks its species, and pet 4 has the wrong one."""
    rows = [
        {"species": ("cat", "dog")[n % 2], "says": ("meow", "woof")[n % 2], "weight": (4, 30)[n % 2] + n % 5}
        for n in range(60)
    ]
    rows[3]["species"], rows[4]["species"] = None, "dog"
    entities = [{"name": f"pet/{n}", "type": "pet", "attributes": row} for n, row in enumerate(rows)]
    ok(server.http.post("/v1/graphs/console-pets/entities", json={"entities": entities}))
    run_job(server.http, "/v1/graphs/console-pets/train", {"targets": ["species"], "text": False})
    return "console-pets"
