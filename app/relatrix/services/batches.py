"""Batches answer in request order, and an item that fails fails no other."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from relatrix.schemas.common import Batch, Failure, Refusal

Item = TypeVar("Item")
Result = TypeVar("Result")


def valid_items(items: Sequence[Item], work: Callable[[Sequence[Item]], Sequence[Result | Failure]]) -> Batch[Result]:
    """Work on all the items together, except those that validation has already turned into failures."""
    done = iter(work([item for item in items if not isinstance(item, Failure)]))
    return Batch(results=[item if isinstance(item, Failure) else next(done) for item in items])


def each(items: Sequence[Item], work: Callable[[Item], Result]) -> Batch[Result]:
    def attempt(item: Item) -> Result | Failure:
        try:
            return work(item)
        except Refusal as refusal:
            return Failure(error=refusal.problem)

    return valid_items(items, lambda valid: [attempt(item) for item in valid])
