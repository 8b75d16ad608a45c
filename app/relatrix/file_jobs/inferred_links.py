"""Finding the foreign keys of tables that declare none, such as frames, from their columns' names and values."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.file_jobs.sqlite_tables import ROW_NUMBER
from relatrix.ingest.tables import headings
from relatrix_models.data import NO_ROW, Column, Database, ForeignKey, Table


def with_inferred_links(database: Database) -> Database:
    """A column refers to a table if it is named after that table or its key, and mostly holds its keys.

    Such a column is then a link alone, since an id is no quantity to learn from.
    """
    keys = {table.name: column for table in database.tables if (column := _find_key(table))}
    links = {table.name: _find_links(table, keys) for table in database.tables}
    referred_to = {link.target for own in links.values() for link in own}
    tables = []
    for table in database.tables:
        key = table.key
        if table.name in keys and (table.name in referred_to or headings.is_some_id(keys[table.name].name)):
            key = keys[table.name].name
        unwanted = {ROW_NUMBER, *(link.name for link in links[table.name])} - {key, table.label}
        columns = tuple(column for column in table.columns if column.name not in unwanted)
        if not columns:
            key, columns = ROW_NUMBER, (Column.from_numbers(ROW_NUMBER, np.arange(1, len(table) + 1)),)
        tables.append(replace(table, columns=columns, key=key, foreign_keys=links[table.name]))
    return Database(tuple(tables))


def _find_key(table: Table) -> Column | None:
    """Its own, or else its first column, if no value there repeats."""
    named = [column for column in table.columns if column.name != ROW_NUMBER]
    candidates = [column for column in named if column.name == table.key] or named[:1]
    for column in candidates:
        values = column.values[~column.is_blank]
        if column.kind != "date" and len(np.unique(values)) == len(values):
            return column
    return None


def _find_links(table: Table, keys: dict[str, Column]) -> tuple[ForeignKey, ...]:
    links = {link.name: link for link in table.foreign_keys}
    for column in table.columns:
        if column.kind == "date" or column is keys.get(table.name):
            continue
        for target, key in keys.items():
            if column.name in links or target == table.name or not _is_named_after(column, table, key, target):
                continue
            rows = _look_up(column, key)
            if 2 * rows.is_valid().true_count > np.count_nonzero(~column.is_blank):
                links[column.name] = ForeignKey(column.name, target, rows.fill_null(NO_ROW).to_numpy().astype(np.int64))
    return tuple(links.values())


def _is_named_after(column: Column, table: Table, key: Column, target: str) -> bool:
    name = column.name.removeprefix(f"{table.name}.")
    key_name = key.name.removeprefix(f"{target}.")
    if headings.words(name) == headings.words(key_name):
        return not headings.is_own_id(name)
    words = headings.words(name)
    return headings.is_about(name, target) and (len(words) == 1 or headings.is_some_id(name) or words[-1] == "name")


def _look_up(column: Column, key: Column) -> pa.Array:
    """Each value's row among the keys, or null. pandas writes 7 as 7.0 in a column with a blank."""
    if column.kind == key.kind == "number":
        values, keys = (pa.array(one.values, from_pandas=True) for one in (column, key))
        return pc.index_in(values, keys, skip_nulls=True)
    return pc.index_in(column.texts, key.texts, skip_nulls=True)
