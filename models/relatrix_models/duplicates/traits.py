"""What the graph says of an entity, as a binary vector: one dimension, or *trait*, for each link and neighbour."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from relatrix_models.graph import Floats, Graph, Ids, Mask, as_questions

_RARITIES = 10  # bands of 0, 1, 2 to 3, 4 to 7 ... other entities with the trait
_CANDIDATES = 12
_PRODUCTS_AT_ONCE = 1 << 22
_PRODUCTS_PER_FACT = 400


class Traits:
    def __init__(self, graph: Graph) -> None:
        anchors, links, answers = as_questions(graph.facts)
        kept = ~graph.anchor_is_relation(links)
        anchors, links, answers = anchors[kept], links[kept], answers[kept]
        keys, columns, self._holders = np.unique(links << 32 | answers, return_inverse=True, return_counts=True)
        self.vectors = _ones(anchors, columns, (graph.entities, len(keys)))
        self._rarity = np.log((graph.entities + 1) / self._holders).astype(np.float32)
        self._by_link = _ones(np.arange(len(keys)), keys >> 32, (len(keys), 2 * graph.relations))

        counts = self.vectors @ self._by_link
        having, several = (counts > 0).sum(axis=0), (counts > 1).sum(axis=0)
        self._surprise_of_two = np.log((having + 1) / (several + 0.5)).astype(np.float32)
        between_entities = ~graph.answer_is_relation(links) & (anchors != answers)
        self._linked = np.unique((anchors << 32 | answers)[between_entities])

    def linked(self, left: Ids, right: Ids) -> Mask:
        keys = left << 32 | right
        return self._linked.searchsorted(keys + 1) > self._linked.searchsorted(keys)

    def compare(self, left: Ids, right: Ids) -> tuple[Floats, Floats]:
        return self.compare_vectors(self.vectors[left], self.vectors[right], self.linked(left, right), owners=2)

    def compare_vectors(
        self, left: sparse.csr_array, right: sparse.csr_array, linked: Mask, owners: int
    ) -> tuple[Floats, Floats]:
        """The network's inputs and its DR units, for pairs of vectors that come from one entity or from two.

        There are as many DR units ``|x − y|`` as traits, so they are pooled by how rare the trait is. The inputs
        start with the number of shared traits, as log(1 + n), and do not depend on which vector is on the left.
        """
        shared = left.multiply(right)
        only_left, only_right = left - shared, right - shared
        differing = only_left + only_right
        sizes = np.sort(np.stack([left.sum(axis=1), right.sum(axis=1)]), axis=0)
        weights = np.sort(np.stack([left @ self._rarity, right @ self._rarity]), axis=0)
        common, evidence = shared.sum(axis=1), shared @ self._rarity
        # Two birthplaces speak against one person far more than two occupations do.
        conflicts = (only_left @ self._by_link).minimum(only_right @ self._by_link)
        lacking = abs((left @ self._by_link).sign() - (right @ self._by_link).sign())
        rectified = np.column_stack(
            [
                np.log1p(self._pool(differing, 1)),
                np.log1p(conflicts @ self._surprise_of_two),
                np.log1p(conflicts @ self._surprise_of_two**3),
                np.log1p(lacking.sum(axis=1)),
            ]
        )
        inputs = np.column_stack(
            [
                np.log1p(common),
                np.log1p(evidence),
                np.log1p(self._pool(shared, owners)),
                *np.log1p(sizes),
                *np.log1p(weights),
                *(common / np.maximum(sizes, 1)),
                *(evidence / np.maximum(weights, 1e-3)),
                linked,
                rectified,
            ]
        )
        return inputs.astype(np.float32), rectified.astype(np.float32)

    def _pool(self, vectors: sparse.csr_array, owners: int) -> Floats:
        others = np.maximum(self._holders[vectors.indices] - owners, 0)
        bands = np.minimum(np.frexp(others)[1], _RARITIES - 1)
        rows = np.repeat(np.arange(vectors.shape[0]), np.diff(vectors.indptr))
        pooled = np.bincount(rows * _RARITIES + bands, vectors.data, vectors.shape[0] * _RARITIES)
        return pooled.reshape(-1, _RARITIES).astype(np.float32)

    def similar_pairs(self, entities: Ids, report: Callable[[float], None] = lambda fraction: None) -> Ids:
        """(pairs, 2), lower id first: each of ``entities`` with the few that share most of its rarer traits.

        Pairs meet only through a trait that they share. The commonest traits are left out as far as it takes to
        keep the work in proportion to the number of facts.
        """
        ordered = np.sort(self._holders)
        affordable = ordered[np.cumsum(ordered**2) <= _PRODUCTS_PER_FACT * self.vectors.nnz]
        useful = (self._holders > 1) & (self._holders <= affordable.max(initial=0))
        norms = np.sqrt(self.vectors @ self._rarity**2)
        holders = (sparse.diags_array(1 / np.maximum(norms, 1e-6)) @ self.vectors).T.tocsr()
        queries = (self.vectors[entities] @ sparse.diags_array(self._rarity**2 * useful)).tocsr()
        queries.eliminate_zeros()
        work = np.cumsum(queries.sign() @ self._holders) // _PRODUCTS_AT_ONCE
        keys = [np.empty(0, dtype=np.int64)]
        for part in np.split(np.arange(len(entities)), np.flatnonzero(np.diff(work)) + 1):
            overlaps = queries[part] @ holders
            for entity, start, end in zip(entities[part], overlaps.indptr, overlaps.indptr[1:], strict=False):
                best = np.argpartition(-overlaps.data[start:end], min(_CANDIDATES, end - start - 1))[: _CANDIDATES + 1]
                others = overlaps.indices[start:end][best].astype(np.int64)
                others = others[others != entity]
                keys.append(np.minimum(others, entity) << 32 | np.maximum(others, entity))
            report((part.max(initial=0) + 1) / max(len(entities), 1))
        pairs = np.unique(np.concatenate(keys))
        return np.column_stack([pairs >> 32, pairs & 0xFFFFFFFF])


def _ones(rows: Ids, columns: Ids, shape: tuple[int, int]) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(rows), dtype=np.float32), (rows, columns)), shape=shape)
