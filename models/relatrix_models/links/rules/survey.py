"""Walking every short path from a sample of anchors, to see which paths end at stored answers."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from relatrix_models.data.features import NO_LINK
from relatrix_models.data.graph import Floats, Graph, Ids, distinct, matches, spans
from relatrix_models.links.rules.table import LONGEST_PATH
from relatrix_models.links.rules.walks import MOST_SPREAD, Walks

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
    codes: Ids  # ascending: those with a hit
    trails: sparse.csr_array  # (entities, codes): the walks as the real part and their weight as the imaginary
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


def survey(graph: Graph, first: int, budget: int, seed: int, go_on: Callable[[float], bool]) -> Survey:
    """About ``budget`` steps from anchors of the links from ``first`` on, or fewer if ``go_on`` says no."""
    walker = _Walker(graph)
    waiting = _anchors_in_turn(graph, first, seed)
    length, cost = walker.affordable_length(waiting, budget)
    count = max(int(min(_MOVES_AT_ONCE, budget) / cost), 1)
    parts: list[tuple[np.ndarray, ...]] = []
    done = spent = 0
    while not parts or (done < len(waiting) and spent < budget and go_on(max(spent / budget, done / len(waiting)))):
        found, steps = walker.walk(waiting[done : done + count], length)
        parts += found
        done, spent = done + count, spent + steps
    edges, hit_codes, weights = (np.concatenate([part[column] for part in parts]) for column in (3, 4, 5))
    codes = distinct(hit_codes)
    for number, (anchors, their_codes, values, *_) in enumerate(parts):  # in place, since they are most of the memory
        useful, columns = matches(codes, their_codes)
        parts[number] = values[useful], anchors[useful], columns.astype(np.int32)
    values, *cells = map(np.concatenate, zip(*parts, strict=True))
    del parts
    trails = sparse.csr_array((values, tuple(cells)), shape=(graph.entities, len(codes)))
    return Survey(waiting[:done], codes, trails, edges, hit_codes, weights)


def _anchors_in_turn(graph: Graph, first: int, seed: int) -> Ids:
    """A random order in which the links take turns, so that any first part also covers the rare ones."""
    anchors, links = (part[graph.neighbours.questions[1] >= first] for part in graph.neighbours.questions)
    turns = np.full(graph.entities, np.inf)
    np.minimum.at(turns, anchors, np.random.default_rng(seed).random(len(links)) * np.bincount(links)[links])
    return np.argsort(turns, kind="stable")[: np.isfinite(turns).sum()]


class _Walker:
    def __init__(self, graph: Graph) -> None:
        self._neighbours, self._links = graph.neighbours, graph.links
        self._fans = np.bincount(graph.neighbours.questions[0], minlength=graph.entities)
        self._first_fans = self._fans.cumsum() - self._fans

    def affordable_length(self, anchors: Ids, budget: int) -> tuple[int, float]:
        """The longest paths to walk, and the steps that one anchor then costs."""
        neighbours = self._neighbours
        first = anchors[: _ENOUGH_ANCHORS[-1]]
        probed = first[:: -(-len(first) // _PROBED_ANCHORS)]
        hits_a_walk = len(neighbours.edge_ends) / np.count_nonzero(self._fans) ** 2
        walks, length, cost = Walks.at(probed), 0, 0.0
        for enough in _ENOUGH_ANCHORS:
            allowed = min(budget / min(len(anchors), enough), _MOST_STEPS_AN_ANCHOR) if length else np.inf
            if (self._links + 1) ** (length + 1) > np.iinfo(np.int64).max:
                break
            if self._fans[walks.stops[-1]].sum() > _FANS_A_STEP * allowed * len(probed):
                break
            which, fans = self._moves(walks)
            further = cost + (len(fans) + neighbours.list_sizes[fans].sum() * (1 + hits_a_walk)) / len(probed)
            if further > allowed:
                break
            walks, length, cost = walks.advance(neighbours, which, fans)[0], length + 1, further
        return length, max(cost, 1)

    def walk(self, anchors: Ids, length: int) -> tuple[list[tuple[np.ndarray, ...]], int]:
        """For each length, each trail's anchor, code and value, and the columns of the hits; and the steps taken."""
        neighbours, entities = self._neighbours, len(self._fans)
        rows, _, edges = neighbours.edges_from(anchors)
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
            keys = trails[which] * self._links + neighbours.questions[1][fans]
            keys, branches = np.unique(keys, return_inverse=True)
            walks, moves = walks.advance(neighbours, which, fans)
            parents, links = np.divmod(keys, self._links)
            rows, codes = rows[parents], codes[parents] + (links + 1) * (self._links + 1) ** place
            kept = np.flatnonzero(walks.weights)
            walks = Walks([stops[kept] for stops in walks.stops], walks.spreads[kept])
            trails, weights = branches[moves[kept]], walks.weights
            counts = np.bincount(trails, minlength=len(keys)).astype(np.float32)
            totals = np.bincount(trails, weights, minlength=len(keys)).astype(np.float32)
            live = np.flatnonzero(counts)
            hits, places = matches(pairs, rows[trails] * entities + walks.stops[-1])
            trail_columns = anchors[rows[live]].astype(np.int32), codes[live], counts[live] + 1j * totals[live]
            found.append((*trail_columns, edges[places], codes[trails[hits]], weights[hits]))
            steps += len(fans) + len(moves) + len(hits)
        return found, steps

    def _moves(self, walks: Walks) -> tuple[Ids, Ids]:
        """Each walk with each fan that it may take."""
        which, fans = spans(self._first_fans[walks.stops[-1]], self._fans[walks.stops[-1]])
        narrow = np.flatnonzero(walks.spreads[which] * self._neighbours.list_sizes[fans] <= MOST_SPREAD)
        return which[narrow], fans[narrow]
