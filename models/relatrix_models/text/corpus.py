"""What a model keeps of its entities' texts: vectors, hashed words, and who reads like whom. It needs no encoder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.graph import Floats, Graph, Ids, Mask
from relatrix_models.embedding.mre import Embedding, flat
from relatrix_models.fitting.storage import Tensors, json_from_tensor, json_to_tensor
from relatrix_models.text.words import Text, key, pieces, stem, words

Halves = NDArray[np.float16]

_PIECE, _TITLE = -1, 0  # places of terms; the words of a body count from 1
_MOST_WORDS = 64
_MOST_HOLDERS = 400  # a term that more entities have says little, and costs much
_EARLY = 4  # words into a body, at which a mention counts half
_AS_JSON = ("encoder", "sources")
_SHARPNESS = 10  # a text nearer by a tenth in cosine counts e times as much


@dataclass(frozen=True, eq=False)
class Overlap:
    """A likeness of two texts, as the product of two sparse matrices."""

    anchors: sparse.csr_array  # (entities, terms)
    candidates: sparse.csr_array  # (terms, entities)


@dataclass(frozen=True, eq=False)
class Corpus:
    encoder: str  # its name, or empty where the vectors are made by spelling
    probe: Floats  # the vector of one fixed sentence, by which the same encoder is known under another name
    digests: Ids  # of each entity's text; 0 where it has no vector
    vectors: Halves  # (entities, width), as the encoder gave them
    centre: Floats
    axes: Floats  # (width, width): the principal components, partly whitened
    terms: NDArray[np.int32]  # entity, key, place
    nearest: NDArray[np.int32]  # (entities, NEAREST)
    likeness: Halves  # their cosines; 0 for an empty place
    sources: Sequence[str] = ()  # as ``sources_of`` gives them

    @cached_property
    def has_text(self) -> Mask:
        return np.asarray(self.digests != 0)

    @cached_property
    def units(self) -> Floats:
        """The vectors as they are compared. Zero for an entity with no text."""
        units: Floats = unit((self.vectors - self.centre) @ self.axes) * self.has_text[:, None]
        return units

    @cached_property
    def alike(self) -> sparse.csr_array:
        """(entities, entities): each one's nearest, with weights that add up to 1."""
        weights = np.exp(_SHARPNESS * self.likeness.astype(np.float32)) * (self.likeness > 0)
        weights /= weights.sum(axis=1, keepdims=True).clip(1)
        rows, places = np.nonzero(weights)
        return sparse.csr_array((weights[rows, places], (rows, self.nearest[rows, places])), (len(weights),) * 2)

    def closest(self, count: int) -> sparse.csr_array:
        """(entities, entities): 1 for so many of each one's nearest."""
        rows, places = np.nonzero(self.likeness[:, :count])
        ones, shape = np.ones(len(rows), dtype=np.float32), (len(self.digests),) * 2
        return sparse.csr_array((ones, (rows, self.nearest[rows, places])), shape)

    @cached_property
    def alike_backwards(self) -> sparse.csr_array:
        return self.alike.T.tocsr()

    @cached_property
    def vocabulary(self) -> NDArray[np.int32]:
        """The key of each term of the ``overlaps``."""
        return np.unique(self.terms[:, 1])

    @cached_property
    def overlaps(self) -> dict[str, Overlap]:
        """By the name of the signal."""
        owners, keys, places = self.terms.T
        columns = self.vocabulary.searchsorted(keys)
        rarities = np.log1p(len(self.digests) / np.bincount(columns))[columns]

        def matrix(chosen: Mask, values: Any, power: int = 0) -> sparse.csr_array:
            """With a ``power``, each row has that norm of 1."""
            values = np.broadcast_to(values, chosen.shape)[chosen]
            if power:
                values = values / np.bincount(owners[chosen], values**power)[owners[chosen]] ** (1 / power)
            shape = len(self.digests), len(self.vocabulary)
            return sparse.csr_array((values.astype(np.float32), (owners[chosen], columns[chosen])), shape)

        def overlap(anchors: sparse.csr_array, candidates: sparse.csr_array) -> Overlap:
            holders = candidates.T.tocsr()
            sizes = np.diff(holders.indptr)
            holders.data *= (sizes <= _MOST_HOLDERS).repeat(sizes)
            holders.eliminate_zeros()
            return Overlap(anchors, holders)

        every, spelling = matrix(places >= _TITLE, rarities, 2), matrix(places == _PIECE, rarities, 2)
        title, body = matrix(places == _TITLE, rarities, 1), matrix(places > _TITLE, 1.0)
        opening = matrix(places > _TITLE, _EARLY / (_EARLY + places))
        return {
            "shared_words": overlap(every, every),
            "alike_titles": overlap(spelling, spelling),
            "named_by_anchor": overlap(body, title),
            "named_early_by_anchor": overlap(opening, title),
            "names_anchor": overlap(title, body),
            "names_anchor_early": overlap(title, opening),
        }

    def placed(self, embedding: Embedding, graph: Graph, among: Mask | bool = True) -> Embedding:
        """An entity with no facts gets the mean matrix of the linked ones that read most like it."""
        linked = graph.degrees > 0
        unlinked = np.flatnonzero(~linked & among)
        weights = (self.alike[unlinked] * linked).tocsr()
        totals, entities = weights.sum(axis=1), embedding.entities.copy()
        flat(entities)[unlinked[totals > 0]] = (weights @ flat(entities))[totals > 0] / totals[totals > 0, None]
        return replace(embedding, entities=entities)

    def to_tensors(self) -> Tensors:
        values = {one.name: getattr(self, one.name) for one in fields(self)}
        return {name: json_to_tensor(value) if name in _AS_JSON else value for name, value in values.items()}

    @classmethod
    def from_tensors(cls, tensors: Tensors) -> "Corpus":
        stored: dict[str, Any] = {
            name: json_from_tensor(one) if name in _AS_JSON else one for name, one in tensors.items()
        }
        return cls(**stored)


def unit(vectors: Floats) -> Floats:
    """Each row with a length of 1, unless it is zero."""
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
    return scaled


def principal_axes(vectors: Floats) -> tuple[Floats, Floats]:
    """The centre and the axes. What all texts share makes none alike, and broad topics must not drown the rest."""
    centre = vectors.mean(axis=0)
    variances, axes = np.linalg.eigh(np.cov(vectors, rowvar=False, bias=True))
    scales = (variances.clip(0) + 0.1 * variances.mean() + 1e-12) ** -0.25
    return centre, np.ascontiguousarray((axes * scales)[:, ::-1], dtype=np.float32)


def terms_of(texts: Sequence[Text], entities: Ids) -> NDArray[np.int32]:
    def numbers() -> Iterator[int]:
        for entity in entities.tolist():
            title, body = texts[entity]
            opening = list(enumerate(words(body)[:_MOST_WORDS], 1))
            places = {(stem(word), True): place for place, word in opening[::-1]}
            places |= {(stem(word), False): _TITLE for word in words(title)[:_MOST_WORDS]}
            places |= {(f" {piece}", False): _PIECE for piece in pieces(title[:_MOST_WORDS])}
            for (term, _), place in places.items():
                yield from (entity, key(term), place)

    return np.fromiter(numbers(), dtype=np.int32).reshape(-1, 3)
