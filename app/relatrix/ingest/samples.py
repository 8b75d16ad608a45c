"""A file's first rows under their column names, for a person to choose each column's role by."""

from contextlib import suppress

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.columns import label
from relatrix.ingest.edges.layout import find_layout
from relatrix.ingest.sources.batches import MOST_COLUMNS, Line, Table, filled, why_unusable
from relatrix.ingest.sources.tables import tables
from relatrix.ingest.sources.upload import TABULAR, Upload
from relatrix.ingest.tables.header import find_header, is_plain_header
from relatrix.schemas.common import Refusal, Sample
from relatrix.schemas.files import ImportOptions, Layout

_ROWS = 8
_MOST_TABLES = 50
_CELL_CHARACTERS = 200


def samples(upload: Upload, options: ImportOptions, layout: Layout) -> list[Sample]:
    """A sample of each table in the upload. There are none if the file cannot even be split into rows."""
    if upload.format not in TABULAR:
        return []
    with Collector(options) as ignored, suppress(Refusal):  # the import itself reports warnings and faults
        found = tables(upload, ignored)[:_MOST_TABLES]
        return [_sample(table, layout, ignored) for table in found if table.sample]
    return []


def _sample(table: Table, layout: Layout, collector: Collector) -> Sample:
    names, has_header, lines = _split_header(table, layout, collector)
    rows = [cells for _, cells in lines[:_ROWS]]
    widths = [len(names), *(filled(row)[-1] + 1 for row in rows)]
    width = min(max(widths), MOST_COLUMNS)
    padded_rows = [(row + [""] * width)[:width] for row in rows]
    return Sample(
        sheet=table.name or None,
        layout=layout,
        header=has_header,
        columns=[_readable(label(names, place)) for place in range(width)],
        rows=[[_readable(cell)[:_CELL_CHARACTERS] for cell in row] for row in padded_rows],
    )


def _split_header(table: Table, layout: Layout, collector: Collector) -> tuple[list[str], bool, list[Line]]:
    """The columns' names, whether the file gives them, and the rows below."""
    options = collector.options
    if layout == "edges":
        with suppress(Refusal):
            found = find_layout(table, collector)
            return found.header, bool(found.header), table.sample[found.start :]
    header = find_header(table, options)
    if header is None:
        return [], False, table.sample
    if layout == "table":
        with suppress(Refusal):
            return header.names(), options.header is not False, header.below
    if options.header is not False and (options.header or is_plain_header(header) or headers.end_columns(header.cells)):
        return header.cells, True, header.below
    return [], False, table.sample


def _readable(cell: str) -> str:
    cause = why_unusable(cell)
    return f"(this {cause})" if cause else cell
