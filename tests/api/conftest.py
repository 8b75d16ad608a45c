import pytest

from relatrix_models.papers.tasks import family_facts
from tests.support.calls import post_facts, run_job

WITHHELD = [("Colin", "has_father", "James"), ("Victoria", "has_brother", "Arthur")]


@pytest.fixture(scope="session")
def family(server):
    """The family trees without two facts, trained. Tests only read it."""
    post_facts(server.http, "trees", [fact for fact in family_facts() if fact not in WITHHELD])
    run_job(server.http, "/v1/graphs/trees/train")
    return "trees"
