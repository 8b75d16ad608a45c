"""What a job that fits a graph's forecast does, in its own process. After a crash it starts again."""

from typing import Any

from sqlalchemy import Connection

from relatrix.engine import model_file
from relatrix.engine.forecast_tables import forecast_database
from relatrix.file_jobs.forecasts import wording
from relatrix.file_jobs.forecasts.questions import to_question
from relatrix.schemas.forecasts import Backtest, FitForecast
from relatrix.services import loading
from relatrix.services.attempts import Attempt, as_json
from relatrix.store import forecasts
from relatrix.store.database import Record
from relatrix_models.fitting import to_tensors
from relatrix_models.forecasting import fit_forecast


def perform(attempt: Attempt, text: str) -> None:
    service = attempt.service
    request = FitForecast.model_validate_json(text)
    at = loading.head(service, attempt.job.graph)
    snapshot = loading.snapshot(service, at)
    with service.database.reading() as connection:
        declared_times = forecasts.declared_times(connection, at.id)
    database = forecast_database(snapshot, declared_times)
    question = to_question(request, database)
    forecast, report = fit_forecast(database, question, seed=request.seed, control=attempt.control())

    summary = wording.summarise_backtest(Backtest.model_validate(report))
    report = as_json(report | {"summary": summary})
    file, sha256 = attempt.save(model_file.encode(to_tensors(forecast), {}))
    row = {
        "file": file,
        "sha256": sha256,
        "revision": snapshot.revision,
        "question": request.model_dump() | {"events": forecast.target.events},
        "report": report,
        "texts": sorted(forecast.texts),
    }

    def publish(connection: Connection, graph: Record) -> dict[str, Any]:
        version = forecasts.add(connection, graph.id, request.name, service.settings.keep_models, **row)
        return {"name": request.name, "model_version": version}

    attempt.succeed(report, publish)
