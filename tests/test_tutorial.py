"""The tutorial and the client's page, run as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.processes import environment

ROOT = Path(__file__).parent.parent


def code_blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def matches(shown, printed):
    """Spacing is free, and `...` stands for anything."""
    pattern = ".*".join(re.escape(" ".join(part.split())) for part in shown.split("..."))
    return re.fullmatch(pattern, " ".join(printed.split()))


def test_the_tutorial_and_then_the_clients_page(sqlite_server):
    steps = re.split(r"^\$ ", "".join(code_blocks("tutorial.md", "console")), flags=re.MULTILINE)[1:]
    assert len(steps) == 12
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = environment(url=sqlite_server.url) | {"PATH": path, "PYTHONUTF8": "1"}
    options = {"cwd": ROOT, "env": variables, "capture_output": True, "encoding": "utf-8"}
    for step in steps:
        command, _, shown = step.partition("\n")
        run = subprocess.run(command, shell=True, **options)
        assert run.returncode == 0, run.stderr
        assert matches(shown, run.stdout), f"{command}\n{run.stdout}"

    run = subprocess.run([sys.executable, "-c", "\n".join(code_blocks("client.md", "python"))], **options)
    assert run.returncode == 0, run.stderr
    assert "unknown_name ['Spain'" in run.stdout


@pytest.mark.parametrize(
    ("page", "by_python"),
    [
        ("jobs.md", "56.25 total = quantity × price"),
        ("cleaning.md", "7 changes; total = quantity × price"),
        ("matching.md", "P28"),
        ("forecasts.md", "'value', 'low', 'high'"),
    ],
)
def test_the_pages_that_need_no_service(tmp_path, page, by_python):
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = environment() | {"PATH": path, "PYTHONUTF8": "1", "COLUMNS": "120"}
    options = {"cwd": tmp_path, "env": variables, "capture_output": True, "encoding": "utf-8", "check": True}
    for step in re.split(r"^\$ ", "".join(code_blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        printed = subprocess.run(command, shell=True, **options).stdout
        assert matches(shown, printed), f"{command}\n{printed}"
    run = subprocess.run([sys.executable, "-c", *code_blocks(page, "python")], **options)
    assert by_python in run.stdout
