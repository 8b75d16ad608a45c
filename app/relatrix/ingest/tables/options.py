"""The options of a table's import that list columns."""

import csv
from collections.abc import Sequence
from typing import get_args

from relatrix.ingest.problems import bad_option, listed, shown
from relatrix.ingest.tables import headings
from relatrix.schemas.entities import AttributeKind
from relatrix.schemas.files import ImportOptions

NONE = "none"


def items(text: str | None) -> list[str]:
    """Of a list such as `a, "b,c"`."""
    try:
        return list(filter(None, map(str.strip, next(csv.reader([text or ""], skipinitialspace=True), []))))
    except csv.Error:
        raise bad_option(f"{shown(text or '')} should be a list on one line, with commas between its items.") from None


class Choices:
    """Finds the columns that the options name. In a workbook, each need be in only one of the sheets."""

    def __init__(self, options: ImportOptions) -> None:
        self._options = options
        self._found: set[tuple[str, str]] = set()
        self._available: dict[str, None] = {}
        self._kinds: dict[str, AttributeKind] = {}
        for item in items(options.kinds):
            name, _, word = item.rpartition(":")
            kind = next((kind for kind in get_args(AttributeKind) if kind == word.strip().lower()), None)
            if not name or kind is None:
                known = ", ".join(get_args(AttributeKind))
                raise bad_option(f"In `kinds`, {shown(item)} should be COLUMN:KIND, where the kind is one of {known}.")
            self._kinds[name.strip()] = kind
        self._wanted = [(name, item) for name in ("links", "ignore") for item in items(getattr(options, name))]
        self._wanted += [("kinds", name) for name in self._kinds]
        self._wanted += [
            (name, value) for name in ("key", "label") if (value := getattr(options, name)) not in (None, "", NONE)
        ]

    def one(self, option: str, names: Sequence[str]) -> int | None:
        wanted = getattr(self._options, option)
        return self._place(option, wanted, wanted, names) if wanted else None

    def kinds(self, names: Sequence[str]) -> dict[int, AttributeKind]:
        places = ((self._place("kinds", name, name, names), kind) for name, kind in self._kinds.items())
        return {place: kind for place, kind in places if place is not None}

    def ignored(self, names: Sequence[str]) -> set[int]:
        places = (self._place("ignore", item, item, names) for item in items(self._options.ignore))
        return {place for place in places if place is not None}

    def links(self, names: Sequence[str]) -> dict[int, str | None]:
        """Each link's column, with any prefix that follows it, as in `customer:Customer/`."""
        found: dict[int, str | None] = {}
        for item in items(self._options.links):
            for end in [len(item), *(at for at, character in enumerate(item) if character == ":")]:
                if (place := self._place("links", item, item[:end], names)) is not None:
                    found[place] = item[end + 1 :] if end < len(item) else None
                    break
        return found

    def require_all_found(self) -> None:
        for option, item in self._wanted:
            if (option, item) not in self._found:
                available = listed(list(self._available))
                raise bad_option(f"In `{option}`, {shown(item)} is no column's name. Give one of {available}.")

    def _place(self, option: str, item: str, name: str, names: Sequence[str]) -> int | None:
        self._available.update(dict.fromkeys(names))
        bare = [headings.parse(one).name for one in names]
        places = [place for place, pair in enumerate(zip(names, bare, strict=True)) if name.strip() in pair]
        places = places or [place for place, one in enumerate(bare) if _folded(one) == _folded(name) != ""]
        if not places and name.isascii() and name.isdigit() and len(name) < 6 and 1 <= int(name) <= len(names):
            places = [int(name) - 1]
        if len(places) > 1:
            raise bad_option(f"In `{option}`, {shown(name)} matches several columns. Give its number from 1.")
        if places:
            self._found.add((option, item))
        return places[0] if places else None


def _folded(name: str) -> str:
    return "".join(headings.words(name))
