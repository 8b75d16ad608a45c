import csv
import io
import json
from contextlib import closing

import httpx
import openpyxl
import pytest
from sqlalchemy import text

from relatrix.client import Client, JobFailed
from relatrix.settings import Settings
from relatrix.store.database import Database
from tests.api.test_duplicates import SHOPS
from tests.api.test_keys import bearer
from tests.support.calls import finished, ok, problem
from tests.support.processes import Server, Worker, wait_for

ROWS = [(row, 17 * row % 89 + 10, 7 * row % 31) for row in range(1, 41)]
WHOLE = "id;net;tax;total\r\n" + "".join(f"{row};{net};{tax};{net + tax}\r\n" for row, net, tax in ROWS)
ORDERS = WHOLE.replace("3;61;21;82", "3;61;21;")
LISTED = "name,street\n" + "".join(f"{name},{street}\n" for name, street, _ in SHOPS)


def send(http, job="fill", content=ORDERS, headers=None, **params):
    return http.post(f"/v1/files/{job}", files={"file": ("Aufträge.csv", content)}, params=params, headers=headers)


def stored(folder):
    return [path.name for path in folder.iterdir()] if folder.is_dir() else []


def let_a_day_pass(settings):
    with closing(Database(settings.database)) as database, database.writing() as connection:
        connection.execute(text("UPDATE jobs SET finished_at = finished_at - 86400"))


def test_a_file_is_filled_and_its_result_deleted(http):
    graphs = ok(http.get("/v1/graphs"))
    job = finished(http, ok(send(http), 202))
    assert (job["kind"], job["graph"], job["status"], job["result"]["filled"]) == ("fill", None, "succeeded", 1)
    path = f"/v1/jobs/{job['id']}/file"
    copy = http.get(path)
    assert (copy.text, copy.headers["content-type"]) == (WHOLE, "text/csv")
    assert "filename*=UTF-8''Auftr%C3%A4ge-filled.csv" in copy.headers["content-disposition"]
    (change,) = csv.DictReader(io.StringIO(http.get(path, params={"part": "changes"}).text))
    assert (change["key"], change["column"], change["new"]) == ("3", "total", "82")
    problem(http.get(path, params={"part": "merged"}), 422, "invalid_request")
    assert ok(http.get("/v1/graphs")) == graphs

    assert [http.delete(path).status_code for _ in range(2)] == [204, 204]
    problem(http.get(path), 404, "no_file")
    assert ok(http.get(f"/v1/jobs/{job['id']}"))["result"].keys() == {"filled", "files", "seconds", "resumed"}


def test_a_raw_body_and_another_format(sqlite_server):
    http = sqlite_server.http
    job = finished(http, ok(http.post("/v1/files/fill?format=xlsx&only=total&only=net", content=ORDERS), 202))
    sheet = openpyxl.load_workbook(io.BytesIO(http.get(f"/v1/jobs/{job['id']}/file").content)).active
    assert (sheet["D4"].value, "net + tax" in sheet["D4"].comment.text) == (82, True)


def test_bad_requests_are_refused_at_once(sqlite_server):
    http = sqlite_server.http
    problem(send(http, "polish"), 404, "unknown_route")
    for options in ({"min_probability": 2}, {"many": True}, {"dates": "late"}, {"format": "pdf"}):
        assert next(iter(options)) in problem(send(http, **options), 422, "invalid_request")["detail"]
    assert "'left', 'right'" in problem(send(http, "match"), 422, "invalid_request")["detail"]
    twice = http.post("/v1/files/fill?seed=1", files={"file": ORDERS.encode()}, data={"seed": "2"})
    assert "twice" in problem(twice, 422, "invalid_request")["detail"]


def test_the_client(sqlite_server, tmp_path):
    (listed := tmp_path / "shops.csv").write_text(LISTED + LISTED.splitlines()[3])
    with Client(sqlite_server.url, key="") as client:
        job = client.dedupe(listed, kinds={"street": "text"})
        client.download(job, merged := io.BytesIO(), part="merged")
        assert (job.result["things"], len(merged.getvalue().splitlines())) == (len(SHOPS), 1 + len(SHOPS))
        client.delete_file(job)
        assert client.job(job).result["files"] == {}

        client.download(client.match(listed, io.BytesIO(LISTED.encode()), many=True), tmp_path / "matches.csv")
        matches = list(csv.DictReader(io.StringIO((tmp_path / "matches.csv").read_text())))
        assert len(matches) > len(SHOPS) / 2
        assert all(row["left_name"] == row["right_name"] for row in matches)

        with pytest.raises(JobFailed, match="no column 'nme'") as failure:
            client.fill(listed, only=["nme"])
        problem(sqlite_server.http.get(f"/v1/jobs/{failure.value.job.id}/file"), 409, "job_not_succeeded")
        client.delete_file(failure.value.job)
        assert "street" not in client.job(failure.value.job).error.model_dump_json()


def test_only_its_sender_or_an_admin_sees_a_job_and_nothing_outlasts_its_time(tmp_path, database_url):
    data, settings = tmp_path / "data", {"database_url": database_url, "api_key": "operator"}
    uploads, results = data / "store" / "uploads", data / "store" / "results"
    with Server(data, "--no-worker", **settings) as server:
        admin = server.http

        def caller(**key):
            secret = ok(admin.post("/v1/keys", json=key), 201)["key"]
            return httpx.Client(base_url=server.url, headers=bearer(secret), timeout=120)

        sender = caller(scope="write", graphs=["ours"])
        others = [caller(scope="write"), caller(scope="admin", graphs=["ours"])]
        once = {"Idempotency-Key": "k"}
        job, same = (ok(send(sender, headers=once), 202) for _ in range(2))
        problem(send(sender, content=WHOLE, headers=once), 422, "idempotency_key_reused")
        theirs = ok(send(others[0], headers=once), 202)
        assert (job["id"], len(stored(uploads))) == (same["id"], 2)
        assert others[0].delete(f"/v1/jobs/{theirs['id']}/file").status_code == 204
        assert (finished(others[0], theirs)["status"], len(stored(uploads))) == ("cancelled", 1)

        path = f"/v1/jobs/{job['id']}"
        problem(sender.get(f"{path}/file"), 409, "job_not_succeeded")
        with Worker(data, **settings):
            assert finished(sender, job)["status"] == "succeeded"
            assert [one.get(f"{path}/file").text for one in (sender, admin)] == [WHOLE, WHOLE]
            for other in others:
                for method, route in (("GET", ""), ("GET", "/file"), ("DELETE", "/file"), ("POST", "/cancel")):
                    problem(other.request(method, path + route), 404, "unknown_job")
            listed = [[one["id"] for one in ok(http.get("/v1/jobs"))["items"]] for http in (sender, *others, admin)]
            assert listed == [[job["id"]], [theirs["id"]], [], [theirs["id"], job["id"]]]
            wait_for(lambda: not stored(uploads))
            assert len(stored(results)) == 2

            let_a_day_pass(Settings(data_dir=data, database_url=database_url))
            problem(sender.get(f"{path}/file"), 404, "no_file")
            wait_for(lambda: not stored(results))
        assert "summary" not in ok(sender.get(path))["result"]


def review_of(http, content, name="Aufträge.csv"):
    job = finished(http, ok(http.post("/v1/files/fill?review=true", files={"file": (name, content)}), 202))
    return ok(http.get(f"/v1/jobs/{job['id']}/file", params={"part": "review"}))


def apply(http, content, review, name="Aufträge.csv"):
    files = {"file": (name, content), "review": json.dumps(review)}
    return finished(http, ok(http.post("/v1/files/apply", files=files), 202))


def test_only_the_changes_left_in_a_review_are_applied(sqlite_server):
    http = sqlite_server.http
    two_blanks = ORDERS.replace("4;78;28;106", "4;78;28;")
    review = review_of(http, two_blanks)
    (table,) = review["tables"]
    assert (table["headings"], table["rows"][2]) == (
        ["id", "net", "tax", "total"],
        {"row": 2, "line": 4, "cells": ["3", "61", "21", None]},
    )
    assert [change["new"] for change in review["changes"]] == ["82", "106"]

    accepted = review | {"changes": review["changes"][1:]}
    job = apply(http, two_blanks, accepted)
    assert http.get(f"/v1/jobs/{job['id']}/file").text == ORDERS
    assert "is not the file" in apply(http, ORDERS, accepted)["error"]["detail"]
    elsewhere = review | {"changes": [review["changes"][0] | {"row": 5}]}
    assert "does not fit" in apply(http, two_blanks, elsewhere)["error"]["detail"]
