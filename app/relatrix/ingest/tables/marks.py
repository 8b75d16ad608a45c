"""Cells of a workbook: values that stay what they are, and the mark on one that was filled in."""

import datetime
import re
from contextlib import suppress
from typing import Any, NamedTuple

from openpyxl.comments import Comment
from openpyxl.styles import PatternFill

from relatrix.schemas.entities import Value

_COLOUR = PatternFill("solid", start_color="FFFFF2CC")
_EXCEL_DIGITS, _FIRST_DAY = 15, "1900-03-01"
# What XML cannot hold, and text that a reader would take for the escape of such a character.
_ESCAPED = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Prediction(NamedTuple):
    value: Value
    probability: float | None
    interval: tuple[Value, Value] | None


def sheet_title(name: str) -> str:
    return re.sub(r"[\\*?:/\[\]\x00-\x1f]|^'|'$", "_", name[:31])


def put(cell: Any, value: Value, is_date: bool = False) -> None:
    if is_date and (moment := _moment(str(value))):
        cell.value = moment
    elif isinstance(value, str) or (isinstance(value, int) and abs(value) >= 10**_EXCEL_DIGITS):
        cell.value = _ESCAPED.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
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
    note = "Filled in by Relatrix."
    if prediction.probability is not None:
        note += f" Probability {min(prediction.probability, 0.99):.2f}."  # only a stored value is certain
    if prediction.interval is not None:
        note += " 80% interval: {} to {}.".format(*map(_brief, prediction.interval))
    cell.fill = _COLOUR
    cell.comment = Comment(f"{cell.comment.text}\n{note}" if cell.comment else note, "Relatrix", width=220)


def _brief(end: Value) -> Value:
    return end if not isinstance(end, float) else round(end) if abs(end) >= 1_000 else f"{end:.4g}"
