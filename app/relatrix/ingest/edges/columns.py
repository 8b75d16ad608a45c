"""Choosing the subject, relation, object and truth columns."""

from collections.abc import Sequence
from typing import NamedTuple

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, bad_option, listed, shown
from relatrix.ingest.sources.batches import Line, Row, cell_at, filled
from relatrix.schemas.files import ImportOptions


class Columns(NamedTuple):
    """Positions from 0."""

    subject: int
    relation: int | None
    object: int
    holds: int | None = None

    @property
    def used(self) -> list[int]:
        """The columns that hold names."""
        return [column for column in self[:3] if column is not None]


def stated_columns(header: Row, options: ImportOptions) -> Columns:
    places = [_position(name, header, "columns") for name in headers.wanted_columns(options)]
    if len(set(places)) < len(places):
        raise bad_option("`columns` names one column twice. Give the subject, relation and object one each.")
    return Columns(places[0], places[1] if len(places) == 3 else None, places[-1], stated_truth(header, options))


def stated_truth(header: Row, options: ImportOptions) -> int | None:
    return _position(options.holds, header, "holds") if options.holds and options.holds != "none" else None


def label(header: Row, column: int) -> str:
    """What `columns` would call this column."""
    return cell_at(header, column) or str(column + 1)


def truth_key(cell: str) -> str:
    return headers.key(cell.rpartition(".")[2])  # in JSON it may be nested, as in `properties.negated`


def _position(name: str, header: Row, option: str) -> int:
    if (number := headers.column_number(name)) is not None:
        if not 1 <= number <= len(header):
            raise bad_option(f"`{option}` asks for column {number}, but the columns count from 1 to {len(header)}.")
        return number - 1
    matches = [column for column, cell in enumerate(header) if cell.strip() == name]
    matches = matches or [column for column in filled(header) if headers.key(header[column]) == headers.key(name)]
    if len(matches) != 1:
        problem = "matches several columns" if matches else "is no column's name"
        raise bad_option(f"In `{option}`, {shown(name)} {problem}. Give one of {listed(header)}, or a number from 1.")
    return matches[0]


class Headed:
    """A header, with the first rows below it."""

    def __init__(self, header: Line, rows: list[Row], ends: Sequence[str]) -> None:
        self._line, self._header = header
        self._ends = headers.end_columns([cell if not ends or cell in ends else "" for cell in header.cells])
        self._keys = [headers.key(cell) for cell in header.cells]
        self._values = [{cell_at(row, column).casefold() for row in rows} - {""} for column in range(len(self._keys))]
        self._truths = [bool(values) and values <= {*headers.TRUTH_VALUES, "not"} for values in self._values]
        self._types = {value for column in self._named({"type"}) for value in self._values[column]}

    def columns(self, collector: Collector) -> Columns:
        options = collector.options
        columns = stated_columns(self._header, options) if options.columns else self._name_columns(options)
        columns = columns._replace(holds=self._truth_column(columns.used, options))
        flags = [at for at, values in enumerate(self._values) if self._truths[at] and values & headers.FALSE_WORDS]
        names = [self._header[at] for at in flags if at not in columns]
        if names and not options.holds and columns.holds is None:
            detail = f"All rows were read as true. If one of {listed(names)} says which are, pass holds=COLUMN."
            collector.warn("truth_ignored", detail)
        if not options.columns and len(set(self._named({"source", "target"})).difference(columns)) == 2:
            names = [label(self._header, column) for column in (columns.subject, columns.object)]
            collector.warn("other_ends", f"Facts link {listed(names)}. To link source and target, pass `columns`.")
        # Gephi's Type column may give directions in a language that we do not know.
        gephi = {"source", "target"} <= set(self._keys) and columns.relation in self._named({"type"})
        doubtful = gephi and 0 < len(self._types) <= 2 and not options.columns
        if columns.relation is not None and (options.relation or doubtful):
            detail = f"Relations were read from the column {shown(label(self._header, columns.relation))}, and"
            remedy = "To give every row one relation, pass columns=S,O and relation=NAME."
            collector.warn("relation_column", f"{detail} `relation` only fills its empty cells. {remedy}")
        if self._types & headers.UNDIRECTED:
            note_undirected(collector)
        return columns

    def _named(self, keys: set[str]) -> list[int]:
        return [column for column, key in enumerate(self._keys) if key in keys]

    def _name_columns(self, options: ImportOptions) -> Columns:
        ends, relations = self._ends, self._relation_columns()
        if not ends:
            return self._in_order(relations, options)
        if len(ends) > 1 or len(relations) > 1:
            names = [label(self._header, column) for column in range(len(self._header))]
            names = [str(at) if names.count(name) > 1 or "," in name else name for at, name in enumerate(names, 1)]
            middles = [f"{names[column]}," for column in relations[:3]] or [""]
            choices = " or ".join(f"columns={names[s]},{r}{names[o]}" for s, o in ends[:3] for r in middles)
            what = "subject and object" if len(ends) > 1 else "relation"
            raise ambiguous(f"several columns could be the {what}. Pass {choices}.", self._line)
        if not relations and not options.relation:
            note = " An edge's direction is no relation." if self._types & headers.DIRECTIONS else ""
            raise ambiguous(
                f"none of the columns {listed(self._header)} holds relations.{note} Pass relation=NAME to give every "
                "row the same one, columns=S,R,O to name the column, or header=false if this row is a fact.",
                self._line,
            )
        return Columns(ends[0][0], relations[0] if relations else None, ends[0][1])

    def _truth_column(self, taken: list[int], options: ImportOptions) -> int | None:
        if options.holds:
            return stated_truth(self._header, options)
        keys = {column: truth_key(cell) for column, cell in enumerate(self._header) if column not in taken}
        found = [column for column, key in keys.items() if key in headers.AFFIRMING | headers.NEGATING]
        vague = headers.PERHAPS_AFFIRMING | headers.PERHAPS_NEGATING
        found = found or [column for column, key in keys.items() if key in vague and self._truths[column]]
        if len(found) > 1:
            names = listed([self._header[column] for column in found])
            raise ambiguous(f"each of {names} may say whether a row is true. Pass holds=COLUMN.", self._line)
        return found[0] if found else None

    def _relation_columns(self) -> list[int]:
        for tier in [{"label"}] * ("node1" in self._keys) + headers.RELATION_TIERS:  # KGTK's `label` comes first
            if found := [column for column in self._named(tier) if self._may_hold_relations(column)]:
                return [column for column in found if self._values[column]] or found
        return []

    def _may_hold_relations(self, column: int) -> bool:
        if self._keys[column] not in headers.VAGUE_RELATIONS or not any(self._values):
            return True
        values = self._values[column]
        return bool(values) and values.isdisjoint(headers.DIRECTIONS) and not self._truths[column]

    def _in_order(self, relations: list[int], options: ImportOptions) -> Columns:
        """With header=true and names that we do not know, the columns' order must do."""
        truth = self._truth_column([], options)
        places = [column for column in filled(self._header) if column != truth]
        if options.header and len(places) == 2 and options.relation:
            return Columns(places[0], None, places[1])
        if options.header and len(places) == 3 and not options.relation and not self._types & headers.DIRECTIONS:
            places.remove(relation := relations[0] if len(relations) == 1 and relations[0] in places else places[1])
            return Columns(places[0], relation, places[1])
        cause = f"it is not clear which of {listed(self._header)} are the subject, relation and object."
        raise ambiguous(f"{cause} Pass columns=S,R,O, or columns=S,O with relation=NAME.", self._line)


def note_undirected(collector: Collector) -> None:
    if not collector.options.both_ways:
        detail = "Each undirected edge gave one fact, from its source to its target. For two, pass both_ways=true."
        collector.warn("undirected", detail)
