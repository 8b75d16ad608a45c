"""Texts as bags of hashed terms, and sparse TF-IDF overlaps between them.

A *term* is a word's stem, or a character n-gram of a title. A model stores only hashes, so it holds no text. Stored
models rank by these very stems, hashes and weights, which is why they are not a library's.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.graph import Doubles, Mask
from relatrix_models.text.tokens import tokenize

# (count, 3): an entity, a term's hash, and where the term stands. In a body that is its first position, from 1.
Terms = NDArray[np.int32]
_IN_TITLE = 0
_TITLE_NGRAM = -1

# Of a title, and of a body. The start of a text says what it is about, and the rest would only cost memory.
MOST_CHARACTERS = 1000
_MOST_WORDS = 64
_MOST_NGRAM_CHARACTERS = 64

_STEM_LENGTH = 6  # long enough to tell most words apart, and short enough to drop most endings
_NGRAM_LENGTH = 4
_MOST_DOCUMENTS = 400  # a term that more entities have says little, and makes every question about them slow
_HALF_WEIGHT_POSITION = 4  # a definition names what it depends on within its first few words


@dataclass(frozen=True, eq=False)
class Overlap:
    """A similarity of any two entities' texts, which is ``anchors @ candidates``."""

    anchors: sparse.csr_array  # (entities, terms)
    candidates: sparse.csr_array  # (terms, entities)


def stem(word: str) -> str:
    """Rough, but the same for every language: a word's first letters, without a plural s."""
    return word.removesuffix("s")[:_STEM_LENGTH] if len(word) > 3 and word.isalpha() else word


def character_ngrams(text: str) -> Iterator[str]:
    """The runs of a few letters in each word, whose ends are marked by ``<`` and ``>``."""
    for word in tokenize(text):
        marked = f"<{word}>"
        for first in range(max(len(marked) - _NGRAM_LENGTH, 0) + 1):
            yield marked[first : first + _NGRAM_LENGTH]


def hash_term(term: str) -> int:
    """The same in every process, and within an int32."""
    return zlib.crc32(term.encode()) // 2


def words_by_hash(text: str) -> dict[int, str]:
    """Each word of a text under the hash of its stem, to put a model's terms into words again."""
    return {hash_term(stem(word)): word for word in tokenize(text[:MOST_CHARACTERS])}


def extract_terms(texts: Iterable[tuple[int, str, str]]) -> Terms:
    """The terms of some entities, each given with its title and its body."""

    def values() -> Iterator[int]:
        for entity, title, body in texts:
            for term, position in _terms_with_positions(title, body):
                yield from (entity, hash_term(term), position)

    return np.fromiter(values(), dtype=np.int32).reshape(-1, 3)


def _terms_with_positions(title: str, body: str) -> Iterator[tuple[str, int]]:
    first_positions: dict[str, int] = {}
    for position, word in enumerate(tokenize(body)[:_MOST_WORDS], start=1):
        first_positions.setdefault(stem(word), position)
    yield from first_positions.items()

    title_stems = (stem(word) for word in tokenize(title)[:_MOST_WORDS])
    yield from dict.fromkeys(title_stems, _IN_TITLE).items()

    # The space keeps an n-gram apart from a word of the same letters.
    ngrams = (f" {ngram}" for ngram in character_ngrams(title[:_MOST_NGRAM_CHARACTERS]))
    yield from dict.fromkeys(ngrams, _TITLE_NGRAM).items()


def build_overlaps(terms: Terms, vocabulary: NDArray[np.int32], entities: int) -> dict[str, Overlap]:
    """Each overlap, by the name of its signal. ``vocabulary`` is the sorted hashes, which number the terms."""
    rows, hashes, positions = terms.T
    columns = vocabulary.searchsorted(hashes)
    idf = np.log1p(entities / np.bincount(columns))[columns]

    def matrix(kept: Mask, weights: Doubles, norm: int | None = None) -> sparse.csr_array:
        """(entities, terms), of the terms that are ``kept``. With a ``norm``, each row has that p-norm of 1."""
        values = weights[kept]
        if norm:
            values = values / np.bincount(rows[kept], values**norm)[rows[kept]] ** (1 / norm)
        return sparse.csr_array((values.astype(np.float32), (rows[kept], columns[kept])), (entities, len(vocabulary)))

    in_body = positions > _IN_TITLE
    words = matrix(positions >= _IN_TITLE, idf, norm=2)
    ngrams = matrix(positions == _TITLE_NGRAM, idf, norm=2)
    title = matrix(positions == _IN_TITLE, idf, norm=1)
    body = matrix(in_body, np.ones(len(terms)))
    early_body = matrix(in_body, _HALF_WEIGHT_POSITION / (_HALF_WEIGHT_POSITION + positions))
    return {
        "shared_words": _overlap(words, words),
        "alike_titles": _overlap(ngrams, ngrams),
        "named_by_anchor": _overlap(body, title),
        "named_early_by_anchor": _overlap(early_body, title),
        "names_anchor": _overlap(title, body),
        "names_anchor_early": _overlap(title, early_body),
    }


def _overlap(anchors: sparse.csr_array, candidates: sparse.csr_array) -> Overlap:
    """From two matrices of (entities, terms). Terms that too many candidates have are left out."""
    inverted_index = candidates.T.tocsr()
    document_counts = np.diff(inverted_index.indptr)
    inverted_index.data *= (document_counts <= _MOST_DOCUMENTS).repeat(document_counts)
    inverted_index.eliminate_zeros()
    return Overlap(anchors, inverted_index)
