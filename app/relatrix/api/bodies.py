"""Reading what a request carries, within limits, and refusing whatever could be read in two ways."""

import json
from collections import Counter
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from tempfile import TemporaryFile
from typing import Any, BinaryIO, NamedTuple, NoReturn
from urllib.parse import parse_qsl

import numpy as np
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import Message

from relatrix.schemas.common import Refusal
from relatrix.schemas.limits import JSON_DEPTH
from relatrix.settings import MEGABYTE

_MOST_CONTAINERS = 1_000_000
_MOST_FIELDS = 10_000
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))


def limited(request: Request, megabytes: float, setting: str) -> Request:
    """The same request, with a body that cannot be read past the limit."""
    received = 0

    def check(size: int) -> None:
        if size > megabytes * MEGABYTE:
            detail = f"The request's body is over the limit of {megabytes:g} MB ({setting}). Send it in parts."
            raise Refusal(413, "body_too_large", detail)

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return Request(request.scope, receive)


def parameters(
    query_string: bytes, lists: Collection[str] = (), fields: Sequence[tuple[str, str]] = ()
) -> dict[str, Any]:
    """Those of the query string, and a form's `fields`. Only the `lists` may be repeated.

    Starlette would keep only the last of a repeated parameter, and replace bytes that are not UTF-8.
    """
    try:
        pairs = parse_qsl(query_string.decode(), keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise Refusal(422, "invalid_request", "The query string is not UTF-8. Percent-encode it as UTF-8.") from None
    found: dict[str, Any] = {}
    for name, value in [*pairs, *fields]:
        if name in lists:
            found.setdefault(name, []).append(value)
        elif name in found:
            raise Refusal(422, "invalid_request", f"{name[:80]}: the parameter is given twice. Give it once.")
        else:
            found[name] = value
    return found


def parse_json(text: bytes, what: str = "The body") -> Any:
    depth, containers = _shape(text)
    if depth > JSON_DEPTH:
        raise Refusal(422, "too_deep", f"{what} is nested more than {JSON_DEPTH} levels deep. No route needs that.")
    if containers > _MOST_CONTAINERS:  # each takes some thirty times its two bytes, once parsed
        detail = f"{what} holds more than {_MOST_CONTAINERS:,} lists and objects. Send it in parts."
        raise Refusal(422, "invalid_request", detail)
    try:
        return json.loads(text.decode("utf-8-sig"), object_pairs_hook=_distinct_keys, parse_constant=_no_constant)
    except ValueError as error:
        raise Refusal(422, "invalid_json", f"{what} is not valid UTF-8 JSON: {error}.") from None


def _shape(text: bytes) -> tuple[int, int]:
    """How deep the lists and objects go, and how many there are."""
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), dtype=np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(np.logical_xor.accumulate(quotes) | quotes)]
    steps = np.where((brackets == ord("[")) | (brackets == ord("{")), np.int8(1), np.int8(-1))
    return int(steps.cumsum(dtype=np.int32).max(initial=0)), len(steps) // 2


def _distinct_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(pairs) > _MOST_FIELDS:  # validation would report on every one
        raise Refusal(422, "invalid_request", f"An object has more than {_MOST_FIELDS:,} fields. Send fewer.")
    members = dict(pairs)
    if len(members) < len(pairs):
        repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"an object has the field {repeated[:80]!r} twice")
    return members


def _no_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is not a finite number; remove it or fill the value in")


class Upload(NamedTuple):
    part: str  # its name in a multipart body, and `file` for a raw one
    file: BinaryIO
    filename: str | None


@asynccontextmanager
async def uploads(request: Request) -> AsyncIterator[tuple[list[Upload], list[tuple[str, str]]]]:
    """The uploaded files, spooled to disk, and a multipart body's other fields."""
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        with TemporaryFile() as file:
            async for chunk in request.stream():
                file.write(chunk)
            file.seek(0)
            yield [Upload("file", file, None)], []
        return
    try:
        form = await request.form()
    except (HTTPException, ValueError) as error:
        reason = getattr(error, "detail", error)
        raise Refusal(422, "invalid_request", f"The multipart body is unreadable: {reason}") from None
    try:
        parts = form.multi_items()
        files = [Upload(name, part.file, part.filename) for name, part in parts if isinstance(part, UploadFile)]
        yield files, [(name, part) for name, part in parts if isinstance(part, str)]
    finally:
        await form.close()


@asynccontextmanager
async def upload(request: Request) -> AsyncIterator[tuple[BinaryIO, str | None]]:
    """The one file of an import, and its name if the request is multipart."""
    async with uploads(request) as (files, fields):
        if fields or [one.part for one in files] != ["file"]:
            detail = "A multipart import holds one file, in a part named `file`. Options go in the query string."
            raise Refusal(422, "invalid_request", detail)
        yield files[0].file, files[0].filename
