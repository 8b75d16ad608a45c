"""Facts as integer triples, and the index from a question to its stored answers.

Entities and relations are numbered apart, each from 0. A *link* is a relation with a direction; see ``direction``.
A *question* is an entity, its *anchor*, and a link. Its *answers* are the entities that the link leads to.
"""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.attributes import Attributes
from relatrix_models.data.direction import backward_link, direction_of, forward_link, relation_of, reverse_link
from relatrix_models.fitting.storage import NOT_SAVED

Ids = NDArray[np.int64]
Triples = NDArray[np.int64]  # (n, 3): subject, relation, object
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Mask = NDArray[np.bool_]

LAST_KEY = np.iinfo(np.int64).max  # sorts after every packed pair of ids

_MANY_ANCHORS = 1 << 16  # from here, counting for all anchors is quicker than a search for each
_LARGEST_LOOKUP_TABLE = 1 << 22  # entries, which take 16 MB
_CROWDED = 0.04  # facts for each pair of entities; UMLS has 0.3 and CoDEx-S 0.008


def pack(high: Ids, low: Ids) -> Ids:
    """Two ids as one key, which sorts by the first and then by the second."""
    return high << 32 | low


def unpack(keys: Ids) -> tuple[Ids, Ids]:
    """The two ids that ``pack`` was given."""
    return keys >> 32, keys & 0xFFFFFFFF


def spans(starts: Ids, sizes: Ids) -> tuple[Ids, Ids]:
    """Every position in each of some ranges, as two arrays: the number of its range, and the position."""
    ranges = np.arange(len(sizes)).repeat(sizes)
    offsets = starts + sizes - np.add.accumulate(sizes)
    return ranges, offsets[ranges] + np.arange(len(ranges))


def matches(sorted_values: Ids, values: Ids) -> tuple[Ids, Ids]:
    """Every equal pair, as two arrays: its position in ``values``, and its position in ``sorted_values``."""
    starts = sorted_values.searchsorted(values)
    if not len(sorted_values):
        return starts[:0], starts[:0]
    found = np.flatnonzero(sorted_values.take(starts, mode="clip") == values)
    ends = sorted_values.searchsorted(values[found], "right")
    ranges, positions = spans(starts[found], ends - starts[found])
    return found[ranges], positions


def positions_by_id(ids: Ids, count: int) -> list[Ids]:
    """For each id below ``count``, the ascending positions at which ``ids`` has it."""
    return np.split(np.argsort(ids, kind="stable"), np.bincount(ids, minlength=count).cumsum()[:-1])


def no_ids() -> Ids:
    return np.empty(0, dtype=np.int64)


def no_triples() -> Triples:
    return np.empty((0, 3), dtype=np.int64)


def as_questions(facts: Triples) -> tuple[Ids, Ids, Ids]:
    """Anchors, links and answers: every fact asked forwards, then every fact asked backwards."""
    subjects, relations, objects = facts.T
    anchors = np.concatenate([subjects, objects])
    links = np.concatenate([forward_link(relations), backward_link(relations)])
    answers = np.concatenate([objects, subjects])
    return anchors, links, answers


def as_facts(anchors: Ids, links: Ids, answers: Ids) -> Triples:
    """The fact that each answer to a question states."""
    triples = np.column_stack([anchors, relation_of(links), answers])
    return np.where(direction_of(links)[:, None], triples[:, ::-1], triples)


def distinct(values: Ids) -> Ids:
    """As ``np.unique``, several times as fast."""
    ordered = np.sort(values, axis=None)
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def stable_order(high: Ids, low: Ids) -> Ids:
    """The positions that sort pairs of ids, as ``np.lexsort((low, high))`` gives them.

    Where a pair and its position fit in one integer, sorting those is ten times as fast.
    """
    count = len(high)
    if count and min(high.min(), low.min()) >= 0:
        low_ranks = np.cumsum(np.bincount(low) > 0)
        low_span = int(low_ranks[-1]) + 1
        position_bits = count.bit_length()
        if (int(high.max()) + 1) * low_span << position_bits < 1 << 63:
            keys: Ids = (high * low_span + low_ranks[low]) << position_bits | np.arange(count)
            keys.sort()
            return keys & ((1 << position_bits) - 1)
    return np.lexsort((low, high))


def in_order(facts: Triples) -> Triples:
    """Sorted by subject, then relation, then object."""
    by_object = facts[stable_order(facts[:, 2], np.zeros_like(facts[:, 2]))]
    return by_object[stable_order(by_object[:, 0], by_object[:, 1])]


def among(facts: Triples, others: Triples) -> Mask:
    """Which of ``facts`` are also in ``others``."""
    # Comparing subjects first leaves few rows to sort where one side is small.
    possible = np.flatnonzero(np.isin(facts[:, 0], others[:, 0]))
    others = others[np.isin(others[:, 0], facts[possible, 0])]
    both = np.concatenate([facts[possible], others]).astype(np.int64, copy=False)
    _, questions = np.unique(pack(both[:, 0], both[:, 1]), return_inverse=True)
    keys = pack(questions, both[:, 2])
    found = np.zeros(len(facts), dtype=bool)
    found[possible] = np.isin(keys[: len(possible)], keys[len(possible) :])
    return found


@dataclass(frozen=True, eq=False)
class AdjacencyLists:
    """The arrays of an ``Adjacency``. A last, empty list stands for every question that has no answer."""

    keys: Ids  # each list's anchor and link, packed and ascending
    starts: Ids  # each list's first position in ``edge_ends``
    sizes: Ids
    edge_ends: Ids  # the answers, list after list

    @classmethod
    def of(cls, facts: Triples) -> "AdjacencyLists":
        anchors, links, answers = as_questions(facts)
        order = stable_order(anchors, links)
        edge_keys = pack(anchors, links)[order]
        firsts = np.flatnonzero(np.diff(edge_keys, prepend=-1))
        starts = np.append(firsts, len(order))
        return cls(np.append(edge_keys[firsts], LAST_KEY), starts, np.diff(starts, append=len(order)), answers[order])


class Adjacency:
    """An index from questions to their answers. Each fact is two *edges*, one from each end.

    The edges of one question form its adjacency *list*. Lists are numbered in the order of anchor and link.
    """

    _lookup_table: NDArray[np.int32] | None = None

    def __init__(self, source: Triples | AdjacencyLists, shape: tuple[int, int] | None = None) -> None:
        """Given ``shape``, the numbers of anchors and of links, a small graph finds its lists without a search."""
        self.lists = source if isinstance(source, AdjacencyLists) else AdjacencyLists.of(source)
        self.list_keys = self.lists.keys
        self.list_starts = self.lists.starts
        self.list_sizes = self.lists.sizes
        self.edge_ends = self.lists.edge_ends
        if shape and shape[0] * shape[1] <= _LARGEST_LOOKUP_TABLE:
            self._lookup_table = np.full(shape, -1, dtype=np.int32)
            self._lookup_table[self.questions] = np.arange(len(self.list_keys) - 1)

    @cached_property
    def questions(self) -> tuple[Ids, Ids]:
        """The anchor and the link of every question that has answers, in the order of their lists."""
        return unpack(self.list_keys[:-1])

    @property
    def answer_counts(self) -> Ids:
        """How many answers each of ``questions`` has."""
        return self.list_sizes[:-1]

    @cached_property
    def edge_links(self) -> Ids:
        """The link of every edge."""
        return self.questions[1].repeat(self.answer_counts)

    def to(self, anchor: int, link: int) -> Ids:
        """The answers to one question."""
        key = int(anchor) << 32 | int(link)
        found = int(self.list_keys.searchsorted(key))
        start = self.list_starts.item(found)
        size = self.list_sizes.item(found) if self.list_keys.item(found) == key else 0
        return self.edge_ends[start : start + size]

    def to_each(self, anchors: Ids, links: Ids) -> tuple[Ids, Ids]:
        """Every answer to some questions, as (position of the question, answer). It can index a matrix of scores."""
        return self.ends_in(self.find_lists(anchors, links))

    def around(self, anchor: int) -> tuple[Ids, Ids]:
        """The link and the end of every edge that leaves one anchor."""
        _, links, edges = self.edges_from(np.array([anchor]))
        return links, self.edge_ends[edges]

    def has(self, facts: Triples) -> Mask:
        """Which of these facts are in the index."""
        keys, question_of_fact = np.unique(pack(facts[:, 0], forward_link(facts[:, 1])), return_inverse=True)
        questions, answers = self.to_each(*unpack(keys))
        return np.isin(pack(question_of_fact, facts[:, 2]), pack(questions, answers))

    def count(self, anchors: Ids, links: Ids) -> Ids:
        """How many answers each question has."""
        return self.list_sizes[self.find_lists(anchors, links)]

    def count_by(self, link: int, anchors: Ids) -> Ids:
        """As ``count``, for one link."""
        if anchors.size < _MANY_ANCHORS:
            return self.count(anchors, np.full(anchors.shape, link))
        with_answers, counts = self.anchors_of(link)
        return np.bincount(with_answers, counts, minlength=anchors.max() + 1)[anchors].astype(np.int64)

    def anchors_of(self, link: int) -> tuple[Ids, Ids]:
        """The anchors that have answers by a link, and how many each has."""
        link_starts, lists_by_link = self._lists_by_link
        first, last = link_starts.take([link, link + 1], mode="clip")
        lists = lists_by_link[first:last]
        return unpack(self.list_keys[lists])[0], self.list_sizes[lists]

    @cached_property
    def _lists_by_link(self) -> tuple[Ids, NDArray[np.uint32]]:
        """Where each link's lists start, and all the lists sorted by link."""
        links = self.list_keys[:-1] & 0xFFFFFFFF
        starts = np.append(0, np.bincount(links).cumsum())
        narrow_links = links.astype(np.min_scalar_type(len(starts)))  # NumPy sorts these by radix
        return starts, np.argsort(narrow_links, kind="stable").astype(np.uint32)

    def find_lists(self, anchors: Ids, links: Ids) -> Ids:
        """Each question's list. One with no answers gets -1, the empty list."""
        if self._lookup_table is not None:
            return self._lookup_table[anchors, links].astype(np.int64)
        return self.search(pack(anchors, links))

    def search(self, keys: Ids) -> Ids:
        """As ``find_lists``, for packed questions, whose ids may lie beyond the graph's."""
        lists = self.list_keys.searchsorted(keys)
        return np.where(self.list_keys[lists] == keys, lists, -1)

    def lists_of(self, anchors: Ids) -> tuple[Ids, Ids]:
        """Every list of some anchors, as (position of the anchor, list)."""
        return find_keys_of(self.list_keys, anchors)

    def links_of(self, lists: Ids) -> Ids:
        return self.list_keys[lists] & 0xFFFFFFFF

    def ends_in(self, lists: Ids, most: int | None = None) -> tuple[Ids, Ids]:
        """The answers in some lists, or the first ``most`` of each, as (position of the list, answer)."""
        sizes = self.list_sizes[lists]
        rows, edges = spans(self.list_starts[lists], sizes if most is None else np.minimum(sizes, most))
        return rows, self.edge_ends[edges]

    def edges_from(self, anchors: Ids) -> tuple[Ids, Ids, Ids]:
        """Every edge that leaves some anchors, as (position of the anchor, link, position in ``edge_ends``)."""
        anchor_of_list, lists = self.lists_of(anchors)
        list_of_edge, edges = spans(self.list_starts[lists], self.list_sizes[lists])
        return anchor_of_list[list_of_edge], self.links_of(lists)[list_of_edge], edges

    def ends_around(self, anchors: Ids) -> tuple[Ids, Ids]:
        """As (position of the anchor, end), for every edge of ``edges_from``. An anchor's edges stand together."""
        first_edges = self.list_starts[self.list_keys.searchsorted(anchors << 32)]
        next_first_edges = self.list_starts[self.list_keys.searchsorted((anchors + 1) << 32)]
        rows, edges = spans(first_edges, next_first_edges - first_edges)
        return rows, self.edge_ends[edges]


def find_keys_of(sorted_keys: Ids, highs: Ids) -> tuple[Ids, Ids]:
    """Every packed key whose first id is one of ``highs``, as (position in ``highs``, position of the key)."""
    firsts = sorted_keys.searchsorted(highs << 32)
    ends = sorted_keys.searchsorted((highs + 1) << 32)
    return spans(firsts, ends - firsts)


@dataclass(frozen=True, eq=False)
class Graph:
    """Everything that a model learns from. ``entities`` and ``relations`` are counts, and an id may have no facts.

    ``slots[r]`` says whether the subject and the object of relation r are relations. In such a slot an id counts
    relations, not entities, and the fact is *higher-order*. All other facts are *ordinary*.
    """

    entities: int
    relations: int
    facts: Triples
    slots: Mask  # (relations, 2)
    false_facts: Triples = field(default_factory=no_triples)
    attributes: Attributes = field(default_factory=Attributes, metadata=NOT_SAVED)
    # Rows of an entity and a key, for its type and its attributes' values. See ``links.descriptors``.
    descriptors: Ids = field(default_factory=lambda: np.empty((0, 2), dtype=np.int64))

    @classmethod
    def plain(cls, facts: Triples) -> "Graph":
        """A graph with no higher-order fact, just large enough for these ids."""
        entities = int(facts[:, ::2].max()) + 1
        relations = int(facts[:, 1].max()) + 1
        return cls(entities, relations, facts, np.zeros((relations, 2), dtype=bool))

    @property
    def parts(self) -> dict[str, Any]:
        """The arguments that make a plain ``Graph`` of the same contents."""
        return {part.name: getattr(self, part.name) for part in fields(Graph)}

    @property
    def compact(self) -> "Graph":
        """The same graph, with indexes that can be read whole. See ``IndexedGraph``."""
        return self

    def with_facts(self, facts: Triples) -> "Graph":
        return replace(Graph(**self.parts), facts=facts)

    def without(self, facts: Triples) -> "Graph":
        return self.with_facts(self.facts[~among(self.facts, facts)])

    def changes_from(self, old: "Graph") -> tuple[Triples, Triples]:
        """The facts that were added, and those that were removed."""
        added = self.facts[~among(self.facts, old.facts)]
        removed = old.facts[~among(old.facts, self.facts)]
        return added, removed

    @property
    def links(self) -> int:
        return 2 * self.relations

    @property
    def is_crowded(self) -> bool:
        """Whether a good part of all pairs of entities is joined by some fact."""
        return len(self.facts) > _CROWDED * self.entities**2

    @cached_property
    def link_is_higher_order(self) -> Mask:
        """For each link."""
        return np.asarray(self.slots.any(axis=1)).repeat(2)

    def is_higher_order(self, facts: Triples) -> Mask:
        return np.asarray(self.slots.any(axis=1))[facts[:, 1]]

    def anchor_is_relation(self, links: Ids) -> Mask:
        return self.slots.reshape(-1)[links]

    def answer_is_relation(self, links: Ids) -> Mask:
        return self.anchor_is_relation(reverse_link(links))

    @cached_property
    def ordinary(self) -> Triples:
        return self.facts[~self.is_higher_order(self.facts)] if self.slots.any() else self.facts

    @cached_property
    def higher_order(self) -> Triples:
        return self.facts[self.is_higher_order(self.facts)] if self.slots.any() else no_triples()

    @cached_property
    def named_relations(self) -> Ids:
        """The relations that some higher-order fact has as its subject or object."""
        ends = self.higher_order[:, ::2]
        return np.unique(ends[self.slots[self.higher_order[:, 1]]])

    @cached_property
    def answers(self) -> Adjacency:
        """The index of all facts."""
        return Adjacency(self.facts, (max(self.entities, self.relations), self.links))

    @cached_property
    def neighbours(self) -> Adjacency:
        """The index of the ordinary facts alone, in which every anchor and answer is an entity."""
        return Adjacency(self.ordinary, (self.entities, self.links)) if len(self.higher_order) else self.answers

    @cached_property
    def degrees(self) -> Ids:
        """How many ordinary facts each entity is in."""
        return np.bincount(self.ordinary[:, ::2].ravel(), minlength=self.entities)

    @cached_property
    def relation_sizes(self) -> Ids:
        """How many ordinary facts each relation has."""
        return np.bincount(self.ordinary[:, 1], minlength=self.relations)
