"""Types and attribute values as binary *descriptors*, whose keys stay the same as a graph grows."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from relatrix_models.data.attributes import NO_TYPE, AttributeColumn
from relatrix_models.data.graph import Graph, Ids, spans

Bins = Mapping[str, list[float]]  # for each number or date: the edges that part it into sixteenths

# Keys are negative, which sets them apart from those of links. A type's is above FIRST_TYPE.
FIRST_TYPE = -(1 << 32)
_FEW_LEVELS = 100
_WORD, _MOST_WORDS = re.compile(r"\w\w+"), 24


def described(graph: Graph, bins: Bins) -> tuple[Graph, Bins]:
    """The graph with its descriptors. Numbers are binned as in ``bins``, which comes back with any new attribute's."""
    attributes, bins = graph.attributes, dict(bins)
    if not len(graph.facts):  # only the ranking of links reads them
        return graph, bins
    typed = np.flatnonzero(attributes.types != NO_TYPE)
    type_keys = -1 - -_keys("type", attributes.type_names) % -FIRST_TYPE
    parts = [np.column_stack([typed, type_keys[attributes.types[typed]]])]
    for column in attributes.columns:
        if column.kind in ("number", "date") and column.name not in bins and len(column.values):
            bins[column.name] = np.quantile(column.values, np.arange(1, 16) / 16).tolist()
        parts += [np.column_stack(part) for part in _describe(column, bins)]
    pairs = np.concatenate(parts)
    _, keys, holders = np.unique(pairs[:, 1], return_inverse=True, return_counts=True)
    return replace(graph, descriptors=pairs[(holders[keys] > 1) | (pairs[:, 1] >= FIRST_TYPE)]), bins


def _describe(column: AttributeColumn, bins: Bins) -> Iterator[tuple[Ids, Ids]]:
    if column.kind in ("number", "date"):
        sixteenths = np.searchsorted(bins.get(column.name, []), column.values)
        yield column.entities, _keys(f"{column.name} sixteenth", range(16))[sixteenths]
        yield column.entities, _keys(f"{column.name} quarter", range(4))[sixteenths // 4]
        return
    # Without its table's name, so that a customer's city can be the same value as a shop's.
    name, levels = column.name.rpartition(".")[2].casefold(), column.values.astype(np.int64)
    yield column.entities, _keys(name, column.levels)[levels]
    if column.kind == "text" or len(column.levels) > _FEW_LEVELS:  # such as composers, who write in changing teams
        words = [list(dict.fromkeys(_WORD.findall(text[:1000].casefold())))[:_MOST_WORDS] for text in column.levels]
        sizes = np.array([len(some) for some in words], dtype=np.int64)
        rows, places = spans((sizes.cumsum() - sizes)[levels], sizes[levels])
        yield column.entities[rows], _keys(f"{name} word", (word for some in words for word in some))[places]


def _keys(kind: str, values: Iterable[object]) -> Ids:
    digests = (hashlib.blake2b(f"{kind}\0{value}".encode(), digest_size=7).digest() for value in values)
    return FIRST_TYPE - 1 - np.fromiter(map(int.from_bytes, digests), dtype=np.int64)
