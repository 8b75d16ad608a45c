"""Entities as the rows of a table, a screenful at a time."""

from pydantic import Field

from relatrix.schemas import limits
from relatrix.schemas.common import Page, Reply, Request
from relatrix.schemas.entities import Attribute, Value
from relatrix.schemas.facts import Entity
from relatrix.schemas.names import Name


class EntityType(Reply):
    name: str
    entities: int
    time: str | None = Field(
        default=None, description="The attribute that dates its rows: its own, or that of the rows that they belong to."
    )
    declared: bool = Field(default=False, description="Whether the time was declared, and not inferred.")


class TypeDeclaration(Request):
    name: Name
    time: Name | None = Field(description="One of the type's attributes of dates. Null withdraws a declaration.")


class DeclareTypes(Request):
    types: list[TypeDeclaration] = Field(max_length=limits.BATCH_ITEMS)


class TypesDeclared(Page[EntityType]):
    """``items`` holds the types that were named, as they are now."""

    declared: int


class TableWindow(Request):
    type: Name | None = Field(default=None, description="Default: every entity.")
    search: str | None = Field(default=None, description="Part of a name or label, whatever its case and accents.")
    names: list[Name] | None = Field(default=None, max_length=limits.DISCOVERIES, description="Only these rows.")
    blank: bool = Field(default=False, description="Only rows with a blank cell that is no text.")
    offset: int = Field(default=0, ge=0, le=limits.LARGEST_INTEGER)
    limit: int = Field(default=100, ge=1, le=limits.PAGE_ITEMS)


class Linked(Reply):
    name: str
    label: str | None


class TableRow(Entity):
    attributes: dict[str, Value]
    links: dict[str, list[Linked]] = Field(description="The first three objects of each relation in `links`.")


class TableRows(Reply):
    columns: list[Attribute] = Field(description="Those that the type has, counted among its entities.")
    links: list[str] = Field(description="With `type`: the 20 commonest relations that its entities are subjects of.")
    entities: int = Field(description="Of the type.")
    total: int = Field(description="The rows that match, of which these are a window.")
    rows: list[TableRow] = Field(description="By name, with row/2 before row/10.")
