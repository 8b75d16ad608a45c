"""Whether a row is a fact or an entity, where the import does not say."""

from collections.abc import Sequence

from relatrix.ingest import headers
from relatrix.ingest.sources.batches import Table
from relatrix.ingest.tables import dates, headings
from relatrix.ingest.tables.header import Header, find_header, has_id_column, is_plain_header
from relatrix.schemas.files import TABLE_OPTIONS, ImportOptions, Layout, Reading

_FACT_COLUMNS = 3
_MOST_EDGE_COLUMNS = 5  # a fact, with a weight and a date
_FIRST_CELLS = 20
EDGE_OPTIONS = ("columns", "relation", "holds", "prefixes", "unwrap")


def given(options: ImportOptions, names: Sequence[str]) -> list[str]:
    """Those of the named options that are set."""
    return [name for name in names if getattr(options, name)]


def stated_layout(options: ImportOptions) -> Layout | None:
    """The layout that the options name, or that one of them belongs to."""
    if options.layout or given(options, TABLE_OPTIONS):
        return options.layout or "table"
    return "edges" if given(options, EDGE_OPTIONS) else None


def are_plainly_wide(tables: Sequence[Table], options: ImportOptions) -> bool:
    """Whether the rows are plainly entities: no table has the header of an edge list, and one fits nothing else."""
    found = [(table, header) for table in tables if (header := find_header(table, options))]
    if any(_has_edge_header(table, options) and not (header.exported or _is_period(header)) for table, header in found):
        return False
    return any(_is_wide(header) for _, header in found)


def may_be_export(reading: Reading) -> bool:
    """Whether a file that was read as facts may be a small exported table, whose header became the first fact."""
    return not reading.header and [fact.subject for fact in reading.preview[:1]] == headings.EXPORTED[:1]


def is_export(tables: Sequence[Table], options: ImportOptions) -> bool:
    """Whether any of the tables has the header that Relatrix exports."""
    return any((header := find_header(table, options)) and header.exported for table in tables)


def _has_edge_header(table: Table, options: ImportOptions) -> bool:
    if table.keys is not None:
        return bool(headers.end_columns(table.keys))
    return headers.find_header(table.sample, options) is not None


def _is_period(header: Header) -> bool:
    """`start` and `end`, or `from` and `to`, are no ends of an edge where they hold dates."""
    ends = headers.end_columns(header.cells)
    return bool(ends) and are_dates([text for place in ends[0] for text in header.column(place)[:_FIRST_CELLS]])


def are_dates(texts: list[str]) -> bool:
    """Whether most of the texts are dates."""
    return 2 * sum(dates.spelled(text) is not None for text in texts) > len(texts)


def _is_wide(header: Header) -> bool:
    """Whether the header is of entities: it has many columns or its own id, or some columns and no relation."""
    if header.exported:
        return True
    if not is_plain_header(header):
        return False
    names = header.cells
    if len(names) > _MOST_EDGE_COLUMNS:
        return True
    if has_id_column(header):
        return len(names) > 1
    id_places = [place for place, name in enumerate(names) if headings.is_some_id(name)]
    first_cells = header.column(0)
    starts_with_key = 0 in id_places and len(set(first_cells)) == len(first_cells)
    if starts_with_key and id_places != [0, 1]:
        return len(names) > 1
    has_relation = any(headers.key(name) in tier for name in names for tier in headers.RELATION_TIERS[:4])
    starts_with_two_ids = id_places[:2] == [0, 1]
    return len(names) > _FACT_COLUMNS and not has_relation and not starts_with_two_ids
