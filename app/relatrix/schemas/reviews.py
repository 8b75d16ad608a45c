"""The review of a job on files: its result as a screen shows it, and the changes that a person then accepts."""

from typing import Any

from pydantic import Field

from relatrix.schemas.common import Reply


class CellChange(Reply):
    sheet: str = Field(description="The `name` of one of the review's tables.")
    row: int = Field(ge=0, description="Its position in that table, from 0.")
    column: str
    old: str | None
    new: str | None
    probability: float | None = Field(ge=0, le=1)
    interval: tuple[str, str] | None = Field(description="The 80% interval of a predicted number or date.")
    reason: str


class ShownRow(Reply):
    row: int
    line: int | None = Field(description="In the user's file. Null for a match or a forecast.")
    cells: list[str | None]


class ShownTable(Reply):
    name: str
    columns: list[str] = Field(description="As changes name them.")
    headings: list[str]
    row_count: int
    rows: list[ShownRow] = Field(description="Of a large table only some, and first of all those with a result.")


class AcceptedChanges(Reply):
    """What the job `apply` reads: a review, less the changes that were refused."""

    checksum: str = Field(description="The SHA-256 of the file that the changes are for.")
    changes: list[CellChange]


class Review(AcceptedChanges):
    tables: list[ShownTable] = Field(description="A copy's cells are as they were before the changes.")
    reading: dict[str, Any] = Field(description="The options that the file was read with.")
