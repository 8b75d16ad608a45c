"""Cursors. One holds the sort key of a page's last item, so writes between two pages repeat or skip nothing."""

import base64
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import Field, TypeAdapter
from pydantic_core import to_json

from relatrix.schemas.common import Page, Paging, Refusal
from relatrix.schemas.limits import LARGEST_INTEGER

R = TypeVar("R")
T = TypeVar("T")

_Number = Annotated[int, Field(ge=0, le=LARGEST_INTEGER)]
NUMBER: TypeAdapter[int] = TypeAdapter(_Number)
THREE_NUMBERS: TypeAdapter[tuple[int, int, int]] = TypeAdapter(tuple[_Number, _Number, _Number])
RANK: TypeAdapter[tuple[int, int, str]] = TypeAdapter(tuple[int, int, str])
TEXT: TypeAdapter[str] = TypeAdapter(Annotated[str, Field(pattern=r"^[^\x00]*$")])


def position(paging: Paging, shape: TypeAdapter[T]) -> T | None:
    if paging.cursor is None:
        return None
    try:
        return shape.validate_json(base64.urlsafe_b64decode(paging.cursor + "==="), strict=True)
    except ValueError:
        detail = "cursor: it is not from this list. Pass a page's next_cursor unchanged, or none for the first page."
        raise Refusal(422, "invalid_cursor", detail) from None


def page(rows: Sequence[R], paging: Paging, key: Callable[[R], Any], item: Callable[[R], T]) -> Page[T]:
    """Fetch one row more than the limit: it shows that there is a next page."""
    shown, cursor = rows[: paging.limit], None
    if len(rows) > len(shown):
        cursor = base64.urlsafe_b64encode(to_json(key(shown[-1]))).decode().rstrip("=")
    return Page(items=[item(row) for row in shown], next_cursor=cursor)
