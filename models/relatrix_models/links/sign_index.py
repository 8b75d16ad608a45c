"""Estimates of a query's product with every entity's vector, from one bit of each weight (SimHash; Charikar, 2002).

The share of signs in which two vectors differ estimates the angle between them. The signs take a thirty-second of the
weights' memory, so scanning them all is many times as quick as the exact products. They are computed on first use.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Floats, Mask

_WORD_BITS = 64
_CENTRED_AT_ONCE = 4096  # vectors


@dataclass(frozen=True, eq=False)
class SignIndex:
    mean: Floats  # (width,): of all vectors. The rest describes their differences from it.
    norms: Floats  # (entities,)
    signs: NDArray[np.uint64]  # (words, entities)

    @classmethod
    def of(cls, vectors: Floats) -> "SignIndex":
        mean = vectors.mean(axis=0)
        norms = []
        signs = []
        for first in range(0, len(vectors), _CENTRED_AT_ONCE):
            centred = vectors[first : first + _CENTRED_AT_ONCE] - mean
            norms.append(np.sqrt(np.vecdot(centred, centred)))
            signs.append(_pack_words(centred > 0))
        return cls(mean, np.concatenate(norms), np.ascontiguousarray(np.concatenate(signs).T))

    def estimate_products(self, query: Floats) -> Floats:
        """(entities,), for a query of the vectors' width."""
        width = len(query)
        query_signs = _pack_words(query[None] > 0).T
        differing = np.bitwise_count(self.signs ^ query_signs).sum(axis=0, dtype=np.min_scalar_type(width))
        cosines = np.cos(differing * np.float32(np.pi / width))
        products: Floats = cosines * self.norms * np.sqrt(query @ query) + query @ self.mean
        return products


def _pack_words(bits: Mask) -> NDArray[np.uint64]:
    """(rows, words), from (rows, bits). The last word is filled with zeros."""
    word_count = -(-bits.shape[1] // _WORD_BITS)
    words = np.zeros((len(bits), word_count), dtype=np.uint64)
    packed = np.packbits(bits, axis=1)
    words.view(np.uint8)[:, : packed.shape[1]] = packed
    return words
