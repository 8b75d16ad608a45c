"""Copying a live database into a SQLite file, which is then read like any other.

So the import is all or nothing, and the service never connects to the database.
"""

import sqlite3
import warnings
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from sqlalchemy import URL, Connection, inspect, text, types
from sqlalchemy.engine.interfaces import ReflectedForeignKeyConstraint
from sqlalchemy.exc import SAWarning

from relatrix.ingest.databases import declared
from relatrix.ingest.databases.connecting import MYSQL_DIALECTS, connect, parse_url, shown_url
from relatrix.ingest.databases.live_types import TypeCopy, base_type, plan_type
from relatrix.ingest.tables.sqlite_file import quoted, tagged
from relatrix.schemas.common import Refusal

_ROWS_AT_ONCE = 5_000

# Each ordinary or partitioned table, with the outermost table in the schema that it is a partition of, if any.
_POSTGRESQL_TABLES = text("""
    SELECT own.relname, own.relkind = 'p', (
        SELECT ancestor.relname
        FROM pg_partition_ancestors(own.oid) WITH ORDINALITY AS up (relid, distance)
        JOIN pg_class ancestor ON ancestor.oid = up.relid
        WHERE ancestor.relnamespace = own.relnamespace AND ancestor.oid <> own.oid
        ORDER BY distance DESC LIMIT 1)
    FROM pg_class own JOIN pg_namespace space ON space.oid = own.relnamespace
    WHERE space.nspname = :schema AND own.relkind IN ('r', 'p')
""")
_POSTGRESQL_VIEWS = text("""
    SELECT relname FROM pg_class JOIN pg_namespace space ON space.oid = relnamespace
    WHERE nspname = :schema AND relkind IN ('v', 'm', 'f') AND NOT relispartition
""")
_MYSQL_SHAPES = text("""
    SELECT table_name, column_name FROM information_schema.columns
    WHERE table_schema = :schema AND data_type REGEXP 'point|linestring|polygon|geom'
""")


def copy_database(
    source: str | Path, path: Path, schema: str | None = None, on_progress: Callable[[int], object] = lambda _: None
) -> None:
    """Writes one schema's tables, with their keys and as of one moment, to a new SQLite file at `path`.

    `source` is a SQLAlchemy URL, or the path of a SQLite file. `on_progress` gets the bytes written so far.
    Raises a Refusal: `invalid_url`, `no_driver` or `database_unreadable`.
    """
    url = URL.create("sqlite", database=str(source)) if isinstance(source, Path) else parse_url(source)
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():  # connecting would create it
        raise Refusal(422, "database_unreadable", f"There is no file {url.database or ''!r}.")
    with connect(url, "database_unreadable", "Cannot read") as connection, closing(sqlite3.connect(path)) as copy:
        if connection.dialect.name == "sqlite":
            connection.connection.backup(copy)  # includes what the write-ahead log holds
            return
        _begin_snapshot(connection)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", SAWarning)  # of types that it does not know, which are copied as text
            catalog = _Catalog(connection, schema)
        if not catalog.tables:
            detail = f"{shown_url(url)} shows no tables. Check the database's name and your rights, or pass --schema."
            raise Refusal(422, "database_unreadable", detail)
        copy.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
        for table in catalog.tables.values():
            _copy_table(connection, catalog.plan_copy(table), copy, lambda: on_progress(path.stat().st_size))
        for number, view in enumerate(catalog.views):  # empty, so that the import can say what it leaves out
            copy.execute(f"CREATE VIEW {quoted(tagged(f'view {number}', view))} AS SELECT NULL")
        copy.commit()


def _begin_snapshot(connection: Connection) -> None:
    """One moment of the whole database, so that no key refers to a row that came later. Times are shown in UTC."""
    if connection.dialect.name == "postgresql":
        connection.execution_options(isolation_level="REPEATABLE READ", postgresql_readonly=True)
        connection.exec_driver_sql("SET LOCAL TIME ZONE 'UTC'")
    elif connection.dialect.name in MYSQL_DIALECTS:
        connection.execution_options(isolation_level="REPEATABLE READ")
        connection.exec_driver_sql("SET time_zone = '+00:00'")


@dataclass
class _SourceTable:
    name: str
    identifier: str  # in the copy
    from_sql: str  # names it in a query of the source
    types: dict[str, Any]  # by column, in order, as SQLAlchemy reflects them
    key: list[str]
    foreign_keys: list[ReflectedForeignKeyConstraint]

    def column_identifier(self, column: str) -> str:
        """In the copy."""
        return tagged(list(self.types).index(column), column)


class _CopiedColumn(NamedTuple):
    identifier: str  # in the copy
    select_sql: str
    type: TypeCopy


class _TableCopy(NamedTuple):
    table: _SourceTable
    columns: list[_CopiedColumn]
    constraints: list[str]  # as SQL for the copy


class _Catalog:
    """One schema's tables and views. A partition is no table of its own: its rows come with its parent's."""

    def __init__(self, connection: Connection, schema: str | None) -> None:
        self._dialect = connection.dialect.name
        self._quote = connection.dialect.identifier_preparer.quote
        self._schema = schema or connection.dialect.default_schema_name
        self._partition_roots: dict[str, str] = {}
        self._shapes: set[tuple[str, str]] = set()
        inspector = inspect(connection)
        in_schema = {"schema": self._schema}

        own_rows_only = set()
        if self._dialect == "postgresql":
            for name, is_partitioned, root in connection.execute(_POSTGRESQL_TABLES, in_schema):
                if root is not None:
                    self._partition_roots[name] = root
                elif not is_partitioned:  # a query would also give the rows of the tables that inherit from it
                    own_rows_only.add(name)
            self.views = sorted(connection.scalars(_POSTGRESQL_VIEWS, in_schema))
        else:
            self.views = sorted(inspector.get_view_names(schema))
        if self._dialect in MYSQL_DIALECTS:
            self._shapes = {(table, column) for table, column in connection.execute(_MYSQL_SHAPES, in_schema)}

        self.tables: dict[str, _SourceTable] = {}
        for number, name in enumerate(sorted(set(inspector.get_table_names(schema)) - set(self._partition_roots))):
            column_types = {one["name"]: base_type(one["type"]) for one in inspector.get_columns(name, schema)}
            if not column_types:
                continue
            from_sql = f"{self._quote(self._schema)}.{self._quote(name)}" if self._schema else self._quote(name)
            self.tables[name] = _SourceTable(
                name,
                identifier=tagged(number, name),
                from_sql=f"ONLY {from_sql}" if name in own_rows_only else from_sql,
                types=column_types,
                key=inspector.get_pk_constraint(name, schema)["constrained_columns"],
                foreign_keys=inspector.get_foreign_keys(name, schema),
            )
        self._is_default_schema = self._schema == connection.dialect.default_schema_name

    def plan_copy(self, table: _SourceTable) -> _TableCopy:
        """The table's columns, followed by those that spell its foreign keys as their parents do."""
        columns = []
        for name, sql_type in table.types.items():
            type_copy = plan_type(self._dialect, sql_type)
            if (table.name, name) in self._shapes:
                type_copy = TypeCopy(declared.TEXT, "ST_AsText({})")
            select_sql = type_copy.sql.format(f"child.{self._quote(name)}")
            columns.append(_CopiedColumn(table.column_identifier(name), select_sql, type_copy))
        constraints = []
        if table.key:
            constraints.append(f"PRIMARY KEY ({_list_sql([table.column_identifier(name) for name in table.key])})")

        seen = []
        for foreign_key in table.foreign_keys:
            own = foreign_key["constrained_columns"]
            references = foreign_key["referred_columns"]
            parent = self._find_parent(foreign_key)
            identifiers = [table.column_identifier(name) for name in own]
            if parent is None:  # the import warns of it, and keeps its columns as attributes
                elsewhere = f"{foreign_key['referred_schema'] or self._schema}.{foreign_key['referred_table']}"
                constraints.append(_foreign_key_sql(identifiers, tagged("absent", elsewhere), references))
                continue
            # MySQL reports a reference in the letter case in which it was written.
            by_lower_case = {name.lower(): name for name in parent.types}
            references = [name if name in parent.types else by_lower_case[name.lower()] for name in references]
            if (own, parent.name, references) in seen:  # PostgreSQL repeats it for each partition of the parent
                continue
            seen.append((own, parent.name, references))
            for place, name in enumerate(own):
                if _is_collated(parent.types[references[place]]):
                    identifiers[place] = tagged(len(columns), name)
                    select_sql = self._parents_spelling_sql(table, own, parent, references, place)
                    columns.append(_CopiedColumn(identifiers[place], select_sql, TypeCopy(declared.TEXT)))
            parent_columns = [parent.column_identifier(name) for name in references]
            constraints.append(_foreign_key_sql(identifiers, parent.identifier, parent_columns))
        return _TableCopy(table, columns, constraints)

    def _find_parent(self, foreign_key: ReflectedForeignKeyConstraint) -> _SourceTable | None:
        """None for a table in another schema."""
        stated_schema = foreign_key["referred_schema"]
        if stated_schema != self._schema and not (stated_schema is None and self._is_default_schema):
            return None
        name = foreign_key["referred_table"]
        return self.tables.get(self._partition_roots.get(name, name))

    def _parents_spelling_sql(
        self, table: _SourceTable, own: list[str], parent: _SourceTable, references: list[str], place: int
    ) -> str:
        """Selects one part of a foreign key as the parent's row has it. Only the source knows that `us` is `US`."""
        matches = []
        for name, reference in zip(own, references, strict=True):
            value = f"child.{self._quote(name)}"
            if self._dialect == "postgresql":
                value = self._compared_as(value, table.types[name], parent.types[reference])
            matches.append(f"parent.{self._quote(reference)} = {value}")
        wanted = f"min(parent.{self._quote(references[place])})"
        lookup = f"SELECT {wanted} FROM {parent.from_sql} parent WHERE {' AND '.join(matches)}"
        return f"coalesce(({lookup}), child.{self._quote(own[place])})"

    def _compared_as(self, value: str, own_type: Any, parent_type: Any) -> str:
        """PostgreSQL checks a foreign key by the parent's type and collation, which a plain = need not choose."""
        if isinstance(parent_type, types.CHAR):
            value += "::bpchar"
        if getattr(own_type, "collation", None):
            collation = getattr(parent_type, "collation", None) or "default"
            space = getattr(parent_type, "collation_schema", None)
            value += " COLLATE " + ".".join(self._quote(part) for part in (space, collation) if part)
        return value


def _is_collated(sql_type: Any) -> bool:
    """Whether two spellings of this type may be equal."""
    return isinstance(sql_type, types.String) and not isinstance(sql_type, types.Enum)


def _list_sql(identifiers: Sequence[str]) -> str:
    return ", ".join(map(quoted, identifiers))


def _foreign_key_sql(columns: list[str], parent: str, references: list[str]) -> str:
    return f"FOREIGN KEY ({_list_sql(columns)}) REFERENCES {quoted(parent)} ({_list_sql(references)})"


def _copy_table(source: Connection, plan: _TableCopy, copy: sqlite3.Connection, on_rows: Callable[[], object]) -> None:
    name = quoted(plan.table.identifier)
    definitions = [f"{quoted(column.identifier)} {column.type.declared}" for column in plan.columns]
    copy.execute(f"CREATE TABLE main.{name} ({', '.join([*definitions, *plan.constraints])})")
    if plan.table.key:
        _copy_rows(source, plan, copy, f"main.{name}", on_rows)
        return
    # Rows with no key are numbered as they come, which must not depend on how the server happens to keep them.
    copy.execute(f"CREATE TABLE temp.unsorted ({', '.join(definitions)})")
    _copy_rows(source, plan, copy, "temp.unsorted", on_rows)
    order = _list_sql([column.identifier for column in plan.columns])
    copy.execute(f"INSERT INTO main.{name} SELECT * FROM temp.unsorted ORDER BY {order}")
    copy.execute("DROP TABLE temp.unsorted")


def _copy_rows(
    source: Connection, plan: _TableCopy, copy: sqlite3.Connection, target: str, on_rows: Callable[[], object]
) -> None:
    query = f"SELECT {', '.join(column.select_sql for column in plan.columns)} FROM {plan.table.from_sql} child"
    insert = f"INSERT INTO {target} VALUES ({', '.join('?' * len(plan.columns))})"
    result = source.exec_driver_sql(query, execution_options={"stream_results": True})
    for rows in result.partitions(_ROWS_AT_ONCE):
        columns = zip(*rows, strict=True)
        converted = [_convert(values, column.type) for values, column in zip(columns, plan.columns, strict=True)]
        copy.executemany(insert, zip(*converted, strict=True))
        on_rows()


def _convert(values: Sequence[Any], type_copy: TypeCopy) -> Sequence[Any]:
    convert = type_copy.convert
    if convert is None:
        return values
    return [None if value is None else convert(value) for value in values]
