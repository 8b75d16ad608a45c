"""Chains of stored facts, found with bounded work at hubs.

A *link* is a relation with a direction, and a *path* is some links in a row. A *route* is one way to follow a path: its
*stops* are the names that it passes, from start to end, and none comes twice. All numbers are the store's.
"""

from collections.abc import Sequence

import numpy as np

from relatrix.engine import work
from relatrix_models.data import Adjacency, Ids, extend_walks, reverse_link, spans

Path = tuple[int, ...]

_MOST_ROUTES = 50_000
_MOST_NEIGHBOURS = 5000  # of a hub by one link; so many stand for all
_MOST_COMMON_NEIGHBOURS = 50


def reverse_path(path: Sequence[int]) -> Path:
    """The path that leads from this one's end back to its start."""
    return tuple(reverse_link(link) for link in reversed(path))


def follow(stored: Adjacency, starts: Ids, path: Sequence[int]) -> Ids:
    """(routes, stops): the routes along a path from some starts. If there are too many, later starts are left out."""
    work.current.get().check()
    routes = starts[:, None]
    for link in path:
        lists = stored.find_lists(routes[:, -1], np.full(len(routes), link))
        sizes = stored.list_sizes[lists].clip(max=_MOST_NEIGHBOURS)
        if sizes.sum() > _MOST_ROUTES:
            kept = _select_within_limit(routes[:, 0], sizes)
            routes, lists, sizes = routes[kept], lists[kept], sizes[kept]
        walks = extend_walks(stored, list(routes.T), np.arange(len(routes)), lists, sizes)
        routes = np.column_stack(walks.stops)[~walks.revisits]
        if not len(routes):
            return np.empty((0, len(path) + 1), dtype=np.int64)
    return routes


def _select_within_limit(starts: Ids, sizes: Ids) -> Ids:
    """The positions of the routes to extend, given each one's start and the number of ways that it can go on.

    A start keeps all of its routes or none, so that counts of them are fair. If even the first start has too many, it
    keeps those that avoid hubs.
    """
    first_left_out = starts[sizes.cumsum().searchsorted(_MOST_ROUTES, "right")]
    if first_left_out != starts[0]:
        return np.arange((starts == first_left_out).argmax())
    of_first_start = np.flatnonzero(starts == starts[0])
    smallest_first: Ids = of_first_start[np.argsort(sizes[of_first_start], kind="stable")]
    return smallest_first[sizes[smallest_first].cumsum() <= _MOST_ROUTES]


def between(stored: Adjacency, start: int, path: Sequence[int], end: int) -> Ids:
    """(routes, stops): the routes along a path from start to end. They are walked from both sides, to the middle."""
    middle = (len(path) + 1) // 2
    from_start = follow(stored, np.array([start]), path[:middle])
    if not len(from_start):
        return np.empty((0, len(path) + 1), dtype=np.int64)
    from_end = follow(stored, np.array([end]), reverse_path(path[middle:]))
    from_end = from_end[np.argsort(from_end[:, -1], kind="stable")]

    first_matches = from_end[:, -1].searchsorted(from_start[:, -1], "left")
    match_counts = from_end[:, -1].searchsorted(from_start[:, -1], "right") - first_matches
    start_rows, end_rows = spans(first_matches, match_counts.clip(max=_MOST_ROUTES // len(from_start)))
    after_middle = from_end[end_rows, :-1][:, ::-1]
    joined: Ids = np.hstack([from_start[start_rows], after_middle])
    has_distinct_stops = np.diff(np.sort(joined, axis=1), axis=1).all(axis=1)
    return joined.compress(has_distinct_stops, axis=0)


def find_short_paths(stored: Adjacency, start: int, end: int) -> list[Path]:
    """The paths of one or two links that lead from start to end, the shorter first."""
    start_links, start_neighbours = stored.around(start)
    end_links, end_neighbours = stored.around(end)
    paths: set[Path] = {(link,) for link in start_links[start_neighbours == end].tolist()}
    common_neighbours = np.setdiff1d(np.intersect1d(start_neighbours, end_neighbours), [start, end])
    for middle in common_neighbours[:_MOST_COMMON_NEIGHBOURS]:
        to_middle = start_links[start_neighbours == middle].tolist()
        from_middle = reverse_link(end_links[end_neighbours == middle]).tolist()
        paths.update((first, second) for first in to_middle for second in from_middle)
    return sorted(paths, key=lambda path: (len(path), path))


def count_answers_by_link(stored: Adjacency, start: int) -> dict[int, int]:
    """Each link that leads anywhere from the start, and to how many names."""
    _, lists = stored.lists_of(np.array([start]))
    return dict(zip(stored.links_of(lists).tolist(), stored.list_sizes[lists].tolist(), strict=True))
