"""Rules that end in a constant, as in AnyBURL: who has this feature tends to have that answer."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from relatrix_models.data.features import MOST_A_FAN, Features, entries
from relatrix_models.data.graph import Floats, Graph, Ids, Mask, matches, pack, spans, unpack
from relatrix_models.data.rows import Rows

_DOUBT = 5.0  # failures credited to every rule in advance
_LEAST_SUPPORT, _LEAST_CONFIDENCE, _LEAST_LIFT = 2, 0.02, 1.2
_MOST_A_FEATURE, _MOST_AN_ANSWER = 12, 24  # rules followed forwards, and backwards
_MOST_HOLDERS = 2000  # a rule that would offer more candidates than this is not followed backwards
_SECONDS_A_PRODUCT, _MOST_PRODUCTS = 50e-9, 100_000_000  # beyond what is affordable, a sample of anchors is counted


@dataclass(frozen=True, eq=False)
class Constants(Rows):
    """One row a rule, sorted by link and feature. The default is no rules."""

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
    products = np.diff(features.vectors.indptr)[anchors] @ index.list_sizes[:-1]
    every = int(products / min(seconds / _SECONDS_A_PRODUCT + 1, _MOST_PRODUCTS)) + 1
    order = np.argsort(links, kind="stable")
    for link, fans in enumerate(np.split(order, np.bincount(links).cumsum()[:-1])):
        fans = fans[:: min(every, len(fans) // 1000 + 1)]
        if link < first or len(fans) <= _LEAST_SUPPORT or not go_on():
            continue
        rows, edges = spans(index.list_starts[fans], index.list_sizes[fans])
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


def with_newcomers(rules: Constants, mined: Constants, entities: Mask, first: int) -> Constants:
    """The old rules, with those of ``mined`` that name one of ``entities`` or are for a link from ``first`` on."""

    def is_new(some: Constants) -> Mask:
        in_feature = (some.features >= 0) & entities[unpack(some.features.clip(0))[1]]
        return np.asarray(in_feature | entities[some.answers] | (some.links >= first))

    joined = Constants.join([rules[~is_new(rules)], mined[is_new(mined)]])
    return joined[np.lexsort((joined.features, joined.links))]


def _best(owners: Ids, merits: Floats, most: int) -> Ids:
    """The positions of each owner's best, sorted by owner."""
    order = np.argsort(-merits, kind="stable")
    order = order[np.argsort(owners[order], kind="stable")]
    return order[np.arange(len(order)) - owners[order].searchsorted(owners[order]) < most]


@dataclass(frozen=True, eq=False)
class Tables:
    """The rules, sorted both ways. A large model stores them, so the fields' names are part of the stored format."""

    features: Ids  # the distinct keys
    by_feature: Ids  # for each rule: its link, and its feature's place there
    by_answer: Ids  # ascending: the reverse of a link, and an answer
    backwards: Ids  # the rule for each of those

    @classmethod
    def of(cls, rules: Constants, graph: Graph, described: Features) -> "Tables":
        keys, columns = np.unique(rules.features, return_inverse=True)
        (their_links, ends), links = unpack(keys[keys >= 0]), rules.links.astype(np.int64)
        of_descriptors = np.append(np.diff(described.holders.indptr), 0)[described.columns(keys[keys < 0])]
        holders = np.append(of_descriptors, graph.neighbours.count(ends, their_links ^ 1))[columns]
        live = np.flatnonzero((holders > 0) & (holders <= _MOST_HOLDERS))
        asked = pack(links[live] ^ 1, rules.answers[live].astype(np.int64))
        best = _best(asked, rules.confidences[live], _MOST_AN_ANSWER)
        return cls(keys, pack(links, columns), asked[best], live[best])


@dataclass(frozen=True, eq=False)
class ConstantIndex:
    """Both ways give, for each rule that fires, a place in the flattened scores and its confidence."""

    rules: Constants
    graph: Graph
    described: Features  # of the descriptors alone
    tables: Tables

    def forwards(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """The answers that the anchor's features point to."""
        index, described = self.graph.neighbours, self.described
        rows, fans = index.lists_of(anchors)
        owners, edges = spans(index.list_starts[fans], np.minimum(index.list_sizes[fans], MOST_A_FAN))
        rows, keys = rows[owners], pack(index.links_of(fans)[owners], index.edge_ends[edges])
        if len(described.keys):
            more, places = entries(described.vectors, anchors)
            rows, keys = np.append(more, rows), np.append(described.keys[described.vectors.indices[places]], keys)
        known, columns = matches(self.tables.features, keys)
        fired, rules = matches(self.tables.by_feature, pack(links[rows[known]], columns))
        return rows[known[fired]] * self.graph.entities + self.rules.answers[rules], self.rules.confidences[rules]

    def backwards(self, anchors: Ids, links: Ids) -> tuple[Ids, Floats]:
        """The entities whose features point to the anchor."""
        rows, rules = matches(self.tables.by_answer, pack(links, anchors))
        rules = self.tables.backwards[rules]
        keys, described = self.rules.features[rules], self.described
        linked = np.flatnonzero(keys >= 0)
        their_links, ends = unpack(keys[linked])
        fired, holders = self.graph.neighbours.to_each(ends, their_links ^ 1)
        fired = linked[fired]
        if len(linked) < len(keys):
            held = np.flatnonzero((columns := described.columns(keys)) >= 0)
            more, places = entries(described.holders, columns[held])
            fired, holders = np.append(fired, held[more]), np.append(holders, described.holders.indices[places])
        return rows[fired] * self.graph.entities + holders, self.rules.confidences[rules[fired]]
