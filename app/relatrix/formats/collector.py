"""Where every reader puts what it finds: facts, bad rows and warnings."""

from array import array
from collections import Counter
from collections.abc import Sequence

import numpy as np

from relatrix.formats.cells import why_unusable
from relatrix.formats.problems import unreadable
from relatrix.formats.spool import Spool
from relatrix.schemas.common import Notice
from relatrix.schemas.facts import Declaration
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.names import clean_name

_PENDING_VALUES = 200_000
_BAD_ROWS_SHOWN = 10
_SLOTS = ("subject", "relation", "object")


class _Ids(dict[str, int]):
    """The position in `names` of each spelling met. A spelling is cleaned once, when it is first looked up."""

    def __init__(self) -> None:
        self.names: list[str] = []

    def __missing__(self, raw: str) -> int:
        name = clean_name(raw)
        position = self.setdefault(name, len(self.names))
        if position == len(self.names):
            self.names.append(name)
        self[raw] = position
        return position


class Collector:
    def __init__(self, spool: Spool, options: ImportOptions) -> None:
        self.options = options
        self.declarations: list[Declaration] = []
        self.skipped = 0
        self._spool = spool
        self._ids = _Ids()
        self._pending = array("i")
        self._details: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._bad_rows: list[Notice] = []
        self._bad_row_count = 0

    @property
    def names(self) -> list[str]:
        """Every name met, including those of rows that were then left out."""
        return self._ids.names

    def add(self, line: int, subject: str, relation: str, object_: str, holds: bool = True) -> None:
        ids = self._ids
        try:
            self._pending.extend((ids[subject], ids[relation], ids[object_], holds))
        except ValueError:
            self.bad_row(line, _fault(subject, relation, object_))
        if len(self._pending) >= _PENDING_VALUES:
            self.flush()

    def add_columns(self, columns: Sequence[Sequence[str]], holds: Sequence[bool] | bool) -> bool:
        """Adds many facts at C speed, given subjects, relations and objects. With one bad name, it adds none."""
        rows = np.empty((len(columns[0]), 4), np.int32)
        try:
            for slot, column in enumerate(columns):
                rows[:, slot] = np.fromiter(map(self._ids.__getitem__, column), np.int32, len(rows))
        except ValueError:
            return False
        rows[:, 3] = holds
        self.flush()
        self._spool.append(rows)
        return True

    def flush(self) -> None:
        if self._pending:
            self._spool.append(np.array(self._pending, np.int32).reshape(-1, 4))
            del self._pending[:]

    def bad_row(self, line: int, cause: str) -> None:
        if self.options.on_error == "fail":
            raise unreadable(f"{cause}. Correct it, or pass on_error=skip to leave such rows out.", line, "bad_row")
        self.skipped += 1
        self._bad_row_count += 1
        if self._bad_row_count <= _BAD_ROWS_SHOWN:
            self._bad_rows.append(Notice(code="bad_row", detail=f"Line {line} was skipped: {cause}."))

    def skip(self, code: str, detail: str) -> None:
        """Counts something that is in order but is no fact."""
        self.skipped += 1
        self.count(code, detail)

    def count(self, code: str, detail: str) -> None:
        """Warns once, with the first detail given and the number of times."""
        self._counts[code] += 1
        self._details.setdefault(code, detail)

    def warn(self, code: str, detail: str) -> None:
        self._details.setdefault(code, detail)

    def warnings(self) -> list[Notice]:
        notices = [
            Notice(code=code, detail=f"{detail} ({self._counts[code]:,} in all.)" if code in self._counts else detail)
            for code, detail in self._details.items()
        ]
        notices += self._bad_rows
        if (more := self._bad_row_count - len(self._bad_rows)) > 0:
            notices.append(Notice(code="bad_row", detail=f"{more:,} more bad rows were skipped."))
        return notices


def _fault(*cells: str) -> str:
    faults = (f"the {slot} {fault}" for slot, cell in zip(_SLOTS, cells, strict=True) if (fault := name_fault(cell)))
    return next(faults)


def name_fault(cell: str) -> str | None:
    """Why the cell is no name, to follow the words "the subject"."""
    if not cell.strip():
        return "is empty"
    try:
        clean_name(cell)
    except ValueError as error:
        return why_unusable(cell) or f"is no name: {error}"
    return None
