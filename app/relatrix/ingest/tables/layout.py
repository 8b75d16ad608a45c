"""Whether a row is a fact or an entity, where the import does not say."""

from collections.abc import Sequence

from relatrix.ingest import headers
from relatrix.ingest.sources.batches import Table
from relatrix.ingest.tables import dates, headings
from relatrix.ingest.tables.header import Header, find_header, has_id_column, is_plain_header
from relatrix.schemas.files import TABLE_OPTIONS, ImportOptions, Layout, Reading

_FACT = 3  # cells
_FIRST_CELLS = 20
_EDGE_LIST = 5  # columns: a fact, with a weight or a date
EDGE_OPTIONS = ("columns", "relation", "holds", "prefixes", "unwrap")


def given(options: ImportOptions, names: Sequence[str]) -> list[str]:
    return [name for name in names if getattr(options, name)]


def stated_layout(options: ImportOptions) -> Layout | None:
    if options.layout or given(options, TABLE_OPTIONS):
        return options.layout or "table"
    return "edges" if given(options, EDGE_OPTIONS) else None


def are_plainly_wide(tables: Sequence[Table], options: ImportOptions) -> bool:
    """None has the header of an edge list, and one has a header that fits nothing but entities."""
    found = [(table, header) for table in tables if (header := find_header(table, options))]
    if any(_has_edge_header(table, options) and not (header.exported or _is_period(header)) for table, header in found):
        return False
    return any(_is_wide(header) for _, header in found)


def may_be_export(reading: Reading) -> bool:
    """A small export with three cells filled in each row can be read as facts, of which its header is the first."""
    return not reading.header and [fact.subject for fact in reading.preview[:1]] == headings.EXPORTED[:1]


def is_export(tables: Sequence[Table], options: ImportOptions) -> bool:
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
    return 2 * sum(dates.spelled(text) is not None for text in texts) > len(texts)


def _is_wide(header: Header) -> bool:
    if header.exported:
        return True
    if not is_plain_header(header):
        return False
    names = header.cells
    if len(names) > _EDGE_LIST:
        return True
    if has_id_column(header):
        return len(names) > 1
    ids = [place for place, name in enumerate(names) if headings.is_some_id(name)]
    if ids[:1] == [0] and len(set(first := header.column(0))) == len(first) and ids != [0, 1]:
        return len(names) > 1
    relates = any(headers.key(name) in tier for name in names for tier in headers.RELATION_TIERS[:4])
    return len(names) > _FACT and not relates and ids[:2] != [0, 1]
