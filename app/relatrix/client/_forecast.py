"""One of a graph's forecasts."""

from collections.abc import Iterable, Sequence
from datetime import date
from pathlib import Path
from typing import Any, Unpack

from relatrix.client import _files, _jobs
from relatrix.client._errors import invalid
from relatrix.client._files import File, OnBytes
from relatrix.client._inputs import Frame, Name, identifier, listed_names
from relatrix.client._results import Results
from relatrix.client._transport import Transport
from relatrix.schemas.common import Batch
from relatrix.schemas.conditions import parse_conditions
from relatrix.schemas.forecasts import EntityForecast, ForecastSummary, Measure
from relatrix.schemas.jobs import Job


class Forecast:
    """Made by `Graph.forecast`."""

    def __init__(self, transport: Transport, graph_path: str, name: str) -> None:
        self.name = identifier(name, "forecast")
        self._transport = transport
        self._all_path = f"{graph_path}/forecasts"
        self._path = f"{self._all_path}/{name}"

    def fit(
        self,
        for_: Name,
        events: Name | None = None,
        *,
        days: float,
        measure: Measure = "any",
        of: Name | None = None,
        where: Any = (),
        among_active: bool = False,
        until: str | date | None = None,
        path: Sequence[Name] = (),
        seed: int = 0,
        **job: Unpack[_jobs.JobOptions],
    ) -> Job:
        """Learn a new version. `where` holds conditions, as dictionaries or as texts such as "Total>=10"."""
        try:
            conditions = parse_conditions(where or ())
        except ValueError as error:
            raise invalid(f"where: {error}.") from None
        body: dict[str, object] = {"name": self.name, "for": for_, "events": events, "measure": measure, "of": of}
        body |= {"days": days, "where": conditions, "among_active": among_active, "until": _as_text(until)}
        body |= {"path": path, "seed": seed}
        return _jobs.start(self._transport, self._all_path, body, **job)

    def summary(self, *, model_version: int | None = None) -> ForecastSummary:
        return self._transport.call(ForecastSummary, "GET", self._path, params={"model_version": model_version})

    def delete(self) -> None:
        self._transport.send("DELETE", self._path)

    def predict(
        self,
        entities: Iterable[Name] | Frame,
        *,
        at: str | date | None = None,
        limit: int = 10,
        evidence: bool = True,
        model_version: int | None = None,
    ) -> Results[EntityForecast]:
        """For any number of entities: the window after `at`, which is by default the latest event."""
        options = {"at": _as_text(at), "limit": limit, "evidence": evidence, "model_version": model_version}
        path = f"{self._path}/predict"
        return self._transport.batch(
            Batch[EntityForecast], path, "entities", listed_names(entities), entities, **options
        )

    def export(
        self,
        destination: File,
        *,
        format: str | None = None,
        at: str | date | None = None,
        limit: int = 10,
        evidence: bool = True,
        model_version: int | None = None,
        on_progress: OnBytes | None = None,
    ) -> int:
        """Stream every entity's forecast to a path or a binary file, and count the bytes. Its ending gives `format`."""
        ending = Path(_files.name_of(destination) or "").suffix.lower().removeprefix(".")
        wanted = {"format": format or ending or "csv", "at": _as_text(at), "limit": limit, "evidence": evidence}
        path = f"{self._path}/export"
        return self._transport.download(path, destination, on_progress, **wanted, model_version=model_version)


def _as_text(moment: str | date | None) -> str | None:
    return moment.isoformat() if isinstance(moment, date) else moment
