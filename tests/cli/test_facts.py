import json
import socket

import pytest

from relatrix.cli import output

HOSTILE = ["[bold red]x[/]", "[/oops]", ":smile:", "\x1b[2Jwiped", "a\x9b31m", "line\nbreak", "\u202egnp.exe"]
SHOWN = ["[bold red]x[/]", "[/oops]", ":smile:", r"\x1b[2Jwiped", r"a\x9b31m", r"line\nbreak", r"\u202egnp.exe"]
CSV = "subject;relation;object\nJosé;likes;007\nJosé;likes;7\n"


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "likes.csv").write_text(CSV, encoding="utf-8")
    return tmp_path / "likes.csv"


def as_lines(objects):
    return "".join(json.dumps({"subject": "s", "relation": "r", "object": name}) + "\n" for name in objects)


def test_import_then_export(relatrix, graph, sheet, tmp_path):
    preview = relatrix("import", graph, sheet, "--dry-run").stdout
    assert all(part in preview for part in ("separated by ';'", "José", "007", "Would add 2 facts"))
    assert relatrix("import", graph, sheet, "--json")["added"] == 2
    assert relatrix("export", graph, tmp_path / "out.jsonl", "--json")["bytes"] > 0
    assert [json.loads(line)["object"] for line in (tmp_path / "out.jsonl").read_bytes().splitlines()] == ["007", "7"]
    piped = relatrix("export", graph).stdout_bytes
    assert relatrix("import", graph, "-", "--json", stdin=piped)["existing"] == 2


def test_a_bad_row_fails_unless_skipped(relatrix, graph, sheet):
    sheet.write_text(CSV + "José;likes;\n", encoding="utf-8")
    assert relatrix("import", graph, sheet, "--json", code=1)["error"]["line"] == 4
    assert "1 skipped" in relatrix("import", graph, sheet, "--on-error", "skip").stdout


def test_a_remedy_is_spelt_as_a_flag_that_works(relatrix, graph):
    wide = "a,b,c,d,e\n1,2,3,4,5\n"
    assert "--columns" in relatrix("import", graph, "-", "--format", "csv", stdin=wide, code=1).stderr
    report = relatrix("import", graph, "-", "--format", "csv", "--columns", "e,a,c", "--json", stdin=wide)
    assert report["preview"] == [{"subject": "5", "relation": "1", "object": "3", "holds": True}]


def test_graphs_lists_configures_and_asks_before_deleting(relatrix, graph, sheet):
    relatrix("import", graph, sheet)
    assert relatrix("graphs", graph, "--settle-seconds", 9, "--json")["settle_seconds"] == 9
    relatrix("graphs", graph, "--delete", stdin="n\n", code=1)
    assert graph in relatrix("graphs").stdout.split()
    relatrix("graphs", graph, "--delete", "--yes")
    assert graph not in [summary["name"] for summary in relatrix("graphs", "--json")["items"]]


def test_names_stay_text(relatrix, graph):
    relatrix("import", graph, "-", "--format", "jsonl", stdin=as_lines(HOSTILE))
    asked = relatrix("ask", graph, "-s", "s", "-r", "r")
    assert all(name in asked.stdout for name in SHOWN)
    assert "Warning" in asked.stderr
    assert {answer["name"] for answer in relatrix("ask", graph, "-s", "s", "-r", "r", "--json")["answers"]} == set(
        HOSTILE
    )
    refused = relatrix("ask", graph, "-s", "\x1b[2Jwipe[/]", "-r", "r", code=1)
    assert "\x1b" not in asked.output + refused.output


@pytest.mark.parametrize("columns", ["10", "40"])
def test_a_narrow_terminal_folds_and_never_cuts(relatrix, graph, columns):
    relatrix("import", graph, "-", "--format", "jsonl", stdin=as_lines(["q" * 300]))
    shown = relatrix("ask", graph, "-s", "s", "-r", "r", TTY_COMPATIBLE="1", TERM="xterm", COLUMNS=columns).stdout
    assert shown.count("q") == 300
    assert "q" * 300 not in shown


def test_an_export_to_a_terminal_is_escaped(capsys):
    terminal = output.EscapingTerminal()
    for byte in "é\t\x1b[2J\r\n".encode():
        terminal.write(bytes([byte]))
    assert capsys.readouterr().out == "é\t\\x1b[2J\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["ask", "g", "-s", "a"],
        ["check", "g"],
        ["import", "g", "no-such-file.csv"],
        ["jobs", "--cancel"],
        ["models", "g", "--delete"],
        ["graphs", "--delete"],
        ["graphs", "--url", "nonsense"],
    ],
)
def test_wrong_use_exits_with_2(relatrix, arguments):
    assert relatrix(*arguments, code=2).stdout == ""


def test_no_service_exits_with_3(relatrix):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert relatrix("graphs", "--url", url, "--json", code=3)["error"]["code"] == "unreachable"


def test_a_file_that_cannot_be_written_is_named(relatrix, graph, sheet, tmp_path):
    relatrix("import", graph, sheet)
    file = tmp_path / "no-folder" / "out.csv"
    assert f"{file}: No such file" in relatrix("export", graph, file, code=1).stderr
