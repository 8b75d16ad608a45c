"""What surrounds every request: its id, the check on where it came from, its log line and its metrics."""

import asyncio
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
from relatrix.schemas.common import Refusal, shutting_down
from relatrix.services import keys
from relatrix.services.context import Service

_log = logging.getLogger("relatrix.requests")

_CALLERS_ID = re.compile(rb"[\w.:-]{1,128}")
_FORWARDING = frozenset(
    (b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip")
)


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


def _from_elsewhere(headers: dict[bytes, bytes]) -> Refusal | None:
    """Why a service with no key must not answer."""
    if (header := _foreign(headers.get(b"host", b""), headers.get(b"origin"))) is not None:
        code, sign = f"foreign_{header.lower()}", f"the {header} header names another"
    elif not _FORWARDING.isdisjoint(headers):
        code, sign = "forwarded_request", f"the {min(_FORWARDING.intersection(headers)).decode()} header shows a proxy"
    else:
        return None
    detail = f"With no key, this service serves only its own machine, and {sign}. {keys.HOW_TO_MAKE_A_KEY}"
    return Refusal(403, code, detail)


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
            if not self._keyed and (refusal := _from_elsewhere(headers)) is not None:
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
