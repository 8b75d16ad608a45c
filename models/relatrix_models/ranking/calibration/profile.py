"""What the stored facts alone say about a question, before any candidate is scored."""

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Floats, Graph, Ids, Triples, as_questions

# An entity's kind is read from which of the commonest links it has.
_CLUES = 128
_RIDGE = 1.0
_LEAST_CHANCE = 0.01


class Profile:
    """How many answers each link tends to have, and which kind of entity tends to have it."""

    def __init__(self, graph: Graph) -> None:
        anchors, links, _ = as_questions(graph.facts)
        keys, counts = np.unique(anchors << 32 | links, return_counts=True)
        anchors, links = keys >> 32, keys & 0xFFFFFFFF
        size = 2 * graph.relations
        self.questions: Ids = np.bincount(links, minlength=size)
        facts = np.bincount(links, counts, size)
        self._counts = np.sort(links << 32 | counts)
        self._ends = self.questions.cumsum()
        self._continues = (facts - self.questions + 0.1) / (facts + 1)

        # The size of the answer set that a typical fact is in. A link with no facts borrows the graph's median.
        typical = np.bincount(links, counts**2, size) / np.maximum(facts, 1)
        self.typical: Floats = np.where(facts > 0, typical, np.median(typical[facts > 0]) if len(keys) else 1).astype(
            np.float32
        )

        loops = np.bincount(graph.facts[graph.facts[:, 0] == graph.facts[:, 2], 1], minlength=graph.relations)
        can_loop = graph.slots[:, 0] == graph.slots[:, 1]
        self._against_loops = np.log1p(facts[::2] * (can_loop & (loops == 0))).astype(np.float32)

        self._by_entity = ~graph.slots.reshape(-1) & (self.questions > 0)
        kept = self._by_entity[links]
        shape = (max(graph.entities, 1), size)
        has = sparse.csc_array((np.ones(kept.sum()), (anchors[kept], links[kept])), shape=shape)
        clues = np.argsort(-self.questions * self._by_entity, kind="stable")[:_CLUES]
        self._clues = has[:, clues].astype(bool).toarray(order="C")
        self._weights, self._intercepts = _predict_links(has, clues)

    def kind(self, anchors: Ids, links: Ids) -> Floats:
        """The chance that the anchor has this link at all, judged by its other links. 1 where nothing tells."""
        known = self._by_entity[links]
        chance = np.einsum("qc,qc->q", self._clues[anchors * known], self._weights[links]) + self._intercepts[links]
        return np.where(known, np.minimum(np.maximum(chance, _LEAST_CHANCE), 1), 1)

    def kind_of_one(self, anchor: int, link: int) -> float:
        if not self._by_entity[link]:
            return 1
        return min(max(float(self._weights[link].dot(self._clues[anchor]) + self._intercepts[link]), _LEAST_CHANCE), 1)

    def against_loops(self, facts: Triples) -> Floats:
        """In log odds: how much it counts against a fact to join a name to itself, where its relation never has."""
        doubt: Floats = self._against_loops[facts[:, 1]] * (facts[:, 0] == facts[:, 2])
        return doubt

    def more(self, links: Ids, stored: Ids) -> Floats:
        """The chance of another answer: of the link's other questions with this many, the share that have more."""
        keys, ends = links << 32 | stored, self._ends[links]
        as_many = ends - self._counts.searchsorted(keys)
        more = ends - self._counts.searchsorted(keys + 1)
        chance: Floats = (more + self._continues[links]) / np.maximum(as_many, more + 1)
        return np.maximum(chance, _LEAST_CHANCE)


def _predict_links(has: sparse.csc_array, clues: Ids) -> tuple[Floats, Floats]:
    """Ridge regression of each column of ``has`` on the clue columns, never on itself: (links, clues) and (links,)."""
    entities = has.shape[0]
    means = has.sum(axis=0) / entities
    covariance = (has[:, clues].T @ has).toarray() - entities * np.outer(means[clues], means)
    precision = np.linalg.inv(covariance[:, clues] + _RIDGE * np.eye(len(clues)))
    weights = precision @ covariance
    # Leaving a clue out of its own regression has a closed form (Steck 2019, EASE).
    weights[:, clues] = np.eye(len(clues)) - precision / precision.diagonal()
    return np.ascontiguousarray(weights.T, dtype=np.float32), (means - means[clues] @ weights).astype(np.float32)
