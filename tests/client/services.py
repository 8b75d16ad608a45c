"""Fixtures that the tests of the client, the command line and the console share."""

from pathlib import Path

import pytest

from relatrix.client import Client
from tests.support.processes import Server

COUNTRIES = Path(__file__).parents[2] / "docs" / "countries.csv"
ADMIN_KEY = "a-key-for-the-tests-of-clients"


@pytest.fixture(scope="module")
def api(sqlite_server):
    with Client(sqlite_server.url, key="") as client:
        yield client


@pytest.fixture(scope="module")
def locked_service(tmp_path_factory):
    """The URL and admin key of a service that needs a key. It has no worker, so its jobs stay queued."""
    with Server(tmp_path_factory.mktemp("locked") / "data", "--no-worker", api_key=ADMIN_KEY) as server:
        yield server.url, ADMIN_KEY
