"""A spreadsheet's cells as the text that it shows, with their true values behind it."""

import datetime
import re
from collections.abc import Callable, Iterator
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache, partial
from typing import NamedTuple

from relatrix.ingest.problems import shown
from relatrix.ingest.sources.batches import UNUSABLE, Row, typed

UNSAVED = UNUSABLE + "is a formula with no saved value (open the file in a spreadsheet and save it)"
COLUMNS = 1_024  # cells further right are not read, or one stray cell in each row would stand for 16,384
_EXCEL_DIGITS = 15
# A number format's pieces: quoted, escaped or currency text; padding, colours and conditions; any other character.
_PIECE = re.compile(r'"([^"]*)"|\\(.)|\[\$([^]-]*)[^]]*]|[_*].|\[[^]]*]|(.)')
_FIELDS = {"0": "{}", "#": "{}", "?": "{}", ".": "{point}", ",": ""}
_CONDITION = re.compile(r"\[([<=>]+)(-?\d+\.?\d*)]")


class Sheet(NamedTuple):
    name: str
    hidden: bool
    rows: Callable[[], Iterator[tuple[int, Row]]]
    merges: dict[tuple[int, int], int]  # the row number and column of each range's first cell, to its last row


def error(code: object) -> str:
    return f"{UNUSABLE}is the spreadsheet error {shown(str(code))}"


def cell_text(value: object, number_format: str = "General") -> str:
    """Dates are given in ISO 8601, because how they are shown depends on where the file is opened."""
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
    sections = number_format.split(";")
    conditional = _CONDITION.search(number_format)  # as in Excel's format for telephone numbers
    own_sign = number < 0 and len(sections) > 1 and not conditional
    if not (pattern := _pattern(next(filter(partial(_applies, number), sections[own_sign:]), ""))):
        return None
    pieces, codes = pattern
    whole, _, decimals = codes.partition(".")
    places = len(re.findall("[0#?]", decimals))
    scaled = abs(number).scaleb(2 * codes.count("%") + places).to_integral_value(ROUND_HALF_UP)
    digits = f"{scaled:f}".lstrip("0").zfill(places + len(re.findall("[0#?]", whole.lstrip("#?,"))))
    left, right = digits[: len(digits) - places], digits[len(digits) - places :]
    right = right.rstrip("0").ljust(decimals.count("0"), "0")
    if "," in whole:
        left = re.sub(r"(?<=\d)(?=(?:\d{3})+$)", ",", left)
    # Each placeholder takes a digit, counting from the point, and the first takes all that are left over.
    slots = len(re.findall("[0#?]", whole))
    fills = [left[: max(0, len(left) - slots + 1)], *left.rjust(slots)[max(len(left), slots) - slots + 1 :], *right]
    text = pieces.format(*(fill.strip() for fill in fills), *[""] * places, point="." * bool(right))
    return "-" * (number < 0 and not own_sign) + text.strip()


def _applies(number: Decimal, section: str) -> bool:
    condition = _CONDITION.search(section)
    return not condition or "<=>"[int(number.compare(Decimal(condition[2]))) + 1] in condition[1]


@lru_cache(maxsize=1024)
def _pattern(section: str) -> tuple[str, str] | None:
    """A template with a field for each digit, and the format's codes. None for General, fractions and exponents."""
    if "\\" in section or '"' in section:  # as in "ID-"General
        section = re.sub(r'General(?=(?:[^"]*"[^"]*")*[^"]*$)', "0." + "#" * _EXCEL_DIGITS, section)
    pieces = [("".join(match[:3]).replace("{", "{{").replace("}", "}}"), match[3]) for match in _PIECE.findall(section)]
    codes = "".join(code for _, code in pieces if code in "0#?.,%")
    if not re.fullmatch(r"[0#?][0#?,]*(?<!,)(\.[0#?]*)?%?", codes) or any(code in {*"Ee/{}"} for _, code in pieces):
        return None
    return "".join(text + _FIELDS.get(code, code) for text, code in pieces), codes
