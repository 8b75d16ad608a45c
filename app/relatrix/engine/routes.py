"""Chains of stored facts that visit no name twice, found with bounded work at hubs."""

from collections.abc import Sequence

import numpy as np

from relatrix.engine import work
from relatrix_models.data import Adjacency, Ids, extend_walks, spans

Path = tuple[int, ...]  # links

_MOST_ROUTES = 50_000
_MOST_A_FAN = 5000  # of a hub's neighbours by one link, so many stand for all
_MOST_JUNCTIONS = 50


def backwards(path: Sequence[int]) -> Path:
    return tuple(link ^ 1 for link in reversed(path))


def spread(stored: Adjacency, starts: Ids, path: Sequence[int]) -> Ids:
    """(routes, stops): the ways to follow the path. Where there are too many, the later starts are left out."""
    work.current.get().check()
    routes = starts[:, None]
    for link in path:
        fans = stored.find_lists(routes[:, -1], np.full(len(routes), link))
        sizes = stored.list_sizes[fans].clip(max=_MOST_A_FAN)
        if sizes.sum() > _MOST_ROUTES:
            kept = _affordable(routes[:, 0], sizes)
            routes, fans, sizes = routes[kept], fans[kept], sizes[kept]
        walks = extend_walks(stored, list(routes.T), np.arange(len(routes)), fans, sizes)
        routes = np.column_stack(walks.stops)[~walks.revisits]
        if not len(routes):
            return np.empty((0, len(path) + 1), dtype=np.int64)
    return routes


def _affordable(starts: Ids, sizes: Ids) -> Ids:
    """Whole starts, so that counts of their routes are fair. If even one is too much, its routes that avoid hubs."""
    first = np.flatnonzero(starts == starts[0])
    cut = starts[sizes.cumsum().searchsorted(_MOST_ROUTES, "right")]
    if cut != starts[0]:
        return np.arange((starts == cut).argmax())
    order: Ids = first[np.argsort(sizes[first], kind="stable")]
    return order[sizes[order].cumsum() <= _MOST_ROUTES]


def between(stored: Adjacency, start: int, path: Sequence[int], end: int) -> Ids:
    """(routes, stops) from start to end. Half of the path is walked from each side, and they meet in the middle."""
    half = (len(path) + 1) // 2
    firsts = spread(stored, np.array([start]), path[:half])
    seconds = spread(stored, np.array([end] * bool(len(firsts)), dtype=np.int64), backwards(path[half:]))
    seconds = seconds[np.argsort(seconds[:, -1], kind="stable")]
    low, high = (seconds[:, -1].searchsorted(firsts[:, -1], side) for side in ("left", "right"))
    rows, places = spans(low, (high - low).clip(max=_MOST_ROUTES // max(len(firsts), 1)))
    joined = np.hstack([firsts[rows], seconds[places, :-1][:, ::-1]])
    simple: Ids = joined[np.diff(np.sort(joined, axis=1), axis=1).all(axis=1)]
    return simple


def short_paths(stored: Adjacency, start: int, end: int) -> list[Path]:
    """The paths of one or two links that lead from start to end."""
    (out_links, out_ends), (in_links, in_ends) = stored.around(start), stored.around(end)
    paths: set[Path] = {(link,) for link in out_links[out_ends == end].tolist()}
    for middle in np.setdiff1d(np.intersect1d(out_ends, in_ends), [start, end])[:_MOST_JUNCTIONS]:
        firsts, seconds = out_links[out_ends == middle].tolist(), in_links[in_ends == middle].tolist()
        paths.update((first, second ^ 1) for first in firsts for second in seconds)
    return sorted(paths, key=lambda path: (len(path), path))


def links_from(stored: Adjacency, start: int) -> dict[int, int]:
    """Each link that has answers from the start, and how many."""
    fans = stored.lists_of(np.array([start]))[1]
    return dict(zip(stored.links_of(fans).tolist(), stored.list_sizes[fans].tolist(), strict=True))
