import csv
import io
import random

import openpyxl
import pytest

from tests.support.calls import finished, ok, post_facts, problem, run_job
from tests.support.processes import Server, Worker, wait_for

PEOPLE = "id,name,age,zip,boss\n1,Ann,31,01067,\n2,Bo,45,10115,1\n3,Cy,NA,01067,1\n"
AWKWARD = [
    {"name": "=a", "label": "'=b", "type": "T;U", "attributes": {"name": "NA", "code": "12", "zip": 7, "a:int": "x"}},
    {"name": "007", "attributes": {"note": '=1+1\n"q",\t_x0041_\x01!', "ok": True, "size": 1.234, "day": "2024-02-01"}},
    {"name": "# c", "type": "T;U", "attributes": {"code": "13", "size": -2.5, "=sum": "@x", "ok": False, "mark": "-"}},
    {"name": "Total", "attributes": {"day": "2024-02-01 10:00Z", "source": "a", "target": "b"}},
]


def upload(http, graph, content, filename="people.csv", **options):
    return http.post(f"/v1/graphs/{graph}/imports", params={"filename": filename, **options}, content=content)


def export(http, graph, **options):
    return http.get(f"/v1/graphs/{graph}/export", params={"layout": "table", **options})


def entity(http, graph, name):
    return ok(http.get(f"/v1/graphs/{graph}/entity", params={"name": name}))


def test_a_table_is_stored_once(http, graph):
    assert ok(upload(http, graph, PEOPLE, dry_run=True))["entities"] == 3
    problem(http.get(f"/v1/graphs/{graph}"), 404, "unknown_graph")
    reply = ok(upload(http, graph, PEOPLE, links="boss"))
    assert (reply["layout"], reply["entities"], reply["added"]) == ("table", 3, 2)
    assert [reply["table"][part] for part in ("key", "label", "type")] == ["id", "name", "people"]
    bo = entity(http, graph, "2")
    assert (bo["label"], bo["type"], bo["attributes"], bo["facts"]) == ("Bo", "people", {"age": 45, "zip": "10115"}, 1)
    again = ok(upload(http, graph, PEOPLE, links="boss"))
    assert (again["revision"], again["added"], again["warnings"]) == (reply["revision"], 0, [])

    assert problem(upload(http, graph, PEOPLE + "4,Di,1,2,\n4,Di,2,2,\n"), 422, "bad_row")["line"] == 6
    assert problem(upload(http, graph, "id,age\n4,old\n", on_error="fail"), 422, "bad_row")["line"] == 2
    assert ok(http.get(f"/v1/graphs/{graph}"))["revision"] == reply["revision"]
    collision = problem(upload(http, graph, "id,total\n1,9.5\n", "orders.csv"), 422, "key_collision")
    assert "prefix=orders/" in collision["detail"]


@pytest.mark.parametrize("ending", ["csv", "tsv", "jsonl", "xlsx", "parquet"])
def test_an_export_imports_as_the_same_entities(sqlite_server, graph, ending):
    http, copy = sqlite_server.http, f"{graph}-copy"
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": AWKWARD}))
    post_facts(http, graph, [("007", "boss", "=a")])
    assert ok(upload(http, copy, export(http, graph, format=ending).content, f"all.{ending}"))["entities"] == 4
    for one in AWKWARD:
        assert entity(http, copy, one["name"]) == entity(http, graph, one["name"])
    kinds, copied = (
        {one["name"]: one["kind"] for one in ok(http.get(f"/v1/graphs/{g}/attributes"))["items"]} for g in (graph, copy)
    )
    assert kinds == copied


def test_text_stays_text_in_a_spreadsheet(sqlite_server, graph):
    http = sqlite_server.http
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": AWKWARD}))
    sheet = openpyxl.load_workbook(io.BytesIO(export(http, graph, format="xlsx").content)).active
    assert (sheet["A2"].value, {cell.data_type for row in sheet for cell in row}) == ("=a", {"s", "n", "b", "d"})
    rows = list(csv.reader(io.StringIO(export(http, graph, type="T;U").text)))
    assert [row[0] for row in rows] == ["name", "'=a", "# c"]
    assert [cell for row in rows for cell in row if cell.startswith(("=", "-", "@"))] == ["-2.5"]
    assert problem(export(http, graph, type="T"), 404, "unknown_name")["suggestions"] == ["T;U"]
    problem(export(http, graph, format="nt"), 422, "invalid_request")
    problem(export(http, graph, layout="edges", format="xlsx"), 422, "invalid_request")


@pytest.mark.parametrize(("ending", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_formulas_are_guarded_and_come_back_bare(sqlite_server, graph, ending, delimiter):
    http, texts = sqlite_server.http, ["=1+1", "＝4", "'=2"]
    entities = [{"name": f"e{row}", "attributes": {"note": text}} for row, text in enumerate(texts)]
    ok(http.post(f"/v1/graphs/{graph}/entities", json={"entities": entities}))
    exported = export(http, graph, format=ending)
    rows = csv.reader(io.StringIO(exported.text), delimiter=delimiter)
    assert [row[-1] for row in rows][1:] == [f"'{text}" for text in texts]
    ok(upload(http, f"{graph}-copy", exported.content, f"all.{ending}"))
    assert [entity(http, f"{graph}-copy", one["name"])["attributes"]["note"] for one in entities] == texts


def test_a_filled_export(sqlite_server, graph):
    http, draw = sqlite_server.http, random.Random(0)
    rows = [f"{'small' if size < 50 else 'large'},{size},{2 * size}" for size in draw.choices(range(100), k=200)]
    ok(upload(http, graph, "\n".join(["class,size,mass", ",10,20", "large,80,", *rows]), layout="table"))
    problem(export(http, graph, fill=True), 409, "no_model")
    run_job(http, f"/v1/graphs/{graph}/train")
    sheet = openpyxl.load_workbook(io.BytesIO(export(http, graph, format="xlsx", fill=True).content)).active
    assert (sheet["D2"].value, sheet["F3"].value) == ("small", pytest.approx(160, abs=10))
    marked = {
        cell.coordinate: cell.comment.text for row in sheet for cell in row if cell.comment or cell.fill.fill_type
    }
    assert marked.keys() == {"D2", "F3"}
    assert "Probability 0." in marked["D2"]
    assert "80% interval" in marked["F3"]
    sure = export(http, graph, fill=True, confidence=True)
    first, second, third, *_ = csv.DictReader(io.StringIO(sure.text))
    assert float(first["class:probability"]) > 0.8
    assert float(second["mass:low"]) <= float(second["mass"]) <= float(second["mass:high"])
    assert not third["class:probability"]
    assert len(ok(upload(http, f"{graph}-copy", sure.content))["ignored_columns"]) == 5


def test_an_import_as_a_job(http, graph):
    failed = finished(http, ok(upload(http, graph, PEOPLE + "3,Di,1,2,\n", background=True), 202))
    assert (failed["status"], failed["error"]["code"], failed["error"]["line"]) == ("failed", "bad_row", 5)
    problem(http.get(f"/v1/graphs/{graph}"), 404, "unknown_graph")
    expected = ok(upload(http, f"{graph}-now", PEOPLE, links="boss"))
    job = finished(http, ok(upload(http, graph, PEOPLE, links="boss", background=True), 202))
    assert (job["kind"], job["status"], job["progress"]["fraction"]) == ("import", "succeeded", 1)
    assert {name: job["result"][name] for name in expected} == expected
    assert entity(http, graph, "2")["label"] == "Bo"
    dry = finished(http, ok(upload(http, graph, "a,b,c\n", background=True, dry_run=True), 202))
    assert (dry["result"]["added"], ok(http.get(f"/v1/graphs/{graph}"))["facts"]) == (1, 2)


def test_an_upload_waits_in_the_store_for_any_worker(tmp_path):
    uploads = tmp_path / "data" / "store" / "uploads"
    with Server(tmp_path / "data", "--no-worker") as server:
        http, path = server.http, "/v1/graphs/kept/imports?background=true"
        job, same = (ok(http.post(path, content=PEOPLE, headers={"Idempotency-Key": "k"}), 202) for _ in range(2))
        cancelled = ok(upload(http, "cancelled", PEOPLE, background=True), 202)
        ok(http.post(f"/v1/jobs/{cancelled['id']}/cancel"))
        assert (job["id"], len(list(uploads.iterdir()))) == (same["id"], 2)
        with Worker(tmp_path / "data"):
            assert finished(http, job)["result"]["entities"] == 3
            wait_for(lambda: not list(uploads.iterdir()))
        assert [one["name"] for one in ok(http.get("/v1/graphs"))["items"]] == ["kept"]
