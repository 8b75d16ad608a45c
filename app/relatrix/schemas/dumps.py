"""What an export of a whole graph says of its merges, decisions and tables."""

from collections.abc import Iterable
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from relatrix.schemas.common import Request
from relatrix.schemas.entities import Value
from relatrix.schemas.facts import Statement
from relatrix.schemas.matches import NewDecision
from relatrix.schemas.merges import NewMerge
from relatrix.schemas.names import Identifier, Name
from relatrix.schemas.sources import TableDefinition


class NamedField(Request):
    field: Literal["attribute", "label", "type"]
    attribute: Name | None = None


class MergeRecord(NewMerge):
    batch: Identifier | None = None
    taken: list[NamedField] = Field(default=[], description="Where the value of `drop` beats that of `keep`.")


class OverridingCell(NamedField):
    entity: Name


class Override(Request):
    """What one write put over the word of other names of the same thing."""

    facts: list[Statement]
    cells: list[OverridingCell]


class TableRecord(Request):
    number: int = Field(ge=1)
    definition: TableDefinition
    rows: list[Name]


class SuppliedRow(Request):
    """What a table last supplied of one entity. Table 0 is an unknown one."""

    table: int
    name: Name
    is_row: bool = Field(default=True, description="False where it supplied only links, as a join table does.")
    label: Name | None = None
    type: Name | None = None
    attributes: dict[Name, Value] = Field(default={})
    links: list[Annotated[tuple[Name, Name, bool], Field(strict=False)]] = Field(
        default=[], description="Each has its relation, its other end, and whether that end is the subject."
    )


class History(NamedTuple):
    merges: list[MergeRecord | Override]  # in the order in which they happened
    decisions: list[NewDecision]
    tables: list[TableRecord]
    supplied: Iterable[list[SuppliedRow]]
