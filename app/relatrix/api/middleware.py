"""What surrounds every request: its id, the check on where it came from, its log line and its metrics."""

import asyncio
import logging
import re
import secrets
import time

from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from relatrix import logs
from relatrix.api import keyless, problems
from relatrix.api.local_user import OwnConnections
from relatrix.api.metrics import Metrics
from relatrix.schemas.common import Refusal, shutting_down
from relatrix.services import keys
from relatrix.services.context import Service

_log = logging.getLogger("relatrix.requests")

_CALLERS_ID = re.compile(rb"[\w.:-]{1,128}")


class Surround:
    def __init__(self, app: ASGIApp, service: Service, metrics: Metrics) -> None:
        self._app = app
        self._service = service
        self._metrics = metrics
        self._own_connections = OwnConnections()
        self._keyed = keys.required(service)  # once true it stays true, so probes pass during a database outage

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start, status = time.perf_counter(), 0
        headers = dict(scope["headers"])
        request_id = headers.get(b"x-request-id", b"")
        if not _CALLERS_ID.fullmatch(request_id):
            request_id = secrets.token_hex(8).encode()
        logs.request_id.set(request_id.decode())

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                marks = [(b"x-request-id", request_id), (b"x-content-type-options", b"nosniff")]
                message["headers"] = [*message.get("headers", ()), *marks]
            await send(message)

        try:
            refusal = None if self._keyed else keyless.find_objection(scope, headers, self._own_connections)
            if refusal is not None:
                await self._require_keys(refusal)
            await self._app(scope, receive, send_marked)
        except Exception as error:
            if status:  # part of a download has gone out; breaking the connection shows that it is not whole
                raise
            await problems.respond(problems.explain(error))(scope, receive, send_marked)
        except asyncio.CancelledError:  # by Uvicorn, when a shutdown can wait no longer; it would answer in plain text
            if status:
                raise
            await problems.respond(shutting_down().problem)(scope, receive, send_marked)
        finally:
            seconds = time.perf_counter() - start
            self._metrics.observe(scope["method"], getattr(scope.get("route"), "path", None), status, seconds)
            fields = {"method": scope["method"], "path": scope["path"], "status": status, "seconds": round(seconds, 6)}
            _log.info("request", extra={"fields": fields})

    async def _require_keys(self, otherwise: Refusal) -> None:
        self._keyed = await run_in_threadpool(keys.required, self._service)
        if not self._keyed:
            raise otherwise
