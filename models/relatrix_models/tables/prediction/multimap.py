"""One-to-many relations between integers, such as from an entity to its neighbours or from a text to its words.

They stand in for SciPy's sparse matrices, each operation on which costs more than predicting a row may.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, spans


class Pairs(NamedTuple):
    """Which items each of some rows has: row ``rows[i]`` has ``items[i]``. ``rows`` is ascending."""

    rows: Ids
    items: Ids

    def distinct(self) -> "Pairs":
        """Without repeated pairs."""
        item_count = int(self.items.max(initial=0)) + 1
        rows, items = np.divmod(np.unique(self.rows * item_count + self.items), item_count)
        return Pairs(rows, items)

    def sum_by_row(self, values: Doubles, row_count: int) -> Doubles:
        """(rows, columns) from ``values``, which is (pairs, columns). A row with no pair sums to 0."""
        columns = values.shape[1]
        slots = self.rows[:, None] * columns + np.arange(columns)
        sums = np.bincount(slots.ravel(), values.ravel(), row_count * columns)
        return sums.reshape(row_count, columns).astype(np.float64, copy=False)


NO_PAIRS = Pairs(np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64))


@dataclass(frozen=True, eq=False)
class Multimap:
    """Key ``keys[i]`` maps to ``items[i]``. ``keys`` is ascending, and repeats a key that has several items."""

    keys: Ids
    items: Ids

    @classmethod
    def from_unsorted(cls, keys: Ids, items: Ids) -> "Multimap":
        order = np.argsort(keys, kind="stable")
        return cls(keys[order], items[order])

    def count(self, keys: Ids) -> Ids:
        """How many items each of these keys has."""
        return self.keys.searchsorted(keys, "right") - self.keys.searchsorted(keys)

    def lookup(self, keys: Ids) -> Pairs:
        """The items of these keys. The pairs' rows are positions in ``keys``."""
        starts = self.keys.searchsorted(keys)
        rows, positions = spans(starts, self.keys.searchsorted(keys, "right") - starts)
        return Pairs(rows, self.items[positions])

    def follow(self, pairs: Pairs) -> Pairs:
        """The same rows, with each item replaced by all those that it maps to."""
        found = self.lookup(pairs.items)
        return Pairs(pairs.rows[found.rows], found.items)
