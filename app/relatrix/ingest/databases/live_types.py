"""How each type of a live database is selected, converted and declared in its SQLite copy."""

import datetime
import decimal
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import types
from sqlalchemy.dialects import mysql, postgresql

from relatrix.ingest.databases import declared
from relatrix.ingest.databases.connecting import MYSQL_DIALECTS

_SQLITE_INTEGERS = range(-(2**63), 2**63)
# What the server itself would write, in ISO 8601 for times. The driver's own loaders fail on `infinity` and 24:00.
_POSTGRESQL_TEXT = "to_json({}) #>> ARRAY[]::text[]"


def to_sqlite(value: object) -> object:
    """A driver's value as one that SQLite can hold."""
    match value:
        case None | str() | float() | bytes():
            return value
        case int():
            return value if value in _SQLITE_INTEGERS else str(value)
        case decimal.Decimal():
            is_whole = value.is_finite() and value == value.to_integral_value()
            return to_sqlite(int(value)) if is_whole else float(value)
        case datetime.datetime() if value.tzinfo:
            return value.astimezone(datetime.UTC).isoformat()
        case datetime.date() | datetime.time():
            return value.isoformat()
        case dict() | list():
            return json.dumps(value, ensure_ascii=False, default=str)
        case memoryview() | bytearray():
            return bytes(value)
        case _:
            return str(value)


class TypeCopy(NamedTuple):
    """How the values of one SQL type are copied into SQLite."""

    declared: str  # the column's type in the copy
    sql: str = "{}"  # selects the value, given the column
    convert: Callable[[Any], object] | None = to_sqlite  # never gets NULL; None where SQLite takes the value as it is


def base_type(sql_type: Any) -> Any:
    """The type itself, or the one that a PostgreSQL domain is built on."""
    while isinstance(sql_type, postgresql.DOMAIN):
        sql_type = sql_type.data_type
    return sql_type


def plan_type(dialect: str, sql_type: Any) -> TypeCopy:
    """How to copy a column, given its base type as SQLAlchemy reflects it."""
    if dialect == "postgresql":
        return _plan_postgresql_type(sql_type)
    if dialect in MYSQL_DIALECTS:
        return _plan_mysql_type(sql_type)
    return _plan_standard_type(sql_type)


def _plan_standard_type(sql_type: Any) -> TypeCopy:
    match sql_type:
        case types.Boolean():
            return TypeCopy(declared.BOOLEAN)
        case types.Integer():
            return TypeCopy(declared.INTEGER)
        case types.Numeric() | types.Float():
            return TypeCopy(declared.NUMBER)
        case types.Date() | types.DateTime():
            return TypeCopy(declared.DATE)
        case _:
            return TypeCopy(declared.TEXT)


def _plan_postgresql_type(sql_type: Any) -> TypeCopy:
    match sql_type:
        case types.Integer():
            return TypeCopy(declared.INTEGER, convert=None)
        case types.String():
            return TypeCopy(declared.TEXT, convert=None)
        case types.Boolean() | types.Numeric() | types.Float() | types.LargeBinary():
            return _plan_standard_type(sql_type)
        case postgresql.MONEY():
            return TypeCopy(declared.QUANTITY, "{}::money::numeric")
        case postgresql.INTERVAL():
            return TypeCopy(declared.QUANTITY, "extract(epoch FROM {})::numeric")
        case postgresql.BIT() if sql_type.length == 1:
            return TypeCopy(declared.BOOLEAN, "{}::bit::int")
        case types.Date():
            return TypeCopy(declared.DATE, _POSTGRESQL_TEXT, None)
        case types.DateTime():
            return TypeCopy(declared.DATE, _POSTGRESQL_TEXT, _respell_timestamp)
        case types.JSON():
            return TypeCopy(declared.JSON, "{}::text", _unwrap_json_scalar)
        case types.ARRAY():
            return TypeCopy(declared.TEXT, "to_jsonb({})::text", None)
        case _:
            return TypeCopy(declared.TEXT, _POSTGRESQL_TEXT, None)


def _plan_mysql_type(sql_type: Any) -> TypeCopy:
    match sql_type:
        case mysql.TINYINT() if sql_type.display_width == 1:  # what BOOLEAN stands for
            return TypeCopy(declared.BOOLEAN)
        case mysql.BIT():
            return TypeCopy(declared.BOOLEAN if sql_type.length in (None, 1) else declared.INTEGER, "{} + 0")
        case mysql.YEAR():
            return TypeCopy(declared.QUANTITY, "NULLIF({} + 0, 0)")  # 0000 is its zero date
        case types.TIMESTAMP():  # unlike a DATETIME, it is an instant, which the session shows in UTC
            return TypeCopy(declared.DATE, convert=_mark_as_utc)
        case types.Time():  # the driver would give a timedelta
            return TypeCopy(declared.TEXT, "CAST({} AS CHAR)")
        case types.JSON():
            return TypeCopy(declared.JSON, convert=_unwrap_json_scalar)
        case _:
            return _plan_standard_type(sql_type)


def _respell_timestamp(text: str) -> str:
    """With six decimals or none, as in other databases' keys. `infinity` and dates BC stay as they are."""
    if "." not in text or text.endswith("BC"):
        return text
    try:
        return datetime.datetime.fromisoformat(text).isoformat()
    except ValueError:
        return text


def _mark_as_utc(value: datetime.datetime | str) -> str:
    """The driver gives a zero date as text."""
    return value if isinstance(value, str) else value.replace(tzinfo=datetime.UTC).isoformat()


def _unwrap_json_scalar(text: str) -> object:
    """A JSON number, string or null becomes that value. Documents, `true` and `false` stay text."""
    text = text.strip()
    if text[:1] in ("{", "[", "t", "f"):
        return text
    return to_sqlite(json.loads(text, parse_int=decimal.Decimal))
