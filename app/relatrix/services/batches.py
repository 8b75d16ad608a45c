"""Batches answer in request order, and an item that fails fails no other."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from relatrix.schemas.common import Batch, Failure, Refusal

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(items: Sequence[Item], work: Callable[[Item], Result]) -> Batch[Result]:
    def attempt(item: Item) -> Result | Failure:
        try:
            return work(item)
        except Refusal as refusal:
            return Failure(error=refusal.problem)

    # Validation has already turned some items into failures.
    return Batch(results=[item if isinstance(item, Failure) else attempt(item) for item in items])
