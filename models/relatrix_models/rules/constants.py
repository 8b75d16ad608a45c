"""Rules that end in a constant, as in AnyBURL: who has this feature tends to have that answer."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.features import Features, entries
from relatrix_models.data.graph import Floats, Graph, Ids, matches, pack, spans
from relatrix_models.data.rows import Rows

_DOUBT = 5.0  # failures credited to every rule in advance
_LEAST_SUPPORT, _LEAST_CONFIDENCE, _LEAST_LIFT = 2, 0.02, 1.2
_MOST_A_FEATURE, _MOST_AN_ANSWER = 12, 24  # rules followed forwards, and backwards
_MOST_HOLDERS = 2000  # a rule that would offer more candidates than this is not followed backwards
_SECONDS_A_PRODUCT, _MOST_PRODUCTS = 50e-9, 100_000_000  # beyond what is affordable, a sample of anchors is counted


@dataclass(frozen=True, eq=False)
class Constants(Rows):
    """One row a rule. The default is no rules."""

    links: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, dtype=np.int32))
    features: Ids = field(default_factory=lambda: np.empty(0, dtype=np.int64))  # keys
    answers: NDArray[np.int32] = field(default_factory=lambda: np.empty(0, dtype=np.int32))
    confidences: Floats = field(default_factory=lambda: np.empty(0, dtype=np.float32))


def mine_constants(
    graph: Graph, features: Features, seconds: float, go_on: Callable[[], bool], first: int = 0
) -> Constants:
    """For the links from ``first`` on."""
    index, parts = graph.neighbours, [Constants()]
    anchors, links = index.questions
    products = np.diff(features.vectors.indptr)[anchors] @ index.fan_sizes[:-1]
    every = int(products / min(seconds / _SECONDS_A_PRODUCT + 1, _MOST_PRODUCTS)) + 1
    order = np.argsort(links, kind="stable")
    for link, fans in enumerate(np.split(order, np.bincount(links).cumsum()[:-1])):
        fans = fans[:: min(every, len(fans) // 1000 + 1)]
        if link < first or len(fans) <= _LEAST_SUPPORT or not go_on():
            continue
        rows, edges = spans(index.fan_starts[fans], index.fan_sizes[fans])
        ends, columns, takers = np.unique(index.edge_ends[edges], return_inverse=True, return_counts=True)
        owners, places = entries(features.vectors, anchors[fans])
        used, had, holders = np.unique(features.vectors.indices[places], return_inverse=True, return_counts=True)
        shared = holders[had] >= _LEAST_SUPPORT
        having = sparse.csr_array(
            (np.ones(shared.sum(), np.int32), (had[shared], owners[shared])), (len(used), len(fans))
        )
        counts = (having @ sparse.csr_array((np.ones(len(rows), np.int32), (rows, columns)))).tocoo()
        often = counts.data >= _LEAST_SUPPORT
        had, columns, support = counts.row[often], counts.col[often], counts.data[often]
        keys, confidences = features.keys[used[had]], (support / (holders[had] + _DOUBT)).astype(np.float32)
        kept = confidences > np.maximum(_LEAST_CONFIDENCE, _LEAST_LIFT * takers[columns] / len(fans))
        kept = np.flatnonzero(kept & (keys != pack(np.array(link), ends[columns])))
        kept = kept[_best(had[kept], confidences[kept], _MOST_A_FEATURE)]
        parts.append(
            Constants(
                np.full(len(kept), link, np.int32), keys[kept], ends[columns[kept]].astype(np.int32), confidences[kept]
            )
        )
    return Constants.join(parts)


def _best(owners: Ids, merits: Floats, most: int) -> Ids:
    """The positions of each owner's best, sorted by owner."""
    order = np.argsort(-merits, kind="stable")
    order = order[np.argsort(owners[order], kind="stable")]
    return order[np.arange(len(order)) - owners[order].searchsorted(owners[order]) < most]


class ConstantIndex:
    """Both ways give, for each rule that fires, a place in the flattened scores and its confidence."""

    def __init__(self, rules: Constants, features: Features) -> None:
        self._features, self._entities = features, features.vectors.shape[0]
        columns, links = features.columns(rules.features), rules.links.astype(np.int64)
        live = np.flatnonzero(columns >= 0)
        self._by_feature = pack(links[live], columns[live]), rules.answers[live], rules.confidences[live]
        live = live[np.diff(features.holders.indptr)[columns[live]] <= _MOST_HOLDERS]
        keys = pack(links[live] ^ 1, rules.answers[live].astype(np.int64))
        best = _best(keys, rules.confidences[live], _MOST_AN_ANSWER)
        self._by_answer = keys[best], columns[live[best]], rules.confidences[live[best]]

    def forwards(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """The answers that the anchor's features point to."""
        (keys, answers, confidences), vectors = self._by_feature, self._features.vectors
        rows, places = entries(vectors, anchors)
        fired, rules = matches(keys, pack(links[rows], vectors.indices[places].astype(np.int64)))
        return rows[fired] * self._entities + answers[rules], confidences[rules]

    def backwards(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """The entities whose features point to the anchor."""
        (keys, columns, confidences), holders = self._by_answer, self._features.holders
        rows, rules = matches(keys, pack(links, anchors))
        fired, places = entries(holders, columns[rules])
        return rows[fired] * self._entities + holders.indices[places], confidences[rules[fired]]
