"""Servers that stop answering without closing their connections."""

import json
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import psycopg
import pytest
from sqlalchemy import make_url

from relatrix.store import graphs
from relatrix.store.database import Database
from relatrix.store.faults import as_refusal
from tests.support.calls import as_facts, ok, post_facts, problem, ring
from tests.support.processes import Server, environment, postgresql_database, wait_for


@contextmanager
def relay(database_url):
    """A URL that leads to the database through us, and an event without which nothing passes."""
    with psycopg.connect(database_url) as direct:
        host, port = direct.info.host, direct.info.port
    flowing = threading.Event()
    flowing.set()

    def copy(source, target):
        with suppress(OSError), target:
            while data := source.recv(65_536):
                flowing.wait()
                target.sendall(data)
            target.shutdown(socket.SHUT_RDWR)

    def accept():
        with suppress(OSError):
            while True:
                near = listener.accept()[0]
                far = socket.create_connection(("localhost" if host.startswith("/") else host, port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        url = make_url(database_url).set(host="127.0.0.1", port=listener.getsockname()[1])
        try:
            yield url.update_query_dict({"connect_timeout": "2"}).render_as_string(hide_password=False), flowing
        finally:
            flowing.set()


def test_a_stalled_database_gives_503_but_a_long_wait_for_a_lock_does_not(postgresql, tmp_path):
    with (
        postgresql_database() as direct,
        relay(direct) as (url, flowing),
        Server(tmp_path / "data", "--no-worker", database_url=url) as server,
        ThreadPoolExecutor(40) as pool,
    ):
        http, database = server.http, Database(direct)
        http.timeout = 60
        post_facts(http, "g", ring())
        with database.writing() as connection:
            graphs.lock(connection, "g")
            write = pool.submit(http.post, "/v1/graphs/g/facts", json={"facts": as_facts([("a", "r", "b")])})
            time.sleep(3)
            assert not write.done()
            flowing.clear()
            metrics = pool.submit(http.get, "/metrics")
            for reply in pool.map(http.get, ["/readyz"] + ["/v1/graphs/g/query?subject=n0&relation=next"] * 30):
                problem(reply, 503, "database_unavailable")
            problem(write.result(), 503, "database_unavailable")
            assert "relatrix_database_up 0.0" in metrics.result().text
        database.close()
        flowing.set()
        wait_for(lambda: http.get("/readyz").status_code == 200)
        assert ok(http.get("/v1/graphs/g"))["revision"] == 1


def test_a_transaction_that_postgresql_ends_for_idling_is_an_outage_and_no_bug(postgresql):
    def idle(database):
        with database.writing() as connection:
            connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 10")
            time.sleep(0.3)
            connection.exec_driver_sql("SELECT 1")

    with postgresql_database() as url:
        database = Database(url)
        with pytest.raises(Exception, match="idle-in-transaction") as caught:
            idle(database)
        database.close()
    for error in (caught.value, caught.value.orig):  # bulk writes use the driver directly
        assert as_refusal(error).problem.code == "database_unavailable"


def outcomes(variables, store, *calls):
    """What each call to a model store gives. In a process of its own, since S3's client reads the environment."""
    script = f"""
import json
from relatrix.schemas.common import Refusal
from relatrix.store import files
files.STALL_SECONDS = 2
store = files.Files({store!r})
for call in {calls!r}:
    try:
        print(json.dumps(eval("store." + call)))
    except Refusal as refusal:
        print(json.dumps(f"{{refusal.problem.code}}: {{refusal}}"))
"""
    printed = subprocess.check_output([sys.executable, "-c", script], env=environment() | variables, timeout=120)
    return [json.loads(line) for line in printed.splitlines()]


def test_an_upload_that_never_gets_100_continue_ends(s3):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        variables = s3[1] | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{silent.getsockname()[1]}"}
        (outcome,) = outcomes(variables, "s3://bucket/relatrix", "write('models/a', bytes(1000))")
        assert outcome.startswith("model_store_unavailable")
        with silent.accept()[0] as connection:
            assert b"100-continue" in connection.recv(65_536).lower()


def test_a_mistyped_bucket_is_told_from_a_missing_model(s3):
    calls = "read_checked('models/a', '', 'it')", "put('models/b', b'1')", "listing('models')"
    for outcome in outcomes(s3[1], "s3://buckte/relatrix", *calls):
        assert outcome.startswith("model_store_unavailable: The bucket")
    missing, *others = outcomes(s3[1], "s3://bucket/relatrix", *calls)
    assert (missing.partition(":")[0], others) == ("model_damaged", [None, ["models/b"]])
