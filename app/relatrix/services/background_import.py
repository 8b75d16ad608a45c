"""An import as a job."""

import tempfile
from typing import BinaryIO, cast

from sqlalchemy import Connection

from relatrix.schemas.common import Request
from relatrix.schemas.files import Imported, ImportOptions
from relatrix.schemas.jobs import Job
from relatrix.services import jobs, transfer, uploads
from relatrix.services.attempts import Attempt
from relatrix.services.context import Service
from relatrix_models.fitting import Progress


class Import(Request):
    options: ImportOptions
    parts: uploads.Checksums


def start(service: Service, graph: str, file: BinaryIO, options: ImportOptions, idempotency_key: str | None) -> Job:
    """The graph need not exist yet: the job creates it, if it succeeds."""

    def order_for(checksums: list[uploads.Checksums]) -> jobs.Order:
        return jobs.Order("import", Import(options=options, parts=checksums[0]), idempotency_key, graph)

    return uploads.submit(service, [file], order_for)


def perform(attempt: Attempt, text: str) -> None:
    """The job ends in the import's own transaction, so one that was cancelled or taken over stores nothing."""
    request, report = Import.model_validate_json(text), attempt.control().report

    def finish(connection: Connection, reply: Imported) -> None:
        attempt.finish(connection, reply.model_dump(mode="json"))

    with tempfile.TemporaryFile() as file:
        for number, piece in enumerate(uploads.pieces(attempt.service, attempt.job.id, request.parts), 1):
            report(Progress(0.1 * number / len(request.parts), "fetching"))
            file.write(piece)
        file.seek(0)
        transfer.import_file(
            attempt.service,
            attempt.job.graph,
            cast(BinaryIO, file),
            request.options,
            report=lambda fraction, stage: report(Progress(0.1 + 0.9 * fraction, stage)),
            finish=finish,
        )
