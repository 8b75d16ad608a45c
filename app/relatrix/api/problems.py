"""Every error leaves the service as an RFC 9457 problem."""

import logging
from collections.abc import Mapping

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from relatrix.engine.work import Stopped
from relatrix.schemas.common import Problem, Refusal, invalid_request
from relatrix.store.faults import as_refusal

_log = logging.getLogger(__name__)

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "5"}}
_ROUTING_CODES = {404: "unknown_route", 405: "method_not_allowed"}


def respond(problem: Problem, headers: Mapping[str, str] | None = None) -> Response:
    headers = headers or _HEADERS.get(problem.status)
    unset = {name for name, value in problem if value is None}  # a null further in, such as a sample's sheet, stays
    return Response(problem.model_dump_json(exclude=unset), problem.status, headers, "application/problem+json")


def explain(error: Exception) -> Problem:
    if isinstance(error, Stopped):
        return error.refusal.problem
    if isinstance(error, ClientDisconnect):
        return Refusal(400, "incomplete_request", "The connection closed early, so nothing was stored.").problem
    if (refusal := as_refusal(error)) is None:
        _log.error("A request failed unexpectedly.", exc_info=error)
        detail = "Something went wrong in the service. Its log has more, under this reply's X-Request-ID."
        return Refusal(500, "internal_error", detail).problem
    if refusal.problem.status >= 500:
        _log.warning("%s: %s", refusal.problem.code, error.__cause__ or error)
    return refusal.problem


def install(app: FastAPI) -> None:
    """For the errors that FastAPI would answer in its own way. The middleware catches all others."""

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        return respond(invalid_request(error.errors()).problem)

    @app.exception_handler(HTTPException)
    async def unroutable(request: Request, error: HTTPException) -> Response:
        code = _ROUTING_CODES.get(error.status_code, "invalid_request")
        detail = f"{error.detail}: {request.method} {request.scope['path'][:200]!r}. The routes are listed at /docs."
        return respond(Refusal(error.status_code, code, detail).problem, error.headers)
