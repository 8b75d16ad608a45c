"""Walking the stored facts, many walks at a time."""

from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Adjacency, Floats, Graph, Ids, spans
from relatrix_models.links.rules.table import Rules

# A walk is dropped once the product of the fan-outs along it passes this. So one path, walked from one anchor,
# has at most this many ends whatever hubs it meets. Stored rule strengths depend on it.
MOST_SPREAD = 384
_DROPPED = MOST_SPREAD + 1
# A walk through busy entities says less. Indexed by spread.
_WEIGHTS = np.concatenate([[0], np.arange(1, _DROPPED) ** -0.75, [0]], dtype=np.float32)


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

    def advance(self, index: Adjacency, which: Ids, fans: Ids) -> tuple["Walks", Ids]:
        """Take walk ``which[i]`` along each edge of ``fans[i]``. Also gives the i that each new walk came from."""
        sizes = index.list_sizes[fans]
        spreads = self.spreads[which] * sizes
        sizes[spreads > MOST_SPREAD] = 0
        moves, edges = spans(index.list_starts[fans], sizes)
        ends, parents = index.edge_ends[edges], which[moves]
        earlier, spreads = [stops[parents] for stops in self.stops], spreads[moves]
        for stops in earlier:
            spreads[stops == ends] = _DROPPED
        return Walks([*earlier, ends], spreads), moves


class RuleTree:
    """The rules of each link as a tree, so that paths which begin alike are walked once. Node l is link l's root."""

    def __init__(self, graph: Graph, rules: Rules) -> None:
        rows = np.flatnonzero(rules.strengths > 0).tolist()
        strengths = {(int(rules.heads[row]), *rules.path(row)): rules.strengths[row] for row in rows}
        prefixes = {path[:length] for path in strengths for length in range(2, len(path) + 1)}
        # In this order the children of a node stand together, and in the order of their parents.
        nodes = [(link,) for link in range(graph.links)] + sorted(prefixes, key=lambda path: (len(path), path))
        numbers = {node: number for number, node in enumerate(nodes)}
        parents = np.array([numbers[node[:-1]] for node in nodes[graph.links :]], dtype=np.int64)
        self._children = np.bincount(parents, minlength=len(nodes))
        self._first_children = graph.links + self._children.cumsum() - self._children
        self._links = np.array([node[-1] for node in nodes], dtype=np.int64)
        self._strengths = np.array([strengths.get(node, 0) for node in nodes], dtype=np.float32)
        self._graph = graph

    def walk(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """For each walk: its end, as a place in a flattened (questions, entities) matrix, and its evidence."""
        index, entities = self._graph.neighbours, self._graph.entities
        walks, nodes, rows = Walks.at(anchors), links, np.arange(len(anchors)) * entities
        places, amounts = [rows[:0]], [self._strengths[:0]]
        while np.count_nonzero(children := self._children[nodes]):
            which, nodes = spans(self._first_children[nodes], children)
            walks, moves = walks.advance(index, which, index.find_lists(walks.stops[-1][which], self._links[nodes]))
            nodes, rows = nodes[moves], rows[which][moves]
            places.append(rows + walks.stops[-1])
            amounts.append(self._strengths[nodes] * walks.weights)
        return np.concatenate(places), np.concatenate(amounts)
