"""Walking every short path from a sample of anchors, to see which paths end at stored answers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Floats, Ids
from relatrix_models.rules.neighbours import MOST_SPREAD, Neighbours, Walks, spans
from relatrix_models.rules.table import LONGEST_PATH, NO_LINK

_MOVES_AT_ONCE = 400_000
_PROBED_ANCHORS = 32
# Paths of each length are worth having only if the budget still lets this many anchors be walked, or all there are.
_ENOUGH_ANCHORS = (1, 100, 300, 3000, 4000)
_MOST_STEPS_AN_ANCHOR = 60_000
_FANS_A_STEP = 4  # looked at for each one narrow enough to take, at most


@dataclass(frozen=True, eq=False)
class Survey:
    """A path is written as a *code*: its links, each plus one, as the digits of a number, the first link lowest."""

    anchors: Ids  # those walked
    # One row for each anchor and path that leads anywhere from it.
    trail_anchors: Ids
    trail_codes: Ids
    trail_walks: Floats
    trail_weights: Floats
    # One row for each walk and each stored edge that joins the same two entities.
    hit_edges: Ids
    hit_codes: Ids
    hit_weights: Floats


def decode(codes: Ids, links: int) -> Ids:
    """(codes, LONGEST_PATH) links, padded with NO_LINK."""
    paths = np.empty((len(codes), LONGEST_PATH), dtype=np.int64)
    for place in range(LONGEST_PATH):
        codes, digits = np.divmod(codes, links + 1)
        paths[:, place] = digits + NO_LINK
    return paths


def survey(neighbours: Neighbours, budget: int, seed: int, go_on: Callable[[float], bool]) -> Survey:
    """Take about ``budget`` steps, or stop early when ``go_on``, given the share done, says no."""
    walker = _Walker(neighbours)
    waiting = _anchors_in_turn(neighbours, seed)
    length, cost = walker.affordable_length(waiting, budget)
    count = max(int(min(_MOVES_AT_ONCE, budget) / cost), 1)
    parts: list[tuple[np.ndarray, ...]] = []
    done = spent = 0
    while not parts or (done < len(waiting) and spent < budget and go_on(max(spent / budget, done / len(waiting)))):
        found, steps = walker.walk(waiting[done : done + count], length)
        parts += found
        done, spent = done + count, spent + steps
    return Survey(waiting[:done], *(np.concatenate(column) for column in zip(*parts, strict=True)))


def _anchors_in_turn(neighbours: Neighbours, seed: int) -> Ids:
    """A random order in which the links take turns, so that any first part also covers the rare ones."""
    anchors_a_link = np.bincount(neighbours.fan_links)
    draws = np.random.default_rng(seed).random(len(neighbours.fan_links)) * anchors_a_link[neighbours.fan_links]
    turns = np.full(len(neighbours.degrees), np.inf)
    np.minimum.at(turns, neighbours.fan_entities, draws)
    return np.argsort(turns, kind="stable")[: np.count_nonzero(neighbours.degrees)]


class _Walker:
    def __init__(self, neighbours: Neighbours) -> None:
        self._neighbours = neighbours
        self._fans = np.bincount(neighbours.fan_entities, minlength=len(neighbours.degrees))
        self._first_fans = self._fans.cumsum() - self._fans

    def affordable_length(self, anchors: Ids, budget: int) -> tuple[int, float]:
        """The longest paths to walk, and the steps that one anchor then costs."""
        neighbours = self._neighbours
        first = anchors[: _ENOUGH_ANCHORS[-1]]
        probed = first[:: -(-len(first) // _PROBED_ANCHORS)]
        hits_a_walk = len(neighbours.edge_ends) / len(anchors) ** 2
        walks, length, cost = Walks.at(probed), 0, 0.0
        for enough in _ENOUGH_ANCHORS:
            allowed = min(budget / min(len(anchors), enough), _MOST_STEPS_AN_ANCHOR) if length else np.inf
            if (neighbours.links + 1) ** (length + 1) > np.iinfo(np.int64).max:
                break
            if self._fans[walks.stops[-1]].sum() > _FANS_A_STEP * allowed * len(probed):
                break
            which, fans = self._moves(walks)
            further = cost + (len(fans) + neighbours.fan_sizes[fans].sum() * (1 + hits_a_walk)) / len(probed)
            if further > allowed:
                break
            walks, length, cost = neighbours.advance(walks, which, fans)[0], length + 1, further
        return length, max(cost, 1)

    def walk(self, anchors: Ids, length: int) -> tuple[list[tuple[np.ndarray, ...]], int]:
        """For each length, the columns of a survey after its first; and the steps taken."""
        neighbours, entities = self._neighbours, len(self._fans)
        rows, edges = neighbours.edges(anchors)
        pairs = rows * entities + neighbours.edge_ends[edges]
        order = np.argsort(pairs, kind="stable")
        pairs, edges = pairs[order], edges[order]
        # A trail is an anchor and a path. ``trails`` gives each walk's; ``rows`` and ``codes`` describe each trail.
        walks, trails = Walks.at(anchors), np.arange(len(anchors))
        rows, codes = trails, np.zeros(len(anchors), dtype=np.int64)
        found: list[tuple[np.ndarray, ...]] = []
        steps = 0
        for place in range(length):
            which, fans = self._moves(walks)
            keys = trails[which] * neighbours.links + neighbours.fan_links[fans]
            keys, branches = np.unique(keys, return_inverse=True)
            walks, moves = neighbours.advance(walks, which, fans)
            parents, links = np.divmod(keys, neighbours.links)
            rows, codes = rows[parents], codes[parents] + (links + 1) * (neighbours.links + 1) ** place
            kept = np.flatnonzero(walks.weights)
            walks = Walks([stops[kept] for stops in walks.stops], walks.spreads[kept])
            trails, weights = branches[moves[kept]], walks.weights
            counts = np.bincount(trails, minlength=len(keys)).astype(np.float32)
            totals = np.bincount(trails, weights, minlength=len(keys)).astype(np.float32)
            live = np.flatnonzero(counts)
            hits, places = _matches(rows[trails] * entities + walks.stops[-1], pairs)
            trail_columns = anchors[rows[live]], codes[live], counts[live], totals[live]
            found.append((*trail_columns, edges[places], codes[trails[hits]], weights[hits]))
            steps += len(fans) + len(moves) + len(hits)
        return found, steps

    def _moves(self, walks: Walks) -> tuple[Ids, Ids]:
        """Each walk with each fan that it may take."""
        which, fans = spans(self._first_fans[walks.stops[-1]], self._fans[walks.stops[-1]])
        narrow = np.flatnonzero(walks.spreads[which] * self._neighbours.fan_sizes[fans] <= MOST_SPREAD)
        return which[narrow], fans[narrow]


def _matches(values: Ids, sorted_values: Ids) -> tuple[Ids, Ids]:
    """The positions of every equal pair."""
    starts = sorted_values.searchsorted(values)
    hits = np.flatnonzero(np.append(sorted_values, -1)[starts] == values)
    owners, places = spans(starts[hits], sorted_values.searchsorted(values[hits], "right") - starts[hits])
    return hits[owners], places
