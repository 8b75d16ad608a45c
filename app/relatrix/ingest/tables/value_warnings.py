"""Warnings about how a column's values were read, where its cells suggest that the user meant something else."""

import re
import unicodedata

import pyarrow as pa

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import shown
from relatrix.ingest.tables import dates
from relatrix.ingest.tables.date_format import DateFormat
from relatrix.ingest.tables.headings import names_a_date
from relatrix.ingest.tables.number_format import NumberFormat
from relatrix.ingest.tables.survey import Cell, Survey
from relatrix.values import units

# Numbers that may be days: as a spreadsheet counts them, and as in 20240131.
_DAY_RANGES = [(10_000, 60_000), (19_000_000, 21_000_000)]
_POSTCODE_DIGITS = 5
_PHONE_DIGITS = 9
_FEW_ROWS = 20  # in so few, quantities may happen to have five digits each
_FOREIGN_DATE = re.compile(r"\d\d?\.?[-/ ](?:de )?[^\W\d]{3,10}\.?[-/ ](?:de )?\d{4}")


class ValueWarnings:
    """Each method checks one column for one thing, and warns if it finds it."""

    def __init__(self, name: str, survey: Survey, collector: Collector) -> None:
        self._name = name
        self._survey = survey
        self._collector = collector

    def check_dates_as_numbers(self, number: NumberFormat) -> None:
        may_be_days = not number.unit and any(low < number.mean_magnitude < high for low, high in _DAY_RANGES)
        if may_be_days and names_a_date(self._name):
            self._warn("dates_as_numbers", "was read as numbers. If they stand for dates, save them as dates.")

    def check_even_widths(self) -> None:
        """Salaries may all have five digits too, so this decides nothing."""
        survey = self._survey
        if len(survey.widths) != 1 or not survey.plain or not survey.integers or names_a_date(self._name):
            return
        (width,) = survey.widths
        if (width >= _PHONE_DIGITS and survey.filled > 1) or (width >= _POSTCODE_DIGITS and survey.filled > _FEW_ROWS):
            remedy = f"If they are ids, postcodes or phone numbers, pass kinds={self._name}:category."
            self._warn("may_be_code", f"was read as numbers, though all have {width} digits. {remedy}")

    def check_conversion(self, number: NumberFormat) -> None:
        for written, use in self._survey.units.items():
            factor = number.factors.get(written, 1)
            is_plain_multiple = units.parse(written).multiplier == factor and written != ""
            is_workbook_percentage = number.unit == units.FRACTION and self._survey.typed and written == units.PERCENT
            if factor != 1 and not is_plain_multiple and not is_workbook_percentage:
                stored = f"is stored in the unit {shown(number.unit)}"
                self._warn("units_converted", f"{stored}, so {_at(use.first)} was multiplied by {factor:g}.")
                return

    def check_suppression_marks(self) -> None:
        if cell := self._survey.first_suppressed:
            count = f"{self._survey.suppressed:,} in all"
            self._warn("suppressed_values", f"has marks such as {_at(cell)} ({count}), which were read as no value.")

    def check_mixed_spellings(self) -> None:
        """For a column that was read as texts, though nearly all of its cells are numbers or dates."""
        survey = self._survey
        known_units = [use.first for written, use in survey.units.items() if units.parse(written).is_known]
        quantities = {units.parse(written).quantity: use.first for written, use in survey.units.items()}
        mixtures = [
            ("both orders of day and month", survey.dates, list(filter(None, survey.dates.only))),
            ("both decimal marks", survey.numbers, list(filter(None, survey.numbers.only))),
            ("units that do not convert", survey.numbers, [one for one in quantities.values() if one in known_units]),
        ]
        for what, tally, cells in mixtures:
            if len(cells) > 1 and tally.readable > tally.unreadable and not survey.code:
                one, other = sorted(cells)[:2]
                self._warn("mixed_column", f"was read as texts, since it has {what}: {_at(one)}, and {_at(other)}.")
                return

    def check_similar_values(self) -> None:
        first_by_folded: dict[str, str] = {}
        for level in sorted(self._survey.levels or ()):
            folded = " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
            first = first_by_folded.setdefault(folded, level)
            if len(folded) > 1 and first != level:
                self._warn("similar_values", f"has both {shown(first)} and {shown(level)}, which stay two values.")
                return

    def check_short_years(self, date: DateFormat) -> None:
        cell = self._survey.dates.first
        found = dates.spelled(cell.text) if cell else None
        if cell and found and len(found["year"]) == 2:
            years = f"{date.last_short_year - 99} to {date.last_short_year}"
            example = f"{_at(cell)} is {date.read(pa.array([cell.text]))[0].as_py()}"
            cause = f"has years of two digits, which were read as {years}, and as coming last: {example}"
            self._warn("short_years", f"{cause}. If that is wrong, save the years with four digits.")

    def check_foreign_dates(self) -> None:
        levels = self._survey.levels or set()
        alike = sorted(filter(_FOREIGN_DATE.fullmatch, levels))
        if 2 * len(alike) > len(levels):
            remedy = "If they are dates, save them as in 2024-01-31."
            self._warn("dates_as_texts", f"was read as texts, such as {shown(alike[0])}. {remedy}")

    def _warn(self, code: str, predicate: str) -> None:
        self._collector.warn(f"{code} {self._name}", f"The column {shown(self._name)} {predicate}")


def _at(cell: Cell) -> str:
    return f"{shown(cell.text)} on line {cell.line}"
