"""A graph's forecasts."""

from typing import Annotated

from fastapi import Query, Response

from relatrix.api import guard
from relatrix.api.guard import IdempotencyKey, Running, needs
from relatrix.api.routes.questions import sent
from relatrix.ingest.export import MEDIA_TYPES
from relatrix.schemas.common import Batch, Page, Paging
from relatrix.schemas.forecasts import (
    EntityForecast,
    ExportForecast,
    FitForecast,
    ForecastSummary,
    ForecastVersion,
    PredictForecast,
)
from relatrix.schemas.jobs import Job
from relatrix.schemas.names import Identifier
from relatrix.services import forecast_answers, forecasts

router = guard.router("/v1/graphs/{graph}/forecasts", "Forecasts")


@router.post("", status_code=202, openapi_extra=needs("write"))
def fit_forecast(graph: Identifier, body: FitForecast, service: Running, idempotency_key: IdempotencyKey = None) -> Job:
    """Learn what each entity's events come to in a window. The job's result has the backtest."""
    return forecasts.start(service, graph, body, idempotency_key)


@router.get("", openapi_extra=needs("read"))
def list_forecasts(graph: Identifier, paging: Annotated[Paging, Query()], service: Running) -> Page[ForecastSummary]:
    """The latest version of each, by name."""
    return forecasts.page(service, graph, paging)


@router.get("/{name}", openapi_extra=needs("read"))
def get_forecast(
    graph: Identifier, name: Identifier, wanted: Annotated[ForecastVersion, Query()], service: Running
) -> ForecastSummary:
    return forecasts.describe(service, graph, name, wanted.model_version)


@router.delete("/{name}", status_code=204, openapi_extra=needs("write"))
def delete_forecast(graph: Identifier, name: Identifier, service: Running) -> None:
    """Delete all its versions, and cancel any job that would make another."""
    forecasts.delete(service, graph, name)


@router.post("/{name}/predict", response_model=Batch[EntityForecast], openapi_extra=needs("read"))
def predict_forecast(graph: Identifier, name: Identifier, body: PredictForecast, service: Running) -> Response:
    """Each entity's forecast for the window after `at`, from what is stored now up to that moment."""
    return sent(forecast_answers.predict(service, graph, name, body))


@router.get(
    "/{name}/export",
    response_class=Response,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
    openapi_extra=needs("read"),
)
def export_forecast(
    graph: Identifier, name: Identifier, options: Annotated[ExportForecast, Query()], service: Running
) -> Response:
    """A row for each entity or, for `next`, for each of its answers."""
    headers = {"Content-Disposition": f'attachment; filename="{name}.{options.format}"'}
    content = forecast_answers.export(service, graph, name, options)
    return Response(content, headers=headers, media_type=MEDIA_TYPES[options.format])
