"""Walking the rules of many questions at once."""

import numpy as np

from relatrix_models.graph import Floats, Ids
from relatrix_models.rules.neighbours import Neighbours, Walks, spans
from relatrix_models.rules.table import Rules


class Evidence:
    """The rules of each link as a tree, so that paths which begin alike are walked once. Node l is link l's root."""

    def __init__(self, neighbours: Neighbours, rules: Rules, wanted: np.ndarray) -> None:
        """``wanted`` marks the links whose rules are worth walking."""
        strengths = {
            (int(rules.heads[row]), *rules.path(row)): rules.strengths[row]
            for row in np.flatnonzero((rules.strengths > 0) & wanted[rules.heads])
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

    def __call__(self, anchors: Ids, links: Ids) -> tuple[Ids, Ids, Floats]:
        """(position of the question, candidate, all the evidence for that pair). A pair may be listed again."""
        entities = len(self._neighbours.degrees)
        walks, nodes, questions = Walks.at(anchors), links, np.arange(len(anchors))
        places, amounts = [], []
        while (children := self._children[nodes]).any():
            which, nodes = spans(self._first_children[nodes], children)
            fans = self._neighbours.fan(walks.stops[-1][which], self._links[nodes])
            walks, moves = self._neighbours.advance(walks, which, fans)
            nodes, questions = nodes[moves], questions[which[moves]]
            places.append(questions * entities + walks.stops[-1])
            amounts.append(self._strengths[nodes] * walks.weights)
        if not places:
            return questions[:0], questions[:0], self._strengths[:0]
        reached = np.concatenate(places)
        totals = np.zeros(len(anchors) * entities, dtype=np.float32)
        np.add.at(totals, reached, np.concatenate(amounts))
        questions, candidates = np.divmod(reached, entities)
        return questions, candidates, totals[reached]
