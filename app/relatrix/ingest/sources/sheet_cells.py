"""A spreadsheet's cells as the text that it shows, with their true values behind it."""

import datetime
import re
from collections.abc import Callable, Iterator
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache
from typing import NamedTuple

from relatrix.ingest.problems import shown
from relatrix.ingest.sources.batches import UNUSABLE, Row, typed

UNSAVED = UNUSABLE + "is a formula with no saved value (open the file in a spreadsheet and save it)"
COLUMNS = 16_384  # as many as a spreadsheet has
_EXCEL_DIGITS = 15
# A number format's pieces: quoted, escaped or currency text; padding, colours and conditions; any other character.
_PIECE = re.compile(r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*]|[_*].|\[[^]]*]|(.)')
_FIELDS = {"0": "{}", "#": "{}", "?": "{}", ".": "{point}", ",": ""}
_CONDITION = re.compile(r"\[([<=>]+)(-?\d+\.?\d*)]")
_PLACEHOLDER = re.compile("[0#?]")

Merges = dict[tuple[int, int], int]  # from the row number and column of a range's first cell to its last row


class Sheet(NamedTuple):
    """One sheet of a workbook. Each call of `rows` gives its rows anew, each after its number."""

    name: str
    hidden: bool
    rows: Callable[[], Iterator[tuple[int, Row]]]
    merges: Merges


def error(code: object) -> str:
    """The unusable cell that stands for an error such as `#N/A`."""
    return f"{UNUSABLE}is the spreadsheet error {shown(str(code))}"


def cell_text(value: object, number_format: str = "General") -> str:
    """A cell's value as the sheet shows it. For anything but a text, that is a `Typed` cell with its plain value.

    Dates are given in ISO 8601, because how they are shown depends on where the file is opened.
    """
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return typed(str(value).upper(), str(value).lower())
    if isinstance(value, int | float | Decimal):
        plain = f"{float(value):.{_EXCEL_DIGITS}g}" if abs(value) < 10**_EXCEL_DIGITS else str(int(value))
        shown_text = _formatted(Decimal(plain), number_format) or plain
        return typed(shown_text, as_percentage(plain) if _is_percentage(number_format) else plain)
    if isinstance(value, datetime.timedelta):
        plain = _write_duration(value)
        return typed(plain, plain)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    plain = value.isoformat() if isinstance(value, datetime.date | datetime.time) else str(value)
    return typed(plain, plain)


def as_percentage(plain: str) -> str:
    """`12%` for `0.12`, so that the cell keeps its scale beside those of a CSV file."""
    return f"{Decimal(plain).scaleb(2):f}%"


@lru_cache(maxsize=1024)
def _is_percentage(number_format: str) -> bool:
    """A percent sign in quotes is only shown. A bare one also multiplies by 100."""
    return any(code == "%" for *_, code in _PIECE.findall(number_format.split(";")[0]))


def _write_duration(duration: datetime.timedelta) -> str:
    """As h:mm:ss, with hours past 24."""
    minutes, rest = divmod(abs(duration), datetime.timedelta(minutes=1))
    hours, minutes = divmod(minutes, 60)
    fraction = f".{rest.microseconds:06}".rstrip(".0")
    return f"{'-' if duration.days < 0 else ''}{hours}:{minutes:02}:{rest.seconds:02}{fraction}"


def _formatted(number: Decimal, number_format: str) -> str | None:
    """The number as the format shows it. None for General, fractions and exponents."""
    sections = number_format.split(";")
    is_conditional = _CONDITION.search(number_format)  # as in Excel's format for telephone numbers
    has_negative_section = number < 0 and len(sections) > 1 and not is_conditional
    if has_negative_section:
        sections = sections[1:]
    pattern = _parse_section(next((section for section in sections if _applies(number, section)), ""))
    if pattern is None:
        return None
    whole_codes, _, decimal_codes = pattern.codes.partition(".")
    whole, decimals = _round_digits(abs(number) * 100 ** pattern.codes.count("%"), whole_codes, decimal_codes)
    fields = _fill_placeholders(whole, len(_PLACEHOLDER.findall(whole_codes)))
    fields += list(decimals) + [""] * len(decimal_codes)
    text = pattern.template.format(*fields, point="." if decimals else "").strip()
    return f"-{text}" if number < 0 and not has_negative_section else text


def _round_digits(number: Decimal, whole_codes: str, decimal_codes: str) -> tuple[str, str]:
    """The digits before and after the point, padded and grouped as the codes ask."""
    places = len(_PLACEHOLDER.findall(decimal_codes))
    fewest_whole_digits = len(_PLACEHOLDER.findall(whole_codes.lstrip("#?,")))
    scaled = number.scaleb(places).to_integral_value(ROUND_HALF_UP)
    digits = f"{scaled:f}".lstrip("0").zfill(fewest_whole_digits + places)
    point = len(digits) - places
    whole = digits[:point]
    if "," in whole_codes:
        whole = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", whole)
    return whole, digits[point:].rstrip("0").ljust(decimal_codes.count("0"), "0")


def _fill_placeholders(digits: str, placeholders: int) -> list[str]:
    """Each placeholder takes a digit, counting from the point, and the first takes all that are left over."""
    padded = digits.rjust(placeholders)
    first_size = len(padded) - placeholders + 1
    return [field.strip() for field in (padded[:first_size], *padded[first_size:])]


def _applies(number: Decimal, section: str) -> bool:
    """Whether the number meets the section's condition, such as `[<=9999999]`, if it has one."""
    condition = _CONDITION.search(section)
    if not condition:
        return True
    operator = condition[1]
    bound = Decimal(condition[2])
    if number == bound:
        return "=" in operator
    return ("<" if number < bound else ">") in operator


class _Pattern(NamedTuple):
    template: str  # for `str.format`, with a field for each digit and one called `point`
    codes: str  # the placeholders and marks alone, as in `#,##0.00%`


@lru_cache(maxsize=1024)
def _parse_section(section: str) -> _Pattern | None:
    """None for General, fractions and exponents."""
    if "\\" in section or '"' in section:  # as in "ID-"General
        section = re.sub(r'General(?=(?:[^"]*"[^"]*")*[^"]*$)', "0." + "#" * _EXCEL_DIGITS, section)
    template = ""
    codes = ""
    for quoted, escaped, currency, code in _PIECE.findall(section):
        if code and code in "Ee/{}":
            return None
        literal = quoted + escaped + currency
        template += literal.replace("{", "{{").replace("}", "}}") + _FIELDS.get(code, code)
        if code in "0#?.,%":
            codes += code
    if not re.fullmatch(r"[0#?][0#?,]*(?<!,)(\.[0#?]*)?%?", codes):
        return None
    return _Pattern(template, codes)
