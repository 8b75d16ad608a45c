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
        INSERT INTO "a ""b"" c" VALUES (x'00ff', zeroblob(65), 5);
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
    assert result.facts == {("child/1", "child.parent", 'a "b" c/00ff'), ("child/2", "child.parent", 'a "b" c/9')}
    assert set(result.warnings) == {
        "views_skipped",
        "computed_columns",
        "broken_foreign_key",
        "binary_values",
        "dangling_key",
    }


def test_a_stray_text_names_its_table_and_row(refused, database):
    problem = refused(database("CREATE TABLE t (size REAL); INSERT INTO t VALUES (1), (2.5), ('big')"), on_error="fail")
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


def test_columns_keep_the_sources_order_and_links_are_among_them(read, database):
    tables = {table.type: table for table in read(database(";".join(SHOP))).reading.tables}
    roles = [(column.name, column.role) for column in tables["visit"].columns]
    assert (tables["visit"].key, roles) == (None, [("visit.aisle+place", "link"), ("visit.remark", "attribute")])
    assert [column.role for column in tables["staff"].columns] == ["key", "attribute", "attribute", "link", "attribute"]


@pytest.mark.parametrize("collation", ["NOCASE", "LOCALIZED"])
@pytest.mark.parametrize("storage", ["", "WITHOUT ROWID"])
def test_a_foreign_key_holds_under_its_parents_collation(read, tmp_path, collation, storage):
    codes = [f"{letter}{number}" for letter in "aBcD" for number in range(300)]
    with closing(sqlite3.connect(path := tmp_path / "made.db")) as connection:
        # An order that the reader cannot know, so that it must not trust the index.
        connection.create_collation("LOCALIZED", lambda a, b: (a.lower() < b.lower()) - (a.lower() > b.lower()))
        connection.execute(f"CREATE TABLE land (code TEXT PRIMARY KEY COLLATE {collation}, size INT) {storage}")
        connection.execute(f"CREATE TABLE town (id INT PRIMARY KEY, land REFERENCES land, name COLLATE {collation})")
        connection.executemany("INSERT INTO land VALUES (?, 1)", zip(codes))
        connection.executemany("INSERT INTO town VALUES (?, ?, 'x')", enumerate(map(str.swapcase, codes)))
        connection.commit()
    expected = {(f"town/{number}", "town.land", f"land/{code}") for number, code in enumerate(codes)}
    assert read(path.read_bytes()).facts == expected


def test_a_foreign_key_takes_its_parents_type(read, database):
    script = """CREATE TABLE a (code TEXT PRIMARY KEY); INSERT INTO a VALUES ('01'), ('1');
        CREATE TABLE b (id INT PRIMARY KEY, a INT REFERENCES a); INSERT INTO b VALUES (7, 1)"""
    assert read(database(script)).facts == {("b/7", "b.a", "a/1")}


def test_a_table_with_no_key_is_keyed_by_what_others_refer_to(read, database):
    script = """CREATE TABLE land (code TEXT UNIQUE, dial INT UNIQUE);
        INSERT INTO land VALUES (NULL, NULL), ('NO', 47), (NULL, 46), (NULL, NULL);
        CREATE TABLE town (id INT PRIMARY KEY, land REFERENCES land (code), dial REFERENCES land (dial));
        INSERT INTO town VALUES (1, 'NO', 46), (2, NULL, 99)"""
    result = read(database(script))
    lands = {name: values for name, values in result.values.items() if name.startswith("land/")}
    [unnamed] = [name for name, values in lands.items() if values == {"land.dial": 46}]
    assert (len(lands), lands["land/NO"]) == (4, {"land.code": "NO", "land.dial": 47})
    assert result.facts == {
        ("town/1", "town.land", "land/NO"),
        ("town/1", "town.dial", unnamed),
        ("town/2", "town.dial", "land.dial/99"),
    }


def test_short_binary_values_and_zero_dates(read, database):
    script = """CREATE TABLE t (id INT PRIMARY KEY, token BLOB, seen DATETIME);
        INSERT INTO t VALUES (1, x'00ff', '0000-00-00 00:00:00'), (2, x'0010', '2024-01-31 10:00:00')"""
    assert read(database(script)).values == {
        "t/1": {"t.token": "00ff"},
        "t/2": {"t.token": "0010", "t.seen": "2024-01-31T10:00:00"},
    }
