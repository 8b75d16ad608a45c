"""Choosing the subject, relation, object and truth columns."""

from collections.abc import Sequence
from typing import NamedTuple

from relatrix.ingest import headers
from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, bad_option, listed, shown
from relatrix.ingest.sources.batches import Line, Row, cell_at, filled
from relatrix.schemas.common import Refusal
from relatrix.schemas.files import ImportOptions

_CHOICES_SHOWN = 3


class Columns(NamedTuple):
    """Positions from 0."""

    subject: int
    relation: int | None
    object: int
    holds: int | None = None

    @property
    def used(self) -> list[int]:
        """The columns that hold names."""
        return [column for column in (self.subject, self.relation, self.object) if column is not None]


def stated_columns(header: Row, options: ImportOptions) -> Columns:
    """The columns that the options `columns` and `holds` name."""
    places = [_find_column(name, header, "columns") for name in headers.wanted_columns(options)]
    if len(set(places)) < len(places):
        raise bad_option("`columns` names one column twice. Give the subject, relation and object one each.")
    relation = places[1] if len(places) == 3 else None
    return Columns(places[0], relation, places[-1], stated_truth(header, options))


def stated_truth(header: Row, options: ImportOptions) -> int | None:
    """The column that the option `holds` names, if any."""
    if not options.holds or options.holds == "none":
        return None
    return _find_column(options.holds, header, "holds")


def label(header: Row, column: int) -> str:
    """What the option `columns` would call this column: its heading, or else its number from 1."""
    return cell_at(header, column) or str(column + 1)


def truth_key(heading: str) -> str:
    """The heading as `headers.key` folds it. In JSON it may be nested, as in `properties.negated`."""
    return headers.key(heading.rpartition(".")[2])


def note_undirected(collector: Collector) -> None:
    """Warns that each undirected edge gave a fact in one direction only, unless `both_ways` is set."""
    if not collector.options.both_ways:
        detail = "Each undirected edge gave one fact, from its source to its target. For two, pass both_ways=true."
        collector.warn("undirected", detail)


def _find_column(name: str, header: Row, option: str) -> int:
    """By its number from 1, its exact heading, or its heading in any case and spacing."""
    number = headers.column_number(name)
    if number is not None:
        if not 1 <= number <= len(header):
            raise bad_option(f"`{option}` asks for column {number}, but the columns count from 1 to {len(header)}.")
        return number - 1
    matches = [column for column, cell in enumerate(header) if cell.strip() == name]
    if not matches:
        matches = [column for column in filled(header) if headers.key(header[column]) == headers.key(name)]
    if len(matches) != 1:
        problem = "matches several columns" if matches else "is no column's name"
        raise bad_option(f"In `{option}`, {shown(name)} {problem}. Give one of {listed(header)}, or a number from 1.")
    return matches[0]


class ColumnChooser:
    """Chooses the columns of a table that has a header, from the headings and the first rows below them."""

    def __init__(self, header: Line, rows: list[Row], end_headings: Sequence[str]) -> None:
        """`end_headings` are those of the subject and object, where the format fixes them."""
        self._line = header.number
        self._header = header.cells
        self._keys = [headers.key(cell) for cell in header.cells]
        candidates = [cell if not end_headings or cell in end_headings else "" for cell in header.cells]
        self._end_pairs = headers.end_columns(candidates)
        self._values = [{cell_at(row, column).casefold() for row in rows} - {""} for column in range(len(self._keys))]
        self._values_of_type = {value for column in self._find({"type"}) for value in self._values[column]}

    def choose(self, collector: Collector) -> Columns:
        """Raises a Refusal if the header leaves a choice open, and warns of doubtful ones."""
        options = collector.options
        columns = stated_columns(self._header, options) if options.columns else self._choose_name_columns(options)
        columns = columns._replace(holds=self._choose_truth_column(columns.used, options))
        self._warn_of_doubts(columns, collector)
        return columns

    def _warn_of_doubts(self, columns: Columns, collector: Collector) -> None:
        options = collector.options
        unused_ends = set(self._find({"source", "target"})).difference(columns)
        if not options.columns and len(unused_ends) == 2:
            names = [label(self._header, column) for column in (columns.subject, columns.object)]
            collector.warn("other_ends", f"Facts link {listed(names)}. To link source and target, pass `columns`.")
        # Gephi's Type column may give the two directions in a language that we do not know.
        is_gephi_type = {"source", "target"} <= set(self._keys) and columns.relation in self._find({"type"})
        may_be_directions = is_gephi_type and 0 < len(self._values_of_type) <= 2 and not options.columns
        if columns.relation is not None and (options.relation or may_be_directions):
            detail = f"Relations were read from the column {shown(label(self._header, columns.relation))}, and"
            remedy = "To give every row one relation, pass columns=S,O and relation=NAME."
            collector.warn("relation_column", f"{detail} `relation` only fills its empty cells. {remedy}")
        if self._values_of_type & headers.UNDIRECTED:
            note_undirected(collector)

    def _find(self, keys: set[str]) -> list[int]:
        """The columns with one of these folded headings."""
        return [column for column, key in enumerate(self._keys) if key in keys]

    def _holds_truth_values(self, column: int) -> bool:
        values = self._values[column]
        return bool(values) and values <= {*headers.TRUTH_VALUES, "not"}

    def _choose_name_columns(self, options: ImportOptions) -> Columns:
        relations = self._find_relation_columns()
        if not self._end_pairs:
            return self._choose_by_order(relations, options)
        if len(self._end_pairs) > 1 or len(relations) > 1:
            raise self._several_choices(relations)
        if not relations and not options.relation:
            note = " An edge's direction is no relation." if self._values_of_type & headers.DIRECTIONS else ""
            raise ambiguous(
                f"none of the columns {listed(self._header)} holds relations.{note} Pass relation=NAME to give every "
                "row the same one, columns=S,R,O to name the column, or header=false if this row is a fact.",
                self._line,
            )
        subject, object_ = self._end_pairs[0]
        return Columns(subject, relations[0] if relations else None, object_)

    def _several_choices(self, relations: list[int]) -> Refusal:
        labels = [label(self._header, column) for column in range(len(self._header))]
        # A heading that comes twice, or has a comma, is given by its number.
        names = [
            str(number) if labels.count(name) > 1 or "," in name else name for number, name in enumerate(labels, 1)
        ]
        middles = [f"{names[column]}," for column in relations[:_CHOICES_SHOWN]] or [""]
        choices = [
            f"columns={names[subject]},{middle}{names[object_]}"
            for subject, object_ in self._end_pairs[:_CHOICES_SHOWN]
            for middle in middles
        ]
        what = "subject and object" if len(self._end_pairs) > 1 else "relation"
        return ambiguous(f"several columns could be the {what}. Pass {' or '.join(choices)}.", self._line)

    def _choose_truth_column(self, taken: list[int], options: ImportOptions) -> int | None:
        if options.holds:
            return stated_truth(self._header, options)
        keys = {column: truth_key(cell) for column, cell in enumerate(self._header) if column not in taken}
        found = [column for column, key in keys.items() if key in headers.AFFIRMING | headers.NEGATING]
        if not found:
            vague = headers.PERHAPS_AFFIRMING | headers.PERHAPS_NEGATING
            found = [column for column, key in keys.items() if key in vague and self._holds_truth_values(column)]
        if len(found) > 1:
            names = listed([self._header[column] for column in found])
            raise ambiguous(f"each of {names} may say whether a row is true. Pass holds=COLUMN.", self._line)
        return found[0] if found else None

    def _find_relation_columns(self) -> list[int]:
        """The columns with the likeliest sort of heading for relations. Those that hold values beat empty ones."""
        tiers = list(headers.RELATION_TIERS)
        if "node1" in self._keys:  # in KGTK, `label` is the relation
            tiers.insert(0, {"label"})
        for tier in tiers:
            found = [column for column in self._find(tier) if self._may_hold_relations(column)]
            if found:
                return [column for column in found if self._values[column]] or found
        return []

    def _may_hold_relations(self, column: int) -> bool:
        """A vague heading such as `type` may stand over directions or truth values."""
        if self._keys[column] not in headers.VAGUE_RELATIONS or not any(self._values):
            return True
        values = self._values[column]
        return bool(values) and values.isdisjoint(headers.DIRECTIONS) and not self._holds_truth_values(column)

    def _choose_by_order(self, relations: list[int], options: ImportOptions) -> Columns:
        """With header=true and headings that we do not know, the columns' order must do."""
        truth = self._choose_truth_column([], options)
        places = [column for column in filled(self._header) if column != truth]
        if options.header and len(places) == 2 and options.relation:
            return Columns(places[0], None, places[1])
        has_directions = bool(self._values_of_type & headers.DIRECTIONS)
        if options.header and len(places) == 3 and not options.relation and not has_directions:
            relation = relations[0] if len(relations) == 1 and relations[0] in places else places[1]
            places.remove(relation)
            return Columns(places[0], relation, places[1])
        cause = f"it is not clear which of {listed(self._header)} are the subject, relation and object."
        raise ambiguous(f"{cause} Pass columns=S,R,O, or columns=S,O with relation=NAME.", self._line)
