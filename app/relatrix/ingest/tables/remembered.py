"""Starting from a stored table: which one a file may be, and the roles and spellings that it had."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from relatrix.ingest.tables import headings
from relatrix.ingest.tables.entities import Column, EntityTable
from relatrix.ingest.tables.values import Spelling
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.sources import ColumnDefinition, TableDefinition

_SHARED_COLUMNS = 0.75  # of the longer header, for a file of another name: a column may come or go


class Candidate(NamedTuple):
    """A stored table that a file may be."""

    name: str  # the type that the file's rows would otherwise get
    definition: TableDefinition
    table: EntityTable  # the file, read as the definition says


@dataclass
class Recogniser:
    """The graph's tables. `choose` compares rows, and gives the first candidate that the file is, if any."""

    definitions: Sequence[TableDefinition] = ()
    choose: Callable[[Sequence[Candidate]], TableDefinition | None] = lambda _: None
    taken: list[TableDefinition] = field(default_factory=list)  # by earlier sheets of the file
    reserved: set[str] = field(default_factory=set)  # the names of the file's sheets, whose tables only they can be

    def has_table_with(self, names: Sequence[str]) -> bool:
        """Whether a stored table has just these headings."""
        return any(_folded_headings(definition) == set(map(_fold, names)) for definition in self.definitions)

    def likely(self, name: str, sheet: str, names: Sequence[str], options: ImportOptions) -> list[TableDefinition]:
        """The stored tables that a sheet may be, by its type's name and its headings. Namesakes come first."""
        free = [one for one in self.definitions if one not in self.taken and one.sheet in (None, sheet)]
        own_prefixes = (options.prefix or "", f"{options.prefix or ''}{sheet}/")
        if options.prefix is not None:
            free = [one for one in free if one.prefix in own_prefixes]
        namesakes = sorted((one for one in free if one.type == name), key=lambda one: one.prefix not in own_prefixes)
        if options.type:
            return [one for one in namesakes if len(namesakes) == 1 or one.prefix in own_prefixes]
        own = set(map(_fold, names))
        others = [one for one in free if one.type not in {name, *self.reserved}]
        others = [one for one in others if _has_columns(own, one) and _has_key(own, one, options)]
        return [one for one in namesakes if _resembles(own, one)] + others

    def recognise(self, table: EntityTable, likely: Sequence[TableDefinition]) -> TableDefinition | None:
        """Which of the likely tables this one is. Its columns need only their headings."""
        if not likely:
            return None
        chosen = self.choose([Candidate(table.type, one, _read_as(table, one)) for one in likely])
        if chosen is not None:
            self.taken.append(chosen)
        return chosen


def match_columns(names: Sequence[str], definition: TableDefinition) -> dict[int, ColumnDefinition]:
    """The stored column at each place of a header. A heading may have changed its case or punctuation."""
    exact = {column.heading: column for column in definition.columns}
    found = {place: exact.pop(name) for place, name in enumerate(names) if name in exact}
    folded = {_fold(heading): column for heading, column in exact.items()}
    for place, name in enumerate(names):
        if place not in found and _fold(name) in folded:
            found[place] = folded.pop(_fold(name))
    return found


def spelling_of(column: Column) -> Spelling | None:
    """As the stored table has it, if it has had values there."""
    stored = column.remembered
    return Spelling.from_json(stored.spelling) if stored and stored.spelling else None


def _read_as(table: EntityTable, definition: TableDefinition) -> EntityTable:
    """With the stored key, label and attributes, for comparing rows. Other columns are ignored."""
    stored = match_columns([column.heading for column in table.columns], definition)
    columns = [Column(column.name, column.place, "ignored", heading=column.heading) for column in table.columns]
    key = None
    for place, column in stored.items():
        if column.role == "key":
            key = place
        elif column.role == "attribute" and column.spelling:
            columns[place] = Column(column.name, place, "attribute", Spelling.from_json(column.spelling))
    place_of = {column.heading: place for place, column in stored.items()}
    label = [place_of[heading] for heading in definition.label if heading in place_of]
    return replace(table, columns=columns, prefix=definition.prefix, key=key, label=label)


def _has_columns(own: set[str], definition: TableDefinition) -> bool:
    """Whether the folded headings `own` have all of the stored table's, or nearly the same."""
    stored = _folded_headings(definition)
    return stored <= own or len(own & stored) >= _SHARED_COLUMNS * max(len(own), len(stored))


def _has_key(own: set[str], definition: TableDefinition, options: ImportOptions) -> bool:
    key = "none" if definition.key is None else _fold(definition.key)
    return (definition.key is None or key in own) and (not options.key or _fold(options.key) == key)


def _resembles(own: set[str], definition: TableDefinition) -> bool:
    """Whether a file of the same name has the key, and half of the other columns of the shorter header."""
    stored = _folded_headings(definition)
    key = set() if definition.key is None else {_fold(definition.key)}
    return key <= own and 2 * len(own & stored - key) >= min(len(own - key), len(stored - key))


def _folded_headings(definition: TableDefinition) -> set[str]:
    return {_fold(column.heading) for column in definition.columns}


def _fold(heading: str) -> str:
    """The heading without its letter case, spacing and punctuation."""
    return "".join(headings.words(heading)) or heading
