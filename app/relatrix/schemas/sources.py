"""What a graph remembers of a table that it was imported from. These fields are stored, and exported with the graph."""

from typing import Any, Literal

from pydantic import Field

from relatrix.schemas.common import Reply, Request
from relatrix.schemas.files import ColumnRole
from relatrix.schemas.names import Name


class ColumnDefinition(Request):
    heading: str = Field(description="As the source has it.")
    name: Name = Field(description="Of its attribute or relation in the graph.")
    role: ColumnRole
    spelling: dict[str, Any] = Field(default={}, description="Its kind, and how its texts stand for values.")
    prefix: str | None = Field(default=None, description="What goes before each name in a link.")
    parts: list[str] | None = Field(default=None, description="The source's own columns, if this is not one of them.")
    refers_to: list[str] = Field(default=[], description="The attributes that a link's cell holds, if not the key.")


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
    keeps_apostrophes: bool = Field(
        default=False, description="Whether its source has texts such as `'+47`, so that those are no export's guards."
    )
    next_number: int = Field(default=1, ge=1, description="For the next row with no key. No number is used twice.")

    def is_same_table(self, other: "TableDefinition") -> bool:
        """No two tables of a graph are. A database's table that gains or loses its key keeps its rows' stem."""
        starts_alike = self.prefix == other.prefix or self._start_of_names == other._start_of_names
        is_join = (self.shape == "links", other.shape == "links")
        return (self.type, self.sheet, is_join[0]) == (other.type, other.sheet, is_join[1]) and starts_alike

    @property
    def _start_of_names(self) -> str:
        return self.prefix if self.key else self.numbering_stem

    @property
    def key(self) -> str | None:
        """The heading of the key, or None where rows are numbered."""
        return next((column.heading for column in self.with_role("key")), None)

    @property
    def numbering_stem(self) -> str:
        """What goes before the number in the name of a row with no key."""
        return f"{self.prefix}{self.type}/"

    def with_columns_of(self, earlier: "TableDefinition") -> "TableDefinition":
        """With the attributes, links and label that only an earlier definition has. Then its order holds."""
        own = {column.heading: column for column in self.columns}
        lacking = [column for column in earlier.columns if column.heading not in own and column.role != "key"]
        if not lacking:
            return self
        columns = [
            own.pop(column.heading, column) for column in earlier.columns if column.heading in own or column in lacking
        ]
        return self.model_copy(update={"columns": [*columns, *own.values()], "label": self.label or earlier.label})

    def with_role(self, role: ColumnRole) -> list[ColumnDefinition]:
        return [column for column in self.columns if column.role == role]


class StoredTable(Reply):
    type: str
    prefix: str = Field(description="What goes before each key in an entity's name.")
    key: str | None = Field(description="Null where the rows are numbered.")
    headings: list[str]
