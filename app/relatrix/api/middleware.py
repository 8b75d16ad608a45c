"""What surrounds every request: its id, the check on where it came from, its log line and its metrics."""

import ipaddress
import logging
import re
import secrets
import time
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from relatrix import logs
from relatrix.api import problems
from relatrix.api.metrics import Metrics
from relatrix.schemas.common import Refusal
from relatrix.services import keys
from relatrix.services.context import Service

_log = logging.getLogger("relatrix.requests")

_CALLERS_ID = re.compile(rb"[\w.:-]{1,128}")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@lru_cache(maxsize=64)
def _foreign(host: bytes, origin: bytes | None) -> str | None:
    """The header that shows a request to come from another site: by a rebound DNS name, or from its page."""
    try:
        address = urlsplit(f"//{host.decode()}")
        if not is_loopback(address.hostname or "") or address.netloc != host.decode() or address.username is not None:
            return "Host"
    except ValueError:
        return "Host"
    return None if origin in (None, b"http://" + host, b"https://" + host) else "Origin"


class Surround:
    def __init__(self, app: ASGIApp, service: Service, metrics: Metrics) -> None:
        self._app = app
        self._service = service
        self._metrics = metrics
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
            await self._check_source(headers)
            await self._app(scope, receive, send_marked)
        except Exception as error:
            if status:  # part of a download has gone out; breaking the connection shows that it is not whole
                raise
            await problems.respond(problems.explain(error))(scope, receive, send_marked)
        finally:
            seconds = time.perf_counter() - start
            self._metrics.observe(scope["method"], getattr(scope.get("route"), "path", None), status, seconds)
            fields = {"method": scope["method"], "path": scope["path"], "status": status, "seconds": round(seconds, 6)}
            _log.info("request", extra={"fields": fields})

    async def _check_source(self, headers: dict[bytes, bytes]) -> None:
        if self._keyed or (header := _foreign(headers.get(b"host", b""), headers.get(b"origin"))) is None:
            return
        self._keyed = await run_in_threadpool(keys.required, self._service)
        if not self._keyed:
            detail = f"With no key, this service serves only its own machine, and the {header} header names another."
            raise Refusal(403, f"foreign_{header.lower()}", f"{detail} {keys.HOW_TO_MAKE_A_KEY}")
