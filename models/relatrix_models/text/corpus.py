"""What a model keeps of its entities' texts: vectors, hashed terms, and nearest neighbours. It needs no encoder."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.graph import Floats, Graph, Ids, Mask
from relatrix_models.embedding.mre import Embedding, flat
from relatrix_models.text.terms import Overlap, Terms, build_overlaps

Halves = NDArray[np.float16]

_INVERSE_TEMPERATURE = 10  # a neighbour that is nearer by a tenth in cosine counts e times as much


@dataclass(frozen=True, eq=False)
class Corpus:
    encoder: str  # its name, or empty where the vectors are made by spelling
    probe: Floats  # the vector of one fixed sentence, by which the same encoder is known under another name
    digests: Ids  # a hash of each entity's text; 0 where it has no vector
    vectors: Halves  # (entities, width), as the encoder gave them
    centre: Floats  # (width,): their mean
    axes: Floats  # (width, width): their principal components, partly whitened
    terms: Terms
    nearest: NDArray[np.int32]  # (entities, neighbours): those whose texts are nearest, the best first
    likeness: Halves  # the cosines of ``nearest``; 0 where an entity has no more neighbours
    sources: Sequence[str] = ()  # which names, labels and attributes were read
    tokenizer_version: int = 1  # that made the terms, and any vectors by spelling

    @cached_property
    def has_text(self) -> Mask:
        return np.asarray(self.digests != 0)

    @cached_property
    def units(self) -> Floats:
        """The vectors as they are compared: centred, whitened and of unit length. Zero for an entity with no text."""
        units: Floats = normalize_rows((self.vectors - self.centre) @ self.axes) * self.has_text[:, None]
        return units

    @cached_property
    def alike(self) -> sparse.csr_array:
        """(entities, entities): each row is a softmax over the cosines of that entity's nearest neighbours."""
        weights = np.exp(_INVERSE_TEMPERATURE * self.likeness.astype(np.float32)) * (self.likeness > 0)
        weights /= weights.sum(axis=1, keepdims=True).clip(1)
        return self._neighbour_matrix(weights)

    @cached_property
    def alike_backwards(self) -> sparse.csr_array:
        """The transpose of ``alike``: each row has the entities that count this one among their nearest."""
        return self.alike.T.tocsr()

    def closest(self, count: int) -> sparse.csr_array:
        """(entities, entities): 1 for so many of each entity's nearest neighbours."""
        return self._neighbour_matrix((self.likeness[:, :count] != 0).astype(np.float32))

    def _neighbour_matrix(self, weights: Floats) -> sparse.csr_array:
        """(entities, entities), from a weight for each of the first columns of ``nearest``."""
        rows, ranks = np.nonzero(weights)
        entities = len(self.digests)
        return sparse.csr_array((weights[rows, ranks], (rows, self.nearest[rows, ranks])), (entities, entities))

    @cached_property
    def vocabulary(self) -> NDArray[np.int32]:
        """The hash of each term that the ``overlaps`` number."""
        return np.unique(self.terms[:, 1])

    @cached_property
    def document_counts(self) -> Ids:
        """For each term of the ``vocabulary``, how many titles and bodies have it."""
        return np.unique(self.terms[:, 1], return_counts=True)[1]

    @cached_property
    def overlaps(self) -> dict[str, Overlap]:
        """The similarities of texts by their shared terms, by the name of the signal."""
        return build_overlaps(self.terms, self.vocabulary, len(self.digests))

    def placed(self, embedding: Embedding, graph: Graph, among: Mask | bool = True) -> Embedding:
        """A copy in which each entity with no facts has the weighted mean matrix of its nearest texts that have some.

        Only the entities that ``among`` marks may change.
        """
        has_facts = graph.degrees > 0
        cold = np.flatnonzero(~has_facts & among)
        weights = (self.alike[cold] * has_facts).tocsr()
        totals = weights.sum(axis=1)
        has_neighbours = totals > 0
        entities = embedding.entities.copy()
        sums = weights @ flat(entities)
        flat(entities)[cold[has_neighbours]] = sums[has_neighbours] / totals[has_neighbours, None]
        return replace(embedding, entities=entities)


def normalize_rows(vectors: Floats) -> Floats:
    """Each row with a length of 1, unless it is zero."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
    return scaled
