from relatrix.schemas.facts import WriteFacts
from relatrix.schemas.jobs import Discover, JobFilter
from relatrix.services import facts, jobs
from relatrix.services.context import Service
from relatrix.services.keys import Grant
from relatrix.settings import Settings
from relatrix.store import jobs as rows
from tests.support.calls import as_facts, ring


def test_pages_of_large_results_end_early_and_skip_no_job(tmp_path, database_url, monkeypatch):
    monkeypatch.setattr(jobs, "_PAGE_RESULT_BYTES", 2_500)
    with Service.open(Settings(data_dir=tmp_path, database_url=database_url)) as service:
        facts.write(service, "g", WriteFacts(facts=as_facts(ring())))
        for size in (1_000, 1_000, 1_000, 9_000):
            job = jobs.submit(service, jobs.Order("discover", Discover(kind="missing"), graph="g"))
            with service.database.writing() as connection:
                rows.finish(connection, job.id, "succeeded", result={"text": "x" * size})
        pages, cursor = [], None
        while cursor or not pages:
            page = jobs.page(service, JobFilter(cursor=cursor), Grant("admin"))
            pages.append([len(job.result["text"]) for job in page.items])
            cursor = page.next_cursor
    assert pages == [[9_000], [1_000, 1_000], [1_000]]
