"""The Reconciliation Service API 0.2 of the W3C's Entity Reconciliation Community Group, as OpenRefine speaks it."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field, TypeAdapter

from relatrix.schemas import limits
from relatrix.schemas.common import Reply, Request
from relatrix.schemas.entities import GivenValue, Value
from relatrix.schemas.lookups import DEFAULT_LIMIT
from relatrix.schemas.names import Name


class EntityValue(Request):
    """A cell that was itself reconciled before."""

    model_config = ConfigDict(extra="ignore")

    id: GivenValue
    name: GivenValue = None


class PropertyValues(Request):
    model_config = ConfigDict(extra="ignore")

    pid: Name
    v: EntityValue | Annotated[list[EntityValue | GivenValue], Field(max_length=limits.PROPERTY_VALUES)] | GivenValue

    @property
    def values(self) -> list[Value | None]:
        listed = self.v if isinstance(self.v, list) else [self.v]
        return [(one.name or one.id) if isinstance(one, EntityValue) else one for one in listed]


class ReconciliationQuery(Request):
    query: GivenValue = None
    type: Literal[""] | Name | list[Name] | None = None
    type_strict: Literal["any", "should", "all"] = "any"
    limit: float = Field(default=DEFAULT_LIMIT, ge=0)
    properties: list[PropertyValues] = Field(default=[], max_length=limits.PROPERTY_VALUES)

    @property
    def types(self) -> tuple[str, ...]:
        return tuple(sorted({self.type} if isinstance(self.type, str) and self.type else set(self.type or ())))


QUERY_BATCH: TypeAdapter[dict[str, ReconciliationQuery]] = TypeAdapter(
    Annotated[dict[str, ReconciliationQuery], Field(max_length=limits.BATCH_ITEMS)]
)


class EntityType(Reply):
    id: str
    name: str


class Feature(Reply):
    id: str = Field(description="`label`, or an attribute.")
    value: float = Field(description="Its weight: below 0 it speaks against the candidate.")


class Candidate(Reply):
    id: str = Field(description="The entity's name.")
    name: str = Field(description="Its label, or else its name.")
    type: list[EntityType]
    score: float = Field(description="The probability, in percent.")
    match: bool
    features: list[Feature]


class Candidates(Reply):
    result: list[Candidate]


class UrlTemplate(Reply):
    url: str


class Manifest(Reply):
    """The fields are named as the specification names them."""

    versions: list[str]
    name: str
    identifierSpace: str
    schemaSpace: str
    serviceVersion: str
    view: UrlTemplate
    defaultTypes: list[EntityType]
    authentication: dict[str, str] | None = Field(default=None, exclude_if=lambda scheme: scheme is None)
