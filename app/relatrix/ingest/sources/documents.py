"""JSON and JSON Lines, streamed: finding a document's lists, and the values in them."""

import json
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

_DEPTH = 64
_LIST_DEPTH = 4
_LISTS = 1_000
_LISTS_TRIED = 20  # each try is a pass over the file
# Python writes NaN, which ijson refuses. And ijson would turn half a surrogate pair into "?".
_NOT_FOR_IJSON = re.compile(rb"NaN|Infinity|\\u[dD]|\d{100}")
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(NaN|-?Infinity|(?<![\d.])\d{2001,})', re.DOTALL)
_ESCAPE = re.compile(rb"\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)|\\.", re.IGNORECASE)


class _Members(dict[str, Any]):
    """An object in which a key with two values has neither, where a plain dictionary would keep the last."""

    def __setitem__(self, key: str, value: Any) -> None:
        super().__setitem__(key, GIVEN_TWICE if key in self and self[key] != value else value)


class Document:
    """Either ending is used for either layout, so the content decides."""

    def __init__(self, upload: Upload) -> None:
        self.file = upload.file
        self.lists: dict[str, None] = {}  # as ijson's dotted paths; "" is the document itself
        self.top: dict[str, Any] = {}  # the document's own keys, with the values that are scalars
        self.context_links = 0  # JSON-LD terms that other terms are defined by
        lines = [line for line in text.first_block(self.file).splitlines() if line.strip()]
        self.has_lines = not isinstance(_parse(lines[0].decode(errors="ignore")), Broken) if lines[1:] else not lines
        if self.has_lines and upload.format != "jsonld":
            return
        if any(map(_NOT_FOR_IJSON.search, text.blocks(upload.file))):
            self.file = upload.scratch()
            upload.file.seek(0)
            while some := upload.file.readlines(2**20):
                self.file.write(_TOKEN.sub(_mended, b"".join(some)))
        try:
            self._survey()
        except Refusal:
            if upload.format != "jsonl":
                raise
            self.file, self.lists, self.top, self.has_lines = upload.file, {}, {}, True

    def lists_of_rows(self, wanted: str | None, paths: list[str] | None = None) -> list[str]:
        """Those of the paths, by default the outermost, that hold objects or lists."""
        if wanted and not self.has_lines:
            if wanted not in self.lists:
                lists = listed(list(self.lists))
                raise bad_option(f"The JSON has no list {shown(wanted)}. Pass one of {lists} as `sheet`.")
            return [wanted]
        paths = paths or [path for path in self.lists if "item" not in path.split(".")]
        return [
            path
            for path in paths[:_LISTS_TRIED]
            if any(isinstance(value, dict | list) for _, value in islice(self.values(path), 3))
        ]

    def values(self, path: str | None) -> Iterator[tuple[int, Any]]:
        """A list's values, each with the line that it ends on. With no path, the document itself or each line."""
        if self.has_lines:
            yield from ((number, _parse(line)) for number, line in text.numbered_lines(self.file) if line.strip())
            return
        with self._feeding() as feeder:
            for value in ijson.items(feeder, "" if path is None else f"{path}.item".lstrip("."), map_type=_Members):
                yield feeder.line, value

    def table(self, path: str | None) -> Table:
        return records_table(lambda: self.values(path), path or "")

    def _survey(self) -> None:
        depth, terms, used_terms = 0, set[str](), set[str]()
        with self._feeding() as feeder:
            for path, event, value in ijson.parse(feeder):
                if event in ("start_map", "start_array"):
                    if (depth := depth + 1) > _DEPTH:
                        raise unreadable(f"the JSON is nested more than {_DEPTH} deep. Flatten it.", feeder.line)
                    if event == "start_array" and depth <= _LIST_DEPTH and len(self.lists) < _LISTS:
                        self.lists[path] = None
                elif event in ("end_map", "end_array"):
                    depth -= 1
                elif "@context" in path and isinstance(value, str):
                    terms.update([value] * (event == "map_key"))
                    used_terms.update(value.split(":")[:-1], [value] * (event == "string"))
                elif depth == 1 and len(self.top) < _LISTS:
                    self.top[path or value] = value if path else None
        self.context_links = len(terms & used_terms)

    @contextmanager
    def _feeding(self) -> Iterator[text.LineFeeder]:
        feeder = text.LineFeeder(self.file)
        try:
            yield feeder
        except (ijson.JSONError, ValueError, ArithmeticError) as error:
            message = error.args[0] if error.args else ""
            reason = (message.decode(errors="replace") if isinstance(message, bytes) else str(message)).split("\n")[0]
            raise unreadable(f"the JSON is not valid ({reason.strip(' .')[:200]}). Correct it.", feeder.line) from None


def _mended(token: re.Match[bytes]) -> bytes:
    """Null for what is no number, and NUL, which no name may hold, for half a pair."""
    return b"null" if token[1] else _ESCAPE.sub(lambda escape: rb"\u0000" if escape[1] else escape[0], token[0])


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        found.update((key, GIVEN_TWICE) for key, value in pairs if found[key] != value)
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_members)


def _parse(line: str) -> Any:
    try:
        return _DECODER.decode(line)
    except json.JSONDecodeError as error:
        return Broken(f"the line is not valid JSON ({error.msg}, at character {error.pos + 1})")
    except (ValueError, RecursionError):
        return Broken("the line is nested too deep or holds too long a number")
