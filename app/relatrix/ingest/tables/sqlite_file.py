"""Opening a SQLite file that anyone may have made, and listing its tables and their keys."""

import shutil
import sqlite3
import string
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import listed, shown, unreadable

# Real files need far less of either. A few pages can describe endless rows, or one long default for every row.
_STEPS_PER_BYTE, _TEXT_PER_BYTE, _SMALL_FILE = 200, 20, 2**20
_STEPS_AT_ONCE = 100_000
_COMPUTED_ON_READING = 2
_FOLD = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)  # as SQLite compares names


@dataclass(frozen=True)
class ForeignKey:
    columns: list[str]
    parent: str
    references: list[str]


@dataclass(frozen=True)
class Schema:
    name: str
    types: dict[str, str]  # as declared, by column
    key: list[str]
    foreign_keys: list[ForeignKey]


@contextmanager
def opened(file: BinaryIO) -> Iterator[sqlite3.Connection]:
    """Read-only, on a copy, with the precautions of sqlite.org/security.html and a bound on the work."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload.sqlite")
        with path.open("wb") as copy:
            file.seek(0)
            shutil.copyfileobj(file, copy)
        size = max(path.stat().st_size, _SMALL_FILE)
        steps, characters = _STEPS_PER_BYTE * size, _TEXT_PER_BYTE * size

        def is_spent() -> bool:
            nonlocal steps
            steps -= _STEPS_AT_ONCE
            return steps < 0

        def text(data: bytes) -> str:
            nonlocal characters
            if (characters := characters - len(data)) < 0:
                raise sqlite3.DataError("it gives far more text than it holds")
            return data.decode()

        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
                connection.set_progress_handler(is_spent, _STEPS_AT_ONCE)
                connection.text_factory = text
                connection.executescript("PRAGMA trusted_schema=OFF; PRAGMA cell_size_check=ON; PRAGMA mmap_size=0")
                yield connection
        except (sqlite3.Error, UnicodeDecodeError) as error:
            cause = "reading it takes far more work than its size explains" if steps < 0 else str(error)
            remedy = "Check it with PRAGMA integrity_check, or copy it with VACUUM INTO"
            raise unreadable(f"the SQLite file cannot be read: {shown(cause)}. {remedy}.") from None


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def schemas(connection: sqlite3.Connection, collector: Collector) -> dict[str, Schema]:
    """Of the ordinary tables. Views and virtual tables are programs, which are not run."""
    listing = connection.execute("SELECT name, type, rootpage FROM sqlite_master WHERE type IN ('table', 'view')")
    entries = [(str(name), kind, page) for name, kind, page in listing if not str(name).startswith("sqlite_")]
    virtual = [name for name, kind, page in entries if kind == "table" and not page]
    if skipped := [name for name, _, page in entries if not page]:
        collector.warn("views_skipped", f"Views and virtual tables were left out: {listed(skipped)}.")
    parts = ("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat", "node", "rowid", "parent")
    shadows = {f"{name}_{part}" for name in virtual for part in parts}  # where full-text and R-tree indexes are kept
    found = {name: _table(connection, name, collector) for name, _, page in entries if page and name not in shadows}
    folded = {name.translate(_FOLD): schema for name, schema in found.items()}
    for schema in found.values():
        schema.foreign_keys.extend(_foreign_keys(connection, schema, folded, collector))
    return found


def _table(connection: sqlite3.Connection, name: str, collector: Collector) -> Schema:
    columns = connection.execute("SELECT name, type, pk, hidden FROM pragma_table_xinfo(?)", [name]).fetchall()
    types = {column: kind.upper() for column, kind, _, hidden in columns if hidden != _COMPUTED_ON_READING}
    if computed := [f"{name}.{column}" for column, *_ in columns if column not in types]:
        collector.count("computed_columns", f"Columns that are computed on reading were left out: {listed(computed)}.")
    return Schema(name, types, [column for column, _, place, _ in sorted(columns, key=lambda c: c[2]) if place], [])


def _foreign_keys(
    connection: sqlite3.Connection, child: Schema, folded: dict[str, Schema], collector: Collector
) -> list[ForeignKey]:
    """In the order of their columns."""
    parts = defaultdict(list)
    query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
    for number, table, column, reference in connection.execute(query, [child.name]):
        parts[number, table].append((column, reference))
    keys = []
    for (_, table), pairs in parts.items():
        columns, wanted = map(list, zip(*pairs, strict=True))
        if parent := folded.get(table.translate(_FOLD)):
            own = {name.translate(_FOLD): name for name in parent.types}
            references = [own[name] for one in wanted if one and (name := one.translate(_FOLD)) in own]
            key = ForeignKey(columns, parent.name, references if any(wanted) else parent.key)
            if len(key.references) == len(columns) and set(columns) <= child.types.keys():
                keys += [key] if key not in keys else []
                continue
        detail = f"{listed(columns)} of {shown(child.name)} refers to a key of {shown(table)} that is not there"
        collector.count("broken_foreign_key", f"{detail}, and was read as an attribute.")
    order = list(child.types)
    return sorted(keys, key=lambda key: sorted(map(order.index, key.columns)))
