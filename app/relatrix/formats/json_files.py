"""JSON and JSON Lines: finding the list of facts in them."""

import json
import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, BinaryIO

from relatrix.formats import headers, json_syntax, text
from relatrix.formats.collector import Collector
from relatrix.formats.problems import ambiguous, bad_option, listed, shown, unreadable
from relatrix.formats.records import Broken, Records, node_positions, read_records
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import Reading

_FACT_LISTS = {"facts", "triples", "triplets", "statements", "edges", "links", "relationships", "rels", "bindings"}
_NODE_LISTS = ("nodes", "vertices", "entities")
_JSON_LD = re.compile(rb'"@(?:context|graph)"\s*:|^\s*\[\s*\{\s*"@(?:id|type)"')
_LISTS_TRIED = 20  # each try is a pass over the file
_DECODER = json.JSONDecoder(object_pairs_hook=json_syntax.members)


def is_json_ld(file: BinaryIO) -> bool:
    return bool(_JSON_LD.search(text.first_block(file)))


def read_json(file: BinaryIO, format_: str, collector: Collector, scratch: text.Scratch) -> Reading:
    """Either ending is used for either layout, so the content decides."""
    survey = None
    if not _has_lines(file, format_):
        try:
            document = json_syntax.mended(file, scratch())
            survey = json_syntax.survey(document)
        except Refusal:
            if format_ == "json":
                raise
    if survey is None:
        return read_records(partial(_lines, file), "jsonl", collector)

    path = _choose_list(document, survey, collector)
    records: Records = partial(json_syntax.values_at, document, "" if path is None else _items(path))
    if path and (nodes := ".".join([*path.split(".")[:-1], "nodes"])) in survey.lists:
        records = node_positions(records, partial(json_syntax.values_at, document, _items(nodes)), collector)
    if path and survey.holds is not None:
        records = partial(_with_default_truth, records, survey.holds)
    reading = read_records(records, format_, collector)
    reading.sheet = path or None
    return reading


def _has_lines(file: BinaryIO, format_: str) -> bool:
    lines = [line for line in text.first_block(file).splitlines() if line.strip()]
    if len(lines) < 2:
        return format_ == "jsonl" and not lines
    return not isinstance(_parse(lines[0].decode(errors="ignore")), Broken)


def _lines(file: BinaryIO) -> Iterator[tuple[int, Any]]:
    return ((number, _parse(line)) for number, line in text.numbered_lines(file) if not line.isspace())


def _parse(line: str) -> Any:
    try:
        return _DECODER.decode(line)
    except json.JSONDecodeError as error:
        return Broken(f"the line is not valid JSON ({error.msg}, at character {error.pos + 1})")
    except (ValueError, RecursionError):
        return Broken("the line is nested too deep or holds too long a number")


def _items(path: str) -> str:
    return f"{path}.item" if path else "item"


def _choose_list(file: BinaryIO, survey: json_syntax.Survey, collector: Collector) -> str | None:
    """The path of the list of facts, or None where the document is a single fact."""
    lists = survey.lists
    if wanted := collector.options.sheet:
        if wanted not in lists:
            raise bad_option(f"The JSON has no list {shown(wanted)}. Pass one of {listed(lists)} as `sheet`.")
        return wanted
    named = [path for path in lists if path.rpartition(".")[2].casefold() in _FACT_LISTS]
    if not named and headers.end_columns(survey.keys):
        return None
    outermost = [path for path in lists if path and "item" not in path.split(".")]
    if not named and "" in lists:
        return "" if _holds_rows(file, "") or next(json_syntax.values_at(file, "item"), None) is None else None
    candidates = [path for path in (named or outermost)[:_LISTS_TRIED] if _holds_rows(file, path)]
    if len(candidates) > 1:
        raise ambiguous(f"several lists could hold the facts: {listed(candidates)}. Pass one as sheet=NAME.")
    chosen = next(iter(candidates or named), None)
    unread = [path for path in survey.keys if path in lists and path not in (chosen, *_NODE_LISTS)]
    if chosen and unread:
        detail = f"Only the list {shown(chosen)} was read. To read one of {listed(unread)}, pass sheet=NAME."
        collector.warn("other_sheets", detail)
    return chosen


def _holds_rows(file: BinaryIO, path: str) -> bool:
    return any(isinstance(value, dict | list) for _, value in islice(json_syntax.values_at(file, _items(path)), 3))


def _with_default_truth(records: Records, holds: Any) -> Iterator[tuple[int, Any]]:
    for line, record in records():
        if not isinstance(record, dict):
            raise unreadable("beside a `holds` for the whole file, each fact must be an object.", line)
        yield line, record if record.get("holds") is not None else {**record, "holds": holds}
