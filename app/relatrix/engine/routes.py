"""Finding chains of stored facts between two names, with bounded work at hubs."""

from collections.abc import Iterator, Sequence

import numpy as np

from relatrix.engine import work
from relatrix_models.data.graph import Answers, Ids

Step = tuple[int, int, int]  # start, link, end

_MOST_PARTIAL_ROUTES = 20_000
_MOST_JUNCTIONS = 50
_SAMPLED_ANCHORS = 200


def along(stored: Answers, start: int, path: Sequence[int], end: int) -> Iterator[list[Step]]:
    """Routes that follow the path from start to end. Half is walked from each side, and they meet in the middle."""
    half = (len(path) + 1) // 2
    forwards = _spread(stored, np.array([start]), path[:half])
    backwards = _spread(stored, np.array([end]), [link ^ 1 for link in reversed(path[half:])])
    _, firsts, seconds = np.intersect1d(forwards[:, -1], backwards[:, -1], return_indices=True)
    for first, second in zip(firsts, seconds, strict=True):
        stops = forwards[first].tolist() + backwards[second, -2::-1].tolist()[: len(path) - half]
        yield list(zip(stops, path, stops[1:], strict=False))


def short_paths(stored: Answers, start: int, end: int) -> list[tuple[int, ...]]:
    """The paths of one or two links that lead from start to end."""
    (out_links, out_ends), (in_links, in_ends) = stored.around(start), stored.around(end)
    paths: set[tuple[int, ...]] = {(link,) for link in out_links[out_ends == end].tolist()}
    for middle in np.setdiff1d(np.intersect1d(out_ends, in_ends), [start, end])[:_MOST_JUNCTIONS]:
        firsts, seconds = out_links[out_ends == middle].tolist(), in_links[in_ends == middle].tolist()
        paths.update((first, second ^ 1) for first in firsts for second in seconds)
    return sorted(paths, key=lambda path: (len(path), path))


def track_record(stored: Answers, anchors: Ids, path: Sequence[int], link: int) -> tuple[int, int]:
    """From a sample of the anchors: how many pairs the path joins, and how many of those the link joins too."""
    anchors = anchors[:: max(1, len(anchors) // _SAMPLED_ANCHORS)]
    routes = _spread(stored, anchors, path)
    joined = np.unique(routes[:, 0] << 32 | routes[:, -1])
    rows, answers = stored.to_each(anchors, np.full_like(anchors, link))
    return len(joined), int(np.isin(joined, anchors[rows] << 32 | answers).sum())


def _spread(stored: Answers, starts: Ids, links: Sequence[int]) -> Ids:
    """(routes, stops): the ways to follow the links. Where there are too many, those through hubs are dropped."""
    work.current.get().check()
    routes = starts[:, None]
    for link in links:
        counts = stored.count(routes[:, -1], np.full(len(routes), link))
        order = np.argsort(counts, kind="stable")
        routes = routes[order[counts[order].cumsum() - counts[order] < _MOST_PARTIAL_ROUTES]]
        rows, ends = stored.to_each(routes[:, -1], np.full(len(routes), link))
        routes = np.column_stack([routes[rows], ends])
        if routes.shape[1] > 2:  # a route that turns straight back says nothing
            routes = routes[routes[:, -1] != routes[:, -3]]
    return routes
