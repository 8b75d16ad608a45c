"""Finding the rows of a table that cannot be stored, and the stray texts among its numbers and dates."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.collector import BAD_ROWS, Collector
from relatrix.ingest.problems import shown
from relatrix.ingest.tables.entities import Column, EntityTable, hashed, hashes
from relatrix.ingest.tables.spool import Rows
from relatrix.schemas.files import Stray
from relatrix.schemas.limits import NAME_BYTES, VALUE_BYTES

_STRAYS_NAMED = 3  # in a column's warning


def check_rows(table: EntityTable, collector: Collector) -> None:
    """Reports each row that cannot be stored, and leaves it out of the table."""
    for column in table.having("attribute"):
        if not column.spelling.may_have_strays(table.spool.surveys[column.place]):
            continue
        if collector.options.on_error in ("fail", "skip"):
            _refuse_strays(table, column, collector)
        else:
            _report_strays(table, column, collector)
    for rows in table.spool:
        _check_names(table, rows, collector)
        _check_value_sizes(table, rows, collector)
    if table.key is not None:
        _check_repeated_keys(table, table.key, collector)


def _report_strays(table: EntityTable, column: Column, collector: Collector) -> None:
    """Warns of the texts among a column's numbers or dates, and lists the first of them."""
    count = 0
    first: list[Stray] = []
    for rows in table.spool:
        cells = rows.cells(column.place)
        strays = cells.where(column.spelling.strays(cells))
        count += len(strays.lines)
        listed = strays.part(slice(BAD_ROWS - len(first)))
        for line, text in zip(listed.lines.tolist(), listed.texts.to_pylist(), strict=True):
            first.append(Stray(line=line, column=column.name, text=text))
    if not count:
        return
    collector.strays = sorted([*collector.strays, *first], key=lambda stray: stray.line)[:BAD_ROWS]
    examples = ", ".join(f"{shown(stray.text)} on line {stray.line}" for stray in first[:_STRAYS_NAMED])
    detail = (
        f"The column {shown(column.name)}{table.where} holds {column.spelling.kind}s. Other texts were stored as "
        f"typed, and are learned from as blanks: {examples}."
    )
    collector.count(f"stray_value {column.name}{table.where}", detail, count)


def _refuse_strays(table: EntityTable, column: Column, collector: Collector) -> None:
    for rows in table.spool:
        cells = rows.cells(column.place)
        for place in _places(column.spelling.strays(cells)):
            cause = (
                f"the column {shown(column.name)}{table.where} holds {column.spelling.kind}s, and "
                f"{shown(cells.texts[place].as_py())} is none (missing=TEXT reads it as no value, and "
                f"kinds={column.name}:text keeps the column as it is)"
            )
            _refuse(table, rows, place, cause, collector)


def _check_names(table: EntityTable, rows: Rows, collector: Collector) -> None:
    names = table.names(rows)
    if table.key is not None:
        cause = f"the key {shown(table.columns[table.key].name)}{table.where} is empty"
        for place in _places(names.is_null()):
            _refuse(table, rows, place, cause, collector)
    too_long = f"{table.where} has over {NAME_BYTES:,} bytes"
    for what, texts in (("key", names), ("label", table.labels(rows)), ("type", table.types(rows))):
        for place in _places(_are_too_long(texts)):
            _refuse(table, rows, place, f"the {what}{too_long}", collector)
    for column in table.having("link"):
        links = table.links(column, rows)
        for place in _places(_are_too_long(links.names)):
            _refuse(table, rows, int(links.rows[place]), f"a name in {shown(column.name)}{too_long}", collector)


def _check_value_sizes(table: EntityTable, rows: Rows, collector: Collector) -> None:
    for column in table.having("attribute"):
        texts = rows.cells(column.place).texts
        if texts.nbytes <= VALUE_BYTES:
            continue
        cause = (
            f"the cell in {shown(column.name)}{table.where} has over {VALUE_BYTES:,} bytes "
            f"(ignore={column.name} leaves the column out)"
        )
        for place in _places(pc.greater(pc.binary_length(texts), VALUE_BYTES)):
            _refuse(table, rows, place, cause, collector)


def _check_repeated_keys(table: EntityTable, key: int, collector: Collector) -> None:
    """A row that repeats another is left out. One that has another's key and other values is a bad row."""
    ordered = hashes(table, key)
    repeated = np.unique(ordered[1:][ordered[1:] == ordered[:-1]])
    if not len(repeated):
        return
    compared = [column for column in table.columns if column.role != "ignored"]
    first_seen: dict[str, tuple[int, list[int]]] = {}  # each key's line, and a hash of each of its values
    for rows in table.spool:
        places = np.flatnonzero(np.isin(hashed(rows.cells(key).texts), repeated))
        names = table.names(rows).take(places).to_pylist()
        columns = [table.values(column, rows).take(places).to_pylist() for column in compared]
        for place, name, *values in zip(places, names, *columns, strict=True):
            line = int(rows.lines[place])
            value_hashes = [hash(repr(value)) for value in values]
            if name not in first_seen:
                first_seen[name] = line, value_hashes
                continue
            first_line, first_hashes = first_seen[name]
            pairs = zip(compared, first_hashes, value_hashes, strict=True)
            differing = next((column for column, before, now in pairs if before != now), None)
            if differing is None:
                table.spool.drop(int(rows.numbers[place]))
                collector.skip(
                    "repeated_rows", f"Line {line}{table.where} repeats line {first_line}, and was left out."
                )
            else:
                cause = (
                    f"line {first_line} and line {line}{table.where} have the same key, {shown(name)}, but differ in "
                    f"{shown(differing.name)} (key=COLUMN chooses another key, and key=none numbers the rows)"
                )
                _refuse(table, rows, place, cause, collector)


def _are_too_long(texts: pa.Array) -> pa.Array:
    return pc.greater(pc.binary_length(texts), NAME_BYTES)


def _places(mask: pa.Array) -> Iterator[int]:
    yield from pc.indices_nonzero(pc.fill_null(mask, False)).to_pylist()


def _refuse(table: EntityTable, rows: Rows, place: int, cause: str, collector: Collector) -> None:
    """Leaves one row of the batch out of the table, and reports it as a bad row."""
    if table.spool.drop(int(rows.numbers[place])):
        key = None if table.key is None else rows.cells(table.key).texts[place].as_py()
        table.skipped.append([key] if key else [])
        collector.bad_row(int(rows.lines[place]), cause)
