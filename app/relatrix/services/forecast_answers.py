"""Answering with a stored forecast, from the graph as it is now."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.engine import model_file, work
from relatrix.engine.forecast_tables import forecast_database
from relatrix.engine.lookup import Lookup
from relatrix.engine.snapshot import Snapshot
from relatrix.file_jobs.forecasts import wording
from relatrix.file_jobs.forecasts.table import forecast_columns
from relatrix.file_jobs.new_table import NewTable
from relatrix.schemas.common import Failure, Notice, Refusal
from relatrix.schemas.forecasts import EntityForecast, ExportForecast, ForecastAnswer, ForecastEvidence, PredictForecast
from relatrix.services import forecasts, loading
from relatrix.services.context import Service
from relatrix.services.replies import Results
from relatrix.store.database import Record
from relatrix_models.data import Table
from relatrix_models.fitting import from_tensors
from relatrix_models.forecasting import Forecast, Forecaster, Prediction, from_iso, noun, to_iso

_ABOUT_ANSWERS = ("no_better_than_baseline", "outcomes_alike", "few_cases")  # the others are about the data
_ANSWERED_AT_ONCE = 250  # between these, a request may be stopped or give way
_EXPORTED_AT_ONCE = 5_000


@dataclass(frozen=True)
class _Serving:
    """One version of a forecast on one revision of its graph."""

    row: Record
    snapshot: Snapshot
    forecaster: Forecaster

    def moment(self, given: str | None) -> float:
        return self.forecaster.latest_event if given is None else from_iso(given)


def predict(service: Service, graph: str, name: str, request: PredictForecast) -> Results:
    serving = _load(service, graph, name, request.model_version)
    results = Results()
    answer = partial(_answer, serving, request, Lookup(serving.snapshot))
    results.together(results.valid(request.entities), answer, _ANSWERED_AT_ONCE)
    return results


def export(service: Service, graph: str, name: str, options: ExportForecast) -> bytes:
    """Every entity's forecast, as a file."""
    serving = _load(service, graph, name, options.model_version)
    forecaster, at = serving.forecaster, serving.moment(options.at)
    rows = np.arange(len(forecaster.entities))
    predictions: list[Prediction] = []
    for first in work.current.get().paced(range(0, len(rows), _EXPORTED_AT_ONCE)):
        some = rows[first : first + _EXPORTED_AT_ONCE]
        predictions += forecaster.predict(
            some, at, limit=options.limit, evidence="past" if options.evidence else "none"
        )
    return NewTable(partial(forecast_columns, forecaster, predictions, "entity")).write(options.format, name)


def _load(service: Service, graph: str, name: str, version: int | None) -> _Serving:
    """A forecaster keeps its indexes, so each version has one until the graph changes."""
    at = loading.head(service, graph)
    row = forecasts.choose_version(forecasts.find_versions(service, at.id, name), version)
    snapshot = loading.snapshot(service, at._replace(revision=max(at.revision, row.revision)))
    key = ("forecaster", at.id, name, row.file)
    with service.cache.loading(key):
        held: tuple[int, Forecaster] | None = service.cache.get(key)
        if held is not None and held[0] == snapshot.revision:
            return _Serving(row, snapshot, held[1])
        forecast = held[1].forecast if held else _read(service, row)
        with forecasts.refusing_bad_questions(409):
            forecaster = Forecaster(forecast, forecast_database(snapshot, forecast.times))
        service.cache.supersede(key)
        service.cache.put(key, (snapshot.revision, forecaster), snapshot.bytes)  # its tables take about as much
    return _Serving(row, snapshot, forecaster)


def _read(service: Service, row: Record) -> Forecast:
    data = service.files.read_checked(row.file, row.sha256, f"forecast {row.name!r} version {row.version}")
    return from_tensors(Forecast, model_file.decode(data)[0])


def _answer(serving: _Serving, request: PredictForecast, lookup: Lookup, names: list[str]) -> Sequence[object]:
    forecaster = serving.forecaster
    at = serving.moment(request.at)
    kept_names = (
        names if forecaster.forecast.target.names_entities_by_column else map(serving.snapshot.kept_name, names)
    )
    rows = pc.index_in(pa.array(kept_names, pa.string()), _keys(forecaster.entities)).to_pylist()
    found = np.array([row for row in rows if row is not None], dtype=np.int64)
    predictions = iter(
        forecaster.predict(found, at, limit=request.limit, evidence="all" if request.evidence else "none")
    )
    warnings = [Notice(**one) for one in serving.row.report["warnings"] if one["code"] in _ABOUT_ANSWERS]
    warnings += wording.warn_of_moment(forecaster.forecast, at, forecaster.latest_event)
    return [
        _failure(serving, lookup, name) if row is None else _describe(serving, row, at, next(predictions), warnings)
        for name, row in zip(names, rows, strict=True)
    ]


def _describe(serving: _Serving, row: int, at: float, prediction: Prediction, warnings: list[Notice]) -> EntityForecast:
    forecaster = serving.forecaster
    question = forecaster.forecast.question
    if not prediction.has_history:
        event = noun(forecaster.forecast.target.events)
        detail = f"It has no {event} up to {to_iso(at)}, so this forecast is less sure than the backtest says."
        warnings = [*warnings, Notice(code="no_history", detail=detail)]
    answers = [
        ForecastAnswer(
            name=_key(forecaster.items, item), label=_label(forecaster.items, item), rank=rank, probability=probability
        )
        for rank, (item, probability) in enumerate(prediction.answers, 1)
    ]
    return EntityForecast(
        entity=_key(forecaster.entities, row),
        entity_label=_label(forecaster.entities, row),
        at=to_iso(at),
        up_to=to_iso(at + question.days),
        probability=prediction.value if question.measure == "any" else None,
        value=None if question.measure == "any" else prediction.value,
        interval=None if prediction.interval is None else list(prediction.interval),
        answers=answers,
        evidence=[ForecastEvidence(**asdict(reason)) for reason in prediction.evidence],
        model_version=serving.row.version,
        warnings=warnings,
    )


def _failure(serving: _Serving, lookup: Lookup, name: str) -> Failure:
    """For a name that is none of the forecast's entities."""
    target = serving.forecaster.forecast.target
    if target.names_entities_by_column:
        detail = f"No {noun(target.events)} has {name!r} as its {target.to_entities[-1].link!r}. Check its spelling."
        return Failure(error=Refusal(404, "unknown_name", detail).problem)
    try:
        lookup.name(name, relation=False)
    except Refusal as refusal:
        return Failure(error=refusal.problem)
    detail = f"This forecast is for {target.entities!r}, and {name!r} is not one of those."
    return Failure(error=Refusal(422, "wrong_type", detail).problem)


def _keys(table: Table) -> pa.Array:
    return table[table.key or ""].texts


def _key(table: Table, row: int) -> str:
    return str(_keys(table)[row].as_py())


def _label(table: Table, row: int) -> str | None:
    return None if table.label is None else table[table.label].texts[row].as_py()
