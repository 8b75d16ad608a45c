"""A table whose columns have their roles: checking its rows, and giving them as entities and facts."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import shown
from relatrix.ingest.tables.body import cleaned
from relatrix.ingest.tables.spool import Rows, Spool
from relatrix.ingest.tables.values import Spelling
from relatrix.schemas.files import ColumnRole, TableColumn, TableReading
from relatrix.schemas.limits import NAME_BYTES


@dataclass
class Column:
    name: str
    place: int
    role: ColumnRole = "attribute"
    spelling: Spelling = field(default_factory=lambda: Spelling("text"))
    prefix: str | None = None  # of the names in a link


@dataclass(eq=False)
class EntityTable:
    type: str
    columns: list[Column]
    spool: Spool
    prefix: str = ""
    key: int | None = None
    label: list[int] = field(default_factory=list)
    where: str = ""  # for messages, such as " of the sheet 'Orders'"
    sheet: str | None = None
    foreign_keys: list[str] = field(default_factory=list)  # of a database, whose facts do not come from the spool

    def having(self, role: ColumnRole) -> list[Column]:
        return [column for column in self.columns if column.role == role]

    def attributes(self) -> list[Column]:
        """Those that hold a value."""
        return [column for column in self.having("attribute") if self._holds_values(column)]

    def _holds_values(self, column: Column) -> bool:
        survey = self.spool.surveys[column.place]
        return bool(survey.filled or (survey.levels or set()).difference(column.spelling.blanks))

    def names(self, rows: Rows) -> pa.Array:
        if self.key is None:
            return prefixed(f"{self.prefix}{self.type}/", pc.cast(pa.array(rows.numbers), pa.string()))
        return prefixed(self.prefix, rows.cells(self.key).texts)

    def labels(self, rows: Rows) -> pa.Array:
        parts = [self.columns[place].spelling.filled(rows.cells(place)) for place in self.label]
        if len(parts) == 2:
            return pc.coalesce(pc.binary_join_element_wise(*parts, " "), *parts)
        return parts[0] if parts else pa.nulls(len(rows.lines), pa.string())

    def types(self, rows: Rows) -> pa.Array:
        if not (typing := self.having("type")):
            return pa.repeat(self.type, len(rows.lines))
        types = rows.cells(typing[0].place).texts
        if typing[0].name == "type":  # our own export's
            return types
        # Of Neo4j's `Person;Actor`, APOC's `:Person:Actor` and KGX's `biolink:NamedThing|biolink:Gene`, one is kept.
        types = pc.replace_substring_regex(
            types, r"^(?:biolink:(?:NamedThing|Entity)\|)+|^:([^:]*).*|(.)[;|].*", r"\1\2"
        )
        return pc.fill_null(cleaned(types), self.type)

    def values(self, rows: Rows) -> dict[str, pa.Array]:
        return {column.name: column.spelling.read(rows.cells(column.place)) for column in self.attributes()}

    def reading(self) -> TableReading:
        kinds = {column.place: column.spelling.kind for column in self.attributes()}
        columns = [TableColumn(name=one.name, role=one.role, kind=kinds.get(one.place)) for one in self.columns]
        return TableReading(
            key=None if self.key is None else self.columns[self.key].name,
            label="+".join(self.columns[place].name for place in self.label) or None,
            type=None if self.having("type") else self.type,
            prefix=self.prefix or None,
            sheet=self.sheet,
            entities=len(self.spool),
            columns=columns + [TableColumn(name=name, role="link") for name in self.foreign_keys],
        )


def prefixed(prefix: str, names: pa.Array) -> pa.Array:
    return pc.binary_join_element_wise(prefix, names, "") if prefix else names


def hashes(table: EntityTable, place: int) -> NDArray[np.int64]:
    """Of a column's texts, sorted. At 8 bytes a row, they are all that is held to find repeated keys."""
    parts = [hashed(rows.cells(place).texts) for rows in table.spool]
    joined = np.concatenate([np.empty(0, np.int64), *parts])
    joined.sort()
    return joined


def hashed(texts: pa.Array) -> NDArray[np.int64]:
    return np.fromiter(map(hash, texts.to_numpy(zero_copy_only=False)), np.int64, len(texts))


def check_rows(table: EntityTable, collector: Collector) -> None:
    """Reports each row that cannot be stored, and leaves it out of the table."""
    for column in table.having("attribute"):
        _check_values(table, column, collector)
    for rows in table.spool:
        names = table.names(rows)
        if table.key is not None:
            cause = f"the key {shown(table.columns[table.key].name)}{table.where} is empty"
            for place in _places(names.is_null()):
                _refuse(table, rows, place, cause, collector)
        for what, texts in (("key", names), ("label", table.labels(rows)), ("type", table.types(rows))):
            for place in _places(pc.greater(pc.binary_length(texts), NAME_BYTES)):
                _refuse(table, rows, place, f"the {what}{table.where} has over {NAME_BYTES:,} bytes", collector)
    if table.key is not None:
        _check_keys(table, table.key, collector)


def _check_values(table: EntityTable, column: Column, collector: Collector) -> None:
    spelling, survey = column.spelling, table.spool.surveys[column.place]
    tally = {"number": survey.numbers, "date": survey.dates}.get(spelling.kind)
    if tally is None or not (tally.unreadable or tally.only[1 - spelling.way]):
        return
    for rows in table.spool:
        cells = rows.cells(column.place)
        for place in _places(pc.and_(spelling.filled(cells).is_valid(), spelling.read(cells).is_null())):
            cause = (
                f"the column {shown(column.name)}{table.where} holds {spelling.kind}s, and "
                f"{shown(cells.texts[place].as_py())} is none (missing=TEXT reads it as no value, and "
                f"kinds={column.name}:text keeps the column as it is)"
            )
            _refuse(table, rows, place, cause, collector)


def _check_keys(table: EntityTable, key: int, collector: Collector) -> None:
    ordered = hashes(table, key)
    repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(repeated):
        return
    compared = [column for column in table.columns if column.role != "ignored"]
    seen: dict[str, tuple[int, tuple[int, ...]]] = {}
    for rows in table.spool:
        places = np.flatnonzero(np.isin(hashed(rows.cells(key).texts), repeated))
        columns = [column.spelling.read(rows.cells(column.place)).take(places).to_pylist() for column in compared]
        for place, name, *values in zip(places, table.names(rows).take(places).to_pylist(), *columns, strict=True):
            now = (int(rows.lines[place]), tuple(hash(repr(value)) for value in values))
            line, earlier = first = seen.setdefault(name, now)
            if earlier != now[1]:
                other = next(
                    column for column, *pair in zip(compared, earlier, now[1], strict=True) if len(set(pair)) > 1
                )
                cause = (
                    f"line {line} and line {now[0]}{table.where} have the same key, {shown(name)}, but differ in "
                    f"{shown(other.name)} (key=COLUMN chooses another key, and key=none numbers the rows)"
                )
                _refuse(table, rows, place, cause, collector)
            elif first is not now:
                table.spool.drop(int(rows.numbers[place]))
                collector.skip("repeated_rows", f"Line {now[0]}{table.where} repeats line {line}, and was left out.")


def _places(mask: pa.Array) -> Iterator[int]:
    yield from pc.indices_nonzero(pc.fill_null(mask, False)).to_pylist()


def _refuse(table: EntityTable, rows: Rows, place: int, cause: str, collector: Collector) -> None:
    if table.spool.drop(int(rows.numbers[place])):
        collector.bad_row(int(rows.lines[place]), cause)
