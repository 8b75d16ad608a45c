import os
import uuid

import pytest

from tests.support.calls import REFERENCE_DATA
from tests.support.processes import Server, has_postgresql, postgresql_database

os.environ["RELATRIX_TEXT_MODEL"] = "none"  # for the services that relatrix.local starts


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where everything is meant to be installed, a skipped test is a failure."""
    report = yield
    if report.skipped and os.environ.get("RELATRIX_TEST_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def reference_data():
    if not (REFERENCE_DATA / "graphs").is_dir():
        pytest.skip("no reference data: set RELATRIX_TEST_DATA")
    return REFERENCE_DATA


@pytest.fixture(scope="session")
def postgresql():
    if not has_postgresql():
        pytest.skip("no PostgreSQL: set RELATRIX_TEST_POSTGRESQL")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """A database for this test alone. None stands for the default, SQLite in the data folder."""
    if request.param == "sqlite":
        yield None
        return
    request.getfixturevalue("postgresql")
    with postgresql_database() as url:
        yield url


@pytest.fixture(scope="session")
def sqlite_server(tmp_path_factory):
    """A service with a worker and no key. Tests share it, so each uses graphs of its own."""
    with Server(tmp_path_factory.mktemp("sqlite") / "data") as server:
        yield server


@pytest.fixture(scope="session")
def postgresql_server(tmp_path_factory, postgresql):
    with postgresql_database() as url, Server(tmp_path_factory.mktemp("pg") / "data", database_url=url) as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def server(request):
    """Each of the two shared services in turn."""
    return request.getfixturevalue(f"{request.param}_server")


@pytest.fixture
def http(server):
    yield server.http
    for job in server.http.get("/v1/jobs", params={"status": "running"}).json()["items"]:  # left by a failed test
        server.http.post(f"/v1/jobs/{job['id']}/cancel")


@pytest.fixture
def graph():
    """A graph name that no other test uses."""
    return f"g{uuid.uuid4().hex[:12]}"
