"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from anyio import to_thread
from sqlalchemy import URL, Connection, Double, Engine, Row, Select, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError
from sqlalchemy.exc import TimeoutError as WaitedTooLong
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from relatrix.schemas.common import shutting_down
from relatrix.settings import StartupError
from relatrix.store import stalls
from relatrix.store.shared_reads import SharedReads

Record = Row[*tuple[Any, ...]]

_WRITE_WAIT_SECONDS = 120
_JOURNAL_WAIT_SECONDS = 0.5  # for readers to finish; writers wait meanwhile
_SQLITE_PRAGMAS = (
    f"busy_timeout = {_WRITE_WAIT_SECONDS * 1000}",
    "foreign_keys = ON",
    "synchronous = FULL",  # an acknowledged write outlives a power cut too
    "secure_delete = ON",  # or deleted rows stay in the file's free pages
    "cache_size = -32768",
    "journal_size_limit = 67108864",
)
# Without these, a server that vanishes from the network holds a request for many minutes.
_POSTGRESQL_DEFAULTS = {"connect_timeout": "5", "tcp_user_timeout": "15000", "keepalives_idle": "10"}


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock."""

    type = Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400.0)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "CAST(extract(epoch FROM clock_timestamp()) AS double precision)"


def sqlite_url(file: Path) -> URL:
    """In a URL's text, the path's ``%`` and ``?`` would mean something else."""
    return URL.create("sqlite", database=str(file))


def is_sqlite(connection: Connection) -> bool:
    return connection.dialect.name == "sqlite"


def upsert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT that takes an ON CONFLICT clause."""
    return sqlite.insert(table) if is_sqlite(connection) else postgresql.insert(table)


class Database:
    def __init__(self, url: str | URL) -> None:
        self.url = _supported(url)
        self.file = Path(self.url.database or "") if self.url.drivername == "sqlite" else None
        self.engine = _sqlite_engine(self.url) if self.file else stalls.engine(self.url, _WRITE_WAIT_SECONDS)
        # SQLite's own waiting polls and lets newcomers overtake, so this process's writers queue here first.
        self._writer = threading.Lock()
        self._refusing = False
        self._thread = threading.local()
        self._compiled: dict[Select[Any], str] = {}

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A transaction in which every statement sees the same moment."""
        with self.engine.connect() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that commits when the block ends well."""
        if not self.file:
            with self.engine.begin() as connection:
                yield connection
                self._require_open()
            return
        if not self._writer.acquire(timeout=_WRITE_WAIT_SECONDS):
            raise WaitedTooLong("another write has held the database for too long")
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                yield connection
                self._require_open()
        finally:
            self._writer.release()

    def refuse_commits(self) -> None:
        """From now on. A write whose caller has been told that it failed must not be stored after all."""
        self._refusing = True

    def _require_open(self) -> None:
        if self._refusing:
            raise shutting_down()

    def first(self, statement: Select[Any], **parameters: object) -> tuple[Any, ...] | None:
        """One row of plain values, for the look-ups that every request makes.

        On SQLite this skips the pool and SQLAlchemy, which together cost ten times the look-up, and never waits.
        """
        if not self.file:
            with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                row = connection.execute(statement, parameters).first()
            return None if row is None else tuple(row)
        if not hasattr(self._thread, "connection"):
            self._thread.connection = sqlite3.connect(self.file, isolation_level=None)
        rows = self._thread.connection.execute(self._compile(statement), parameters).fetchall()
        return tuple(rows[0]) if rows else None

    async def first_on_loop(self, statement: Select[Any], **parameters: object) -> tuple[Any, ...] | None:
        """As ``first``, without blocking the event loop. The statement must bind nothing but ``parameters``."""
        if self.file:
            return self.first(statement, **parameters)
        rows = await self._shared_reads.fetch(self._compile(statement), parameters)
        if rows is None:  # the pool connects again, or says why it cannot
            return await to_thread.run_sync(lambda: self.first(statement, **parameters))
        return rows[0] if rows else None

    @cached_property
    def _shared_reads(self) -> SharedReads:
        _, arguments = self.engine.dialect.create_connect_args(self.url)
        return SharedReads(arguments)

    def _compile(self, statement: Select[Any]) -> str:
        """Its SQL, with parameters by name."""
        if statement not in self._compiled:
            dialect = sqlite.dialect(paramstyle="named") if self.file else self.engine.dialect
            self._compiled[statement] = str(statement.compile(dialect=dialect))
        return self._compiled[statement]

    def empty_journal(self) -> None:
        """SQLite's write-ahead log holds old copies of deleted rows. If it is in use, later writes overwrite them."""
        if self.file:
            with closing(sqlite3.connect(self.file, timeout=_JOURNAL_WAIT_SECONDS)) as connection:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self.engine.dispose()


def _supported(text: str | URL) -> URL:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        url = URL.create("unreadable")
    if url.get_backend_name() in ("postgresql", "postgres"):
        return url.set(drivername="postgresql+psycopg", query={**_POSTGRESQL_DEFAULTS, **url.query})
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise StartupError("RELATRIX_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE.")


def _sqlite_engine(url: URL) -> Engine:
    engine = create_engine(url, pool_size=4, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: object) -> None:
        connection.isolation_level = None  # we say BEGIN ourselves; the driver would not before a SELECT or DDL
        for pragma in _SQLITE_PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")

    return engine
