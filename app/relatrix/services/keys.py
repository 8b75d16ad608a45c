"""Making, revoking and recognising API keys."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass
from typing import cast, get_args

from relatrix.schemas.common import Page, Paging, Refusal
from relatrix.schemas.keys import Caller, CreatedKey, Key, NewKey, Scope
from relatrix.services import paging
from relatrix.services.context import Service
from relatrix.store import access, keys
from relatrix.store.database import Record
from relatrix.store.graphs import Head

HOW_TO_MAKE_A_KEY = "Set RELATRIX_API_KEY to a long random secret, or run `relatrix keys create`."
_SCOPES: tuple[Scope, ...] = get_args(Scope)


@dataclass(frozen=True)
class Grant:
    """What a caller may do."""

    scope: Scope
    graphs: tuple[str, ...] | None = None
    key_id: str | None = None  # None for RELATRIX_API_KEY, and where no key is needed

    @property
    def sees_all_files(self) -> bool:
        """Whether it may see the jobs on files that other keys sent."""
        return self.scope == "admin" and self.graphs is None

    def require_scope(self, needed: Scope) -> None:
        if _SCOPES.index(self.scope) < _SCOPES.index(needed):
            raise Refusal(403, "insufficient_scope", f"This key has the {self.scope} scope. Use one with {needed}.")

    def require_graph(self, graph: str | None) -> None:
        """None stands for what belongs to no graph: keys, comparators and their jobs."""
        if self.graphs is not None and graph not in self.graphs:
            detail = f"This key is limited to these graphs: {', '.join(self.graphs)}. Use another key."
            raise Refusal(403, "graph_forbidden", detail)


_EVERYTHING = Grant("admin")


def required(service: Service) -> bool:
    return service.settings.api_key is not None or keys.any_made(service.database)


async def authenticate(service: Service, secret: str | None, graph: str | None = None) -> tuple[Grant, Head | None]:
    """What the caller may do, and where the graph stands, if one is named and it exists. One look-up gives both."""
    digest = None if secret is None else _hashed(secret)
    admin = service.settings.api_key
    is_admin = bool(digest and admin and hmac.compare_digest(digest, _hashed(admin.get_secret_value().strip())))
    if is_admin and graph is None:
        return _EVERYTHING, None

    any_key_made, key, head = await access.look_up(service.database, digest, graph)
    if is_admin or (admin is None and not any_key_made):
        return _EVERYTHING, head
    if key is not None:
        graphs = None if key.graphs is None else tuple(key.graphs.split())
        return Grant(cast(Scope, key.scope), graphs, key.id), head
    if secret is None:
        raise Refusal(401, "missing_key", "This service needs a key. Send it as `Authorization: Bearer KEY`.")
    raise Refusal(401, "invalid_key", "This key is unknown or revoked. Ask the service's operator for a new one.")


def caller(service: Service, grant: Grant) -> Caller:
    graphs = None if grant.graphs is None else list(grant.graphs)
    return Caller(scope=grant.scope, graphs=graphs, keys_required=required(service))


def create(service: Service, request: NewKey) -> CreatedKey:
    key_id = secrets.token_hex(6)
    secret = f"rx_{key_id}_{secrets.token_urlsafe(32)}"
    graphs = None if request.graphs is None else " ".join(dict.fromkeys(request.graphs))
    with service.database.writing() as connection:
        row = keys.add(
            connection, id=key_id, sha256=_hashed(secret), name=request.name, scope=request.scope, graphs=graphs
        )
    return CreatedKey(key=secret, **dict(_described(row)))


def page(service: Service, wanted: Paging) -> Page[Key]:
    with service.database.reading() as connection:
        rows = keys.page(connection, paging.position(wanted, paging.TEXT) or "", wanted.limit + 1)
    return paging.page(rows, wanted, key=lambda row: row.id, item=_described)


def revoke(service: Service, key_id: str) -> None:
    with service.database.writing() as connection:
        if not keys.revoke(connection, key_id):
            raise Refusal(404, "unknown_key", f"There is no key with the id {key_id!r}. List the keys to find it.")


def _hashed(secret: str) -> str:
    """A stored key has 256 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


def _described(row: Record) -> Key:
    graphs = None if row.graphs is None else row.graphs.split()
    return Key(id=row.id, name=row.name, scope=row.scope, graphs=graphs, revoked=row.revoked, created_at=row.created_at)
