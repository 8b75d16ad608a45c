"""`relatrix.fill`, `clean`, `dedupe`, `match` and `forecast`: whole jobs on files or frames, in this process."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any

from pydantic import ValidationError

from relatrix.file_jobs import catalogue
from relatrix.file_jobs.results import Result
from relatrix.schemas.common import Refusal, invalid_request
from relatrix.schemas.file_jobs import (
    FILE_JOBS,
    SHEET_OPTIONS,
    CleanReport,
    DedupeReport,
    FillReport,
    ForecastReport,
    MatchReport,
    spell_option,
)
from relatrix.schemas.forecasts import Measure


def fill(
    table: Any,
    *,
    only: str | Sequence[str] | None = None,
    min_probability: float = 0.5,
    all: bool = False,
    max_seconds: float | None = None,
    seed: int = 0,
    **reading: Any,
) -> Result[FillReport]:
    """Fills the blanks that can be filled well, and leaves the others.

    `table` is a path, or a pandas, Polars or Arrow table, and stays as it is. `only` names the columns to fill.
    A category is filled only if it has `min_probability`. With `all`, what would be left alone is filled too.
    `reading` takes the options of an import, such as `sheet`, `key`, `kinds` or `missing`.
    """
    parameters = {"min_probability": min_probability, "all": all, "max_seconds": max_seconds, "seed": seed}
    return _run("fill", {"file": table}, parameters | {"only": _as_list(only)}, reading)


def clean(
    table: Any,
    *,
    examples: Any = None,
    only: str | Sequence[str] | None = None,
    min_probability: float | None = None,
    max_seconds: float | None = None,
    **reading: Any,
) -> Result[CleanReport]:
    """Mends the cells whose repair has `min_probability`, by default 0.8, and lists those that are merely odd.

    `examples` is a path or a frame with some of the rows corrected, such as the result's `rows_to_check`.
    The other arguments are as for `fill`.
    """
    parameters = {"only": _as_list(only), "min_probability": min_probability, "max_seconds": max_seconds}
    tables = {"file": table} if examples is None else {"file": table, "examples": examples}
    return _run("clean", tables, parameters, reading)


def dedupe(table: Any, *, min_probability: float = 0.5, **reading: Any) -> Result[DedupeReport]:
    """Gives the rows that are one thing the same `cluster`. The result's `merged` has one row for each thing."""
    return _run("dedupe", {"file": table}, {"min_probability": min_probability}, reading)


def match(
    left: Any, right: Any, /, *, many: bool = False, min_probability: float = 0.5, **reading: Any
) -> Result[MatchReport]:
    """Gives the rows of two tables that are one thing, side by side. With `many`, the first may repeat things."""
    return _run("match", {"left": left, "right": right}, {"many": many, "min_probability": min_probability}, reading)


def forecast(
    source: Any,
    for_: str | None = None,
    events: str | None = None,
    *,
    days: float,
    measure: Measure = "any",
    of: str | None = None,
    where: Any = (),
    among_active: bool = False,
    until: str | date | None = None,
    path: str | Sequence[str] = (),
    time: str | Sequence[str] = (),
    limit: int = 10,
    seed: int = 0,
    **reading: Any,
) -> Result[ForecastReport]:
    """For each row of the table `for_`: a measure of its `events` in the `days` after `until`, or the latest event.

    `source` is a path, a database's URL, a frame, or a dictionary of frames or paths by their tables' names. For a
    lone table, `for_` names a column and `events` may be left out. `where` holds conditions, as dictionaries or as
    texts such as "Total>=10". `time` names the columns that date the rows, where that is not plain. The result's
    `report` has the backtest, which `save(path, chart="backtest.svg")` draws.
    """
    parameters: dict[str, Any] = {"for": reading.pop("for", for_), "events": events, "measure": measure, "of": of}
    parameters |= {"days": days, "where": where or (), "among_active": among_active, "until": until}
    parameters |= {"path": _as_list(path) or [], "time": _as_list(time) or [], "limit": limit, "seed": seed}
    return _run("forecast", {"file": source}, parameters, reading)


def _as_list(names: str | Sequence[str] | None) -> list[str] | None:
    if names is None:
        return None
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _run(job: str, tables: Mapping[str, Any], parameters: Mapping[str, Any], reading: Mapping[str, Any]) -> Result[Any]:
    known = (*SHEET_OPTIONS, "schema") if FILE_JOBS[job].reads_databases else SHEET_OPTIONS
    if unknown := [name for name in reading if name not in known]:
        raise TypeError(f"{job}() got an unexpected keyword argument {unknown[0]!r}")
    options = {name: spell_option(value) for name, value in reading.items()}
    with client_errors():
        checked = FILE_JOBS[job].parameters.model_validate(parameters)
        result = catalogue.run_job(job, catalogue.read_inputs(job, tables, options), checked)
    result.guard = client_errors
    return result


@contextmanager
def client_errors() -> Iterator[None]:
    """Raises a refusal as the error that the client would raise for it."""
    try:
        yield
    except (Refusal, ValidationError) as error:
        from relatrix.client._errors import refused

        refusal = error if isinstance(error, Refusal) else invalid_request(error.errors())
        raise refused(refusal.problem) from None
