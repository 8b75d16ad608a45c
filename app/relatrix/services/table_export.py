"""Exporting entities, one a row, with or without their blanks filled."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import BinaryIO, cast

import numpy as np
from rapidfuzz import process

from relatrix.engine.cells import blank_values
from relatrix.engine.columns import StoredColumn
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import View
from relatrix.ingest.sources.text import blocks
from relatrix.ingest.tables import export, headings
from relatrix.ingest.tables.export import Chunk, Field
from relatrix.ingest.tables.marks import Prediction
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ExportOptions
from relatrix.services import admission, loading
from relatrix.services.context import Service
from relatrix_models.data.graph import Ids

_CELLS_AT_ONCE = 200_000


def export_table(service: Service, graph: str, options: ExportOptions) -> Iterator[bytes]:
    """The file is written before its first byte is sent, so a fault is a problem and never a file cut short."""
    if options.fill:
        if (view := loading.view(service, graph, None)).loaded is None:
            raise admission.no_model()
    else:
        view = View(loading.snapshot(service, loading.head(service, graph)), None)
    table = _Table(view, options)
    if options.format == "xlsx":
        export.check_sheet(len(table.ids), len(table.fields))
    with ExitStack() as cleanup:
        file = cast(BinaryIO, cleanup.enter_context(tempfile.TemporaryFile()))
        export.write_table(file, options.format, options.type or graph, table.fields, table.chunks())
        return _sent(file, cleanup.pop_all())


def _sent(file: BinaryIO, cleanup: ExitStack) -> Iterator[bytes]:
    with cleanup:
        yield from blocks(file)


class _Table:
    def __init__(self, view: View, options: ExportOptions) -> None:
        self._view, self._options, snapshot = view, options, view.snapshot
        self.ids = _rows(snapshot, options.type)
        self._links = _links(snapshot, self.ids)
        self._columns: list[StoredColumn] = []
        self.fields = list(map(Field, headings.EXPORTED))
        names = list(snapshot.entities.columns)
        for column in snapshot.entities.columns.values():
            if (held := np.isin(column.ids, self.ids)).any():
                self._columns.append(column)
                field = export.field_of(column.name, column.kind, column.values.filter(held), names)
                self.fields.append(field)
                if options.confidence and column.kind != "text":
                    self.fields += export.with_confidence(field, column.name, column.kind)
        self.fields += [Field(f"{snapshot.names[relation]}:link") for relation in self._links]

    def chunks(self) -> Iterator[Chunk]:
        names, entities = self._view.snapshot.names, self._view.snapshot.entities
        size = max(1, _CELLS_AT_ONCE // len(self.fields))
        for first in range(0, len(self.ids), size):
            numbers = (ids := self.ids[first : first + size]).tolist()
            yield [
                *(list(map(read, numbers)) for read in (names.__getitem__, entities.label, entities.type)),
                *(cells for column in self._columns for cells in self._cells(column, ids)),
                *([names[ends[n]] if n in ends else None for n in numbers] for ends in self._links.values()),
            ]

    def _cells(self, column: StoredColumn, ids: Ids) -> Chunk:
        stored = column.given(ids)
        if not self._options.fill or column.kind == "text":
            return [stored]
        filled = blank_values(self._view, column.name, ids)
        cells = [Prediction(*one) if one else value for value, one in zip(stored, filled, strict=True)]
        if not self._options.confidence:
            return [cells]
        if column.kind == "category":
            return [cells, [one.probability if one else None for one in filled]]
        return [cells, *([one.interval[end] if one and one.interval else None for one in filled] for end in (0, 1))]


def _rows(snapshot: Snapshot, type_name: str | None) -> Ids:
    """Those that were written as entities come first, in the order in which their names arrived."""
    entities = snapshot.entities
    if type_name is None:
        return np.concatenate([entities.ids, np.setdiff1d(np.flatnonzero(snapshot.kinds.is_entity), entities.ids)])
    if type_name not in entities.type_names:
        near = [name for name, *_ in process.extract(type_name, entities.type_names, limit=5)]
        raise Refusal(404, "unknown_name", f"No entity has the type {type_name!r}.", suggestions=near)
    return entities.ids[entities.have_type(entities.ids, type_name)]


def _links(snapshot: Snapshot, ids: Ids) -> dict[int, dict[int, int]]:
    """Each subject's object, for the relations that fit in a column: one a row, and from written entities alone."""
    facts, found = snapshot.facts[np.isin(snapshot.facts[:, 0], ids)], {}
    facts = facts[~np.isin(facts[:, 1], facts[~np.isin(facts[:, 0], snapshot.entities.ids), 1])]
    facts = facts[np.argsort(facts[:, 1], kind="stable")]
    for some in np.split(facts, np.flatnonzero(np.diff(facts[:, 1])) + 1):
        if len(some) and len(np.unique(some[:, 0])) == len(some):
            found[int(some[0, 1])] = dict(some[:, ::2].tolist())
    return found
