import re
from pathlib import Path

import pytest

from relatrix.cli import app, running
from tests.client.services import COUNTRIES

DOCS = Path(__file__).parents[2] / "docs"
GRAPH = "cli-countries"


@pytest.fixture(scope="module")
def training(relatrix):
    relatrix("import", GRAPH, COUNTRIES)
    return relatrix("train", GRAPH, "--restarts", 2, "--epochs", 150, "--seed", 3, TTY_COMPATIBLE="1", TERM="xterm")


def test_progress_goes_to_standard_error(relatrix, training):
    assert "Made model 1" in training.stdout
    assert "━" in training.stderr
    assert "━" not in training.stdout
    model = relatrix("models", GRAPH, 1, "--json")
    assert (model["seed"], model["options"]["epochs"]) == (3, 150)
    assert re.search(r"options\.epochs +150", relatrix("models", GRAPH, 1).stdout)


def test_ask_what_fits_several_facts(relatrix, training):
    parts = ("--all-of", "?, borders, Spain", "--all-of", '"Italy",borders,?', "--all-of", "Portugal,borders,borders,?")
    (best,) = relatrix("ask", GRAPH, *parts, "-n", 1, "--json")["answers"]
    assert (best["name"], best["probability"], len(best["via"])) == ("France", 1, 4)
    relatrix("ask", GRAPH, "--all-of", "?,borders,?", code=2)
    relatrix("ask", GRAPH, *parts, "-s", "Spain", code=2)


def test_ask_with_or_and_not(relatrix, training):
    def known(*options):
        return {one["name"] for one in relatrix("ask", GRAPH, *options, "--json")["answers"] if one["known"]}

    either = ("--any-of", "Spain,borders,?", "--any-of", "Italy,borders,?")
    of_spain, of_italy = (known("-s", country, "-r", "borders") for country in ("Spain", "Italy"))
    assert known(*either) == of_spain | of_italy
    assert known("-s", "Spain", "-r", "borders", "--not", "Italy,borders,?") == of_spain - of_italy == {"Portugal"}
    nested = '{"subject": {"subject": "Portugal", "relation": "borders"}, "relation": "pays_with"}'
    assert known("--all-of", nested) == {"euro"}
    assert "no attribute 'area'" in relatrix("ask", GRAPH, *either, "--condition", "area>5", code=1).stderr
    relatrix("ask", GRAPH, *either, "--condition", "area", code=2)


def test_ask(relatrix, training):
    assert re.search(r"[12] +France +1\.000 +stored", relatrix("ask", GRAPH, "-s", "Spain", "-r", "borders").stdout)
    hops = relatrix("ask", GRAPH, "-s", "Portugal", "-p", "borders", "-p", "pays_with", "-n", 1).stdout
    assert "(Portugal, borders, Spain) stored; (Spain, pays_with, euro) stored" in hops
    narrowed = relatrix(
        "ask",
        GRAPH,
        "-r",
        "borders",
        "-o",
        "Mali",
        "--where",
        "pays_with",
        "euro",
        "--candidate",
        "Spain",
        "--candidate",
        "Niger",
        "--json",
    )
    assert [answer["name"] for answer in narrowed["answers"]] == ["Spain"]
    assert "Spain" in relatrix("ask", GRAPH, "-s", "Spian", "-r", "borders", code=1).stderr


def test_check_explain_and_equal(relatrix, training, tmp_path):
    assert "stored as true" in relatrix("check", GRAPH, "Spain", "borders", "France").stdout
    assert relatrix("explain", GRAPH, "Luxembourg", "located_in", "Europe", "--json")["evidence"]
    assert relatrix("equal", GRAPH, "Peru", "South America", "--left-path", "located_in").stdout.startswith("Equal")
    file = tmp_path / "claims.csv"
    file.write_text("subject,relation,object\nSpain,borders,France\nAtlantis,borders,Spain\n")
    checked = relatrix("check", GRAPH, "--file", file, code=1)
    assert re.search(r"Spain .* stored as true.*\n.*Atlantis .* unknown_name", checked.stdout)


def test_evaluate_reads_what_import_reads(relatrix, training, tmp_path):
    file = tmp_path / "test.csv"
    file.write_text("head;relation;tail\nLuxembourg;located_in;Europe\nAtlantis;borders;Peru\n", encoding="utf-16")
    shown = relatrix("evaluate", GRAPH, file).stdout
    assert "2 test facts: 0 already stored, 0 with the inverse stored, 1 with an unknown name." in shown
    assert all(row in shown for row in ("Most frequent answer", "located_in"))
    narrowed = relatrix("evaluate", GRAPH, file, "--side", "object", "--candidate", "Peru").stdout
    assert "1 question counted as missed" in narrowed
    file.write_text("head;relation;tail\nPeru;borders;\n")
    assert relatrix("evaluate", GRAPH, file, "--json", code=1)["error"]["line"] == 2


def test_validation_facts_come_from_a_file(relatrix, tmp_path):
    relatrix("import", "validated", COUNTRIES)
    file = tmp_path / "later.csv"
    file.write_text("head;relation;tail\nLuxembourg;located_in;Europe\nAtlantis;borders;Peru\nSpain;borders;France\n")
    shown = relatrix("train", "validated", "--validation", file, "--epochs", 2, "--blocks", 2).stdout
    assert "Validation facts: 1 of 3 used, 1 with an unknown name, 1 already stored." in shown


def test_similar(relatrix, training):
    answers = relatrix("similar", GRAPH, "Spain", "-n", 2, "--json")["answers"]
    assert [one["rank"] for one in answers] == [1, 2]
    assert answers[0]["name"] in relatrix("similar", GRAPH, "Spain").stdout


def test_discover(relatrix, training):
    assert relatrix("discover", GRAPH, "missing", "-r", "borders", "-n", 3).stdout.count("borders") == 3


def test_extend_and_roll_back(relatrix, training, tmp_path):
    relatrix("import", GRAPH, "-", stdin="subject,relation,object\nAndorra,borders,France\n")
    job = relatrix("extend", GRAPH, "--no-wait", "--json")
    assert "New entities: 1." in relatrix("jobs", job["id"], "--wait").stdout
    assert job["id"] in relatrix("jobs", "--graph", GRAPH, "--limit", 1).stdout
    relatrix("models", GRAPH, 1, "--activate")
    assert re.search(r"1 +yes +train", relatrix("models", GRAPH).stdout)
    assert (
        relatrix("models", GRAPH, 2, "--export", tmp_path / "m", "--json")["bytes"] == (tmp_path / "m").stat().st_size
    )
    relatrix("models", GRAPH, 2, "--delete")
    assert len(relatrix("models", GRAPH, "--json")["items"]) == 1


def test_a_key_is_needed_and_a_cancelled_job_exits_with_4(relatrix, locked_service):
    url, key = locked_service
    assert "--key" in relatrix("graphs", "--url", url, code=1).stderr
    env = {"RELATRIX_URL": url, "RELATRIX_API_KEY": key}
    relatrix("import", GRAPH, COUNTRIES, "--url", url, "--key", key)
    job = relatrix("train", GRAPH, "--no-wait", "--json", **env)
    assert "cancelled" in relatrix("jobs", job["id"], "--cancel", **env).stdout
    relatrix("jobs", job["id"], "--wait", code=4, **env)


def test_an_interrupt_leaves_the_job_and_exits_with_130(relatrix, locked_service, monkeypatch):
    def interrupt(job):
        raise KeyboardInterrupt

    env = dict(zip(("RELATRIX_URL", "RELATRIX_API_KEY"), locked_service, strict=True))
    relatrix("import", "interrupted", COUNTRIES, **env)
    monkeypatch.setattr(running, "_doing", interrupt)
    said = relatrix("train", "interrupted", code=130, **env).stderr
    [job] = relatrix("jobs", "--graph", "interrupted", "--status", "queued", "--json", **env)["items"]
    assert f"relatrix jobs {job['id']} --cancel" in said


def test_every_command_is_documented():
    page = (DOCS / "cli.md").read_text(encoding="utf-8")
    for command in app.registered_commands:
        assert f"`{command.name or command.callback.__name__}" in page
