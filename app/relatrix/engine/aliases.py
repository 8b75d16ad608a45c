"""Which names stand for one thing, and whose value counts where they disagree. Ids here are the store's.

All of it follows from replaying the merges in order, so undoing one leaves things as if it had never been made.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data import Ids, Mask

# A statement as (subject, relation, object), or a cell as (entity, -1 - field, -1). No name has a negative id, so the
# same code resolves both. Keys that differ only by names of the same thing are *variants* of each other.
Key = tuple[int, int, int]
Number = TypeVar("Number", bound=np.integer)

_NOT_MERGED = -1

# About what each takes in the dicts below, for the cache's accounts.
_BYTES_PER_MERGE = 1000
_BYTES_PER_OVERRIDE = 250


def cell_key(entity: int, field: int) -> Key:
    return entity, -1 - field, -1


def is_cell(key: Key) -> bool:
    return key[1] < 0


def cell_field(key: Key) -> int:
    return -1 - key[1]


class MergePair(NamedTuple):
    """One merge, of the two names that it was given."""

    id: int  # its time on the graph's merge clock
    keep: int
    drop: int
    batch: str | None = None  # shared by the merges of one request
    taken: tuple[int, ...] = ()  # the fields in which the dropped side's value beats the kept side's


class Junction(NamedTuple):
    """The merge that made a name one with another, and which side of it that name was on."""

    merge: MergePair
    on_kept_side: bool


class _Group(NamedTuple):
    """The names of one thing, as the ends of a linked list in order of precedence."""

    first: int
    last: int
    size: int


class MergeForest:
    """Union-find over merges, which also remembers which merge joined any two names.

    A merge puts all the names of ``drop`` behind all those of ``keep``. The smaller tree is hung under the larger, so
    a path to a root has at most log2(n) edges. Paths are never compressed, because each edge records its merge.
    """

    def __init__(self, merges: Iterable[MergePair]) -> None:
        self.dropped_by: dict[int, MergePair] = {}  # for each alias, the merge at which it stopped being a kept name
        self._parent: dict[int, int] = {}
        self._junction: dict[int, Junction] = {}  # of each name with its parent
        self._group: dict[int, _Group] = {}  # by root
        self._next_name: dict[int, int] = {}
        for merge in merges:
            self.add(merge)

    def kept(self, name: int) -> int:
        """The name under which this one is seen."""
        group = self._group.get(self._root(name))
        return name if group is None else group.first

    def add(self, merge: MergePair) -> None:
        """Make a merge. It must be later than all the others, and its two names must not be one yet."""
        kept_root = self._root(merge.keep)
        dropped_root = self._root(merge.drop)
        kept = self._group.pop(kept_root, None) or _Group(kept_root, kept_root, 1)
        dropped = self._group.pop(dropped_root, None) or _Group(dropped_root, dropped_root, 1)
        self.dropped_by[dropped.first] = merge
        self._next_name[kept.last] = dropped.first

        root, child = (kept_root, dropped_root) if kept.size >= dropped.size else (dropped_root, kept_root)
        self._parent[child] = root
        self._junction[child] = Junction(merge, on_kept_side=child == kept_root)
        self._group[root] = _Group(kept.first, dropped.last, kept.size + dropped.size)

    def junction(self, name: int, other: int) -> Junction:
        """Where ``name`` was joined with ``other``. They must be two different names of one thing."""
        # Merges get later towards the root. So climb by the earlier edge each time: the last one climbed joined them.
        while True:
            own = self._junction.get(name)
            others = self._junction.get(other)
            if own is not None and (others is None or own.merge.id < others.merge.id):
                name = self._parent[name]
                if name == other:
                    return own
            else:
                merge, on_kept_side = self._junction[other]
                other = self._parent[other]
                if name == other:
                    return Junction(merge, not on_kept_side)

    def merged_into(self, name: int, other: int) -> MergePair | None:
        """The last of a chain of merges from ``name`` into ``other``, if any. They are two names of one thing."""
        junction = self.junction(name, other)
        if junction.on_kept_side:
            return None
        merge: MergePair | None = junction.merge
        while merge is not None and merge.keep != other:
            merge = self.dropped_by.get(merge.keep)
        return merge

    def groups(self) -> Iterator[list[int]]:
        """The names of each merged thing: the kept one, then its aliases in order of precedence."""
        for group in self._group.values():
            names = [group.first]
            while names[-1] != group.last:
                names.append(self._next_name[names[-1]])
            yield names

    def _root(self, name: int) -> int:
        while name in self._parent:
            name = self._parent[name]
        return name


class Aliases:
    """A graph's merges at one time of its merge clock. Never changed once made.

    ``links`` are the merges, oldest first. ``overrides`` says when, on the same clock, a key was written over what
    one of its variants holds.
    """

    def __init__(self, clock: int, links: Sequence[MergePair], overrides: Mapping[Key, int]) -> None:
        self.clock = clock
        self.links = links
        self.overrides = overrides
        self.bytes = len(links) * _BYTES_PER_MERGE + len(overrides) * _BYTES_PER_OVERRIDE
        self._forest = MergeForest(links)
        self.groups = {names[0]: names for names in self._forest.groups()}  # by kept name, in order of precedence
        self.kept_of = {name: kept for kept, names in self.groups.items() for name in names}
        # The cells, under kept names, whose value some merge took from its dropped side.
        self.taken = {cell_key(self.kept_of[link.keep], field) for link in links for field in link.taken}

        # The same as arrays by id. Lookups clip, so one spare place at the end answers for every higher id.
        merged_names = list(self.kept_of)
        size = max(merged_names, default=0) + 2
        self._kept = np.full(size, _NOT_MERGED)
        self._kept[merged_names] = list(self.kept_of.values())
        self._ranks = np.full(size, _NOT_MERGED)
        self._ranks[merged_names] = np.arange(len(merged_names))

    def __bool__(self) -> bool:
        return bool(self.links)

    def are_merged(self, ids: NDArray[Number]) -> Mask:
        """Whether each is one of several names of a thing. That is true of kept names too."""
        merged: Mask = self.ranks(ids) != _NOT_MERGED
        return merged

    def ranks(self, ids: NDArray[Number]) -> Ids:
        """Among the names of one thing, a lower rank takes precedence. A name that is not merged has -1."""
        ranks: Ids = self._ranks.take(ids, mode="clip")
        return ranks

    def kept(self, ids: NDArray[Number]) -> NDArray[Number]:
        """The ids, with each alias replaced by its kept name."""
        kept = self._kept.take(ids, mode="clip")
        return np.where(kept == _NOT_MERGED, ids, kept).astype(ids.dtype)

    def names(self, name: int) -> list[int]:
        """All the names of the same thing, the kept one first."""
        return self.groups[self.kept_of[name]] if name in self.kept_of else [name]

    def resolve(self, key: Key) -> Key:
        """The key under kept names, as readers see it."""
        kept = self.kept_of.get
        return kept(key[0], key[0]), kept(key[1], key[1]), kept(key[2], key[2])

    def choose(self, variants: Iterable[Key], overrides: Mapping[Key, int]) -> Key:
        """The variant whose value counts, given when each was last written over the others."""
        chosen, *others = variants
        for variant in others:
            if self._takes_precedence(variant, chosen, overrides):
                chosen = variant
        return chosen

    def _takes_precedence(self, key: Key, other: Key, overrides: Mapping[Key, int]) -> bool:
        """The merge that made the two variants one decides, unless either was written after that merge."""
        junctions = [self._forest.junction(one, two) for one, two in zip(key, other, strict=True) if one != two]
        last = max(junctions, key=lambda junction: junction.merge.id)
        written = overrides.get(key, 0)
        other_written = overrides.get(other, 0)
        if written != other_written and max(written, other_written) > last.merge.id:
            return written > other_written
        is_taken = is_cell(key) and cell_field(key) in last.merge.taken
        return last.on_kept_side != is_taken


NO_ALIASES = Aliases(0, [], {})
