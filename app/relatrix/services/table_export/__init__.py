"""Exporting entities, one a row, with or without their blanks filled."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import BinaryIO, cast

from relatrix.engine.view import View
from relatrix.ingest.sources.text import blocks
from relatrix.ingest.tables import export
from relatrix.ingest.tables.export import Chunk, Field
from relatrix.ingest.tables.marks import Prediction
from relatrix.schemas.files import ExportOptions
from relatrix.services import admission, loading
from relatrix.services.context import Service
from relatrix.services.downloads import closing_after
from relatrix.services.table_export import as_imported, plain
from relatrix.services.table_export.columns import ExportedTable

# Names each row's filled cells, in a format that cannot mark them. An import passes over it.
PREDICTED = "predicted:ignore"
_CELLS_AT_ONCE = 200_000


def export_table(service: Service, graph: str, options: ExportOptions) -> Iterator[bytes]:
    """The file is written before its first byte is sent, so a fault is a problem and never a file cut short."""
    head = loading.head(service, graph)
    view = loading.view(service, graph, None) if options.fill else View(loading.snapshot(service, head), None)
    if options.fill and view.loaded is None:
        raise admission.no_model()
    if options.as_imported:
        table = as_imported.lay_out(service, head.id, view, options)
    else:
        table = plain.lay_out(view, options)
    fields = [field for column in table.columns for field in column.fields]
    chunks = _chunks(table, len(fields))
    if options.fill and not options.confidence and options.format != "xlsx":
        chunks = _with_predictions_named(chunks, fields)
        fields = [*fields, Field(PREDICTED)]
    if options.format == "xlsx":
        export.check_sheet(len(table.ids), len(fields))
    with ExitStack() as cleanup:
        file = cast(BinaryIO, cleanup.enter_context(tempfile.TemporaryFile()))
        export.write_table(file, options.format, options.type or graph, fields, chunks)
        return closing_after(blocks(file), cleanup.pop_all())


def _chunks(table: ExportedTable, width: int) -> Iterator[Chunk]:
    size = max(1, _CELLS_AT_ONCE // width)
    for first in range(0, len(table.ids), size):
        ids = table.ids[first : first + size]
        yield [cells for column in table.columns for cells in column.read(ids)]


def _with_predictions_named(chunks: Iterator[Chunk], fields: Sequence[Field]) -> Iterator[Chunk]:
    for chunk in chunks:
        named = []
        for row in zip(*chunk, strict=True):
            headings = [field.heading for field, cell in zip(fields, row, strict=True) if isinstance(cell, Prediction)]
            named.append(", ".join(headings) or None)
        yield [*chunk, named]
