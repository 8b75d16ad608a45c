"""What both layouts of an exported table are made of: its rows, and columns that read their cells."""

from collections.abc import Callable
from typing import NamedTuple

from rapidfuzz import process

from relatrix.engine.cells import blank_values
from relatrix.engine.columns import StoredColumn
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.ingest.tables import export
from relatrix.ingest.tables.export import Chunk, Field
from relatrix.ingest.tables.marks import Prediction
from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import Value
from relatrix.schemas.files import ExportOptions
from relatrix_models.data import Ids


class ExportedColumn(NamedTuple):
    """One or more fields of the file. `read` gives the cells of each, for some entities."""

    fields: list[Field]
    read: Callable[[Ids], Chunk]


class ExportedTable(NamedTuple):
    ids: Ids
    columns: list[ExportedColumn]


def text_column(heading: str, text_of: Callable[[int], str | None]) -> ExportedColumn:
    return ExportedColumn([Field(heading)], lambda ids: [[text_of(number) for number in ids.tolist()]])


def attribute_column(
    view: View, column: StoredColumn, field: Field, name: str, options: ExportOptions
) -> ExportedColumn:
    """The stored values, with the predictions and their confidence if those are asked for. `name` heads the latter."""
    if not options.fill or column.kind == "text":
        return ExportedColumn([field], lambda ids: [column.given(ids)])

    def read(ids: Ids) -> Chunk:
        stored = column.given(ids)
        filled = [
            one if value is None else None
            for value, one in zip(stored, blank_values(view, column.name, ids), strict=True)
        ]
        cells: list[Value | Prediction | None] = [
            Prediction(one.value, one.probability, one.interval) if one else value
            for value, one in zip(stored, filled, strict=True)
        ]
        if not options.confidence:
            return [cells]
        if column.kind == "category":
            return [cells, [one.probability if one else None for one in filled]]
        intervals = [one.interval if one and one.interval else (None, None) for one in filled]
        return [cells, [low for low, _ in intervals], [high for _, high in intervals]]

    confidence = export.with_confidence(field, name, column.kind) if options.confidence else []
    return ExportedColumn([field, *confidence], read)


def entities_of_type(snapshot: Snapshot, type_name: str) -> Ids:
    if type_name not in snapshot.entities.type_names:
        near = [name for name, *_ in process.extract(type_name, snapshot.entities.type_names, limit=5)]
        raise Refusal(404, "unknown_name", f"No entity has the type {type_name!r}.", suggestions=near)
    return snapshot.entities.of_type(type_name)
