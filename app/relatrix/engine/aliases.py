"""Which names stand for one thing, and whose word counts where they disagree. Ids here are the store's.

All of it follows from replaying the merges in order, so undoing one leaves things as if it had never been made.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Ids, Mask

# A statement, or a cell as (entity, -1 - field, -1). What is negative is no name, so one code serves both.
Key = tuple[int, int, int]
Number = TypeVar("Number", bound=np.integer)

_BYTES_PER_MERGE, _BYTES_PER_OVERRIDE = 700, 250


def cell_key(entity: int, field: int) -> Key:
    return entity, ~field, -1


class Link(NamedTuple):
    """One merge, of the names that it was given."""

    id: int  # on the graph's merge clock, which also times the overrides
    keep: int
    drop: int


class Chains:
    """Merges being made, one after another. Each puts all the names of ``drop`` behind all those of ``keep``."""

    def __init__(self, links: Iterable[Link]) -> None:
        self.dropped_by: dict[int, Link] = {}
        self._towards: dict[int, int] = {}
        self._next: dict[int, int] = {}
        self._last: dict[int, int] = {}  # by kept name
        for link in links:
            self.add(link)

    def kept(self, name: int) -> int:
        while (above := self._towards.get(name)) is not None:
            self._towards[name] = name = self._towards.get(above, above)
        return name

    def add(self, link: Link) -> None:
        """Its two names must not be one yet."""
        keep, drop = self.kept(link.keep), self.kept(link.drop)
        self.dropped_by[drop], self._towards[drop] = link, keep
        self._next[self._last.get(keep, keep)] = drop
        self._last[keep] = self._last.pop(drop, drop)

    def leads_to(self, name: int, other: int) -> Link | None:
        """The last of the merges by which one name was merged into another, if it was."""
        while (link := self.dropped_by.get(name)) is not None and link.keep != other:
            name = link.keep
        return link

    def groups(self) -> Iterator[list[int]]:
        for kept in self._last:
            names = [kept]
            while names[-1] in self._next:
                names.append(self._next[names[-1]])
            yield names


class Aliases:
    """Never changed once made."""

    def __init__(self, clock: int, links: Sequence[Link], overrides: Mapping[Key, int]) -> None:
        self.clock, self.links, self.overrides = clock, links, overrides
        self.bytes = len(links) * _BYTES_PER_MERGE + len(overrides) * _BYTES_PER_OVERRIDE
        chains = Chains(links)
        self.groups = {names[0]: names for names in chains.groups()}  # the kept name, then its aliases by precedence
        self.kept_of = {name: kept for kept, names in self.groups.items() for name in names}
        self._rank_of = {name: rank for rank, name in enumerate(self.kept_of)}
        # For each rank, the merge that joined it to the rank before.
        self._joined = np.array([link.id if (link := chains.dropped_by.get(name)) else 0 for name in self.kept_of])
        self._kept, self._ranks = np.full((2, max(self.kept_of, default=0) + 2), -1)  # the last is for every later id
        self._kept[list(self.kept_of)] = list(self.kept_of.values())
        self._ranks[list(self.kept_of)] = np.arange(len(self.kept_of))

    def __bool__(self) -> bool:
        return bool(self.links)

    def are_merged(self, ids: NDArray[Number]) -> Mask:
        """True of kept names too."""
        return self.ranks(ids) >= 0

    def ranks(self, ids: NDArray[Number]) -> Ids:
        """Among the names of one thing, a lower rank goes first."""
        ranks: Ids = self._ranks.take(ids, mode="clip")
        return ranks

    def kept(self, ids: NDArray[Number]) -> NDArray[Number]:
        kept = self._kept.take(ids, mode="clip")
        return np.where(kept < 0, ids, kept).astype(ids.dtype)

    def names(self, name: int) -> list[int]:
        """All the names of the same thing, the kept one first."""
        return self.groups[self.kept_of[name]] if name in self.kept_of else [name]

    def resolved(self, key: Key) -> Key:
        kept = self.kept_of.get
        return kept(key[0], key[0]), kept(key[1], key[1]), kept(key[2], key[2])

    def prevailing(self, variants: Collection[Key], written: Mapping[Key, int] | None = None) -> Key:
        """Of one statement or cell under several names, the one that counts.

        That is the kept side's at the last merge between them, unless one was ``written`` after that merge.
        """
        written = self.overrides if written is None else written
        while len(variants) > 1:
            merge, slot, first_dropped = self._last_merge(variants)
            latest = max(written.get(key, 0) for key in variants)
            newest = [key for key in variants if written.get(key, 0) == latest]
            if latest > merge and len(newest) < len(variants):
                variants = newest
            else:
                variants = [key for key in variants if self._rank_of[key[slot]] < first_dropped]
        return next(iter(variants))

    def _last_merge(self, variants: Collection[Key]) -> tuple[int, int, int]:
        """Its id, a slot in which it divides them, and the first rank on its dropped side."""
        found = []
        for slot, names in enumerate(map(set, zip(*variants, strict=True))):
            if len(names) > 1:
                ranks = [self._rank_of[name] for name in names]
                rank = min(ranks) + 1 + int(self._joined[min(ranks) + 1 : max(ranks) + 1].argmax())
                found.append((int(self._joined[rank]), slot, rank))
        return max(found, key=lambda one: one[0])


NO_ALIASES = Aliases(0, [], {})
