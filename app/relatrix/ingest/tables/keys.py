"""Which column is a table's key, and which its label, where nothing says."""

import re

import numpy as np
import pyarrow.compute as pc

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import shown
from relatrix.ingest.tables import headings
from relatrix.ingest.tables.entities import Column, EntityTable, hashes
from relatrix.ingest.tables.header import Header
from relatrix.ingest.tables.headings import Heading

_INDEX_HEADING = re.compile(r"(?:Unnamed: 0(?:\.\d+)?)?")  # under which pandas and R write their rows' names


def default_key(table: EntityTable, heads: list[Heading], header: Header, collector: Collector) -> int | None:
    """The key's place, or None to number the rows. An unnamed column that only counts the rows becomes ignored."""
    index = _named_index(table, header)
    for column, head in zip(table.columns, heads, strict=True):
        if head.role == "key" and column.role != "ignored":
            return column.place
    if index and table.spool.surveys[index.place].numbers.unreadable:
        return index.place
    free = _filled_attributes(table)
    own_ids = sorted((column for column in free if headings.is_own_id(column.name)), key=lambda one: len(one.name))
    own_ids += [one for one in free if headings.is_some_id(one.name) and headings.is_about(one.name, table.type)]
    if own_ids and (collector.options.on_error == "skip" or not _has_blanks(table, own_ids[0].place)):
        return own_ids[0].place
    if not own_ids and index and table.spool.surveys[index.place].whole[0]:  # such as years
        return index.place
    # Any other id may be another table's, which rows then share.
    doubtful = own_ids or [column for column in free[:1] if headings.is_some_id(column.name)]
    if doubtful and _are_keys(table, doubtful[0].place):
        return doubtful[0].place
    if doubtful:
        cause = f"{shown(doubtful[0].name)}{table.where} has repeats or blanks"
        collector.warn("rows_numbered", f"{cause}, so it is no key, and the rows were numbered.")
    return None


def default_label(table: EntityTable, name: str) -> list[int]:
    """The places of the label's columns: a name or a title, unless its few values repeat, as `Mr` or `spam` do."""
    names = [column.name if column.role in ("attribute", "key") else "" for column in table.columns]
    for places in headings.label_columns(names, name):
        survey = table.spool.surveys[places[-1]]
        varied = survey.levels is None or 2 * len(survey.levels) > survey.filled
        if not varied and table.key is not None:  # it may be whole rows that repeat
            varied = 2 * len(survey.levels or ()) > len(np.unique(hashes(table, table.key)))
        if survey.filled and varied and survey.numbers.unreadable:
            return places
    return []


def _filled_attributes(table: EntityTable) -> list[Column]:
    return [column for column in table.having("attribute") if table.spool.surveys[column.place].filled]


def _named_index(table: EntityTable, header: Header) -> Column | None:
    """A data frame's index, if it has names of its own that could be keys."""
    if not (header.line and any(header.cells)):
        return None
    unnamed = [one for one in _filled_attributes(table) if _INDEX_HEADING.fullmatch(header.cells[one.place])]
    indexes = [one for at, one in enumerate(unnamed) if one.place == at or header.cells[one.place]]
    for column in indexes:
        if _counts_rows(table, column.place):
            column.role = "ignored"
    if indexes and indexes[0].role != "ignored" and _are_keys(table, indexes[0].place):
        return indexes[0]
    return None


def _has_blanks(table: EntityTable, place: int) -> bool:
    is_full = table.spool.surveys[place].filled == len(table.spool)
    return not is_full and any(rows.cells(place).texts.null_count for rows in table.spool)


def _are_keys(table: EntityTable, place: int) -> bool:
    """Whether every row has a value in this column, and no two have the same."""
    ordered = hashes(table, place)
    return table.spool.surveys[place].filled == len(table.spool) and bool((ordered[1:] != ordered[:-1]).all())


def _counts_rows(table: EntityTable, place: int) -> bool:
    """Whether the column only numbers the rows, also of a data frame that was filtered, shuffled or joined."""
    survey = table.spool.surveys[place]
    if not survey.plain or survey.filled < len(table.spool) or not survey.whole[0]:
        return False
    parts = (pc.cast(rows.cells(place).texts, "double").to_numpy() for rows in table.spool)
    first = next(parts)
    least = min([first.min(), *(part.min() for part in parts)])
    in_runs = least <= 1 and 2 * np.count_nonzero(np.diff(first) == 1) >= len(first) - 1
    return bool(0 <= least <= len(table.spool) and (in_runs or _are_keys(table, place)))
