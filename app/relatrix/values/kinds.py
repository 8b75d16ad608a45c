"""An attribute's kind: which values fit one, and which is inferred."""

from datetime import UTC, datetime
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from relatrix.schemas.entities import AttributeKind
from relatrix.values.arrays import INTEGER, NOTHING, REAL, TEXT, as_text

Values: TypeAlias = pa.RecordBatch | pa.Table

# As JSON spells a number, so `007` and `+31` are codes.
_NUMBER = r"^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$"
_DATE = r"^\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?)?$"
_SECONDS_A_DAY = 86_400
# Values that seldom repeat are text once they are this many, or have this many words on average.
_MANY, _WORDY = 100, 4


def measures(values: Values, kind: AttributeKind) -> NDArray[np.float64]:
    """Each value as a number, or as days since 1970. NaN where it is not one."""
    table = pa.table(values)
    forms = table["form"].to_numpy()
    numeric = ((forms == INTEGER) | (forms == REAL)) & (kind == "number")
    found = np.where(numeric, table["number"].to_numpy(), np.nan)
    if (forms == TEXT).any():
        spelled = pc.match_substring_regex(table["text"], _NUMBER if kind == "number" else _DATE)
        texts = table["text"].filter(spelled)
        found[spelled.to_numpy()] = texts.cast(pa.float64()).to_numpy() if kind == "number" else _days(texts)
    return np.where(np.isfinite(found), found, np.nan)


def _days(texts: pa.ChunkedArray) -> NDArray[np.float64]:
    distinct = pc.unique(texts)
    try:
        days = distinct.cast(pa.timestamp("s")).cast(pa.int64()).to_numpy() / _SECONDS_A_DAY
        days[pc.starts_with(distinct, "0000").to_numpy(zero_copy_only=False)] = np.nan  # Python has no year 0
    except pa.ArrowInvalid:  # one has a zone or a fraction, or is no day of the calendar
        days = np.array([_day(text) for text in distinct.to_pylist()], dtype=np.float64)
    found: NDArray[np.float64] = days[pc.index_in(texts, distinct).to_numpy()]
    return found


def _day(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return np.nan
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() / _SECONDS_A_DAY


def misfits(values: Values, kind: AttributeKind) -> NDArray[np.intp]:
    """The positions of the values that an attribute of this kind cannot hold."""
    if kind in ("category", "text"):
        return np.empty(0, dtype=np.intp)
    return np.flatnonzero(np.isnan(measures(values, kind)) & (values["form"].to_numpy() != NOTHING))


def infer(values: Values) -> AttributeKind:
    """Digits in quotes are a code, such as a postcode, unless the attribute is declared a number."""
    forms = values["form"].to_numpy()
    if ((forms == INTEGER) | (forms == REAL)).all():
        return "number"
    if not any(len(misfits(some, "date")) for some in (values.slice(0, 1), values)):
        return "date"
    return of_texts(pc.unique(as_text(values)), len(forms))


def of_texts(distinct: pa.Array, count: int) -> AttributeKind:
    words = pc.mean(pc.count_substring(distinct, " ")).as_py() + 1
    return "text" if 2 * len(distinct) > count and (len(distinct) > _MANY or words >= _WORDY) else "category"
