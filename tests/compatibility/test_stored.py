"""What users stored with a release must open in every later one.

``formatN.tar.xz`` is a backup made by the release that brought format N, and ``formatN.json`` has what that release
answered. ``formatN.GRAPH.jsonl`` is its export of one whole graph. None is ever made again. The key in a backup opens
nothing but that backup.
"""

import io
import json
from contextlib import contextmanager
from pathlib import Path

import pytest

from relatrix.engine import model_file
from relatrix.schemas.files import ImportOptions
from relatrix.services import loading
from relatrix.services.context import Service
from relatrix.services.transfer import import_file
from relatrix.settings import Settings
from relatrix.store.backup import unpack
from tests.api.test_dumps import WHOLE, everything, load
from tests.support.calls import ROOT, ask, finished, ok, post_facts, run_job
from tests.support.processes import Server

BACKUPS = sorted(Path(__file__).parent.glob("format*.tar.xz"))
NEW_WARNINGS = {"weak_prediction", "no_better_than_baseline", "too_few_facts"}
EXPORTS = sorted(Path(__file__).parent.glob("format*.jsonl"))


def assert_alike(now, then):
    """Fields and new kinds of warning may have been added since, and other processors round differently."""
    if isinstance(then, dict):
        if "warnings" in then:
            new_codes = NEW_WARNINGS - {warning["code"] for warning in then["warnings"]}
            now = now | {"warnings": [warning for warning in now["warnings"] if warning["code"] not in new_codes]}
        for name, value in then.items():
            assert_alike(now[name], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_alike(*pair)
    else:
        assert now == (pytest.approx(then, abs=2e-3) if isinstance(then, float) else then)


def what_must_stay(call):
    """Two bare names are compared by a search that is made afresh. Its verdict stays, but its figure may improve."""
    if call["path"].endswith("/equal"):
        for pair, result in zip(call["body"]["pairs"], call["reply"]["results"], strict=True):
            if not pair["left"]["path"] and not pair["right"]["path"]:
                del result["probability"]
    return call["reply"]


@contextmanager
def opened(backup, tmp_path):
    """A client of a service that runs on the backup, and what was recorded with it."""
    recorded = json.loads(backup.with_name(backup.name.replace("tar.xz", "json")).read_text(encoding="utf-8"))
    unpack(backup, tmp_path / "data")
    with Server(tmp_path / "data") as server:
        server.http.headers["Authorization"] = f"Bearer {recorded['key']}"
        yield server.http, recorded


def assert_export_opens_whole(http, export):
    """It gives the graph that the backup has, and that graph is exported with every line again."""
    graph = export.name.split(".")[1]
    ok(load(http, f"{graph}-copy", export.read_bytes()))
    assert everything(http, f"{graph}-copy") == everything(http, graph)
    again = http.get(f"/v1/graphs/{graph}-copy/export", params=WHOLE).content
    lines_now, lines_then = (sorted(text.splitlines()) for text in (again, export.read_bytes()))
    assert_alike(list(map(json.loads, lines_now)), list(map(json.loads, lines_then)))


def assert_clients_keep_their_table_and_their_batch(http, graph):
    path, table = f"/v1/graphs/{graph}", Path(__file__).with_name("clients.csv").read_text(encoding="utf-8")
    changes = ok(load(http, graph, table, filename="clients.csv"))["changes"]
    assert [changes[count] for count in ("added", "changed", "removed", "cleared")] == [0, 0, 0, 0]
    (batch,) = {merge["batch"] for merge in ok(http.get(f"{path}/merges"))["items"]}
    assert ok(http.delete(f"{path}/merges", params={"batch": batch}))["undone"] == 2
    exported = http.get(f"{path}/export", params={"layout": "table", "type": "clients", "as_imported": True})
    edited = table.replace("$80.00", "$95.00").replace("Leeds", "Hull")
    assert exported.text.splitlines() == edited.splitlines()


def test_every_format_is_among_them():
    assert [path.name for path in BACKUPS] == [f"format{number}.tar.xz" for number in range(1, model_file.FORMAT + 1)]
    assert f"format{model_file.FORMAT}.clients.jsonl" in [path.name for path in EXPORTS]


@pytest.mark.parametrize("backup", BACKUPS, ids=lambda path: path.name)
def test_it_answers_as_it_did_runs_its_queued_job_and_can_be_extended(tmp_path, backup):
    with opened(backup, tmp_path) as (http, recorded):
        for call in recorded["calls"]:
            reply = http.request("POST" if call["body"] else "GET", call["path"], json=call["body"])
            assert_alike(ok(reply), what_must_stay(call))
        for export in EXPORTS:
            if export.name.startswith(backup.name.removesuffix("tar.xz")):
                assert_export_opens_whole(http, export)
        if backup not in BACKUPS[:2]:  # graphs have remembered their tables since format 3
            for graph in ("clients", "clients-copy"):
                assert_clients_keep_their_table_and_their_batch(http, graph)
        assert finished(http, {"id": recorded["queued_job"]})["status"] == "succeeded"
        for graph in ("family", "ring"):
            post_facts(http, graph, [("newcomer", "knows", "stranger")])
            assert run_job(http, f"/v1/graphs/{graph}/extend", {"mode": "finetune"})["result"]["new_entities"] == 2
            ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": [{"name": "stranger", "label": "Someone"}]}))
            assert ask(http, graph, subject="newcomer", relation="knows")["answers"][0]["label"] == "Someone"


def test_a_table_of_format_2_is_overwritten_but_cleared_or_removed_only_under_a_mode(tmp_path):
    header, first, second, *others = (ROOT / "docs" / "shop.csv").read_text(encoding="utf-8").splitlines()
    later = "\n".join([header, first.replace("kitchen,6", ",7"), *others]).encode()
    assert second.startswith("P2,")
    unpack(BACKUPS[1], tmp_path / "data")
    with Service.open(Settings(data_dir=tmp_path / "data")) as service:

        def imported(**options):
            reply = import_file(service, "shop", io.BytesIO(later), ImportOptions(filename="shop.csv", **options))
            snapshot = loading.snapshot(service, loading.head(service, "shop"))
            rows = {snapshot.names[number]: values for number, (*_, values) in snapshot.entities.described()}
            counts = reply.changes.model_dump(exclude={"examples"})
            return {name: count for name, count in counts.items() if count}, rows

        counts, rows = imported()
        assert counts == {"changed": 1, "absent": 1}
        assert (rows["P1"]["aisle"], rows["P1"]["price"], "P2" in rows) == ("kitchen", 7, True)
        counts, rows = imported(mode="replace")
        assert counts == {"changed": 1, "cleared": 1, "removed": 1}
        assert ("aisle" in rows["P1"], "P2" in rows) == (False, False)
