"""Writing an exported table to a SQL database, whole or not at all."""

import datetime
import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from sqlalchemy import Connection, inspect

from relatrix.ingest.databases.connecting import MYSQL_DIALECTS, connect, parse_url, shown_url
from relatrix.ingest.problems import shown
from relatrix.ingest.tables.sqlite_file import quoted
from relatrix.schemas.common import Refusal

ColumnType = Literal["text", "integer", "real", "boolean", "date", "timestamp", "instant"]

_SQL_TYPES: dict[ColumnType, dict[str, str]] = {
    "text": {"sqlite": "TEXT", "postgresql": "text", "mysql": "MEDIUMTEXT"},
    "integer": {"sqlite": "INTEGER", "postgresql": "bigint", "mysql": "BIGINT"},
    "real": {"sqlite": "REAL", "postgresql": "double precision", "mysql": "DOUBLE"},
    "boolean": {"sqlite": "BOOLEAN", "postgresql": "boolean", "mysql": "BOOLEAN"},
    "date": {"sqlite": "DATE", "postgresql": "date", "mysql": "DATE"},
    "timestamp": {"sqlite": "TIMESTAMP", "postgresql": "timestamp", "mysql": "DATETIME(6)"},
    "instant": {"sqlite": "TIMESTAMP", "postgresql": "timestamptz", "mysql": "DATETIME(6)"},
}
_DAY = r"[1-9]\d{3}-\d\d-\d\d"
_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"
# The narrowest first: the spelling that every value of a column must have, and the Arrow type that checks the calendar.
_DATE_TYPES: dict[ColumnType, tuple[str, pa.DataType]] = {
    "date": (f"^{_DAY}$", pa.date32()),
    "timestamp": (f"^{_DAY}({_TIME})?$", pa.timestamp("us")),
    "instant": (rf"^{_DAY}{_TIME}(Z|[+-]\d\d(:?\d\d)?)$", pa.timestamp("us", "UTC")),
}
# An export's heading says its kind where an import would infer another. A SQL column has a type for that.
_KIND_IN_HEADING = re.compile(r"(?<=.):(number|date|category|text|boolean|link)$")
_LONGEST_NAME_BYTES = 63  # PostgreSQL would cut a longer name without a word, and MySQL refuses one over 64
_CELLS_AT_ONCE = 200_000


class SqlColumn(NamedTuple):
    """A column of the table that is to be created."""

    heading: str  # in the export
    name: str  # in the database
    type: ColumnType


class WrittenTable(NamedTuple):
    """What `write_sql_table` did."""

    rows: int
    renamed: dict[str, str]  # the columns whose names the database could not take, with those that they got
    replaced: bool  # whether an earlier export was there


def write_sql_table(parquet: Path, url_text: str, table: str, schema: str | None = None) -> WrittenTable:
    """Creates the table from an export in Parquet. A table of that name is replaced only if this function made it.

    Raises a Refusal: `invalid_url`, `no_driver`, `invalid_option`, `table_exists` or `database_unwritable`.
    """
    url = parse_url(url_text)
    if url.get_backend_name() not in ("sqlite", "postgresql", *MYSQL_DIALECTS):
        raise Refusal(422, "no_driver", "A table can be exported to SQLite, PostgreSQL, MariaDB or MySQL.")
    if url.get_backend_name() == "sqlite" and (schema or url.database in (None, "", ":memory:")):
        raise Refusal(422, "invalid_url", "For SQLite, give a file and no schema, as in sqlite:///shop.db.")
    if not table.strip() or "\0" in table or len(table.encode()) > _LONGEST_NAME_BYTES:
        raise Refusal(422, "invalid_option", f"A table's name must have 1 to {_LONGEST_NAME_BYTES} bytes.")

    with pq.ParquetFile(parquet) as file, connect(url, "database_unwritable", "Nothing was written to") as connection:
        columns = _plan_columns(file, _longest_name(connection))
        writer = _TableWriter(connection, schema, table, columns)
        writer.begin()
        exists = inspect(connection).has_table(table, schema)
        if exists and not writer.made_it():
            detail = f"{shown_url(url)} has a table {shown(table)} that `relatrix export` did not make."
            raise Refusal(409, "table_exists", f"{detail} It was left as it is. Choose another name.")
        writer.write(_read_rows(file, columns, writer.dialect), replace=exists)
        rows = file.metadata.num_rows
    bare = {column.heading: _KIND_IN_HEADING.sub("", column.heading) for column in columns}
    renamed = {bare[column.heading]: column.name for column in columns if column.name != bare[column.heading]}
    return WrittenTable(rows, renamed, exists)


def _longest_name(connection: Connection) -> int | None:
    return None if connection.dialect.name == "sqlite" else _LONGEST_NAME_BYTES


def _plan_columns(file: pq.ParquetFile, longest_name: int | None) -> list[SqlColumn]:
    """A name and a type for each column. Names are cut to fit, and numbered where only their case sets them apart."""
    columns = []
    taken: set[str] = set()
    for place, field in enumerate(file.schema_arrow):
        bare = _KIND_IN_HEADING.sub("", field.name)
        name = _shorten(bare, longest_name)
        copies = 1
        while name.casefold() in taken:
            copies += 1
            suffix = f"_{copies}"
            name = _shorten(bare, longest_name and longest_name - len(suffix)) + suffix
        taken.add(name.casefold())
        columns.append(SqlColumn(field.name, name, _choose_type(file, place)))
    return columns


def _shorten(name: str, most_bytes: int | None) -> str:
    return name.encode()[:most_bytes].decode(errors="ignore").rstrip()


def _choose_type(file: pq.ParquetFile, place: int) -> ColumnType:
    """Dates come as ISO text, so a column is of dates if all of its values are and its heading says nothing else."""
    field = file.schema_arrow.field(place)
    if pa.types.is_boolean(field.type):
        return "boolean"
    if pa.types.is_integer(field.type):
        return "integer"
    if pa.types.is_floating(field.type):
        return "real"
    if field.name in ("name", "label", "type") or field.name.endswith((":category", ":text", ":link")):
        return "text"
    values = file.read([field.name]).column(0).cast(pa.string())
    for column_type, (spelling, arrow_type) in _DATE_TYPES.items():
        if pc.all(pc.match_substring_regex(values, spelling)).as_py():
            with suppress(pa.ArrowInvalid):  # such as the 30th of February
                values.cast(arrow_type)
                return column_type
    return "text"


def _read_rows(file: pq.ParquetFile, columns: list[SqlColumn], dialect: str) -> Iterator[list[tuple[Any, ...]]]:
    """Batches of rows, with values as the database's driver takes them."""
    for batch in file.iter_batches(max(1, _CELLS_AT_ONCE // len(columns))):
        cells = []
        for column, values in zip(columns, batch.columns, strict=True):
            if column.type in _DATE_TYPES:
                values = values.cast(pa.string())  # which all three databases read
            if column.type == "instant" and dialect == "mysql":
                cells.append([_as_utc(text) for text in values.to_pylist()])
            else:
                cells.append(values.to_pylist())
        yield list(zip(*cells, strict=True))


def _as_utc(text: str | None) -> datetime.datetime | None:
    """MySQL's only type with a zone ends in 2038, so an instant goes into a DATETIME, in UTC."""
    return datetime.datetime.fromisoformat(text).astimezone(datetime.UTC).replace(tzinfo=None) if text else None


class _TableWriter:
    """The SQL that makes, fills and replaces one table."""

    def __init__(self, connection: Connection, schema: str | None, table: str, columns: list[SqlColumn]) -> None:
        self.dialect = "mysql" if connection.dialect.name in MYSQL_DIALECTS else connection.dialect.name
        self._connection = connection
        self._schema = schema
        self._table = table
        self._columns = columns
        # The table's comment. It is tied to the name, so that a copy that someone has made or renamed is theirs.
        digest = uuid.uuid5(uuid.NAMESPACE_URL, table).hex
        self._mark = f"Written by relatrix export, which may replace it ({digest})"

    def begin(self) -> None:
        if self.dialect == "sqlite":  # its driver would begin only at the first INSERT
            self._execute("BEGIN IMMEDIATE")
        elif self.dialect == "mysql":  # or a value that does not fit would be cut
            self._execute("SET sql_mode = 'STRICT_ALL_TABLES'")

    def made_it(self) -> bool:
        """Whether the existing table carries the mark."""
        if self.dialect != "sqlite":
            return inspect(self._connection).get_table_comment(self._table, self._schema)["text"] == self._mark
        query = "SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ?"
        return self._mark in (self._connection.exec_driver_sql(query, (self._table,)).scalar() or "")

    def write(self, batches: Iterator[list[tuple[Any, ...]]], replace: bool) -> None:
        if self.dialect == "mysql":
            self._write_by_renaming(batches, replace)
            return
        if replace:
            self._execute(f"DROP TABLE {self._qualified(self._table)}")
        self._create_and_fill(self._table, batches)
        self._connection.commit()

    def _write_by_renaming(self, batches: Iterator[list[tuple[Any, ...]]], replace: bool) -> None:
        """MySQL cannot roll CREATE TABLE back. So the rows go to a table of another name, which is renamed at once."""
        staged = f"relatrix_{uuid.uuid4().hex}"
        previous = f"{staged}_previous"
        renames = [f"{self._qualified(staged)} TO {self._qualified(self._table)}"]
        if replace:
            renames.insert(0, f"{self._qualified(self._table)} TO {self._qualified(previous)}")
        try:
            self._create_and_fill(staged, batches)
            self._connection.commit()
            self._execute(f"RENAME TABLE {', '.join(renames)}")
        finally:
            self._connection.rollback()
            self._execute(f"DROP TABLE IF EXISTS {self._qualified(staged)}, {self._qualified(previous)}")

    def _create_and_fill(self, table: str, batches: Iterator[list[tuple[Any, ...]]]) -> None:
        name = self._qualified(table)
        body = ", ".join(f"{self._quote(one.name)} {_SQL_TYPES[one.type][self.dialect]}" for one in self._columns)
        if self.dialect == "sqlite":  # it has no comments on tables, but keeps the statement's text
            self._execute(f"CREATE TABLE {name} (/* {self._mark} */ {body})")
        elif self.dialect == "mysql":
            self._execute(f"CREATE TABLE {name} ({body}) CHARACTER SET utf8mb4 COMMENT '{self._mark}'")
        else:
            self._execute(f"CREATE TABLE {name} ({body})")
            self._execute(f"COMMENT ON TABLE {name} IS '{self._mark}'")
        for rows in batches:
            self._insert(name, rows)

    def _insert(self, name: str, rows: Sequence[tuple[Any, ...]]) -> None:
        if self._connection.dialect.driver == "psycopg":  # COPY is several times as fast as INSERT
            cursor: Any = self._connection.connection.cursor()
            with cursor, cursor.copy(f"COPY {name} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        elif self.dialect == "sqlite":
            self._connection.exec_driver_sql(f"INSERT INTO {name} VALUES ({self._placeholders('?')})", list(rows))
        else:
            statement = f"INSERT INTO {name.replace('%', '%%')} VALUES ({self._placeholders('%s')})"
            self._connection.exec_driver_sql(statement, list(rows))

    def _placeholders(self, one: str) -> str:
        return ", ".join([one] * len(self._columns))

    def _execute(self, statement: str) -> None:
        """With no parameters, so that the driver leaves a % in a name alone."""
        self._connection.exec_driver_sql(statement, execution_options={"no_parameters": True})

    def _qualified(self, table: str) -> str:
        return f"{self._quote(self._schema)}.{self._quote(table)}" if self._schema else self._quote(table)

    def _quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`" if self.dialect == "mysql" else quoted(name)
