"""Facts and their index after a few changes, at a cost that follows the changes."""

from functools import cached_property
from typing import Any, NoReturn, cast

import numpy as np

from relatrix_models.data.graph import Adjacency, Ids, Triples, among, as_questions, pack, spans, unpack
from relatrix_models.data.mapped import amended


def facts_after(facts: Triples, added: Triples, removed: Triples) -> Triples:
    """All but a few rows keep their places, so a file can store just the difference."""
    holes = np.flatnonzero(among(facts, removed)) if len(removed) else np.empty(0, dtype=np.int64)
    length = len(facts) - len(holes) + len(added)
    places = np.concatenate([holes[holes < length], np.arange(len(facts), length)])
    later = amended(facts, length, places)
    later[places] = np.concatenate([facts[np.setdiff1d(np.arange(length, len(facts)), holes)], added])
    return later


class _Joined:
    """Two arrays that are indexed as one. -1 is the last of the first."""

    def __init__(self, first: Ids, second: Ids) -> None:
        self._first, self._second = first, second

    def __getitem__(self, places: Ids) -> Ids:
        late = places >= len(self._first)
        found = self._first[places * ~late] if len(self._first) else np.empty_like(places)
        found[late] = self._second[places[late] - len(self._first)]
        return found


class Amended(Adjacency):
    """An index, and beside it a new fan for each question whose answers have changed.

    Its arrays can only be indexed by fans and edges. Whatever reads all of them needs an index of its own.
    """

    def __init__(self, base: Adjacency, added: Triples, removed: Triples) -> None:
        """The base has all of ``removed``, and none of ``added``."""
        self._base, self._added, self._removed = base, added, removed

    @cached_property
    def _fans(self) -> tuple[Ids, Ids, Ids]:
        """The changed questions' keys, with a last that matches none; their sizes; and their answers."""
        anchors, links, answers = as_questions(np.concatenate([self._added, self._removed]))
        keys, fans = np.unique(pack(anchors, links), return_inverse=True)
        edges = np.concatenate([pack(*self._base.to_each(*unpack(keys))), pack(fans, answers)])
        edges, counts = np.unique(edges, return_counts=True)
        fans, answers = unpack(edges[counts == 1])  # one that is removed comes twice
        return np.append(keys, np.iinfo(np.int64).max), np.bincount(fans, minlength=len(keys)), answers

    @cached_property
    def _keys(self) -> Ids:  # type: ignore[override]
        return cast(Ids, _Joined(self._base._keys, self._fans[0]))

    @cached_property
    def fan_sizes(self) -> Ids:  # type: ignore[override]
        return cast(Ids, _Joined(self._base.fan_sizes, self._fans[1]))

    @cached_property
    def fan_starts(self) -> Ids:  # type: ignore[override]
        sizes = self._fans[1]
        return cast(Ids, _Joined(self._base.fan_starts, len(self._base.edge_ends) + sizes.cumsum() - sizes))

    @cached_property
    def edge_ends(self) -> Ids:  # type: ignore[override]
        return cast(Ids, _Joined(self._base.edge_ends, self._fans[2]))

    @property
    def questions(self) -> NoReturn:
        raise TypeError("An amended index cannot be read whole.")

    def fan(self, anchors: Ids, links: Ids) -> Ids:
        changed, keys = self._fans[0], pack(anchors, links)
        places = changed.searchsorted(keys)
        return np.where(changed[places] == keys, len(self._base._keys) + places, self._base.search(keys))

    def fans_of(self, anchors: Ids) -> tuple[Ids, Ids]:
        changed, sizes, _ = self._fans
        rows, fans = self._base.fans_of(anchors)
        kept = changed[changed.searchsorted(keys := self._base._keys[fans])] != keys
        first = changed.searchsorted(anchors << 32)
        more_rows, more = spans(first, changed.searchsorted((anchors + 1) << 32) - first)
        more_rows, more = more_rows[sizes[more] > 0], more[sizes[more] > 0]
        rows, fans = np.append(rows[kept], more_rows), np.append(fans[kept], len(self._base._keys) + more)
        order = pack(rows, self.links_of(fans)).argsort()
        return rows[order], fans[order]

    def asked(self, link: int) -> tuple[Ids, Ids]:
        anchors, links = unpack(self._fans[0][:-1])
        anchors = np.union1d(self._base.asked(link)[0], anchors[links == link])
        sizes = self.count(anchors, np.full(len(anchors), link))
        return anchors[sizes > 0], sizes[sizes > 0]

    def to(self, anchor: int, link: int) -> Ids:
        """Without the new fans, which the first question after each write would have to build."""
        start, ends = 2 * (link & 1), self._base.to(anchor, link)
        more, fewer = (
            some[(some[:, start] == anchor) & (some[:, 1] == link >> 1), 2 - start]
            for some in (self._added, self._removed)
        )
        return np.setxor1d(ends, np.append(more, fewer), assume_unique=True) if len(more) or len(fewer) else ends

    def to_tensors(self) -> Any:
        return self.questions


def with_changes(base: Adjacency, added: Triples, removed: Triples) -> Adjacency:
    return Amended(base, added, removed) if len(added) or len(removed) else base
