import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.support.calls import ok, trained
from tests.support.contract import breaks, promises, recorded
from tests.support.processes import Server, has_postgresql, postgresql_database


@pytest.fixture
def document(sqlite_server):
    return ok(sqlite_server.http.get("/openapi.json"))


def test_the_api_keeps_every_promise_and_the_snapshot_has_them_all(document):
    today = promises(document)
    assert breaks(recorded(), today) == []
    assert today == recorded(), "run `python -m tests.support.contract` to record the additions"


@pytest.mark.parametrize(
    ("change", "is_break"),
    [
        (lambda schemas, paths: paths.pop("/v1/jobs"), True),
        (lambda schemas, paths: schemas["Answer"]["properties"].pop("rank"), True),
        (lambda schemas, paths: schemas["Answer"]["properties"]["rank"].update(type="string"), True),
        (lambda schemas, paths: schemas["Train"].update(required=["seed"]), True),
        (lambda schemas, paths: schemas["Train"]["properties"]["preset"]["enum"].remove("paper"), True),
        (lambda schemas, paths: schemas["Query"]["properties"]["limit"].update(maximum=100), True),
        (lambda schemas, paths: schemas["Query"]["properties"]["limit"].update(default=5), True),
        (lambda schemas, paths: schemas["Query"]["properties"]["limit"].update(maximum=5000), False),
        (lambda schemas, paths: schemas["Train"]["properties"].update(new={"type": "integer", "minimum": 1}), False),
        (lambda schemas, paths: schemas["Answer"]["properties"].update(new={"type": "string"}), False),
    ],
)
def test_the_guard_tells_a_break_from_an_addition(document, change, is_break):
    before = promises(document)
    change(document["components"]["schemas"], document["paths"])
    assert bool(breaks(before, promises(document))) == is_break


def test_schemathesis_finds_no_server_error_and_no_reply_outside_the_schema(tmp_path):
    database = postgresql_database() if has_postgresql() else nullcontext()  # PostgreSQL refuses more values
    with database as url, Server(tmp_path / "data", database_url=url, api_key="secret") as server:
        trained(server.http, "g")
        (worker,) = server.family()[0].children()
        worker.terminate()  # generated training options may ask for hours
        command = [
            Path(sys.executable).with_name("schemathesis"),
            "--config-file",
            Path(__file__).with_name("fuzz.toml"),
        ]
        command += ["run", f"{server.url}/openapi.json", "--header", "Authorization: Bearer secret"]
        ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ran.returncode == 0, ran.stdout[-8000:] + ran.stderr
