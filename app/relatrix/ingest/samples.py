"""A file's first rows under their column names, for a person to choose each column's role by."""

from contextlib import suppress

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.edges.columns import label
from relatrix.ingest.edges.layout import find_layout
from relatrix.ingest.sources.batches import UNUSABLE, Line, Table, filled
from relatrix.ingest.sources.tables import tables
from relatrix.ingest.sources.upload import TABULAR, Upload
from relatrix.ingest.tables.header import MOST_COLUMNS, find_header, is_plain_header
from relatrix.schemas.common import Refusal, Sample
from relatrix.schemas.files import ImportOptions, Layout

_ROWS, _TABLES, _CHARACTERS = 8, 50, 200


def samples(upload: Upload, options: ImportOptions, layout: Layout) -> list[Sample]:
    """One for each table. There are none where the file has no rows, or cannot even be split into them."""
    if upload.format not in TABULAR:
        return []
    with Collector(options) as unheard, suppress(Refusal):  # the import itself reports warnings and faults
        return [_sample(table, layout, unheard) for table in tables(upload, unheard)[:_TABLES] if table.sample]
    return []


def _sample(table: Table, layout: Layout, collector: Collector) -> Sample:
    names, headed, rows = _headed(table, layout, collector)
    width = min(max([len(names), *(filled(cells)[-1] + 1 for _, cells in rows[:_ROWS])]), MOST_COLUMNS)
    return Sample(
        sheet=table.name or None,
        layout=layout,
        header=headed,
        columns=[_shown(label(names, place)) for place in range(width)],
        rows=[[_shown(cell, _CHARACTERS) for cell in (cells + [""] * width)[:width]] for _, cells in rows[:_ROWS]],
    )


def _headed(table: Table, layout: Layout, collector: Collector) -> tuple[list[str], bool, list[Line]]:
    """The columns' names, whether the file gives them, and the rows below."""
    options = collector.options
    if layout == "edges":
        with suppress(Refusal):
            found = find_layout(table, collector)
            return found.header, bool(found.header), table.sample[found.start :]
    if (header := find_header(table, options)) is None:
        return [], False, table.sample
    if layout == "table":
        with suppress(Refusal):
            return header.names(), options.header is not False, header.below
    if options.header is not False and (options.header or is_plain_header(header) or headers.end_columns(header.cells)):
        return header.cells, True, header.below
    return [], False, table.sample


def _shown(cell: str, most: int | None = None) -> str:
    text = f"(this {cell.removeprefix(UNUSABLE)})" if cell.startswith(UNUSABLE) else cell
    return text[:most]
