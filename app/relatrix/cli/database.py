"""Copying a live database into a SQLite file, so that the service takes it as one import and never connects to it."""

import datetime
import decimal
import enum
import json
import sqlite3
import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, column, create_engine, inspect, make_url, select, table, types
from sqlalchemy.engine.interfaces import ReflectedColumn
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SAWarning, SQLAlchemyError

from relatrix.client import RelatrixError
from relatrix.ingest.tables.sqlite_file import quoted

_ROWS_AT_ONCE = 5_000
_DRIVERS = {"postgres": "postgresql+psycopg", "mysql": "mysql+pymysql", "mariadb": "mariadb+pymysql"}
# One moment of the whole database, so that no key refers to a row that came later.
_SNAPSHOTS: dict[str, dict[str, Any]] = {
    "postgresql": {"isolation_level": "REPEATABLE READ", "postgresql_readonly": True},
    "mysql": {"isolation_level": "REPEATABLE READ"},
    "mariadb": {"isolation_level": "REPEATABLE READ"},
}


def copy_database(source: str | Path, schema: str | None, path: Path, on_rows: Callable[[int], object]) -> None:
    """The tables of one schema, with their keys. `on_rows` gets the bytes written so far."""
    url = URL.create("sqlite", database=str(source)) if isinstance(source, Path) else _url(source)
    try:
        engine = create_engine(url)
    except (NoSuchModuleError, ImportError) as error:
        raise RelatrixError("no_driver", f"There is no driver for {url.drivername}: {error}. Install one.") from error
    try:
        with engine.connect() as connection, closing(sqlite3.connect(path)) as copy, warnings.catch_warnings():
            warnings.simplefilter("ignore", SAWarning)  # of types that it does not know, which are copied as text
            if engine.name == "sqlite":  # the file as it is, with what its write-ahead log holds
                connection.connection.backup(copy)
                return
            copy.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
            connection.execution_options(**_SNAPSHOTS.get(engine.name, {}))
            if not (names := _table_names(connection, schema)):
                detail = f"{url} shows no tables. Check the database's name and your rights, or pass --schema."
                raise RelatrixError("database_unreadable", detail)
            for name in names:
                _copy_table(connection, schema, name, copy, lambda: on_rows(path.stat().st_size))
            copy.commit()
    except (SQLAlchemyError, sqlite3.Error) as error:
        cause = " ".join(str(getattr(error, "orig", None) or error).split())
        raise RelatrixError("database_unreadable", f"Cannot read {url}: {cause}. Nothing was imported.") from error
    finally:
        engine.dispose()


def _url(source: str) -> URL:
    """As a string, it hides its password."""
    try:
        url = make_url(source)
    except (ArgumentError, ValueError) as error:
        detail = "That is no database's URL. Write it like postgresql://USER:PASSWORD@HOST/DATABASE."
        raise RelatrixError("invalid_url", detail) from error
    if url.get_backend_name() == "sqlite" and not Path(url.database or "").is_file():  # connecting would create it
        raise RelatrixError("database_unreadable", f"There is no file {url.database or ''!r}.")
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


def _table_names(connection: Connection, schema: str | None) -> list[str]:
    names = set(inspect(connection).get_table_names(schema))
    if connection.dialect.name == "postgresql":  # a partition's rows come with its parent's
        query = "SELECT relname FROM pg_class WHERE relispartition AND relnamespace = quote_ident(%s)::regnamespace"
        where = schema or connection.dialect.default_schema_name
        names -= set(connection.exec_driver_sql(query, (where,)).scalars()) if names else set()
    return sorted(names)


def _copy_table(
    connection: Connection, schema: str | None, name: str, copy: sqlite3.Connection, on_rows: Callable[[], object]
) -> None:
    inspector = inspect(connection)
    columns, key = inspector.get_columns(name, schema), inspector.get_pk_constraint(name, schema)["constrained_columns"]
    if not columns:
        return
    parts = [f"{quoted(one['name'])} {_declared(one)}" for one in columns]
    body = ", ".join(parts)
    parts += [f"PRIMARY KEY ({_names(key)})"] if key else []
    for foreign in inspector.get_foreign_keys(name, schema):
        elsewhere = foreign["referred_schema"] not in (schema, schema or connection.dialect.default_schema_name)
        parent = f"{foreign['referred_schema']}." * elsewhere + foreign["referred_table"]
        here, there = _names(foreign["constrained_columns"]), _names(foreign["referred_columns"])
        parts.append(f"FOREIGN KEY ({here}) REFERENCES {quoted(parent)} ({there})")
    copy.execute(f"CREATE TABLE main.{quoted(name)} ({', '.join(parts)})")
    target = f"{'main' if key else 'temp'}.{quoted(name)}"
    if not key:
        copy.execute(f"CREATE TABLE {target} ({body})")

    query = select(table(name, *(column(one["name"]) for one in columns), schema=schema))
    for rows in connection.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).partitions():
        copy.executemany(
            f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", ([*map(_plain, row)] for row in rows)
        )
        on_rows()
    if not key:  # its rows are named by their numbers, which must not depend on how the server happens to keep them
        order = _names([one["name"] for one in columns])
        copy.execute(f"INSERT INTO main.{quoted(name)} SELECT * FROM {target} ORDER BY {order}")
        copy.execute(f"DROP TABLE {target}")


def _names(columns: list[str]) -> str:
    return ", ".join(map(quoted, columns))


def _declared(one: ReflectedColumn) -> str:
    """Types with which SQLite converts no value."""
    kind = getattr(one["type"], "data_type", one["type"])  # a domain's
    if isinstance(kind, types.Boolean):
        return "BOOLEAN"
    if isinstance(kind, types.Integer | types.Numeric | types.Float | types.Date | types.DateTime):
        return "BLOB"
    return "TEXT"


def _plain(value: object) -> object:
    match value:
        case None | str() | float() | bytes():
            return value
        case int():
            return value if -(2**63) <= value < 2**63 else str(value)
        case decimal.Decimal():
            return _plain(int(value)) if value.is_finite() and value == value.to_integral_value() else float(value)
        case datetime.datetime() if value.tzinfo:  # as the session's time zone must not change it
            return value.astimezone(datetime.UTC).isoformat()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case enum.Enum():
            return value.name
        case dict() | list():
            return json.dumps(value, ensure_ascii=False, default=str)
        case memoryview() | bytearray():
            return bytes(value)
        case _:
            return str(value)
