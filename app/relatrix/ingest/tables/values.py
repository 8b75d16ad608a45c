"""A column's kind and spelling, decided from its survey."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace

import pyarrow as pa

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, shown
from relatrix.ingest.tables import dates, numbers
from relatrix.ingest.tables.column_units import choose_unit, keep_unit
from relatrix.ingest.tables.date_format import DateFormat
from relatrix.ingest.tables.headings import Heading, names_a_birth, names_a_code
from relatrix.ingest.tables.number_format import Example, NumberFormat, infer_style
from relatrix.ingest.tables.spelling import Spelling, ValueType
from relatrix.ingest.tables.survey import (
    DAY_FIRST,
    DECIMAL_COMMA,
    DECIMAL_POINT,
    MONTH_FIRST,
    NO_NUMBER,
    NO_TEXT,
    SUPPRESSION_MARKS,
    Survey,
    Tally,
)
from relatrix.ingest.tables.value_warnings import ValueWarnings
from relatrix.schemas.entities import AttributeKind
from relatrix.values import kinds, units

__all__ = ["Speller", "Spelling", "are_flags", "infer_kind", "text_kind"]

_DECIMAL_MARKS = {DECIMAL_POINT: ".", DECIMAL_COMMA: ","}
_DATE_ORDERS = {DAY_FIRST: "day_first", MONTH_FIRST: "month_first"}
_NO_MEASUREMENT = NO_NUMBER + SUPPRESSION_MARKS
_FLAGS = {"0", "1", "0.0", "1.0"}
_FEW_ROWS = 20  # in so few, a count may happen to stay under 2
_LONGEST_SCALE = 7  # the steps of a rating or a tip, among which `X` or `>3` is one more answer
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}  # beside which NA is North America
_EXACT_INTEGERS = 2**53


def infer_kind(name: str, survey: Survey) -> AttributeKind:
    """The kind of the column called `name`, by its cells alone."""
    if _holds_dates(survey.dates):
        return "date"
    if not survey.code and not names_a_code(name) and _holds_numbers(name, survey):
        return "category" if are_flags(survey) else "number"
    return text_kind(survey)


def text_kind(survey: Survey) -> AttributeKind:
    """Whether a column of texts is a category or free text."""
    if survey.levels is None:
        return "text"
    return kinds.of_texts(pa.array(survey.levels, pa.string()), survey.filled) if survey.filled else "category"


def are_flags(survey: Survey) -> bool:
    """Whether the column holds only 0 and 1, for no and yes. A value between them would say nothing."""
    levels = (survey.levels or set()).difference(NO_NUMBER)
    return survey.filled > _FEW_ROWS and levels <= _FLAGS and len({level[0] for level in levels}) == 2


def _are_few(strays: int, others: int) -> bool:
    """Whether the strays are few beside the others: one in a short column, or a tenth of a long one."""
    return strays < others and strays <= max(1, others // 9)


def _holds_dates(tally: Tally) -> bool:
    """Whether nearly all cells are dates, in one order of day and month."""
    fewer, more = sorted(tally.only_counts)
    return _are_few(tally.unreadable + fewer, tally.readable - fewer) and (not fewer or _are_few(fewer, more))


def _holds_numbers(name: str, survey: Survey) -> bool:
    """Whether nearly all cells are numbers, with one decimal mark and in units that convert."""
    tally = survey.numbers
    if not tally.readable:
        return False
    converted = choose_unit(name, survey).count_converted(survey)
    other_mark = min(tally.only_counts)
    readable = converted - other_mark
    # Numbers in another known unit, or with the other decimal mark, are strays for as long as they are the fewer.
    in_known_units = sum(use.count for written, use in survey.units.items() if _is_plainly_a_unit(written))
    if 2 * readable <= tally.readable:
        return False
    texts = tally.unreadable + max(0, tally.readable - max(converted, in_known_units))
    if _is_scale(survey):
        return _are_few(texts + survey.suppressed, readable)
    return _are_few(texts - survey.limits, readable + survey.limits)


def _is_plainly_a_unit(written: str) -> bool:
    """Unlike the letters of `12 Main`, `1012 AB` and `14B`."""
    return units.parse(written).is_known and written not in (*units.DOUBTFUL_MULTIPLIERS, *units.DURATIONS)


def _is_scale(survey: Survey) -> bool:
    """Whether the column is a rating or the like, with a few whole steps that come again and again."""
    levels = survey.levels
    return levels is not None and any(survey.whole) and len(levels) <= min(_LONGEST_SCALE, survey.filled // 2)


class Speller:
    """Settles the spellings of one table's columns.

    Where a decimal mark or an order of day and month is in doubt, the first of these decides: the options, the
    column's own cells, the table's other columns, and the spelling that an earlier import left.
    """

    def __init__(self, columns: Sequence[tuple[AttributeKind, Survey]], delimiter: str | None, collector: Collector):
        self._collector = collector
        self._options = collector.options
        self._has_semicolons = delimiter == ";"  # which spreadsheets use where the comma is the decimal mark
        self._decimal_ways = {survey.numbers.proven_way for kind, survey in columns if kind == "number"} - {None}
        self._date_ways = {survey.dates.proven_way for kind, survey in columns if kind == "date"} - {None}

    def spelling(
        self, kind: AttributeKind, survey: Survey, stated: Heading, remembered: Spelling | None = None
    ) -> Spelling:
        """`stated` is what the options, the header or the database say of the column.

        `remembered` is its spelling in the last import, whose unit is kept. Raises `ambiguous_file` where the cells
        can be read in two ways and nothing tells which.
        """
        warnings = ValueWarnings(stated.name, survey, self._collector)
        if remembered and remembered.kind != kind:
            remembered = None
        if kind == "date":
            date = self._date_format(stated.name, survey, remembered.date if remembered else None)
            warnings.check_short_years(date)
            warnings.check_suppression_marks()
            return Spelling(kind, _NO_MEASUREMENT, date=date)
        if kind == "number":
            number = self._number_format(stated.name, survey, remembered.number if remembered else None)
            warnings.check_dates_as_numbers(number)
            warnings.check_conversion(number)
            warnings.check_suppression_marks()
            if not stated.kind:
                warnings.check_even_widths()
            return _number_spelling(survey, number)
        if spelling := _typed_category(kind, survey, stated):
            return spelling
        if not stated.kind and not stated.textual:
            warnings.check_foreign_dates()
            warnings.check_mixed_spellings()
        if kind == "category":
            warnings.check_similar_values()
        return Spelling(kind, () if stated.textual else self.blanks(stated.name, survey))

    def blanks(self, name: str, survey: Survey) -> tuple[str, ...]:
        """The texts that stand for no value in a column of words."""
        if survey.marker is None or self._options.missing is not None:
            return ()
        where = f"In the column {shown(name)}, {shown(survey.marker.text)} (line {survey.marker.line})"
        others = (survey.levels or set()) - {"NA"}
        are_codes = all(re.fullmatch("[A-Z]{2}", level) for level in others) or others & _REGIONS
        if survey.marker.text == "NA" and others and are_codes:
            detail = f"{where} was kept, as a code like the others. If it means no value, pass missing=NA."
            self._collector.warn(f"missing_kept {name}", detail)
            return ()
        detail = f"{where} was read as no value. To keep it, pass missing= with the texts that do mean none, if any."
        self._collector.warn(f"missing_values {name}", detail)
        return NO_TEXT

    def _number_format(self, name: str, survey: Survey, remembered: NumberFormat | None) -> NumberFormat:
        decimal_mark = self._decimal_mark(name, survey, remembered.decimal_mark if remembered else None)
        unit = choose_unit(name, survey)
        if 2 * unit.count_converted(survey) <= survey.numbers.readable:
            unit = choose_unit(name, survey, known_to_be_numbers=True)
        if remembered:
            unit = keep_unit(survey, unit, remembered)
        number = NumberFormat(decimal_mark, unit.name, unit.factors, unit.mean_magnitude(survey))
        if remembered and not _has_written_cells(survey) and remembered.unit == unit.name:
            mean_magnitude = number.mean_magnitude or remembered.mean_magnitude
            factors = remembered.factors | unit.factors
            return replace(remembered, factors=factors, mean_magnitude=mean_magnitude)
        return _with_style_of_examples(number, survey)

    def _decimal_mark(self, name: str, survey: Survey, remembered: str | None) -> str | None:
        """The column's decimal mark. None where no cell of this or an earlier file needs one."""
        if self._options.decimal:
            return "," if self._options.decimal == "comma" else "."
        tally = survey.numbers
        if tally.proven_way is not None:
            return _DECIMAL_MARKS[tally.proven_way]
        if tally.ambiguous is None:
            return remembered
        if len(self._decimal_ways) == 1:
            return "." if DECIMAL_POINT in self._decimal_ways else ","
        if remembered:
            return remembered
        if any(units.parse(written).name in ("$", "£") for written in survey.units):
            return "."
        if self._leaves_to_cleaning(tally):
            return "," if self._has_semicolons else "."
        line, text = tally.ambiguous
        cause = f"the column {shown(name)} has {shown(text)}, whose mark may be for decimals or for thousands"
        if "," in text or self._has_semicolons or self._decimal_ways or not survey.plain:
            raise ambiguous(f"{cause}. Pass decimal=point or decimal=comma.", line)
        detail = f"Line {line}: {cause}. It was read as a decimal point; if it is none, pass decimal=comma."
        self._collector.warn(f"decimal_assumed {name}", detail)
        return "."

    def _date_format(self, name: str, survey: Survey, remembered: DateFormat | None) -> DateFormat:
        if remembered and not _has_written_cells(survey):
            return remembered
        order = self._date_order(name, survey.dates, remembered.order if remembered else None)
        last_short_year = datetime.date.today().year if names_a_birth(name) else dates.LAST_SHORT_YEAR
        return DateFormat(order, last_short_year).with_style_of(survey.examples)

    def _date_order(self, name: str, tally: Tally, remembered: str | None) -> str | None:
        """`day_first` or `month_first`. None where no cell of this or an earlier file needs one."""
        if self._options.dates:
            return self._options.dates
        if tally.proven_way is not None:
            return _DATE_ORDERS[tally.proven_way]
        if tally.ambiguous is None:
            return remembered
        if len(self._date_ways) == 1:
            return "day_first" if DAY_FIRST in self._date_ways else "month_first"
        if remembered:
            return remembered
        if self._leaves_to_cleaning(tally):
            return "month_first"
        line, text = tally.ambiguous
        cause = f"the column {shown(name)} has {shown(text)}, and no date there shows whether the day comes first"
        raise ambiguous(f"{cause}. Pass dates=day_first or dates=month_first.", line)

    def _leaves_to_cleaning(self, tally: Tally) -> bool:
        return self._collector.for_cleaning and 3 * tally.ambiguous_count < tally.readable


def _has_written_cells(survey: Survey) -> bool:
    """Whether some values came as texts, and so show how the column spells them."""
    return survey.typed < survey.filled


def _with_style_of_examples(number: NumberFormat, survey: Survey) -> NumberFormat:
    decimal_mark = number.decimal_mark or "."
    if survey.integers and number.factors == {"": 1.0}:
        return number
    texts = pa.array(survey.examples, pa.string())
    written_units = numbers.parse(texts).units.to_pylist()
    values = number.read(texts, None).to_pylist()
    examples = [
        Example(text, unit, value)
        for text, unit, value in zip(survey.examples, written_units, values, strict=True)
        if value is not None and unit in number.factors
    ]
    return replace(number, **infer_style(examples, decimal_mark, number.factors))


def _number_spelling(survey: Survey, number: NumberFormat) -> Spelling:
    factors = {written: number.factors[written] for written in survey.units if written in number.factors}
    is_unscaled = number.factors.get("") == 1
    if survey.integers and not survey.numbers.unreadable and is_unscaled:
        return Spelling("number", _NO_MEASUREMENT, "integer", plain=True, number=number)
    has_comma = number.decimal_mark == ","
    stays_whole = all(
        factor.is_integer() and factor * survey.units[written].largest < _EXACT_INTEGERS
        for written, factor in factors.items()
    )
    is_whole = survey.whole[DECIMAL_COMMA if has_comma else DECIMAL_POINT]
    value_type: ValueType = "integer" if is_whole and stays_whole else "real"
    is_plain = survey.plain and is_unscaled and not has_comma
    return Spelling("number", _NO_MEASUREMENT, value_type, is_plain, number)


def _typed_category(kind: AttributeKind, survey: Survey, stated: Heading) -> Spelling | None:
    """The spelling of a column of truth values, or of a category whose values are numbers. None for one of texts."""
    levels = survey.levels or set()
    has_declared_words = stated.textual and not levels.isdisjoint(NO_NUMBER)
    is_typed = survey.filled > 0 and not _has_written_cells(survey) and not has_declared_words
    truth_values = {"true", "false", "0", "1"} if stated.boolean else {"true", "false"}
    if (is_typed or stated.boolean) and levels and levels <= truth_values:
        return Spelling(kind, value_type="boolean")
    if kind != "category" or survey.suppressed:
        return None
    is_declared_numeric = is_typed and stated.kind and survey.plain and not names_a_code(stated.name)
    if is_declared_numeric or (are_flags(survey) and not stated.kind):
        number = _with_style_of_examples(NumberFormat(), survey)
        return Spelling(kind, NO_NUMBER, "integer" if survey.whole[0] else "real", plain=True, number=number)
    return None
