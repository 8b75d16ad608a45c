"""Lists and objects as the rows of a table. An object's keys are its header."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from relatrix.ingest import headers
from relatrix.ingest.problems import unreadable
from relatrix.ingest.sources.batches import (
    JSON_FALSE,
    JSON_TRUE,
    MOST_COLUMNS,
    UNUSABLE,
    Batch,
    Row,
    Table,
    batched,
    typed,
)

# Gives the values with their lines, anew at each call.
Records = Callable[[], Iterator[tuple[int, Any]]]

GIVEN_TWICE = object()  # stands for the value of a key that an object has twice
_NESTED = ("properties", "attributes", "metadata")
_WRAPPINGS = {"data", "type", *_NESTED}
_IDENTIFIERS = ("id", "@id", "name", "value", "label")
_RDF_TERM = {"value", "type", "datatype", "xml:lang", "lang", "language", "termType"}


class Broken(NamedTuple):
    """Stands for a line that is not JSON."""

    cause: str


def records_table(records: Records, name: str = "", ends: Sequence[str] = ()) -> Table:
    """A table with a row for each record. `ends` are the keys of an edge's ends, where the format fixes them."""
    keys = _gather_keys(records)

    def read() -> Iterator[Batch]:
        return batched(((line, _row(value, keys)) for line, value in records()), typed=True)

    header = None if keys is None else [key.encode(errors="backslashreplace").decode() for key in keys]
    return Table(read, name, header, ends=ends)


def _gather_keys(records: Records) -> list[str] | None:
    """The keys of all objects, since one such as `negated` may first appear at the very end. None for lists."""
    keys: dict[str, None] = {}  # an ordered set
    has_objects = False
    for line, value in records():
        if isinstance(value, list) and not has_objects:
            break
        if not isinstance(value, dict):
            continue
        has_objects = True
        found = fields(value)
        if not found.keys() <= keys.keys():
            keys.update(dict.fromkeys(found))
            if len(keys) > MOST_COLUMNS:
                raise unreadable(f"the objects have over {MOST_COLUMNS:,} keys. Give one object a row.", line)
    return list(keys) if has_objects else None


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


def _row(value: Any, keys: list[str] | None) -> Row:
    """A record's cells in the order of `keys`, or a list's own. Any other value gives a row that is unusable."""
    if keys is None and isinstance(value, list):
        return list(map(cell, value))
    if keys is not None and isinstance(value, dict):
        found = fields(value)
        row = [cell(found.get(key)) for key in keys]
        return row if any(map(str.strip, row)) else [UNUSABLE + "the JSON object has no values"]
    wanted = "an object or a list" if keys is None else "an object like the others"
    return [UNUSABLE + (value.cause if isinstance(value, Broken) else f"the value is not {wanted}")]


def naming_key(node: dict[str, Any]) -> str | None:
    """The key whose value names the object. A numeric `value` names a SPARQL term, but in D3 it is a node's size."""
    is_size = not node.keys() <= _RDF_TERM and re.fullmatch(r"[-\d.]+", str(node.get("value")))
    return next((key for key in _IDENTIFIERS if key in node and not (key == "value" and is_size)), None)


def cell(value: Any) -> str:
    """A JSON value as a cell. One that can be no name is unusable, though a table may still take its typed value."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN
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
