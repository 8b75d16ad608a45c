"""Deletions that meet unfinished jobs, other processes, large graphs, and what earlier releases left behind."""

import json

import numpy as np
import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import func, insert, select

from relatrix.engine.entities import NO_ENTITIES
from relatrix.schemas.entities import NewEntity
from relatrix.schemas.facts import WriteFacts
from relatrix.schemas.jobs import Discover, Evaluate, JobFilter
from relatrix.schemas.sources import TableDefinition
from relatrix.services import compaction, entities, erasure, facts, graphs, jobs, leftovers, loading, ownership, tasks
from relatrix.services.attempts import Attempt
from relatrix.services.context import Service
from relatrix.services.keys import Grant
from relatrix.services.redaction import DeletedEntities, redact_result
from relatrix.settings import Settings
from relatrix.store import names, revisions, searches, sources, tables
from relatrix.store.jobs import request as stored_request
from tests.support.calls import as_facts, ring

ADMIN = Grant("admin")


@pytest.fixture
def service(tmp_path, database_url):
    with Service.open(Settings(data_dir=tmp_path, database_url=database_url, text_model="none")) as opened:
        yield opened


def write(service, triples):
    facts.write(service, "g", WriteFacts(facts=as_facts(triples)))


def stored_names(service):
    with service.database.reading() as connection:
        return names.since(connection, loading.head(service, "g").id, 0)


def test_a_search_that_was_running_does_not_bring_an_entity_back(service):
    labels = ["Zelda Quixote", "Zelda Quixote", "Ann Lee", "Ann Lee", "Bob Roy", "Carl Fry", "Dora Hill", "Ed Gray"]
    people = [NewEntity(name=f"p-{number}", label=label) for number, label in enumerate(labels)]
    entities.write(service, "g", people)
    job = jobs.submit(service, jobs.Order("discover", Discover(kind="duplicates"), graph="g"))
    worker = Service(service.settings)
    attempt = Attempt(worker, ownership.claim(worker, job.id, "worker"))
    succeed = attempt.succeed

    def delete_then_succeed(result, publish):
        assert "Quixote" in json.dumps(result)
        entities.delete(service, "g", ["p-0", "p-1"])
        succeed(result, publish)

    attempt.succeed = delete_then_succeed
    tasks.perform(attempt)
    worker.database.close()
    result = jobs.describe(service, job.id, ADMIN).result
    with service.database.reading() as connection:
        left = json.dumps([result, searches.all_questions(connection, loading.head(service, "g").id)])
    assert [text in left for text in ("Quixote", "p-0", "p-1", "Ann Lee")] == [False, False, False, True]

    assert "p-0" in stored_names(service)  # it had to wait for the job
    erasure.erase_everywhere(service)
    assert "p-0" not in stored_names(service)


def test_a_waiting_evaluation_loses_the_entity_or_fails(service):
    write(service, ring())
    about_it, about_others = as_facts([("n0", "next", "n1")]), as_facts([("n2", "next", "n3")])
    requests = Evaluate(facts=about_it + about_others, candidates=["n0", "n3"]), Evaluate(facts=about_it)
    mixed, alone = (jobs.submit(service, jobs.Order("evaluate", request, graph="g")) for request in requests)
    entities.delete(service, "g", ["n0"])
    with service.database.reading() as connection:
        assert json.loads(stored_request(connection, mixed.id)) == {"facts": about_others, "candidates": ["n3"]}
        assert stored_request(connection, alone.id) is None
    assert jobs.describe(service, alone.id, ADMIN).error.code == "entity_deleted"


def test_an_imports_result_loses_the_entitys_changes_and_keeps_its_tables():
    def reading(*changed, strays):
        changes = {"changed": 2, "examples": [{"name": name, "column": "age", "after": 7} for name in changed]}
        table = {"key": "zelda", "columns": [{"name": "zelda"}], "changes": changes}
        return {"table": table, "tables": [table], "changes": changes, "strays": strays}

    before = reading("zelda", "ann", strays=[{"line": 2, "column": "age", "text": "off sick"}])
    assert redact_result(before, DeletedEntities({0: "zelda"}, NO_ENTITIES)) == reading("ann", strays=[])


def test_no_table_keeps_a_row_of_a_deleted_graph(service):
    write(service, ring())
    graph_id = loading.head(service, "g").id
    with service.database.writing() as connection:
        sources.put(connection, graph_id, 1, TableDefinition(type="t", columns=[]), np.array([0]))
        sources.put_block(connection, graph_id, 1, 0, sources.Supplied(links=np.array([[0, 2, 2]])))
    graphs.delete(service, "g")
    with service.database.reading() as connection:
        counts = {
            name: connection.scalar(select(func.count()).select_from(table))
            for name, table in tables.metadata.tables.items()
        }
    assert {name for name, count in counts.items() if count} == set()


def test_a_large_graphs_snapshot_and_other_processes_copies_go_too(service, monkeypatch):
    monkeypatch.setattr(revisions, "COMPACTED_AT", 20)
    write(service, [*ring(), ("zelda", "next", "n1")])
    compaction.compact(service, compaction.claim(service))
    replica = Service(service.settings)
    assert loading.snapshot(replica, loading.head(replica, "g")).file_revision

    entities.delete(service, "g", ["zelda"])
    assert service.files.listing("snapshots") == []
    write(service, [("zelda", "next", "n2")])
    seen = loading.snapshot(replica, loading.head(replica, "g"))
    assert seen.file_revision
    assert seen.ids["zelda"] == stored_names(service).index("zelda") == len(seen.names) - 1

    compaction.compact(service, compaction.claim(service))
    assert len(service.files.listing("snapshots")) == 1
    graphs.delete(service, "g")
    leftovers.drop_local_copies(replica)
    replica.database.close()
    assert (service.files.listing("snapshots"), service.cache.list_keys(), replica.cache.list_keys()) == ([], [], [])


def test_an_upgrade_keeps_a_graphs_own_jobs_and_blanks_those_of_deleted_graphs(tmp_path, database_url):
    def imported(revision, subject):
        preview = [{"subject": subject, "relation": "r", "object": subject}]
        return {"dry_run": False, "revision": revision, "preview": preview}

    search = {"kind": "duplicates", "items": [{"left": "secret"}]}
    # Each is its id, graph, kind, result, and when it ended.
    history = [
        ("kept: no graph was deleted before this one", "first", "discover", search, 1),
        ("of a graph that is gone", "gone", "discover", search, 2),
        ("kept: it will make its graph", "gone", "import", None, None),
        ("an import of other names", "hr", "import", imported(1, "secret"), 3),
        ("an earlier training", "hr", "train", {"model_version": 1}, 4),
        ("an earlier search", "hr", "discover", search, 5),
        ("kept: it may have made the graph", "hr", "import", imported(1, "ann"), 6),
        ("kept: the graph's one training", "hr", "train", {"model_version": 1}, 7),
        ("kept: it follows that", "hr", "evaluate", {}, 8),
        ("the same file, for an earlier graph", "shop", "import", imported(1, "ann"), 9),
        ("kept: it made the graph's last write", "shop", "import", imported(1, "ann"), 100),
    ]
    settings = Settings(data_dir=tmp_path, database_url=database_url)
    old = Service(settings)
    with old.database.writing() as connection:
        config = Config()
        config.set_main_option("script_location", "relatrix_migrations:.")
        config.attributes["connection"] = connection
        command.upgrade(config, "0007")
        for number, name, revision, versions in ((1, "first", 1, 0), (5, "hr", 2, 1), (7, "shop", 1, 0)):
            row = {"id": number, "name": name, "revision": revision, "last_version": versions, "written_at": 99}
            connection.execute(insert(tables.graphs).values(name_count=1, **row))
            connection.execute(insert(tables.names).values(graph_id=number, id=0, name="ann"))
        for job_id, graph, kind, result, ended in history:
            row = {"id": job_id, "graph": graph, "kind": kind, "result": result, "finished_at": ended}
            row |= {"status": "succeeded" if ended else "queued", "fingerprint": "", "progress": {}, "created_at": 0}
            connection.execute(insert(tables.jobs).values(row))
    old.database.close()

    with Service.open(settings) as service:
        listed = {job.id: job.result for job in jobs.page(service, JobFilter(), ADMIN).items}
        with service.database.reading() as connection:
            others = connection.execute(
                select(*tables.jobs.c["graph", "result"]).where(tables.jobs.c.id.not_in(listed))
            )
            assert set(others) == {(None, None)}
    assert listed.keys() == {job[0] for job in history if job[0].startswith("kept")}
    assert listed["kept: it may have made the graph"]["preview"] == []
    assert listed["kept: it made the graph's last write"] == imported(1, "ann")
