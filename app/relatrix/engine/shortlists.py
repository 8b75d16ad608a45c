"""Choosing the answers to many queries with a few NumPy calls for them all. It gives what ``ranking.choose`` does."""

from collections.abc import Sequence
from itertools import pairwise, repeat

import numpy as np

from relatrix.engine.numbering import Space
from relatrix.engine.ranking import DEAREST, Pick, Scored, Wanted, choose, open_costs
from relatrix_models.graph import Floats, Ids, Mask

_FEWEST_QUERIES = 4
_MOST_STORED = 40  # more than this are not worth making a pick of each


def choose_each(
    names: list[str], wanted: Sequence[Wanted], space: Space, scores: Floats, barred: Mask
) -> list[list[Pick]]:
    """``scores`` has a row for each query."""
    usual = [row for row, one in enumerate(wanted) if one.only is None and len(one.stored) <= _MOST_STORED]
    chosen: dict[int, list[Pick]] = {}
    if len(usual) >= _FEWEST_QUERIES:
        costs = open_costs(scores if len(usual) == len(wanted) else scores[usual], barred)
        chosen.update(zip(usual, _together(names, [wanted[row] for row in usual], space, costs), strict=True))
    return [
        chosen[row] if row in chosen else choose(names, one, Scored(space, scores[row], barred))
        for row, one in enumerate(wanted)
    ]


def _together(names: list[str], wanted: Sequence[Wanted], space: Space, costs: Floats) -> list[list[Pick]]:
    def by_row(rows: Ids, ids: Ids, positions: Ids, known: bool) -> list[list[Pick]]:
        numbers = ids.tolist()
        texts = [names[number] for number in numbers]
        picks = list(zip(costs[rows, positions].tolist(), texts, numbers, positions.tolist(), repeat(known)))
        starts = rows.searchsorted(np.arange(len(wanted) + 1)).tolist()
        return [sorted(picks[start:end]) for start, end in pairwise(starts)]

    rows, ids = _with_rows([one.denied for one in wanted])
    costs[rows, space.positions(ids)] = np.inf
    rows, ids = _with_rows([one.stored for one in wanted])
    positions = space.positions(ids)
    stored = by_row(rows, ids, positions, True)
    costs[rows, positions] = np.inf

    last = min(max(one.query.limit for one in wanted), costs.shape[1]) - 1
    bounds = np.minimum(np.partition(costs, last)[:, last, None], DEAREST)
    rows, positions = np.divmod(np.flatnonzero(costs <= bounds), costs.shape[1])
    predicted = by_row(rows, space.ids[positions], positions, False)
    return [_merged(*parts) for parts in zip(wanted, stored, predicted, strict=True)]


def _with_rows(lists: list[Ids]) -> tuple[Ids, Ids]:
    return np.arange(len(lists)).repeat(list(map(len, lists))), np.concatenate(lists)


def _merged(wanted: Wanted, stored: list[Pick], predicted: list[Pick]) -> list[Pick]:
    if wanted.query.known == "first":
        predicted = stored + predicted
    elif wanted.query.known == "ranked":
        predicted = sorted([pick for pick in stored if pick[0] <= DEAREST] + predicted)
    return predicted[: wanted.query.limit]
