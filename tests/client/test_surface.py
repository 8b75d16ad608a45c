import subprocess
import sys

import pytest

import relatrix.client
from relatrix.client import _inputs
from relatrix.schemas import files, jobs, questions

HEAVY = "torch numpy fastapi sqlalchemy dbos relatrix_models relatrix.api relatrix.services relatrix.ingest"


@pytest.mark.parametrize("arguments", [["-c", "import relatrix.client"], ["-m", "relatrix", "--help"]])
def test_no_server_code_is_loaded(arguments):
    run = subprocess.run([sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "relatrix.client" in loaded
    assert not loaded & set(HEAVY.split())


def test_the_public_names():
    public = ["Client", "Comparator", "DEFAULT_URL", "Failure", "Graph", "JobFailed", "RelatrixError", "Unreachable"]
    assert sorted(relatrix.client.__all__) == public


@pytest.mark.parametrize(
    ("typed", "schema"),
    [
        (_inputs.TrainOptions, jobs.Train),
        (_inputs.ImportOptions, files.ImportOptions),
        (_inputs.Query, questions.Query),
    ],
)
def test_typed_options_match_the_contract(typed, schema):
    assert typed.__annotations__.keys() == schema.model_fields.keys() - {"validation"}  # an argument of its own
