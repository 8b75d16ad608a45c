"""What the stored facts alone say about a question, before any candidate is scored."""

from collections.abc import Collection
from copy import copy

import numpy as np
from scipy import sparse

from relatrix_models.data.descriptors import FIRST_TYPE
from relatrix_models.data.graph import Floats, Graph, Ids, Mask, Triples, pack, unpack
from relatrix_models.data.mapped import amended

_CLUES = 128  # an entity's kind is read from which of the commonest links it has, and from its type
_RIDGE = 1.0
_LEAST_CHANCE = 0.01
_NEARLY_ALL = 0.9


class Profile:
    """How many answers each link tends to have, and which kind of entity tends to have it.

    A large model stores it, so the attributes' names are part of the stored format.
    """

    def __init__(self, graph: Graph, gaps: Collection[int] = ()) -> None:
        """``gaps`` are the links that every entity of their ``population`` is taken to need."""
        (anchors, links), counts = graph.answers.questions, graph.answers.list_sizes[:-1]
        self.questions: Ids = np.bincount(links, minlength=graph.links)
        facts = np.bincount(links, counts, graph.links)
        self._counts, often = np.unique(pack(links, counts), return_counts=True)
        self._below = np.append(0, often.cumsum())
        self._ends = self.questions.cumsum()
        self._continues = (facts - self.questions + 0.1) / (facts + 1)

        # The size of the answer set that a typical fact is in. A link with no facts borrows the graph's median.
        typical = np.bincount(links, counts**2, graph.links) / np.maximum(facts, 1)
        typical[facts == 0] = np.median(typical[facts > 0]) if len(links) else 1
        self.typical: Floats = typical.astype(np.float32)

        loops = np.bincount(graph.facts[graph.facts[:, 0] == graph.facts[:, 2], 1], minlength=graph.relations)
        can_loop = graph.slots[:, 0] == graph.slots[:, 1]
        self._against_loops = np.log1p(facts[::2] * (can_loop & (loops == 0))).astype(np.float32)

        # Known by its definition alone.
        self.is_defined = np.isin(np.arange(graph.links) >> 1, graph.named_relations) & (self.questions == 0)

        typed = graph.descriptors[graph.descriptors[:, 1] >= FIRST_TYPE]
        kinds, types = np.unique(typed[:, 1], return_inverse=True)
        self.types: Ids = np.full(graph.entities, len(kinds))  # those with no type are one more
        self.types[typed[:, 0]] = types
        self._kinds, (ends, their_links) = kinds, graph.neighbours.questions
        self._typed, self._typed_counts = np.unique(pack(their_links, self.types[ends]), return_counts=True)

        self._by_entity = ~graph.slots.reshape(-1) & (self.questions > 0)
        kept = self._by_entity[links]
        cells = np.append(anchors[kept], typed[:, 0]), np.append(links[kept], graph.links + types)
        shape = (max(graph.entities, 1), graph.links + len(kinds))
        has = sparse.csc_array((np.ones(len(cells[0])), cells), shape=shape)
        self._clue_columns = clues = np.argsort(-has.sum(axis=0), kind="stable")[:_CLUES]
        self._clues = has[:, clues].astype(bool).toarray(order="C")
        together = (has[:, clues].T @ has).toarray()
        self._weights, self._intercepts = _predict_links(has, clues, together)

        # Links that go missing together vouch for each other's absence, so a gap is judged by one broad clue.
        sizes, own = together[np.arange(len(clues)), clues], has.sum(axis=0)
        covering = (together >= _NEARLY_ALL * own) & (clues[:, None] != np.arange(len(own))) & (own > 0)
        self._basis = (covering * sizes[:, None]).argmax(axis=0) if len(clues) else own.astype(np.int64)
        self.coverage: Floats = (covering.any(axis=0) * own / np.maximum(sizes[self._basis], 1)).astype(np.float32)
        self._floors = self.coverage.clip(max=1) * np.isin(np.arange(len(own)), list(gaps))

    def after(self, graph: Graph, touched: Ids) -> "Profile":
        """For a graph in which only these entities are new or have other links. What it says of links stays."""
        later, columns = copy(self), self._clue_columns
        later.types, later._clues = self.types_in(graph), amended(self._clues, graph.entities, touched)
        rows, fans = graph.answers.lists_of(touched)
        links = graph.answers.links_of(fans)
        places = np.full(graph.links + len(self._kinds) + 1, len(columns))  # the last of each is no clue
        places[columns] = np.arange(len(columns))
        clues = np.zeros((len(touched), len(columns) + 1), dtype=bool)
        clues[rows, places[links]] = self._by_entity[links]
        clues[np.arange(len(touched)), places[graph.links + later.types[touched]]] = True
        later._clues[touched] = clues[:, :-1]
        return later

    def types_in(self, graph: Graph) -> Ids:
        """As ``types``, for a later graph. A type that is new there counts as none."""
        typed = graph.descriptors[np.isin(graph.descriptors[:, 1], self._kinds)]
        types = np.full(graph.entities, len(self._kinds))
        types[typed[:, 0]] = self._kinds.searchsorted(typed[:, 1])
        return types

    def type_shares(self, link: int) -> Floats:
        """For each type, the log of how many anchors of the link have it, beside the commonest type's."""
        own, counts = (
            slice(*self._typed.searchsorted([link << 32, link + 1 << 32])),
            np.full(len(self._kinds) + 1, 0.01),
        )
        counts[unpack(self._typed[own])[1]] += self._typed_counts[own]
        return np.asarray(np.log(counts / counts.max()), dtype=np.float32)

    def population(self, link: int) -> Mask:
        """The broadest kind of entity that holds nearly all those with this link. ``coverage`` of them have it."""
        return np.asarray(self._clues[:, self._basis[link]])

    def kind(self, anchors: Ids, links: Ids) -> Floats:
        """The chance that the anchor has this link at all, judged by its other links. 1 where nothing tells."""
        known = self._by_entity[links]
        anchors = anchors * known
        chance = np.einsum("...c,...c->...", self._clues[anchors], self._weights[links]) + self._intercepts[links]
        chance = np.maximum(chance, self._floors[links] * self._clues[anchors, self._basis[links]])
        return np.where(known, np.minimum(np.maximum(chance, _LEAST_CHANCE), 1), 1)

    def against_loops(self, facts: Triples) -> Floats:
        """In log odds: how much it counts against a fact to join a name to itself, where its relation never has."""
        doubt: Floats = self._against_loops[facts[:, 1]] * (facts[:, 0] == facts[:, 2])
        return doubt

    def more(self, links: Ids, stored: Ids) -> Floats:
        """The chance of another answer: of the link's other questions with this many, the share that have more."""
        keys, ends = pack(links, stored), self._ends[links]
        as_many = ends - self._below[self._counts.searchsorted(keys)]
        more = ends - self._below[self._counts.searchsorted(keys + 1)]
        chance: Floats = (more + self._continues[links]) / np.maximum(as_many, more + 1)
        return np.maximum(chance, _LEAST_CHANCE)

    def openness(self, anchors: Ids, links: Ids, stored: Ids) -> Floats:
        """The chance that a question with so many stored answers has one more."""
        most = stored.max(initial=0) if np.ndim(links) == 0 else stored.size
        more = self.more(links, np.arange(most + 1))[stored] if most < stored.size else self.more(links, stored)
        return np.where(stored > 0, more, self.kind(anchors, links))


def _predict_links(has: sparse.csc_array, clues: Ids, together: Floats) -> tuple[Floats, Floats]:
    """Ridge regression of each column of ``has`` on the clue columns, never on itself: (links, clues) and (links,)."""
    entities = has.shape[0]
    means = has.sum(axis=0) / entities
    covariance = together - entities * np.outer(means[clues], means)
    precision = np.linalg.inv(covariance[:, clues] + _RIDGE * np.eye(len(clues)))
    weights = precision @ covariance
    # Leaving a clue out of its own regression has a closed form (Steck 2019, EASE).
    weights[:, clues] = np.eye(len(clues)) - precision / precision.diagonal()
    return np.ascontiguousarray(weights.T, dtype=np.float32), (means - means[clues] @ weights).astype(np.float32)
