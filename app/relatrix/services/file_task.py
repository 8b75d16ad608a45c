"""What a job on uploaded files does, in its own process: the steps of the command, between two visits to the store."""

from datetime import UTC, datetime, timedelta
from pathlib import PurePath
from typing import Any

from relatrix.file_jobs import catalogue
from relatrix.file_jobs.reading import FileContent
from relatrix.file_jobs.reviewing import write_review
from relatrix.file_jobs.sheets import Source
from relatrix.schemas.file_jobs import FILE_JOBS, REVIEW, ResultFile, part_name
from relatrix.services import uploads
from relatrix.services.attempts import Attempt
from relatrix.services.file_jobs import FileRequest, result_file
from relatrix.settings import MEGABYTE
from relatrix_models.fitting import Progress


def perform(attempt: Attempt, text: str) -> None:
    service = attempt.service
    kind = attempt.job.kind
    request = FileRequest.model_validate_json(text)
    control = attempt.control()
    control.report(Progress(0, "reading"))
    sources = catalogue.read_inputs(kind, _fetch_inputs(attempt, request), request.reading)
    first_input = sources[FILE_JOBS[kind].inputs[0]]
    names = _name_parts(kind, first_input, request.format)
    catalogue.check_formats(kind, sources, names)

    parameters = FILE_JOBS[kind].parameters.model_validate(request.parameters)
    result = catalogue.run_job(kind, sources, parameters, control.part(0.1, 0.9))

    control.report(Progress(0.9, "writing"))
    written = {}
    for part, name in names.items():
        written[part] = _store(attempt, part, name, result.write(part, name))
    if request.review:
        review = write_review(kind, first_input, result.parts["table"], request.reading)
        written[REVIEW] = _store(attempt, REVIEW, part_name(names["table"], REVIEW), review)
    expires_at = datetime.now(UTC) + timedelta(hours=service.settings.keep_files_hours)
    attempt.succeed(result.report.model_dump(mode="json") | {"files": written, "expires_at": expires_at.isoformat()})
    uploads.remove(service, attempt.job.id)


def _store(attempt: Attempt, part: str, name: str, content: bytes) -> dict[str, Any]:
    """Gives the part's entry in the job's result."""
    attempt.service.files.put(result_file(attempt.job, part), content)
    return ResultFile(name=name, bytes=len(content)).model_dump()


def _fetch_inputs(attempt: Attempt, request: FileRequest) -> dict[str, FileContent]:
    max_bytes = int(attempt.service.settings.max_decompressed_mb * MEGABYTE)
    contents = {}
    first_number = 1
    for role, stored in request.inputs.items():
        pieces = uploads.pieces(attempt.service, attempt.job.id, stored.checksums, first_number)
        contents[role] = FileContent(stored.name, b"".join(pieces), max_bytes)
        first_number += len(stored.checksums)
    return contents


def _name_parts(kind: str, first_input: Source, format_: str | None) -> dict[str, str]:
    """A file's name for each of the job's tables. The ending of each says its format."""
    input_name = first_input.name if first_input.ending else f"{first_input.name}.{first_input.format}"
    table = FILE_JOBS[kind].result_name(input_name)
    if format_ is not None:
        table = f"{PurePath(table.removesuffix('.gz')).stem}.{format_}"
    return {part: table if part == "table" else part_name(table, part) for part in FILE_JOBS[kind].parts}
