import json

import pytest
from typer.testing import CliRunner

from relatrix.cli import app
from tests.client.services import locked_service

__all__ = ["locked_service"]


@pytest.fixture(scope="session")
def relatrix(sqlite_server):
    """Runs the command against a real service, and checks its exit code."""

    def run(*arguments, code=0, stdin=None, **env):
        env = {"RELATRIX_URL": sqlite_server.url, "RELATRIX_API_KEY": None, **env}
        result = CliRunner().invoke(app, list(map(str, arguments)), input=stdin, env=env, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in arguments else result

    return run
