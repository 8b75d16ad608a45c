"""People's decisions on whether two names are one thing."""

from typing import Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Paging, Reply, Request
from relatrix.schemas.facts import State
from relatrix.schemas.names import Name


class NewDecision(Request):
    left: Name
    right: Name
    same: bool | None = Field(description="Null withdraws the decision.")

    @model_validator(mode="after")
    def _two_names(self) -> Self:
        if self.left == self.right:
            raise ValueError("left and right are one name; give two")
        return self


class WriteDecisions(Request):
    pairs: list[NewDecision] = Field(max_length=limits.WRITE_PAIRS)
    expect: State | None = Field(default=None, description="Refuse unless this is how every pair stands: its `same`.")


class Decided(Reply):
    added: int = Field(description="New decisions, and stored ones that were reversed.")
    existing: int = Field(description="Pairs that already stood as given, or were repeated in the request.")
    withdrawn: int
    revision: int = Field(description="The graph's. Decisions change no fact, so they do not raise it.")


class DecisionFilter(Paging):
    name: Name | None = Field(default=None, description="Only decisions about this entity.")
    same: bool | None = None


class Decision(Reply):
    left: str
    right: str
    same: bool
    left_label: str | None = None
    right_label: str | None = None
    merged: bool = Field(default=False, description="Whether the two have been merged.")
