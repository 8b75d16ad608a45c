"""What every ``/v1`` route checks before its own code runs: the key, then the parameters, then the body.

This is a route class and not a dependency, because FastAPI reads a whole body before it runs any dependency.
"""

import inspect
import re
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel, ValidationError

from relatrix.api import bodies
from relatrix.schemas.common import Refusal, invalid_request
from relatrix.schemas.keys import Scope
from relatrix.schemas.names import IDENTIFIER_PATTERN
from relatrix.services import keys
from relatrix.services.context import Service
from relatrix.services.keys import Grant

_PROBLEM = {
    "description": "A problem, with a stable `code`.",
    "content": {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}},
}
_IDENTIFIER = re.compile(IDENTIFIER_PATTERN)
_SMALL_BODY_BYTES = 16_384
IDEMPOTENCY_KEY_CHARACTERS = 255


def needs(scope: Scope, *, filters: bool = False, **more: Any) -> dict[str, Any]:
    """A route's ``openapi_extra``. One that ``filters`` limits its answer to the key's graphs by itself."""
    return {"x-scope": scope, "x-filters-by-key": filters, "security": [{"key": []}], **more}


def router(prefix: str, tag: str) -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute, responses={"4XX": _PROBLEM, "5XX": _PROBLEM})


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def _grant(request: Request) -> Grant:
    grant: Grant = request.state.grant
    return grant


Running = Annotated[Service, Depends(_service)]
Granted = Annotated[Grant, Depends(_grant)]
IdempotencyKey = Annotated[
    str | None, Header(max_length=IDEMPOTENCY_KEY_CHARACTERS, description="A repeat gives the same job back.")
]


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        extra = self.openapi_extra or {}
        # A route that documents its own parameters also reads them: it gets the request and gives the response.
        is_bare = "parameters" in extra
        handle = self.endpoint if is_bare else super().get_route_handler()
        scope, filters = extra["x-scope"], extra["x-filters-by-key"]  # a route that names no scope cannot start
        queues = scope != "read" and "requestBody" not in extra  # an upload takes its turn once it has arrived
        # A bare route meters itself, and one that waits for a job does no work.
        is_metered = scope == "read" and not is_bare and not inspect.iscoroutinefunction(self.endpoint)
        body_schema: Any = self.body_field.field_info.annotation if self.body_field else None

        async def guarded(request: Request) -> Response:
            service: Service = request.app.state.service
            grant = request.state.grant = await _authenticate(service, request, reads_head=is_bare)
            grant.require_scope(scope)
            if not filters:
                grant.require_graph(request.path_params.get("graph"))
            if "\0" in request.scope["path"]:
                raise Refusal(422, "invalid_request", "The path holds a NUL character. Remove it.")
            if is_bare:
                bare: Response = await handle(request)
                return bare
            given = bodies.parameters(request.scope["query_string"], lists=["between"])
            if given and not self.dependant.query_params:
                raise invalid_request([{"loc": (name,), "type": "extra_forbidden", "msg": ""} for name in given])
            turn: AbstractAsyncContextManager[None] = nullcontext()
            receive = request.receive
            if body_schema is not None:
                request = await _with_body(service, request, body_schema)
            if queues:
                turn = request.app.state.writes.turn(request.path_params.get("graph"))
            elif is_metered:
                turn = request.app.state.meter.metered(receive)
            async with turn:
                response: Response = await handle(request)
            return response

        return guarded


async def _authenticate(service: Service, request: Request, reads_head: bool) -> Grant:
    """With ``reads_head``, the same look-up leaves where the route's graph stands in ``request.state.head``."""
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    key = secret.strip() if scheme.lower() == "bearer" else None
    graph = request.path_params.get("graph", "")
    wanted = graph if reads_head and _IDENTIFIER.fullmatch(graph) else None
    grant, request.state.head = await keys.authenticate(service, key, wanted)
    return grant


class _Validated(Request):
    """Hands FastAPI a body that is already read and checked, whatever content type it came with."""

    def __init__(self, request: Request, content: BaseModel) -> None:
        headers = [(name, value) for name, value in request.scope["headers"] if name != b"content-type"]
        super().__init__({**request.scope, "headers": [*headers, (b"content-type", b"application/json")]})
        self._content = content

    async def body(self) -> bytes:
        return b"{}"

    async def json(self) -> BaseModel:
        return self._content


async def _with_body(service: Service, request: Request, schema: type[BaseModel]) -> Request:
    text = await bodies.limited(request, service.settings.max_body_mb, "RELATRIX_MAX_BODY_MB").body()
    if len(text) <= _SMALL_BODY_BYTES:
        return _Validated(request, _content(text, schema))
    return _Validated(request, await to_thread.run_sync(_content, text, schema, limiter=request.app.state.parsers))


def _content(text: bytes, schema: type[BaseModel]) -> BaseModel:
    try:
        return schema.model_validate(bodies.parse_json(text) if text else {})
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False, include_input=False)) from None
