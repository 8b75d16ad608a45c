"""What is deleted can be read nowhere: not through the API, in the database, in the model store or in a backup."""

import sqlite3
import subprocess
from contextlib import closing

import pytest
from sqlalchemy import select

from relatrix.services.context import Service
from relatrix.settings import Settings
from relatrix.store import backup, tables
from relatrix.values import blocks
from tests.support.calls import ENDLESS, as_facts, finished, ok, post_facts, problem, ring, run_job, under_way
from tests.support.processes import Server, postgresql_database, wait_for

SECRETS = ("zelda", "Quixote", "Xanadu")  # of one entity: its name, its label and a value
PEOPLE = (
    "id,name,town\nzelda,Zelda Quixote,Xanadu\ntwin,Z. Smith,Leeds\nann,Ann Lee,York\nanne,Ann Lee,York\n"
    + "".join(f"n{number},Person {number},Town {number % 3}\n" for number in range(8))
)
BRIEF = {"epochs": 5, "restarts": 1, "targets": ["next"]}
FACTS = [*ring(), ("zelda", "next", "n1"), ("twin", "next", "n1"), ("n3", "skip", "zelda")]


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    """Of its own, so that all of its data can be searched."""
    folder = tmp_path_factory.mktemp("deleted") / "data"
    settings = {"keep_checkpoints_seconds": 3600, "checkpoint_seconds": 0.1, "worker_jobs": 1}
    if request.param == "sqlite":
        with Server(folder, **settings) as running:
            yield running
        return
    request.getfixturevalue("postgresql")
    with postgresql_database() as url, Server(folder, database_url=url, **settings) as running:
        yield running


@pytest.fixture
def path(http, graph):
    yield f"/v1/graphs/{graph}"
    http.delete(f"/v1/graphs/{graph}")


def database_text(server):
    """What a backup has of the database. On SQLite that is the file's very bytes."""
    if server.database_url:
        return subprocess.run(["pg_dump", server.database_url], capture_output=True, text=True, check=True).stdout
    archive = server.data_dir.parent / "backup.tar"
    archive.unlink(missing_ok=True)
    backup.create(Settings(data_dir=server.data_dir), archive)
    return subprocess.run(["tar", "xOf", archive, "relatrix.db"], capture_output=True).stdout.decode("latin-1")


def api_text(http, path):
    routes = ["matches", "matches/next", "merges", "entities", "facts", "models", "export?format=jsonl&entities=true"]
    routes += ["entity?name=zeldaa", "query?subject=n3&relation=skip", "similar?name=twin"]
    replies = [http.get(f"{path}/{route}").text.replace("zeldaa", "") for route in routes]
    return "".join(replies) + http.get("/v1/jobs").text


def secrets_in(text):
    return [secret for secret in SECRETS if secret in text]


def fill(http, path):
    """The graph, with every kind of record that can name an entity. Gives the search for duplicates."""
    options = {"filename": "people.csv", "layout": "table", "background": True}
    for more in ({"dry_run": True}, {}):
        job = ok(http.post(f"{path}/imports", params=options | more, content=PEOPLE), 202)
        assert finished(http, job)["status"] == "succeeded"
    edges = "subject,relation,object\n" + "\n".join(map(",".join, reversed(FACTS)))
    finished(http, ok(http.post(f"{path}/imports?filename=edges.csv&background=true", content=edges), 202))
    pairs = [{"left": "zelda", "right": "twin", "same": True}, {"left": "ann", "right": "anne", "same": True}]
    ok(http.post(f"{path}/matches", json={"pairs": pairs}))
    return run_job(http, f"{path}/discover", {"kind": "duplicates"})


def test_a_deleted_graph_leaves_nothing(server, http, graph, path):
    search = fill(http, path)
    run_job(http, f"{path}/train", BRIEF)
    post_facts(http, graph, ring(400))
    running = ok(http.post(f"{path}/train", json=ENDLESS, headers={"Idempotency-Key": "Xanadu"}), 202)
    ok(http.post(f"{path}/evaluate", json={"facts": as_facts(FACTS)}), 202)
    ok(http.post(f"{path}/imports?filename=people.csv&layout=table&background=true", content=PEOPLE), 202)
    under_way(http, running)
    wait_for(lambda: list(server.data_dir.glob("store/checkpoints/*")))
    assert secrets_in(database_text(server)) == list(SECRETS)

    assert http.delete(path).status_code == 204
    left = database_text(server)
    assert (secrets_in(left), graph in left) == ([], False)
    wait_for(lambda: not list(server.data_dir.glob("store/*/*")))
    wait_for(lambda: not server.job_processes())

    post_facts(http, graph, ring())
    assert ok(http.get("/v1/jobs"))["items"] == []
    for job in (search, running):
        problem(http.get(f"/v1/jobs/{job['id']}"), 404, "unknown_job")
    assert secrets_in(api_text(http, path)) == []
    run_job(http, f"{path}/discover", {"kind": "duplicates"})  # the stopped job has freed the worker's one place
    assert "Traceback" not in server.log.read_text()


def test_a_failed_import_can_be_deleted_though_it_made_no_graph(http, path):
    job = ok(http.post(f"{path}/imports?filename=a.jsonl&background=true", content="{zelda"), 202)
    assert finished(http, job)["status"] == "failed"
    assert [http.delete(path).status_code for _ in range(2)] == [204, 404]
    assert ok(http.get("/v1/jobs"))["items"] == []


def test_a_deleted_entity_is_left_only_in_the_models_that_the_reply_names(server, http, graph, path):
    search = fill(http, path)
    run_job(http, f"{path}/train", BRIEF)
    run_job(http, f"{path}/discover", {"kind": "suspect"})
    run_job(http, f"{path}/discover", {"kind": "missing"})
    ok(http.post(f"{path}/merges", json={"merges": [{"keep": "zelda2", "drop": "zelda"}]}))
    assert secrets_in(api_text(http, path)) == list(SECRETS)

    reply = ok(http.post(f"{path}/entities/delete", json={"names": ["zelda"]}))
    assert (reply["model_versions"], [one["code"] for one in reply["warnings"]]) == ([1], ["held_by_models"])
    assert secrets_in(api_text(http, path)) == []
    assert secrets_in(database_text(server)) == ["zelda"]
    assert ["ann", "anne"] in ok(http.get(f"/v1/jobs/{search['id']}"))["result"]["clusters"]
    assert [one["left"] for one in ok(http.get(f"{path}/matches"))["items"]] == ["ann"]

    run_job(http, f"{path}/extend")
    run_job(http, f"{path}/train", BRIEF)
    assert ok(http.post(f"{path}/entities/delete", json={"names": ["zelda"]}))["model_versions"] == [1, 2]
    for version in (1, 2):
        assert http.delete(f"{path}/models/{version}").status_code == 204
    assert secrets_in(database_text(server)) == []
    assert not ok(http.get(path))["stale"]

    post_facts(http, graph, [("zelda", "next", "n2")])
    assert ok(http.get(f"{path}/entity", params={"name": "zelda"}))["facts"] == 1
    assert run_job(http, f"{path}/extend")["result"]["new_entities"] == 1
    assert ok(http.get(f"{path}/query", params={"subject": "zelda", "relation": "next"}))["answers"][0]["name"] == "n2"


def supplied_cells(server):
    """What the remembered tables hold. It is packed, so no search of the database's text would find it."""
    settings = Settings(data_dir=server.data_dir, database_url=server.database_url)
    with closing(Service(settings).database) as database, database.reading() as connection:
        packed = connection.scalars(select(tables.source_blocks.c.cells)).all()
    return str([blocks.from_bytes(one).to_pylist() for one in packed])


def test_a_remembered_table_loses_a_deleted_row_and_the_links_to_it(server, http, path):
    first = "id,name,town,boss\nzelda,Zelda Quixote,Atlantis,ann\nann,Ann Lee,York,zelda\nbob,Bob Roy,Hull,ann\n"
    second = first.replace("Atlantis", "Xanadu").replace("Hull,ann", "Leeds,zelda")
    options = {"filename": "people.csv", "type": "person", "links": "boss", "background": True}
    for content in (first, second):
        job = finished(http, ok(http.post(f"{path}/imports", params=options, content=content), 202))
    assert secrets_in(supplied_cells(server)) == ["Quixote", "Xanadu"]
    assert "Atlantis" in str(job["result"]["changes"])

    ok(http.post(f"{path}/entities/delete", json={"names": ["zelda"]}))
    left = supplied_cells(server) + database_text(server)
    assert (secrets_in(left), "Atlantis" in left) == ([], False)
    examples = ok(http.get(f"/v1/jobs/{job['id']}"))["result"]["changes"]["examples"]
    assert [(one["name"], one["after"]) for one in examples] == [("bob", "Leeds")]
    exported = http.get(f"{path}/export?layout=table&type=person&as_imported=true").text
    assert exported.splitlines() == ["id,name,town,boss", "ann,Ann Lee,York,", "bob,Bob Roy,Leeds,"]

    job = finished(http, ok(http.post(f"{path}/imports", params=options, content=second), 202))
    assert [job["result"]["changes"][count] for count in ("added", "changed")] == [1, 2]
    assert ok(http.get(f"{path}/entity", params={"name": "zelda"}))["facts"] == 3
    http.delete(path)
    assert supplied_cells(server) == "[]"


def test_with_no_model_the_name_goes_at_once_even_from_the_live_file(tmp_path):
    with Server(tmp_path / "data", "--no-worker") as server:
        post_facts(server.http, "g", FACTS)
        reply = ok(server.http.post("/v1/graphs/g/entities/delete", json={"names": ["zelda"]}))
        assert (reply["model_versions"], reply["warnings"]) == ([], [])
        assert not any(b"zelda" in file.read_bytes() for file in server.data_dir.glob("relatrix.db*"))
        with closing(sqlite3.connect(server.data_dir / "relatrix.db")) as database:
            assert database.execute("SELECT count(*) FROM changes").fetchone() == (0,)
