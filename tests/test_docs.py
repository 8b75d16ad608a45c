import re

import pytest

from relatrix.settings import Settings
from tests.support.calls import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_operations_page_lists_exactly_the_settings():
    listed = re.findall(r"^\| `RELATRIX_(\w+)` \|", (ROOT / "docs" / "operations.md").read_text(), re.MULTILINE)
    assert sorted(listed) == sorted(name.upper() for name in Settings.model_fields)


def test_every_problem_code_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "app").rglob("*.py"))
    documented = set(re.findall(r"`(\w+)`", "".join(page.read_text() for page in PAGES)))
    assert set(re.findall(r'Refusal\(\s*\d+,\s*"(\w+)"', source)) - documented == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
