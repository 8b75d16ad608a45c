"""The first paper's two family trees, as something to ask right after the first start."""

from relatrix.schemas.facts import NewFact, WriteFacts
from relatrix.schemas.jobs import Train
from relatrix.services import facts, loading
from relatrix.services import jobs as submission
from relatrix.services.context import Service
from relatrix.store import graphs, jobs
from relatrix_models.papers import family_facts

GRAPH = "family"
QUESTION = f"/v1/graphs/{GRAPH}/query?subject=Colin&relation=has_father"


def load(service: Service) -> None:
    """Store and train the graph, leaving alone whatever an earlier start or the user has done with it."""
    if graphs.head(service.database, GRAPH) is None:
        family = [NewFact(subject=subject, relation=relation, object=end) for subject, relation, end in family_facts()]
        facts.write(service, GRAPH, WriteFacts(facts=family))
    if loading.head(service, GRAPH).active_version is None:
        submission.submit(service, submission.Order("train", Train(), idempotency_key="demo", graph=GRAPH))


def is_training(service: Service) -> bool:
    with service.database.reading() as connection:
        return bool(jobs.unfinished(connection, graph=GRAPH, kind="train"))
