"""Facts as integer triples, and the one index from a question to its stored answers.

Entities and relations are numbered apart, each from 0. A *link* is a relation with a direction: ``2r`` asks for
the objects of r, and ``2r + 1`` for its subjects. A *question* is an anchor and a link.
"""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.attributes import Attributes

Ids = NDArray[np.int64]
Triples = NDArray[np.int64]  # (n, 3): subject, relation, object
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]

_MANY_ANCHORS = 1 << 16
_LARGEST_FAN_TABLE = 1 << 22
_CROWDED = 0.04  # facts per pair of entities


def pack(high: Ids, low: Ids) -> Ids:
    """Two ids as one key, which sorts by the first and then by the second."""
    return high << 32 | low


def unpack(keys: Ids) -> tuple[Ids, Ids]:
    return keys >> 32, keys & 0xFFFFFFFF


def spans(starts: Ids, sizes: Ids) -> tuple[Ids, Ids]:
    """Every position in each range, as (number of the range, position)."""
    owners = np.arange(len(sizes)).repeat(sizes)
    return owners, (starts + sizes - np.add.accumulate(sizes))[owners] + np.arange(len(owners))


def matches(sorted_values: Ids, values: Ids) -> tuple[Ids, Ids]:
    """Every equal pair, as (position in ``values``, position in ``sorted_values``)."""
    starts = sorted_values.searchsorted(values)
    hits = np.flatnonzero(sorted_values.take(starts, mode="clip") == values) if len(sorted_values) else starts[:0]
    owners, places = spans(starts[hits], sorted_values.searchsorted(values[hits], "right") - starts[hits])
    return hits[owners], places


def no_triples() -> Triples:
    return np.empty((0, 3), dtype=np.int64)


def as_questions(facts: Triples) -> tuple[Ids, Ids, Ids]:
    """Anchors, links and answers: every fact asked forwards, then every fact asked backwards."""
    subjects, relations, objects = facts.T
    return (
        np.concatenate([subjects, objects]),
        np.concatenate([2 * relations, 2 * relations + 1]),
        np.concatenate([objects, subjects]),
    )


def distinct(values: Ids) -> Ids:
    """As ``np.unique``, several times as fast."""
    ordered = np.sort(values, axis=None)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def stable_order(high: Ids, low: Ids) -> Ids:
    """What sorts pairs of ids. Sorting keys that hold their own positions is ten times as fast as ``argsort``."""
    count = len(high)
    if count and min(high.min(), low.min()) >= 0:
        ranks = np.cumsum(np.bincount(low) > 0)
        span, bits = int(ranks[-1]) + 1, count.bit_length()
        if (int(high.max()) + 1) * span << bits < 1 << 63:
            keys: Ids = (high * span + ranks[low]) << bits | np.arange(count)
            keys.sort()
            return keys & ((1 << bits) - 1)
    return np.lexsort((low, high))


def in_order(facts: Triples) -> Triples:
    facts = facts[stable_order(facts[:, 2], 0 * facts[:, 2])]
    return facts[stable_order(facts[:, 0], facts[:, 1])]


def among(facts: Triples, others: Triples) -> Mask:
    """Which of ``facts`` are also in ``others``."""
    found, likely = np.zeros(len(facts), dtype=bool), np.flatnonzero(np.isin(facts[:, 0], others[:, 0]))
    others = others[np.isin(others[:, 0], facts[likely, 0])]
    both = np.concatenate([facts[likely], others]).astype(np.int64, copy=False)
    keys = pack(np.unique(pack(both[:, 0], both[:, 1]), return_inverse=True)[1], both[:, 2])
    found[likely] = np.isin(keys[: len(likely)], keys[len(likely) :])
    return found


class Adjacency:
    """Each fact as two *edges*, sorted by anchor and link. A *fan* is the edges of one question."""

    _table: NDArray[np.int32] | None = None

    def __init__(self, facts: Triples, shape: tuple[int, int] | None = None) -> None:
        """Given the numbers of anchors and of links, a small graph gets a table that spares ``fan`` its search."""
        anchors, links, answers = as_questions(facts)
        order = stable_order(anchors, links)
        keys = pack(anchors, links)[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        self.edge_ends: Ids = answers[order]
        # A last, empty fan stands for all that do not exist.
        self._keys: Ids = np.append(keys[starts], np.iinfo(np.int64).max)
        self.fan_starts: Ids = np.append(starts, len(keys))
        self.fan_sizes: Ids = np.diff(self.fan_starts, append=len(keys))
        if shape and shape[0] * shape[1] <= _LARGEST_FAN_TABLE:
            self._table = np.full(shape, -1, dtype=np.int32)
            self._table[self.questions] = np.arange(len(starts))

    def to_tensors(self) -> dict[str, Ids]:
        """For ``control.restored``."""
        return {name: vars(self)[name] for name in ("edge_ends", "_keys", "fan_starts", "fan_sizes")}

    @cached_property
    def questions(self) -> tuple[Ids, Ids]:
        """The anchor and the link of each fan."""
        return unpack(self._keys[:-1])

    @cached_property
    def edge_links(self) -> Ids:
        return self.questions[1].repeat(self.fan_sizes[:-1])

    def asked(self, link: int) -> tuple[Ids, Ids]:
        """The anchors that have answers by a link, and how many each has."""
        links, fans = self._by_link
        fans = fans[slice(*links[[min(link, len(links) - 1), min(link + 1, len(links) - 1)]])]
        return self._keys[fans] >> 32, self.fan_sizes[fans]

    @cached_property
    def _by_link(self) -> tuple[Ids, NDArray[np.uint32]]:
        """Where each link's fans start among all, and all."""
        links = self._keys[:-1] & 0xFFFFFFFF
        starts = np.append(0, np.bincount(links).cumsum())
        return starts, np.argsort(links.astype(np.min_scalar_type(len(starts))), kind="stable").astype(np.uint32)

    def count_by(self, link: int, anchors: Ids) -> Ids:
        """As ``count``, and quicker than a search for each when they are many."""
        if anchors.size < _MANY_ANCHORS:
            return self.count(anchors, np.full(anchors.shape, link))
        return np.bincount(*self.asked(link), minlength=anchors.max() + 1)[anchors].astype(np.int64)

    def fan(self, anchors: Ids, links: Ids) -> Ids:
        """The fan of each question, or -1, whose size is zero."""
        if self._table is not None:
            return self._table[anchors, links].astype(np.int64)
        return self.search(pack(anchors, links))

    def search(self, keys: Ids) -> Ids:
        """As ``fan``, for packed questions about any ids."""
        fans = self._keys.searchsorted(keys)
        return np.where(self._keys[fans] == keys, fans, -1)

    def fans_of(self, anchors: Ids) -> tuple[Ids, Ids]:
        """Every fan of each anchor, as (position of the anchor, fan)."""
        first = self._keys.searchsorted(anchors << 32)
        return spans(first, self._keys.searchsorted((anchors + 1) << 32) - first)

    def links_of(self, fans: Ids) -> Ids:
        return self._keys[fans] & 0xFFFFFFFF

    def edges_from(self, anchors: Ids) -> tuple[Ids, Ids, Ids]:
        """Every edge that leaves each anchor, as (position of the anchor, link, edge)."""
        rows, fans = self.fans_of(anchors)
        owners, edges = spans(self.fan_starts[fans], self.fan_sizes[fans])
        return rows[owners], self.links_of(fans)[owners], edges

    def to(self, anchor: int, link: int) -> Ids:
        key = int(anchor) << 32 | int(link)
        fan = int(self._keys.searchsorted(key))
        start = self.fan_starts.item(fan)
        return self.edge_ends[start : start + self.fan_sizes.item(fan) * (self._keys.item(fan) == key)]

    def around(self, anchor: int) -> tuple[Ids, Ids]:
        """The links and answers of every question about one anchor."""
        _, links, edges = self.edges_from(np.array([anchor]))
        return links, self.edge_ends[edges]

    def count(self, anchors: Ids, links: Ids) -> Ids:
        return self.fan_sizes[self.fan(anchors, links)]

    def to_each(self, anchors: Ids, links: Ids) -> tuple[Ids, Ids]:
        """Every answer to every question, as (position of the question, answer). It indexes a score matrix."""
        fans = self.fan(anchors, links)
        rows, edges = spans(self.fan_starts[fans], self.fan_sizes[fans])
        return rows, self.edge_ends[edges]

    def has(self, facts: Triples) -> Mask:
        questions, asked = np.unique(pack(facts[:, 0], 2 * facts[:, 1]), return_inverse=True)
        return np.isin(pack(asked, facts[:, 2]), pack(*self.to_each(*unpack(questions))))


@dataclass(frozen=True, eq=False)
class Graph:
    """Everything that a model learns from.

    ``slots[r]`` says whether the subject and the object of relation r are relations. In such a slot an id counts
    relations, not entities, and the fact is *higher-order*. An id may have no facts at all.
    """

    entities: int
    relations: int
    facts: Triples
    slots: Mask  # (relations, 2)
    false_facts: Triples = field(default_factory=no_triples)
    attributes: Attributes = field(default_factory=Attributes)
    descriptors: Ids = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))  # entity, key; see that module

    @classmethod
    def plain(cls, facts: Triples) -> "Graph":
        """A graph with no higher-order fact, just large enough for these ids."""
        relations = int(facts[:, 1].max()) + 1
        return cls(int(facts[:, ::2].max()) + 1, relations, facts, np.zeros((relations, 2), dtype=bool))

    @property
    def parts(self) -> dict[str, Any]:
        return {one.name: getattr(self, one.name) for one in fields(Graph)}

    @property
    def compact(self) -> "Graph":
        """The same graph, with indexes that can be read whole."""
        return self

    def with_facts(self, facts: Triples) -> "Graph":
        return replace(Graph(**self.parts), facts=facts)

    def changes_from(self, old: "Graph") -> tuple[Triples, Triples]:
        """The facts that were added, and those that were removed."""
        return self.facts[~among(self.facts, old.facts)], old.facts[~among(old.facts, self.facts)]

    def without(self, facts: Triples) -> "Graph":
        return self.with_facts(self.facts[~among(self.facts, facts)])

    def is_higher_order(self, facts: Triples) -> Mask:
        return np.asarray(self.slots.any(axis=1))[facts[:, 1]]

    @property
    def links(self) -> int:
        return 2 * self.relations

    @property
    def is_crowded(self) -> bool:
        """Whether a good part of all pairs of entities is joined by some fact."""
        return len(self.facts) > _CROWDED * self.entities**2

    @cached_property
    def ordinary(self) -> Triples:
        return self.facts[~self.is_higher_order(self.facts)] if self.slots.any() else self.facts

    @cached_property
    def higher_order(self) -> Triples:
        return self.facts[self.is_higher_order(self.facts)] if self.slots.any() else no_triples()

    @cached_property
    def named_relations(self) -> Ids:
        """The relations that some higher-order fact has as its subject or object."""
        return np.unique(self.higher_order[:, ::2][self.slots[self.higher_order[:, 1]]])

    @cached_property
    def answers(self) -> Adjacency:
        return Adjacency(self.facts, (max(self.entities, self.relations), self.links))

    @cached_property
    def neighbours(self) -> Adjacency:
        """The answers of the ordinary facts alone, in which every id is an entity."""
        return Adjacency(self.ordinary, (self.entities, self.links)) if len(self.higher_order) else self.answers

    @cached_property
    def degrees(self) -> Ids:
        return np.bincount(self.ordinary[:, ::2].ravel(), minlength=self.entities)

    @cached_property
    def relation_sizes(self) -> Ids:
        """How many ordinary facts each has."""
        return np.bincount(self.ordinary[:, 1], minlength=self.relations)

    def anchor_is_relation(self, links: Ids) -> Mask:
        return self.slots.reshape(-1)[links]

    def answer_is_relation(self, links: Ids) -> Mask:
        return self.anchor_is_relation(links ^ 1)
