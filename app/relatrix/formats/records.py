"""JSON values as the rows of a table: an object's keys are its header."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import Any

from relatrix.formats.cells import JSON_FALSE, JSON_TRUE, Line, Row, Verbatim, batched, unusable
from relatrix.formats.collector import Collector
from relatrix.formats.json_syntax import GIVEN_TWICE
from relatrix.formats.layout import under_header
from relatrix.formats.problems import unreadable
from relatrix.formats.table import read_table, take_sample
from relatrix.schemas.files import Reading

# Gives the values with their lines, anew at each call.
Records = Callable[[], Iterator[tuple[int, Any]]]

_KEYS = 1_000
_NESTED = ("properties", "attributes", "metadata")
_IDENTIFIERS = ("id", "@id", "value", "name", "label")
_ENDS = ("source", "target")


@dataclass(frozen=True)
class Broken:
    """Stands for a line that is not JSON."""

    cause: str


def read_records(records: Records, format_: str, collector: Collector) -> Reading:
    values = records()
    first = next(((line, value) for line, value in values if isinstance(value, dict | list)), None)
    if first is None:
        for line, value in records():
            collector.bad_row(line, _not_a(value, "an object or a list"))
        return Reading(format=format_)
    if isinstance(first[1], list):
        batches = batched((line, _list_row(value)) for line, value in records())
        return read_table(batches, format_, collector, sample=take_sample(batches))

    # A key such as `negated` may first appear at the very end, so all keys are gathered before any row is read.
    keys: dict[str, Any] = {}
    for line, value in chain([first], values):
        if isinstance(value, dict) and not (fields := _fields(value)).keys() <= keys.keys():
            keys.update(dict.fromkeys(fields))
            if len(keys) > _KEYS:
                raise unreadable(f"the objects have over {_KEYS:,} keys. Give a list with one object a fact.", line)
    header = Line(first[0], [key.encode(errors="backslashreplace").decode() for key in keys])
    batches = batched((line, _object_row(value, keys)) for line, value in records())
    sample = take_sample(batches)
    layout = under_header(header, sample, collector)
    reading = read_table(batches, format_, collector, layout=layout, sample=sample)
    reading.header = None
    return reading


def _fields(record: dict[str, Any]) -> dict[str, Any]:
    """The record with the wrappings of Cytoscape, APOC and others taken off."""
    if isinstance(record.get("data"), dict) and "source" in record["data"]:
        return dict(record["data"])
    if record.get("type") == "node" and "id" in record:
        return {"_id": record["id"], "_start": None, "_end": None, "_type": None}
    for name in _NESTED:
        if isinstance(record.get(name), dict):
            record = record | {f"{name}.{key}": value for key, value in record[name].items()}
    if record.get("type") == "relationship" and isinstance(record.get("start"), dict):
        return record | {"_start": record["start"], "_end": record.get("end"), "_type": record.get("label")}
    return record


def _object_row(value: Any, keys: dict[str, Any]) -> Row:
    if not isinstance(value, dict):
        return [unusable(_not_a(value, "an object like the others"))]
    row = Verbatim(map(_cell, map(_fields(value).get, keys)))
    return row if any(map(str.strip, row)) else [unusable("the JSON object has no values")]


def _list_row(value: Any) -> Row:
    if not isinstance(value, list):
        return [unusable(_not_a(value, "a list like the others"))]
    return list(map(_cell, value))


def _not_a(value: Any, wanted: str) -> str:
    return value.cause if isinstance(value, Broken) else f"the value is not {wanted}"


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        value = next((value[key] for key in _IDENTIFIERS if key in value), value)
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, bool):
        return JSON_TRUE if value else JSON_FALSE
    if isinstance(value, int):
        return str(value)
    if value is GIVEN_TWICE:
        return unusable("is given twice, with different values")
    what = "a list or an object" if isinstance(value, dict | list) else f"the number {float(value)}"
    return unusable(f"is {what}, not text or an integer")


def node_positions(links: Records, nodes: Records, collector: Collector) -> Records:
    """In D3's node-link files, a link's ends may be positions in the list of nodes. Gives links that name them."""
    ends: set[int] = set()
    for _, link in links():
        if not isinstance(link, dict) or any(type(link.get(end)) is not int for end in _ENDS):
            return links
        ends.update(link[end] for end in _ENDS)
    listed = [node for _, node in nodes()]
    ids = {_cell(node.get("id", node.get("key"))) for node in listed if isinstance(node, dict)}
    names = list(map(_cell, listed))
    if all(str(end) in ids for end in ends) or not all(0 <= end < len(names) for end in ends):
        return links
    if all(type(node) is int for node in listed) or not all(names[end].isprintable() for end in ends):
        return links
    collector.warn("node_positions", "The links' ends were read as positions in `nodes`, and named after those nodes.")
    return partial(_with_names, links, names)


def _with_names(links: Records, names: list[str]) -> Iterator[tuple[int, Any]]:
    return ((line, link | {end: names[link[end]] for end in _ENDS}) for line, link in links())
