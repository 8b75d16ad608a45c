"""Facts and their index after a few changes, at a cost that follows the changes and not the graph's size."""

from functools import cached_property
from typing import NamedTuple, NoReturn, cast

import numpy as np

from relatrix_models.data.direction import direction_of, relation_of
from relatrix_models.data.graph import (
    LAST_KEY,
    Adjacency,
    Ids,
    Triples,
    among,
    as_questions,
    find_keys_of,
    no_ids,
    pack,
    unpack,
)
from relatrix_models.data.mapped import amended


def facts_after(facts: Triples, added: Triples, removed: Triples) -> Triples:
    """The facts with these changes. All but a few rows keep their places, so a file can store just the difference."""
    holes = np.flatnonzero(among(facts, removed)) if len(removed) else no_ids()
    length = len(facts) - len(holes) + len(added)
    beyond_the_end = np.setdiff1d(np.arange(length, len(facts)), holes)
    free_rows = np.concatenate([holes[holes < length], np.arange(len(facts), length)])
    later = amended(facts, length, free_rows)
    later[free_rows] = np.concatenate([facts[beyond_the_end], added])
    return later


def with_changes(base: Adjacency, added: Triples, removed: Triples) -> Adjacency:
    """The index after these changes. ``base`` must have all of ``removed``, and none of ``added``."""
    return AmendedAdjacency(base, added, removed) if len(added) or len(removed) else base


class _Concatenation:
    """Two arrays that are indexed as one, without being copied. -1 is the last element of the first."""

    def __init__(self, first: Ids, second: Ids) -> None:
        self._first = first
        self._second = second

    def __getitem__(self, positions: Ids) -> Ids:
        in_second = positions >= len(self._first)
        found = self._first[np.where(in_second, 0, positions)] if len(self._first) else np.empty_like(positions)
        found[in_second] = self._second[positions[in_second] - len(self._first)]
        return found


class _ChangedLists(NamedTuple):
    """Today's whole adjacency lists of the questions whose answers have changed."""

    keys: Ids  # ascending, and then ``LAST_KEY``
    sizes: Ids
    edge_ends: Ids


class AmendedAdjacency(Adjacency):
    """An index, and after its lists a new one for each question whose answers have changed.

    Its arrays can only be indexed by lists and edges. Whatever reads all of them needs an index of its own.
    """

    def __init__(self, base: Adjacency, added: Triples, removed: Triples) -> None:
        self._base = base
        self._added = added
        self._removed = removed

    @cached_property
    def _changed(self) -> _ChangedLists:
        anchors, links, answers = as_questions(np.concatenate([self._added, self._removed]))
        keys, list_of_change = np.unique(pack(anchors, links), return_inverse=True)
        old_edges = pack(*self._base.to_each(*unpack(keys)))
        edges, counts = np.unique(np.concatenate([old_edges, pack(list_of_change, answers)]), return_counts=True)
        lists, ends = unpack(edges[counts == 1])  # an edge that was removed comes twice
        return _ChangedLists(np.append(keys, LAST_KEY), np.bincount(lists, minlength=len(keys)), ends)

    @cached_property
    def list_keys(self) -> Ids:  # type: ignore[override]
        return cast(Ids, _Concatenation(self._base.list_keys, self._changed.keys))

    @cached_property
    def list_sizes(self) -> Ids:  # type: ignore[override]
        return cast(Ids, _Concatenation(self._base.list_sizes, self._changed.sizes))

    @cached_property
    def list_starts(self) -> Ids:  # type: ignore[override]
        sizes = self._changed.sizes
        starts = len(self._base.edge_ends) + sizes.cumsum() - sizes
        return cast(Ids, _Concatenation(self._base.list_starts, starts))

    @cached_property
    def edge_ends(self) -> Ids:  # type: ignore[override]
        return cast(Ids, _Concatenation(self._base.edge_ends, self._changed.edge_ends))

    @property
    def questions(self) -> NoReturn:
        raise TypeError("An amended index cannot be read whole.")

    def find_lists(self, anchors: Ids, links: Ids) -> Ids:
        keys = pack(anchors, links)
        positions = self._changed.keys.searchsorted(keys)
        has_changed = self._changed.keys[positions] == keys
        return np.where(has_changed, len(self._base.list_keys) + positions, self._base.search(keys))

    def lists_of(self, anchors: Ids) -> tuple[Ids, Ids]:
        changed = self._changed
        old_rows, old_lists = self._base.lists_of(anchors)
        old_keys = self._base.list_keys[old_lists]
        unchanged = changed.keys[changed.keys.searchsorted(old_keys)] != old_keys
        new_rows, new_lists = find_keys_of(changed.keys, anchors)
        not_empty = changed.sizes[new_lists] > 0
        rows = np.append(old_rows[unchanged], new_rows[not_empty])
        lists = np.append(old_lists[unchanged], len(self._base.list_keys) + new_lists[not_empty])
        order = pack(rows, self.links_of(lists)).argsort()
        return rows[order], lists[order]

    def ends_around(self, anchors: Ids) -> tuple[Ids, Ids]:
        rows, _, edges = self.edges_from(anchors)
        return rows, self.edge_ends[edges]

    def anchors_of(self, link: int) -> tuple[Ids, Ids]:
        changed_anchors, changed_links = unpack(self._changed.keys[:-1])
        anchors = np.union1d(self._base.anchors_of(link)[0], changed_anchors[changed_links == link])
        counts = self.count(anchors, np.full(len(anchors), link))
        return anchors[counts > 0], counts[counts > 0]

    def to(self, anchor: int, link: int) -> Ids:
        """This does without the changed lists, which the first question after each write would have to build."""
        anchor_column, answer_column = (2, 0) if direction_of(link) else (0, 2)

        def answers_in(facts: Triples) -> Ids:
            is_of_question = (facts[:, anchor_column] == anchor) & (facts[:, 1] == relation_of(link))
            answers: Ids = facts[is_of_question, answer_column]
            return answers

        old_answers = self._base.to(anchor, link)
        changes = np.append(answers_in(self._added), answers_in(self._removed))
        return np.setxor1d(old_answers, changes, assume_unique=True) if len(changes) else old_answers
