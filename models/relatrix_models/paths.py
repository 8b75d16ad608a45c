"""Following several links in a row, when each step is only more or less likely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from relatrix_models.graph import Floats, Ids

# For some anchors and one link, (anchors, candidates): the chance that each candidate is an answer; 1 if stored.
Step = Callable[[Ids, int], Floats]

BEAM = 32
_ANCHORS_AT_ONCE = 32


@dataclass(frozen=True, eq=False)
class Walk:
    chances: Floats  # for each candidate, the product of the chances along its likeliest route
    _previous: list[Ids]

    def route(self, end: int) -> list[int]:
        """The stops of the likeliest route to ``end``, from the start to the end."""
        stops = [end]
        for previous in reversed(self._previous):
            stops.append(int(previous[stops[-1]]))
        return stops[::-1]


def walk(step: Step, start: int, links: Sequence[int], beam: int = BEAM) -> Walk:
    """Go on from every stop that is certain, and from the ``beam`` likeliest of the others."""
    stops, chances = np.array([start]), np.ones(1, dtype=np.float32)
    trail = []
    for link in links:
        best, previous = _advance(step, stops, chances, link)
        trail.append(previous)
        stops = np.argsort(-best, kind="stable")[: beam + int(np.count_nonzero(best >= 1))]
        chances = best[stops]
    return Walk(best, trail)


def _advance(step: Step, stops: Ids, chances: Floats, link: int) -> tuple[Floats, Ids]:
    best, previous = np.full(1, -1, dtype=np.float32), stops[:1]
    for first in range(0, len(stops), _ANCHORS_AT_ONCE):
        part = slice(first, first + _ANCHORS_AT_ONCE)
        reached = step(stops[part], link) * chances[part, None]
        top = reached.max(axis=0)
        previous = np.where(top > best, stops[part][reached.argmax(axis=0)], previous)
        best = np.maximum(best, top)
    return best, previous
