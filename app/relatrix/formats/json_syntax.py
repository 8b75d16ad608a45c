"""Streaming through a JSON document: checking it, and finding its lists."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import ijson

from relatrix.formats import text
from relatrix.formats.problems import unreadable

DEPTH = 64
_LIST_DEPTH = 4
_REMEMBERED = 1_000

_STRING = rb'"(?:[^"\\]++|\\.)*+"'
_WHOLE_VALUES = re.compile(rb'(?:(?:%s|[^",]++)*+,)*+' % _STRING, re.DOTALL)
_MAY_NEED_MENDING = re.compile(rb"NaN|Infinity|\\u[dD]|\d{100}")
# A string that is never closed must match too, or the search would start again at each escaped quote in it.
_TOKEN = re.compile(rb"%s?|NaN|-?Infinity|(?<![\d.])\d{2001,}" % _STRING, re.DOTALL)
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", re.IGNORECASE)


GIVEN_TWICE = object()


class Members(dict[str, Any]):
    """An object in which a key with two values has neither, where a plain dictionary would keep the last."""

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, GIVEN_TWICE if key in self and self[key] != value else value)


def members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        found = Members()
        for key, value in pairs:
            found[key] = value
    return found


@dataclass
class Survey:
    lists: list[str] = field(default_factory=list)  # as ijson's dotted paths; "" is the document itself
    keys: list[str] = field(default_factory=list)  # of the document itself
    holds: Any = None  # the value beside `facts`, in the body of a write
    context_links: int = 0  # JSON-LD terms that other terms are defined by


def mended(file: BinaryIO, target: BinaryIO) -> BinaryIO:
    """A copy that ijson reads rightly.

    Python writes NaN for a missing number, which becomes null, as does a number too long to be a name. ijson would turn
    half a surrogate pair into "?", so it becomes NUL, which no name may hold.
    """
    rest, line = b"", 1
    for block in text.blocks(file):
        rest += block
        end = whole.end() if (whole := _WHOLE_VALUES.match(rest)) else 0
        line += rest.count(b"\n", 0, end)
        target.write(_mend(rest[:end]))
        rest = rest[end:]
        if len(rest) > text.LINE_BYTES:
            raise unreadable(f"a JSON value is longer than {text.LINE_BYTES:,} bytes, or a quote is missing.", line)
    target.write(_mend(rest))
    return target


def _mend(piece: bytes) -> bytes:
    def token(match: re.Match[bytes]) -> bytes:
        if not match[0].startswith(b'"'):
            return b"null"
        return _ESCAPE.sub(lambda escape: rb"\u0000" if escape[1] else escape[0], match[0])

    return _TOKEN.sub(token, piece) if _MAY_NEED_MENDING.search(piece) else piece


def survey(file: BinaryIO) -> Survey:
    found, depth = Survey(), 0
    terms, used_terms = set(), set()
    with _feeding(file) as feeder:
        for path, event, value in ijson.parse(feeder):
            if event in ("start_map", "start_array"):
                depth += 1
                if depth > DEPTH:
                    raise unreadable(f"the JSON is nested more than {DEPTH} deep. Flatten it.", feeder.line)
                if event == "start_array" and depth <= _LIST_DEPTH:
                    _remember(found.lists, path)
            elif event in ("end_map", "end_array"):
                depth -= 1
            elif not path and event == "map_key":
                _remember(found.keys, value)
            elif path == "holds":
                found.holds = value
            elif "@context" in path and event == "map_key":
                terms.add(value)
                used_terms.update(value.split(":")[:-1])
            elif "@context" in path and event == "string":
                used_terms.update([value, value.partition(":")[0]])
    found.context_links = len(terms & used_terms)
    return found


def _remember(seen: list[str], name: str) -> None:
    if len(seen) < _REMEMBERED and name not in seen:
        seen.append(name)


def values_at(file: BinaryIO, path: str) -> Iterator[tuple[int, Any]]:
    """Each value at the path, with the line that it ends on."""
    with _feeding(file) as feeder:
        for value in ijson.items(feeder, path, map_type=Members):
            yield feeder.line, value


@contextmanager
def _feeding(file: BinaryIO) -> Iterator[text.LineFeeder]:
    feeder = text.LineFeeder(file)
    try:
        yield feeder
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        message = error.args[0] if error.args else ""
        reason = (message.decode(errors="replace") if isinstance(message, bytes) else str(message)).partition("\n")[0]
        raise unreadable(f"the JSON is not valid ({reason.strip(' .')[:200]}). Correct it.", feeder.line) from None
