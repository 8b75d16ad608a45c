"""A SQLite file, whole: a row is an entity, a foreign key a link, and any other column an attribute."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.collector import Collector
from relatrix.ingest.databases import declared
from relatrix.ingest.databases.queries import RowBatch, RowReader, Targets, as_texts
from relatrix.ingest.problems import bad_option, shown, unreadable
from relatrix.ingest.tables import headings, sqlite_file
from relatrix.ingest.tables.attributes import spell_attribute
from relatrix.ingest.tables.body import cleaned
from relatrix.ingest.tables.entities import Column, EntityTable, JoinTable, prefixed
from relatrix.ingest.tables.keys import default_label
from relatrix.ingest.tables.options import Choices
from relatrix.ingest.tables.options import items as listed_items
from relatrix.ingest.tables.remembered import Recogniser, match_columns
from relatrix.ingest.tables.spool import Spool
from relatrix.ingest.tables.sqlite_file import ForeignKey, TableSchema, source_name
from relatrix.ingest.tables.survey import Cells
from relatrix.ingest.tables.values import Speller
from relatrix.schemas.names import clean_name

_OPTIONS_FOR_SHEETS = ("key", "label", "type", "links", "ignore", "sheet")


@dataclass
class _PlannedColumn:
    """A column of the entity table, with where its cells come from. With neither source, it is the key."""

    column: Column
    identifier: str | None = None  # an attribute's
    foreign_key: int | None = None  # a link's, as a place among the table's foreign keys


def read_database(
    file: BinaryIO, scratch: BinaryIO, collector: Collector, recogniser: Recogniser | None = None
) -> tuple[list[EntityTable], list[JoinTable]]:
    """The file's tables, with their rows spooled in `scratch` and not yet checked, and its join tables."""
    for option in _OPTIONS_FOR_SHEETS:
        if getattr(collector.options, option):
            raise bad_option(f"A database is imported whole, by its own keys and names. Leave out `{option}`.")
    choices = Choices(collector.options)
    tables = []
    join_tables = []
    with sqlite_file.open_untrusted(file) as connection:
        schemas = sqlite_file.read_schemas(connection, collector)
        if not schemas:
            raise unreadable("the database has no tables.")
        reader = _TableReader(RowReader(connection, schemas), collector, recogniser or Recogniser())
        referred_to = {key.parent for schema in schemas.values() for key in schema.foreign_keys}
        for schema in schemas.values():
            if _is_link_table(schema) and schema.name not in referred_to:
                pairs = list(reader.read_link_table(schema))
                join_tables.append(JoinTable(_graph_name(schema.name), collector.options.prefix or "", pairs))
            else:
                tables.append(reader.read_entity_table(schema, choices, scratch))
    choices.require_all_found()
    return tables, join_tables


def _is_link_table(schema: TableSchema) -> bool:
    """Whether the table is two foreign keys and nothing else."""
    if len(schema.foreign_keys) != 2:
        return False
    first, second = (_headings(key.columns) for key in schema.foreign_keys)
    return first != second and {*first, *second} == set(_headings(list(schema.types)))


def _headings(identifiers: list[str]) -> list[str]:
    return [source_name(identifier) for identifier in identifiers]


def _graph_name(table: str, columns: list[str] | None = None) -> str:
    """`Table`, `Table.Column` or `Table.a+b`, given their identifiers."""
    name = source_name(table)
    if columns:
        name += "." + "+".join(_headings(columns))
    try:
        return clean_name(name)
    except ValueError as error:
        raise unreadable(f"the database's name {shown(name)} cannot be used: {error}. Rename it.") from None


def _plan_columns(schema: TableSchema, key: list[str]) -> list[_PlannedColumn]:
    """The source's columns in their order. A foreign key stands where its first column does.

    A key is a column in its place if it is one plain column of the source. Any other comes last.
    """
    linking = {heading for foreign_key in schema.foreign_keys for heading in _headings(foreign_key.columns)}
    waiting = dict(enumerate(schema.foreign_keys))
    plan: list[_PlannedColumn] = []
    for identifier in schema.types:
        heading = source_name(identifier)
        if heading in linking:
            for place, foreign_key in list(waiting.items()):
                parts = _headings(foreign_key.columns)
                if heading in parts:
                    link = Column(_graph_name(schema.name, foreign_key.columns), len(plan), "link")
                    link.heading = "+".join(parts)
                    link.parts = parts if len(parts) > 1 else None
                    plan.append(_PlannedColumn(link, foreign_key=place))
                    del waiting[place]
        elif [identifier] == schema.key:
            plan.append(_PlannedColumn(Column(heading, len(plan), "key", heading=heading)))
        else:
            plan.append(_PlannedColumn(Column(heading, len(plan), heading=heading), identifier))
    if key and not any(planned.column.role == "key" for planned in plan):
        name = "+".join(_headings(key))
        plan.append(_PlannedColumn(Column(name, len(plan), "key", heading=f"({name})", parts=[])))
    return plan


class _TableReader:
    def __init__(self, rows: RowReader, collector: Collector, recogniser: Recogniser) -> None:
        self._rows = rows
        self._recogniser = recogniser
        self._collector = collector
        self._prefix = collector.options.prefix or ""
        self._missing = listed_items(collector.options.missing)

    def read_entity_table(self, schema: TableSchema, choices: Choices, scratch: BinaryIO) -> EntityTable:
        """A link column holds the full names of the rows that it refers to."""
        plan = _plan_columns(schema, self._rows.keys[schema.name])
        attributes = [planned.identifier for planned in plan if planned.identifier is not None]
        spool = Spool(scratch, len(plan))
        for batch in self._rows.read(schema, attributes):
            spool.add([self._cells(schema, planned, batch) for planned in plan])

        type_name = _graph_name(schema.name)
        columns = [planned.column for planned in plan]
        key = next((column.place for column in columns if column.role == "key"), None)
        # Rows with no key get their type's name before their number from the table itself.
        prefix = self._prefix if key is None else f"{self._prefix}{type_name}/"
        table = EntityTable(type_name, columns, spool, prefix, key=key, where=f" in the table {shown(type_name)}")
        table.is_from_database = True
        table.label = default_label(table, type_name)
        self._describe_links(schema, plan)
        self._start_from_stored(table)
        self._spell_attributes(schema, plan, spool, choices)
        return table

    def _describe_links(self, schema: TableSchema, plan: list[_PlannedColumn]) -> None:
        """Notes how an export gets each foreign key's own values back from the row that it refers to."""
        for planned in plan:
            if planned.foreign_key is not None:
                key = schema.foreign_keys[planned.foreign_key]
                planned.column.prefix = f"{self._prefix}{_graph_name(key.parent)}/"
                if key.references != self._rows.keys[key.parent]:
                    planned.column.refers_to = [_graph_name(key.parent, [column]) for column in key.references]

    def _start_from_stored(self, table: EntityTable) -> None:
        """The source says the roles, so only the label and the spellings come from a stored table."""
        arriving = table.definition()
        namesakes = [stored for stored in self._recogniser.definitions if stored.is_same_table(arriving)]
        table.remembered = self._recogniser.recognise(table, namesakes)
        if table.remembered is None:
            return
        stored = match_columns([column.heading for column in table.columns], table.remembered)
        for place, column in stored.items():
            table.columns[place].remembered = column
        place_of = {column.heading: place for place, column in stored.items()}
        if table.remembered.label and set(table.remembered.label) <= place_of.keys():
            table.label = [place_of[heading] for heading in table.remembered.label]

    def read_link_table(self, schema: TableSchema) -> Iterator[tuple[pa.Array, pa.Array]]:
        """Each row's link, from the target of its first foreign key to that of its second."""
        first, second = schema.foreign_keys
        for batch in self._rows.read(schema, []):
            subjects = self._target_names(schema, first, batch.targets[0])
            objects = self._target_names(schema, second, batch.targets[1])
            is_whole = pc.and_(subjects.is_valid(), objects.is_valid())
            detail = f"Rows of {shown(_graph_name(schema.name))} with an empty end gave no fact."
            self._collector.skip(f"missing_skipped {schema.name}", detail, is_whole.false_count)
            if is_whole.true_count:
                yield subjects.filter(is_whole), objects.filter(is_whole)

    def _cells(self, schema: TableSchema, planned: _PlannedColumn, batch: RowBatch) -> Cells:
        if planned.foreign_key is not None:
            foreign_key = schema.foreign_keys[planned.foreign_key]
            return Cells(batch.numbers, self._target_names(schema, foreign_key, batch.targets[planned.foreign_key]))
        if planned.identifier is None:
            return Cells(batch.numbers, batch.keys)
        values = batch.values[planned.identifier]
        if b"" in values:
            name = _graph_name(schema.name, [planned.identifier])
            self._collector.warn(f"binary_values {name}", f"The long binary values of {shown(name)} were left out.")
        texts, is_number = as_texts(values)
        blanks = [*self._missing, *declared.blank_texts(schema.types[planned.identifier])]
        return Cells(batch.numbers, cleaned(texts, blanks), is_number)

    def _target_names(self, schema: TableSchema, key: ForeignKey, targets: Targets) -> pa.Array:
        """The full names of the rows referred to. A value that refers to no row still links, to a name of its own."""
        parent_prefix = f"{self._prefix}{_graph_name(key.parent)}/"
        names = prefixed(parent_prefix, targets.keys)
        is_dangling = pc.and_(targets.written.is_valid(), targets.keys.is_null())
        if not is_dangling.true_count:
            return names
        if key.references != self._rows.keys[key.parent]:  # `Table/value` could be another row's name
            parent_prefix = f"{self._prefix}{_graph_name(key.parent, key.references)}/"
        names = pc.coalesce(names, prefixed(parent_prefix, targets.written))
        relation = _graph_name(schema.name, key.columns)
        example = names.filter(is_dangling)[0].as_py()
        detail = f"{shown(relation)} links to {shown(example)}, which is no row of the database and so has no values."
        self._collector.count(f"dangling_key {relation}", detail, is_dangling.true_count)
        return names

    def _spell_attributes(
        self, schema: TableSchema, plan: list[_PlannedColumn], spool: Spool, choices: Choices
    ) -> None:
        """Gives each attribute its name in the graph, its kind and its spelling."""
        attributes = {planned.identifier: planned.column for planned in plan if planned.identifier is not None}
        for identifier, column in attributes.items():
            column.name = _graph_name(schema.name, [identifier])
        chosen = choices.kinds([column.name for column in attributes.values()])
        # SQLite's `.import` makes every column TEXT. In any other table, whoever chose TEXT meant it.
        types_are_meant = not all(map(declared.is_textual, schema.types.values()))

        kinds_and_surveys = []
        for place, (identifier, column) in enumerate(attributes.items()):
            survey = spool.surveys[column.place]
            kind = chosen.get(place) or self._collector.stored_kinds.get(column.name)
            if kind is None:
                kind = declared.choose_kind(source_name(identifier), schema.types[identifier], survey, types_are_meant)
            kinds_and_surveys.append((kind, survey))

        speller = Speller(kinds_and_surveys, None, self._collector)
        for place, (identifier, column) in enumerate(attributes.items()):
            kind, survey = kinds_and_surveys[place]
            is_boolean = declared.holds_booleans(schema.types[identifier], survey)
            stated = headings.Heading(column.name, kind=chosen.get(place), textual=types_are_meant, boolean=is_boolean)
            column.spelling = spell_attribute(speller, column, kind, survey, stated)
