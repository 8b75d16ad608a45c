"""Whom a service with no key answers: its own user and root, on this machine, and through no proxy."""

import ipaddress
import re
from functools import lru_cache
from urllib.parse import urlsplit

from starlette.types import Scope

from relatrix.api.local_user import OwnConnections
from relatrix.schemas.common import Refusal
from relatrix.services import keys

# What proxies, tunnels and CDNs add to a request.
_PROXY_HEADER_STARTS = (
    b"forwarded",
    b"via",
    b"x-forwarded-",
    b"x-real-ip",
    b"x-client-ip",
    b"true-client-ip",
    b"x-original-",
    b"x-envoy-",
    b"cf-connecting-ip",
    b"cdn-loop",
)
_RECONCILIATION = re.compile(r"/v1/graphs/[^/]+/reconcile")
_LOCAL_ORIGIN = re.compile(rb"https?://(localhost|127\.0\.0\.1|\[::1])(:\d+)?")


def is_loopback(host: str) -> bool:
    try:
        return host.lower() == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def find_objection(scope: Scope, headers: dict[bytes, bytes], own: OwnConnections) -> Refusal | None:
    """Why a service with no key must not answer this request, if it must not."""
    foreign = _find_foreign_header(headers.get(b"host", b""), headers.get(b"origin"))
    if foreign is not None and not (foreign == "Origin" and _is_local_page_asking_for_manifest(scope, headers)):
        return _refuse(f"foreign_{foreign.lower()}", f"its own machine, and the {foreign} header names another")
    for name in headers:
        if name.startswith(_PROXY_HEADER_STARTS):
            return _refuse("forwarded_request", f"its own machine, and the {name.decode()} header shows a proxy")
    if not scope["path"].startswith("/v1"):  # probes, metrics and the console's files hold no user's data
        return None
    if scope["http_version"] == "1.0":  # nginx's default, with no header to show it; clients speak 1.1
        return _refuse("forwarded_request", "its own machine, and HTTP/1.0 shows a proxy")
    if not own.includes(scope.get("client"), scope.get("server")):
        return _refuse("foreign_user", "the user who started it, and root, and this connection is not theirs")
    return None


def has_foreign_origin(headers: dict[bytes, bytes]) -> bool:
    return _find_foreign_header(headers.get(b"host", b""), headers.get(b"origin")) is not None


def _is_local_page_asking_for_manifest(scope: Scope, headers: dict[bytes, bytes]) -> bool:
    """OpenRefine's page reads the manifest, which then holds nothing that is stored. Its server sends the queries."""
    is_bare_get = scope["method"] == "GET" and not scope["query_string"]
    return bool(
        is_bare_get and _RECONCILIATION.fullmatch(scope["path"]) and _LOCAL_ORIGIN.fullmatch(headers[b"origin"])
    )


def _refuse(code: str, whom_and_why: str) -> Refusal:
    return Refusal(403, code, f"With no key, this service serves only {whom_and_why}. {keys.HOW_TO_MAKE_A_KEY}")


@lru_cache(maxsize=64)
def _find_foreign_header(host: bytes, origin: bytes | None) -> str | None:
    """The header that shows a request to come from another site: by a rebound DNS name, or from its page."""
    try:
        address = urlsplit(f"//{host.decode()}")
        if not is_loopback(address.hostname or "") or address.netloc != host.decode() or address.username is not None:
            return "Host"
    except ValueError:
        return "Host"
    return None if origin in (None, b"http://" + host, b"https://" + host) else "Origin"
