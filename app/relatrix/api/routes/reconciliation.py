"""The Reconciliation Service API, whose clients send forms, and may be pages of another origin."""

from collections.abc import Callable, Coroutine
from typing import Any

from fastapi import Request, Response
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool

from relatrix.api import bodies, guard, keyless
from relatrix.api.guard import GuardedRoute, needs
from relatrix.schemas.common import Refusal, invalid_request
from relatrix.schemas.names import Identifier
from relatrix.schemas.reconciliation import QUERY_BATCH, Candidates, Manifest, ReconciliationQuery
from relatrix.services import keys, reconciliation
from relatrix.services.reconciliation import KEY_PARAMETER

_FORM = "application/x-www-form-urlencoded"
_GRAPH: TypeAdapter[str] = TypeAdapter(Identifier)
_QUERIES = {"type": "string", "description": "A JSON object of queries: `query`, `type`, `limit` and `properties`."}
_PARAMETERS = [
    {"name": "graph", "in": "path", "required": True, "schema": _GRAPH.json_schema()},
    {"name": KEY_PARAMETER, "in": "query", "schema": {"type": "string"}, "description": "A key with the read scope."},
    {"name": "queries", "in": "query", "schema": _QUERIES},
]
_BODY = {"content": {_FORM: {"schema": {"type": "object", "properties": {"queries": _QUERIES}}}}}


class _KeyInUrlRoute(GuardedRoute):
    """OpenRefine can be given nothing but a URL, so the key may stand there."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        guarded = super().get_route_handler()

        async def with_key(request: Request) -> Response:
            key = bodies.parameters(request.scope["query_string"]).get(KEY_PARAMETER)
            if key is not None:
                headers = [(b"authorization", f"Bearer {key}".encode()), *request.scope["headers"]]
                request = Request({**request.scope, "headers": headers}, request.receive)
            return await guarded(request)

        return with_key


router = guard.router("/v1/graphs/{graph}/reconcile", "Look-ups")
router.route_class = _KeyInUrlRoute


@router.get("", response_model=Manifest | dict[str, Candidates], openapi_extra=needs("read", parameters=_PARAMETERS))
async def describe_reconciliation(request: Request) -> Response:
    """The service's manifest. With `queries`, the same as a POST."""
    return await _respond(request, b"")


@router.post(
    "",
    response_model=Manifest | dict[str, Candidates],
    openapi_extra=needs("read", parameters=_PARAMETERS, requestBody=_BODY),
)
async def reconcile(request: Request) -> Response:
    """The candidates for each query, by the Reconciliation Service API 0.2."""
    most_mb = request.app.state.service.settings.max_body_mb
    return await _respond(request, await bodies.limited(request, most_mb, "RELATRIX_MAX_BODY_MB").body())


async def _respond(request: Request, form: bytes) -> Response:
    service = request.app.state.service
    graph, queries, has_key_in_url = await run_in_threadpool(_read, request, form)
    is_keyed = await run_in_threadpool(keys.required, service)
    if has_key_in_url and is_keyed and request.state.grant.scope != "read":
        detail = "A URL is easily seen by others, so a key in it must have only the read scope. Make such a key."
        raise Refusal(403, "insufficient_scope", detail)

    # A page can send no key but one that it knows. With no keys, only a local page's wish for the manifest gets here.
    is_foreign = not is_keyed and keyless.has_foreign_origin(dict(request.scope["headers"]))
    reply: object
    if queries is None:
        base_url = str(request.base_url)
        reply = await run_in_threadpool(reconciliation.describe, service, graph, base_url, with_types=not is_foreign)
    else:
        async with request.app.state.meter.metered(request.receive):
            reply = await run_in_threadpool(reconciliation.reconcile, service, graph, queries)
    headers = {"Access-Control-Allow-Origin": "*"} if is_keyed or is_foreign else {}
    return Response(to_json(reply), media_type="application/json", headers=headers | {"Vary": "Origin"})


def _read(request: Request, form: bytes) -> tuple[str, dict[str, ReconciliationQuery] | None, bool]:
    """The graph, any queries, and whether the URL has a key."""
    in_url = bodies.parameters(request.scope["query_string"])
    given = bodies.parameters(form, fields=list(in_url.items()))
    if given.keys() - {"queries", KEY_PARAMETER}:
        detail = f"Send only `queries`, with JSON as its value, in the URL or in a body of the type {_FORM}."
        raise Refusal(422, "invalid_request", detail)
    try:
        graph = _GRAPH.validate_python(request.path_params["graph"])
        queries = None
        if "queries" in given:
            queries = QUERY_BATCH.validate_python(bodies.parse_json(given["queries"].encode(), "`queries`"))
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False, include_input=False)) from None
    return graph, queries, KEY_PARAMETER in in_url
