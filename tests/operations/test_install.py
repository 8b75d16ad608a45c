import re
import subprocess
import sys
import sysconfig
import venv

import pytest

from tests.support.calls import ROOT, as_facts, ask, names, post_facts, run_job, split
from tests.support.processes import Server, wait_for


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The wheel in an environment of its own, serving the demo. It borrows our dependencies, but not our source."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation", "--wheel", "-o", folder, ROOT], check=True)
    venv.create(folder / "venv")
    python = folder / "venv" / "bin" / "python"
    (wheel,) = folder.glob("*.whl")
    subprocess.run([sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel], check=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    where = subprocess.check_output([python, "-c", "import relatrix; print(relatrix.__file__)"], cwd=folder, text=True)
    assert where.startswith(str(packages))
    with Server(folder / "data", "--demo", command=[python.with_name("relatrix")]) as server:
        wait_for(lambda: "curl" in server.log.read_text())
        yield server


def test_the_demo_prints_a_question_that_it_can_answer(installed):
    line = installed.log.read_text().partition("curl")[2].splitlines()[0]
    assert installed.http.get(line.split("'")[1]).json()["answers"][0]["name"] == "James"
    assert names(ask(installed.http, "family", subject="Colin", relation="has_father", known="ranked"))[0] == "James"
    assert [installed.http.get(page).status_code for page in ("/", "/docs")] == [200, 200]


def test_the_docs_curl_lines_work_as_written(installed):
    text = (ROOT / "README.md").read_text() + (ROOT / "docs" / "questions.md").read_text()
    blocks = [block for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL) if block.startswith("curl")]
    assert len(blocks) >= 3
    for block in blocks:
        script = 'curl() { command curl --silent --fail-with-body --noproxy "*" "$@"; }\n' + block
        script = script.replace("http://127.0.0.1:8000", installed.url)
        ran = subprocess.run(["bash", "-ec", script], capture_output=True)
        assert ran.returncode == 0, ran.stdout
        assert b'"error":{' not in ran.stdout


def test_the_wheel_learns_umls(reference_data, installed):
    post_facts(installed.http, "umls", split("umls", "train"))
    run_job(installed.http, "/v1/graphs/umls/train", {"text": False})
    request = {"facts": as_facts(split("umls", "test")), "filter": as_facts(split("umls", "valid"))}
    report = run_job(installed.http, "/v1/graphs/umls/evaluate", request)["result"]
    assert report["mrr"] >= 0.975  # the docs state 0.988, and the matrices alone reach 0.96
