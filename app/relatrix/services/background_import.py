"""An import as a job. The upload waits in the model store, in parts, so that any worker can take it."""

import tempfile
import uuid
from contextlib import suppress
from typing import BinaryIO, cast

from sqlalchemy import Connection

from relatrix.schemas.common import Refusal, Request
from relatrix.schemas.files import Imported, ImportOptions
from relatrix.schemas.jobs import Job
from relatrix.services import jobs, transfer
from relatrix.services.attempts import Attempt
from relatrix.services.context import Service
from relatrix.settings import MEGABYTE
from relatrix.store import files
from relatrix_models.fitting.control import Progress

_PART_BYTES = 16 * MEGABYTE


class Import(Request):
    options: ImportOptions
    parts: list[str]  # the SHA-256 of each


def start(service: Service, graph: str, file: BinaryIO, options: ImportOptions, idempotency_key: str | None) -> Job:
    """The graph need not exist yet: the job creates it, if it succeeds."""
    job_id, parts, job = uuid.uuid4().hex, [], None
    try:
        file.seek(0)
        while part := file.read(_PART_BYTES):
            parts.append(files.digest(part))
            service.files.put(_file(job_id, len(parts)), part)
        order = jobs.Order("import", Import(options=options, parts=parts), idempotency_key, graph, id=job_id)
        with service.database.writing() as connection:
            queued = jobs.enqueue(service, connection, order)
        return (job := queued)
    finally:
        if job is None or job.id != job_id:  # no job will ever tell the sweep that these are ours
            with suppress(Refusal):
                for number in range(1, len(parts) + 1):
                    service.files.remove(_file(job_id, number))


def perform(attempt: Attempt, text: str) -> None:
    """The job ends in the import's own transaction, so one that was cancelled or taken over stores nothing."""
    request, report = Import.model_validate_json(text), attempt.control().report

    def finish(connection: Connection, reply: Imported) -> None:
        attempt.finish(connection, reply.model_dump(mode="json"))

    with tempfile.TemporaryFile() as file:
        for number, sha256 in enumerate(request.parts, 1):
            report(Progress(0.1 * number / len(request.parts), "fetching"))
            part = attempt.service.files.read(_file(attempt.job.id, number))
            if part is None or files.digest(part) != sha256:
                detail = "The upload is missing from the model store, or damaged. Import the file again."
                raise Refusal(503, "upload_lost", detail)
            file.write(part)
        file.seek(0)
        transfer.import_file(
            attempt.service,
            attempt.job.graph,
            cast(BinaryIO, file),
            request.options,
            report=lambda fraction, stage: report(Progress(0.1 + 0.9 * fraction, stage)),
            finish=finish,
        )


def _file(job_id: str, number: int) -> str:
    return f"{files.UPLOADS}/{job_id}.{number}"
