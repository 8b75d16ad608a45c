"""Entities, with their labels, types and attributes."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PlainValidator, ValidatorFunctionWrapHandler, field_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Notice, Page, Parameters, Reply, Request
from relatrix.schemas.facts import Entity, NameSearch
from relatrix.schemas.names import Name, clean_name
from relatrix.schemas.rows import HasRows, Table

AttributeKind = Literal["number", "date", "category", "text"]
Value = str | int | float | bool


def _value(value: object) -> Value:
    if not isinstance(value, Value):
        raise ValueError("a value is one string, number or boolean; store several as facts, or join them into a text")
    if isinstance(value, str):
        try:
            size = len(value.encode())
        except UnicodeEncodeError:
            raise ValueError("a text must be valid Unicode, and this one holds half of a surrogate pair") from None
        if size > limits.VALUE_BYTES:
            raise ValueError(f"a text holds at most {limits.VALUE_BYTES:,} UTF-8 bytes, and this one has {size:,}")
    elif not abs(value) <= limits.LARGEST_VALUE:
        raise ValueError(f"a number must be finite, and at most {limits.LARGEST_VALUE:g} in size")
    return value


def _value_or_none(value: object) -> Value | None:
    return None if value is None else _value(value)


def _label(value: object) -> str | None:
    """A label is cleaned as a name is, but an empty one is no label."""
    if value is None or (isinstance(value, str) and not value.strip()):
        return None
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("a label is a string or an integer; put any other value in quotes")
    try:
        return clean_name(str(value))
    except ValueError as error:
        raise ValueError(str(error).replace("a name", "a label")) from None


GivenLabel = Annotated[str | None, BeforeValidator(_label, json_schema_input_type=str | int | None)]
GivenValue = Annotated[Value | None, PlainValidator(_value_or_none, json_schema_input_type=Value | None)]


class NewEntity(Request):
    """What is left out stays, and null clears."""

    name: Name
    label: GivenLabel = None
    type: Name | None = None
    attributes: dict[Name, GivenValue] | None = Field(
        default=None, max_length=limits.ATTRIBUTES, description="Null in place of the object clears them all."
    )

    @field_validator("attributes", mode="wrap")
    @classmethod
    def _distinct(cls, given: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        attributes = validate(given)
        if attributes and len(attributes) < len(given):
            raise ValueError("two of these names differ only in outer spaces or Unicode form, so they are one")
        return attributes


Expected = Literal["absent"] | Annotated[list[NewEntity], Field(max_length=limits.BATCH_ITEMS)]


class WriteEntities(Request):
    entities: list[NewEntity] = Field(max_length=limits.WRITE_ENTITIES)
    expect: Expected | None = Field(
        default=None,
        description="Refuse unless the graph exists, and has none of the entities, or has these with the fields given.",
    )


class EntitiesWritten(Reply):
    added: int = Field(description="Names that were not entities before.")
    updated: int
    unchanged: int
    revision: int


class DeleteEntities(Request):
    names: list[Name] = Field(max_length=limits.WRITE_ENTITIES)


class EntitiesDeleted(Reply):
    deleted: int
    facts: int = Field(description="The statements, true or false, that went with them.")
    revision: int
    model_versions: list[int] = Field(
        default=[], description="Those that still hold any of the entities. Train again, then delete these."
    )
    warnings: list[Notice] = Field(default=[], description="What still holds them.")


class EntityName(Parameters):
    name: Name


class EntitySearch(NameSearch):
    search: str | None = Field(default=None, description="Part of a name or label, or words of a text attribute.")
    label: str | None = Field(default=None, description="A whole label, whatever its case and accents.")
    type: Name | None = None


class EntityDetails(Entity, HasRows):
    attributes: dict[str, Value]
    aliases: list[str]

    def _table(self, most: int | None = None) -> Table:
        rows = [{"attribute": name, "value": value} for name, value in self.attributes.items()]
        about = self.model_dump(exclude={"attributes"})
        return Table(rows, ["attribute", "value"], [", ".join(f"{name}: {one}" for name, one in about.items() if one)])


class Attribute(Reply):
    name: str
    kind: AttributeKind
    entities: int = Field(description="How many have a value.")
    declared: bool = Field(description="False where the kind is inferred from the values.")


class AttributeDeclaration(Request):
    name: Name
    kind: AttributeKind | None = Field(description="Null withdraws a declaration.")


class DeclareAttributes(Request):
    attributes: list[AttributeDeclaration] = Field(max_length=limits.ATTRIBUTES)


class AttributesDeclared(Page[Attribute]):
    """``items`` holds the attributes that were named, as they are now."""

    declared: int
    revision: int
