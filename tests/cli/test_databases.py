import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import create_engine

from relatrix.client import Client
from tests.support.mariadb import SERVER, mariadb_database
from tests.support.processes import free_port, postgresql_database
from tests.support.shop import ENTITIES, FACTS, SHOP


@pytest.fixture(params=["postgresql", "mariadb"])
def live(request, tmp_path):
    if request.param == "postgresql":
        request.getfixturevalue("postgresql")
    elif not SERVER:
        pytest.skip("no mariadbd on the PATH")
    with postgresql_database() if request.param == "postgresql" else mariadb_database(tmp_path / "mariadb") as url:
        yield url


def execute(url, *statements):
    engine = create_engine(url.replace("mariadb:", "mariadb+pymysql:"))
    with engine.begin() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)
    engine.dispose()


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


def test_a_sqlite_file_in_use_comes_with_its_log(relatrix, sqlite_server, graph, tmp_path):
    with closing(sqlite3.connect(path := tmp_path / "shop.db")) as connection:
        connection.executescript(";".join(["PRAGMA journal_mode=WAL", *SHOP]))
        assert "6 entities" in relatrix("import", graph, path).stdout
    assert stored(sqlite_server, graph) == (ENTITIES, FACTS)
