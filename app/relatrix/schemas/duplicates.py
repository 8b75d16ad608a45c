"""What a search for duplicates finds, and the pairs that it would like a person to decide."""

from typing import Literal, Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Parameters, Reply
from relatrix.schemas.entities import Value
from relatrix.schemas.names import Name
from relatrix.schemas.questions import FromModel
from relatrix.schemas.rows import HasRows, Table


class FieldEvidence(Reply):
    field: str = Field(description="`label`, `name`, an attribute, a relation (`^r` backwards), or `a ~ b` for two.")
    left: Value | None = Field(description="The left entity's value, or its links joined by commas. Cut if long.")
    right: Value | None
    agreement: Literal["same", "similar", "different", "missing"]
    weight: float = Field(description="What it added to the pair's log-odds. Below 0 it speaks against the pair.")


class DuplicatePair(Reply):
    left: str = Field(description="With `between`, of the first type.")
    right: str
    left_label: str | None
    right_label: str | None
    probability: float
    decided: bool | None = Field(description="What people's decisions say of the pair, directly or through others.")
    evidence: list[FieldEvidence] = Field(description="The weightiest first.")

    def swapped(self) -> Self:
        evidence = [
            one.model_copy(
                update={"field": " ~ ".join(one.field.split(" ~ ")[::-1]), "left": one.right, "right": one.left}
            )
            for one in self.evidence
        ]
        names = {"left": self.right, "right": self.left, "left_label": self.right_label, "right_label": self.left_label}
        return self.model_copy(update=names | {"evidence": evidence})


class Duplicates(FromModel, HasRows):
    """The `result` of the job."""

    kind: Literal["duplicates"] = "duplicates"
    types: list[str] = Field(default=[], description="Those that were searched: none for all, `type`, or `between`.")
    items: list[DuplicatePair]
    clusters: list[list[str]] = Field(description="Every group of names taken for one thing, whatever the `limit`.")
    cluster_probabilities: list[float] = Field(description="For each cluster, the mean of its pairs.")

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "items")


def types_of(type_name: str | None, between: list[str] | None) -> list[str]:
    """Those that a search is held to, in order: none, one or two."""
    if between is not None and type_name is not None:
        raise ValueError("give type for one source or between for two, not both")
    if between is not None and (len(between) != 2 or between[0] == between[1]):
        raise ValueError("between takes two different types; for duplicates within one, give type")
    return sorted(between or ([] if type_name is None else [type_name]))


class NextParameters(Parameters):
    limit: int = Field(default=10, ge=1, le=limits.PAGE_ITEMS)
    type: Name | None = None
    between: list[Name] | None = Field(default=None, description="Two types: repeat it, or put a comma between them.")

    @model_validator(mode="after")
    def _one_scope(self) -> Self:
        if self.between is not None and len(self.between) == 1:
            self.between = [name.strip() for name in self.between[0].split(",")]
        types_of(self.type, self.between)
        return self


class NextPairs(FromModel, HasRows):
    items: list[DuplicatePair] = Field(description="The most instructive first.")
    next_cursor: None = None

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "items")
