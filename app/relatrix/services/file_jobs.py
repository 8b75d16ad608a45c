"""Whole jobs on uploaded files: queueing one, giving out its result, and deleting that. `file_task` does the work."""

from collections.abc import Mapping
from typing import Any, BinaryIO, NamedTuple, cast

from pydantic import ValidationError
from sqlalchemy import Connection

from relatrix.ingest.problems import listed, shown
from relatrix.schemas.common import Refusal, Request, invalid_request
from relatrix.schemas.file_jobs import FILE_JOBS, REVIEW, SHEET_OPTIONS, FileOptions, ResultFile, TableFormat
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.jobs import Job, JobKind
from relatrix.services import jobs, uploads
from relatrix.services.context import Service
from relatrix.services.keys import Grant
from relatrix.store import files
from relatrix.store import jobs as job_rows
from relatrix.store.database import Record

HOUR_SECONDS = 3_600


class SentFile(NamedTuple):
    name: str | None
    content: BinaryIO


class StoredInput(Request):
    name: str
    checksums: uploads.Checksums


class FileRequest(Request):
    """What a queued job on files is to do."""

    inputs: dict[str, StoredInput]  # by the job's names for them, in the order of their pieces
    parameters: dict[str, Any]
    reading: dict[str, Any]  # options of an import
    format: TableFormat | None
    review: bool = False


def start(
    service: Service,
    kind: str,
    inputs: Mapping[str, SentFile],
    given: Mapping[str, Any],
    grant: Grant,
    idempotency_key: str | None,
) -> Job:
    """`given` holds the request's options, which are checked now. The files are first read by the job."""
    parameter_schema = FILE_JOBS[kind].parameters
    own = {name: value for name, value in given.items() if name in FileOptions.model_fields}
    reading = {name: value for name, value in given.items() if name in SHEET_OPTIONS}
    parameters = {name: value for name, value in given.items() if name not in own | reading}
    try:
        options = FileOptions.model_validate(own)
        ImportOptions.model_validate(reading)
        parameter_schema.model_validate(parameters)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None
    names = {role: file.name or role for role, file in inputs.items()}
    if options.filename:
        names[FILE_JOBS[kind].inputs[0]] = options.filename

    def order_for(checksums: list[uploads.Checksums]) -> jobs.Order:
        stored = {
            role: StoredInput(name=names[role], checksums=own) for role, own in zip(inputs, checksums, strict=True)
        }
        request = FileRequest(
            inputs=stored, parameters=parameters, reading=reading, format=options.format, review=options.review
        )
        return jobs.Order(cast(JobKind, kind), request, idempotency_key, sender=grant.key_id)

    return uploads.submit(service, [file.content for file in inputs.values()], order_for)


def open_result(service: Service, job_id: str, part: str, grant: Grant) -> tuple[ResultFile, BinaryIO]:
    """One of a job's files, which the caller closes."""
    row = _find(service, job_id, grant)
    if row.status != "succeeded":
        raise Refusal(409, "job_not_succeeded", f"Job {job_id} is {row.status}, so it has no file. GET it for more.")
    hours = service.settings.keep_files_hours
    with service.database.reading() as connection:
        has_expired = bool(job_rows.ended(connection, [job_id], hours * HOUR_SECONDS))
    gone = Refusal(404, "no_file", f"This job's files were deleted, as all are after {hours:g} hours. Run it again.")
    if has_expired or not row.result["files"]:
        raise gone
    if part not in row.result["files"]:
        detail = f"This job has no part {shown(part)}. Choose from {listed(list(row.result['files']))}."
        raise Refusal(422, "invalid_request", detail)
    if (content := service.files.open(result_file(row, part))) is None:
        raise gone
    return ResultFile.model_validate(row.result["files"][part]), content


def cancel(service: Service, job_id: str, grant: Grant) -> Job:
    """As `jobs.cancel`. The upload of a job on files goes at once, since there may be no worker to sweep it."""
    job = jobs.cancel(service, job_id, grant)
    if job.graph is None and job.comparator is None:
        uploads.remove(service, job_id)
    return job


def delete_result(service: Service, job_id: str, grant: Grant) -> None:
    """Deletes all that a job holds of its files. One that has not ended is cancelled."""
    _find(service, job_id, grant)
    cancel(service, job_id, grant)
    with service.database.writing() as connection:
        if (row := job_rows.find(connection, job_id)) is not None:
            _clear(connection, row)
    service.database.empty_journal()
    _remove_unneeded_files(service)


def sweep(service: Service) -> None:
    """A worker's chore: deletes the results whose time is up, and the files of attempts that did not succeed."""
    with service.database.reading() as connection:
        expired = job_rows.uncleared_on_files(connection, service.settings.keep_files_hours * HOUR_SECONDS)
    for job_id in expired:
        with service.database.writing() as connection:
            if (row := job_rows.find(connection, job_id)) is not None:
                _clear(connection, row)
    if expired:
        service.database.empty_journal()
    _remove_unneeded_files(service)


def result_file(job: Record, part: str) -> str:
    """Its name in the store, which no other attempt at the job uses."""
    return f"{files.RESULTS}/{job.id}.{job.claim}.{part}"


def _find(service: Service, job_id: str, grant: Grant) -> Record:
    row = jobs.find(service, job_id, grant)
    if not job_rows.is_on_files(row):
        raise Refusal(404, "no_file", f"A {row.kind} job has no file. Only those of POST /v1/files have one.")
    return row


def _clear(connection: Connection, job: Record) -> None:
    """Reports and errors quote cells, so only their counts and codes stay."""
    result = job.result and {name: value for name, value in job.result.items() if isinstance(value, int | float)}
    error = job.error and {name: job.error[name] for name in ("title", "status", "code")}
    job_rows.clear(
        connection,
        job.id,
        result=result and result | {"files": {}},
        error=error and error | {"detail": "The details were deleted with the job's files."},
    )


def _remove_unneeded_files(service: Service) -> None:
    present = service.files.listing(files.RESULTS)
    if not present:
        return
    with service.database.reading() as connection:  # one moment, so that no job succeeds between the two reads
        ended = job_rows.ended(connection, set(map(files.job_of, present)), 0)
        holders = job_rows.holding_files(connection)
    needed = {result_file(job, part) for job in holders for part in (*FILE_JOBS[job.kind].parts, REVIEW)}
    for name in present:
        if files.job_of(name) in ended and name not in needed:
            service.files.remove(name)
