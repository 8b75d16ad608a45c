"""Matrix Relational Embedding (Sutskever and Hinton, 2008): what a learned model is, and how it scores.

Every entity and relation is a matrix, and ``(A, B) ∈ R`` means that ``R·A`` lies near ``B``.

1. An ordinary fact costs ``−log( exp(−‖RA − B‖²) / Σ_C exp(−‖RA − C‖²) )``, with C over all entities.
2. A higher-order fact, where A or B is itself a relation, costs ``‖RA − B‖²``. See ``definitions``.
3. ``−‖RA − C‖² = 2⟨RA, C⟩ − ‖C‖² − ‖RA‖²``, so one matrix product scores every C.

``dense.cost`` minimises the first two. Here each matrix is block-diagonal, stored as ``(rows, columns, blocks)`` with
the block index last. The paper's dense matrix is one block. Several restarts averaged are several blocks. In LRE an
entity has one column.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from relatrix_models.control import Tensors
from relatrix_models.data.graph import Floats, Ids


def multiply(left: Floats, right: Floats) -> Floats:
    """The products of block-diagonal matrices: (..., i, j, blocks) by (..., j, k, blocks) gives (..., i, k, blocks)."""
    product: Floats = np.einsum("...ijb,...jkb->...ikb", left, right)
    return product


@dataclass(frozen=True, eq=False)
class Embedding:
    entities: Floats  # (entities, size, columns, blocks)
    relations: Floats  # (relations, size, size, blocks)
    reverses: Floats | None  # like relations, for questions asked backwards; zeros or None for no reverse
    distance: bool  # the paper's −‖RA − C‖², or else the inner product ⟨RA, C⟩
    offsets: Floats  # (entities,), added to an entity's score as an answer
    scale: float = 1.0
    readings: dict[int, int] = field(default_factory=dict)  # higher-order relation: its ``definitions.Reading``

    def scores(self, anchors: Ids, links: Ids) -> Floats:
        """(questions, entities): every entity's score as the answer to each ordinary question."""
        matrices = self.relations[links >> 1]
        backwards = np.flatnonzero(links & 1)
        if self.reverses is not None and len(backwards):
            matrices[backwards] = self.reverses[links[backwards] >> 1]
        scores = self._closeness(multiply(matrices, self.entities[anchors]), self._candidates, self._norms)
        # With no reverse matrix, every entity is tried as the subject.
        for link in self._without_reverse.intersection(links.tolist()):
            rows = np.flatnonzero(links == link)
            products = _flat(multiply(self.relations[link >> 1], self.entities))
            scores[rows] = self._closeness(self.entities[anchors[rows]], products, _squared_norms(products))
        if self.scale != 1:
            scores *= self.scale
        scores += self.offsets
        return scores

    def _closeness(self, matrices: Floats, candidates: Floats, norms: Floats) -> Floats:
        """Equation 3, for each matrix against each flattened candidate."""
        flat = _flat(matrices)
        scores: Floats = flat @ candidates.T
        if self.distance:
            scores *= 2
            scores -= norms
            scores -= _squared_norms(flat)[:, None]
        return scores

    @cached_property
    def _without_reverse(self) -> frozenset[int]:
        """The backward links that have no matrix of their own."""
        reverses = 0 * self.relations if self.reverses is None else self.reverses
        return frozenset((2 * np.flatnonzero(~reverses.any(axis=(1, 2, 3))) + 1).tolist())

    @cached_property
    def _candidates(self) -> Floats:
        return _flat(self.entities)

    @cached_property
    def _norms(self) -> Floats:
        return _squared_norms(self._candidates)

    def to_tensors(self) -> Tensors:
        tensors: Tensors = {
            "entities": np.ascontiguousarray(self.entities),
            "relations": np.ascontiguousarray(self.relations),
            "distance": np.array([self.distance]),
            "offsets": self.offsets,
            "scale": np.array([self.scale], dtype=np.float64),
            "readings": np.array(sorted(self.readings.items()), dtype=np.int64).reshape(-1, 2),
        }
        if self.reverses is not None:
            tensors["reverses"] = np.ascontiguousarray(self.reverses)
        return tensors

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Embedding":
        return cls(
            entities=tensors["entities"],
            relations=tensors["relations"],
            reverses=tensors.get("reverses"),
            distance=bool(tensors["distance"].item()),
            offsets=tensors["offsets"],
            scale=float(tensors["scale"].item()),
            readings=dict(tensors["readings"].tolist()),
        )


def _flat(matrices: Floats) -> Floats:
    count, rows, columns, blocks = matrices.shape
    return matrices.reshape(count, rows * columns * blocks)


def _squared_norms(flat: Floats) -> Floats:
    norms: Floats = np.einsum("nd,nd->n", flat, flat)
    return norms
