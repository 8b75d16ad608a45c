"""What every source gives: tables, as Arrow batches of cell texts with their line numbers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.problems import unreadable

Row = list[str]
Texts: TypeAlias = pa.StringArray
Mask = NDArray[np.bool_]

SAMPLE_ROWS = 1_000
MOST_COLUMNS = 2_000  # of a table of entities
_BATCH_ROWS = 5_000
_BATCH_CELLS = 500_000
_MOST_CELLS_A_ROW = 20_000
# No name holds NUL, so a cell with this prefix fails wherever a name is wanted and costs nothing elsewhere.
UNUSABLE = "\0unusable:"
JSON_TRUE, JSON_FALSE = (f"{UNUSABLE}is {value}, not text or an integer" for value in ("true", "false"))


class Line(NamedTuple):
    """A row, and the line of the file that it starts on."""

    number: int
    cells: Row


class Typed(str):
    """A cell as it is shown, with the number, date or truth value behind it in plain form."""

    value: str


class Verbatim(list[str]):
    """A row that is known to be data, even if it looks like a header or a comment."""


@dataclass(frozen=True)
class Batch:
    """Some rows of a table, by column."""

    lines: NDArray[np.int64]
    cells: list[Texts]  # by column; null where a row ends early
    values: list[Texts] | None = None  # see `typed`
    verbatim: frozenset[int] = frozenset()  # the lines of the rows that are known to be data

    def column(self, index: int) -> Texts:
        """A column's texts. They are all null if no row reaches so far."""
        return self.cells[index] if index < len(self.cells) else pa.nulls(len(self.lines), pa.string())

    def typed(self, index: int) -> Texts:
        """The true values of the cells that the file types, and null for text."""
        if self.values and index < len(self.values):
            return self.values[index]
        return pa.nulls(len(self.lines), pa.string())

    def take(self, rows: Mask | slice) -> "Batch":
        """A batch of only these rows."""

        def part(columns: list[Texts]) -> list[Texts]:
            return [column[rows] if isinstance(rows, slice) else column.filter(rows) for column in columns]

        values = part(self.values) if self.values else None
        return Batch(self.lines[rows], part(self.cells), values, self.verbatim)

    def rows(self) -> Iterator[Line]:
        """The same cells row by row, which is slow."""
        for line, *row in zip(self.lines.tolist(), *(column.to_pylist() for column in self.cells), strict=True):
            yield Line(line, [cell for cell in row if cell is not None])


@dataclass
class Table:
    """A sheet, a list in JSON or a separated file, before anything is known of its header."""

    read: Callable[[], Iterator[Batch]]  # starts from the top at each call
    name: str = ""
    keys: Row | None = None  # column names that the file gives apart from its rows
    delimiter: str | None = None
    hidden: bool = False
    ends: Sequence[str] = ()  # the keys of an edge's two ends, where the format fixes them
    has_only_records: bool = False  # as in a frame, where no row is left out as a total or a note

    def batches(self, skip: int = 0) -> Iterator[Batch]:
        """From the top, without blank rows, and without the first `skip` of the others."""
        for batch in self.read():
            blank = np.ones(len(batch.lines), bool)
            for column in batch.cells:
                if blank.any():
                    blank &= initial(column, "")
            if blank.any():
                batch = batch.take(~blank)
            if skip < len(batch.lines):
                yield batch.take(slice(skip, None))
            skip = max(0, skip - len(batch.lines))

    @cached_property
    def sample(self) -> list[Line]:
        """The first rows that are not blank, by which a header is found."""
        sample: list[Line] = []
        for batch in self.batches():
            sample += batch.take(slice(SAMPLE_ROWS - len(sample))).rows()
            if len(sample) == SAMPLE_ROWS or len(sample) * len(batch.cells) > _BATCH_CELLS:
                break
        return sample


def batched(lines: Iterable[tuple[int, Row]], typed: bool = False) -> Iterator[Batch]:
    """Turns numbered rows into batches. With `typed`, these also hold the values behind `Typed` cells."""
    remaining = iter(lines)
    size = SAMPLE_ROWS  # a small first batch, since often just the sample is wanted
    while chunk := list(islice(remaining, size)):
        numbers, rows = zip(*chunk, strict=True)
        widest = max(rows, key=len)
        if len(widest) > _MOST_CELLS_A_ROW:
            cause = f"the row has over {_MOST_CELLS_A_ROW:,} cells. A table needs one row for each fact."
            raise unreadable(cause, numbers[rows.index(widest)])
        size = min(_BATCH_ROWS, _BATCH_CELLS // (len(widest) + 1))
        verbatim = frozenset(number for number, row in chunk if type(row) is Verbatim)
        for start in range(0, len(rows), size):
            columns = list(zip_longest(*rows[start : start + size]))
            texts = [_texts(column) for column in columns]
            values = [_values(column) for column in columns] if typed else None
            yield Batch(np.array(numbers[start : start + size]), texts, values, verbatim)


def _values(cells: Sequence[str | None]) -> Texts:
    """The plain value behind each `Typed` cell, and null for any other."""
    if Typed not in map(type, cells):
        return pa.nulls(len(cells), pa.string())
    return _texts([getattr(cell, "value", None) for cell in cells])


def _texts(cells: Iterable[str | None]) -> Texts:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:  # half a surrogate pair, which JSON can spell
        fault = UNUSABLE + "is not valid Unicode"
        return _texts([fault if cell and not _is_encodable(cell) else cell for cell in cells])


def _is_encodable(text: str) -> bool:
    return text.encode(errors="ignore").decode() == text


def typed(shown: str, value: str) -> Typed:
    """A cell that shows the text `shown`, and holds the number, date or truth value `value`."""
    cell = Typed(shown)
    cell.value = value
    return cell


def mask(flags: pa.BooleanArray) -> Mask:
    """The flags in numpy, with null as false."""
    return np.array(flags.fill_null(False).to_numpy(zero_copy_only=False), bool)


def matches(column: Texts, pattern: str) -> Mask:
    """Which cells have the RE2 pattern somewhere in them."""
    return mask(pc.match_substring_regex(column, pattern))


def initial(column: Texts, characters: str) -> Mask:
    """The cells that are blank or start with one of the characters. It is several times faster than a pattern."""
    starts = pc.utf8_slice_codeunits(pc.utf8_ltrim_whitespace(column), 0, 1)
    return mask(pc.is_in(starts, pa.array([*characters, "", None])))


def why_unusable(cell: str) -> str | None:
    """What is wrong with the cell, as in "is the spreadsheet error #N/A". None for an ordinary one."""
    return cell.removeprefix(UNUSABLE) if cell.startswith(UNUSABLE) else None


def row_fault(row: Row) -> str | None:
    """Why the row could not be parsed, or None if it could."""
    return why_unusable(row[0]) if len(row) == 1 else None


def cell_at(row: Row, column: int) -> str:
    """The row's cell in a column, trimmed. It is empty where the row ends before that."""
    return row[column].strip() if column < len(row) else ""


def filled(row: Row) -> list[int]:
    """The columns in which the row is not blank."""
    return [column for column, cell in enumerate(row) if cell.strip()]
