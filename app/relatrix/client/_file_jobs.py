"""Sending files for a whole job: fill, clean, dedupe, match or forecast."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

import httpx
from pydantic_core import to_json

from relatrix.client import _files, _jobs
from relatrix.client._errors import invalid
from relatrix.client._files import File
from relatrix.client._transport import CONNECT_SECONDS, Transport
from relatrix.schemas.file_jobs import SHEET_OPTIONS, spell_option
from relatrix.schemas.jobs import Job


def start(transport: Transport, kind: str, files: Mapping[str, File | None], options: Mapping[str, Any]) -> Job:
    """`files` are by the job's names for them. `options` are those of any job, and of the route."""
    job_options: Any = {name: value for name, value in options.items() if name in _jobs.JobOptions.__annotations__}
    params = {
        name: spell_option(value) if name in SHEET_OPTIONS else value
        for name, value in options.items()
        if name not in job_options
    }
    if params.get("where"):
        params["where"] = [one if isinstance(one, str) else to_json(one).decode() for one in _listed(params["where"])]
    with ExitStack() as stack:
        parts = {}
        for role, file in files.items():
            if file is None:
                continue
            if not _files.is_file(file):
                detail = f"Expected a path or an open file, but got a {type(file).__name__}."
                raise invalid(f"{detail} For a frame, call relatrix.{kind}, which needs no service.")
            parts[role] = (_files.name_of(file) or role, stack.enter_context(_files.reading(file)))
        job = transport.call(
            Job,
            "POST",
            f"/v1/files/{kind}",
            params=params,
            headers=_jobs.headers_for(job_options),
            files=parts,
            timeout=httpx.Timeout(None, connect=CONNECT_SECONDS),  # the reply comes once the files are stored
        )
    return _jobs.finish_if_asked(transport, job, job_options)


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]
