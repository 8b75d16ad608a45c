"""Lists and objects as the rows of a table. An object's keys are its header."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from relatrix.ingest import headers
from relatrix.ingest.problems import unreadable
from relatrix.ingest.sources.batches import JSON_FALSE, JSON_TRUE, UNUSABLE, Row, Table, batched, typed

# Gives the values with their lines, anew at each call.
Records = Callable[[], Iterator[tuple[int, Any]]]

GIVEN_TWICE = object()
_KEYS = 1_000
_NESTED = ("properties", "attributes", "metadata")
_WRAPPINGS = {"data", "type", *_NESTED}
_IDENTIFIERS = ("id", "@id", "name", "value", "label")
_RDF_TERM = {"value", "type", "datatype", "xml:lang", "lang", "language", "termType"}


class Broken(NamedTuple):
    """Stands for a line that is not JSON."""

    cause: str


def records_table(records: Records, name: str = "", ends: Sequence[str] = ()) -> Table:
    # A key such as `negated` may first appear at the very end, so all keys are gathered before any row is read.
    keys: dict[str, Any] | None = None
    for line, value in records():
        if keys is None and isinstance(value, list):
            break
        if isinstance(value, dict) and not ((found := fields(value)).keys() <= (keys or {}).keys() and keys):
            keys = (keys or {}) | dict.fromkeys(found)
            if len(keys) > _KEYS:
                raise unreadable(f"the objects have over {_KEYS:,} keys. Give a list with one object a row.", line)
    header = None if keys is None else [key.encode(errors="backslashreplace").decode() for key in keys]
    return Table(lambda: batched(((line, _row(one, keys)) for line, one in records()), True), name, header, ends=ends)


def fields(record: dict[str, Any]) -> dict[str, Any]:
    """The record with the wrappings of Cytoscape, APOC and others taken off."""
    if _WRAPPINGS.isdisjoint(record):
        return record
    if isinstance(record.get("data"), dict) and "source" in record["data"] and not headers.end_columns(list(record)):
        return dict(record["data"])
    for name in _NESTED:
        if isinstance(record.get(name), dict):
            nested = {f"{name}.{key}": value for key, value in record[name].items()}
            record = {key: value for key, value in record.items() if key != name} | nested
    if record.get("type") == "node" and "id" in record:
        return {"_id": record["id"], "_start": None, "_end": None, "_type": None}
    if record.get("type") == "relationship" and isinstance(record.get("start"), dict):
        return record | {"_start": record["start"], "_end": record.get("end"), "_type": record.get("label")}
    return record


def _row(value: Any, keys: dict[str, Any] | None) -> Row:
    if keys is None and isinstance(value, list):
        return list(map(cell, value))
    if keys is not None and isinstance(value, dict):
        row = list(map(cell, map(fields(value).get, keys)))
        return row if any(map(str.strip, row)) else [UNUSABLE + "the JSON object has no values"]
    wanted = "an object or a list" if keys is None else "an object like the others"
    return [UNUSABLE + (value.cause if isinstance(value, Broken) else f"the value is not {wanted}")]


def naming_key(node: dict[str, Any]) -> str | None:
    """A `value` that is a number names a term of a SPARQL result. In D3 it is the node's size."""
    is_size = not node.keys() <= _RDF_TERM and re.fullmatch(r"[-\d.]+", str(node.get("value")))
    return next((key for key in _IDENTIFIERS if key in node and not (key == "value" and is_size)), None)


def cell(value: Any) -> str:
    if isinstance(value, str):
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, bool):
        return typed(JSON_TRUE, "true") if value else typed(JSON_FALSE, "false")
    if isinstance(value, int):
        return typed(str(value), str(value))
    if value is GIVEN_TWICE:
        return UNUSABLE + "is given twice, with different values"
    if isinstance(value, dict) and (key := naming_key(value)):
        return cell(value[key])
    if isinstance(value, dict | list | tuple):
        fault = UNUSABLE + "is a list or an object, not text or an integer"
        flat = isinstance(value, list) and all(isinstance(item, str | int) for item in value)
        return typed(fault, "|".join(map(str, value))) if flat else fault
    return typed(f"{UNUSABLE}is the number {float(value)}, not text or an integer", repr(float(value)))
