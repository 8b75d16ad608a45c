"""An inverted index: for each key, how many rows have it, and which."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Ids, pack, spans
from relatrix_models.matching.lookup.cells import Cells
from relatrix_models.matching.lookup.keys import keys_of

MOST_ROWS_A_KEY = 1000  # a commoner key is counted in full, but leads only to its first rows
_CELLS_AT_ONCE = 1 << 15  # bounds the memory that making keys takes
_END = np.iinfo(np.int32).max


@dataclass(frozen=True, eq=False)
class Postings:
    """Each array but ``rows`` ends with an entry for no key, on which a search for a higher key lands."""

    keys: NDArray[np.int32]  # ascending
    counts: NDArray[np.int32]
    starts: NDArray[np.uint32]  # of each key's rows
    rows: NDArray[np.int32]

    @classmethod
    def build(cls, cells: Cells) -> "Postings":
        entries = _sorted_entries(cells)
        keys = np.right_shift(entries, 32, out=np.empty(len(entries), np.int32), casting="unsafe")
        rows = entries.astype(np.int32)
        del entries

        is_first = np.ones(len(keys), dtype=bool)
        is_first[1:] = keys[1:] != keys[:-1]
        counts = np.diff(np.flatnonzero(is_first), append=len(keys))
        is_kept = np.ones(len(keys), dtype=bool)
        is_kept[MOST_ROWS_A_KEY:] = keys[MOST_ROWS_A_KEY:] != keys[:-MOST_ROWS_A_KEY]
        starts = np.append(0, counts.clip(max=MOST_ROWS_A_KEY).cumsum())
        return cls(
            np.append(keys[is_first], np.int32(_END)),
            np.append(counts, 0).astype(np.int32),
            starts.astype(np.uint32),
            rows[is_kept],
        )

    @property
    def nbytes(self) -> int:
        return self.keys.nbytes + self.counts.nbytes + self.starts.nbytes + self.rows.nbytes

    def count(self, keys: Ids) -> Ids:
        """How many rows have each key."""
        return self._find(keys)[1]

    def rows_of(self, keys: Ids) -> tuple[Ids, Ids]:
        """The rows that have the keys, as two arrays: the key's position, and the row."""
        places, counts = self._find(keys)
        owners, entries = spans(self.starts[places].astype(np.int64), counts.clip(max=MOST_ROWS_A_KEY))
        return owners, self.rows[entries].astype(np.int64)

    def _find(self, keys: Ids) -> tuple[Ids, Ids]:
        places = self.keys.searchsorted(keys.astype(np.int32))  # for another type, NumPy would copy ``self.keys``
        return places, np.where(self.keys[places] == keys, self.counts[places], 0).astype(np.int64)


def _sorted_entries(cells: Cells) -> Ids:
    """Each key with each row that has it, packed, and once."""
    parts = [np.empty(0, dtype=np.int64)]
    starts = np.unique(cells.rows.searchsorted(cells.rows[::_CELLS_AT_ONCE])).tolist()
    for start, end in zip(starts, [*starts[1:], len(cells)], strict=False):
        kinds = keys_of(cells.take(np.arange(start, end)))
        entries = np.sort(np.concatenate([pack(kind.keys, kind.rows) for kind in kinds]))
        parts.append(entries[np.diff(entries, prepend=-1) != 0])
    entries = np.concatenate(parts)
    entries.sort()
    return entries
