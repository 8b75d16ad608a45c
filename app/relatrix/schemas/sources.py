"""What a graph remembers of a table that it was imported from. These fields are stored, and exported with the graph."""

from typing import Any, Literal

from pydantic import Field

from relatrix.schemas.common import Request
from relatrix.schemas.files import ColumnRole
from relatrix.schemas.names import Name


class ColumnDefinition(Request):
    heading: str = Field(description="As the source has it.")
    name: Name = Field(description="Of its attribute or relation in the graph.")
    role: ColumnRole
    spelling: dict[str, Any] = Field(default={}, description="Its kind, and how its texts stand for values.")
    prefix: str | None = Field(default=None, description="What goes before each name in a link.")


class TableDefinition(Request):
    type: Name
    prefix: str = ""
    sheet: str | None = Field(default=None, description="Only where it alone tells two tables apart.")
    shape: Literal["rows", "typed_rows", "links"] = Field(
        default="rows", description="A column gives the type of each of `typed_rows`. `links` joins other tables' rows."
    )
    columns: list[ColumnDefinition]
    label: list[str] = Field(default=[], description="The headings of the columns that make a row's label.")
    split: str | None = None
    both_ways: bool = False
    missing: str | None = None
    next_number: int = Field(default=1, ge=1, description="For the next row with no key. No number is used twice.")

    @property
    def identity(self) -> tuple[str, str, str | None]:
        """No two tables of a graph have the same."""
        return self.type, self.prefix, self.sheet

    @property
    def key(self) -> str | None:
        """The heading of the key, or None where rows are numbered."""
        return next((column.heading for column in self.with_role("key")), None)

    def with_role(self, role: ColumnRole) -> list[ColumnDefinition]:
        return [column for column in self.columns if column.role == role]
