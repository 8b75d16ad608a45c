"""Following several links in a row by beam search, when each step is only more or less likely."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Adjacency, Floats, Ids

# For some anchors and one link, (anchors, candidates): the probability that each candidate is an answer; 1 if stored.
Projection = Callable[[Ids, int], Floats]

BEAM_WIDTH = 32
MOST_CERTAIN_STOPS = 224  # that join the beam, beside its width

_ANCHORS_AT_ONCE = 32


class _Layer(NamedTuple):
    """For each candidate, after some links: its likeliest route's probability, and that route's stop before it."""

    probabilities: Floats
    previous_stops: Ids


@dataclass(frozen=True, eq=False)
class LikeliestRoutes:
    """The likeliest route from one start to every candidate. A route's probability is the product of its steps'."""

    layers: list[_Layer]  # one for each link

    @property
    def probabilities(self) -> Floats:
        """For each candidate, as the end of the whole path."""
        return self.layers[-1].probabilities

    def route_to(self, end: int) -> list[tuple[int, float]]:
        """Each stop after the start, with the probability of getting that far."""
        route = []
        stop = end
        for layer in reversed(self.layers):
            route.append((stop, float(layer.probabilities[stop])))
            stop = int(layer.previous_stops[stop])
        return route[::-1]


def search_path(
    project: Projection, start: int, links: Sequence[int], width: int = BEAM_WIDTH, stored: Adjacency | None = None
) -> LikeliestRoutes:
    """Follow one or more links from ``start``.

    At each link it predicts onwards from the stops that are certain, up to a bound, and from the ``width`` likeliest
    others. The facts in ``stored`` cost far less, and are followed from every stop, so no stored route is ever missed.
    """
    stops = np.array([start])  # the likeliest first
    probabilities = np.ones(1, dtype=np.float32)
    layers = []
    for link in links:
        beam = width + min(int(np.count_nonzero(probabilities >= 1)), MOST_CERTAIN_STOPS)
        layer = _follow_predicted(project, stops[:beam], probabilities[:beam], link)
        if stored is not None:
            _follow_stored(stored, stops, probabilities, link, layer)
        layers.append(layer)
        reached_count = max(int(np.count_nonzero(layer.probabilities)), 1)
        stops = np.argsort(-layer.probabilities, kind="stable")[:reached_count]
        probabilities = layer.probabilities[stops]
    return LikeliestRoutes(layers)


def _follow_predicted(project: Projection, stops: Ids, probabilities: Floats, link: int) -> _Layer:
    best = np.full(1, -1, dtype=np.float32)  # the first batch gives these two their length
    previous_stops = stops[:1]
    for first in range(0, len(stops), _ANCHORS_AT_ONCE):
        batch = slice(first, first + _ANCHORS_AT_ONCE)
        reached = project(stops[batch], link) * probabilities[batch, None]
        best_of_batch = reached.max(axis=0)
        previous_stops = np.where(best_of_batch > best, stops[batch][reached.argmax(axis=0)], previous_stops)
        best = np.maximum(best, best_of_batch)
    return _Layer(best, previous_stops)


def _follow_stored(stored: Adjacency, stops: Ids, probabilities: Floats, link: int, layer: _Layer) -> None:
    """Improve ``layer`` in place, where a stored fact gives a likelier route."""
    rows, ends = stored.to_each(stops, np.full_like(stops, link))
    ends, first_arrivals = np.unique(ends, return_index=True)
    rows = rows[first_arrivals]  # the likeliest stops come first
    is_better = probabilities[rows] > layer.probabilities[ends]
    layer.probabilities[ends[is_better]] = probabilities[rows[is_better]]
    layer.previous_stops[ends[is_better]] = stops[rows[is_better]]
