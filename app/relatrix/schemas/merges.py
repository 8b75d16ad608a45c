"""Merges, which make one name an alias of another."""

from datetime import datetime
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from relatrix.schemas import limits
from relatrix.schemas.common import Notice, Paging, Parameters, Reply, Request
from relatrix.schemas.entities import Value
from relatrix.schemas.facts import Cited
from relatrix.schemas.names import Identifier, Name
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
    merges: list[NewMerge] | None = Field(default=None, max_length=limits.WRITE_PAIRS)
    clusters: list[Annotated[list[Name], Field(min_length=1)]] | None = Field(
        default=None,
        description="In place of `merges`: the names of each thing. The first is kept, with each field's best "
        "supported value.",
    )

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if (self.merges is None) == (self.clusters is None):
            raise ValueError("give either merges, a list of keep and drop, or clusters, a list of lists of names")
        if sum(map(len, self.clusters or ())) > limits.CLUSTERED_NAMES:
            raise ValueError(f"clusters hold at most {limits.CLUSTERED_NAMES:,} names in all; send fewer at a time")
        return self


class Merge(Reply):
    id: int
    keep: str
    drop: str
    keep_label: str | None = None
    drop_label: str | None = None
    created_at: datetime
    batch: str | None = Field(default=None, description="Shared by the merges that one request made.")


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


class MergedCluster(Reply):
    """The entity that a cluster has become."""

    name: str
    aliases: list[str]
    label: str | None
    type: str | None
    attributes: dict[str, Value]
    label_sources: list[str] = Field(description="The names that had this label, but for case and punctuation.")
    sources: dict[str, list[str]] = Field(description="The same for each attribute's value.")


class Merged(Reply, HasRows):
    merges: list[MergeMade] = Field(description="One for each that was asked for, in order. For clusters, those made.")
    batch: str | None = Field(default=None, description="Undoes all that the request merged. Null if that is nothing.")
    clusters: list[MergedCluster] = Field(default=[], description="In order. Clusters that share a name are one.")
    conflicts: list[Conflict] = Field(description="At most 1,000. A warning counts them all.")
    contradictions: list[Contradiction] = Field(description="Likewise.")
    warnings: list[Notice]
    revision: int

    def _table(self, most: int | None = None) -> Table:
        return Table.of(self, "clusters" if self.clusters else "merges")


class MergeFilter(Paging):
    name: Name | None = Field(default=None, description="Only the merges behind this name and its aliases.")


class Unmerged(Merge):
    revision: int


class BatchParameters(Parameters):
    batch: Identifier = Field(description="From the reply that made the merges.")


class UnmergedBatch(Reply):
    batch: str
    undone: int = Field(description="How many merges.")
    revision: int
