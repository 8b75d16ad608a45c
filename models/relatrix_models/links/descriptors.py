"""Types and attribute values as binary features of entities, called *descriptors*.

A descriptor's key is a hash of what it stands for, so keys stay the same as a graph grows. Keys are negative, which
sets them apart from the features that links give. Those of types are ``FIRST_TYPE_KEY`` or above.
"""

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from relatrix_models.data.attributes import NO_TYPE, AttributeColumn, Attributes
from relatrix_models.data.graph import Graph, Ids, spans
from relatrix_models.text.tokens import distinct_words

FIRST_TYPE_KEY = -(1 << 32)

_FINE_BINS = 16
_COARSE_BINS = 4
_FEW_LEVELS = 100  # a category with more, such as composers who write in changing teams, is also read by its words
_MOST_WORDS = 24  # of one value
_MOST_CHARACTERS = 1000


@dataclass(frozen=True)
class DescriptorScheme:
    """What a model must remember, to describe a later graph as it did the first."""

    bin_edges: dict[str, list[float]] = field(default_factory=dict)  # the quantiles of each number and date
    token_pattern: str | None = None  # a regular expression for words, in models from before the shared tokeniser

    def words_of(self, text: str) -> list[str]:
        """The first different words of a value."""
        start = text[:_MOST_CHARACTERS]
        if self.token_pattern is None:
            return distinct_words(start, _MOST_WORDS)
        return list(dict.fromkeys(re.findall(self.token_pattern, start.casefold())))[:_MOST_WORDS]


def add_descriptors(graph: Graph, scheme: DescriptorScheme) -> tuple[Graph, DescriptorScheme]:
    """The graph with ``descriptors`` made from its attributes, and the scheme with bins for any new number or date."""
    if not len(graph.facts):  # only the ranking of links reads them
        return graph, scheme
    scheme = _add_bins(scheme, graph.attributes)
    parts = [_describe_types(graph.attributes)]
    for column in graph.attributes.columns:
        describe = _describe_numbers if _is_numeric(column) else _describe_values
        parts += describe(column, scheme)
    descriptors = np.concatenate(parts)

    # A value that only one entity has says nothing about any other.
    _, key_of_row, holder_counts = np.unique(descriptors[:, 1], return_inverse=True, return_counts=True)
    is_shared = holder_counts[key_of_row] > 1
    is_type = descriptors[:, 1] >= FIRST_TYPE_KEY
    return replace(graph, descriptors=descriptors[is_shared | is_type]), scheme


def _is_numeric(column: AttributeColumn) -> bool:
    return column.kind in ("number", "date")


def _add_bins(scheme: DescriptorScheme, attributes: Attributes) -> DescriptorScheme:
    bin_edges = dict(scheme.bin_edges)
    for column in attributes.columns:
        if _is_numeric(column) and column.name not in bin_edges and len(column.values):
            bin_edges[column.name] = np.quantile(column.values, np.arange(1, _FINE_BINS) / _FINE_BINS).tolist()
    return replace(scheme, bin_edges=bin_edges)


def _describe_types(attributes: Attributes) -> Ids:
    """Rows of an entity and its type's key."""
    typed = np.flatnonzero(attributes.types != NO_TYPE)
    hashes = -_hash_keys("type", attributes.type_names)
    type_keys = -1 - hashes % -FIRST_TYPE_KEY
    return np.column_stack([typed, type_keys[attributes.types[typed]]])


def _describe_numbers(column: AttributeColumn, scheme: DescriptorScheme) -> list[Ids]:
    """Rows of an entity and a key: for its value's fine bin, and for its coarse one."""
    fine_bins = np.searchsorted(scheme.bin_edges.get(column.name, []), column.values)
    coarse_bins = fine_bins // (_FINE_BINS // _COARSE_BINS)
    fine_keys = _hash_keys(f"{column.name} sixteenth", range(_FINE_BINS))[fine_bins]
    coarse_keys = _hash_keys(f"{column.name} quarter", range(_COARSE_BINS))[coarse_bins]
    return [np.column_stack([column.entities, fine_keys]), np.column_stack([column.entities, coarse_keys])]


def _describe_values(column: AttributeColumn, scheme: DescriptorScheme) -> list[Ids]:
    """Rows of an entity and a key: for its whole value and, where values are many, for each of its words."""
    # Without its table's name, so that a customer's city can be the same value as a shop's.
    name = column.name.rpartition(".")[2].casefold()
    levels = column.values.astype(np.int64)
    whole_values = np.column_stack([column.entities, _hash_keys(name, column.levels)[levels]])
    if column.kind != "text" and len(column.levels) <= _FEW_LEVELS:
        return [whole_values]

    words_by_level = [scheme.words_of(level) for level in column.levels]
    word_keys = _hash_keys(f"{name} word", (word for words in words_by_level for word in words))
    word_counts = np.array([len(words) for words in words_by_level], dtype=np.int64)
    first_words = word_counts.cumsum() - word_counts
    rows, word_positions = spans(first_words[levels], word_counts[levels])
    return [whole_values, np.column_stack([column.entities[rows], word_keys[word_positions]])]


def _hash_keys(namespace: str, values: Iterable[object]) -> Ids:
    """A key below ``FIRST_TYPE_KEY`` for each value. Stored models hold these keys, so the hash must never change."""
    digests = (hashlib.blake2b(f"{namespace}\0{value}".encode(), digest_size=7).digest() for value in values)
    return FIRST_TYPE_KEY - 1 - np.fromiter(map(int.from_bytes, digests), dtype=np.int64)
