"""The options of a table's import that name columns."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import get_args

from relatrix.ingest.problems import bad_option, listed, shown
from relatrix.ingest.tables import headings
from relatrix.schemas.entities import AttributeKind
from relatrix.schemas.files import ImportOptions
from relatrix.schemas.sources import ColumnDefinition, TableDefinition

NONE = "none"


def items(text: str | None) -> list[str]:
    """The items of a list such as `a, "b,c"`, trimmed, and without empty ones."""
    try:
        return list(filter(None, map(str.strip, next(csv.reader([text or ""], skipinitialspace=True), []))))
    except csv.Error:
        raise bad_option(f"{shown(text or '')} should be a list on one line, with commas between its items.") from None


@dataclass(frozen=True)
class Picks:
    """The roles that were chosen for one table's columns, by their places. None leaves a choice open."""

    key: list[int] | None  # empty to number the rows
    label: list[int] | None
    links: dict[int, str | None] | None  # each with any prefix for its names
    ignored: set[int] | None
    kinds: dict[int, AttributeKind]

    @property
    def with_roles(self) -> set[int]:
        """The columns that are the key, the label or links."""
        return {*(self.key or ()), *(self.label or ()), *(self.links or ())}

    def or_stored(self, table: TableDefinition, columns: Mapping[int, ColumnDefinition]) -> "Picks":
        """With each open choice as a stored table has it, unless another choice names that column."""
        taken = self.with_roles | (self.ignored or set())
        free = {place: column for place, column in columns.items() if place not in taken}
        plain = {place: column for place, column in free.items() if place not in self.kinds}
        stored_links = {place: column.prefix for place, column in plain.items() if column.role == "link"}
        links = stored_links if self.links is None else dict(self.links)
        for place, prefix in links.items():
            if prefix is None and place in columns:
                links[place] = columns[place].prefix
        place_of = {column.heading: place for place, column in columns.items() if place not in (self.ignored or ())}
        stored_label = [place_of[heading] for heading in table.label if heading in place_of]
        stored_key = [place_of[table.key]] if table.key in place_of else []
        stored_ignored = {place for place, column in plain.items() if column.role == "ignored"}
        return replace(
            self,
            key=stored_key if self.key is None else self.key,
            label=stored_label if self.label is None else self.label,
            links=links,
            ignored=stored_ignored if self.ignored is None else self.ignored,
        )


class Choices:
    """Finds the columns that the options name. In a workbook, `Orders!note` is that sheet's, and `note` any sheet's."""

    def __init__(self, options: ImportOptions) -> None:
        self._options = options
        self._available: dict[str, None] = {}  # every heading met, in order
        self._kinds = dict(map(_column_and_kind, items(options.kinds)))

        named = [("links", item) for item in items(options.links)]
        named += [("ignore", item) for item in items(options.ignore)]
        named += [("kinds", name) for name in self._kinds]
        for option in ("key", "label"):
            named += [(option, item) for item in self._one_for_each_sheet(option) if item != NONE]
        self._unfound = dict.fromkeys(named)  # an ordered set of the options' items that no column has matched yet

    def picks(self, names: Sequence[str], sheet: str) -> Picks:
        """The roles that the options give to a table with these headings, on the sheet of this name."""
        found = [self._place("ignore", item, item, names, sheet) for item in items(self._options.ignore)]
        ignored = {place for place in found if place is not None}
        return Picks(
            key=self._one("key", names, sheet),
            label=self._one("label", names, sheet),
            links=self._links(names, sheet) if self._speaks_of(sheet, self._options.links) else None,
            ignored=ignored if self._speaks_of(sheet, self._options.ignore) else None,
            kinds=self.kinds(names, sheet),
        )

    def kinds(self, names: Sequence[str], sheet: str = "") -> dict[int, AttributeKind]:
        """The kinds that the option `kinds` gives to columns with these headings, by place."""
        places = ((self._place("kinds", name, name, names, sheet), kind) for name, kind in self._kinds.items())
        return {place: kind for place, kind in places if place is not None}

    def require_all_found(self) -> None:
        """After the last sheet: raises a Refusal if an option names a column that no sheet had."""
        for option, item in self._unfound:
            available = listed(list(self._available))
            raise bad_option(f"In `{option}`, {shown(item)} is no column's name. Give one of {available}.")

    @staticmethod
    def _speaks_of(sheet: str, option: str | None) -> bool:
        """Whether a list was given, and is not just for other sheets."""
        if option is None:
            return False
        if not sheet or not items(option):
            return True
        return any("!" not in item or item.startswith(f"{sheet}!") for item in items(option))

    def _one_for_each_sheet(self, option: str) -> list[str]:
        """A key or a label is one column, whose name may hold commas, unless each item names its sheet."""
        given = getattr(self._options, option)
        if not given:
            return []
        return items(given) if all("!" in item for item in items(given)) else [given]

    def _one(self, option: str, names: Sequence[str], sheet: str) -> list[int] | None:
        """The place of the key or the label, in a list. It is empty for `none`, and None if the option is silent."""
        for item in self._one_for_each_sheet(option):
            if item in (NONE, f"{sheet}!{NONE}"):
                self._unfound.pop((option, item), None)
                return []
            if (place := self._place(option, item, item, names, sheet)) is not None:
                return [place]
        return None

    def _links(self, names: Sequence[str], sheet: str) -> dict[int, str | None]:
        """Each link's column, with any prefix that follows it, as in `customer:Customer/`."""
        found: dict[int, str | None] = {}
        for item in items(self._options.links):
            for end in [len(item), *(at for at, character in enumerate(item) if character == ":")]:
                if (place := self._place("links", item, item[:end], names, sheet)) is not None:
                    found[place] = item[end + 1 :] if end < len(item) else None
                    break
        return found

    def _place(self, option: str, item: str, name: str, names: Sequence[str], sheet: str) -> int | None:
        """The place of the column that an option's item names, or None. The item then counts as found."""
        self._available.update(dict.fromkeys(names))
        places = _places_of(name, names)
        if not places and sheet and name.startswith((f"{sheet}!", f"{sheet}.")):
            places = _places_of(name[len(sheet) + 1 :], names)
        if len(places) > 1:
            raise bad_option(f"In `{option}`, {shown(name)} matches several columns. Give its number from 1.")
        if not places:
            return None
        self._unfound.pop((option, item), None)
        return places[0]


def _column_and_kind(item: str) -> tuple[str, AttributeKind]:
    name, _, word = item.rpartition(":")
    for kind in get_args(AttributeKind):
        if name and kind == word.strip().lower():
            return name.strip(), kind
    known = ", ".join(get_args(AttributeKind))
    raise bad_option(f"In `kinds`, {shown(item)} should be COLUMN:KIND, where the kind is one of {known}.")


def _places_of(name: str, names: Sequence[str]) -> list[int]:
    """The columns that a name means: by heading; else whatever its case and punctuation; else by number from 1."""
    bare = [headings.parse(one).name for one in names]
    if places := [place for place, pair in enumerate(zip(names, bare, strict=True)) if name.strip() in pair]:
        return places
    if places := [place for place, one in enumerate(bare) if _folded(one) == _folded(name) != ""]:
        return places
    return [place for place in range(len(names)) if str(place + 1) == name.lstrip("0")]


def _folded(name: str) -> str:
    return "".join(headings.words(name))
