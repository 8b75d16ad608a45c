"""Bringing the schema up to date, once, however many processes start together."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from filelock import FileLock
from psycopg.errors import InsufficientPrivilege
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from relatrix.settings import StartupError
from relatrix.store import queue
from relatrix.store.database import Database

_LOCK_NUMBER = int.from_bytes(b"relatrix")
_LOCK_POLL_SECONDS = 0.1
_GRANT = "\nThe role needs CREATE on the database and on its schema public, which the database's owner has."


def migrate(database: Database) -> None:
    try:
        with _alone(database):
            _upgrade(database)
            queue.migrate(database)
    except (DBAPIError, OSError) as error:
        reason = error.orig if isinstance(error, DBAPIError) else error
        remedy = _GRANT if isinstance(reason, InsufficientPrivilege) else ""
        raise StartupError(f"Cannot open the database at {database.url.set(query={})}: {reason}{remedy}") from error


def _upgrade(database: Database) -> None:
    config = Config()
    config.set_main_option("script_location", "relatrix_migrations:.")
    revisions = [script.revision for script in ScriptDirectory.from_config(config).walk_revisions()]
    with database.reading() as connection:
        current = MigrationContext.configure(connection).get_current_revision()
    if current is not None and current not in revisions:
        raise StartupError(f"The database has schema {current}, from a later release. Upgrade Relatrix to open it.")
    if current != revisions[0]:
        with database.writing() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


@contextmanager
def _alone(database: Database) -> Iterator[None]:
    if database.file:
        # Other users of the machine could otherwise read the database's file, key or no key.
        database.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(f"{database.file}.lock"):
            with database.engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode = WAL")
            yield
        return
    with database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        # A statement that waited for the lock would deadlock with the holder's CREATE INDEX CONCURRENTLY.
        while not connection.scalar(select(func.pg_try_advisory_lock(_LOCK_NUMBER))):
            time.sleep(_LOCK_POLL_SECONDS)
        try:
            yield
        finally:
            connection.execute(select(func.pg_advisory_unlock(_LOCK_NUMBER)))
