"""Matrix Relational Embedding (Sutskever and Hinton, 2008): what a learned model is, and how it scores.

Every entity and relation is a matrix, and ``(A, B) ∈ R`` means that ``R·A`` lies near ``B``. Here each matrix is
block-diagonal, stored as ``(rows, columns, blocks)`` with the block index last. The paper's dense matrix is one
block. Several restarts averaged are several blocks. In LRE an entity has one column.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from relatrix_models.graph import Floats, Ids


def multiply(left: Floats, right: Floats) -> Floats:
    """The products of block-diagonal matrices: (q, i, j, blocks) by (q, j, k, blocks) gives (q, i, k, blocks)."""
    product: Floats = np.einsum("qijb,qjkb->qikb", left, right)
    return product


@dataclass(frozen=True, eq=False)
class Embedding:
    entities: Floats  # (entities, size, columns, blocks)
    relations: Floats  # (relations, size, size, blocks)
    reverses: Floats | None  # like relations, for questions asked backwards; the paper has none
    distance: bool  # the paper's −‖RA − C‖², or else the inner product ⟨RA, C⟩
    offsets: Floats  # (entities,), added to an entity's score as an answer
    scale: float = 1.0

    @cached_property
    def _candidates(self) -> Floats:
        return self.entities.reshape(len(self.entities), -1)

    @cached_property
    def _norms(self) -> Floats:
        norms: Floats = np.einsum("nd,nd->n", self._candidates, self._candidates)
        return norms

    def scores(self, anchors: Ids, links: Ids) -> Floats:
        """(questions, entities): every entity's score as the answer to each ordinary question."""
        matrices = self.relations[links >> 1]
        backwards = (links & 1).astype(bool)
        if self.reverses is not None:
            matrices[backwards] = self.reverses[links[backwards] >> 1]
        scores = self._against_all(multiply(matrices, self.entities[anchors]))
        if self.reverses is None:
            for row in np.flatnonzero(backwards):
                scores[row] = self._as_subjects(matrices[row], self.entities[anchors[row]])
        if self.scale != 1:
            scores *= self.scale
        scores += self.offsets
        return scores

    def _against_all(self, products: Floats) -> Floats:
        """Equation 3: −‖RA − C‖² = 2⟨RA, C⟩ − ‖C‖² − ‖RA‖², so one matrix product scores every C."""
        flat = products.reshape(len(products), self._candidates.shape[1])
        inner: Floats = flat @ self._candidates.T
        if not self.distance:
            return inner
        return 2 * inner - self._norms - np.square(flat).sum(axis=1, keepdims=True)

    def _as_subjects(self, relation: Floats, target: Floats) -> Floats:
        """With no reverse matrix, each entity is tried as the subject."""
        products = np.einsum("ijb,njkb->nikb", relation, self.entities)
        terms = -np.square(products - target) if self.distance else products * target
        scores: Floats = terms.sum(axis=(1, 2, 3))
        return scores
