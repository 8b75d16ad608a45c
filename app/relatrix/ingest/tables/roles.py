"""Reading one wide table: which column is the key, which the label, and what the others hold."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow.compute as pc

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, bad_option, listed, shown
from relatrix.ingest.sources.batches import Table, filled
from relatrix.ingest.tables import headings
from relatrix.ingest.tables.body import Body
from relatrix.ingest.tables.entities import Column, EntityTable, hashes
from relatrix.ingest.tables.header import Header
from relatrix.ingest.tables.headings import Heading
from relatrix.ingest.tables.options import NONE, Choices
from relatrix.ingest.tables.survey import Survey
from relatrix.ingest.tables.values import Speller, Spelling, infer_kind, text_kind
from relatrix.schemas.entities import AttributeKind

_INDEX = re.compile(r"(?:Unnamed: 0(?:\.\d+)?)?")


def read_table(
    source: Table, header: Header, name: str, where: str, choices: Choices, file: BinaryIO, collector: Collector
) -> EntityTable:
    options, cells = collector.options, header.names()
    heads = _headings(header, cells)
    key, label, links = choices.one("key", cells), choices.one("label", cells), choices.links(cells)
    kinds, ignored = choices.kinds(cells), choices.ignored(cells)
    if both := sorted(ignored & {key, label, *links}):
        raise bad_option(f"{shown(cells[both[0]])} is in `ignore`, and also has a role. Leave it out of one.")
    heads = [Heading(head.name, "ignored") if place in ignored else head for place, head in enumerate(heads)]
    if key in links:
        raise bad_option(f"{shown(cells[key])} is both the key and in `links`. Leave it out of one.")
    for line, row in header.above:
        collector.count(
            "title_rows",
            f"Line {line}{where}, above the header, was left out: {listed([row[i] for i in filled(row)])}.",
        )

    codes = {place for place, head in enumerate(heads) if head.role or headings.names_a_code(head.name)}
    codes |= {place for place in (key, label, *links) if place is not None}
    spool = Body(source, header, codes, where, collector).spool(file)
    if "id" in cells and "category" in cells:  # KGX
        categories = spool.surveys[cells.index("category")].levels
        if categories and all("biolink:" in category for category in categories):
            heads[cells.index("category")] = Heading("category", "type")
    columns = [Column(head.name, place) for place, head in enumerate(heads)]
    table = EntityTable(options.type or name, columns, spool, options.prefix or "", where=where)
    for column, head in zip(columns, heads, strict=True):
        if column.place in links or head.role == "link":
            column.role, column.prefix = "link", links.get(column.place)
        elif head.role == "type":
            column.role = "ignored" if options.type or table.having("type") else "type"
        elif head.role == "ignored" or (not header.cells[column.place] and not spool.surveys[column.place].filled):
            column.role = "ignored"

    table.key = key if key is not None or options.key == NONE else _default_key(table, heads, header, collector)
    if table.key is not None:
        columns[table.key].role = "key"
        _note_id_space(table, heads[table.key], collector)
    if label is not None:
        table.label = [label]
    elif options.label != NONE:
        table.label = [1] * (1 not in ignored) if header.exported else default_label(table, name)
    if len(table.label) == 1 and columns[table.label[0]].role == "attribute" and table.label[0] not in kinds:
        columns[table.label[0]].role = "label"
    _spell(table, heads, kinds, source, header, collector)
    return table


def _headings(header: Header, cells: list[str]) -> list[Heading]:
    heads = [headings.parse(cell, header.exported) for cell in cells]
    if header.exported:
        heads[:3] = Heading("name", "key"), Heading("label", textual=True), Heading("type", "type")
    own = [head.name for head in heads[3 * header.exported :] if head.role is None]
    if len(set(own)) < len(own):
        raise ambiguous(f"two of {listed(cells)} differ only in their kinds. Rename one.", header.line)
    return heads


def _default_key(table: EntityTable, heads: list[Heading], header: Header, collector: Collector) -> int | None:
    free = [column for column in table.having("attribute") if table.spool.surveys[column.place].filled]
    marked = [place for place, head in enumerate(heads) if head.role == "key"]
    # As pandas and R write their rows' names, or only their numbers.
    unnamed = [one for one in free if _INDEX.fullmatch(header.cells[one.place]) and header.line and any(header.cells)]
    indexes = [one for at, one in enumerate(unnamed) if one.place == at or header.cells[one.place]]
    for column in indexes:
        if _counts_rows(table, column.place):
            free.remove(column)
            column.role = "ignored"
    named = [one.place for one in indexes[:1] if one in free and _are_keys(table, one.place)]
    if named and table.spool.surveys[named[0]].numbers.unreadable:
        marked += named
    plain = sorted((column for column in free if headings.is_own_id(column.name)), key=lambda one: len(one.name))
    about = [one for one in free if headings.is_some_id(one.name) and headings.is_about(one.name, table.type)]
    if found := marked or [column.place for column in plain + about]:
        return found[0]
    if named and table.spool.surveys[named[0]].whole[0]:  # such as years
        return named[0]
    # Any other id may be another table's, which rows then share.
    if free and headings.is_some_id(free[0].name) and _are_keys(table, free[0].place):
        return free[0].place
    if free and headings.is_some_id(free[0].name):
        detail = (
            f"{shown(free[0].name)}{table.where} has repeats or blanks, so it is no key, and the rows were numbered."
        )
        collector.warn("rows_numbered", detail)
    return None


def _are_keys(table: EntityTable, place: int) -> bool:
    ordered = hashes(table, place)
    return table.spool.surveys[place].filled == len(table.spool) and bool((ordered[1:] != ordered[:-1]).all())


def _counts_rows(table: EntityTable, place: int) -> bool:
    """Also those of a data frame that was filtered, shuffled or joined to another."""
    survey = table.spool.surveys[place]
    if not survey.plain or survey.filled < len(table.spool) or not survey.whole[0]:
        return False
    parts = (pc.cast(rows.cells(place).texts, "double").to_numpy() for rows in table.spool)
    first = next(parts)
    least = min([first.min(), *(part.min() for part in parts)])
    in_runs = least <= 1 and 2 * np.count_nonzero(np.diff(first) == 1) >= len(first) - 1
    return bool(0 <= least <= len(table.spool) and (in_runs or _are_keys(table, place)))


def _note_id_space(table: EntityTable, head: Heading, collector: Collector) -> None:
    if head.space and not collector.options.type:
        table.type = head.space
    if head.space and not table.prefix:
        detail = f"The ids belong to the space {shown(head.space)}. If another has the same, pass prefix={head.space}:"
        collector.warn("id_space", detail)


def default_label(table: EntityTable, name: str) -> list[int]:
    """A column called a name or a title, unless its few values repeat, as `Mr` or a classifier's `spam` do."""
    names = [column.name if column.role in ("attribute", "key") else "" for column in table.columns]
    for places in headings.label_columns(names, name):
        survey = table.spool.surveys[places[-1]]
        varied = survey.levels is None or 2 * len(survey.levels) > survey.filled
        if not varied and table.key is not None:  # it may be whole rows that repeat
            varied = 2 * len(survey.levels or ()) > len(np.unique(hashes(table, table.key)))
        if survey.filled and varied and survey.numbers.unreadable:
            return places
    return []


def _spell(
    table: EntityTable,
    heads: list[Heading],
    chosen: Mapping[int, AttributeKind],
    source: Table,
    header: Header,
    collector: Collector,
) -> None:
    surveys, exported = table.spool.surveys, header.exported
    kinds = {
        column.place: chosen.get(column.place) or _kind(heads[column.place], surveys[column.place], collector)
        for column in table.having("attribute")
    }
    speller = Speller([(kind, surveys[place]) for place, kind in kinds.items()], source.delimiter, collector)
    for column in table.columns:
        survey, head = surveys[column.place], heads[column.place]
        if column.role == "attribute":
            stated = head._replace(kind=chosen.get(column.place, head.kind))
            column.spelling = speller.spelling(kinds[column.place], survey, stated)
            if exported and column.spelling.kind == "date":
                column.spelling = replace(column.spelling, plain=True)
        elif column.role in ("label", "link") and not exported:
            column.spelling = Spelling("text", blanks=speller.blanks(column.name, survey))


def _kind(head: Heading, survey: Survey, collector: Collector) -> AttributeKind:
    if head.kind:
        return head.kind
    kind = text_kind(survey) if head.textual else infer_kind(head.name, survey)
    name, stored = shown(head.name), collector.stored_kinds.get(head.name)
    if stored and stored != kind:  # a few more rows must not change what an attribute is
        if kind in ("number", "date") and not headings.names_a_code(head.name):
            detail = (
                f"{name} was read as a {stored}, as the graph has it. To change that, pass kinds={head.name}:{kind}."
            )
            collector.warn(f"stored_kind {head.name}", detail)
        return stored
    for other, tally in (("number", survey.numbers), ("date", survey.dates)):
        coded = survey.code or head.textual or headings.names_a_code(head.name)
        if kind != other and tally.stray and tally.readable > tally.unreadable and not coded:
            detail = (
                f"The column {name} is mostly {other}s, but was read as a {kind} for cells such as "
                f"{shown(tally.stray.text)} on line {tally.stray.line}. If they mean no value, list them in `missing`."
            )
            collector.warn(f"mixed_column {head.name}", detail)
    return kind
