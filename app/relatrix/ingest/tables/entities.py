"""A table whose columns have their roles, and its rows as names, values and links."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.ingest.tables.body import cleaned
from relatrix.ingest.tables.spool import Rows, Spool
from relatrix.ingest.tables.values import Spelling
from relatrix.schemas.files import ColumnRole, TableColumn, TableReading
from relatrix.schemas.sources import ColumnDefinition, TableDefinition
from relatrix.values import arrays

Mask = NDArray[np.bool_]


@dataclass
class Column:
    """One column of a table, with its role. `relatrix.schemas.sources.ColumnDefinition` is its stored form."""

    name: str
    place: int  # in the spool
    role: ColumnRole = "attribute"
    spelling: Spelling = field(default_factory=lambda: Spelling("text"))
    prefix: str | None = None
    heading: str = ""
    parts: list[str] | None = None
    refers_to: list[str] = field(default_factory=list)
    remembered: ColumnDefinition | None = None  # as the stored table has it


class LinkCells(NamedTuple):
    """The names in a link column, each with its row's place in the batch. A cell may hold a list of them."""

    rows: NDArray[np.int64]
    names: pa.Array


class RowBatch(NamedTuple):
    """Some rows, with values in the form of `relatrix.values.arrays`."""

    positions: NDArray[np.int64]  # among the table's rows, from 0
    labels: pa.RecordBatch
    types: pa.RecordBatch
    attributes: dict[str, pa.RecordBatch]
    links: dict[str, LinkCells]


@dataclass(eq=False)
class EntityTable:
    """Each row is an entity. `key` and `label` are places of columns."""

    type: str
    columns: list[Column]
    spool: Spool
    prefix: str = ""
    key: int | None = None
    label: list[int] = field(default_factory=list)
    where: str = ""  # for messages, such as " of the sheet 'Orders'"
    sheet: str | None = None
    shares_type: bool = False  # with another sheet of the file, so that only its own name tells it apart
    split: str | None = None  # these three are options of the import, or else the stored table's
    both_ways: bool = False
    missing: str | None = None
    keeps_apostrophes: bool = False
    is_from_database: bool = False
    is_export: bool = False  # whether Relatrix wrote the file
    remembered: TableDefinition | None = None  # the stored table that this one was taken for
    link_count: int = 0
    skipped: list[Sequence[str]] = field(default_factory=list)  # the cells of each bad row, where they are known

    def having(self, role: ColumnRole) -> list[Column]:
        """The columns that have this role, in order."""
        return [column for column in self.columns if column.role == role]

    def attributes(self) -> list[Column]:
        """The attribute columns in which some row has a value."""
        return [column for column in self.having("attribute") if self._holds_values(column)]

    def _holds_values(self, column: Column) -> bool:
        survey = self.spool.surveys[column.place]
        return bool(survey.filled or (survey.levels or set()).difference(column.spelling.blanks))

    # One batch of the spool

    def names(self, rows: Rows) -> pa.Array:
        """Each row's entity name: its key, or its type and its number, after any prefix."""
        if self.key is None:
            return prefixed(f"{self.prefix}{self.type}/", pc.cast(pa.array(rows.numbers), pa.string()))
        return prefixed(self.prefix, rows.cells(self.key).texts)

    def labels(self, rows: Rows) -> pa.Array:
        """Each row's label, or null. A first and a last name are joined."""
        parts = [self.columns[place].spelling.filled(rows.cells(place)) for place in self.label]
        if len(parts) == 2:
            return pc.coalesce(pc.binary_join_element_wise(*parts, " "), *parts)
        return parts[0] if parts else pa.nulls(len(rows.lines), pa.string())

    def types(self, rows: Rows) -> pa.Array:
        """Each row's type: its own if a column gives one, or else the table's."""
        if not self.having("type"):
            return pa.repeat(self.type, len(rows.lines))
        types = rows.cells(self.having("type")[0].place).texts
        return types if self.is_export else pc.fill_null(types, self.type)

    def values(self, column: Column, rows: Rows) -> pa.RecordBatch:
        """Each row's value of an attribute. A stray text among numbers or dates stays as it was typed."""
        cells = rows.cells(column.place)
        values = arrays.encode(column.spelling.read(cells))
        if not column.spelling.may_have_strays(self.spool.surveys[column.place]):
            return values
        return arrays.with_texts(values, pc.if_else(column.spelling.strays(cells), cells.texts, None))

    def link_cells(self, column: Column, rows: Rows) -> LinkCells:
        """The names in a link column, before any prefix."""
        names = column.spelling.filled(rows.cells(column.place))
        places = np.arange(len(names))
        if self._has_pointed_integers(column):
            names = pc.replace_substring_regex(names, r"\.0$", "")
        if self.split:
            lists = pc.split_pattern(names, self.split)
            names = cleaned(pc.list_flatten(lists))
            places = pc.list_parent_indices(lists).to_numpy()
        return LinkCells(places[names.is_valid().to_numpy(zero_copy_only=False)], names.drop_null())

    def links(self, column: Column, rows: Rows) -> LinkCells:
        """The full names that a link column refers to. A database's cells have their prefix already."""
        cells = self.link_cells(column, rows)
        return cells if self.is_from_database else cells._replace(names=prefixed(column.prefix or "", cells.names))

    def _has_pointed_integers(self, column: Column) -> bool:
        """pandas writes 7 as 7.0 in a column with a blank. That is the key 7, unless the keys are written so too."""
        survey = self.spool.surveys[column.place]
        keys = None if self.key is None else self.spool.surveys[self.key]
        keys_are_pointed = keys is not None and keys.plain and keys.whole[0] and not keys.integers
        return survey.plain and survey.whole[0] and not keys_are_pointed

    # The whole table. Where `wanted` is given, it has an item for each row.

    def batches(self, wanted: Mask | None = None) -> Iterator[RowBatch]:
        """The rows as they are to be stored."""
        attributes = self.attributes()
        for positions, rows in self._rows(wanted):
            yield RowBatch(
                positions,
                arrays.encode(self.labels(rows)),
                arrays.encode(self.types(rows)),
                {column.name: self.values(column, rows) for column in attributes},
                {column.name: self.links(column, rows) for column in self.having("link")},
            )

    def all_names(self, wanted: Mask | None = None) -> Iterator[list[str]]:
        """The rows' entity names, a batch at a time."""
        for _, rows in self._rows(wanted):
            yield self.names(rows).fill_null("").to_numpy(zero_copy_only=False).tolist()

    def all_types(self) -> pa.Array:
        """Every row's type."""
        return pa.concat_arrays([self.types(rows) for rows in self.spool])

    def row_numbers(self) -> NDArray[np.int64]:
        """Every row's number from 1, with a gap for each row that was left out."""
        return np.concatenate([np.empty(0, np.int64), *(rows.numbers for rows in self.spool)])

    def skipped_names(self) -> list[str] | None:
        """Names that the bad rows may have had, or None where any row may be among them."""
        if self.skipped and (self.key is None or not all(self.skipped)):
            return None
        texts = cleaned(pa.array([cell for cells in self.skipped for cell in cells], pa.string()))
        return list(prefixed(self.prefix, texts.drop_null()).to_pylist())

    def _rows(self, wanted: Mask | None) -> Iterator[tuple[NDArray[np.int64], Rows]]:
        end = 0
        for rows in self.spool:
            positions = np.arange(end, end + len(rows.lines))
            end += len(positions)
            if wanted is None or wanted[positions].all():
                yield positions, rows
            elif wanted[positions].any():
                kept = wanted[positions]
                yield positions[kept], Rows(rows.numbers[kept], rows.lines[kept], rows.batch.filter(kept))

    def definition(self) -> TableDefinition:
        """What the graph remembers of the table for its next import."""
        with_values = {column.place for column in self.attributes()}
        return TableDefinition(
            type=self.type,
            prefix=self.prefix,
            sheet=self.sheet if self.shares_type else None,
            shape="typed_rows" if self.having("type") else "rows",
            columns=[_define(column, column.place in with_values) for column in self.columns],
            label=[self.columns[place].heading for place in self.label],
            split=self.split,
            both_ways=self.both_ways,
            missing=self.missing,
            keeps_apostrophes=self.keeps_apostrophes,
        )

    def reading(self) -> TableReading:
        """What the import's reply says of the table."""
        kinds = {column.place: column.spelling.kind for column in self.attributes()}
        return TableReading(
            key=None if self.key is None else self.columns[self.key].name,
            label="+".join(self.columns[place].name for place in self.label) or None,
            type=None if self.having("type") else self.type,
            prefix=self.prefix or None,
            sheet=self.sheet,
            entities=len(self.spool),
            columns=[TableColumn(name=one.name, role=one.role, kind=kinds.get(one.place)) for one in self.columns],
            remembered=self.remembered is not None,
        )


@dataclass(eq=False)
class JoinTable:
    """A database's table of just two foreign keys. Each row is a fact."""

    relation: str
    prefix: str
    pairs: list[tuple[pa.Array, pa.Array]]  # the names of subjects and of objects, a batch at a time

    def definition(self) -> TableDefinition:
        """What the graph remembers of the table for its next import."""
        column = ColumnDefinition(heading=self.relation, name=self.relation, role="link")
        return TableDefinition(type=self.relation, prefix=self.prefix, shape="links", columns=[column])


def _define(column: Column, has_values: bool) -> ColumnDefinition:
    """The column's stored form. One that is empty this time keeps the spelling that it had."""
    earlier = column.remembered.spelling if column.remembered and column.role == "attribute" else {}
    return ColumnDefinition(
        heading=column.heading,
        name=column.name,
        role=column.role,
        spelling=column.spelling.to_json() if has_values else earlier,
        prefix=column.prefix,
        parts=column.parts,
        refers_to=column.refers_to,
    )


def prefixed(prefix: str, names: pa.Array) -> pa.Array:
    """The names, each with the prefix before it."""
    return pc.binary_join_element_wise(prefix, names, "") if prefix else names


def hashes(table: EntityTable, place: int) -> NDArray[np.int64]:
    """The hashes of a column's texts, sorted. At 8 bytes a row, they are all that is held to find repeated keys."""
    parts = [hashed(rows.cells(place).texts) for rows in table.spool]
    joined = np.concatenate([np.empty(0, np.int64), *parts])
    joined.sort()
    return joined


def hashed(texts: pa.Array) -> NDArray[np.int64]:
    """A hash of each text. It is valid only within this process."""
    return np.fromiter(map(hash, texts.to_numpy(zero_copy_only=False)), np.int64, len(texts))
