"""Facts as integer triples, and the one index from a question to its stored answers.

Entities and relations are numbered apart, each from 0. A *link* is a relation with a direction: ``2r`` asks for
the objects of r, and ``2r + 1`` for its subjects. A *question* is an anchor and a link.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.attributes import Attributes

Ids = NDArray[np.int64]
Triples = NDArray[np.int64]  # (n, 3): subject, relation, object
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]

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


def among(facts: Triples, others: Triples) -> Mask:
    """Which of ``facts`` are also in ``others``."""
    both = np.concatenate([facts, others]).astype(np.int64, copy=False)
    keys = pack(np.unique(pack(both[:, 0], both[:, 1]), return_inverse=True)[1], both[:, 2])
    return np.isin(keys[: len(facts)], keys[len(facts) :])


class Answers:
    """Each fact as two *edges*, sorted by anchor and link. A *fan* is the edges of one question."""

    def __init__(self, facts: Triples, shape: tuple[int, int] | None = None) -> None:
        """Given the numbers of anchors and of links, a small graph gets a table that spares ``fan`` its search."""
        anchors, links, answers = as_questions(facts)
        keys = pack(anchors, links)
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        self.edge_ends: Ids = answers[order]
        # A last, empty fan stands for all that do not exist.
        self._keys: Ids = np.append(keys[order[starts]], np.iinfo(np.int64).max)
        self.fan_starts: Ids = np.append(starts, len(keys))
        self.fan_sizes: Ids = np.diff(self.fan_starts, append=len(keys))
        self._table: NDArray[np.int32] | None = None
        if shape and shape[0] * shape[1] <= _LARGEST_FAN_TABLE:
            self._table = np.full(shape, -1, dtype=np.int32)
            self._table[self.questions] = np.arange(len(starts))

    @cached_property
    def questions(self) -> tuple[Ids, Ids]:
        """The anchor and the link of each fan."""
        return unpack(self._keys[:-1])

    @cached_property
    def edge_links(self) -> Ids:
        return self.questions[1].repeat(self.fan_sizes[:-1])

    def fan(self, anchors: Ids, links: Ids) -> Ids:
        """The fan of each question, or -1, whose size is zero."""
        if self._table is not None:
            return self._table[anchors, links].astype(np.int64)
        keys = pack(anchors, links)
        fans = self._keys.searchsorted(keys)
        return np.where(self._keys[fans] == keys, fans, -1)

    def fans_from(self, anchors: Ids) -> tuple[Ids, Ids]:
        """The first fan of each anchor, and the one after its last."""
        return self._keys.searchsorted(anchors << 32), self._keys.searchsorted((anchors + 1) << 32)

    def edges_from(self, anchors: Ids) -> tuple[Ids, Ids]:
        """Every edge that leaves each anchor, as (position of the anchor, edge)."""
        first, last = (self.fan_starts[fans] for fans in self.fans_from(anchors))
        return spans(first, last - first)

    def to(self, anchor: int, link: int) -> Ids:
        key = int(anchor) << 32 | int(link)
        fan = int(self._keys.searchsorted(key))
        start = self.fan_starts.item(fan)
        return self.edge_ends[start : start + self.fan_sizes.item(fan) * (self._keys.item(fan) == key)]

    def around(self, anchor: int) -> tuple[Ids, Ids]:
        """The links and answers of every question about one anchor."""
        first, last = (fans.item() for fans in self.fans_from(np.array([anchor])))
        links = unpack(self._keys[first:last])[1].repeat(self.fan_sizes[first:last])
        return links, self.edge_ends[self.fan_starts[first] : self.fan_starts[last]]

    def count(self, anchors: Ids, links: Ids) -> Ids:
        return self.fan_sizes[self.fan(anchors, links)]

    def to_each(self, anchors: Ids, links: Ids) -> tuple[Ids, Ids]:
        """Every answer to every question, as (position of the question, answer). It indexes a score matrix."""
        fans = self.fan(anchors, links)
        rows, edges = spans(self.fan_starts[fans], self.fan_sizes[fans])
        return rows, self.edge_ends[edges]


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

    def with_facts(self, facts: Triples) -> "Graph":
        return replace(self, facts=facts)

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
        return self.facts[self.is_higher_order(self.facts)]

    @cached_property
    def named_relations(self) -> Ids:
        """The relations that some higher-order fact has as its subject or object."""
        return np.unique(self.higher_order[:, ::2][self.slots[self.higher_order[:, 1]]])

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.facts, (max(self.entities, self.relations), self.links))

    @cached_property
    def neighbours(self) -> Answers:
        """The answers of the ordinary facts alone, in which every id is an entity."""
        return Answers(self.ordinary, (self.entities, self.links)) if len(self.higher_order) else self.answers

    @cached_property
    def degrees(self) -> Ids:
        return np.bincount(self.ordinary[:, ::2].ravel(), minlength=self.entities)

    def anchor_is_relation(self, links: Ids) -> Mask:
        return self.slots.reshape(-1)[links]

    def answer_is_relation(self, links: Ids) -> Mask:
        return self.anchor_is_relation(links ^ 1)
