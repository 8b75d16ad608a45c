"""JSON and JSON Lines, streamed: finding a document's lists, and the values in them."""

import json
import mmap
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import ijson

from relatrix.ingest.problems import bad_option, listed, shown, unreadable
from relatrix.ingest.sources import text
from relatrix.ingest.sources.batches import Table
from relatrix.ingest.sources.records import GIVEN_TWICE, Broken, records_table
from relatrix.ingest.sources.upload import Upload
from relatrix.schemas.common import Refusal

_MOST_DEPTH = 64
_LIST_DEPTH = 4  # deeper lists are values, and no tables
_MOST_LISTS = 1_000
_LISTS_TRIED = 20  # each try is a pass over the file
_REASON_CHARACTERS = 200
# ijson's C parser crashes the process on an integer that Python's int() refuses for its length.
_MOST_DIGITS = 4_300
_LONG_INTEGER = re.compile(rb'[^"\d.]\d{%d}' % (_MOST_DIGITS + 1))


class _Members(dict[str, Any]):
    """An object in which a key with two values has neither, where a plain dictionary would keep the last."""

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, GIVEN_TWICE if key in self and self[key] != value else value)


class Document:
    """A JSON document, or JSON Lines. People use either file ending for either, so the content decides."""

    def __init__(self, upload: Upload) -> None:
        self.file = upload.file
        self.lists: dict[str, None] = {}  # an ordered set of ijson's dotted paths; "" is the document itself
        self.top: dict[str, Any] = {}  # the document's own keys, with the values that are scalars
        self.context_links = 0  # how many JSON-LD terms other terms are defined by
        self.has_lines = _starts_as_json_lines(text.first_block(self.file))
        if self.has_lines and upload.format != "jsonld":
            return
        try:
            self._refuse_long_integers()
            self._survey()
        except Refusal:
            if upload.format != "jsonl":
                raise
            self.lists = {}
            self.top = {}
            self.has_lines = True  # whose first line is broken

    def lists_of_rows(self, wanted: str | None, paths: list[str] | None = None) -> list[str]:
        """The list `wanted`, or else those of `paths`, by default the outermost, that hold objects or lists."""
        if wanted and not self.has_lines:
            if wanted not in self.lists:
                lists = listed(list(self.lists))
                raise bad_option(f"The JSON has no list {shown(wanted)}. Pass one of {lists} as `sheet`.")
            return [wanted]
        paths = paths or [path for path in self.lists if "item" not in path.split(".")]
        return [path for path in paths[:_LISTS_TRIED] if self._holds_rows(path)]

    def values(self, path: str | None) -> Iterator[tuple[int, Any]]:
        """A list's values, each after the line that it ends on. With no path, the document itself or each line."""
        if self.has_lines:
            for number, line in text.numbered_lines(self.file):
                if line.strip():
                    yield number, _parse_line(line)
            return
        prefix = "" if path is None else f"{path}.item".lstrip(".")
        with self._feeder() as feeder:
            for value in ijson.items(feeder, prefix, map_type=_Members):
                yield feeder.line, value

    def table(self, path: str | None) -> Table:
        """The values of the list at `path`, as rows."""
        return records_table(lambda: self.values(path), path or "")

    def _holds_rows(self, path: str) -> bool:
        return any(isinstance(value, dict | list) for _, value in islice(self.values(path), 3))

    def _refuse_long_integers(self) -> None:
        if not text.first_block(self.file):
            return
        with mmap.mmap(self.file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            if content[: _MOST_DIGITS + 1].isdigit() or _LONG_INTEGER.search(content):
                raise unreadable(f"the JSON has a number of over {_MOST_DIGITS:,} digits. Put it in quotes.")

    def _survey(self) -> None:
        """One pass that checks the syntax, and fills in `lists`, `top` and `context_links`."""
        depth = 0
        defined_terms: set[str] = set()
        used_terms: set[str] = set()
        with self._feeder() as feeder:
            for path, event, value in ijson.parse(feeder):
                if event in ("start_map", "start_array"):
                    depth += 1
                    if depth > _MOST_DEPTH:
                        raise unreadable(f"the JSON is nested more than {_MOST_DEPTH} deep. Flatten it.", feeder.line)
                    if event == "start_array" and depth <= _LIST_DEPTH and len(self.lists) < _MOST_LISTS:
                        self.lists[path] = None
                elif event in ("end_map", "end_array"):
                    depth -= 1
                elif "@context" in path and isinstance(value, str):
                    (defined_terms if event == "map_key" else used_terms).add(value)
                    used_terms.update(value.split(":")[:-1])
                elif depth == 1 and len(self.top) < _MOST_LISTS:
                    if path:
                        self.top[path] = value
                    else:
                        self.top[value] = None
        self.context_links = len(defined_terms & used_terms)

    @contextmanager
    def _feeder(self) -> Iterator[text.LineFeeder]:
        """The file, for ijson to read. Its errors become refusals that give the line."""
        feeder = text.LineFeeder(self.file)
        try:
            yield feeder
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            raise unreadable(f"the JSON is not valid ({_reason(error)}). Correct it.", feeder.line) from None


def _reason(error: Exception) -> str:
    """The parser's message, with the text that it quotes, on one line."""
    message = error.args[0] if error.args else ""
    if isinstance(message, bytes):
        message = message.decode(errors="replace")
    words = str(message).partition("(right here)")[0].split()
    return " ".join(words)[:_REASON_CHARACTERS].strip(" .")


def _starts_as_json_lines(head: bytes) -> bool:
    """Whether the first line is a whole value and more lines follow. An empty file counts too."""
    lines = [line for line in head.splitlines() if line.strip()]
    if len(lines) < 2:
        return not lines
    return not isinstance(_parse_line(lines[0].decode(errors="ignore")), Broken)


def _mark_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        members.update((key, GIVEN_TWICE) for key, value in pairs if members[key] != value)
    return members


_DECODER = json.JSONDecoder(object_pairs_hook=_mark_repeated_keys)


def _parse_line(line: str) -> Any:
    try:
        return _DECODER.decode(line)
    except json.JSONDecodeError as error:
        return Broken(f"the line is not valid JSON ({error.msg}, at character {error.pos + 1})")
    except (ValueError, RecursionError):
        return Broken("the line is nested too deep or holds too long a number")
