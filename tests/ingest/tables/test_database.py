import sqlite3
from contextlib import closing

import pytest

from tests.support.shop import ENTITIES, FACTS, SHOP


@pytest.fixture
def database(tmp_path):
    def database(script):
        with closing(sqlite3.connect(path := tmp_path / "made.db")) as connection:
            connection.executescript(script)
        return path.read_bytes()

    return database


def test_every_kind_of_key(read, database):
    result = read(database(";".join(SHOP)), "shop.bin")
    assert (result.values, result.facts) == (ENTITIES, FACTS)
    assert (result.labels["staff/1"], result.types["staff/1"]) == ("Ann", "staff")


def test_chinook(read, reference_data):
    result = read((reference_data / "tables/chinook.sqlite").read_bytes(), "chinook.sqlite")
    assert (len(result.values), len(result.facts), list(result.warnings)) == (6_892, 24_529, ["similar_values"])
    assert {
        ("Employee/2", "Employee.ReportsTo", "Employee/1"),
        ("Playlist/1", "PlaylistTrack", "Track/1"),
    } < result.facts
    assert (result.labels["Artist/1"], result.labels["Employee/1"]) == ("AC/DC", "Andrew Adams")
    kinds = [result.kinds[name] for name in ("Invoice.Total", "Invoice.InvoiceDate", "Invoice.BillingPostalCode")]
    assert kinds == ["number", "date", "category"]


def test_what_is_left_out_is_said(read, database):
    result = read(
        database("""
        PRAGMA journal_mode=WAL;
        CREATE TABLE "a ""b"" c" (id BLOB PRIMARY KEY, photo BLOB, huge AS (zeroblob(1e9)), lost REFERENCES nowhere);
        CREATE TABLE child (parent REFERENCES "A ""B"" C", note TEXT);
        INSERT INTO "a ""b"" c" VALUES (x'00ff', x'01', 5);
        INSERT INTO child VALUES (x'00ff', 'NA'), (9, '12');
        CREATE VIEW endless AS WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n) SELECT * FROM n;
        CREATE VIRTUAL TABLE words USING fts5(text);
        """)
    )
    assert result.values == {
        'a "b" c/00ff': {'a "b" c.lost': 5},
        "child/1": {"child.note": "NA"},
        "child/2": {"child.note": "12"},
    }
    assert result.facts == {("child/1", "child.parent", 'a "b" c/00ff')}
    assert set(result.warnings) == {
        "views_skipped",
        "computed_columns",
        "broken_foreign_key",
        "binary_values",
        "dangling_key",
    }


def test_a_stray_text_names_its_table_and_row(refused, database):
    problem = refused(database("CREATE TABLE t (size REAL); INSERT INTO t VALUES (1), (2.5), ('big')"))
    assert (problem.line, "'t.size'" in problem.detail) == (3, True)


def test_a_damaged_file(refused, database):
    assert refused(database(";".join(SHOP))[:10_000]).code == "unreadable_file"


def test_a_small_file_cannot_give_endless_text(refused, database):
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 10000) INSERT INTO t SELECT * FROM n"
    script = f"CREATE TABLE t (i); {rows}; ALTER TABLE t ADD filler DEFAULT '{'x' * 90_000}'"
    assert "far more text" in refused(database(script)).detail


def test_a_small_file_cannot_give_endless_facts(refused, database):
    rows = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n LIMIT 5000) INSERT INTO t SELECT 1, 1 FROM n"
    assert "several rows" in refused(database(f"CREATE TABLE t (a, b REFERENCES t (a)); {rows}")).detail
