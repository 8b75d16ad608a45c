import pytest

from relatrix.schemas.facts import WriteFacts
from relatrix.schemas.jobs import Train
from relatrix.services import facts, jobs, ownership
from relatrix.services.attempts import Attempt
from relatrix.services.checkpoints import Interrupted
from relatrix.services.context import Service
from relatrix.services.keys import Grant
from relatrix.settings import Settings

ADMIN = Grant("admin")


@pytest.mark.parametrize("loss", ["takeover", "cancellation"])
def test_a_worker_that_lost_its_job_publishes_nothing(tmp_path, database_url, loss):
    with Service.open(Settings(data_dir=tmp_path, database_url=database_url)) as service:
        facts.write(service, "g", WriteFacts(facts=[]))
        job = jobs.submit(service, jobs.Order("train", Train(), graph="g"))
        attempt = Attempt(service, ownership.claim(service, job.id, "first"))
        if loss == "takeover":
            ownership.claim(service, job.id, "second")
        else:
            jobs.cancel(service, job.id, ADMIN)
        with pytest.raises(Interrupted):
            attempt.succeed({}, lambda *_: pytest.fail("it published"))
        assert jobs.describe(service, job.id, ADMIN).result is None
