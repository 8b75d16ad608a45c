"""A list that can be searched at a cost that does not grow with it, and changed without being indexed anew.

As in a log-structured merge tree, changed rows go into a new, small segment, and segments of like size are joined.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Doubles, Ids, matches, pack, unpack
from relatrix_models.matching.lookup.cells import Cells
from relatrix_models.matching.lookup.keys import flatten, keys_of
from relatrix_models.matching.lookup.postings import MOST_ROWS_A_KEY, Postings
from relatrix_models.matching.records.comparison import rarity_of

MOST_CANDIDATES = 10
_POSTINGS_READ = 2000  # for one asked row, from its rarest keys
_LEAST_SHARE_OF_BEST = 0.25  # a row that shares less with the asked one, beside the best, is no candidate
_GROWTH = 4  # each segment is at least so many times as large as the next
_MOST_REMOVED = 0.1  # the share of a segment's rows from which it is built again without them
_NO_ROWS = np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class _Segment:
    cells: Cells
    postings: Postings
    rows: Ids  # ascending, with the removed ones
    removed: Ids
    removed_postings: Postings | None  # so that counts stay exact

    @classmethod
    def build(cls, cells: Cells) -> "_Segment":
        return cls(cells, Postings.build(cells), cells.rows[np.diff(cells.rows, prepend=-1) != 0], _NO_ROWS, None)

    def __len__(self) -> int:
        return len(self.rows) - len(self.removed)

    def without(self, rows: Ids) -> "_Segment":
        removed = np.union1d(self.removed, self.rows[matches(self.rows, rows)[1]])
        if len(removed) == len(self.removed):
            return self
        if len(removed) > _MOST_REMOVED * len(self.rows):
            return _Segment.build(replace(self, removed=removed).remaining_cells())
        removed_cells = self.cells.take(matches(self.cells.rows, removed)[1])
        return replace(self, removed=removed, removed_postings=Postings.build(removed_cells))

    def remaining_cells(self) -> Cells:
        return self.cells.take(np.flatnonzero(~np.isin(self.cells.rows, self.removed)))

    def cells_of(self, rows: Ids) -> Cells:
        return self.cells.take(matches(self.cells.rows, np.setdiff1d(rows, self.removed))[1])

    def count(self, keys: Ids) -> Ids:
        counts = self.postings.count(keys)
        return counts if self.removed_postings is None else counts - self.removed_postings.count(keys)

    def rows_of(self, keys: Ids) -> tuple[Ids, Ids]:
        owners, rows = self.postings.rows_of(keys)
        if not len(self.removed):
            return owners, rows
        remains = ~np.isin(rows, self.removed)
        return owners[remains], rows[remains]


class ListIndex:
    """Never changed once made, so any number of threads can search it. A row's number is the caller's, below 2³¹."""

    def __init__(self, segments: tuple[_Segment, ...] = ()) -> None:
        self._segments = segments  # the largest first

    def __len__(self) -> int:
        return sum(map(len, self._segments))

    @property
    def nbytes(self) -> int:
        return sum(segment.cells.nbytes + segment.postings.nbytes for segment in self._segments)

    def updated(self, removed_rows: Ids, added: Cells) -> "ListIndex":
        """Without some rows, and then with these. A row that has changed must be among both."""
        segments = [segment.without(removed_rows) for segment in self._segments]
        segments = [segment for segment in segments if len(segment)]
        if len(added):
            while segments and len(segments[-1].cells) < _GROWTH * len(added):
                added = Cells.join([segments.pop().remaining_cells(), added])
            segments.append(_Segment.build(added))
        return ListIndex(tuple(segments))

    def count(self, keys: Ids) -> Ids:
        """How many rows have each key."""
        return sum((segment.count(keys) for segment in self._segments), np.zeros(len(keys), dtype=np.int64))

    def rarity(self, keys: Ids) -> Doubles:
        return rarity_of(self.count(keys), len(self))

    def cells_of(self, rows: Ids) -> Cells:
        """The list must not be empty."""
        return Cells.join([segment.cells_of(rows) for segment in self._segments])

    def rows(self) -> Ids:
        """Ascending."""
        return np.sort(
            np.concatenate([segment.rows[~np.isin(segment.rows, segment.removed)] for segment in self._segments])
        )

    def candidates(self, asked: Cells, own_rows: Ids | None = None) -> tuple[Ids, Ids]:
        """Pairs of an asked row and a stored row that shares rare keys with it: by asked row, the most alike first.

        Where the asked rows are stored ones, ``own_rows`` says which, and none is its own candidate.
        """
        asked_rows, keys, weights = self._rarest_keys(asked)
        if not len(keys):
            return _NO_ROWS, _NO_ROWS
        found = [segment.rows_of(keys) for segment in self._segments]
        owners, rows = (np.concatenate(parts) for parts in zip(*found, strict=True))
        shape = (asked.rows[-1] + 1, rows.max(initial=0) + 1)
        overlaps = sparse.csr_array((weights[owners], (asked_rows[owners], rows)), shape=shape)
        overlaps.data = overlaps.data.round(6)  # so that the order of the sums breaks no tie

        asked_rows = np.arange(shape[0]).repeat(np.diff(overlaps.indptr))
        if own_rows is not None:
            overlaps.data[overlaps.indices == own_rows[asked_rows]] = 0
        best = np.zeros(shape[0])
        np.maximum.at(best, asked_rows, overlaps.data)
        kept = np.flatnonzero(overlaps.data > _LEAST_SHARE_OF_BEST * best[asked_rows])
        kept = kept[np.lexsort((-overlaps.data[kept], asked_rows[kept]))]
        ranks = np.arange(len(kept)) - asked_rows[kept].searchsorted(asked_rows[kept])
        kept = kept[ranks < MOST_CANDIDATES]
        return asked_rows[kept], overlaps.indices[kept].astype(np.int64)

    def _rarest_keys(self, asked: Cells) -> tuple[Ids, Ids, Doubles]:
        """The rows, keys and weights of as many keys as can be followed for each asked row."""
        rows, keys, weights = flatten(keys_of(asked))
        distinct, first = np.unique(pack(rows, keys), return_index=True)
        rows, keys = unpack(distinct)
        counts = self.count(keys)
        weights = weights[first] * rarity_of(counts, len(self))

        order = np.lexsort((counts, rows))
        order = order[counts[order] > 0]
        costs = counts[order].clip(max=MOST_ROWS_A_KEY)
        spent = costs.cumsum() - costs
        spent -= spent[rows[order].searchsorted(rows[order])]
        order = order[spent < _POSTINGS_READ]
        return rows[order], keys[order], weights[order]
