"""Walking the rules of many questions at once."""

import numpy as np

from relatrix_models.data.graph import Floats, Ids, Mask
from relatrix_models.rules.neighbours import Neighbours, Walks, spans
from relatrix_models.rules.table import Rules


class Evidence:
    """The rules of each link as a tree, so that paths which begin alike are walked once. Node l is link l's root."""

    def __init__(self, neighbours: Neighbours, rules: Rules, wanted: Mask) -> None:
        """``wanted`` marks the links whose rules are worth walking."""
        strengths = {
            (int(rules.heads[row]), *rules.path(row)): rules.strengths[row]
            for row in np.flatnonzero((rules.strengths > 0) & wanted[rules.heads]).tolist()
        }
        prefixes = {path[:length] for path in strengths for length in range(2, len(path) + 1)}
        # In this order the children of a node stand together, and in the order of their parents.
        nodes = [(link,) for link in range(neighbours.links)] + sorted(prefixes, key=lambda path: (len(path), path))
        numbers = {node: number for number, node in enumerate(nodes)}
        parents = np.array([numbers[node[:-1]] for node in nodes[neighbours.links :]], dtype=np.int64)
        self._children = np.bincount(parents, minlength=len(nodes))
        self._first_children = neighbours.links + self._children.cumsum() - self._children
        self._links = np.array([node[-1] for node in nodes], dtype=np.int64)
        self._strengths = np.array([strengths.get(node, 0) for node in nodes], dtype=np.float32)
        self._neighbours = neighbours

    def __call__(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """Places in a flattened (questions, entities) matrix, in order, and all the evidence at each."""
        entities = len(self._neighbours.degrees)
        walks, nodes, rows = Walks.at(anchors), links, np.arange(0, len(anchors) * entities, entities)
        places, amounts = [], []
        while np.count_nonzero(children := self._children[nodes]):
            which, nodes = spans(self._first_children[nodes], children)
            fans = self._neighbours.fan(walks.stops[-1][which], self._links[nodes])
            walks, moves = self._neighbours.advance(walks, which, fans)
            nodes, rows = nodes[moves], rows[which][moves]
            places.append(rows + walks.stops[-1])
            amounts.append(self._strengths[nodes] * walks.weights)
        if not places:
            return rows[:0], self._strengths[:0]
        totals = np.zeros(len(anchors) * entities, dtype=np.float32)
        np.add.at(totals, np.concatenate(places), np.concatenate(amounts))
        reached = (totals > 0).nonzero()[0]
        return reached, totals[reached]
