import csv

import pandas as pd
import pytest
from typer.testing import CliRunner

from relatrix.cli import app
from tests.api.test_duplicates import AGAIN, SHOPS, store


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_match_reads_sheets_as_people_save_them(relatrix, tmp_path):
    ours = [f"{n + 1:03};{name};{address};-{n}" for n, (name, address, _) in enumerate(SHOPS)]
    (left := tmp_path / "ours.csv").write_text("\n".join(["id;name;address;balance", *ours]), encoding="utf-16")
    theirs = [f"{name},{address or ''},=1+{n}" for n, (name, address, _) in enumerate(AGAIN)]
    (right := tmp_path / "theirs.csv").write_text("\r\n".join(["shop,street,note", *theirs]), encoding="utf-8-sig")
    assert relatrix("match", left, right, "--json")["matches"] == 4
    found = sorted(rows_of(tmp_path / "ours-matches.csv"), key=lambda row: row["left"])
    assert [(row["left"], row["right"]) for row in found] == [("001", "2"), ("002", "3"), ("003", "4"), ("004", "5")]
    assert (found[2]["right_shop"], found[2]["left_balance"]) == ("Zanzíbar Spice Co", "-2")
    assert found[2]["right_note"] == "'=1+2"


def test_dedupe_keeps_every_row_though_ids_repeat(relatrix, tmp_path):
    shops = [*SHOPS, SHOPS[0], AGAIN[0], AGAIN[1]]
    lines = [f"{n % 8},{name},{address},north" for n, (name, address, _) in enumerate(shops)]
    (sheet := tmp_path / "shops.csv").write_text("\n".join(["id,name,address,cluster", *lines]))
    assert "11 rows for 8 things" in relatrix("dedupe", sheet, "-o", tmp_path / "out.csv").stdout
    found = rows_of(tmp_path / "out.csv")
    assert [int(row["cluster_"]) for row in found] == [1, 2, 3, 4, 5, 6, 7, 8, 1, 1, 2]
    assert [{name: row[name] for name in ("id", "name", "address", "cluster")} for row in found] == rows_of(sheet)
    assert (float(found[0]["probability"]) > 0.5, found[2]["probability"]) == (True, "")


def test_numbers_are_copied_as_they_were_written(tmp_path):
    (sheet := tmp_path / "a.csv").write_text("name,price,paid\nAsh,19.90,5.00\nBirch,-5,6\nCedar,1e3,\n")
    for ending in ("csv", "jsonl", "xlsx", "parquet"):
        assert CliRunner().invoke(app, ["dedupe", str(sheet), "-o", str(tmp_path / f"b.{ending}")]).exit_code == 0
    copied = [line.split(",", 2)[2] for line in (tmp_path / "b.csv").read_text().splitlines()]
    assert copied == sheet.read_text().splitlines()
    typed = pd.read_json(tmp_path / "b.jsonl", lines=True), pd.read_excel(tmp_path / "b.xlsx")
    for table in (*typed, pd.read_parquet(tmp_path / "b.parquet")):
        assert (table["price"].tolist(), table["paid"].sum()) == (pytest.approx([19.9, -5, 1000]), 11)


@pytest.mark.parametrize(
    ("output", "text", "code"), [("a.csv", "name\nx\n", 2), ("b.pdf", "name\nx\n", 2), ("b.csv", "", 1)]
)
def test_a_refusal_leaves_every_file_as_it_was(relatrix, tmp_path, output, text, code):
    files = {"a.csv": text, "b.csv": "earlier"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    relatrix("dedupe", tmp_path / "a.csv", "-o", tmp_path / output, code=code)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


def test_pairs_are_shown_with_evidence_and_answers_are_stored(relatrix, sqlite_server, graph):
    store(sqlite_server.http, graph)
    said = relatrix("discover", graph, "duplicates", "--between", "a", "b").stdout
    assert all(part in said for part in ("Blue Heron Bakery [a0]", "Agreement", "8 names fall into 4 clusters"))
    asked = relatrix("review", graph, "--between", "a", "b", "-n", 3, "--json")["items"]
    relatrix("review", graph, "--between", "a", "b", "-n", 3, "--ask", stdin="what\nn\ns\nYes\n")
    stored = [(one["left"], one["right"], one["same"]) for one in relatrix("decisions", graph, "--json")["items"]]
    assert stored == [(asked[0]["left"], asked[0]["right"], False), (asked[2]["left"], asked[2]["right"], True)]


def test_a_negative_amount_is_no_formula(relatrix, tmp_path):
    (sheet := tmp_path / "a.csv").write_text("name;balance\n=Ash;-1.200,50 €\nBirch;7,00 €\n", encoding="utf-8")
    relatrix("dedupe", sheet)
    first, _ = rows_of(tmp_path / "a-clusters.csv")
    assert (first["name"], first["balance"]) == ("'=Ash", "-1.200,50 €")


def test_the_remedies_that_messages_name_are_options(relatrix, tmp_path):
    rows = ["name,town,seen,note", "Ash Mill,Leeds,01/02/2024,a", "Ash Mill,Leeds,01/02/2024,b", "Elm Farm,Hull,,c"]
    (sheet := tmp_path / "a.csv").write_text("\n".join(rows))
    relatrix("dedupe", sheet, "--ignore", "note", "--dates", "day_first", "--decimal", "point")
    assert [row["cluster"] + row["note"] for row in rows_of(tmp_path / "a-clusters.csv")] == ["1a", "1b", "2c"]
