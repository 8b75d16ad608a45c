"""Choosing the answers to a batch of queries, in arrays for them all.

It gives what ``ranking.choose`` does. That is quicker for one query, where NumPy's calls are most of the cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from relatrix.engine.numbering import Space
from relatrix.engine.ranking import DEAREST, Wanted, bar_unwanted, open_costs
from relatrix_models.data.graph import Floats, Ids, Mask


@dataclass(frozen=True, eq=False)
class Shortlists:
    """Each array has an item for each answer: query by query, the best first, and ties by name."""

    queries: int
    rows: Ids
    places: Ids  # from 0 within each query
    numbers: Ids
    positions: Ids  # in the space that was scored
    costs: Floats
    known: Mask

    def columns(self) -> Ids:
        """(queries, most answers): the positions, padded."""
        columns = np.zeros((self.queries, self.places.max(initial=0) + 1), dtype=np.int64)
        columns[self.rows, self.places] = self.positions
        return columns

    def answers(self, names: list[str], chances: Floats) -> list[list[dict[str, Any]]]:
        """``chances`` are those of the ``columns``."""
        chances = np.where(self.known, 1, chances[self.rows, self.places])
        fields = (field.tolist() for field in (self.numbers, self.places + 1, 0 - self.costs, chances, self.known))
        answers = [
            {"name": names[number], "rank": rank, "score": score, "probability": chance, "known": known}
            for number, rank, score, chance, known in zip(*fields, strict=True)
        ]
        for unscored in np.flatnonzero(self.costs > DEAREST):
            answers[unscored]["score"] = None
        starts = self.rows.searchsorted(np.arange(self.queries + 1)).tolist()
        return [answers[start:end] for start, end in pairwise(starts)]


def choose_each(names: list[str], wanted: Sequence[Wanted], space: Space, scores: Floats, barred: Mask) -> Shortlists:
    """``scores`` has a row for each query."""
    costs = open_costs(scores, barred)
    for row, one in enumerate(wanted):
        if one.only is not None or len(one.denied):
            bar_unwanted(costs[row], one, space)
    limits, modes = np.array([one.query.limit for one in wanted]), np.array([one.query.known for one in wanted])

    each = [one.allowed_stored() for one in wanted]
    rows, stored = np.arange(len(each)).repeat(list(map(len, each))), np.concatenate(each)
    positions = space.positions(stored)
    stored_costs, leading = costs[rows, positions], (modes == "first")[rows]
    kept = np.flatnonzero(leading | ((modes == "ranked")[rows] & (stored_costs <= DEAREST)))
    costs[rows, positions] = np.inf
    best_rows, best = _cheapest(costs, int(limits.max()))

    rows, positions = np.concatenate([rows[kept], best_rows]), np.concatenate([positions[kept], best])
    numbers = np.concatenate([stored[kept], space.ids[best]])
    costs = np.concatenate([stored_costs[kept], costs[best_rows, best]])
    order = _in_order(2 * rows - np.pad(leading[kept], (0, len(best))), costs, numbers, names)
    places = np.arange(len(rows)) - rows[order].searchsorted(rows[order])
    within = places < limits[rows[order]]
    shown = order[within]
    known = shown < len(kept)
    return Shortlists(len(wanted), rows[shown], places[within], numbers[shown], positions[shown], costs[shown], known)


def _cheapest(costs: Floats, count: int) -> tuple[Ids, Ids]:
    """The rows and columns of each row's lowest finite costs, and of all that tie with the last, without a sort."""
    last = min(count, costs.shape[1]) - 1
    bounds = np.minimum(np.partition(costs, last)[:, last, None], DEAREST)
    return np.divmod(np.flatnonzero(costs <= bounds), costs.shape[1])


def _in_order(groups: Ids, costs: Floats, numbers: Ids, names: list[str]) -> Ids:
    """By group, cost and name. Names are compared only where costs tie."""
    order = np.lexsort((costs, groups))
    before, after = order[:-1], order[1:]
    tied = (costs[before] == costs[after]) & (groups[before] == groups[after])
    if not tied.any():
        return order
    ties = np.union1d(before[tied], after[tied])
    texts = [names[number] for number in numbers[ties].tolist()]
    alphabetical = np.zeros_like(order)
    alphabetical[ties[sorted(range(len(ties)), key=texts.__getitem__)]] = np.arange(len(ties))
    return np.lexsort((alphabetical, costs, groups))
