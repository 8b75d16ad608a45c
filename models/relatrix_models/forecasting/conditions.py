"""Which rows meet a condition. A blank meets none, as in SQL."""

import numpy as np

from relatrix_models.data import Column, Doubles, Mask
from relatrix_models.forecasting.question import BadQuestion, Condition
from relatrix_models.forecasting.times import from_iso

_COMPARISONS = {"lt": np.less, "le": np.less_equal, "gt": np.greater, "ge": np.greater_equal}
_TRUTH_VALUES = {"true": 1.0, "false": 0.0}


def check_condition(column: Column, condition: Condition) -> None:
    """Raises BadQuestion if the condition's values cannot be compared with the column's."""
    if column.kind in ("number", "date") or condition.op in _COMPARISONS:
        for value, number in zip(condition.values, _as_numbers(column, condition), strict=True):
            if np.isnan(number):
                kind = "an ISO date" if column.kind == "date" else "a number"
                raise BadQuestion(f"The condition on {column.name!r} needs {kind}, and {value!r} is none.")


def meets(column: Column, condition: Condition) -> Mask:
    """One item for each row. A category whose values are numbers, such as a status code, is compared as those."""
    if column.kind in ("number", "date"):
        return _compare(column.values, np.zeros(len(column.values), dtype=bool), column, condition) & ~column.is_blank
    numbers = np.array([_as_number(level) for level in column.levels])
    has_same_text = np.array([level in condition.values for level in column.levels], dtype=bool)
    level_meets = np.append(_compare(numbers, has_same_text, column, condition), False)  # the last is a blank's
    return level_meets[np.nan_to_num(column.values, nan=-1).astype(np.int64)]


def _compare(numbers: Doubles, has_same_text: Mask, column: Column, condition: Condition) -> Mask:
    wanted = _as_numbers(column, condition)
    if condition.op in _COMPARISONS:
        return np.asarray(_COMPARISONS[condition.op](numbers, wanted[0]))
    is_among = has_same_text | np.isin(numbers, wanted)
    return ~is_among if condition.op == "ne" else is_among


def _as_numbers(column: Column, condition: Condition) -> Doubles:
    """NaN where a value is no number or, for a column of dates, no date."""
    convert = _as_time if column.kind == "date" else _as_number
    return np.array([convert(value) for value in condition.values])


def _as_number(value: str | float) -> float:
    try:
        return float(_TRUTH_VALUES.get(str(value).lower(), value))
    except ValueError:
        return np.nan


def _as_time(value: str | float) -> float:
    try:
        return from_iso(str(value))
    except ValueError:
        return np.nan
