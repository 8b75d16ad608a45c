"""What the readers of CSV, workbooks and JSON hand to the table reader: rows of text, with their line numbers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

Row = list[str]

_BATCH_ROWS = 1_000
# No name holds NUL, so a cell with this prefix fails wherever a name is wanted and costs nothing elsewhere.
_UNUSABLE = "\0unusable:"


class Line(NamedTuple):
    number: int
    cells: Row


@dataclass(frozen=True)
class Grid:
    """Rows of one width, kept as columns. Making a list for each row would take most of an import's time."""

    columns: list[list[str]]

    def __iter__(self) -> Iterator[Row]:
        return map(list, zip(*self.columns, strict=True))


class Batch(NamedTuple):
    numbers: Sequence[int]
    rows: list[Row] | Grid

    def columns(self) -> Sequence[Sequence[str]]:
        """Empty unless all rows have the same width."""
        if isinstance(self.rows, Grid):
            return self.rows.columns
        return list(zip(*self.rows, strict=True)) if len(set(map(len, self.rows))) == 1 else []


class Verbatim(list[str]):
    """A row that is known to be data, even if it looks like a header or a comment."""


def unusable(reason: str) -> str:
    """Stands for a value that cannot be a name or, alone in its row, for a row that could not be parsed."""
    return _UNUSABLE + reason


# JSON's booleans can say whether a fact holds, but are no names.
JSON_TRUE, JSON_FALSE = (unusable(f"is {value}, not text or an integer") for value in ("true", "false"))


def why_unusable(cell: str) -> str | None:
    return cell.removeprefix(_UNUSABLE) if cell.startswith(_UNUSABLE) else None


def cell_at(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def filled(row: Row) -> list[int]:
    return [column for column, cell in enumerate(row) if cell.strip()]


def batched(lines: Iterable[tuple[int, Row]]) -> Iterator[Batch]:
    remaining = iter(lines)
    while some := list(islice(remaining, _BATCH_ROWS)):
        yield Batch([number for number, _ in some], [row for _, row in some])
