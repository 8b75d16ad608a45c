"""Look-ups: which stored entity a row is, if any."""

from typing import Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Items, Notice, Reply, Request
from relatrix.schemas.duplicates import FieldEvidence
from relatrix.schemas.entities import GivenLabel, GivenValue
from relatrix.schemas.names import Name
from relatrix.schemas.rows import HasRows, Table

DEFAULT_LIMIT = 5
DEFAULT_MIN_PROBABILITY = 0.05


class AskedRow(Request):
    """A row that need not be stored. What it leaves out counts neither for nor against an entity."""

    label: GivenLabel = None
    attributes: dict[Name, GivenValue] | None = Field(default=None, max_length=limits.ATTRIBUTES)

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not {"label", "attributes"} & self.model_fields_set:
            raise ValueError("give a label, attributes, or both")
        return self


class LookUp(Request):
    rows: Items[AskedRow]
    type: Name | None = Field(default=None, description="Only entities of this type.")
    limit: int = Field(
        default=DEFAULT_LIMIT, ge=1, le=limits.ANSWERS, description="For each row. At most 10 are found."
    )
    min_probability: float = Field(default=DEFAULT_MIN_PROBABILITY, ge=0, le=1, description="Of an answer.")
    evidence: bool = Field(default=True, description="False leaves it out, which is faster.")


class FoundEntity(Reply):
    name: str
    label: str | None
    type: str | None
    probability: float
    evidence: list[FieldEvidence] = Field(description="The weightiest first. `left` was asked, and `right` is stored.")


class LookedUp(Reply, HasRows):
    answers: list[FoundEntity] = Field(description="The likeliest first. Empty if the row is no stored entity.")
    none_probability: float = Field(description="That the row is no stored entity.")
    warnings: list[Notice]

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "answers")
