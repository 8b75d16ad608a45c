"""A batch's reply, turned into JSON as its results come, so that its size is known and its memory is bounded."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from tempfile import SpooledTemporaryFile
from typing import TypeVar

from pydantic_core import to_json

from relatrix.engine import work
from relatrix.schemas.common import Failure, Refusal
from relatrix.settings import MEGABYTE

Item = TypeVar("Item")

IN_MEMORY_BYTES = 8 * MEGABYTE
_OPENING, _CLOSING = b'{"results":[', b"]}"


class Results:
    """Results may come in any order. A large reply waits on disk, where a slow reader costs no memory."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(IN_MEMORY_BYTES)  # noqa: SIM115 (it outlives the call that fills it)
        self._spans: dict[int, tuple[int, int]] = {}
        self._work = work.current.get()
        self.size = len(_OPENING) + len(_CLOSING)

    def valid(self, items: Sequence[Item]) -> dict[int, Item]:
        """The items by place, without those that validation has turned into failures, which are their own results."""
        for place, item in enumerate(items):
            if isinstance(item, Failure):
                self.put(place, item)
        return {place: item for place, item in enumerate(items) if place not in self._spans}

    def each(self, items: Mapping[int, Item], answer: Callable[[Item], object]) -> None:
        """Answer one by one, in a shuffled order, so that the first few show what the rest will cost."""
        for place in self._work.paced(random.Random(0).sample(list(items), len(items))):
            try:
                result = answer(items[place])
            except Refusal as refusal:
                result = Failure(error=refusal.problem)
            self.put(place, result)

    def together(self, items: Mapping[int, Item], answer: Callable[[list[Item]], Sequence[object]], most: int) -> None:
        """Answer at most so many at a time."""
        places = list(items)
        for first in self._work.paced(range(0, len(places), most)):
            part = places[first : first + most]
            for place, result in zip(part, answer([items[place] for place in part]), strict=True):
                self.put(place, result)

    def put(self, place: int, result: object) -> None:
        text = b"," * (place > 0) + to_json(result)
        self.size += len(text)
        self._work.check_reply(self.size)
        self._spans[place] = self._file.tell(), len(text)
        self._file.write(text)

    def chunks(self) -> Iterator[bytes]:
        chunk = bytearray(_OPENING)
        for place in range(len(self._spans)):
            start, size = self._spans[place]
            self._file.seek(start)
            chunk += self._file.read(size)
            if len(chunk) > MEGABYTE:
                yield bytes(chunk)
                chunk.clear()
        yield bytes(chunk + _CLOSING)

    def __del__(self) -> None:
        self._file.close()
