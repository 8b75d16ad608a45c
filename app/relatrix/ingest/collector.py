"""Where every reader puts what it finds: facts, entities, bad rows and warnings."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from relatrix.ingest.problems import listed, unreadable
from relatrix.ingest.sources.batches import Mask, Texts, why_unusable
from relatrix.schemas.common import Notice
from relatrix.schemas.dumps import History
from relatrix.schemas.entities import AttributeKind, Value
from relatrix.schemas.facts import Declaration
from relatrix.schemas.files import BadRow, BadRows, ImportOptions, Stray
from relatrix.schemas.names import clean_name
from relatrix.values.arrays import Given

Rows = NDArray[np.int32]  # (n, 4): subject, relation and object as positions in `names`, then holds

BAD_ROWS = 100
CHUNK_ROWS = 250_000
SLOTS = ("subject", "relation", "object")
_KEY = "S12"  # a statement's three positions, as one value that sorts
_ROW_BYTES = 16
_THERE_AND_BACK = [0, 1, 2, 3, 2, 1, 0, 3]  # a row's columns, and again with subject and object swapped


Column: TypeAlias = Given | dict[int, Value]  # a dictionary gives only some rows


class Described(NamedTuple):
    """A chunk of entities, whose names are clean and distinct."""

    names: list[str]
    attributes: Mapping[str, Column]
    labels: Column | None = None
    types: Column | None = None
    kinds: Mapping[str, AttributeKind] = {}
    with_strays: Collection[str] = ()  # the attributes whose values need not fit their kinds


class _Ids(dict[str, int]):
    """The position in `names` of each spelling met, or -1 if it is no name. A spelling is cleaned once."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, raw: str) -> int:
        try:
            name = clean_name(raw)
        except ValueError:
            return -1
        if name not in self:
            self[name] = len(self.names)
            self.names.append(name)
        self[raw] = self[name]
        return self[name]


class Collector(AbstractContextManager["Collector"]):
    """Gathers all that is read from one file, until it can be stored.

    Facts wait as integers in a temporary file, so that memory does not grow with their number.
    """

    def __init__(
        self,
        options: ImportOptions,
        stored_kinds: Mapping[str, AttributeKind] | None = None,
        *,
        for_cleaning: bool = False,
    ) -> None:
        """`stored_kinds` are those that the graph has declared.

        `for_cleaning` asks no question about a few stray cells that read in two ways, since cleaning judges those.
        """
        self.for_cleaning = for_cleaning
        # For cleaning, by sheet and column: the lines and the texts of the cells that had spaces around them.
        self.untrimmed: dict[tuple[str, int], list[tuple[NDArray[np.int64], Texts]]] = {}
        self.options = options
        self.stored_kinds = stored_kinds or {}
        self.declarations: list[Declaration] = []
        self.history: History | None = None
        self.entities: list[Iterable[Described]] = []
        self.strays: list[Stray] = []
        self.bad_rows: list[BadRow] = []
        self.skipped_cells: list[Sequence[str]] = []  # of each bad row
        self.skipped = 0
        self.on_batch: Callable[[], None] = lambda: None  # for showing progress
        self.nodes = 0  # the entities that a graph file describes
        self._ids = _Ids()
        self.names = self._ids.names  # including those of rows that were then left out
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._contradicted = np.empty(0, _KEY)
        self._details: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._bad_row_count = 0

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    def add_columns(
        self, lines: NDArray[np.int64], columns: Sequence[Texts], holds: Mask | bool = True, both_ways: bool = False
    ) -> None:
        """Adds facts, given their subjects, relations and objects. One with a bad name is a bad row."""
        by_row = np.arange(3 * len(lines)).reshape(3, -1).T.ravel()  # names are numbered in the file's order
        cells = pa.concat_arrays(columns).fill_null("").take(by_row).dictionary_encode()
        ids = np.fromiter(map(self._ids.__getitem__, cells.dictionary.to_numpy(zero_copy_only=False)), np.int32)
        rows = np.empty((len(lines), 4), np.int32)
        rows[:, :3] = ids[cells.indices.to_numpy()].reshape(-1, 3)
        rows[:, 3] = holds

        is_bad = rows.min(axis=1) < 0
        for row in np.flatnonzero(is_bad).tolist():
            slot = int(rows[row].argmin())
            self.bad_row(int(lines[row]), f"the {SLOTS[slot]} {name_fault(cells[3 * row + slot].as_py())}")

        good = rows[~is_bad]
        if both_ways:
            good = good[:, _THERE_AND_BACK]
        self._spool.seek(0, os.SEEK_END)
        self._spool.write(good.tobytes())
        self.on_batch()
        if self._bad_row_count > BAD_ROWS:
            self._refuse_bad_rows()

    def chunks(self) -> Iterator[Rows]:
        """The facts, in the file's order."""
        size = self._spool.seek(0, os.SEEK_END)
        for offset in range(0, size, _ROW_BYTES * CHUNK_ROWS):
            self._spool.seek(offset)
            rows = np.frombuffer(self._spool.read(_ROW_BYTES * CHUNK_ROWS), np.int32).reshape(-1, 4)
            if len(self._contradicted):
                rows = rows[~_among(rows, self._contradicted)]
            if len(rows):
                yield rows

    def bad_row(self, line: int, cause: str, cells: Sequence[str] = ()) -> None:
        """Reports a row that cannot be stored. By its `cells`, a table's import knows which stored row to spare."""
        self.skipped_cells.append(cells)
        self.skipped += 1
        self._bad_row_count += 1
        if len(self.bad_rows) < BAD_ROWS or line < self.bad_rows[-1].line:
            self.bad_rows.append(BadRow(line=line, detail=cause))
            self.bad_rows.sort(key=lambda row: row.line)
            del self.bad_rows[BAD_ROWS:]

    def skip(self, code: str, detail: str, times: int = 1) -> None:
        """Counts something that is in order but is no fact."""
        self.skipped += times
        self.count(code, detail, times)

    def count(self, code: str, detail: str, times: int = 1) -> None:
        """Warns once, with the first detail given and the number of times. See `warn`."""
        if times:
            self._counts[code] += times
            self.warn(code, detail)

    def warn(self, code: str, detail: str) -> None:
        """Warns once for each code. To warn once for each column, put a space and its name after the code."""
        self._details.setdefault(code, detail)

    def finish(self) -> None:
        """Refuses a file with bad rows or contradictions, unless they may be skipped."""
        self._refuse_bad_rows()
        self._check_contradictions()

    def _check_contradictions(self) -> None:
        """Finds the statements that the file gives as both true and false."""
        denied = [_keys(rows[rows[:, 3] == 0]) for rows in self.chunks()]
        false_keys = np.unique(np.concatenate([self._contradicted, *denied]))
        if not len(false_keys):
            return
        clashes = [rows[(rows[:, 3] == 1) & _among(rows, false_keys)] for rows in self.chunks()]
        if not any(map(len, clashes)):
            return
        both = np.concatenate(clashes)
        cause = f"The file says that ({listed([self.names[name] for name in both[0, :3]])}) is both true and false."
        if self.options.on_error != "skip":
            remedy = "Remove one of the rows, or pass on_error=skip to leave such statements out."
            raise unreadable(f"{cause} {remedy}", code="contradiction")
        keys = np.unique(_keys(both))
        times = sum(int(_among(rows, keys).sum()) for rows in self.chunks())
        self.skip("contradiction", f"{cause} Such rows were skipped.", times)
        self._contradicted = keys

    def warnings(self) -> list[Notice]:
        """What was warned of, and then the rows that were skipped."""
        details = []
        for code, detail in self._details.items():
            total = f" ({self._counts[code]:,} in all.)" if code in self._counts else ""
            details.append((code, detail + total))
        details += [("bad_row", f"Line {row.line} was skipped: {row.detail}.") for row in self.bad_rows]
        if more := self._bad_row_count - len(self.bad_rows):
            details.append(("bad_row", f"{more:,} more bad rows were skipped."))
        return [Notice(code=code.partition(" ")[0], detail=detail) for code, detail in details]

    def _refuse_bad_rows(self) -> None:
        if not self.bad_rows or self.options.on_error == "skip":
            return
        first, *others = self.bad_rows
        cause = f"{first.detail}. Correct it, or pass on_error=skip to leave such rows out."
        if others:
            lines = [str(row.line) for row in others]
            if self._bad_row_count > BAD_ROWS:
                lines.append("and more")
            cause += f" Other bad lines: {', '.join(lines)}."
        refusal = unreadable(cause, first.line, "bad_row")
        refusal.problem = BadRows(**dict(refusal.problem), bad_rows=self.bad_rows)
        raise refusal


def _keys(rows: Rows) -> NDArray[np.bytes_]:
    """Each row's statement as one value."""
    return np.ascontiguousarray(rows[:, :3]).view(_KEY).ravel()


def _among(rows: Rows, ordered: NDArray[np.bytes_]) -> Mask:
    """Which rows' statements are among the sorted keys."""
    keys = _keys(rows)
    return np.asarray(ordered.take(np.searchsorted(ordered, keys), mode="clip") == keys)


def name_fault(cell: str) -> str | None:
    """Why the cell is no valid name, as in "is empty". None if it is one."""
    try:
        clean_name(cell)
    except ValueError as error:
        if reason := why_unusable(cell):
            return reason
        return f"is no name: {error}" if cell.strip() else "is empty"
    return None
