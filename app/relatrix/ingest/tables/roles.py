"""Reading one wide table, and giving each column its role: by the options, a stored table, or the cells."""

from dataclasses import replace
from typing import BinaryIO

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, bad_option, listed, shown
from relatrix.ingest.sources.batches import Table, filled
from relatrix.ingest.tables import guards, headings, keys
from relatrix.ingest.tables.attributes import spell_columns
from relatrix.ingest.tables.body import Body
from relatrix.ingest.tables.entities import Column, EntityTable
from relatrix.ingest.tables.header import Header
from relatrix.ingest.tables.headings import Heading
from relatrix.ingest.tables.options import Choices, Picks
from relatrix.ingest.tables.remembered import Recogniser, match_columns
from relatrix.schemas.sources import TableDefinition


def read_table(
    source: Table,
    header: Header,
    name: str,
    where: str,
    choices: Choices,
    file: BinaryIO,
    collector: Collector,
    recogniser: Recogniser | None = None,
) -> EntityTable:
    """The table under a header, with every row spooled in `file`. `name` is its default type."""
    options = collector.options
    names = header.names()
    recogniser = recogniser or Recogniser()
    heads = _parse_headings(header, names)
    picks = choices.picks(names, source.name)
    _require_one_role_each(picks, names)
    for line, row in header.above:
        cells = listed([row[place] for place in filled(row)])
        collector.count("title_rows", f"Line {line}{where}, above the header, was left out: {cells}.")

    likely = recogniser.likely(options.type or name, source.name, names, options)
    bad_rows_before = len(collector.skipped_cells)
    spool = Body(source, header, _code_columns(heads, names, picks, likely), where, collector).spool(file)
    table = EntityTable(
        options.type or name,
        [Column(head.name, place, heading=names[place]) for place, head in enumerate(heads)],
        spool,
        options.prefix or "",
        where=where,
        sheet=source.name or None,
        split=options.split,
        both_ways=options.both_ways,
        missing=options.missing,
        is_export=header.exported,
        skipped=collector.skipped_cells[bad_rows_before:],
    )
    if stored := recogniser.recognise(table, likely):
        picks = _start_from(stored, table, picks, collector)
    if not table.is_export and guards.has_guards(table.spool):
        table.keeps_apostrophes = stored is None or stored.keeps_apostrophes or not source.delimiter
        if not table.keeps_apostrophes:
            table.spool = guards.remove_guards(table.spool, file)
    _assign_roles(table, heads, picks, header, collector)
    _assign_key(table, heads, picks, header, collector)
    _assign_label(table, picks, name)
    spell_columns(table, heads, picks.kinds, source.delimiter, collector)
    return table


def _parse_headings(header: Header, names: list[str]) -> list[Heading]:
    """What each heading declares. Raises `ambiguous_file` if two differ only in their kinds."""
    heads = [headings.parse(name, header.exported) for name in names]
    own = heads
    if header.exported:
        own = heads[len(headings.EXPORTED) :]
        heads = [Heading("name", "key"), Heading("label", textual=True), Heading("type", "type"), *own]
    attributes = [head.name for head in own if head.role is None]
    if len(set(attributes)) < len(attributes):
        raise ambiguous(f"two of {listed(names)} differ only in their kinds. Rename one.", header.line)
    return heads


def _require_one_role_each(picks: Picks, names: list[str]) -> None:
    if both := sorted(picks.with_roles & (picks.ignored or set())):
        raise bad_option(f"{shown(names[both[0]])} is in `ignore`, and also has a role. Leave it out of one.")
    if picks.key and picks.key[0] in (picks.links or ()):
        raise bad_option(f"{shown(names[picks.key[0]])} is both the key and in `links`. Leave it out of one.")


def _code_columns(heads: list[Heading], names: list[str], picks: Picks, likely: list[TableDefinition]) -> set[int]:
    """The places of the columns whose numbers are names. In a workbook they count as the sheet shows them."""
    codes = {place for place, head in enumerate(heads) if head.role or headings.names_a_code(head.name)}
    for definition in likely:
        stored = match_columns(names, definition)
        codes |= {place for place, column in stored.items() if column.role in ("key", "label", "link")}
    return codes | picks.with_roles


def _start_from(stored: TableDefinition, table: EntityTable, picks: Picks, collector: Collector) -> Picks:
    """Gives the table what the stored one has, wherever the options are silent, and returns the roles with its."""
    columns = match_columns([column.heading for column in table.columns], stored)
    if picks.key is None and stored.key and not any(column.role == "key" for column in columns.values()):
        cause = f"the table {shown(stored.type)} has the key {shown(stored.key)}, which the file lacks"
        raise ambiguous(f"{cause}. Pass key=COLUMN, or another type.")
    if stored.type != table.type and stored.shape == "rows":
        detail = f"The rows{table.where} were taken for those of the stored table {shown(stored.type)}."
        collector.warn(f"table_recognised {stored.type}", f"{detail} If they are another table's, pass type=NAME.")
    table.remembered = stored
    table.type = stored.type
    table.prefix = stored.prefix
    table.shares_type = stored.sheet is not None
    table.split = stored.split if table.split is None else table.split
    table.keeps_apostrophes = stored.keeps_apostrophes
    table.both_ways = table.both_ways or stored.both_ways
    table.missing = stored.missing if table.missing is None else table.missing
    for place, column in columns.items():
        table.columns[place] = replace(
            table.columns[place], name=column.name, heading=column.heading, remembered=column
        )
    return picks.or_stored(stored, columns)


def _assign_roles(table: EntityTable, heads: list[Heading], picks: Picks, header: Header, collector: Collector) -> None:
    """Gives each column its role, but for the key and the label."""
    links = picks.links or {}
    kgx_category = _kgx_category(table)
    for column, head in zip(table.columns, heads, strict=True):
        is_empty = not header.cells[column.place] and not table.spool.surveys[column.place].filled
        if column.place in (picks.ignored or ()):
            column.role = "ignored"
        elif column.place in links or head.role == "link":
            column.role = "link"
            column.prefix = links.get(column.place)
        elif head.role == "type" or column is kgx_category:
            column.role = "ignored" if collector.options.type or table.having("type") else "type"
        elif head.role == "ignored" or is_empty:
            column.role = "ignored"


def _kgx_category(table: EntityTable) -> Column | None:
    """The column that gives the nodes of a KGX file their types."""
    by_heading = {column.heading: column for column in table.columns}
    if "id" not in by_heading or "category" not in by_heading:
        return None
    categories = table.spool.surveys[by_heading["category"].place].levels
    return by_heading["category"] if categories and all("biolink:" in one for one in categories) else None


def _assign_key(table: EntityTable, heads: list[Heading], picks: Picks, header: Header, collector: Collector) -> None:
    if picks.key is None:
        table.key = keys.default_key(table, heads, header, collector)
    else:
        table.key = picks.key[0] if picks.key else None
    if table.key is None:
        return
    table.columns[table.key].role = "key"
    space = heads[table.key].space  # Neo4j's
    if space and not collector.options.type:
        table.type = space
    if space and not table.prefix:
        detail = f"The ids belong to the space {shown(space)}. If another has the same, pass prefix={space}:"
        collector.warn("id_space", detail)


def _assign_label(table: EntityTable, picks: Picks, name: str) -> None:
    """Chooses the label. A label of one column is no attribute too, unless it was given a kind."""
    if picks.label is not None:
        table.label = picks.label
    elif table.is_export:
        table.label = [column.place for column in table.columns[1:2] if column.role != "ignored"]
    else:
        table.label = keys.default_label(table, name)
    if len(table.label) == 1:
        column = table.columns[table.label[0]]
        was_attribute = column.remembered and column.remembered.role == "attribute"
        was_label = table.remembered and table.remembered.label == [column.heading]
        if column.role == "attribute" and column.place not in picks.kinds and not (was_attribute and was_label):
            column.role = "label"
