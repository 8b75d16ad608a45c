"""Questions to a graph."""

import re
from typing import Annotated, Any

from fastapi import Query as InUrl
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from relatrix.api import bodies, guard, problems
from relatrix.api.guard import Running, needs
from relatrix.ingest.export import MEDIA_TYPES
from relatrix.schemas.cells import Constraint, ConstraintSearch, Predict, Prediction
from relatrix.schemas.common import Batch, Failure, Notice, Page, invalid_request
from relatrix.schemas.names import Identifier
from relatrix.schemas.questions import (
    Answers,
    EmbeddingParameters,
    Equality,
    Explanation,
    Queries,
    Query,
    QueryParameters,
    Similar,
    SimilarParameters,
    Statements,
    TermPairs,
    Verdict,
)
from relatrix.services import embeddings, questions
from relatrix.services.replies import IN_MEMORY_BYTES, Results

router = guard.router("/v1/graphs/{graph}", "Questions")

_JSON = "application/json"
_OUTER_PLUS = re.compile(rb"=\+|\+(&|$)")
_GRAPH: TypeAdapter[str] = TypeAdapter(Identifier)
_PARAMETERS = [{"name": "graph", "in": "path", "required": True, "schema": _GRAPH.json_schema()}] + [
    {"name": name, "in": "query", "required": False, "schema": schema}
    for name, schema in QueryParameters.model_json_schema()["properties"].items()
]


@router.get("/query", response_model=Answers, openapi_extra=needs("read", parameters=_PARAMETERS))
async def query(request: Request) -> Response:
    """Ranked answers. Leave out exactly one of `subject`, `relation` and `object`.

    Repeat `path` or `candidates` for each name. `where`, `all_of` and `any_of` are JSON text.
    """
    # The busiest route reads its own parameters: FastAPI's way costs as much as the answer does.
    graph, asked = _read(request)
    service = request.app.state.service
    head = request.state.head
    if (result := questions.ask_at_once(service, head, asked)) is None:
        async with request.app.state.meter.metered(request.receive):
            result = await run_in_threadpool(questions.ask, service, graph, asked, head)
    if isinstance(result, Failure):
        return problems.respond(result.error)
    if _OUTER_PLUS.search(request.scope["query_string"]):
        detail = "A + at the start or end of a name was read as a space, and trimmed. In a URL, write + as %2B."
        result["warnings"].append(Notice(code="unescaped_plus", detail=detail))
    # Checking ranked answers against their schema would take as long as finding them, so only the tests do.
    return Response(to_json(result), media_type=_JSON)


def _read(request: Request) -> tuple[str, Query]:
    given: dict[str, Any] = bodies.parameters(request.scope["query_string"], lists=("path", "candidates"))
    for name in given.keys() & {"where", "all_of", "any_of"}:
        given[name] = bodies.parse_json(given[name].encode(), name)
    try:
        return _GRAPH.validate_python(request.path_params["graph"]), Query.model_validate(given, strict=False)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


def sent(results: Results) -> Response:
    if results.size <= IN_MEMORY_BYTES:
        return Response(b"".join(results.chunks()), media_type=_JSON)
    return StreamingResponse(results.chunks(), headers={"Content-Length": str(results.size)}, media_type=_JSON)


@router.post("/query", response_model=Batch[Answers], openapi_extra=needs("read"))
def query_batch(graph: Identifier, body: Queries, service: Running) -> Response:
    return sent(questions.ask_all(service, graph, body))


@router.get("/similar", openapi_extra=needs("read"))
def similar(graph: Identifier, wanted: Annotated[SimilarParameters, InUrl()], service: Running) -> Similar:
    """The entities most like one, by their matrices and their attributes."""
    return questions.most_alike(service, graph, wanted)


@router.get(
    "/embeddings",
    response_class=Response,
    responses={200: {"content": {MEDIA_TYPES["parquet"]: {}}}},
    openapi_extra=needs("read"),
)
def export_embeddings(graph: Identifier, wanted: Annotated[EmbeddingParameters, InUrl()], service: Running) -> Response:
    """A Parquet file with each learned `name`, and its matrix as a flat `vector`."""
    return Response(embeddings.export(service, graph, wanted), media_type=MEDIA_TYPES["parquet"])


@router.post("/check", response_model=Batch[Verdict], openapi_extra=needs("read"))
def check(graph: Identifier, body: Statements, service: Running) -> Response:
    """The chance that each statement is true."""
    return sent(questions.check(service, graph, body))


@router.post("/explain", response_model=Batch[Explanation], openapi_extra=needs("read"))
def explain(graph: Identifier, body: Statements, service: Running) -> Response:
    """The stored facts that support each statement, and the rules that join them."""
    return sent(questions.explain(service, graph, body))


@router.post("/predict", response_model=Batch[Prediction], openapi_extra=needs("read"))
def predict(graph: Identifier, body: Predict, service: Running) -> Response:
    """Each cell's value, with a probability or an 80% interval, and the evidence for it."""
    return sent(questions.predict(service, graph, body))


@router.get("/constraints", openapi_extra=needs("read"))
def list_constraints(
    graph: Identifier, search: Annotated[ConstraintSearch, InUrl()], service: Running
) -> Page[Constraint]:
    """What holds in each table, apart from a few errors. It needs no model."""
    return questions.constraints(service, graph, search)


@router.post("/equal", response_model=Batch[Equality], openapi_extra=needs("read"))
def equal(graph: Identifier, body: TermPairs, service: Running) -> Response:
    """Whether two terms denote the same thing, or for terms with several answers the same set."""
    return sent(questions.equal(service, graph, body))
