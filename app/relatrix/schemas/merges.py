"""Merges, which make one name an alias of another."""

from datetime import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Notice, Paging, Reply, Request
from relatrix.schemas.entities import Value
from relatrix.schemas.facts import Cited
from relatrix.schemas.names import Name
from relatrix.schemas.rows import HasRows, Table


class NewMerge(Request):
    keep: Name = Field(description="A name that is new to the graph renames `drop`.")
    drop: Name

    @model_validator(mode="after")
    def _two_names(self) -> Self:
        if self.keep == self.drop:
            raise ValueError("keep and drop are one name; give two")
        return self


class WriteMerges(Request):
    merges: list[NewMerge] = Field(max_length=limits.WRITE_PAIRS)


class Merge(Reply):
    id: int
    keep: str
    drop: str
    keep_label: str | None = None
    drop_label: str | None = None
    created_at: datetime


class MergeMade(Merge):
    renamed: bool = Field(description="`keep` was new to the graph.")
    existing: bool = Field(description="The two were one already, and this is the earlier merge of `drop`.")


class Conflict(Reply):
    """A value that a merge hides behind another."""

    entity: str
    field: Literal["attribute", "label", "type"]
    attribute: str | None
    kept: Value
    dropped: Value
    dropped_from: str


class Contradiction(Cited):
    """A statement that was true under one name and false under another."""

    holds: bool = Field(description="What stands now.")


class Merged(Reply, HasRows):
    merges: list[MergeMade] = Field(description="One for each that was asked for, in order.")
    conflicts: list[Conflict] = Field(description="At most 1,000. A warning counts them all.")
    contradictions: list[Contradiction] = Field(description="Likewise.")
    warnings: list[Notice]
    revision: int

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "merges")


class MergeFilter(Paging):
    name: Name | None = Field(default=None, description="Only the merges behind this name and its aliases.")


class Unmerged(Merge):
    revision: int
