"""Choosing the subject, relation, object and truth columns under a header."""

import csv
from dataclasses import dataclass, replace
from typing import Self

from relatrix.formats import headers
from relatrix.formats.cells import Line, Row, cell_at, filled
from relatrix.formats.collector import Collector
from relatrix.formats.problems import ambiguous, bad_option, listed, shown
from relatrix.schemas.files import ImportOptions


@dataclass(frozen=True)
class Columns:
    """Positions from 0."""

    subject: int
    relation: int | None
    object: int
    truth: int | None = None

    @property
    def used(self) -> list[int]:
        """The columns that hold names."""
        return [column for column in (self.subject, self.relation, self.object) if column is not None]

    @classmethod
    def chosen(cls, header: Row, options: ImportOptions) -> Self:
        """As `columns` and `holds` say."""
        places = [_position(name, header, "columns") for name in wanted_columns(options)]
        if len(set(places)) < len(places):
            raise bad_option("`columns` names one column twice. Give the subject, relation and object one each.")
        return cls(places[0], places[1] if len(places) == 3 else None, places[-1], cls.stated_truth(header, options))

    @staticmethod
    def stated_truth(header: Row, options: ImportOptions) -> int | None:
        return _position(options.holds, header, "holds") if options.holds and options.holds != "none" else None


def wanted_columns(options: ImportOptions) -> list[str]:
    if not options.columns:
        return []
    try:
        names = [name.strip() for name in next(csv.reader([options.columns], skipinitialspace=True))]
    except csv.Error:
        names = []
    if len(names) == 3 and not names[1]:
        del names[1]
    if all(names) and (len(names) == 3 or (len(names) == 2 and options.relation)):
        return names
    raise bad_option(
        f"columns={shown(options.columns)} should be S,R,O: the subject, relation and object columns, by name or by "
        "number from 1. For a file with no relation column, pass columns=S,O and relation=NAME."
    )


def column_number(name: str) -> int | None:
    return int(name) if name.isascii() and name.isdigit() and len(name) < 10 else None


def label(header: Row | None, column: int) -> str:
    """What `columns` would call this column."""
    return cell_at(header or [], column) or str(column + 1)


def _position(name: str, header: Row, option: str) -> int:
    number = column_number(name)
    if number is not None:
        if not 1 <= number <= len(header):
            raise bad_option(f"`{option}` asks for column {number}, but the columns count from 1 to {len(header)}.")
        return number - 1
    matches = [column for column, cell in enumerate(header) if cell.strip() == name]
    matches = matches or [column for column in filled(header) if headers.key(header[column]) == headers.key(name)]
    if len(matches) != 1:
        problem = "matches several columns" if matches else "is no column's name"
        raise bad_option(f"In `{option}`, {shown(name)} {problem}. Give one of {listed(header)}, or a number from 1.")
    return matches[0]


def by_header(header: Line, rows: list[Row], collector: Collector) -> Columns:
    options = collector.options
    table = _Table(header, rows)
    if options.columns:
        columns = Columns.chosen(header.cells, options)
    else:
        columns = replace(table.name_columns(options), truth=Columns.stated_truth(header.cells, options))
    if not options.holds:
        columns = replace(columns, truth=table.truth_column(columns.used))
    if not options.holds and columns.truth is None and (flags := table.flag_columns(columns.used)):
        detail = f"All rows were read as true. If one of {listed(flags)} says which are, pass holds=COLUMN."
        collector.warn("truth_ignored", detail)
    if options.relation and columns.relation is not None:
        collector.warn(
            "relation_column",
            f"Relations were read from the column {shown(label(header.cells, columns.relation))}, and `relation` only "
            "filled its empty cells. To use `relation` for every row, pass columns=S,O.",
        )
    if any("undirected" in table.values(column) for column in table.named({"type"})):
        collector.warn("undirected", "Each undirected edge gave one fact, from its source to its target.")
    return columns


class _Table:
    def __init__(self, header: Line, rows: list[Row]) -> None:
        self._line, self._header = header
        self._keys = [headers.key(cell) for cell in header.cells]
        self._rows = rows

    def named(self, keys: set[str]) -> list[int]:
        return [column for column, key in enumerate(self._keys) if key in keys]

    def values(self, column: int) -> set[str]:
        return {cell_at(row, column).casefold() for row in self._rows} - {""}

    def name_columns(self, options: ImportOptions) -> Columns:
        ends = headers.end_columns(self._header)
        relations = self._relation_columns()
        if not ends:
            return self._in_order(relations, options)
        if len(ends) > 1 or len(relations) > 1:
            choices = [
                ",".join(self._unique_label(column) for column in (subject, *relation, object_))
                for subject, object_ in ends[:3]
                for relation in [[column] for column in relations[:3]] or [[]]
            ]
            what = "subject and object" if len(ends) > 1 else "relation"
            cause = f"several columns could be the {what}. Pass columns={' or columns='.join(choices)}."
            raise ambiguous(cause, self._line)
        if not relations and not options.relation:
            note = " Directed and Undirected are no relations." if self._has_directions() else ""
            raise ambiguous(
                f"none of the columns {listed(self._header)} holds relations.{note} Pass relation=NAME to give every "
                "row the same one, columns=S,R,O to name the column, or header=false if this row is a fact.",
                self._line,
            )
        return Columns(ends[0][0], relations[0] if relations else None, ends[0][1])

    def truth_column(self, taken: list[int]) -> int | None:
        # In JSON, a relationship's own fields may be nested, as in `properties.negated`.
        keys = {column: truth_key(cell) for column, cell in enumerate(self._header) if column not in taken}
        found = [column for column, key in keys.items() if key in headers.AFFIRMING | headers.NEGATING]
        vague = headers.PERHAPS_AFFIRMING | headers.PERHAPS_NEGATING
        found = found or [column for column, key in keys.items() if key in vague and self._holds_truths(column)]
        if len(found) > 1:
            names = listed([self._header[column] for column in found])
            raise ambiguous(f"each of {names} may say whether a row is true. Pass holds=COLUMN.", self._line)
        return found[0] if found else None

    def flag_columns(self, taken: list[int]) -> list[str]:
        """The names of other columns that hold truth values in words, some of them false."""
        return [
            self._header[column]
            for column in filled(self._header)
            if column not in taken and self.values(column) & headers.FALSE_WORDS and self._holds_truths(column)
        ]

    def _relation_columns(self) -> list[int]:
        kgtk = [{"label"}] if "node1" in self._keys else []
        for tier in kgtk + headers.RELATION_TIERS:
            if found := [column for column in self.named(tier) if self._may_hold_relations(column)]:
                return [column for column in found if self.values(column)] or found
        return []

    def _may_hold_relations(self, column: int) -> bool:
        if self._keys[column] not in headers.VAGUE_RELATIONS or not self._rows:
            return True
        values = self.values(column)
        return bool(values) and values.isdisjoint(headers.DIRECTIONS) and not self._holds_truths(column)

    def _holds_truths(self, column: int) -> bool:
        values = self.values(column)
        return bool(values) and values <= {*headers.TRUTH_VALUES, "not"}

    def _has_directions(self) -> bool:
        return any(self.values(column) & headers.DIRECTIONS for column in self.named({"type"}))

    def _in_order(self, relations: list[int], options: ImportOptions) -> Columns:
        """With header=true and names that we do not know, the columns' order must do."""
        truth = Columns.stated_truth(self._header, options) if options.holds else self.truth_column([])
        places = [column for column in filled(self._header) if column != truth]
        if options.header and len(places) == 2 and options.relation:
            return Columns(places[0], None, places[1])
        if options.header and len(places) == 3 and not options.relation and not self._has_directions():
            relation = relations[0] if len(relations) == 1 and relations[0] in places else places[1]
            places.remove(relation)
            return Columns(places[0], relation, places[1])
        raise ambiguous(
            f"it is not clear which of {listed(self._header)} are the subject, relation and object. "
            "Pass columns=S,R,O, or columns=S,O with relation=NAME.",
            self._line,
        )

    def _unique_label(self, column: int) -> str:
        name = label(self._header, column)
        return name if self._header.count(self._header[column]) == 1 and "," not in name else str(column + 1)


def truth_key(cell: str) -> str:
    return headers.key(cell.rpartition(".")[2])
