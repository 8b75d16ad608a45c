"""Opening a SQLite file that anyone may have made, and listing its tables and their keys."""

import re
import shutil
import sqlite3
import string
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import listed, shown, unreadable

# A few pages can describe endless rows, or one long default for every row. Real files stay far below these bounds.
_STEPS_PER_BYTE = 200
_TEXT_PER_BYTE = 20
_SMALLEST_BUDGET_BYTES = 2**20
_STEPS_BETWEEN_CHECKS = 100_000

_COMPUTED_ON_READING = 2  # `hidden` in PRAGMA table_xinfo, for a virtual generated column
# A full-text or R-tree index NAME is kept in ordinary tables called NAME_data and so on.
_INDEX_PARTS = ("data", "idx", "content", "docsize", "config", "segments", "segdir", "stat", "node", "rowid", "parent")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)  # SQLite folds no other letters in names

_COLLATE = re.compile(r"""\bCOLLATE\b\s*(?:["'`\[]([^"'`\]]+)|(\w+))""", re.IGNORECASE)
_BUILT_IN_COLLATIONS = {"BINARY", "NOCASE", "RTRIM"}
_IGNORES_CASE = re.compile("LOCALIZED|CASE|_CI")  # Android's LOCALIZED, and names such as UNICASE and UTF8_GENERAL_CI

# SQLite cannot hold both "Users" and "users", so a copy of a live database has a tag and this mark before each name.
_TAG_END = "\x1f"


@dataclass(frozen=True)
class ForeignKey:
    """Columns of a table that refer to a row of the table `parent`."""

    columns: list[str]
    parent: str
    references: list[str]  # the parent's columns


@dataclass
class TableSchema:
    """A table's declaration. Its names are identifiers in the file; `source_name` gives the ones to show."""

    name: str
    types: dict[str, str]  # by column, in order: the declared type in capitals
    key: list[str]
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    has_own_collation: bool = False  # then its indexes are sorted in an order that only its application knows


def quoted(identifier: str) -> str:
    """The identifier as SQL spells it."""
    return '"' + identifier.replace('"', '""') + '"'


def tagged(tag: object, name: str) -> str:
    """An identifier that the tag makes unique, and from which `source_name` gets the name back."""
    return f"{tag}{_TAG_END}{name}"


def source_name(identifier: str) -> str:
    """What the user's database calls this table or column."""
    return identifier.split(_TAG_END, 1)[-1]


@contextmanager
def open_untrusted(file: BinaryIO) -> Iterator[sqlite3.Connection]:
    """A read-only connection to a copy of the file, with the precautions of sqlite.org/security.html.

    A damaged file, or one that causes far more work than its size explains, raises a Refusal.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "upload.sqlite")
        with path.open("wb") as copy:
            file.seek(0)
            shutil.copyfileobj(file, copy)
        budget = _Budget(path.stat().st_size)
        try:
            with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro&immutable=1", uri=True)) as connection:
                connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
                connection.set_progress_handler(budget.spend_steps, _STEPS_BETWEEN_CHECKS)
                connection.text_factory = budget.decode
                connection.executescript("PRAGMA trusted_schema=OFF; PRAGMA cell_size_check=ON; PRAGMA mmap_size=0")
                _define_collations(connection)
                yield connection
        except (sqlite3.Error, UnicodeDecodeError) as error:
            cause = "reading it takes far more work than its size explains" if budget.steps < 0 else str(error)
            remedy = "Check it with PRAGMA integrity_check, or copy it with VACUUM INTO"
            raise unreadable(f"the SQLite file cannot be read: {shown(cause)}. {remedy}.") from None


class _Budget:
    """The steps that SQLite may still take, and the text that it may still return, for a file of some size."""

    def __init__(self, file_bytes: int) -> None:
        size = max(file_bytes, _SMALLEST_BUDGET_BYTES)
        self.steps = _STEPS_PER_BYTE * size
        self._text_bytes = _TEXT_PER_BYTE * size

    def spend_steps(self) -> bool:
        """Returns whether SQLite must stop."""
        self.steps -= _STEPS_BETWEEN_CHECKS
        return self.steps < 0

    def decode(self, data: bytes) -> str:
        self._text_bytes -= len(data)
        if self._text_bytes < 0:
            raise sqlite3.DataError("it gives far more text than it holds")
        return data.decode()


def _define_collations(connection: sqlite3.Connection) -> None:
    """Stands in for the collations of the file's own application, without which SQLite refuses to compare."""
    for (sql,) in connection.execute("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL").fetchall():
        for name in _own_collations(sql):
            connection.create_collation(name, _compare_letters if _IGNORES_CASE.search(name.upper()) else _compare)


def _own_collations(sql: str) -> list[str]:
    names = [in_quotes or bare for in_quotes, bare in _COLLATE.findall(sql)]
    return [name for name in names if name.upper() not in _BUILT_IN_COLLATIONS]


def _compare(one: str, other: str) -> int:
    return (one > other) - (one < other)


def _compare_letters(one: str, other: str) -> int:
    return _compare(_without_case_and_accents(one), _without_case_and_accents(other))


def _without_case_and_accents(text: str) -> str:
    decomposed = unicodedata.normalize("NFD", text.casefold())
    return "".join(character for character in decomposed if not unicodedata.combining(character))


def read_schemas(connection: sqlite3.Connection, collector: Collector) -> dict[str, TableSchema]:
    """The ordinary tables, by identifier. Views and virtual tables are programs: they are warned of, and not run."""
    query = "SELECT name, type, rootpage FROM sqlite_master WHERE type IN ('table', 'view')"
    stored: list[str] = []
    programs: list[str] = []
    index_tables: set[str] = set()
    for name, kind, root_page in connection.execute(query).fetchall():
        if str(name).startswith("sqlite_"):
            continue
        (stored if root_page else programs).append(str(name))
        if kind == "table" and not root_page:
            index_tables.update(f"{name}_{part}" for part in _INDEX_PARTS)
    if programs:
        names = listed([source_name(name) for name in programs])
        collector.warn("views_skipped", f"Views and virtual tables were left out: {names}.")

    schemas = {name: _read_columns(connection, name, collector) for name in stored if name not in index_tables}
    by_folded_name = {_folded(name): schema for name, schema in schemas.items()}
    for schema in schemas.values():
        schema.foreign_keys = _read_foreign_keys(connection, schema, by_folded_name, collector)
    for name, sql in connection.execute("SELECT tbl_name, sql FROM sqlite_master WHERE sql IS NOT NULL").fetchall():
        if _own_collations(sql) and _folded(name) in by_folded_name:
            by_folded_name[_folded(name)].has_own_collation = True
    return schemas


def _folded(identifier: str) -> str:
    return identifier.translate(_ASCII_LOWER)


def _read_columns(connection: sqlite3.Connection, table: str, collector: Collector) -> TableSchema:
    types: dict[str, str] = {}
    key_parts: dict[int, str] = {}
    computed: list[str] = []
    query = "SELECT name, type, pk, hidden FROM pragma_table_xinfo(?)"
    for column, declared, place_in_key, hidden in connection.execute(query, [table]).fetchall():
        if hidden == _COMPUTED_ON_READING:
            computed.append(f"{table}.{column}")
            continue
        types[column] = declared.upper()
        if place_in_key:
            key_parts[place_in_key] = column
    if computed:
        collector.count("computed_columns", f"Columns that are computed on reading were left out: {listed(computed)}.")
    return TableSchema(table, types, key=[key_parts[place] for place in sorted(key_parts)])


def _read_foreign_keys(
    connection: sqlite3.Connection, child: TableSchema, by_folded_name: dict[str, TableSchema], collector: Collector
) -> list[ForeignKey]:
    """The child's foreign keys, in the order of their columns. One whose target is not there is warned of."""
    pairs_by_key = defaultdict(list)
    query = 'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id, seq'
    for number, parent_name, column, reference in connection.execute(query, [child.name]):
        pairs_by_key[number, parent_name].append((column, reference))

    keys = []
    for (_, parent_name), pairs in pairs_by_key.items():
        columns = [column for column, _ in pairs]
        parent = by_folded_name.get(_folded(parent_name))
        references = _find_references(parent, [reference for _, reference in pairs]) if parent else []
        if parent is None or len(references) != len(columns) or not set(columns) <= child.types.keys():
            here = f"{listed([source_name(column) for column in columns])} of {shown(source_name(child.name))}"
            detail = f"{here} refers to a key of {shown(source_name(parent_name))} that is not there"
            collector.count("broken_foreign_key", f"{detail}, and was read as an attribute.")
            continue
        key = ForeignKey(columns, parent.name, references)
        if key not in keys:
            keys.append(key)
    order = [source_name(column) for column in child.types]
    return sorted(keys, key=lambda key: sorted(order.index(source_name(column)) for column in key.columns))


def _find_references(parent: TableSchema, written: list[str | None]) -> list[str]:
    """Those of the written columns that the parent has. A foreign key that names none means the primary key."""
    if not any(written):
        return parent.key
    columns = {_folded(column): column for column in parent.types}
    return [columns[_folded(name)] for name in written if name and _folded(name) in columns]
