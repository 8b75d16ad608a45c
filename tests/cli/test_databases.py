import datetime
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest
from sqlalchemy import NullPool, create_engine, inspect

from relatrix.client import Client
from relatrix.ingest.databases import export
from tests.support.mariadb import SERVER, mariadb_database
from tests.support.processes import free_port, postgresql_database
from tests.support.shop import ENTITIES, FACTS, SHOP


@pytest.fixture(scope="module")
def mariadb_server(tmp_path_factory):
    if not SERVER:
        pytest.skip("no mariadbd on the PATH")
    with mariadb_database(tmp_path_factory.mktemp("mariadb") / "data") as url:
        execute(url, "SET GLOBAL time_zone = '+09:00'")
        yield url


@pytest.fixture
def mariadb_url(mariadb_server):
    execute(mariadb_server, "DROP DATABASE shop", "CREATE DATABASE shop CHARACTER SET utf8mb4")
    return mariadb_server


@pytest.fixture
def postgresql_url(postgresql):
    with postgresql_database() as url:
        yield url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/shop.db"


@pytest.fixture(params=["postgresql", "mariadb"])
def live(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
def any_database(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def imported(relatrix, sqlite_server, graph):
    """Runs statements in a database, imports it, and gives what the graph then holds."""

    def run(url, *statements):
        execute(url, *statements)
        reply = relatrix("import", graph, url, "--json")
        values, facts = stored(sqlite_server, graph)
        kinds = {column["name"]: column["kind"] for table in reply["tables"] for column in table["columns"]}
        warnings = {warning["code"]: warning["detail"] for warning in reply["warnings"]}
        return SimpleNamespace(values=values, facts=facts, kinds=kinds, warnings=warnings)

    return run


def execute(url, *statements):
    engine = create_engine(url.replace("mariadb:", "mariadb+pymysql:"))
    with engine.begin() as connection:
        for statement in statements:
            result = connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
        rows = [row._asdict() for row in result] if result.returns_rows else None
    engine.dispose()
    return rows


def double_quoted(url, sql):
    return sql.replace('"', "`") if url.startswith("mariadb") else sql


def table_names(url):
    engine = create_engine(url.replace("mariadb:", "mariadb+pymysql:"), poolclass=NullPool)
    return inspect(engine).get_table_names()


def stored(server, graph):
    with Client(server.url, "") as client:
        graph = client.graph(graph)
        facts = {(fact.subject, fact.relation, fact.object) for fact in graph.facts()}
        return {one.name: graph.entity(one.name).attributes for one in graph.entities()}, facts


def test_a_live_database(relatrix, sqlite_server, graph, live):
    execute(live, *SHOP)
    first = relatrix("import", graph, live, "--json")
    assert stored(sqlite_server, graph) == (ENTITIES, FACTS)
    execute(live, "DELETE FROM visit WHERE place = 2", "INSERT INTO visit VALUES ('a', 2, 'NA')")  # now it comes last
    assert relatrix("import", graph, live, "--json")["revision"] == first["revision"]


def test_postgresqls_own_types(relatrix, sqlite_server, graph, postgresql):
    with postgresql_database() as url:
        execute(
            url,
            "CREATE SCHEMA other",
            """CREATE TABLE other.t (id uuid PRIMARY KEY, ok boolean, at timestamptz, doc jsonb, tags int[], spot point,
               photo bytea) PARTITION BY HASH (id)""",
            "CREATE TABLE other.part PARTITION OF other.t FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
            f"""INSERT INTO other.t VALUES ('{"0" * 32}', true, '2024-01-31 12:00+01',
                '{{"a": 1}}', '{{1,2}}', '(1,2)', repeat('x', 65)::bytea)""",
        )
        assert "--schema" in relatrix("import", graph, url, code=1).stderr
        assert "t.photo" in relatrix("import", graph, url, "--schema", "other").stderr
    values = {
        "t.ok": True,
        "t.at": "2024-01-31T11:00:00+00:00",
        "t.doc": '{"a": 1}',
        "t.tags": "[1, 2]",
        "t.spot": "(1,2)",
    }
    assert stored(sqlite_server, graph)[0] == {"t/00000000-0000-0000-0000-000000000000": values}


def test_a_database_out_of_reach_stores_nothing_and_hides_its_password(relatrix, graph, tmp_path):
    result = relatrix("import", graph, f"postgresql://ann:hunter2@127.0.0.1:{free_port()}/shop", code=1)
    assert "database_unreadable" in result.stderr
    assert "hunter2" not in result.output
    relatrix("import", graph, f"sqlite:///{tmp_path}/absent.db", code=1)
    assert not list(tmp_path.iterdir())
    relatrix("graphs", graph, code=1)


@pytest.mark.parametrize("name", ["shop.db", "link.db"])
def test_a_sqlite_file_in_use_comes_with_its_log(relatrix, sqlite_server, graph, tmp_path, name):
    (tmp_path / "link.db").symlink_to("shop.db")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.executescript(";".join(["PRAGMA journal_mode=WAL", *SHOP]))
        assert "6 entities" in relatrix("import", graph, tmp_path / name).stdout
    assert stored(sqlite_server, graph) == (ENTITIES, FACTS)


def test_names_that_differ_in_case_and_views(imported, live):
    statements = [
        """CREATE TABLE "Users" (id INT PRIMARY KEY, "50% off" INT)""",
        """CREATE TABLE users (id INT PRIMARY KEY, boss INT, FOREIGN KEY (boss) REFERENCES "Users" (id))""",
        "CREATE TABLE sqlite_notes (id INT PRIMARY KEY)",
        "CREATE VIEW recent AS SELECT * FROM users",
        """INSERT INTO "Users" VALUES (1, 5)""",
        "INSERT INTO users VALUES (1, 1)",
        "INSERT INTO sqlite_notes VALUES (1)",
    ]
    result = imported(live, *(double_quoted(live, statement) for statement in statements))
    assert result.values == {"Users/1": {"Users.50% off": 5}, "users/1": {}, "sqlite_notes/1": {}}
    assert result.facts == {("users/1", "users.boss", "Users/1")}
    assert "'recent'" in result.warnings["views_skipped"]


def test_mariadbs_foreign_keys_hold_under_its_collation(imported, mariadb_url):
    result = imported(
        mariadb_url,
        "CREATE TABLE land (code VARCHAR(5) PRIMARY KEY)",
        "CREATE TABLE town (land VARCHAR(5) REFERENCES land (CODE), id INT, PRIMARY KEY (land, id))",
        "CREATE TABLE street (id INT PRIMARY KEY, a VARCHAR(5), b INT, FOREIGN KEY (a, b) REFERENCES town (land, id))",
        "CREATE TABLE border (a VARCHAR(5) REFERENCES land (code), b VARCHAR(5) REFERENCES land (code))",
        "INSERT INTO land VALUES ('US'), ('CÔ')",
        "INSERT INTO town VALUES ('us', 1)",
        "INSERT INTO street VALUES (1, 'Us ', 1)",
        "INSERT INTO border VALUES ('co', 'uS')",
    )
    assert result.facts == {
        ("town/us/1", "town.land", "land/US"),
        ("street/1", "street.a+b", "town/us/1"),
        ("land/CÔ", "border", "land/US"),
    }
    assert not result.warnings


def test_postgresqls_foreign_keys_hold_under_its_types(imported, postgresql_url):
    result = imported(
        postgresql_url,
        "CREATE EXTENSION citext",
        "CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
        "CREATE TABLE p (id citext PRIMARY KEY, padded char(5) UNIQUE, loose text COLLATE loose UNIQUE)",
        """CREATE TABLE c (id int PRIMARY KEY, a citext REFERENCES p, b text REFERENCES p (padded),
           c text COLLATE "C" REFERENCES p (loose))""",
        "INSERT INTO p VALUES ('Ann', 'ab', 'Côte')",
        "INSERT INTO c VALUES (1, 'ANN', 'ab ', 'cote')",
    )
    assert result.facts == {("c/1", f"c.{column}", "p/Ann") for column in "abc"}


def test_postgresql_gives_each_inherited_or_partitioned_row_once(imported, postgresql_url):
    result = imported(
        postgresql_url,
        "CREATE TABLE city (id int PRIMARY KEY)",
        "CREATE TABLE capital (PRIMARY KEY (id)) INHERITS (city)",
        "CREATE TABLE sale (id int PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE early PARTITION OF sale FOR VALUES FROM (0) TO (9) PARTITION BY HASH (id)",
        "CREATE TABLE earliest PARTITION OF early FOR VALUES WITH (MODULUS 1, REMAINDER 0)",
        """CREATE TABLE refund (id int PRIMARY KEY, sale int REFERENCES sale, "Sale" int)""",
        "CREATE MATERIALIZED VIEW totals AS SELECT 1",
        "INSERT INTO city VALUES (1); INSERT INTO capital VALUES (2); INSERT INTO sale VALUES (3)",
        "INSERT INTO refund VALUES (4, 3, 5)",
    )
    assert result.values == {"city/1": {}, "capital/2": {}, "sale/3": {}, "refund/4": {"refund.Sale": 5}}
    assert (result.facts, list(result.warnings)) == ({("refund/4", "refund.sale", "sale/3")}, ["views_skipped"])


def assert_types(imported, url, columns, *setup):
    """`columns` has each one's SQL type, two literals, their values in the graph, and its kind."""
    body = ", ".join(f"c{place} {column[0]}" for place, column in enumerate(columns))
    rows = ", ".join(f"({row}, {', '.join(column[1][row] for column in columns)})" for row in (0, 1))
    result = imported(url, *setup, f"CREATE TABLE t (id INT PRIMARY KEY, {body})", f"INSERT INTO t VALUES {rows}")
    for place, (sql_type, _, values, kind) in enumerate(columns):
        found = [result.values[f"t/{row}"].get(f"t.c{place}") for row in (0, 1)]
        assert (sql_type, repr(found), result.kinds[f"t.c{place}"]) == (sql_type, repr(values), kind)


def test_postgresqls_values_and_kinds(imported, postgresql_url):
    columns = [
        ("money", ["1234.5", "-3.25"], [1234.5, -3.25], "number"),
        ("interval", ["'1 day 2 hours'", "'90 seconds'"], [93_600, 90], "number"),
        ("date", ["'2024-01-31'", "'infinity'"], ["2024-01-31", "infinity"], "date"),
        ("timestamptz", ["'2024-01-31 09:00+09'", "'-infinity'"], ["2024-01-31T00:00:00+00:00", "-infinity"], "date"),
        ("timestamp", ["'2024-01-31 09:00:00.5'", "NULL"], ["2024-01-31T09:00:00.500000", None], "date"),
        ("time", ["'08:30'", "'24:00'"], ["08:30:00", "24:00:00"], "category"),
        ("numeric", ["'NaN'", "2.5"], [None, 2.5], "number"),
        ("bit(1)", ["B'1'", "B'0'"], [True, False], "category"),
        ("bit(3)", ["B'101'", "B'011'"], ["101", "011"], "category"),
        ("jsonb", ["'1.5'", "'2.5'"], [1.5, 2.5], "number"),
        ("jsonb", ["'true'", "'false'"], [True, False], "category"),
        ("jsonb", ["""'"007"'""", "'null'"], ["007", None], "category"),
        ("jsonb", ["""'{"a": true}'""", "'[]'"], ['{"a": true}', "[]"], "text"),
        ("date[]", ["'{infinity}'", "'{}'"], ['["infinity"]', "[]"], "category"),
        ("daterange", ["'[2024-01-01,infinity)'", "'empty'"], ["[2024-01-01,infinity)", "empty"], "category"),
        ("grade", ["'1'", "'2'"], ["1", "2"], "category"),
        ("price", ["1.5", "NULL"], [1.5, None], "number"),
        ("inet", ["'10.0.0.1'", "NULL"], ["10.0.0.1", None], "category"),
    ]
    setup = ["CREATE TYPE grade AS ENUM ('1', '2')", "CREATE DOMAIN price AS money"]
    assert_types(imported, postgresql_url, columns, *setup)


def test_mariadbs_values_and_kinds(imported, mariadb_url):
    columns = [
        ("YEAR", ["2024", "0"], [2024, None], "number"),
        ("BIT(1)", ["1", "0"], [True, False], "category"),
        ("BIT(8)", ["5", "200"], [5, 200], "number"),
        ("BOOLEAN", ["true", "false"], [True, False], "category"),
        ("TIMESTAMP NULL", ["'2024-01-31 09:00'", "0"], ["2024-01-31T00:00:00+00:00", None], "date"),
        ("DATETIME(6)", ["'2024-01-31 09:00'", "0"], ["2024-01-31T09:00:00", None], "date"),
        ("DATE", ["'2024-02-00'", "'0000-00-00'"], ["2024-02-00", None], "date"),
        ("TIME", ["'08:30'", "'-30:00:00'"], ["08:30:00", "-30:00:00"], "category"),
        ("SET('a', 'b')", ["'b,a'", "''"], ["a,b", None], "category"),
        ("ENUM('1', '2')", ["'1'", "'2'"], ["1", "2"], "category"),
        ("BIGINT UNSIGNED", [str(2**64 - 1), "1"], [str(2**64 - 1), "1"], "category"),
        ("POINT", ["POINT(1, 2)", "NULL"], ["POINT(1 2)", None], "category"),
    ]
    assert_types(imported, mariadb_url, columns)


HOSTILE = "x'); DROP TABLE t; -- %s `\\"


@pytest.fixture
def people(sqlite_server, graph):
    first = {"age": 30, "height": 1.75, "zip": "01067", "born": "1990-02-01", "ok": True, "Name": HOSTILE}
    first |= {"seen": "2024-01-31T09:00:00+09:00", HOSTILE: "😀"}
    with Client(sqlite_server.url, "") as client:
        client.graph(graph).add_entities([{"name": "007", "type": "person", "attributes": first}, {"name": "2"}])
    return graph


def test_a_table_is_exported_with_its_types(relatrix, people, any_database):
    reply = relatrix("export", people, any_database, "--table", "50% 'off'", "--type", "person", "--json")
    assert (reply["rows"], reply["renamed"]) == (1, {"Name": "Name_2"})
    [row] = execute(any_database, double_quoted(any_database, "SELECT * FROM \"50% 'off'\""))
    dates = {
        "sqlite": ("1990-02-01", "2024-01-31T09:00:00+09:00"),
        "postgresql": (datetime.date(1990, 2, 1), datetime.datetime(2024, 1, 31, tzinfo=datetime.UTC)),
        "mariadb": (datetime.date(1990, 2, 1), datetime.datetime(2024, 1, 31)),
    }
    assert (row.pop("born"), row.pop("seen")) == dates[any_database.partition(":")[0].partition("+")[0]]
    expected = {"name": "007", "label": None, "type": "person", "age": 30, "height": 1.75, "zip": "01067", "ok": True}
    assert row == expected | {"Name_2": HOSTILE, HOSTILE: "😀"}


def test_an_export_replaces_only_its_own_table(relatrix, people, any_database):
    relatrix("export", people, any_database, "--table", "people", "--type", "person")
    assert relatrix("export", people, any_database, "--table", "people", "--json")["replaced"]
    execute(any_database, "ALTER TABLE people RENAME TO kept", "CREATE TABLE own (id INT)")
    for table in ("kept", "own"):
        assert "table_exists" in relatrix("export", people, any_database, "--table", table, code=1).stderr
    assert (len(execute(any_database, "SELECT * FROM kept")), execute(any_database, "SELECT * FROM own")) == (2, [])


def test_a_failed_export_leaves_the_earlier_one(relatrix, people, any_database, monkeypatch):
    def fail_after_the_rows(*arguments):
        yield from read_rows(*arguments)
        raise OSError("the disk is gone")

    relatrix("export", people, any_database, "--table", "people", "--type", "person")
    read_rows = export._read_rows
    monkeypatch.setattr(export, "_read_rows", fail_after_the_rows)
    for table in ("people", "new"):
        relatrix("export", people, any_database, "--table", table, code=1)
    assert (table_names(any_database), len(execute(any_database, "SELECT * FROM people"))) == (["people"], 1)
