"""The kind and spelling of each column of a sheet, and the name of its attribute in the graph."""

from collections.abc import Mapping
from dataclasses import replace

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import shown
from relatrix.ingest.tables import headings
from relatrix.ingest.tables.entities import Column, EntityTable
from relatrix.ingest.tables.headings import Heading
from relatrix.ingest.tables.options import items
from relatrix.ingest.tables.remembered import spelling_of
from relatrix.ingest.tables.survey import Survey
from relatrix.ingest.tables.values import Speller, Spelling, infer_kind, text_kind
from relatrix.schemas.entities import AttributeKind


def spell_columns(
    table: EntityTable,
    heads: list[Heading],
    chosen: Mapping[int, AttributeKind],
    delimiter: str | None,
    collector: Collector,
) -> None:
    """Gives each column its spelling. `chosen` has the kinds that the options give, by place."""
    surveys = table.spool.surveys
    kinds = {
        column.place: chosen.get(column.place) or _choose_kind(table, column, heads[column.place], collector)
        for column in table.having("attribute")
    }
    speller = Speller([(kind, surveys[place]) for place, kind in kinds.items()], delimiter, collector)
    for column in table.columns:
        survey = surveys[column.place]
        head = heads[column.place]
        if column.role == "attribute":
            stated = head._replace(kind=chosen.get(column.place, head.kind))
            column.spelling = spell_attribute(speller, column, kinds[column.place], survey, stated)
            if table.is_export and column.spelling.kind == "date":
                column.spelling = replace(column.spelling, plain=True)
        elif column.role in ("label", "link") and not table.is_export:
            column.spelling = Spelling("text", blanks=speller.blanks(column.name, survey))
        if table.missing is not None and collector.options.missing is None and column.role != "key":
            _apply_stored_missing(column, table.missing)


def spell_attribute(speller: Speller, column: Column, kind: AttributeKind, survey: Survey, stated: Heading) -> Spelling:
    """An attribute's spelling, from its cells and, while it is of the same kind, from the stored table's."""
    earlier = spelling_of(column)
    return speller.spelling(kind, survey, stated, earlier if earlier and earlier.kind == kind else None)


def _apply_stored_missing(column: Column, missing: str) -> None:
    """As the option does, the list replaces the usual blanks among words, and adds to those among numbers."""
    usual = column.spelling.blanks if column.spelling.kind in ("number", "date") else ()
    column.spelling = replace(column.spelling, blanks=tuple(dict.fromkeys([*usual, *items(missing)])))


def _choose_kind(table: EntityTable, column: Column, head: Heading, collector: Collector) -> AttributeKind:
    """The column's kind. One that the graph has declared holds, since a few more rows must not change an attribute.

    A new column that plainly is not of that kind is renamed.
    """
    if head.kind:
        return head.kind
    survey = table.spool.surveys[column.place]
    kind = text_kind(survey) if head.textual else infer_kind(head.name, survey)
    stored = collector.stored_kinds.get(column.name)
    if stored is None or stored == kind:
        _note_mixed(head, kind, survey, collector)
        return kind
    if not column.remembered and _is_mostly_stray(stored, survey):
        name = column.name
        column.name = f"{table.type}.{name}"
        detail = f"{shown(name)}{table.where} is no {stored}, as the graph has it, so it is {shown(column.name)}."
        collector.warn(f"column_renamed {column.name}", detail)
        return collector.stored_kinds.get(column.name, kind)
    if kind in ("number", "date") and not column.remembered and not headings.names_a_code(head.name):
        detail = f"{shown(head.name)} was read as a {stored}, as the graph has it."
        collector.warn(f"stored_kind {head.name}", f"{detail} To change that, pass kinds={head.name}:{kind}.")
    return stored


def _is_mostly_stray(kind: AttributeKind, survey: Survey) -> bool:
    tally = {"number": survey.numbers, "date": survey.dates}.get(kind)
    return tally is not None and tally.unreadable > max(tally.readable, 1)


def _note_mixed(head: Heading, kind: AttributeKind, survey: Survey, collector: Collector) -> None:
    """Warns of a column that is mostly numbers or dates, but was read as another kind."""
    if survey.code or head.textual or headings.names_a_code(head.name):
        return
    for other, tally in (("number", survey.numbers), ("date", survey.dates)):
        if kind != other and tally.stray and tally.readable > tally.unreadable:
            detail = (
                f"The column {shown(head.name)} is mostly {other}s, but was read as a {kind} for cells such as "
                f"{shown(tally.stray.text)} on line {tally.stray.line}. If they mean no value, list them in `missing`."
            )
            collector.warn(f"mixed_column {head.name}", detail)
