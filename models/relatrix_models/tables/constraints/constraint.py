"""What every constraint has in common, and the array types and wording that all of them use."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.table import Column

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
# Some rows of a table: for each column's name, values as in ``Column.values``, with NaN for a blank.
RowValues = Mapping[str, Floats]

# Fewer rows than this agree with some constraint by chance alone.
MIN_SUPPORT = 8
# Three columns with one wrong cell in twenty leave 86% of the rows whole, so a constraint must survive that.
MIN_CONFIDENCE = 0.8

_EPOCH = datetime(1970, 1, 1)
_SECONDS_A_DAY = 86_400


@dataclass(frozen=True, eq=False)
class Constraint:
    """Something that holds in a table, apart from a few errors."""

    kind: ClassVar[str]
    attributes: tuple[str, ...]  # the columns that it speaks of
    text: str
    support: int  # the rows on which it could be checked
    confidence: float  # the share of those in which it holds


def show_number(number: float) -> str:
    """Without the noise of binary fractions, and without an exponent."""
    return np.format_float_positional(number + 0.0, precision=12, fractional=False, trim="-")


def show_value(column: Column, value: float) -> str:
    """One of ``column.values`` for a sentence."""
    if column.kind == "number":
        return show_number(value)
    if column.kind != "date":
        return column.levels[int(value)]
    try:
        moment = _EPOCH + timedelta(seconds=round(value * _SECONDS_A_DAY))
    except OverflowError:
        return "a date beyond the calendar"
    return moment.isoformat(sep=" ").removesuffix(" 00:00:00")


def show_duration(days: float) -> str:
    """In the largest unit that gives a whole number, such as "30 minutes"."""
    seconds = round(days * _SECONDS_A_DAY)
    units = (("day", _SECONDS_A_DAY), ("hour", 3600), ("minute", 60), ("second", 1))
    unit, size = next((unit, size) for unit, size in units if seconds % size == 0)
    count = seconds // size
    return f"{count} {unit}" if abs(count) == 1 else f"{count} {unit}s"


def show_choices(texts: Sequence[str], most: int = 6) -> str:
    """Such as "a, b or c". A long list is cut short."""
    if len(texts) > most:
        return f"{', '.join(texts[: most - 1])} or one of {len(texts) - most + 1} more"
    if len(texts) == 1:
        return texts[0]
    return f"{', '.join(texts[:-1])} or {texts[-1]}"
