"""Reading a SQLite file's cells, keys and foreign keys as Arrow texts, a batch of rows at a time."""

import hashlib
import sqlite3
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.problems import listed, shown, unreadable
from relatrix.ingest.tables.body import cleaned
from relatrix.ingest.tables.sqlite_file import ForeignKey, TableSchema, quoted, source_name

_CELLS_AT_ONCE = 200_000
_SHORT_BINARY_BYTES = 64  # UUIDs and hashes up to SHA-512 fit, and pictures and documents do not
_DIGEST_PREFIX = "row-"
_DIGESTED_COLUMNS = 500  # SQLite bounds the depth of an expression at 1,000


class Targets(NamedTuple):
    """Where one foreign key leads from each row of a batch. Both are null where a part of it is empty."""

    keys: pa.Array  # of the row referred to; null if there is none
    written: pa.Array  # the foreign key's own value


class RowBatch(NamedTuple):
    """Some rows of a database's table, with the rows that their foreign keys refer to."""

    numbers: NDArray[np.int64]  # from 1
    keys: pa.Array | None  # None for a table with no key
    values: dict[str, Sequence[Any]]  # by column; a long binary value is b""
    targets: list[Targets]  # by foreign key


class RowReader:
    """Reads tables with their foreign keys resolved."""

    def __init__(self, connection: sqlite3.Connection, schemas: dict[str, TableSchema]) -> None:
        self._connection = connection
        self._schemas = schemas
        # A table with no primary key is keyed by the columns that others refer to, since links need its rows' names.
        self.keys = {name: schema.key for name, schema in schemas.items()}
        for schema in schemas.values():
            for foreign_key in schema.foreign_keys:
                self.keys[foreign_key.parent] = self.keys[foreign_key.parent] or foreign_key.references
        connection.create_function("row_digest", 1, _digest, deterministic=True)

    def read(self, schema: TableSchema, columns: list[str]) -> Iterator[RowBatch]:
        """The table's rows in their stored order, with the values of the given columns."""
        key_parts = self._key_sql(schema, "child")
        selected = [*key_parts, *map(_value_sql, columns)] or ["NULL"]
        rows_at_once = _CELLS_AT_ONCE // (len(selected) + len(schema.foreign_keys))
        cursor = self._connection.execute(f"SELECT {', '.join(selected)} FROM {_scan_sql(schema, 'child')}")
        # One query for each foreign key, read in step, because SQLite joins at most 64 tables.
        joins = [self._connection.execute(self._join_sql(schema, key)) for key in schema.foreign_keys]
        digest_counts: Counter[str] = Counter()
        done = 0
        while rows := cursor.fetchmany(rows_at_once):
            cells = list(zip(*rows, strict=True))
            keys = self._keys(schema, cells[: len(key_parts)], digest_counts) if key_parts else None
            targets = [
                self._targets(key, join.fetchmany(len(rows)))
                for key, join in zip(schema.foreign_keys, joins, strict=True)
            ]
            values: dict[str, Sequence[Any]] = dict(zip(columns, cells[len(key_parts) :], strict=False))
            yield RowBatch(np.arange(done + 1, done + len(rows) + 1), keys, values, targets)
            done += len(rows)
        for key, join in zip(schema.foreign_keys, joins, strict=True):
            if join.fetchone():
                names = listed([source_name(column) for column in key.columns])
                cause = f"a value of {names} in the table {shown(source_name(schema.name))} refers to several rows"
                raise unreadable(f"{cause}. Make the columns that it refers to unique, or drop the foreign key.")

    def _key_sql(self, schema: TableSchema, alias: str) -> list[str]:
        """An expression for each part of a row's key. Unique columns may be empty, so a digest follows those."""
        key = self.keys[schema.name]
        parts = [_key_part_sql(alias, column) for column in key]
        if schema.key or not key:
            return parts
        is_incomplete = " OR ".join(f"coalesce({alias}.{quoted(column)}, '') = ''" for column in key)
        cells = " || ".join(f"quote({alias}.{quoted(column)})" for column in list(schema.types)[:_DIGESTED_COLUMNS])
        return [*parts, f"CASE WHEN {is_incomplete} THEN row_digest({cells}) END"]

    def _keys(self, schema: TableSchema, parts: list[Any], digest_counts: Counter[str] | None = None) -> pa.Array:
        """Keys as texts, from the results of `_key_sql`. With `digest_counts`, equal rows are numbered apart."""
        if schema.key:
            return join_key_parts(parts)
        digests = list(parts[-1])
        for row, digest in enumerate(digests):
            if digest is not None and digest_counts is not None:
                digest_counts[digest] += 1
                if digest_counts[digest] > 1:
                    digests[row] = f"{digest}-{digest_counts[digest]}"
        return pc.coalesce(pa.array(digests, pa.string()), join_key_parts(parts[:-1]))

    def _join_sql(self, child: TableSchema, key: ForeignKey) -> str:
        """For each row of the child: the parts of the foreign key, whether it has a parent, and that parent's key."""
        parent = self._schemas[key.parent]
        source = f"{quoted(parent.name)} parent"
        if parent.has_own_collation:  # LIMIT makes SQLite copy the rows and index them afresh
            source = f"(SELECT {', '.join(map(quoted, parent.types))} FROM {_scan_sql(parent, 'p')} LIMIT -1) parent"
        # As when SQLite enforces a foreign key, the parent decides: the left side gives the collation, and + takes
        # the child's type affinity away.
        matches = " AND ".join(
            f"parent.{quoted(reference)} = +child.{quoted(column)}"
            for reference, column in zip(key.references, key.columns, strict=True)
        )
        selected = [_key_part_sql("child", column) for column in key.columns]
        selected.append(f"parent.{quoted(key.references[0])} IS NOT NULL")
        selected += self._key_sql(parent, "parent")
        return f"SELECT {', '.join(selected)} FROM {_scan_sql(child, 'child')} LEFT JOIN {source} ON {matches}"

    def _targets(self, key: ForeignKey, rows: list[Any]) -> Targets:
        """From the results of `_join_sql`."""
        cells = list(zip(*rows, strict=True))
        width = len(key.columns)
        written_parts = [cleaned(as_texts(part)[0]) for part in cells[:width]]
        is_complete = pc.binary_join_element_wise(*written_parts, "").is_valid()
        is_found = pc.and_(is_complete, pa.array(cells[width]).cast(pa.bool_()))
        keys = self._keys(self._schemas[key.parent], cells[width + 1 :])
        return Targets(pc.if_else(is_found, keys, None), pc.if_else(is_complete, _join_texts(written_parts), None))


def _scan_sql(schema: TableSchema, alias: str) -> str:
    """Without an index, every query meets the rows in the same order."""
    return f"{quoted(schema.name)} {alias} NOT INDEXED"


def _key_part_sql(alias: str, column: str) -> str:
    cell = f"{alias}.{quoted(column)}"
    return f"CASE typeof({cell}) WHEN 'blob' THEN lower(hex({cell})) ELSE {cell} END"


def _value_sql(column: str) -> str:
    """A short binary value in hexadecimal, and x'' for a long one. Neither typeof() nor length() loads a blob."""
    cell = f"child.{quoted(column)}"
    binary = f"CASE WHEN length({cell}) <= {_SHORT_BINARY_BYTES} THEN lower(hex({cell})) ELSE x'' END"
    return f"CASE typeof({cell}) WHEN 'blob' THEN {binary} ELSE {cell} END"


def _digest(cells: str) -> str:
    return _DIGEST_PREFIX + hashlib.blake2b(cells.encode(), digest_size=8).hexdigest()


def join_key_parts(parts: Sequence[Sequence[Any]]) -> pa.Array:
    """Each row's key as a text, given the values of each of its columns. Null where all are empty."""
    return _join_texts([cleaned(as_texts(part)[0]) for part in parts])


def _join_texts(parts: list[pa.Array]) -> pa.Array:
    """Slashes go between the parts, so those within a part are percent-encoded."""
    if len(parts) == 1:
        return parts[0]
    escaped = [pc.replace_substring(pc.replace_substring(part, "%", "%25"), "/", "%2F") for part in parts]
    joined = pc.binary_join_element_wise(*escaped, "/", null_handling="replace")
    return pc.if_else(pc.coalesce(*parts).is_null(), None, joined)


def as_texts(values: Sequence[Any]) -> tuple[pa.Array, pa.Array | None]:
    """A column's values as texts, and which of them were numbers, if any. SQLite lets a column mix all types."""
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return pa.array(values, pa.string()), None
    if types == {int}:
        texts = pa.array(values, pa.int64()).cast(pa.string())
        return texts, texts.is_valid()
    spelled = [None if value is None or isinstance(value, bytes) else str(value) for value in values]
    return pa.array(spelled, pa.string()), pa.array([isinstance(value, int | float) for value in values])
