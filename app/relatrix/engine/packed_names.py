"""A large graph's names as three arrays, which can be mapped from a file and need no object for each name."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np

from relatrix_models.fitting import Tensors


def pack_names(names: Sequence[str]) -> Tensors:
    encoded = [name.encode() for name in names]
    return {
        "text": np.frombuffer(b"".join(encoded), dtype=np.uint8),
        "starts": np.cumsum([0, *map(len, encoded)]),
        "order": np.array(sorted(range(len(encoded)), key=encoded.__getitem__), dtype=np.int64),
    }


class PackedNames(Sequence[str]):
    """Those of ``pack_names``, and then the ``newer`` ones."""

    def __init__(self, tensors: Tensors, newer: Sequence[str] = (), newer_ids: Mapping[str, int] = {}) -> None:
        self._tensors, self.newer, self.newer_ids = tensors, list(newer), dict(newer_ids)
        self._text, self._starts, self.order = (tensors[part].data for part in ("text", "starts", "order"))
        self._packed = len(self.order)

    def grown(self, names: list[str]) -> "PackedNames":
        if not names:
            return self
        later = PackedNames(self._tensors, self.newer, self.newer_ids)
        later.newer += names
        later.newer_ids |= {name: number for number, name in enumerate(names, len(self))}
        return later

    def __len__(self) -> int:
        return self._packed + len(self.newer)

    def __getitem__(self, number: Any) -> Any:
        if number >= self._packed:
            return self.newer[number - self._packed]
        return str(self._text[self._starts[number] : self._starts[number + 1]], "utf-8")

    def __iter__(self) -> Iterator[str]:
        text = self._text.tobytes()
        return chain((text[start:end].decode() for start, end in pairwise(self._starts)), self.newer)


class PackedIds(Mapping[str, int]):
    """By bisection: UTF-8 sorts as its characters do."""

    def __init__(self, names: PackedNames) -> None:
        self._names = names

    def __getitem__(self, name: str) -> int:
        names = self._names
        if name in names.newer_ids:  # first, because a name that was erased comes back under a new id
            return names.newer_ids[name]
        place = bisect_left(names.order, name, key=names.__getitem__) if isinstance(name, str) else len(names.order)
        if place < len(names.order) and names[names.order[place]] == name:
            return names.order[place]
        raise KeyError(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
