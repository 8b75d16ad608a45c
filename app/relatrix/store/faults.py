"""Telling an outage or a full disk from a bug."""

import errno
import sqlite3

import psycopg
from sqlalchemy import exc

from relatrix.schemas.common import Refusal

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_UNAVAILABLE = (
    sqlite3.OperationalError,
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.ReadOnlySqlTransaction,
    psycopg.errors.IdleInTransactionSessionTimeout,  # the server ended the session, since we were held up
    exc.TimeoutError,
)


def as_refusal(error: BaseException) -> Refusal | None:
    """The problem to report for an error that is expected in operation, or None for a bug."""
    if isinstance(error, Refusal):
        return error
    cause = error.orig if isinstance(error, exc.DBAPIError) else error
    if is_disk_full(cause):
        return Refusal(507, "storage_full", "The disk is full, so nothing was stored. Free some space and try again.")
    if isinstance(cause, _UNAVAILABLE) or getattr(error, "connection_invalidated", False):
        reason = f" ({cause})" if isinstance(cause, sqlite3.Error) else ""  # PostgreSQL's would name hosts and users
        return Refusal(503, "database_unavailable", f"The database is unavailable{reason}. Try again shortly.")
    return None


def is_disk_full(error: BaseException | None) -> bool:
    return (
        isinstance(error, psycopg.errors.DiskFull)
        or getattr(error, "sqlite_errorcode", None) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_SHMSIZE)
        or (isinstance(error, OSError) and error.errno in _NO_SPACE)
    )
