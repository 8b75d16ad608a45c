"""API keys."""

from typing import Annotated

from fastapi import Query

from relatrix.api import guard
from relatrix.api.guard import Granted, Running, needs
from relatrix.schemas.common import Page, Paging
from relatrix.schemas.keys import Caller, CreatedKey, Key, NewKey
from relatrix.services import keys

router = guard.router("/v1/keys", "Keys")


@router.post("", status_code=201, openapi_extra=needs("admin"))
def create_key(body: NewKey, service: Running) -> CreatedKey:
    """The secret is shown only in this reply. Once a key exists, every request needs one."""
    return keys.create(service, body)


@router.get("", openapi_extra=needs("admin"))
def list_keys(paging: Annotated[Paging, Query()], service: Running) -> Page[Key]:
    return keys.page(service, paging)


@router.get("/current", openapi_extra=needs("read", filters=True))
def current_key(grant: Granted, service: Running) -> Caller:
    return keys.caller(service, grant)


@router.delete("/{id}", status_code=204, openapi_extra=needs("admin"))
def revoke_key(id: str, service: Running) -> None:
    keys.revoke(service, id)
