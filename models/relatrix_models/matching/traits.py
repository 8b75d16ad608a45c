"""What the graph says of an entity, as a binary vector: one dimension, or *trait*, for each link and neighbour.

All is in double precision, so that the order of a sum cannot show in a single-precision probability.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Doubles, Graph, Ids, Mask, as_questions, pack, unpack
from relatrix_models.fitting.threads import in_parallel

PEERS = 16  # the entities most like one, beside which its pairs are judged
NOBODY = -1
_ITSELF = 0xFFFFFFFF  # the neighbour in a fact that joins an entity to itself
_PRODUCTS_AT_ONCE = 1 << 22
_PRODUCTS_PER_TRAIT = 400


@dataclass(frozen=True, eq=False)
class Described:
    """Vectors of traits, each with the entities most like it."""

    entities: Ids  # whom each vector was taken from
    vectors: sparse.csr_array
    peers: Ids  # (vectors, PEERS + 1), nearest first and padded with NOBODY; never the entity itself
    cosines: Doubles

    def __getitem__(self, rows: Ids) -> "Described":
        return Described(self.entities[rows], self.vectors[rows], self.peers[rows], self.cosines[rows])

    def merged(self, other: "Described") -> "Described":
        """Both, in the order of their entities."""
        entities = np.concatenate([self.entities, other.entities])
        vectors = sparse.vstack([self.vectors, other.vectors], format="csr")
        peers = np.vstack([self.peers, other.peers])
        cosines = np.vstack([self.cosines, other.cosines])
        return Described(entities, vectors, peers, cosines)[np.argsort(entities)]


class Traits:
    """Every entity's vector of traits, and an index by which the entities most like a vector are found."""

    def __init__(self, graph: Graph) -> None:
        anchors, links, answers = as_questions(graph.facts)
        of_entities = ~graph.anchor_is_relation(links)
        anchors, links, answers = anchors[of_entities], links[of_entities], answers[of_entities]
        between_entities = ~graph.answer_is_relation(links)
        neighbours = np.where(between_entities & (anchors == answers), _ITSELF, answers)
        keys, trait_ids, self.holders = np.unique(pack(links, neighbours), return_inverse=True, return_counts=True)
        self.vectors = _ones(anchors, trait_ids, (graph.entities, len(keys)))  # (entities, traits)
        self.sizes: Ids = np.bincount(anchors, minlength=graph.entities)  # how many traits each entity has
        self.rarity: Doubles = np.log((graph.entities + 1) / self.holders)
        self.by_link = _ones(np.arange(len(keys)), unpack(keys)[0], (len(keys), 2 * graph.relations))  # (traits, links)
        self._linked = np.sort(pack(anchors, answers)[between_entities])

        # For each link, in nats: how seldom an entity that has one neighbour by it has two.
        neighbour_counts = self.vectors @ self.by_link
        with_any = (neighbour_counts > 0).sum(axis=0)
        with_several = (neighbour_counts > 1).sum(axis=0)
        self.surprise_of_two: Doubles = np.log((with_any + 1) / (with_several + 0.5))

        # Entities meet only through a trait that they share. The commonest traits are left out as far as it takes
        # to keep a search of the whole graph in proportion to the number of facts.
        ordered = np.sort(self.holders)
        too_common = ordered[np.cumsum(ordered**2) > _PRODUCTS_PER_TRAIT * len(anchors)]
        is_indexed = self.holders < too_common.min(initial=len(anchors) + 1)
        self._posting_counts = self.holders * is_indexed
        self._postings = self.vectors.T.tocsr()
        self._postings.data = (self.rarity**2 * is_indexed).repeat(self.holders)
        self._postings.data /= self.norms(self.vectors)[self._postings.indices]
        self._postings.eliminate_zeros()

    def norms(self, vectors: sparse.csr_array) -> Doubles:
        """Lengths, with each trait weighted by its rarity. Never quite zero."""
        return np.sqrt(row_sums(vectors, self.rarity[vectors.indices] ** 2)) + 1e-9

    def linked(self, left: Ids, right: Ids) -> Mask:
        """Whether some fact joins the two."""
        keys = pack(left, right)
        joined: Mask = (self._linked.searchsorted(keys + 1) > self._linked.searchsorted(keys)) & (left != right)
        return joined

    def without(self, described: Described, links: Ids) -> Described:
        """Each vector without the traits of one link. Its peers stay."""
        vectors = described.vectors.copy()
        vectors.data *= self.by_link.indices[vectors.indices] != links.repeat(np.diff(vectors.indptr))
        vectors.eliminate_zeros()
        return replace(described, vectors=vectors)

    def describe(
        self,
        entities: Ids,
        vectors: sparse.csr_array | None = None,
        report: Callable[[float], None] = lambda done: None,
    ) -> Described:
        """These entities' own traits, or ``vectors`` that hold some of them, with their peers."""
        vectors = self.vectors[entities] if vectors is None else vectors
        peers = np.full((len(entities), PEERS + 1), NOBODY)
        cosines = np.zeros((len(entities), PEERS + 1))

        def search(part: Ids) -> None:
            products = vectors[part] @ self._postings
            for row, start, end in zip(part, products.indptr, products.indptr[1:], strict=False):
                others = products.indices[start:end]
                overlaps = products.data[start:end]
                best = np.argpartition(-overlaps, min(PEERS + 1, end - start - 1))[: PEERS + 2]
                best = best[others[best] != entities[row]]
                best = best[np.argsort(-overlaps[best], kind="stable")][: PEERS + 1]
                peers[row, : len(best)] = others[best]
                cosines[row, : len(best)] = overlaps[best]
            report((part[-1] + 1) / len(entities))

        costs = row_sums(vectors, self._posting_counts[vectors.indices])
        in_parallel(search, bounded_parts(costs, _PRODUCTS_AT_ONCE))
        return Described(entities, vectors, peers, cosines / self.norms(vectors)[:, None])


def row_sums(vectors: sparse.csr_array, values: Doubles | Ids) -> Doubles:
    """For each row, the sum of ``values``, which has one for each stored element."""
    sums = np.zeros(vectors.shape[0])
    filled = np.diff(vectors.indptr) > 0
    sums[filled] = np.add.reduceat(values, vectors.indptr[:-1][filled])
    return sums


def bounded_parts(costs: Doubles | Ids, most: int) -> list[Ids]:
    """Consecutive positions, in groups that each cost about ``most``."""
    ends = np.flatnonzero(np.diff(np.cumsum(costs) // most)) + 1
    return np.split(np.arange(len(costs)), ends) if len(costs) else []


def _ones(rows: Ids, columns: Ids, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
