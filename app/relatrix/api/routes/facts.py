"""Facts, one by one or as files."""

from typing import Annotated

from fastapi import Query, Request
from fastapi.responses import JSONResponse, StreamingResponse
from starlette.concurrency import run_in_threadpool

from relatrix.api import bodies, guard
from relatrix.api.guard import IdempotencyKey, Running, needs
from relatrix.ingest.export import MEDIA_TYPES
from relatrix.schemas.common import CountedPage, Page, Paging
from relatrix.schemas.facts import Deleted, DeleteFacts, Fact, FactFilter, WriteFacts, Written
from relatrix.schemas.files import ExportOptions, Imported, ImportOptions
from relatrix.schemas.jobs import Job
from relatrix.schemas.names import Identifier
from relatrix.schemas.sources import StoredTable
from relatrix.services import background_import, catalogue, fact_pages, facts, stored_tables, table_export, transfer

router = guard.router("/v1/graphs/{graph}", "Facts")

_BYTES = {"type": "string", "format": "binary"}
_UPLOAD = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _BYTES},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BYTES}, "required": ["file"]}},
    },
}


@router.post("/facts", openapi_extra=needs("write"))
def write_facts(graph: Identifier, body: WriteFacts, service: Running) -> Written:
    """Store all of the facts or none. The first write creates the graph."""
    return facts.write(service, graph, body)


@router.post("/facts/delete", openapi_extra=needs("write"))
def delete_facts(graph: Identifier, body: DeleteFacts, service: Running) -> Deleted:
    return facts.delete(service, graph, body.facts, body.expect)


@router.get("/facts", openapi_extra=needs("read"))
def list_facts(graph: Identifier, wanted: Annotated[FactFilter, Query()], service: Running) -> CountedPage[Fact]:
    page = fact_pages.page(service, graph, wanted)
    page = catalogue.with_labels(service, graph, page) if wanted.labels else page
    return CountedPage(**dict(page), total=catalogue.count_facts(service, graph, wanted) if wanted.count else None)


@router.post(
    "/imports",
    response_model=Imported,
    responses={202: {"model": Job, "description": "With `background`, the job."}},
    openapi_extra=needs("write", requestBody=_UPLOAD),
)
async def import_file(
    graph: Identifier,
    options: Annotated[ImportOptions, Query()],
    request: Request,
    service: Running,
    idempotency_key: IdempotencyKey = None,
) -> Imported | JSONResponse:
    """Store the facts, table or database in a file, sent as the raw body or as the multipart part `file`."""
    limited = bodies.limited(request, service.settings.max_upload_mb, "RELATRIX_MAX_UPLOAD_MB")
    async with bodies.upload(limited) as (file, filename):
        options = options.model_copy(update={"filename": options.filename or filename})
        if options.background:
            job = await run_in_threadpool(background_import.start, service, graph, file, options, idempotency_key)
            return JSONResponse(job.model_dump(mode="json"), 202)
        async with request.app.state.writes.turn(graph):
            return await run_in_threadpool(transfer.import_file, service, graph, file, options)


@router.get("/tables", openapi_extra=needs("read"))
def list_tables(graph: Identifier, paging: Annotated[Paging, Query()], service: Running) -> Page[StoredTable]:
    """The imported tables that the graph remembers."""
    return stored_tables.page(service, graph, paging)


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
    openapi_extra=needs("read"),
)
def export_facts(graph: Identifier, options: Annotated[ExportOptions, Query()], service: Running) -> StreamingResponse:
    """Every fact or, with `layout=table`, one row an entity."""
    as_table = options.layout == "table"
    return StreamingResponse(
        table_export.export_table(service, graph, options) if as_table else transfer.export(service, graph, options),
        media_type=MEDIA_TYPES[options.format],
        headers={"Content-Disposition": f'attachment; filename="{graph}.{options.format}"'},
    )
