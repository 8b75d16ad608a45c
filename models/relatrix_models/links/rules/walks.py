"""Walks with the weights that path rules give them, and the evidence that a graph's rules give for each candidate."""

from typing import NamedTuple

import numpy as np

from relatrix_models.data.graph import Adjacency, Floats, Graph, Ids, spans
from relatrix_models.data.walks import extend_walks
from relatrix_models.links.rules.path_rules import PathRules

# A walk's *fan-out* is the product of the numbers of neighbours that it chose among. It is dropped once that passes
# this, so one path from one anchor has at most so many ends, whatever hubs it meets. Stored strengths depend on it.
MOST_FAN_OUT = 384

_DROPPED = MOST_FAN_OUT + 1
# A walk through busy entities says less.
_WEIGHT_BY_FAN_OUT = np.concatenate([[0], np.arange(1, _DROPPED) ** -0.75, [0]], dtype=np.float32)


class WeightedWalks(NamedTuple):
    """Walks of one length. One that visits an entity twice is dropped, so none uses the very fact that it predicts.

    A dropped walk stays listed, with no weight, and goes no further.
    """

    stops: list[Ids]  # one array for each stop, the anchors first
    fan_outs: Ids

    @classmethod
    def starting_at(cls, anchors: Ids) -> "WeightedWalks":
        return cls([anchors], np.ones(len(anchors), dtype=np.int64))

    @property
    def ends(self) -> Ids:
        return self.stops[-1]

    @property
    def weights(self) -> Floats:
        return _WEIGHT_BY_FAN_OUT[self.fan_outs]

    def take(self, walks: Ids) -> "WeightedWalks":
        """These walks alone."""
        return WeightedWalks([stop[walks] for stop in self.stops], self.fan_outs[walks])

    def advance(self, adjacency: Adjacency, walks: Ids, lists: Ids) -> tuple["WeightedWalks", Ids]:
        """Take walk ``walks[i]`` along each edge of ``lists[i]``. Gives the new walks, and the i that made each."""
        sizes = adjacency.list_sizes[lists]
        fan_outs = self.fan_outs[walks] * sizes
        sizes[fan_outs > MOST_FAN_OUT] = 0
        stops, moves, revisits = extend_walks(adjacency, self.stops, walks, lists, sizes)
        fan_outs = fan_outs[moves]
        fan_outs[revisits] = _DROPPED
        return WeightedWalks(stops, fan_outs), moves


class RuleTrie:
    """The rules of each link as a trie, so that paths which begin alike are walked once. Node l is link l's root."""

    def __init__(self, graph: Graph, rules: PathRules) -> None:
        # A node is written as its rule's head, followed by the first links of its path.
        scoring_rows = np.flatnonzero(rules.strengths > 0).tolist()
        strengths = {(int(rules.heads[row]), *rules.path(row)): rules.strengths[row] for row in scoring_rows}
        prefixes = {node[:length] for node in strengths for length in range(2, len(node) + 1)}
        # In this order the children of a node stand together, and in the order of their parents.
        branches = sorted(prefixes, key=lambda node: (len(node), node))
        nodes = [(link,) for link in range(graph.links)] + branches
        node_ids = {node: node_id for node_id, node in enumerate(nodes)}
        parents = np.array([node_ids[node[:-1]] for node in branches], dtype=np.int64)

        self._graph = graph
        self._child_counts = np.bincount(parents, minlength=len(nodes))
        self._first_children = graph.links + self._child_counts.cumsum() - self._child_counts
        self._links = np.array([node[-1] for node in nodes], dtype=np.int64)
        self._strengths = np.array([strengths.get(node, 0) for node in nodes], dtype=np.float32)

    def walk(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """Follow the rules of some questions.

        Gives, for each walk, its end as an index into a flattened (questions, entities) matrix, and its evidence.
        """
        adjacency = self._graph.neighbours
        walks = WeightedWalks.starting_at(anchors)
        nodes = links
        row_starts = np.arange(len(anchors)) * self._graph.entities
        pairs = [row_starts[:0]]
        evidence = [self._strengths[:0]]
        while np.count_nonzero(child_counts := self._child_counts[nodes]):
            moved_walks, children = spans(self._first_children[nodes], child_counts)
            lists = adjacency.find_lists(walks.ends[moved_walks], self._links[children])
            walks, moves = walks.advance(adjacency, moved_walks, lists)
            nodes = children[moves]
            row_starts = row_starts[moved_walks][moves]
            pairs.append(row_starts + walks.ends)
            evidence.append(self._strengths[nodes] * walks.weights)
        return np.concatenate(pairs), np.concatenate(evidence)
