"""The names of several tables' rows, and the facts in their link columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, listed, shown
from relatrix.ingest.tables import headings
from relatrix.ingest.tables.body import cleaned
from relatrix.ingest.tables.entities import Column, EntityTable, hashed, hashes, prefixed
from relatrix.ingest.tables.spool import Rows
from relatrix.schemas.entities import AttributeKind


def keep_apart(tables: Sequence[EntityTable], collector: Collector) -> None:
    """Row 1 of two sheets is two entities, and a column's name must mean one kind in the whole graph."""
    keys = [np.unique(hashes(table, table.key)) for table in tables if table.key is not None and len(tables) > 1]
    shared = len(keys) > 1 and len(np.unique(np.concatenate(keys))) < sum(map(len, keys))
    one_type = len({table.type for table in tables}) < len(tables)
    for table in tables:
        if shared if table.key is not None else one_type:
            table.prefix += f"{table.sheet}/"
    if shared:
        detail = "Several sheets have the same keys, so each name starts with its sheet's, as in"
        collector.warn("keys_prefixed", f"{detail} {shown(f'{tables[0].sheet}/…')}.")
    kinds: dict[str, AttributeKind] = {}
    for table in tables:
        for column in table.attributes():
            if kinds.setdefault(column.name, column.spelling.kind) != column.spelling.kind:
                if {kinds[column.name], column.spelling.kind} == {"category", "text"}:
                    column.spelling = replace(column.spelling, kind=kinds[column.name])
                    continue
                name, column.name = column.name, f"{table.sheet}.{column.name}"
                detail = (
                    f"{shown(name)}{table.where} is no {kinds[name]}, as it is before, so it is {shown(column.name)}."
                )
                collector.warn(f"column_renamed {column.name}", detail)


def add_links(table: EntityTable, tables: Sequence[EntityTable], collector: Collector) -> None:
    for column in table.having("link"):
        prefix = column.prefix if column.prefix is not None else _prefix(table, column, tables, collector)
        for rows in table.spool:
            places, names = _linked(table, column, rows, collector.options.split)
            ends = [table.names(rows).take(places), prefixed(prefix, names)]
            for subjects, objects in [ends, ends[::-1]][: 1 + collector.options.both_ways]:
                collector.add_columns(rows.lines[places], [subjects, pa.repeat(column.name, len(places)), objects])
    for column in table.attributes():
        others = [other for other in tables if other is not table and other.key is not None]
        if headings.is_some_id(column.name) and (others := [one for one in others if _is_about(column, one)]):
            detail = f"{shown(column.name)}{table.where} seems to name rows of {shown(others[0].sheet or '')}."
            collector.warn(f"link_suggested {column.name}", f"{detail} To make facts of it, pass links={column.name}.")


def _linked(table: EntityTable, column: Column, rows: Rows, split: str | None) -> tuple[np.ndarray, pa.Array]:
    """Each name in the column, with its row's place."""
    names, places = column.spelling.filled(rows.cells(column.place)), np.arange(len(rows.lines))
    survey = table.spool.surveys[column.place]
    keys = None if table.key is None else table.spool.surveys[table.key]
    pointed_keys = keys and keys.plain and keys.whole[0] and not keys.integers
    if survey.plain and survey.whole[0] and not pointed_keys:  # pandas writes 7 as 7.0 in a column that has a blank
        names = pc.replace_substring_regex(names, r"\.0$", "")
    if split:
        lists = pc.split_pattern(names, split)
        names, places = cleaned(pc.list_flatten(lists)), pc.list_parent_indices(lists).to_numpy()
    return places[names.is_valid().to_numpy(zero_copy_only=False)], names.drop_null()


def _is_about(column: Column, table: EntityTable) -> bool:
    key = table.columns[table.key or 0].name
    return headings.is_about(column.name, table.sheet or table.type) or (
        column.name == key and not headings.is_own_id(key)
    )


def _prefix(table: EntityTable, column: Column, tables: Sequence[EntityTable], collector: Collector) -> str:
    """Where keys have prefixes, a cell that holds a bare key needs the same."""
    keyed = [one for one in tables if one.key is not None]
    if not any(one.prefix for one in keyed):
        return ""
    parts = (hashed(_linked(table, column, rows, collector.options.split)[1]) for rows in table.spool)
    names = np.unique(np.concatenate([np.empty(0, np.int64), *parts]))
    holders = [one for one in keyed if 2 * np.isin(names, hashes(one, one.key or 0)).sum() > len(names)]
    named = [one for one in holders if _is_about(column, one)]
    if table in holders and headings.names_a_peer(column.name):
        named.append(table)
    # Numbers are in every table, so only a column's name can say whose they are.
    certain = named or ([] if table.spool.surveys[column.place].numbers.readable else holders)
    if len({one.prefix for one in certain}) == 1:
        return certain[0].prefix
    choices = [f"links={column.name}:{one.prefix}" for one in holders]
    if len(tables) > 1 and holders:
        cause = f"{shown(column.name)}{table.where} may name rows of {listed([one.sheet or '' for one in holders])}"
        raise ambiguous(f"{cause}. Pass {' or '.join(choices)}.")
    if holders:
        detail = f"The names in {shown(column.name)} have no prefix. If they are this table's keys, pass {choices[0]}"
        collector.warn(f"link_prefix {column.name}", detail)
    return ""
