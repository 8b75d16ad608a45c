"""Facts as integer triples, and the lookup from a question to its stored answers.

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
Mask = NDArray[np.bool_]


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
    _, pairs = np.unique(both[:, 0] << 32 | both[:, 1], return_inverse=True)
    keys = pairs << 32 | both[:, 2]
    return np.isin(keys[: len(facts)], keys[len(facts) :])


class Answers:
    """The answers that some facts give to each question."""

    def __init__(self, facts: Triples) -> None:
        anchors, links, answers = as_questions(facts)
        keys = anchors << 32 | links
        order = np.argsort(keys, kind="stable")
        self._keys: Ids = keys[order]
        self._answers: Ids = answers[order]

    def to(self, anchor: int, link: int) -> Ids:
        if not len(self._keys):  # as for the false statements of most graphs
            return self._answers
        key = int(anchor) << 32 | int(link)
        return self._answers[self._keys.searchsorted(key) : self._keys.searchsorted(key + 1)]

    def around(self, anchor: int) -> tuple[Ids, Ids]:
        """The links and answers of every question about one anchor."""
        span = slice(*self._keys.searchsorted([int(anchor) << 32, (int(anchor) + 1) << 32]))
        return self._keys[span] & 0xFFFFFFFF, self._answers[span]

    def count(self, anchors: Ids, links: Ids) -> Ids:
        keys = anchors << 32 | links
        return self._keys.searchsorted(keys + 1) - self._keys.searchsorted(keys)

    def to_each(self, anchors: Ids, links: Ids) -> tuple[Ids, Ids]:
        """Every answer to every question, as (position of the question, answer). It indexes a score matrix."""
        keys = anchors << 32 | links
        starts = self._keys.searchsorted(keys)
        counts = self._keys.searchsorted(keys + 1) - starts
        rows = np.repeat(np.arange(len(keys)), counts)
        return rows, self._answers[np.arange(len(rows)) + (starts - counts.cumsum() + counts)[rows]]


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

    @classmethod
    def plain(cls, facts: Triples) -> "Graph":
        """A graph with no higher-order fact, just large enough for these ids."""
        relations = int(facts[:, 1].max()) + 1
        return cls(int(facts[:, ::2].max()) + 1, relations, facts, np.zeros((relations, 2), dtype=bool))

    def with_facts(self, facts: Triples) -> "Graph":
        return replace(self, facts=facts)

    def is_higher_order(self, facts: Triples) -> Mask:
        return np.asarray(self.slots.any(axis=1))[facts[:, 1]]

    @cached_property
    def ordinary(self) -> Triples:
        return self.facts[~self.is_higher_order(self.facts)] if self.slots.any() else self.facts

    @cached_property
    def higher_order(self) -> Triples:
        return self.facts[self.is_higher_order(self.facts)]

    @cached_property
    def answers(self) -> Answers:
        return Answers(self.facts)

    def anchor_is_relation(self, links: Ids) -> Mask:
        return self.slots.reshape(-1)[links]

    def answer_is_relation(self, links: Ids) -> Mask:
        return self.anchor_is_relation(links ^ 1)
