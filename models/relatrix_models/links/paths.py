"""Following several links in a row, when each step is only more or less likely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Adjacency, Floats, Ids

# For some anchors and one link, (anchors, candidates): the chance that each candidate is an answer; 1 if stored.
Step = Callable[[Ids, int], Floats]

BEAM = 32
MOST_CERTAIN = 224
_ANCHORS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Walk:
    chances: Floats  # for each candidate, the product of the chances along its likeliest route
    _trail: list[tuple[Floats, Ids]]  # after each link: the chances so far, and the stop that each came from

    def route(self, end: int) -> list[tuple[int, float]]:
        """Each stop after the start on the likeliest route to ``end``, with the chance of getting that far."""
        stops = []
        for chances, previous in reversed(self._trail):
            stops.append((end, float(chances[end])))
            end = int(previous[end])
        return stops[::-1]


def walk(step: Step, start: int, links: Sequence[int], beam: int = BEAM, stored: Adjacency | None = None) -> Walk:
    """Predict onwards from the stops that are certain, up to a bound, and from the ``beam`` likeliest others.

    The links in ``stored`` cost far less, and are followed from every stop, so no stored route is ever missed.
    """
    stops, chances = np.array([start]), np.ones(1, dtype=np.float32)
    trail = []
    for link in links:
        width = beam + min(int(np.count_nonzero(chances >= 1)), MOST_CERTAIN)
        best, previous = _predict(step, stops[:width], chances[:width], link)
        if stored is not None:
            rows, ends = stored.to_each(stops, np.full_like(stops, link))
            ends, first = np.unique(ends, return_index=True)  # the stops come likeliest first
            better = chances[rows[first]] > best[ends]
            rows, ends = rows[first][better], ends[better]
            best[ends], previous[ends] = chances[rows], stops[rows]
        trail.append((best, previous))
        stops = np.argsort(-best, kind="stable")[: max(1, int(np.count_nonzero(best)))]
        chances = best[stops]
    return Walk(best, trail)


def _predict(step: Step, stops: Ids, chances: Floats, link: int) -> tuple[Floats, Ids]:
    best, previous = np.full(1, -1, dtype=np.float32), stops[:1]
    for first in range(0, len(stops), _ANCHORS_AT_ONCE):
        part = slice(first, first + _ANCHORS_AT_ONCE)
        reached = step(stops[part], link) * chances[part, None]
        top = reached.max(axis=0)
        previous = np.where(top > best, stops[part][reached.argmax(axis=0)], previous)
        best = np.maximum(best, top)
    return best, previous
