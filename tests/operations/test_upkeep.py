"""What a service must mend or clear away by itself, in a data folder with an awkward name."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from relatrix.settings import Settings
from relatrix.store.backup import create
from tests.support.calls import as_facts, finished, ok, problem, ring, trained
from tests.support.processes import Server, wait_for

EVALUATION = {"facts": as_facts(ring()[:2])}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Server(tmp_path_factory.mktemp("upkeep") / "a%20b?c#d", keep_jobs_days=2 / 86_400) as server:
        yield server


@pytest.fixture
def database(server):
    with closing(sqlite3.connect(server.data_dir / "relatrix.db", isolation_level=None, timeout=60)) as connection:
        yield connection


def test_everything_is_in_the_data_folder_whatever_its_name(server, graph):
    trained(server.http, graph)
    assert [path for path in server.data_dir.parent.iterdir() if path.suffix != ".log"] == [server.data_dir]
    assert create(Settings(data_dir=server.data_dir), server.data_dir / "backup.tar") >= 1


def test_the_port_that_kubernetes_sets_for_a_service_is_passed_over(monkeypatch):
    monkeypatch.setenv("RELATRIX_PORT", "tcp://10.0.0.11:80")
    assert (Settings().port, Settings(port=9000).port) == (8000, 9000)


def test_a_graphs_jobs_go_on_after_the_queue_failed_to_record_an_end(server, database, graph):
    event = "UPDATE ON workflow_status WHEN NEW.status IN ('SUCCESS', 'ERROR')"
    database.execute(f"CREATE TRIGGER ending BEFORE {event} BEGIN SELECT RAISE(ABORT, 'no room: {graph}'); END")
    database.execute("CREATE TRIGGER step BEFORE INSERT ON operation_outputs BEGIN SELECT RAISE(ABORT, 'no room'); END")
    trained(server.http, graph)
    following = ok(server.http.post(f"/v1/graphs/{graph}/evaluate", json=EVALUATION), 202)
    wait_for(lambda: f"no room: {graph}" in server.log.read_text())
    database.executescript("DROP TRIGGER ending; DROP TRIGGER step")
    assert finished(server.http, following, minutes=1)["status"] == "succeeded"


def test_ended_jobs_are_pruned_and_leave_no_row_or_file(server, database, graph):
    http = server.http
    training = trained(http, graph)
    evaluation = finished(http, ok(http.post(f"/v1/graphs/{graph}/evaluate", json=EVALUATION), 202))
    wait_for(lambda: http.get(f"/v1/jobs/{evaluation['id']}").status_code == 404, pause=0.2)
    ok(http.get(f"/v1/jobs/{training['id']}"))  # its model is still there

    http.delete(f"/v1/graphs/{graph}")
    wait_for(lambda: training["id"] not in "".join(database.iterdump()), pause=0.2)  # its blank row is pruned too
    assert not list(server.data_dir.glob(f"store/*/{training['id']}*"))
    assert evaluation["id"] not in "".join(database.iterdump())


def test_a_write_that_still_waits_at_shutdown_gets_a_problem_and_is_not_stored(server, database):
    """Last, since it stops the service."""
    database.execute("BEGIN IMMEDIATE")
    with ThreadPoolExecutor(5) as pool:  # some wait for the database, and some for their turn
        writes = [pool.submit(server.http.post, "/v1/graphs/late/facts", json=EVALUATION) for _ in range(5)]
        for _ in range(20):
            ok(server.http.get("/readyz"))
        server.popen.terminate()
        for write in writes:
            problem(write.result(), 503, "shutting_down")
    assert server.popen.wait(60) == 0
    database.execute("ROLLBACK")
    assert not database.execute("SELECT * FROM graphs WHERE name = 'late'").fetchall()
