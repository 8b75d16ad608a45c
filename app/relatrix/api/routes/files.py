"""Whole jobs on uploaded files, which touch no graph."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import PurePath
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Query, Request
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.concurrency import run_in_threadpool

from relatrix.api import bodies, guard
from relatrix.api.guard import IDEMPOTENCY_KEY_CHARACTERS, Granted, Running, needs
from relatrix.ingest.export import MEDIA_TYPES
from relatrix.ingest.problems import listed, shown
from relatrix.ingest.sources.text import blocks
from relatrix.schemas.common import Refusal
from relatrix.schemas.file_jobs import FILE_JOBS, SHEET_OPTIONS, FileJob, FileOptions, FilePart
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.jobs import Job
from relatrix.services import file_jobs
from relatrix.services.downloads import closing_after
from relatrix.services.file_jobs import SentFile

router = guard.router("/v1", "Files")

_BYTES = {"type": "string", "format": "binary"}
_ANY_MEDIA_TYPE = "application/octet-stream"
_MEDIA_TYPES = {f".{ending}": media_type.partition(";")[0] for ending, media_type in MEDIA_TYPES.items()}
_MEDIA_TYPES |= {".svg": "image/svg+xml", ".json": "application/json"}
_LISTS = ("only", "where", "path", "time")  # the options that may be repeated


def _document_parameters() -> list[dict[str, Any]]:
    """Each job has its own, so the route reads them itself. One that not all take says which do."""
    schemas = FileOptions.model_json_schema()["properties"]
    own_schemas = {kind: job.parameters.model_json_schema()["properties"] for kind, job in FILE_JOBS.items()}
    for name in dict.fromkeys(name for own in own_schemas.values() for name in own):
        takers = {kind: own[name] for kind, own in own_schemas.items() if name in own}
        description = " ".join(f"{kind}: {schema['description']}" for kind, schema in takers.items())
        schemas[name] = next(iter(takers.values())) | {"description": description}
    schemas |= {name: ImportOptions.model_json_schema()["properties"][name] for name in SHEET_OPTIONS}
    return [
        {"name": "job", "in": "path", "required": True, "schema": {"type": "string", "enum": list(FILE_JOBS)}},
        {"name": "idempotency-key", "in": "header", "required": False, "schema": {"type": "string"}},
        *({"name": name, "in": "query", "required": False, "schema": schema} for name, schema in schemas.items()),
    ]


def _document_body() -> dict[str, Any]:
    parts = {role: _BYTES for job in FILE_JOBS.values() for role in (*job.inputs, *job.optional_inputs)}
    form = {"schema": {"type": "object", "properties": parts}}
    return {"required": True, "content": {"multipart/form-data": form, _ANY_MEDIA_TYPE: {"schema": _BYTES}}}


@router.post(
    "/files/{job}",
    status_code=202,
    response_model=Job,
    openapi_extra=needs("write", filters=True, parameters=_document_parameters(), requestBody=_document_body()),
)
async def start_file_job(request: Request) -> JSONResponse:
    """Fill, clean, deduplicate or forecast from the multipart part `file`, or match `left` with `right`.

    `clean` also takes `examples`. `apply` makes in `file` the changes that are left in an earlier job's `review`.
    A single file may be the raw body. Only this key, or an admin, sees the job.
    """
    service = request.app.state.service
    kind = request.path_params["job"]
    if kind not in FILE_JOBS:
        raise Refusal(404, "unknown_route", f"There is no job {shown(kind)}. Choose from {listed(list(FILE_JOBS))}.")
    idempotency_key = request.headers.get("idempotency-key")
    if idempotency_key and len(idempotency_key) > IDEMPOTENCY_KEY_CHARACTERS:
        raise Refusal(
            422, "invalid_request", f"An Idempotency-Key has at most {IDEMPOTENCY_KEY_CHARACTERS} characters."
        )
    limited = bodies.limited(request, service.settings.max_upload_mb, "RELATRIX_MAX_UPLOAD_MB")
    async with bodies.uploads(limited) as (uploads, fields):
        given = bodies.parameters(request.scope["query_string"], _LISTS, fields)
        inputs = _assign_roles(kind, FILE_JOBS[kind], uploads)
        job = await run_in_threadpool(
            file_jobs.start, service, kind, inputs, given, request.state.grant, idempotency_key
        )
    return JSONResponse(job.model_dump(mode="json"), 202)


def _assign_roles(kind: str, job: FileJob, uploads: Iterable[bodies.Upload]) -> dict[str, SentFile]:
    """A part has the role that it is named after. The others take the remaining roles in their order."""
    roles = (*job.inputs, *job.optional_inputs)
    assigned = {}
    others = []
    for upload in uploads:
        if upload.part in roles and upload.part not in assigned:
            assigned[upload.part] = upload
        else:
            others.append(upload)
    free_roles = [role for role in job.inputs if role not in assigned]
    if len(others) != len(free_roles):
        optional = f", and may have {listed(job.optional_inputs)}" if job.optional_inputs else ""
        raise Refusal(422, "invalid_request", f"{kind} needs the multipart files {listed(job.inputs)}{optional}.")
    assigned |= zip(free_roles, others, strict=True)
    return {role: SentFile(assigned[role].filename, assigned[role].file) for role in roles if role in assigned}


@router.get(
    "/jobs/{id}/file",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in (*_MEDIA_TYPES.values(), _ANY_MEDIA_TYPE)}}},
    openapi_extra=needs("read", filters=True),
)
def get_job_file(id: str, wanted: Annotated[FilePart, Query()], grant: Granted, service: Running) -> StreamingResponse:
    """The result of a job on files, or with `part` another of the tables that the job's `files` lists."""
    described, content = file_jobs.open_result(service, id, wanted.part, grant)
    cleanup = ExitStack()
    cleanup.enter_context(content)
    name = quote(described.name, safe="")
    headers = {
        "Content-Disposition": f"attachment; filename=\"{name}\"; filename*=UTF-8''{name}",
        "Content-Length": str(described.bytes),
        # A copy keeps the encoding of its original, so no charset is claimed.
        "Content-Type": _MEDIA_TYPES.get(PurePath(described.name).suffix.lower(), _ANY_MEDIA_TYPE),
    }
    return StreamingResponse(closing_after(blocks(content), cleanup), headers=headers)


@router.delete("/jobs/{id}/file", status_code=204, openapi_extra=needs("write", filters=True))
def delete_job_file(id: str, grant: Granted, service: Running) -> None:
    """Delete a job's files, and what its report quotes from them. A job that has not ended is cancelled."""
    file_jobs.delete_result(service, id, grant)
