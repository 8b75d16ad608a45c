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
_BATCH_CELLS = 500_000
_COLUMNS = 20_000
# No name holds NUL, so a cell with this prefix fails wherever a name is wanted and costs nothing elsewhere.
UNUSABLE = "\0unusable:"
JSON_TRUE, JSON_FALSE = (f"{UNUSABLE}is {value}, not text or an integer" for value in ("true", "false"))


class Line(NamedTuple):
    number: int
    cells: Row


class Typed(str):
    """A cell as it is shown, with the number, date or truth value behind it in plain form."""

    value: str


class Verbatim(list[str]):
    """A row that is known to be data, even if it looks like a header or a comment."""


@dataclass(frozen=True)
class Batch:
    lines: NDArray[np.int64]
    cells: list[Texts]  # by column; null where a row ends early
    values: list[Texts] | None = None
    verbatim: frozenset[int] = frozenset()  # lines

    def column(self, index: int) -> Texts:
        return self.cells[index] if index < len(self.cells) else pa.nulls(len(self.lines), pa.string())

    def typed(self, index: int) -> Texts:
        """The true values of the cells that the file types, and null for text."""
        return self.values[index] if self.values and index < len(self.values) else self.column(len(self.cells))

    def take(self, rows: Mask | slice) -> "Batch":
        def part(columns: list[Texts]) -> list[Texts]:
            return [column[rows] if isinstance(rows, slice) else column.filter(rows) for column in columns]

        return Batch(self.lines[rows], part(self.cells), self.values and part(self.values), self.verbatim)

    def rows(self) -> Iterator[Line]:
        for line, *row in zip(self.lines.tolist(), *(column.to_pylist() for column in self.cells), strict=True):
            yield Line(line, [cell for cell in row if cell is not None])


@dataclass
class Table:
    read: Callable[[], Iterator[Batch]]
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
            batch = batch.take(~blank) if blank.any() else batch
            if skip < len(batch.lines):
                yield batch.take(slice(skip, None))
            skip = max(0, skip - len(batch.lines))

    @cached_property
    def sample(self) -> list[Line]:
        sample: list[Line] = []
        for batch in self.batches():
            sample += batch.take(slice(SAMPLE_ROWS - len(sample))).rows()
            if len(sample) == SAMPLE_ROWS or len(sample) * len(batch.cells) > _BATCH_CELLS:
                break
        return sample


def batched(lines: Iterable[tuple[int, Row]], typed: bool = False) -> Iterator[Batch]:
    remaining, size = iter(lines), SAMPLE_ROWS  # a small first batch, since often just the sample is wanted
    while some := list(islice(remaining, size)):
        numbers, rows = zip(*some, strict=True)
        if (width := len(widest := max(rows, key=len))) > _COLUMNS:
            cause = f"the row has over {_COLUMNS:,} cells. A table needs one row for each fact."
            raise unreadable(cause, numbers[rows.index(widest)])
        size = min(5 * SAMPLE_ROWS, _BATCH_CELLS // (width + 1))
        for start in range(0, len(rows), size):
            columns = list(zip_longest(*rows[start : start + size]))
            values = list(map(_values, columns)) if typed else None
            verbatim = frozenset(number for number, row in some if type(row) is Verbatim)
            yield Batch(np.array(numbers[start : start + size]), list(map(_texts, columns)), values, verbatim)


def _values(cells: Sequence[str | None]) -> Texts:
    if Typed not in map(type, cells):
        return pa.nulls(len(cells), pa.string())
    return _texts([getattr(cell, "value", None) for cell in cells])


def _texts(cells: Iterable[str | None]) -> Texts:
    try:
        return pa.array(cells, pa.string())
    except UnicodeEncodeError:  # half a surrogate pair, which JSON can spell
        fault = UNUSABLE + "is not valid Unicode"
        return _texts([fault if cell and cell.encode(errors="ignore").decode() != cell else cell for cell in cells])


def typed(shown: str, value: str) -> Typed:
    cell = Typed(shown)
    cell.value = value
    return cell


def mask(flags: pa.BooleanArray) -> Mask:
    return np.array(flags.fill_null(False).to_numpy(zero_copy_only=False), bool)


def matches(column: Texts, pattern: str) -> Mask:
    return mask(pc.match_substring_regex(column, pattern))


def initial(column: Texts, characters: str) -> Mask:
    """The cells that are blank or start with one of the characters. It is several times faster than a pattern."""
    starts = pc.utf8_slice_codeunits(pc.utf8_ltrim_whitespace(column), 0, 1)
    return mask(pc.is_in(starts, pa.array([*characters, "", None])))


def why_unusable(cell: str) -> str | None:
    return cell.removeprefix(UNUSABLE) if cell.startswith(UNUSABLE) else None


def row_fault(row: Row) -> str | None:
    """Why the row could not be parsed."""
    return why_unusable(row[0]) if len(row) == 1 else None


def cell_at(row: Row, column: int) -> str:
    return row[column].strip() if column < len(row) else ""


def filled(row: Row) -> list[int]:
    return [column for column, cell in enumerate(row) if cell.strip()]
