"""One streamed pass over a JSON document, which checks it and finds its lists."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import ijson

from relatrix.formats.problems import unreadable
from relatrix.formats.text import LineFeeder

DEPTH = 64
_LIST_DEPTH = 4
_LISTS = 1_000


@dataclass
class Survey:
    lists: list[str] = field(default_factory=list)  # as ijson's dotted paths; "" is the document itself
    holds: Any = None  # the value beside `facts`, in the body of a write


def survey(file: BinaryIO) -> Survey:
    found, depth = Survey(), 0
    lists: dict[str, None] = {}
    with _feeding(file) as feeder:
        for path, event, value in ijson.parse(feeder):
            if event in ("start_map", "start_array"):
                depth += 1
                if depth > DEPTH:
                    raise unreadable(f"the JSON is nested more than {DEPTH} deep. Flatten it.", feeder.line)
                if event == "start_array" and depth <= _LIST_DEPTH and len(lists) < _LISTS:
                    lists[path] = None
            elif event in ("end_map", "end_array"):
                depth -= 1
            elif path == "holds":
                found.holds = value
    found.lists = list(lists)
    return found


def values_at(file: BinaryIO, path: str) -> Iterator[tuple[int, Any]]:
    """Each value at the path, with the line that it ends on."""
    with _feeding(file) as feeder:
        for value in ijson.items(feeder, path):
            yield feeder.line, value


@contextmanager
def _feeding(file: BinaryIO) -> Iterator[LineFeeder]:
    feeder = LineFeeder(file)
    try:
        yield feeder
    except (ijson.JSONError, ValueError, ArithmeticError) as error:
        message = error.args[0] if error.args else ""
        reason = (message.decode(errors="replace") if isinstance(message, bytes) else str(message)).partition("\n")[0]
        raise unreadable(f"the JSON is not valid ({reason.strip(' .')[:200]}). Correct it.", feeder.line) from None
