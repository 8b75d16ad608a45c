"""Connecting to a user's database by its URL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import URL, Connection, NullPool, create_engine, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError, SQLAlchemyError

from relatrix.schemas.common import Refusal

MYSQL_DIALECTS = ("mysql", "mariadb")
# The drivers that are installed with Relatrix.
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}


def parse_url(text: str) -> URL:
    """The URL, with a driver. Formatted into a message, it hides its password."""
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):
        detail = "That is no database's URL. Write it like postgresql://USER:PASSWORD@HOST/DATABASE."
        raise Refusal(422, "invalid_url", detail) from None
    return url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))


def shown_url(url: URL) -> str:
    """Without its password, and without its query, which may hold one too."""
    return str(url.set(query={}))


@contextmanager
def connect(url: URL, failure_code: str, failure: str) -> Iterator[Connection]:
    """A connection. An error of the database inside the block becomes a Refusal whose detail starts with `failure`."""
    try:
        engine = create_engine(url, poolclass=NullPool)
    except (NoSuchModuleError, ImportError) as error:
        raise Refusal(422, "no_driver", f"There is no driver for {url.drivername}: {error}. Install one.") from error
    try:
        with engine.connect() as connection:
            yield connection
    except (SQLAlchemyError, sqlite3.Error, engine.dialect.loaded_dbapi.Error) as error:
        cause = " ".join(str(getattr(error, "orig", None) or error).split())
        raise Refusal(422, failure_code, f"{failure} {shown_url(url)}: {cause.rstrip('.')}.") from error
