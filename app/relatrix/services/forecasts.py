"""A graph's forecasts: queueing one, describing and deleting them. `forecast_task` fits, `forecast_answers` answers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from relatrix.engine.forecast_tables import forecast_database
from relatrix.file_jobs.forecasts.questions import to_question
from relatrix.schemas.common import Page, Paging, Refusal
from relatrix.schemas.forecasts import FitForecast, ForecastSummary
from relatrix.schemas.jobs import Job
from relatrix.services import jobs as submission
from relatrix.services import leftovers, loading, paging
from relatrix.services.context import Service
from relatrix.store import forecasts, jobs
from relatrix.store.database import Record
from relatrix_models.forecasting import BadQuestion, resolve


def start(service: Service, graph: str, request: FitForecast, idempotency_key: str | None) -> Job:
    """A question that names what the graph lacks is refused at once."""
    at = loading.head(service, graph)
    order = submission.Order("forecast", request, idempotency_key, graph)
    with service.database.reading() as connection:
        if (earlier := submission.repeated(connection, order)) is not None:
            return earlier
        declared_times = forecasts.declared_times(connection, at.id)
    database = forecast_database(loading.snapshot(service, at), declared_times)
    with refusing_bad_questions(422):
        resolve(database, to_question(request, database))
    return submission.submit(service, order)


@contextmanager
def refusing_bad_questions(status: int) -> Iterator[None]:
    try:
        yield
    except BadQuestion as error:
        raise Refusal(status, error.code, str(error)) from error


def page(service: Service, graph: str, wanted: Paging) -> Page[ForecastSummary]:
    at = loading.head(service, graph)
    with service.database.reading() as connection:

        def summary(name: str) -> ForecastSummary:
            rows = forecasts.versions(connection, at.id, name)
            return _summarise(rows[-1], rows)

        names = forecasts.names(connection, at.id, paging.position(wanted, paging.TEXT) or "", wanted.limit + 1)
        return paging.page(names, wanted, key=str, item=summary)


def describe(service: Service, graph: str, name: str, version: int | None) -> ForecastSummary:
    rows = find_versions(service, loading.head(service, graph).id, name)
    return _summarise(choose_version(rows, version), rows)


def delete(service: Service, graph: str, name: str) -> None:
    """Every version goes, and any job that would make another is cancelled."""
    with service.database.writing() as connection:
        row = loading.locked(connection, graph)
        unfinished = jobs.unfinished(connection, graph=graph, kind="forecast")
        requests = {job.id: jobs.request(connection, job.id) for job in unfinished}
        own = [
            job_id for job_id, text in requests.items() if text and FitForecast.model_validate_json(text).name == name
        ]
        for job_id in own:
            jobs.finish(connection, job_id, "cancelled")
        if not forecasts.remove(connection, row.id, name) and not own:
            raise _unknown(name)
    service.cache.drop_if(lambda key, _: key[:3] == ("forecaster", row.id, name))
    leftovers.remove(service, [])


def find_versions(service: Service, graph_id: int, name: str) -> Sequence[Record]:
    """Oldest first. There is at least one."""
    with service.database.reading() as connection:
        if rows := forecasts.versions(connection, graph_id, name):
            return rows
    raise _unknown(name)


def choose_version(rows: Sequence[Record], version: int | None) -> Record:
    """None stands for the latest."""
    chosen = [row for row in rows if version in (None, row.version)]
    if not chosen:
        kept = ", ".join(str(row.version) for row in rows)
        raise Refusal(404, "unknown_model", f"The forecast {rows[0].name!r} has no version {version}. It has {kept}.")
    return chosen[-1]


def _unknown(name: str) -> Refusal:
    detail = f"This graph has no forecast {name!r}. POST it to /forecasts, and wait for the job to end."
    return Refusal(404, "unknown_forecast", detail)


def _summarise(row: Record, all_versions: Sequence[Record]) -> ForecastSummary:
    stored = {"model_version": row.version, "revision": row.revision, "created_at": row.created_at}
    versions = [one.version for one in all_versions]
    return ForecastSummary.model_validate(row.question | row.report | stored | {"versions": versions})
