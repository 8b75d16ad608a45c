"""Frames as the bodies of requests: rows of facts, queries or entities, or a Parquet file to import."""

import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from relatrix.client._errors import invalid, refused
from relatrix.ingest import headers
from relatrix.ingest.sources.frames import FrameColumn, frame_columns, frame_options
from relatrix.schemas.common import Refusal
from relatrix.schemas.questions import Query

_FACT = ("subject", "relation", "object")
_TRUTHS = ("holds", "same")


@contextmanager
def _refusals_as_errors() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise refused(refusal.problem) from None


@_refusals_as_errors()
def records(frame: Any, needed: Sequence[str], optional: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each row's fields. They are the columns of those names or, where the frame has just so many, its columns."""
    found = frame_columns(frame)
    named = {column.name: column for column in found}
    if not named.keys() >= set(needed):
        # Of an index and one column, either could be the names.
        has_index = len(found) == len(needed) or len(needed) == 1
        named = _by_place([column for column in found if has_index or not column.is_index], needed)
    return _rows({name: _field(name, named[name]) for name in (*needed, *optional) if name in named})


def _by_place(found: list[FrameColumn], needed: Sequence[str]) -> dict[str, FrameColumn]:
    names = [column.name for column in found]
    are_facts = tuple(needed) == _FACT
    if are_facts and len(found) == 3 and len(ends := headers.end_columns(names)) == 1:  # such as source, target, type
        (subject, target), relation = ends[0], found[3 - sum(ends[0])]
        if headers.names_relation(relation.name) or not _has_numbers(relation):  # a weight is no relation
            return dict(zip(needed, (found[subject], relation, found[target]), strict=True))
    elif len(found) == len(needed):
        fields = (*needed, *_TRUTHS)
        misplaced = any(name in fields and name != field for name, field in zip(names, needed, strict=True))
        if not misplaced and not (are_facts and any(map(headers.names_relation, names[::2]))):
            return dict(zip(needed, found, strict=True))
    raise invalid(
        f"Expected a frame with the columns {list(needed)}, but it has {names!r:.300}. Rename or select them."
    )


def _has_numbers(column: FrameColumn) -> bool:
    return any(isinstance(value, int | float) for value in column.values())


def _field(name: str, column: FrameColumn) -> list[Any]:
    values = column.names()
    return [bool(one) if one in (0, 1) else one for one in values] if name in _TRUTHS else values


@_refusals_as_errors()
def queries(frame: Any) -> Iterator[dict[str, Any]]:
    """A blank cell is a part that is left out."""
    found = [one for one in frame_columns(frame) if not one.is_index or one.name in _FACT]
    if not (given := {one.name: one.names() for one in found if one.name in Query.model_fields}):
        names = [one.name for one in found]
        raise invalid(f"Expected a frame with two of the columns {list(_FACT)}, but it has {names!r:.300}.")
    return ({name: value for name, value in row.items() if value is not None} for row in _rows(given))


@_refusals_as_errors()
def entities(frame: Any) -> Iterator[dict[str, Any]]:
    """Every column but the name, label and type is an attribute."""
    named = {column.name: column for column in frame_columns(frame)}
    if named.keys() == {"name", "facts", "label", "type"}:  # as the client lists them
        del named["facts"]
    if "name" not in named:
        if len(index := [name for name, column in named.items() if column.is_index]) != 1:
            raise invalid("Expected a frame with a column `name`, or the names as its index. Or use import_file.")
        named["name"] = named.pop(index[0])
    own: dict[str, list[Any]] = {name: named.pop(name).names() for name in ("name", "label", "type") if name in named}
    if named.keys() == {"attributes"} and any(isinstance(one, dict) for one in named["attributes"].values()):
        own["attributes"] = [cells or {} for cells in named["attributes"].values()]
    elif named:
        own["attributes"] = list(_rows({name: column.values() for name, column in named.items()}))
    return _rows(own)


@_refusals_as_errors()
def flat_rows(frame: Any, name_columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Each row's cells, without the index. Those of ``name_columns`` are read as names."""
    columns = {column.name: column for column in frame_columns(frame) if not column.is_index}
    if missing := [name for name in name_columns if name not in columns]:
        raise invalid(f"The frame has no column {missing[0]!r}. It has {list(columns)!r:.300}.")
    return _rows({name: one.names() if name in name_columns else one.values() for name, one in columns.items()})


def _rows(fields: dict[str, list[Any]]) -> Iterator[dict[str, Any]]:
    return (dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True))


@_refusals_as_errors()
def as_file(frame: Any, options: dict[str, Any]) -> tuple[io.BytesIO, dict[str, Any]]:
    """Parquet, and the import's options with what the frame's types and index say added."""
    columns = frame_columns(frame)
    table = pa.table({column.name: column.array() for column in columns})
    file = io.BytesIO()
    pq.write_table(table, file)
    file.seek(0)
    given = {name: value for name, value in options.items() if value is not None} | {"format": "parquet"}
    are_facts = given.keys() & {"columns", "relation"} or _name_a_fact(table.column_names)
    given.setdefault("layout", "edges" if are_facts and not given.keys() & {"key", "type"} else "table")
    if given["layout"] == "edges":
        return file, {"missing": ""} | given
    return file, frame_options(columns, given)


def _name_a_fact(names: list[str]) -> bool:
    """Beside further columns, a `type` may as well be that of a record with a start and an end."""
    relations = {headers.key(name) for name in names if headers.names_relation(name)}
    return bool(headers.end_columns(names) and (relations if len(names) == 3 else relations - headers.VAGUE_RELATIONS))
