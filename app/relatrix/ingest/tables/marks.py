"""Cells of a workbook: values that stay what they are, and the mark on one that was filled in."""

import datetime
import re
from contextlib import suppress
from typing import Any, NamedTuple

from relatrix.schemas.entities import Value

AUTHOR = "Relatrix"
MARK_COLOUR = "FFFFF2CC"  # a pale yellow, as alpha, red, green and blue
_EXCEL_DIGITS = 15
_FIRST_DAY = "1900-03-01"  # Excel counts earlier days wrongly, since it takes 1900 for a leap year
# What XML cannot hold, and text that a reader would take for the escape of such a character.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Prediction(NamedTuple):
    value: Value
    probability: float | None
    interval: tuple[Value, Value] | None


def sheet_title(name: str) -> str:
    """The name within Excel's rules for a sheet's."""
    return re.sub(r"[\\*?:/\[\]\x00-\x1f]|^'|'$", "_", name[:31])


def escape_text(text: str) -> str:
    """As a workbook's XML holds it, where `_x000D_` stands for a carriage return."""
    return _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def put(cell: Any, value: Value, is_date: bool = False) -> None:
    """Gives a cell of openpyxl's a value, in such a way that it reads back the same."""
    if is_date and (moment := _moment(str(value))):
        cell.value = moment
    elif isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**_EXCEL_DIGITS):
        cell.value = escape_text(str(value))
        cell.data_type = "s"  # or openpyxl would make a formula of =1+1, and an error of #N/A
    else:
        cell.value = value


def _moment(text: str) -> datetime.date | None:
    """None where a workbook's date would not read back as the same text."""
    with suppress(ValueError):
        moment = datetime.datetime.fromisoformat(text)
        exact = moment.date() if moment.time() == datetime.time() else moment
        if exact.isoformat() == text >= _FIRST_DAY and not moment.tzinfo and not moment.microsecond:
            return exact
    return None


def mark(cell: Any, prediction: Prediction) -> None:
    """Colours a cell of openpyxl's, and gives it a note that says how sure its value is."""
    from openpyxl.comments import Comment  # slow to load, and the jobs on files need only the rest of this module
    from openpyxl.styles import PatternFill

    note = "Filled in by Relatrix."
    if prediction.probability is not None:
        note += f" Probability {min(prediction.probability, 0.99):.2f}."  # only a stored value is certain
    if prediction.interval is not None:
        note += " 80% interval: {} to {}.".format(*map(_brief, prediction.interval))
    cell.fill = PatternFill("solid", start_color=MARK_COLOUR)
    cell.comment = Comment(f"{cell.comment.text}\n{note}" if cell.comment else note, AUTHOR, width=220)


def _brief(end: Value) -> Value:
    """A number to about four digits."""
    if not isinstance(end, float):
        return end
    return round(end) if abs(end) >= 1_000 else f"{end:.4g}"
