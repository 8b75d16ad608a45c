"""The names of several sheets' rows, and whose rows the names in their link columns are."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, listed, shown
from relatrix.ingest.tables import headings
from relatrix.ingest.tables.entities import Column, EntityTable, hashed, hashes
from relatrix.schemas.entities import AttributeKind


def keep_apart(tables: Sequence[EntityTable], collector: Collector) -> None:
    """Gives prefixes to sheets whose keys clash, and new names to columns whose kinds clash.

    Row 1 of two sheets is two entities, and a column's name must mean one kind in the whole graph.
    """
    if len(tables) > 1:
        _prefix_sheets(tables, collector)
        _rename_clashing_attributes(tables, collector)


def _prefix_sheets(tables: Sequence[EntityTable], collector: Collector) -> None:
    """A sheet that the graph has already keeps its names."""
    keys = [np.unique(hashes(table, table.key)) for table in tables if table.key is not None]
    share_keys = len(keys) > 1 and len(np.unique(np.concatenate(keys))) < sum(map(len, keys))
    share_type = len({table.type for table in tables}) < len(tables)
    for table in tables:
        if table.remembered:
            continue
        if table.key is not None and share_keys:
            table.prefix += f"{table.sheet}/"
            detail = f"Several sheets have the same keys, so each name starts with its sheet's, as in {table.prefix!r}."
            collector.warn("keys_prefixed", detail)
        elif table.key is None and share_type:
            table.prefix += f"{table.sheet}/"
        else:
            table.shares_type = share_type


def _rename_clashing_attributes(tables: Sequence[EntityTable], collector: Collector) -> None:
    kinds: dict[str, AttributeKind] = {}
    for table in tables:
        for column in table.attributes():
            first = kinds.setdefault(column.name, column.spelling.kind)
            if {first, column.spelling.kind} == {"category", "text"}:
                column.spelling = replace(column.spelling, kind=first)
            elif first != column.spelling.kind:
                name = column.name
                column.name = f"{table.sheet}.{name}"
                detail = f"{shown(name)}{table.where} is no {first}, as it is before, so it is {shown(column.name)}."
                collector.warn(f"column_renamed {column.name}", detail)


def resolve_links(table: EntityTable, tables: Sequence[EntityTable], collector: Collector) -> None:
    """Gives each link column the prefix of the sheet that it refers to, and suggests further links."""
    for column in table.having("link"):
        if column.prefix is None:
            column.prefix = _find_prefix(table, column, tables, collector)
    others = [other for other in tables if other is not table and other.key is not None]
    for column in table.attributes():
        named = [other for other in others if headings.is_some_id(column.name) and _is_about(column, other)]
        if named and not column.remembered:
            detail = f"{shown(column.name)}{table.where} seems to name rows of {shown(named[0].sheet or '')}."
            collector.warn(f"link_suggested {column.name}", f"{detail} To make facts of it, pass links={column.name}.")


def _is_about(column: Column, table: EntityTable) -> bool:
    key = table.columns[table.key or 0].name
    has_its_name = column.name == key and not headings.is_own_id(key)
    return has_its_name or headings.is_about(column.name, table.sheet or table.type)


def _find_prefix(table: EntityTable, column: Column, tables: Sequence[EntityTable], collector: Collector) -> str:
    """The prefix of the sheet whose keys a link column holds. Raises `ambiguous_file` if it may be several sheets'."""
    keyed = [one for one in tables if one.key is not None]
    if not any(one.prefix for one in keyed):
        return ""
    parts = (hashed(table.link_cells(column, rows).names) for rows in table.spool)
    names = np.unique(np.concatenate([np.empty(0, np.int64), *parts]))
    holders = [one for one in keyed if 2 * np.isin(names, hashes(one, one.key or 0)).sum() > len(names)]
    certain = [one for one in holders if _is_about(column, one)]
    if table in holders and headings.names_a_peer(column.name):
        certain.append(table)
    # Numbers are in every table, so only a column's name can say whose they are.
    if not certain and not table.spool.surveys[column.place].numbers.readable:
        certain = holders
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
