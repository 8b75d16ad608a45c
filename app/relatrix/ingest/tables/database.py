"""A SQLite file, whole: a row is an entity, a foreign key a relation, and any other column an attribute."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import bad_option, shown, unreadable
from relatrix.ingest.tables import headings, sqlite_file
from relatrix.ingest.tables.body import cleaned
from relatrix.ingest.tables.entities import Column, EntityTable, check_rows, prefixed
from relatrix.ingest.tables.options import Choices
from relatrix.ingest.tables.options import items as listed_items
from relatrix.ingest.tables.roles import default_label
from relatrix.ingest.tables.spool import Spool
from relatrix.ingest.tables.sqlite_file import ForeignKey, Schema, quoted
from relatrix.ingest.tables.survey import Cells, Survey
from relatrix.ingest.tables.values import Speller, infer_kind, text_kind
from relatrix.schemas.entities import AttributeKind
from relatrix.schemas.names import clean_name

_CELLS_AT_ONCE = 200_000
_TEXTUAL = re.compile("CHAR|CLOB|TEXT|UUID|JSON|ENUM")


def read_database(file: BinaryIO, scratch: BinaryIO, collector: Collector) -> list[EntityTable]:
    """Its facts go to the collector at once."""
    refused = ("key", "label", "type", "links", "ignore", "sheet")
    if given := [name for name in refused if getattr(collector.options, name)]:
        raise bad_option(f"A database is imported whole, by its own keys and names. Leave out `{given[0]}`.")
    choices = Choices(collector.options)
    with sqlite_file.opened(file) as connection:
        schemas = sqlite_file.schemas(connection, collector)
        if not schemas:
            raise unreadable("the database has no tables.")
        reader = _Reader(connection, schemas, collector)
        referred_to = {key.parent for schema in schemas.values() for key in schema.foreign_keys}
        tables = []
        for schema in schemas.values():
            if _only_links(schema) and schema.name not in referred_to:
                reader.read_links(schema, _name(schema.name), *schema.foreign_keys)
                continue
            tables.append(reader.read_rows(schema, choices, scratch))
            for key in schema.foreign_keys:
                reader.read_links(schema, _name(schema.name, "+".join(key.columns)), None, key)
    choices.require_all_found()
    return tables


def _only_links(schema: Schema) -> bool:
    keys = schema.foreign_keys
    return (
        len(keys) == 2
        and keys[0].columns != keys[1].columns
        and {*keys[0].columns, *keys[1].columns} == set(schema.types)
    )


def _name(*parts: str) -> str:
    try:
        return clean_name(".".join(parts))
    except ValueError as error:
        raise unreadable(f"the database's name {shown('.'.join(parts))} cannot be used: {error}. Rename it.") from None


class _Reader:
    def __init__(self, connection: sqlite3.Connection, schemas: dict[str, Schema], collector: Collector) -> None:
        self._connection, self._schemas, self._collector = connection, schemas, collector
        self._prefix = collector.options.prefix or ""

    def read_rows(self, schema: Schema, choices: Choices, scratch: BinaryIO) -> EntityTable:
        linking = {column for key in schema.foreign_keys for column in key.columns}
        own = [name for name in schema.types if name not in linking and [name] != schema.key]
        key = _key(schema, "t")
        # typeof() does not load a blob, and x'' stands for it.
        values = [f"CASE typeof(t.{quoted(name)}) WHEN 'blob' THEN x'' ELSE t.{quoted(name)} END" for name in own]
        spool, missing = Spool(scratch, 1 + len(own)), listed_items(self._collector.options.missing)
        for lines, columns in self._batches(f"SELECT {', '.join(key + values)} FROM {quoted(schema.name)} t"):
            cells = [Cells(lines, _joined(columns[: len(key)]))]
            for name, column in zip(own, columns[len(key) :], strict=True):
                if b"" in column:
                    detail = f"The binary values of {shown(_name(schema.name, name))} were left out."
                    self._collector.warn(f"binary_values {schema.name}.{name}", detail)
                texts, typed = _texts(column)
                cells.append(Cells(lines, cleaned(texts, missing), typed))
            spool.add(cells)

        type_name = _name(schema.name)
        columns_ = [Column("+".join(schema.key) or "rowid", 0, "key"), *(Column(n, at) for at, n in enumerate(own, 1))]
        where = f" in the table {shown(type_name)}"
        table = EntityTable(type_name, columns_, spool, f"{self._prefix}{type_name}/", key=0, where=where)
        table.label = default_label(table, type_name)
        self._spell(table, schema, choices)
        check_rows(table, self._collector)
        table.foreign_keys = [_name(schema.name, "+".join(key.columns)) for key in schema.foreign_keys]
        return table

    def _spell(self, table: EntityTable, schema: Schema, choices: Choices) -> None:
        columns, surveys = table.columns[1:], table.spool.surveys[1:]
        names = [_name(schema.name, column.name) for column in columns]
        chosen = choices.kinds(names)
        # `.import` makes every column TEXT. In any other table, whoever chose TEXT for digits meant a code.
        designed = not all(_TEXTUAL.search(declared) for declared in schema.types.values())
        kinds = [
            chosen.get(place)
            or self._collector.stored_kinds.get(names[place])
            or _kind(column.name, schema.types[column.name], survey, designed)
            for place, (column, survey) in enumerate(zip(columns, surveys, strict=True))
        ]
        speller = Speller(list(zip(kinds, surveys, strict=True)), None, self._collector)
        for place, column in enumerate(columns):
            boolean, column.name = "BOOL" in schema.types[column.name], names[place]
            stated = headings.Heading(column.name, kind=chosen.get(place), textual=designed, boolean=boolean)
            column.spelling = speller.spelling(kinds[place], surveys[place], stated)

    def read_links(self, schema: Schema, relation: str, start: ForeignKey | None, end: ForeignKey) -> None:
        """From each row, or from the row that `start` refers to, to the row that `end` refers to."""
        joins, filled, ends = "", [], []
        for alias, key in (("a", start), ("b", end)):
            if key is None:
                ends.append((schema, _key(schema, "t")))
                continue
            parent, pairs = self._schemas[key.parent], list(zip(key.references, key.columns, strict=True))
            alike = " AND ".join(f"{alias}.{quoted(there)} = t.{quoted(here)}" for there, here in pairs)
            joins += f" LEFT JOIN {quoted(parent.name)} {alias} ON {alike}"
            filled += [f"t.{quoted(column)} <> ''" for column in key.columns]
            ends.append((parent, _key(parent, alias)))
        (first, subject), (second, object_) = ends
        query = (
            f"SELECT {', '.join(subject + object_)} FROM {quoted(schema.name)} t{joins} WHERE {' AND '.join(filled)}"
        )
        (most,) = self._connection.execute(f"SELECT count(*) FROM {quoted(schema.name)}").fetchone()
        for lines, columns in self._batches(query):
            if lines[-1] > most:
                cause = f"a value of {shown(relation)} refers to several rows"
                raise unreadable(f"{cause}. Make the columns that it refers to unique, or drop the foreign key.")
            subjects = prefixed(f"{self._prefix}{_name(first.name)}/", _joined(columns[: len(subject)]))
            objects = prefixed(f"{self._prefix}{_name(second.name)}/", _joined(columns[len(subject) :]))
            whole = pc.and_(subjects.is_valid(), objects.is_valid())
            for lone in pc.coalesce(subjects, objects).filter(pc.invert(whole)).to_pylist():
                detail = f"A value of {shown(relation)}, at {shown(lone or '')}, refers to no row, and was left out."
                self._collector.skip(f"dangling_key {relation}", detail)
            if whole.true_count:
                names = [subjects.filter(whole), pa.repeat(relation, whole.true_count), objects.filter(whole)]
                self._collector.add_columns(lines[: whole.true_count], names, True)

    def _batches(self, query: str) -> Iterator[tuple[Any, list[Sequence[Any]]]]:
        """Columns, with their rows' numbers."""
        cursor, done = self._connection.execute(query), 0
        while rows := cursor.fetchmany(_CELLS_AT_ONCE // len(cursor.description)):
            yield np.arange(done + 1, done + 1 + len(rows)), list(zip(*rows, strict=True))
            done += len(rows)


def _key(schema: Schema, alias: str) -> list[str]:
    """SQL for each part of a row's key."""
    taken = {name.lower() for name in schema.types}
    parts = schema.key or [name for name in ("rowid", "_rowid_", "oid") if name not in taken][:1]
    if not parts:
        raise unreadable(f"the table {shown(schema.name)} has no key, and its columns hide its rowid. Give it a key.")
    columns = [f"{alias}.{quoted(part)}" for part in parts]
    return [f"CASE typeof({one}) WHEN 'blob' THEN lower(hex({one})) ELSE {one} END" for one in columns]


def _joined(parts: list[Sequence[Any]]) -> pa.Array:
    """The parts of a composite key, with slashes between them and so none within."""
    texts = [cleaned(_texts(part)[0]) for part in parts]
    if len(texts) == 1:
        return texts[0]
    escaped = [pc.replace_substring(pc.replace_substring(part, "%", "%25"), "/", "%2F") for part in texts]
    absent = pc.coalesce(*texts).is_null()
    return pc.if_else(absent, None, pc.binary_join_element_wise(*escaped, "/", null_handling="replace"))


def _texts(values: Sequence[Any]) -> tuple[pa.Array, pa.Array | None]:
    """With which of them are numbers. A column of SQLite may hold values of every type."""
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return pa.array(values, pa.string()), None
    if types == {int}:
        texts = pa.array(values, pa.int64()).cast(pa.string())
        return texts, texts.is_valid()
    spelled = [None if value is None or isinstance(value, bytes) else str(value) for value in values]
    return pa.array(spelled, pa.string()), pa.array([isinstance(value, int | float) for value in values])


def _kind(name: str, declared: str, survey: Survey, designed: bool) -> AttributeKind:
    kind = infer_kind(name, survey)
    if not _TEXTUAL.search(declared) or kind not in ("number", "date"):
        return "category" if "BOOL" in declared and kind == "number" else kind
    tally = survey.numbers if kind == "number" else survey.dates
    if tally.unreadable or (designed and kind == "number") or headings.names_a_code(name):
        return text_kind(survey)
    return kind
