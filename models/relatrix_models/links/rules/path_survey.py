"""Walking every short path from a sample of anchors, to see which paths end at stored answers.

A path is written as one integer, its *code*: its links, each plus one, are the digits, with the first link lowest.
A *trail* is one anchor with one path. A *hit* is a walk together with a stored edge that joins its two ends.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.graph import Floats, Graph, Ids, distinct, matches, spans
from relatrix_models.data.rows import Rows
from relatrix_models.fitting.control import Control
from relatrix_models.links.rules.path_rules import LONGEST_PATH
from relatrix_models.links.rules.walks import MOST_FAN_OUT, WeightedWalks

MINING = "mining rules"  # the stage's name

_STEPS_AT_ONCE = 400_000
_PROBED_ANCHORS = 32  # walked first, to see what longer paths would cost
# Paths of each length are worth having only if the budget still lets this many anchors be walked, or all there are.
_ENOUGH_ANCHORS = (1, 100, 300, 3000, 4000)
_MOST_STEPS_PER_ANCHOR = 60_000
_MOST_LISTS_PER_STEP = 4  # looked at, for each one that is narrow enough to take


@dataclass(frozen=True, eq=False)
class Hits(Rows):
    edges: Ids  # positions in the graph's ``neighbours.edge_ends``
    codes: Ids
    weights: Floats  # of the walks


@dataclass(frozen=True, eq=False)
class PathSurvey:
    anchors: Ids  # those walked
    codes: Ids  # of the paths with a hit, ascending
    # (entities, codes). One complex matrix holds two, to halve the indexing: the real part counts each trail's walks,
    # and the imaginary part sums their weights.
    trails: sparse.csr_array
    hits: Hits


class _Trails(NamedTuple):
    anchors: NDArray[np.int32]
    codes: Ids
    totals: NDArray[np.complex64]  # as in ``PathSurvey.trails``


def decode_paths(codes: Ids, link_count: int) -> Ids:
    """(codes, LONGEST_PATH) links, padded with ``NO_LINK``."""
    paths = np.empty((len(codes), LONGEST_PATH), dtype=np.int64)
    for position in range(LONGEST_PATH):
        codes, digits = np.divmod(codes, link_count + 1)
        paths[:, position] = digits - 1
    return paths


def survey_paths(graph: Graph, first_link: int, budget: int, seed: int, control: Control) -> PathSurvey:
    """Walk about ``budget`` steps from the anchors of the links from ``first_link`` on.

    After the deadline it returns what it has, which is at least one batch of anchors.
    """
    walker = _Walker(graph)
    anchors = _order_anchors(graph, first_link, seed)
    length, steps_per_anchor = walker.choose_length(anchors, budget)
    batch_size = max(int(min(_STEPS_AT_ONCE, budget) / steps_per_anchor), 1)
    trails: list[_Trails] = []
    hits: list[Hits] = []
    walked = 0
    steps = 0
    while True:
        steps += walker.walk(anchors[walked : walked + batch_size], length, trails, hits)
        walked += batch_size
        progress = max(steps / budget, walked / len(anchors))
        if progress >= 1 or not control.within_deadline(MINING, progress):
            break
    all_hits = Hits.join(hits)
    codes = distinct(all_hits.codes)
    return PathSurvey(anchors[:walked], codes, _tabulate_trails(trails, codes, graph.entities), all_hits)


def _order_anchors(graph: Graph, first_link: int, seed: int) -> Ids:
    """A random order in which the links take turns, so that any first part also covers the rare ones."""
    anchors, links = graph.neighbours.questions
    is_wanted = links >= first_link
    anchors = anchors[is_wanted]
    links = links[is_wanted]
    turns = np.random.default_rng(seed).random(len(links)) * np.bincount(links)[links]
    first_turns = np.full(graph.entities, np.inf)
    np.minimum.at(first_turns, anchors, turns)
    return np.argsort(first_turns, kind="stable")[: np.isfinite(first_turns).sum()]


def _tabulate_trails(batches: list[_Trails], codes: Ids, entity_count: int) -> sparse.csr_array:
    """The trails with these codes, as a matrix. It empties ``batches`` as it goes: they are most of the memory."""
    totals, rows, columns = [], [], []
    while batches:
        batch = batches.pop()
        kept, kept_columns = matches(codes, batch.codes)
        totals.append(batch.totals[kept])
        rows.append(batch.anchors[kept])
        columns.append(kept_columns.astype(np.int32))
    return sparse.csr_array((_drain(totals), (_drain(rows), _drain(columns))), shape=(entity_count, len(codes)))


def _drain(parts: list[np.ndarray]) -> np.ndarray:
    """The parts as one array. The list is emptied, to free them."""
    joined = np.concatenate(parts)
    parts.clear()
    return joined


class _Walker:
    """Takes every walk that a rule could take, from some anchors."""

    def __init__(self, graph: Graph) -> None:
        self._adjacency = graph.neighbours
        self._entity_count = graph.entities
        self._link_count = graph.links
        self._list_counts = np.bincount(graph.neighbours.questions[0], minlength=graph.entities)
        self._first_lists = self._list_counts.cumsum() - self._list_counts

    def choose_length(self, anchors: Ids, budget: int) -> tuple[int, float]:
        """The longest paths that the budget allows, and the steps that one anchor then takes."""
        adjacency = self._adjacency
        first_anchors = anchors[: _ENOUGH_ANCHORS[-1]]
        probed = first_anchors[:: -(-len(first_anchors) // _PROBED_ANCHORS)]
        hits_per_walk = len(adjacency.edge_ends) / np.count_nonzero(self._list_counts) ** 2
        walks = WeightedWalks.starting_at(probed)
        length = 0
        steps_per_anchor = 0.0
        for enough_anchors in _ENOUGH_ANCHORS:
            allowed = min(budget / min(len(anchors), enough_anchors), _MOST_STEPS_PER_ANCHOR) if length else np.inf
            code_overflows = (self._link_count + 1) ** (length + 1) > np.iinfo(np.int64).max
            lists_per_anchor = self._list_counts[walks.ends].sum() / len(probed)
            if code_overflows or lists_per_anchor > _MOST_LISTS_PER_STEP * allowed:
                break
            moved_walks, lists = self._find_moves(walks)
            further_steps = len(lists) + adjacency.list_sizes[lists].sum() * (1 + hits_per_walk)
            if steps_per_anchor + further_steps / len(probed) > allowed:
                break
            walks, _ = walks.advance(adjacency, moved_walks, lists)
            length += 1
            steps_per_anchor += further_steps / len(probed)
        return length, max(steps_per_anchor, 1)

    def walk(self, anchors: Ids, length: int, trails: list[_Trails], hits: list[Hits]) -> int:
        """Add to ``trails`` and ``hits`` those of every path up to this length. Gives the number of steps taken."""
        adjacency = self._adjacency
        stored_pairs, stored_edges = self._sort_edges(anchors)
        walks = WeightedWalks.starting_at(anchors)
        trail_of_walk = np.arange(len(anchors))
        trail_rows = np.arange(len(anchors))  # positions in ``anchors``
        trail_codes = np.zeros(len(anchors), dtype=np.int64)
        steps = 0
        for position in range(length):
            # Each trail branches into one for each link that some walk of it can take.
            moved_walks, lists = self._find_moves(walks)
            branch_keys = trail_of_walk[moved_walks] * self._link_count + adjacency.questions[1][lists]
            branch_keys, trail_of_move = np.unique(branch_keys, return_inverse=True)
            parent_trails, links = np.divmod(branch_keys, self._link_count)
            trail_rows = trail_rows[parent_trails]
            trail_codes = trail_codes[parent_trails] + (links + 1) * (self._link_count + 1) ** position

            walks, moves = walks.advance(adjacency, moved_walks, lists)
            kept = np.flatnonzero(walks.weights)
            walks = walks.take(kept)
            trail_of_walk = trail_of_move[moves[kept]]
            weights = walks.weights

            walk_counts = np.bincount(trail_of_walk, minlength=len(trail_rows)).astype(np.float32)
            weight_sums = np.bincount(trail_of_walk, weights, minlength=len(trail_rows)).astype(np.float32)
            live = np.flatnonzero(walk_counts)
            totals = (walk_counts[live] + 1j * weight_sums[live]).astype(np.complex64, copy=False)
            trails.append(_Trails(anchors[trail_rows[live]].astype(np.int32), trail_codes[live], totals))

            hitting, hit_pairs = matches(stored_pairs, trail_rows[trail_of_walk] * self._entity_count + walks.ends)
            hits.append(Hits(stored_edges[hit_pairs], trail_codes[trail_of_walk[hitting]], weights[hitting]))
            steps += len(lists) + len(moves) + len(hitting)
        return steps

    def _sort_edges(self, anchors: Ids) -> tuple[Ids, Ids]:
        """The anchors' edges: their sorted indexes in a flattened (anchors, entities) matrix, and their positions."""
        rows, _, edges = self._adjacency.edges_from(anchors)
        pairs = rows * self._entity_count + self._adjacency.edge_ends[edges]
        order = np.argsort(pairs, kind="stable")
        return pairs[order], edges[order]

    def _find_moves(self, walks: WeightedWalks) -> tuple[Ids, Ids]:
        """Each walk with each adjacency list that it can take without passing ``MOST_FAN_OUT``."""
        moved_walks, lists = spans(self._first_lists[walks.ends], self._list_counts[walks.ends])
        narrow = np.flatnonzero(walks.fan_outs[moved_walks] * self._adjacency.list_sizes[lists] <= MOST_FAN_OUT)
        return moved_walks[narrow], lists[narrow]
