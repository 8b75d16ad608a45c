"""A large graph's names as three arrays, which can be mapped from a file and need no object for each name."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from relatrix_models.fitting import Tensors


def pack_names(names: Sequence[str]) -> Tensors:
    """The names as one UTF-8 ``text``, with where each ``starts``, and their ids in the ``order`` of the names."""
    encoded = [name.encode() for name in names]
    return {
        "text": np.frombuffer(b"".join(encoded), dtype=np.uint8),
        "starts": np.cumsum([0, *map(len, encoded)]),
        "order": np.array(sorted(range(len(encoded)), key=encoded.__getitem__), dtype=np.int64),
    }


class PackedNames(Sequence[str]):
    """Each id's name: first those in the arrays of ``pack_names``, then the ``newer`` ones, which came since."""

    def __init__(self, tensors: Tensors, newer: Sequence[str] = (), newer_ids: Mapping[str, int] = {}) -> None:
        self._tensors = tensors
        # A memoryview is quicker than an array to index from Python.
        self._text = tensors["text"].data
        self._starts = tensors["starts"].data
        self.order = tensors["order"].data
        self._packed_count = len(self.order)
        self.newer = list(newer)
        self.newer_ids = dict(newer_ids)

    def grown(self, names: list[str]) -> "PackedNames":
        """A copy with these names added at the end."""
        if not names:
            return self
        later = PackedNames(self._tensors, self.newer, self.newer_ids)
        later.newer += names
        later.newer_ids |= {name: number for number, name in enumerate(names, len(self))}
        return later

    def __len__(self) -> int:
        return self._packed_count + len(self.newer)

    def __getitem__(self, number: Any) -> Any:
        if number >= self._packed_count:
            return self.newer[number - self._packed_count]
        return str(self._text[self._starts[number] : self._starts[number + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        text = self._text.tobytes()
        packed = (text[start:end].decode() for start, end in pairwise(self._starts))
        return chain(packed, self.newer)


class PackedIds(Mapping[str, int]):
    """Each name's id, by binary search. The order of UTF-8 bytes is that of the characters, so it can compare texts."""

    def __init__(self, names: PackedNames) -> None:
        self._names = names

    def __getitem__(self, name: str) -> int:
        names = self._names
        if name in names.newer_ids:  # first, because a name that was erased comes back under a new id
            return names.newer_ids[name]
        if isinstance(name, str):  # ``None in ids`` is false, as with a dict
            place = bisect_left(names.order, name, key=names.__getitem__)
            if place < len(names.order) and names[names.order[place]] == name:
                return names.order[place]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
