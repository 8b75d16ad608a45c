"""A column's kind and spelling, decided from its survey, and its cells as values."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from relatrix.ingest.collector import Collector
from relatrix.ingest.problems import ambiguous, shown
from relatrix.ingest.tables import dates, numbers
from relatrix.ingest.tables.headings import Heading, names_a_birth, names_a_code, names_a_date
from relatrix.ingest.tables.survey import NO_NUMBER, NO_TEXT, Cell, Cells, Survey, Tally
from relatrix.schemas.entities import AttributeKind
from relatrix.values import kinds

DECIMALS = ("point", "comma")
DATE_ORDERS = ("day_first", "month_first")
_ISO_DAY = r"^\d{4}-\d\d-\d\d(?:$|[T ]\d\d:\d\d[-+:.\dZ]*$)"
_FLAGS = {"0", "1", "0.0", "1.0"}
_DAYS = [(10_000, 60_000), (19_000_000, 21_000_000)]  # as a spreadsheet counts them, and as in 20240131
_FEW = 20  # in so few rows, a count may happen to stay under 2
_POSTCODE_DIGITS, _PHONE_DIGITS = 5, 9
_REGIONS = {"EU", "EMEA", "APAC", "LATAM"}  # beside which NA is North America
_LIKE_A_DATE = re.compile(r"\d\d?\.?[-/ ](?:de )?[^\W\d]{3,10}\.?[-/ ](?:de )?\d{4}")


@dataclass(frozen=True)
class Spelling:
    """How a column's texts stand for values."""

    kind: AttributeKind
    way: int = 0  # a place in DECIMALS or in DATE_ORDERS
    blanks: tuple[str, ...] = ()
    plain: bool = False
    form: pa.DataType | None = None  # where the values are whole numbers, or a category's are not texts
    integers: bool = False  # read as such, since a double would round the longest
    last_year: int = dates.LAST_SHORT_YEAR

    @property
    def type(self) -> pa.DataType:
        return self.form or (pa.float64() if self.kind == "number" else pa.string())

    def filled(self, cells: Cells) -> pa.Array:
        if not self.blanks:
            return cells.texts
        blank = pc.is_in(cells.texts, pa.array(self.blanks))
        return pc.if_else(blank, None, cells.texts) if blank.true_count else cells.texts

    def read(self, cells: Cells) -> pa.Array:
        """Numbers, ISO dates or texts. Null where a cell is blank, or is not of the kind."""
        texts = self.filled(cells)
        if self.kind == "date":
            values = dates.read(texts, self.last_year)[self.way]
            if self.plain:  # ISO dates stay as they are written
                return pc.if_else(pc.and_(values.is_valid(), pc.match_substring_regex(texts, _ISO_DAY)), texts, values)
            return values
        if self.form == pa.bool_():
            return pc.cast(texts, self.form)
        if self.kind != "number" and self.form is None:
            return texts
        return pc.cast(self._numbers(texts, cells.typed), self.type)

    def _numbers(self, texts: pa.Array, typed: pa.Array | None) -> pa.Array:
        if self.plain:
            return pc.cast(texts, pa.int64() if self.integers else pa.float64())
        found = numbers.parts(texts)
        values = numbers.read(found, ".,"[self.way])
        return values if typed is None else pc.if_else(typed, numbers.read(found, "."), values)


def infer_kind(name: str, survey: Survey) -> AttributeKind:
    if _nearly_all(survey.dates):
        return "date"
    if not survey.code and not names_a_code(name) and _nearly_all(survey.numbers) and not _has_word_units(survey):
        return "category" if are_flags(survey) else "number"
    return text_kind(survey)


def text_kind(survey: Survey) -> AttributeKind:
    if survey.levels is None:
        return "text"
    return kinds.of_texts(pa.array(survey.levels, pa.string()), survey.filled) if survey.filled else "category"


def _nearly_all(tally: Tally) -> bool:
    """The rest are then strays: one in a short column, or a tenth of a long one."""
    return tally.readable > tally.unreadable <= max(1, tally.readable // 9)


def _has_word_units(survey: Survey) -> bool:
    """As in `12 Main` and `7 High`, `1012 AB` and `3511 LX`, or `3 days` and `2 weeks`."""
    words = [unit for unit in survey.units if re.fullmatch(r"[^\W\d][\w/]*\.?", unit)]
    return sum(not numbers.is_currency(word) for word in words) > 1


def are_flags(survey: Survey) -> bool:
    """A column of 0 and 1 says no and yes, and a value between them would say nothing."""
    levels = (survey.levels or set()).difference(NO_NUMBER)
    return survey.filled > _FEW and levels <= _FLAGS and len({level[0] for level in levels}) == 2


class Speller:
    """Settles each column's spelling: by the options, else by its own cells, else by the table's other columns."""

    def __init__(self, columns: Sequence[tuple[AttributeKind, Survey]], delimiter: str | None, collector: Collector):
        self._collector, self._options = collector, collector.options
        self._semicolons = delimiter == ";"  # which spreadsheets use where the comma is the decimal mark
        self._decimals = {way for kind, survey in columns if kind == "number" for way in survey.numbers.proven}
        self._orders = {way for kind, survey in columns if kind == "date" for way in survey.dates.proven}

    def spelling(self, kind: AttributeKind, survey: Survey, stated: Heading) -> Spelling:
        """`stated` is what the options, the header or the database say of the column."""
        name = stated.name
        if kind == "date":
            last_year = datetime.date.today().year if names_a_birth(name) else dates.LAST_SHORT_YEAR
            spelling = Spelling(kind, self._date_order(name, survey.dates), NO_NUMBER, last_year=last_year)
            self._note_short_years(name, survey, spelling)
            return spelling
        if kind == "number":
            self._check_units(name, survey)
            if names_a_date(name) and any(low < survey.totals[0] / max(survey.filled, 1) < high for low, high in _DAYS):
                detail = f"The column {shown(name)} was read as numbers. If they stand for dates, save them as dates."
                self._collector.warn(f"dates_as_numbers {name}", detail)
            elif not stated.kind:
                self._note_even_widths(name, survey)
            if survey.integers and not survey.numbers.unreadable:
                return Spelling(kind, 0, NO_NUMBER, True, pa.int64(), integers=True)
            way = self._decimal(name, survey)
            return Spelling(kind, way, NO_NUMBER, survey.plain and way == 0, pa.int64() if survey.whole[way] else None)
        declared_words = stated.textual and not (survey.levels or set()).isdisjoint(NO_NUMBER)
        typed = survey.typed == survey.filled > 0 and not declared_words
        truths = {"true", "false", "0", "1"} if stated.boolean else {"true", "false"}
        if (typed or stated.boolean) and survey.levels and survey.levels <= truths:
            return Spelling(kind, form=pa.bool_())
        numeric = typed and stated.kind and survey.plain and not names_a_code(name)
        if kind == "category" and (numeric or (are_flags(survey) and not stated.kind)):
            return Spelling(kind, 0, NO_NUMBER, True, pa.int64() if survey.whole[0] else pa.float64())
        if not stated.kind and not stated.textual:
            self._note_unread_dates(name, survey)
        if kind == "category":
            self._note_twins(name, survey)
        return Spelling(kind, blanks=() if stated.textual else self.blanks(name, survey))

    def blanks(self, name: str, survey: Survey) -> tuple[str, ...]:
        """The texts that stand for no value in a column of words."""
        if survey.marker is None or self._options.missing is not None:
            return ()
        where = f"In the column {shown(name)}, {shown(survey.marker.text)} (line {survey.marker.line})"
        others = (survey.levels or set()) - {"NA"}
        coded = all(re.fullmatch("[A-Z]{2}", level) for level in others) or others & _REGIONS
        if survey.marker.text == "NA" and others and coded:
            detail = f"{where} was kept, as a code like the others. If it means no value, pass missing=NA."
            self._collector.warn(f"missing_kept {name}", detail)
            return ()
        detail = f"{where} was read as no value. To keep it, pass missing= with the texts that do mean none, if any."
        self._collector.warn(f"missing_values {name}", detail)
        return NO_TEXT

    def _decimal(self, name: str, survey: Survey) -> int:
        if self._options.decimal:
            return DECIMALS.index(self._options.decimal)
        tally, remedy = survey.numbers, "Pass decimal=point or decimal=comma"
        _refuse_mixed(name, tally, "decimal marks")
        if (doubt := tally.ambiguous) is None or tally.proven:
            return min(tally.proven, default=0)
        if len(self._decimals) == 1:
            return min(self._decimals)
        if {"$", "£"} & survey.units.keys():
            return 0
        where = f"the column {shown(name)} has {shown(doubt.text)}, whose mark may be for decimals or for thousands"
        if "," in doubt.text or self._semicolons or self._decimals or not survey.plain:
            raise ambiguous(f"{where}. {remedy}.", doubt.line)
        detail = f"Line {doubt.line}: {where}. It was read as a decimal point; if it is none, pass decimal=comma."
        self._collector.warn(f"decimal_assumed {name}", detail)
        return 0

    def _date_order(self, name: str, tally: Tally) -> int:
        if self._options.dates:
            return DATE_ORDERS.index(self._options.dates)
        _refuse_mixed(name, tally, "orders of day and month")
        if (doubt := tally.ambiguous) is None or tally.proven:
            return min(tally.proven, default=0)
        if len(self._orders) == 1:
            return min(self._orders)
        cause = f"the column {shown(name)} has {shown(doubt.text)}, and no date there shows whether the day comes first"
        raise ambiguous(f"{cause}. Pass dates=day_first or dates=month_first.", doubt.line)

    def _check_units(self, name: str, survey: Survey) -> None:
        """A currency sign may be left off some cells. But 12% is not 12, nor is $5 the same as €5."""
        units = dict(survey.units)
        if len(units) == 2 and "" in units and numbers.is_currency(max(units)):
            del units[""]
        if len(units) > 1:
            one, other = sorted(units.values())[:2]
            cause = f"the column {shown(name)} has {shown(other.text)}, in another unit than {_at(one)}"
            raise ambiguous(f"{cause}. Use one unit, or pass kinds={name}:text.", other.line)

    def _note_twins(self, name: str, survey: Survey) -> None:
        first: dict[str, str] = {}
        for level in sorted(survey.levels or ()):
            folded = " ".join(unicodedata.normalize("NFKC", level).casefold().rstrip(".").split())
            if len(folded) > 1 and (twin := first.setdefault(folded, level)) != level:
                detail = f"The column {shown(name)} has both {shown(twin)} and {shown(level)}, which stay two values."
                self._collector.warn(f"similar_values {name}", detail)

    def _note_short_years(self, name: str, survey: Survey, spelling: Spelling) -> None:
        cell, last = survey.dates.first, spelling.last_year
        if cell and (found := dates.spelled(cell.text)) and len(found["year"]) == 2:
            date = dates.read(pa.array([cell.text]), last)[spelling.way][0].as_py()
            detail = (
                f"In the column {shown(name)}, years of two digits were read as {last - 99} to {last}, and as coming "
                f"last: {_at(cell)} is {date}. If that is wrong, save the years with four digits."
            )
            self._collector.warn(f"short_years {name}", detail)

    def _note_even_widths(self, name: str, survey: Survey) -> None:
        """Salaries may all have five digits too, so this decides nothing."""
        if len(survey.widths) != 1 or not survey.plain or not survey.whole[0] or names_a_date(name):
            return
        (width,) = survey.widths
        if (width >= _PHONE_DIGITS and survey.filled > 1) or (width >= _POSTCODE_DIGITS and survey.filled > _FEW):
            detail = (
                f"The column {shown(name)} was read as numbers, though all have {width} digits. If they are ids, "
                f"postcodes or phone numbers, pass kinds={name}:category."
            )
            self._collector.warn(f"may_be_code {name}", detail)

    def _note_unread_dates(self, name: str, survey: Survey) -> None:
        alike = sorted(filter(_LIKE_A_DATE.fullmatch, survey.levels or ()))
        if 2 * len(alike) > len(survey.levels or ()):
            detail = f"The column {shown(name)} was read as texts, such as {shown(alike[0])}. If they are dates,"
            self._collector.warn(f"dates_as_texts {name}", f"{detail} save them as in 2024-01-31.")


def _refuse_mixed(name: str, tally: Tally, what: str) -> None:
    if len(tally.proven) == 2:
        one, other = sorted(filter(None, tally.only))
        cause = f"the column {shown(name)} has both {what}: {shown(other.text)} here, and {_at(one)}"
        raise ambiguous(f"{cause}. Write them alike, or pass kinds={name}:text.", other.line)


def _at(cell: Cell) -> str:
    return f"{shown(cell.text)} on line {cell.line}"
