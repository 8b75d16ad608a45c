"""Matrix Relational Embedding (Sutskever and Hinton, 2008): what a learned model is, and how it scores.

Every entity and relation is a matrix, and ``(A, B) ∈ R`` means that ``R·A`` lies near ``B``.

1. An ordinary fact costs ``−log( exp(−‖RA − B‖²) / Σ_C exp(−‖RA − C‖²) )``, with C over all entities.
2. A higher-order fact, where A or B is itself a relation, costs ``‖RA − B‖²``. See ``equations``.
3. ``−‖RA − C‖² = 2⟨RA, C⟩ − ‖C‖² − ‖RA‖²``, so one matrix product scores every C.

Each matrix is block-diagonal, stored as ``(rows, columns, blocks)`` with the block index last. The paper's dense
matrix is one block. Several restarts averaged are several blocks. In Linear Relational Embedding (LRE) an entity
has one column.

The functions take NumPy arrays or PyTorch tensors, so learning differentiates the very code that answers.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from relatrix_models.data.direction import backward_link, direction_of, relation_of
from relatrix_models.data.graph import Floats, Ids

Array = TypeVar("Array", bound=Any)  # of NumPy or of PyTorch, which answering must not import


def multiply(left: Array, right: Array) -> Array:
    """R·A for block-diagonal matrices: (..., i, j, blocks) by (..., j, k, blocks) gives (..., i, k, blocks)."""
    product: Array
    if isinstance(left, np.ndarray):
        product = np.einsum("...ijb,...jkb->...ikb", left, right)
    else:  # PyTorch's einsum would multiply the tiny blocks one at a time
        product = (left[..., None, :] * right[..., None, :, :, :]).sum(-3)
    return product


def flat(matrices: Array) -> Array:
    """Each matrix as one row of values."""
    *leading, rows, columns, blocks = matrices.shape
    values: Array = matrices.reshape(*leading, rows * columns * blocks)
    return values


def squared_norms(rows: Array) -> Array:
    """Each row's sum of squares."""
    norms: Array = np.einsum("...d,...d->...", rows, rows) if isinstance(rows, np.ndarray) else (rows * rows).sum(-1)
    return norms


def closeness(queries: Array, candidates: Array, distance: bool, norms: Array | None = None) -> Array:
    """(..., queries, candidates): minus the squared distance, or else the inner product, of every two flat matrices.

    ``norms`` are the candidates' squared norms, for a caller that keeps them.
    """
    scores: Array = (2 * queries if distance else queries) @ candidates.swapaxes(-1, -2)
    if distance:
        scores -= (squared_norms(candidates) if norms is None else norms)[..., None, :]
        scores -= squared_norms(queries)[..., None]
    return scores


def paired_closeness(queries: Array, answers: Array, distance: bool) -> Array:
    """The same score, of each flat query and its own answer alone."""
    scores: Array = -squared_norms(queries - answers) if distance else (queries * answers).sum(-1)
    return scores


@dataclass(frozen=True, eq=False)
class Embedding:
    """The learned matrices of one graph."""

    entities: Floats  # (entities, size, columns, blocks)
    relations: Floats  # (relations, size, size, blocks)
    reverses: Floats | None  # like relations, for questions asked backwards; zeros or None for no reverse
    distance: bool  # whether the score is the paper's −‖RA − C‖², or else the inner product ⟨RA, C⟩
    offsets: Floats  # (entities,), added to an entity's score as an answer
    scale: float = 1.0  # multiplies every score, so that several runs side by side give their mean
    readings: dict[int, int] = field(default_factory=dict)  # each higher-order relation's ``equations.Orientation``

    def scores(self, anchors: Ids, links: Ids) -> Floats:
        """(questions, entities): every entity's score as the answer to each question.

        A question is an entity, its anchor, and a link, which is an ordinary relation with a direction.
        """
        matrices = self.relations[relation_of(links)]
        backwards = np.flatnonzero(direction_of(links))
        if self.reverses is not None and len(backwards):
            matrices[backwards] = self.reverses[relation_of(links[backwards])]
        queries = flat(multiply(matrices, self.entities[anchors]))
        scores = closeness(queries, self._flat_entities, self.distance, self._squared_norms)

        # With no reverse matrix, every entity is tried as the subject.
        for link in self._links_without_matrix.intersection(links.tolist()):
            rows = np.flatnonzero(links == link)
            products = flat(multiply(self.relations[relation_of(link)], self.entities))
            scores[rows] = closeness(self._flat_entities[anchors[rows]], products, self.distance)

        if self.scale != 1:
            scores *= self.scale
        scores += self.offsets
        return scores

    @cached_property
    def _links_without_matrix(self) -> frozenset[int]:
        """The backward links of the relations that have no reverse."""
        relations = np.arange(len(self.relations))
        if self.reverses is not None:
            relations = relations[~self.reverses.any(axis=(1, 2, 3))]
        return frozenset(backward_link(relations).tolist())

    @cached_property
    def _flat_entities(self) -> Floats:
        return flat(self.entities)

    @cached_property
    def _squared_norms(self) -> Floats:
        return squared_norms(self._flat_entities)
