import copy
import json
import socket

import pytest

from relatrix.client import Client, JobFailed, RelatrixError, Unreachable, _jobs
from relatrix.schemas import limits


def reply(status, body, length=None):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"HTTP/1.0 %d X\r\nContent-Length: %d\r\n\r\n%b" % (status, length or len(body), body)


def problem(status, code):
    return {"title": "", "status": status, "code": code, "detail": "It went wrong."}


def job(status, error=None):
    unset = dict.fromkeys(["graph", "comparator", "result", "started_at", "finished_at"])
    known = {"id": "j1", "kind": "train", "progress": {}, "attempts": 1, "created_at": "2026-01-01T00:00:00Z"}
    return reply(200, {**unset, **known, "status": status, "error": error})


def test_an_unreachable_service():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with Client(f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}") as client:
            assert not client.ready()
            with pytest.raises(Unreachable, match="relatrix serve") as raised:
                list(client.graphs())
    assert (raised.value.code, raised.value.status) == ("unreachable", None)
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("url", ["localhost:8000", "ftp://127.0.0.1", "http://", "http://[::1"])
def test_what_is_no_url_is_refused(url):
    with pytest.raises(RelatrixError, match="invalid_url"):
        Client(url)


@pytest.mark.parametrize("name", ["", "..", "a/facts", "a?b", "a\n"])
def test_a_name_cannot_reach_another_route(api, name):
    for use in (api.graph, api.comparator, api.job, api.revoke_key):
        with pytest.raises(RelatrixError, match="cannot name"):
            use(name)


@pytest.mark.parametrize(
    ("status", "code"), [(200, "unexpected_reply"), (404, "unexpected_reply"), (502, "unreachable")]
)
def test_a_reply_from_something_else(scripted, status, code):
    with pytest.raises(RelatrixError) as raised:
        scripted(reply(status, b"<html>")).graph("g").summary()
    assert (raised.value.code, raised.value.status) == (code, status)


def test_a_broken_download_leaves_the_old_file(scripted, tmp_path):
    file = tmp_path / "facts.csv"
    file.write_text("old")
    with pytest.raises(Unreachable):
        scripted(reply(200, b"a,r,b\n", length=999)).graph("g").export(file)
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(file, "old")]


def test_a_split_write_that_stops_says_how_far_it_came(scripted, monkeypatch):
    monkeypatch.setattr(limits, "WRITE_FACTS", 2)
    client = scripted(reply(200, {"added": 2, "existing": 0, "revision": 1}), reply(507, problem(507, "disk_full")))
    with pytest.raises(RelatrixError, match="The first 2 facts went through") as raised:
        client.graph("g").add_facts((number, "r", "x") for number in range(3))
    assert raised.value.code == "disk_full"


def test_waiting_outlasts_an_outage(scripted, monkeypatch):
    monkeypatch.setattr(_jobs, "PROGRESS_SECONDS", 0.001)
    client = scripted(job("running"), b"", reply(503, problem(503, "unavailable")), job("succeeded"))
    assert client.wait("j1").status == "succeeded"


def test_a_failed_job_raises_its_problem(scripted):
    with pytest.raises(JobFailed) as raised:
        scripted(job("queued"), job("failed", problem(422, "diverged"))).graph("g").train()
    for error in (raised.value, copy.copy(raised.value)):
        assert (error.code, error.status, error.detail, error.job.id) == ("diverged", 422, "It went wrong.", "j1")


def test_a_misspelt_option_is_not_ignored(graph):
    with pytest.raises(TypeError, match="mdoe"):
        graph.extend(mdoe="finetune")
    with pytest.raises(RelatrixError, match="epohcs"):
        graph.train(epohcs=3)
