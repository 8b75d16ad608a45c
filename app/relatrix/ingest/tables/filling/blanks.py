"""Where a table's blanks are, and how its columns spell what goes into them."""

import datetime
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import pyarrow.compute as pc

from relatrix.ingest.tables import dates
from relatrix.ingest.tables.entities import Column, EntityTable
from relatrix.ingest.tables.marks import Prediction
from relatrix.schemas.entities import Value

Predictions = Mapping[str, Mapping[str, Prediction]]  # by entity, then by attribute

_EXAMPLES = 1_000
_NUMBER = re.compile(
    r"(?P<before>(?:[^\d.,]|(?<=[a-z])\.)*)(?P<digits>[\d.,'’\s]*\d)(?:[.,]--?)?(?P<power>[eE][-+]?\d+)?(?P<after>.*)",
    re.S,
)
_MOST_DECIMALS = 12


class Style:
    """A column's way of writing values, from its first cells."""

    def __init__(self, table: EntityTable, column: Column) -> None:
        self.column, self.is_date = column, column.spelling.kind == "date"
        self._examples: dict[Value, str] = {}
        self.line = 0  # of a cell that has a value
        self.typed = table.spool.surveys[column.place].typed > 0
        for rows in table.spool:
            cells = rows.cells(column.place)
            cells = cells.where(column.spelling.filled(cells).is_valid()).part(slice(_EXAMPLES))
            if len(cells.lines):
                self._examples = dict(
                    zip(column.spelling.read(cells).to_pylist(), cells.texts.to_pylist(), strict=True)
                )
                self.line = int(cells.lines[0])
                break
        self._mark = ".,"[column.spelling.way]

    def rounded(self, value: Value) -> Value:
        """No more exact than the values around it."""
        if self.column.spelling.kind == "number" and isinstance(value, float):
            return round(value, self._decimals) if self._decimals else round(value)
        if self.is_date and all(len(str(example)) == len("2024-01-31") for example in self._examples):
            return str(value)[: len("2024-01-31")]
        return value

    @cached_property
    def _decimals(self) -> int:
        numbers = [value for value in self._examples if isinstance(value, int | float)]
        enough = (places for places in range(_MOST_DECIMALS) if all(round(one, places) == one for one in numbers))
        return next(enough, _MOST_DECIMALS)

    def text(self, value: Value) -> str:
        if self.is_date:
            return self._date(datetime.datetime.fromisoformat(str(value)))
        if value in self._examples:
            return self._examples[value]
        return value if isinstance(value, str) else self._number(value)

    def _number(self, value: float) -> str:
        # The largest of the same sign shows the thousands separator, and where the sign and the unit go.
        alike = [one for one in self._examples if (float(one) < 0) == (value < 0)] or list(self._examples)
        model = max(alike, key=lambda one: abs(float(one)))
        found = _NUMBER.fullmatch(self._examples[model])
        if found is None or found["power"] or (float(model) < 0 <= value):
            return str(value).replace(".", self._mark)
        whole, _, fraction = found["digits"].partition(self._mark)
        separator = next((character for character in whole if not character.isdigit()), "")
        places = max(len(fraction), self._decimals)
        digits = f"{abs(value):,.{places}f}".translate({ord(","): separator, ord("."): self._mark})
        return f"{'-' if value < 0 <= float(model) else ''}{found['before']}{digits}{found['after']}"

    def _date(self, moment: datetime.datetime) -> str:
        # The earliest day and month show whether they are padded with a zero.
        example = self._examples[min(self._examples, key=lambda iso: max(str(iso)[5:7], str(iso)[8:10]))]
        found = dates.spelled(example)
        if found is None or found.start(1) or found["half"] or found["zone"] or re.search(r"\d[snrt][tdh]", example):
            return moment.date().isoformat() if moment.time() == datetime.time() else moment.isoformat()
        order = ("month", "day") if self.column.spelling.way else ("day", "month")
        units = dict(zip(("either", "other"), order, strict=True))
        text = example
        for group in sorted(found.groupdict(), key=found.start, reverse=True):
            if (old := found[group]) and (number := getattr(moment, units.get(group, group), None)) is not None:
                new = f"{number:04}"[-max(len(old), len(str(number % 100))) :]
                if old.isalpha():
                    new = dates.MONTHS[number - 1][: 3 if len(old) == 3 else None]
                text = text[: found.start(group)] + new + text[found.end(group) :]
        return text


class Filling(NamedTuple):
    row: int  # from 1, among the table's rows
    line: int
    style: Style
    prediction: Prediction

    @property
    def place(self) -> int:
        return self.style.column.place

    @property
    def value(self) -> Value:
        return self.style.rounded(self.prediction.value)

    @property
    def text(self) -> str:
        return self.style.text(self.value)

    @property
    def held(self) -> Value:
        """As a format with types holds it: a code is a number where the rest of its column are."""
        if not self.style.typed:
            return self.text
        return int(self.value) if re.fullmatch(r"[1-9]\d*", str(self.value)) else self.value


def blank_count(table: EntityTable, column: Column) -> int:
    return sum(column.spelling.filled(rows.cells(column.place)).null_count for rows in table.spool)


def fillings(table: EntityTable, predictions: Predictions) -> Iterator[Filling]:
    for column in table.attributes():
        style = Style(table, column)
        for rows in table.spool:
            places = pc.indices_nonzero(column.spelling.filled(rows.cells(column.place)).is_null())
            for place, name in zip(places.to_pylist(), table.names(rows).take(places).to_pylist(), strict=True):
                if prediction := predictions.get(name, {}).get(column.name):
                    yield Filling(int(rows.numbers[place]), int(rows.lines[place]), style, prediction)
