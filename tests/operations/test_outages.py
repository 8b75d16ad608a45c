import shutil
import subprocess
import tempfile
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

from relatrix.store import graphs
from relatrix.store.database import Database
from tests.support.calls import (
    LENGTHY,
    QUICK,
    as_facts,
    ask,
    finished,
    ok,
    post_facts,
    problem,
    ring,
    trained,
    under_way,
)
from tests.support.processes import POSTGRESQL, Server, postgresql_database, wait_for

QUESTION = "/v1/graphs/g/query?subject=n0&relation=next"
MANY = {"facts": as_facts((f"a{n}", "r", f"b{n}") for n in range(5_000))}


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory() as folder:  # not under tmp_path, which PostgreSQL's user cannot enter
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", folder], capture_output=True).returncode:
            pytest.skip("no small disk: mounting a tmpfs needs root")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk):
    with suppress(OSError), (disk / "filler").open("wb", buffering=0) as filler:
        while filler.write(bytes(65_536)):
            pass
    yield
    (disk / "filler").unlink()


@contextmanager
def unreachable(database_url):
    name = make_url(database_url).database
    with psycopg.connect(POSTGRESQL, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
            yield
        finally:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")


def test_a_database_outage_gives_503_and_the_service_and_its_job_recover(postgresql_server, graph):
    server, http = postgresql_server, postgresql_server.http
    post_facts(http, graph, ring(400))
    job = ok(http.post(f"/v1/graphs/{graph}/train", json=LENGTHY), 202)
    under_way(http, job)
    with unreachable(server.database_url):
        for reply in (http.get("/readyz"), http.get(QUESTION), http.post("/v1/graphs/g/facts", json=MANY)):
            problem(reply, 503, "database_unavailable")
        ok(http.get("/livez"))
        assert "relatrix_database_up 0.0" in http.get("/metrics").text
        wait_for(lambda: not server.job_processes())  # the job has tried to publish, and failed

    ok(http.get("/readyz"))
    assert finished(http, job)["result"]["model_version"] == 1
    assert trained(http, f"{graph}-b")["status"] == "succeeded"


def test_a_full_disk_under_sqlite_gives_507_and_recovers(small_disk, tmp_path):
    (tmp_path / "data").symlink_to(small_disk)
    with Server(tmp_path / "data") as server:
        http = server.http
        trained(http, "g")
        with filled(small_disk):
            large = {"facts": as_facts((f"a{n}", "r", f"b{n}") for n in range(60_000))}
            problem(http.post("/v1/graphs/g/facts", json=large), 507, "storage_full")
            assert ok(http.get(QUESTION))["stale"] is False
        assert ok(http.post("/v1/graphs/g/facts", json=MANY))["added"] == 5_000
        assert trained(http, "other")["status"] == "succeeded"


def test_a_full_disk_under_postgresql_or_the_model_store_gives_507_and_recovers(postgresql, small_disk, tmp_path):
    space, folder = f"small_{uuid.uuid4().hex}", small_disk / "tablespace"
    folder.mkdir()
    shutil.chown(folder, "postgres")
    with psycopg.connect(POSTGRESQL, autocommit=True) as admin:
        admin.execute(f"CREATE TABLESPACE {space} LOCATION '{folder}'")
        try:
            with (
                postgresql_database() as url,
                Server(tmp_path / "data", database_url=url, model_store=(small_disk / "store").as_uri()) as server,
            ):
                with psycopg.connect(url) as connection:
                    connection.execute(f"ALTER TABLE facts SET TABLESPACE {space}")
                http = server.http
                trained(http, "g")
                with filled(small_disk):
                    problem(http.post("/v1/graphs/g/facts", json=MANY), 507, "storage_full")
                    job = finished(http, ok(http.post("/v1/graphs/g/train", json=QUICK), 202))
                    assert (job["status"], job["error"]["code"]) == ("failed", "storage_full")
                    assert ok(http.get("/v1/graphs/g")).items() >= {"facts": 24, "model_version": 1}.items()
                assert trained(http, "g")["result"]["model_version"] == 2
                assert ok(http.post("/v1/graphs/g/facts", json=MANY))["added"] == 5_000
        finally:
            admin.execute(f"DROP TABLESPACE {space}")


def test_a_damaged_model_gives_a_clear_error_and_rollback_works(server, graph):
    http = server.http
    trained(http, graph)
    (file,) = server.data_dir.glob(f"store/models/{trained(http, graph)['id']}*")
    data = file.read_bytes()
    for harm in (lambda: file.write_bytes(data[:-1] + bytes([data[-1] ^ 1])), file.unlink):
        harm()
        assert "version 2" in problem(http.get(QUESTION.replace("/g/", f"/{graph}/")), 503, "model_damaged")["detail"]
        problem(http.post(f"/v1/graphs/{graph}/models/2/activate"), 503, "model_damaged")
    ok(http.post(f"/v1/graphs/{graph}/models/1/activate"))
    assert ask(http, graph, subject="n0", relation="next")["model_version"] == 1


def test_reads_go_on_while_many_writers_wait_for_a_long_write(tmp_path, database_url):
    with Server(tmp_path / "data", "--no-worker", database_url=database_url) as server, ThreadPoolExecutor(50) as pool:
        post_facts(server.http, "g", ring())
        database = Database(database_url or f"sqlite:///{server.data_dir}/relatrix.db")
        with database.writing() as connection:
            graphs.lock(connection, "g")
            writes = [pool.submit(post_facts, server.http, "g", [(n, "r", n)]) for n in range(50)]
            for _ in range(50):
                assert ok(server.http.get("/v1/graphs/g", timeout=20))["revision"] == 1
        assert sum(write.result()["added"] for write in writes) == 50
        database.close()


def test_a_job_outlasts_a_short_outage_of_the_model_store(sqlite_server, graph):
    http, log, store = sqlite_server.http, sqlite_server.log, sqlite_server.data_dir / "store"
    trained(http, graph)
    aside, logged = store.rename(store.with_name("aside")), len(log.read_text())
    store.touch()  # a file, where a folder should be
    try:
        job = ok(http.post(f"/v1/graphs/{graph}/train", json=QUICK), 202)
        wait_for(lambda: '"model_store_unavailable: ' in log.read_text()[logged:])
    finally:
        store.unlink()
        aside.rename(store)
    job = finished(http, job)
    assert (job["status"], job["attempts"] > 1) == ("succeeded", True)
