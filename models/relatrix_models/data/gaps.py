"""Finding what a graph is missing: links that most entities of a kind have, and some lack altogether."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Graph, Ids, Mask
from relatrix_models.data.profile import Profile

_FEWEST_QUESTIONS, _FEWEST_GROUPS = 20, 8
_COVERAGE = (0.45, 0.99)  # outside it, a link is an exception or is complete
_NEARLY_ALL = 0.9
_GROUPINGS_TRIED = 12


@dataclass(frozen=True, eq=False)
class Gap:
    link: int
    missing: int  # how many entities lack it
    path: tuple[int, ...]  # the links to the neighbour whose whole group lacks it together; empty if each does alone
    # Of a link with many answers, single ones may be missing as well, and those who have none may need none.
    sole: bool = True  # whether these are taken for all that the link is missing


def find_gaps(graph: Graph, targets: Collection[int]) -> list[Gap]:
    """The largest first. A relation among ``targets`` needs less to count as having gaps."""
    profile, index, gaps = Profile(graph), graph.neighbours, []
    anchors, links = index.questions
    singles = np.bincount(links, index.list_sizes[:-1] == 1, graph.links)
    ordinary = ~graph.slots.any(axis=1).repeat(2)
    for link in np.flatnonzero(ordinary & (profile.questions >= _FEWEST_QUESTIONS)).tolist():
        least = 0 if link >> 1 in targets and profile.typical[link] <= profile.typical[link ^ 1] else _COVERAGE[0]
        if not least < profile.coverage[link] < _COVERAGE[1] + (not least):
            continue
        has = np.zeros(graph.entities, dtype=bool)
        has[anchors[links == link]] = True
        lacks = profile.population(link) & ~has
        # Where a link has many answers, some entities have none by chance. They are gaps only if far too many do.
        to_one = singles[link] >= _NEARLY_ALL * has.sum()
        if lacks.any() and (to_one or lacks.sum() > 3 * singles[link]):
            gaps.append(
                Gap(link, int(lacks.sum()), _grouping(graph, link, has, lacks), bool(to_one) or link >> 1 in targets)
            )
    # Where subjects lack their answers, a rare answer may lose all its subjects. That is no second gap.
    largest = {gap.link >> 1: gap for gap in sorted(gaps, key=lambda gap: gap.missing)}
    return sorted(largest.values(), key=lambda gap: -gap.missing)


def groups_by(graph: Graph, path: Iterable[int]) -> Ids:
    """A number for each entity, the same for those that the path leads to one and the same entity."""
    ends = np.arange(graph.entities)
    for link in path:
        ends = _only_neighbour(graph, ends, link)
    return np.where(ends >= 0, ends, graph.entities + np.arange(graph.entities))


def _grouping(graph: Graph, link: int, has: Mask, lacks: Mask) -> tuple[int, ...]:
    """The path to the coarsest groups in which the fellows of an entity that lacks the link nearly all lack it too."""
    everyone = np.flatnonzero(has | lacks)
    best: tuple[int, ...] = ()
    fewest, enough = len(everyone), np.interp(0.7, [0, 1], [lacks.sum() / len(everyone), 1])
    for path, ends in _only_neighbours(graph, everyone, link):
        groups = np.where(ends >= 0, ends, graph.entities + everyone)
        sizes, missing = (np.bincount(groups, weights)[groups[lacks[everyone]]] for weights in (None, lacks[everyone]))
        shared, count = sizes > 1, len(np.unique(groups[has[everyone]]))
        together = shared.mean() > 0.5 and np.mean((missing - 1)[shared] / (sizes - 1)[shared]) >= enough
        if together and _FEWEST_GROUPS <= count < fewest:
            best, fewest = path, count
    return best


def _only_neighbour(graph: Graph, starts: Ids, link: int) -> Ids:
    """For each start, or -1, the one entity that the link leads to, or -1."""
    index = graph.neighbours
    fans = index.find_lists(starts.clip(0), np.full(len(starts), link))
    found = (index.list_sizes[fans] == 1) & (starts >= 0)
    ends = np.full(len(starts), -1)
    ends[found] = index.edge_ends[index.list_starts[fans[found]]]
    return ends


def _only_neighbours(graph: Graph, starts: Ids, barred: int, depth: int = 2) -> Iterator[tuple[tuple[int, ...], Ids]]:
    """The short paths that lead most of ``starts`` to exactly one entity, with that entity or -1."""
    index = graph.neighbours
    own = index.lists_of(np.unique(starts[starts >= 0]))[1]
    counts = np.bincount(index.questions[1][own[(index.list_sizes[own] == 1) & (index.questions[1][own] != barred)]])
    for link in np.argsort(-counts, kind="stable")[: min(_GROUPINGS_TRIED, np.count_nonzero(counts))].tolist():
        if np.mean((ends := _only_neighbour(graph, starts, link)) >= 0) > 0.5:
            yield (link,), ends
            if depth > 1:
                yield from (((link, *rest), far) for rest, far in _only_neighbours(graph, ends, link ^ 1, depth - 1))
