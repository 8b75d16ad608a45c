"""API keys."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from relatrix.schemas import limits
from relatrix.schemas.common import Reply, Request
from relatrix.schemas.names import Identifier, Name

Scope = Literal["read", "write", "admin"]


class NewKey(Request):
    name: Name = Field(default="unnamed", description="A label, to tell keys apart.")
    scope: Scope = Field(default="read", description="Each scope includes the ones before it.")
    graphs: list[Identifier] | None = Field(default=None, min_length=1, max_length=limits.BATCH_ITEMS)


class Key(Reply):
    id: str
    name: str
    scope: Scope
    graphs: list[str] | None
    revoked: bool
    created_at: datetime


class CreatedKey(Key):
    key: str = Field(description="The secret. It is shown only now.")


class Caller(Reply):
    """What the request's own key may do."""

    scope: Scope
    graphs: list[str] | None = Field(description="Null for every graph.")
    keys_required: bool = Field(description="False while the service has no keys, and lets its own machine do all.")
