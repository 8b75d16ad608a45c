"""Predictions of cells: one entity's or one new row's value of one attribute."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Items, Paging, Reply, Request
from relatrix.schemas.entities import GivenLabel, GivenValue, Value
from relatrix.schemas.names import Name
from relatrix.schemas.questions import FromModel, Pinned
from relatrix.schemas.rows import HasRows, Table

KnownCell = Literal["first", "ranked"]


class NewRow(Request):
    """A row that is not stored. What it leaves out is blank."""

    type: Name | None = None
    label: GivenLabel = None
    attributes: dict[Name, GivenValue] = Field(default={}, max_length=limits.ATTRIBUTES)
    links: dict[Name, Name | Annotated[list[Name], Field(max_length=limits.BATCH_ITEMS)] | None] = Field(
        default={},
        max_length=limits.ATTRIBUTES,
        description="For each relation, the stored entity or entities that it leads to. `^r` is r backwards.",
    )


class Cell(Request):
    entity: Name | None = None
    row: NewRow | None = Field(default=None, description="In place of `entity`.")
    attribute: Name
    known: KnownCell | None = Field(default=None, description="For this cell alone.")

    @model_validator(mode="after")
    def _has_one_subject(self) -> Self:
        if (self.entity is None) == (self.row is None):
            raise ValueError("give either entity, the name of a stored one, or row, the cells of a new one")
        return self


class Predict(Pinned):
    cells: Items[Cell]
    known: KnownCell = Field(default="first", description="`ranked` predicts a cell even where a value is stored.")
    evidence: bool = Field(default=True, description="False leaves it out, which is faster.")


class Alternative(Reply):
    value: Value
    probability: float


class CitedCell(Reply):
    name: str
    label: str | None
    value: Value | None


class CellEvidence(Reply):
    kind: Literal["cell", "neighbours", "similar", "links", "baseline"] = Field(
        description="A cell of the row; an attribute of linked entities; the predicted attribute in rows that share "
        "something with this one; the links themselves; or the commonest value or the median."
    )
    text: str = Field(description="The same in a sentence.")
    attribute: str | None = None
    path: list[str] = Field(default=[], description="The relations that lead there. `^r` is r backwards.")
    value: Value | None = None
    entities: list[CitedCell] = Field(default=[], description="A few of the entities that it rests on.")
    effect: float = Field(description="What it adds to the number, to the date in days, or to the probability.")
    weight: float = Field(description="Its share of the evidence.")


class Prediction(FromModel, HasRows):
    entity: str | None = Field(description="Null for a `row`.")
    entity_label: str | None
    attribute: str
    value: Value | None = Field(description="Null where nothing is stored and no model can say.")
    known: bool = Field(description="Whether `value` is the stored one, and no prediction.")
    probability: float | None = Field(
        default=None, description="For a category, and any value that a constraint gives."
    )
    alternatives: list[Alternative] = Field(default=[], description="For a category: the next likeliest values.")
    interval: list[Value] | None = Field(default=None, description="For a number or date: the ends of an 80% interval.")
    reason: str | None = Field(default=None, description="Where a constraint gave the value or changed it: how.")
    evidence: list[CellEvidence] = Field(default=[], description="The strongest first.")

    def _table(self, most: int | None = None) -> Table:
        subject = self.entity or self.entity_label or "the row"
        return Table.of(self, "evidence", f"{self.attribute} of {subject}: {self.value}")


class ConstraintSearch(Paging):
    type: Name | None = Field(default=None, description="Only those of this type's table.")


class Constraint(Reply):
    type: str | None = Field(description="Null for the entities that have no type.")
    kind: str = Field(
        description="`dependency`, `formula`, `applies_if`, `sequence`, `order`, `range`, `whole_numbers`, `format` "
        "or `placeholder`. More may come."
    )
    attributes: list[str] = Field(description="The columns that it speaks of. A link is named by its relation.")
    text: str = Field(description="The same in a sentence.")
    support: int = Field(description="The rows on which it could be checked.")
    confidence: float = Field(description="The share of those in which it holds.")
