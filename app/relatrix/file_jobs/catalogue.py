"""Running any job by its name, for the Python functions, the commands and the service's workers alike.

A further job needs a function that gives a `Result`, a case here, an entry in `schemas.file_jobs.FILE_JOBS`, and its
name in `schemas.jobs.JobKind`. `POST /v1/files/{job}` then serves it.
"""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

from relatrix.file_jobs.databases import RelatedTables, read_related
from relatrix.file_jobs.edited_copy import check_writable
from relatrix.file_jobs.forecasts.chart import check_chart_format
from relatrix.file_jobs.new_table import format_of
from relatrix.file_jobs.reading import FileContent, read_source
from relatrix.file_jobs.results import Result
from relatrix.file_jobs.sheets import Source, ending_of
from relatrix.schemas.common import Refusal
from relatrix.schemas.file_jobs import CHART, FILE_JOBS, REVIEW
from relatrix.schemas.files import is_url
from relatrix_models.errors import LearningError
from relatrix_models.fitting import Control

# A few corrected rows cannot show how their numbers and dates are written. They need not: their texts are what counts.
_EXAMPLE_OPTIONS = {"header": True, "decimal": "point", "dates": "day_first", "key": "none", "label": "none"}


def read_inputs(job: str, tables: Mapping[str, Any], options: Mapping[str, Any]) -> dict[str, Source]:
    """`tables` are paths, frames or files' contents, by the job's names for them. A refusal names its file."""
    read = read_related if FILE_JOBS[job].reads_databases else partial(read_source, for_cleaning=job == "clean")
    sources: dict[str, Source] = {}
    for name, table in tables.items():
        if name == REVIEW:
            sources[name] = Source(table.printable_name, "json", sheets=[], content=table.content)
            continue
        own_options = {"missing": options.get("missing"), **_EXAMPLE_OPTIONS} if name == "examples" else options
        try:
            sources[name] = read(table, own_options)
        except Refusal as refusal:
            if isinstance(table, FileContent | str | os.PathLike) and not is_url(table):  # a URL may hold a password
                file_name = table.name if isinstance(table, FileContent) else os.fspath(table)
                refusal.problem.detail = f"{file_name.encode(errors='replace').decode()}: {refusal.problem.detail}"
            raise
    return sources


def check_formats(job: str, sources: Mapping[str, Source], names: Mapping[str, str]) -> None:
    """Refuses, before any learning, a result's file that could not be written. `names` are by the result's part."""
    for part, name in names.items():
        if part == "table" and FILE_JOBS[job].gives_copy:
            check_writable(sources["file"], ending_of(name))
        elif part == CHART:
            check_chart_format(ending_of(name))
        else:
            format_of(ending_of(name))


def run_job(job: str, sources: Mapping[str, Source], parameters: Any, control: Control | None = None) -> Result[Any]:
    """Each job loads its own learners, and no other's."""
    control = control or Control()
    try:
        match job:
            case "fill":
                from relatrix.file_jobs.filling import fill_source

                return fill_source(sources["file"], parameters, control)
            case "clean":
                from relatrix.file_jobs.cleaning import clean_source

                return clean_source(sources["file"], parameters, control, sources.get("examples"))
            case "dedupe":
                from relatrix.file_jobs.matching import dedupe_source

                return dedupe_source(sources["file"], parameters, control)
            case "match":
                from relatrix.file_jobs.matching import match_sources

                return match_sources(sources["left"], sources["right"], parameters, control)
            case "forecast":
                from relatrix.file_jobs.forecasts.job import forecast_tables

                return forecast_tables(cast(RelatedTables, sources["file"]), parameters, control)
            case "apply":
                from relatrix.file_jobs.applying import apply_changes

                return apply_changes(sources["file"], sources[REVIEW].content)
    except LearningError as error:
        raise Refusal(422, error.code, str(error)) from error
    raise KeyError(job)
