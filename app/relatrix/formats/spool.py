"""Facts as rows of integers in a temporary file, so that memory does not grow with their number."""

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

Rows = NDArray[np.int32]  # (n, 4): subject, relation, object, holds

CHUNK_ROWS = 250_000
_ROW_BYTES = 16
_DROPPED = 2  # a bit of the holds column, which leaves the truth in the lowest bit readable


class Spool:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.rows = 0
        self.false_rows = 0

    def append(self, rows: Rows) -> None:
        self._file.write(rows.tobytes())
        self.rows += len(rows)
        self.false_rows += len(rows) - int(rows[:, 3].sum())

    def chunks(self) -> Iterator[Rows]:
        for _, rows in self._stored():
            kept = rows[rows[:, 3] < _DROPPED]
            if len(kept):
                yield kept

    def drop_contradictions(self) -> Rows | None:
        """Drops every statement that is there both true and false, and gives one of them."""
        if self.false_rows in (0, self.rows):
            return None
        example = None
        for _, chunk in self._stored():
            false = chunk[chunk[:, 3] == 0]
            if not len(false):
                continue
            denied = _Statements(false)
            clashes = np.zeros(len(denied), bool)
            for _, rows in self._stored():
                found = denied.find(rows[rows[:, 3] & 1 == 1])
                clashes[found[found >= 0]] = True
            if clashes.any():
                contradicted = false[clashes[denied.find(false)]]
                example = contradicted[0] if example is None else example
                self._drop(_Statements(contradicted))
        return example

    def _drop(self, statements: "_Statements") -> None:
        for offset, rows in self._stored():
            rows[statements.find(rows) >= 0, 3] |= _DROPPED
            self._file.seek(offset)
            self._file.write(rows.tobytes())

    def _stored(self) -> Iterator[tuple[int, Rows]]:
        for start in range(0, self.rows, CHUNK_ROWS):
            offset = self._file.seek(start * _ROW_BYTES)
            yield offset, np.frombuffer(self._file.read(CHUNK_ROWS * _ROW_BYTES), np.int32).reshape(-1, 4).copy()


class _Statements:
    """A set of triples. Three ids do not fit in 64 bits, so a key holds the rank of the two ends, then the relation."""

    def __init__(self, rows: Rows) -> None:
        self._ends = np.unique(_packed(rows[:, 0], rows[:, 2]))
        self._keys = np.unique(self._keys_of(rows))

    def __len__(self) -> int:
        return len(self._keys)

    def find(self, rows: Rows) -> NDArray[np.int64]:
        """Each row's position in the set, or -1."""
        return _positions(self._keys, self._keys_of(rows))

    def _keys_of(self, rows: Rows) -> NDArray[np.int64]:
        return _packed(_positions(self._ends, _packed(rows[:, 0], rows[:, 2])), rows[:, 1])


def _packed(high: NDArray[np.integer], low: NDArray[np.integer]) -> NDArray[np.int64]:
    packed: NDArray[np.int64] = high.astype(np.int64) << 32 | low.astype(np.int64)
    return packed


def _positions(ordered: NDArray[np.int64], wanted: NDArray[np.int64]) -> NDArray[np.int64]:
    places = np.searchsorted(ordered, wanted).clip(max=len(ordered) - 1)
    return np.where(ordered[places] == wanted, places, -1)
