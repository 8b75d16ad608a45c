"""Stored facts arranged for walking, many walks at a time."""

from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Floats, Graph, Ids, as_questions

# A walk is dropped once the product of the fan-outs along it passes this. So one path, walked from one anchor,
# has at most this many ends whatever hubs it meets. Stored rule strengths depend on it.
MOST_SPREAD = 384
_DROPPED = MOST_SPREAD + 1
# A walk through busy entities says less. Indexed by spread.
_WEIGHTS = np.concatenate([[0], np.arange(1, _DROPPED) ** -0.75, [0]], dtype=np.float32)
_LARGEST_FAN_TABLE = 1 << 22


def spans(starts: Ids, sizes: Ids) -> tuple[Ids, Ids]:
    """Every position in each range, as (number of the range, position)."""
    owners = np.arange(len(sizes)).repeat(sizes)
    return owners, (starts + sizes - np.add.accumulate(sizes))[owners] + np.arange(len(owners))


class Walks(NamedTuple):
    """Walks of one length. One that visits an entity twice is dropped, so none uses the very fact that it predicts.

    A dropped walk stays listed, with no weight, and goes no further.
    """

    stops: list[Ids]  # the anchors first, the ends last
    spreads: Ids  # the product of the fan-outs so far

    @classmethod
    def at(cls, anchors: Ids) -> "Walks":
        return cls([anchors], np.ones(len(anchors), dtype=np.int64))

    @property
    def weights(self) -> Floats:
        return _WEIGHTS[self.spreads]


class Neighbours:
    """Edges sorted by entity and link. A *fan* is the edges that leave one entity by one link."""

    def __init__(self, graph: Graph) -> None:
        anchors, links, ends = as_questions(graph.ordinary)
        self.links = 2 * graph.relations
        keys = anchors * self.links + links
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        self.edge_links: Ids = links[order]
        self.edge_ends: Ids = ends[order]
        self.degrees: Ids = np.bincount(anchors, minlength=graph.entities)
        self.first_edges: Ids = self.degrees.cumsum() - self.degrees
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        self.fan_entities, self.fan_links = np.divmod(keys[starts], self.links)
        # A last, empty fan stands for all that do not exist.
        self._fan_keys: Ids = np.append(keys[starts], np.iinfo(np.int64).max)
        self.fan_starts: Ids = np.append(starts, len(keys))
        self.fan_sizes: Ids = np.diff(self.fan_starts, append=len(keys))
        self._has_loops = bool((anchors == ends).any())
        self._fan_table: Ids | None = None  # saves a search where it is small enough
        if graph.entities * self.links <= _LARGEST_FAN_TABLE:
            self._fan_table = np.full(graph.entities * self.links, -1)
            self._fan_table[keys[starts]] = np.arange(len(starts))

    def fan(self, entities: Ids, links: Ids) -> Ids:
        """The fan of each pair, or -1, whose size is zero."""
        keys: Ids = entities * self.links + links
        if self._fan_table is not None:
            return self._fan_table[keys]
        fans = self._fan_keys.searchsorted(keys)
        fans[self._fan_keys[fans] != keys] = -1
        return fans

    def edges(self, entities: Ids) -> tuple[Ids, Ids]:
        """Every edge that leaves each entity, as (position of the entity, edge)."""
        return spans(self.first_edges[entities], self.degrees[entities])

    def advance(self, walks: Walks, which: Ids, fans: Ids) -> tuple[Walks, Ids]:
        """Take walk ``which[i]`` along each edge of ``fans[i]``. Also gives the i that each new walk came from."""
        sizes = self.fan_sizes[fans]
        spreads = walks.spreads[which] * sizes
        sizes[spreads > MOST_SPREAD] = 0
        moves, edges = spans(self.fan_starts[fans], sizes)
        ends, parents = self.edge_ends[edges], which[moves]
        earlier, spreads = [stops[parents] for stops in walks.stops], spreads[moves]
        for stops in earlier if self._has_loops else earlier[:-1]:
            spreads[stops == ends] = _DROPPED
        return Walks([*earlier, ends], spreads), moves
