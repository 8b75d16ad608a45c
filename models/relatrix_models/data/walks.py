"""Following paths of links through the stored facts, many walks at a time."""

from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Adjacency, Ids, Mask, spans


class ExtendedWalks(NamedTuple):
    """Walks that have just taken one more step."""

    stops: list[Ids]  # one array for each stop, the starts first, with an entity for each walk
    moves: Ids  # the move that made each walk
    revisits: Mask  # whether the new stop is one that the walk had already visited


def extend_walks(adjacency: Adjacency, stops: list[Ids], walks: Ids, lists: Ids, sizes: Ids) -> ExtendedWalks:
    """The longer walks that some *moves* give.

    ``stops`` has one array for each stop so far. Move i takes walk ``walks[i]`` along each of the first ``sizes[i]``
    edges of the adjacency list ``lists[i]``, so a caller bounds the work at hubs by lowering ``sizes``.
    """
    moves, edges = spans(adjacency.list_starts[lists], sizes)
    ends = adjacency.edge_ends[edges]
    parents = walks[moves]
    earlier_stops = [stop[parents] for stop in stops]
    revisits = np.zeros(len(ends), dtype=bool)
    for stop in earlier_stops:
        revisits |= stop == ends
    return ExtendedWalks([*earlier_stops, ends], moves, revisits)
