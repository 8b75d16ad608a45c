"""What only a large graph gets, with the thresholds lowered: snapshot files, indexes, and versions that borrow."""

import uuid
from contextlib import contextmanager

import numpy as np
import pytest
from fastapi.testclient import TestClient

from benchmarks.scale.planted import Planted
from relatrix.api.app import create_app
from relatrix.engine import mapped_snapshot, model_file, versions
from relatrix.services import compaction, loading, ownership, tasks, upkeep
from relatrix.services.attempts import Attempt
from relatrix.services.context import Service
from relatrix.settings import Settings
from relatrix.store import backup, facts, revisions
from relatrix_models.data.graph import Graph
from relatrix_models.links import Ranker, indexing
from relatrix_models.links.context import ScoringContext
from relatrix_models.links.discovery import missing_facts
from relatrix_models.model import Model
from tests.support.calls import as_facts, ask, names, ok, post_facts, problem

WORLD = Planted(30_000, communities=10)
FACTS = WORLD.named(WORLD.splits[0])
QUESTIONS = [{"subject": s, "relation": r} for s, r, _ in FACTS[:20]]
QUESTIONS += [{"object": o, "relation": r} for _, r, o in FACTS[20:40]]


@contextmanager
def running(folder):
    with Service.open(Settings(data_dir=folder, text_model="none")) as service:
        yield service, TestClient(create_app(service), base_url="http://127.0.0.1")


def run(service, http, route, **body):
    job = ok(http.post(f"/v1/graphs/g/{route}", json=body), 202)
    tasks.perform(Attempt(service, ownership.claim(service, job["id"], "worker")))
    return ok(http.get(f"/v1/jobs/{job['id']}"))["result"]


def answers(http, version):
    return [ask(http, "g", **one, known="exclude", model_version=version)["answers"] for one in QUESTIONS]


def exported(http, version):
    tensors, metadata = model_file.decode(http.get(f"/v1/graphs/g/models/{version}/export").content)
    return Model.from_tensors(tensors).ranker, metadata


def exact(ranker, metadata, question):
    anchor = metadata["entities"].index(question.get("subject") or question["object"])
    link = 2 * metadata["relations"].index(question["relation"]) + ("object" in question)
    scores = ranker.scores(np.array([anchor]), np.array([link]))[0]
    scores[ranker.graph.answers.to(anchor, link)] = -np.inf
    return dict(zip(metadata["entities"], scores.tolist(), strict=True))


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(revisions, "COMPACTED_AT", 20_000)
        patch.setattr("relatrix_models.embedding.blocks.run.CORES", 1)  # beside other tests, two threads mostly wait
        patch.setattr(indexing, "FEWEST_ENTITIES", 1000)
        patch.setattr(versions, "_FEWEST_FACT_BYTES", 1000)
        patch.setattr(model_file, "_MAPPED_FILE", 1 << 18)
        patch.setattr(model_file, "_MAPPED_TENSOR", 1 << 12)
        with running(folder / "data") as (service, http):
            post_facts(http, "g", FACTS)
            run(service, http, "train", epochs=4, blocks=8)
            backup.create(service.settings, folder / "backup.tar")
        yield folder / "backup.tar"


@pytest.fixture
def large(archive, tmp_path):
    backup.unpack(archive, tmp_path / "data")
    with running(tmp_path / "data") as (service, http):
        compaction.compact(service, compaction.claim(service))
        yield service, http


def test_the_index_finds_the_leaders_and_filters_and_lists_stay_exact(large):
    http, found = large[1], []
    ranker, metadata = exported(http, 1)
    assert (
        len(ranker.scores_by_index(0, int(ranker.context.ivf_index.row_of_link.argmax())).entities)
        < ranker.graph.entities * 0.7
    )
    for question in QUESTIONS:
        scores, asked = exact(ranker, metadata, question), question | {"known": "exclude"}
        best, long = sorted(scores, key=scores.get, reverse=True), ask(http, "g", **asked, limit=1000)["answers"]
        assert (len(long), long[:10]) == (1000, ask(http, "g", **asked)["answers"])
        found += [answer["name"] in best[:10] for answer in long[:10]]
        unlikely = best[-500:-100:80]
        reply = ok(http.post("/v1/graphs/g/query", json={"queries": [asked | {"candidates": unlikely}]}))["results"][0]
        assert names(reply) == unlikely
    assert np.mean(found) >= 0.97


def test_an_extension_stores_its_changes_and_outlives_its_parent_a_restart_and_a_backup(large, tmp_path):
    service, http = large
    subject, relation, end = FACTS[0]
    before = answers(http, 1)
    for turn in range(2):
        post_facts(http, "g", [(f"new{turn}", *fact[1:]) for fact in FACTS if fact[0] == subject])
        ok(http.post("/v1/graphs/g/facts/delete", json={"facts": as_facts([FACTS[100 + turn]])}))
        result = run(service, http, "extend")
        assert (result["new_entities"], result["deleted_facts"]) == (1, 1)
    sizes = [version["bytes"] for version in ok(http.get("/v1/graphs/g/models"))["items"]]
    assert max(sizes[1:]) < sizes[0] / 10
    assert answers(http, 1) == before
    assert end in names(ask(http, "g", subject="new0", relation=relation))
    assert ask(http, "g", subject="new1", relation=relation, known="exclude")["answers"]

    ranker, metadata = exported(http, 3)
    assert len(ranker.graph.added) > len(ranker.graph.removed) == 2
    context = ranker.context
    rebuilt = Ranker(
        ScoringContext(Graph(**context.graph.parts), context.embedding, context.path_rules, context.constant_rules),
        ranker.reranker,
    )
    for question in [*QUESTIONS, {"subject": "new1", "relation": relation}]:
        ours, theirs = (exact(one, metadata, question) for one in (ranker, rebuilt))
        for answer in ask(http, "g", **question, known="exclude")["answers"]:
            assert answer["score"] == pytest.approx(ours[answer["name"]], abs=1e-3)
            assert answer["score"] == pytest.approx(theirs[answer["name"]], abs=0.1)

    latest = answers(http, 3)
    for version in (1, 2):
        assert http.delete(f"/v1/graphs/g/models/{version}").is_success
    upkeep.sweep_files(service)
    assert len(service.files.listing("models")) == 3  # the weights, the facts, and what version 3 changes
    backup.create(service.settings, tmp_path / "again.tar")
    backup.unpack(tmp_path / "again.tar", tmp_path / "restored")
    for folder in ("data", "restored"):
        with running(tmp_path / folder) as (_, later):
            assert answers(later, 3) == latest


def test_every_other_question_works_on_an_indexed_and_amended_model(large, monkeypatch):
    monkeypatch.setattr(missing_facts, "_MOST_QUESTIONS", 40)
    service, http = large
    post_facts(http, "g", [("new", *FACTS[0][1:])])
    run(service, http, "extend")
    post_facts(http, "g", [("newer", *FACTS[1][1:]), (FACTS[2][0], "unheard_of", FACTS[2][2])])
    tested = as_facts(WORLD.named(WORLD.splits[1][:50]))
    for is_finetuned in (False, True):
        if is_finetuned:
            run(service, http, "extend", mode="finetune")
        for route in ("check", "explain"):
            results = ok(http.post(f"/v1/graphs/g/{route}", json={"facts": tested}))["results"]
            assert np.mean([one.get("probability", 0) for one in results]) > 0.5
        path = {"subject": FACTS[0][0], "path": [FACTS[0][1], "^" + FACTS[0][1]]}
        assert "new" in names(
            ok(http.post("/v1/graphs/g/query", json={"queries": [path | {"limit": 1000}]}))["results"][0]
        )
        assert ok(http.get("/v1/graphs/g/similar", params={"name": "new"}))
        report = run(service, http, "evaluate", facts=tested)
        assert report["mrr"] > report["baseline"]["mrr"]
        assert run(service, http, "discover", kind="missing", relation=FACTS[0][1], limit=5)["items"]


def test_a_damaged_snapshot_is_made_again_and_a_damaged_part_is_named(large, tmp_path):
    service, http = large
    before = answers(http, 1)
    (snapshot,) = (tmp_path / "data/store/snapshots").iterdir()
    snapshot.unlink()
    snapshot.write_bytes(b"damaged")
    with running(tmp_path / "data") as (_, later):
        assert answers(later, 1) == before
    compaction.sweep(service)
    compaction.compact(service, compaction.claim(service))
    assert len(service.files.listing("snapshots")) == 1

    (part,) = (tmp_path / "data/store/models").glob("*.0.safetensors")
    part.unlink()
    with running(tmp_path / "data") as (_, later):
        assert (
            part.name in problem(later.get("/v1/graphs/g/query", params=QUESTIONS[0]), 503, "model_damaged")["detail"]
        )


def test_no_burst_of_writes_makes_every_later_one_read_the_whole_graph(archive, tmp_path, monkeypatch):
    backup.unpack(archive, tmp_path / "data")
    reads, everything, to_file = [], facts.everything, mapped_snapshot.to_file
    with running(tmp_path / "data") as (service, http):

        def write(count):
            for _ in range(count):
                post_facts(http, "g", [(name := f"new{uuid.uuid4().hex}", *FACTS[0][1:])])
                assert names(ask(http, "g", subject=name, relation=FACTS[0][1])) == [FACTS[0][2]]

        monkeypatch.setattr(mapped_snapshot, "to_file", lambda snapshot: write(70) or to_file(snapshot))
        compaction.compact(service, compaction.claim(service))
        monkeypatch.setattr(facts, "everything", lambda *given: reads.append(1) or everything(*given))
        write(3)
        assert isinstance(loading.snapshot(service, loading.head(service, "g")), mapped_snapshot.MappedSnapshot)
        with service.database.writing() as connection:
            revisions.advance(connection, loading.locked(connection, "g"), None)  # as an import too large to log does
        write(3)
        assert len(reads) == 1


def test_an_extension_forgets_the_last_higher_order_fact(large):
    service, http = large
    post_facts(http, "g", definition := [("P1", "inverse_of", "P2")])
    assert run(service, http, "extend")["added_facts"] == 1
    ok(http.post("/v1/graphs/g/facts/delete", json={"facts": as_facts(definition)}))
    assert run(service, http, "extend")["deleted_facts"] == 1


def test_a_question_whose_retrieved_answers_are_all_stored_as_false_still_gets_a_full_list(large):
    http, question = large[1], QUESTIONS[0] | {"known": "exclude", "limit": 1000}
    for _ in range(2):
        given = names(ask(http, "g", **question))
        assert len(given) == 1000
        post_facts(http, "g", [(question["subject"], question["relation"], name) for name in given], holds=False)
