"""Predicted values, written as their column's own are."""

from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from relatrix.engine.columns import StoredColumn
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import SUREST_PREDICTION
from relatrix.schemas.entities import Value
from relatrix_models.data import Column
from relatrix_models.tables import Change
from relatrix_models.tables.constraints import find_step
from relatrix_models.tables.prediction import CategoryPrediction, ColumnPredictor, NumberPrediction

_EPOCH = datetime(1970, 1, 1)
_FIRST_DAY = (datetime.min - _EPOCH).days
_LAST_DAY = (datetime.max - _EPOCH).days
_SECONDS_A_DAY = 86_400
_EXACT_INTEGERS = 2**53  # a double holds every whole number below this


class Filled(NamedTuple):
    value: Value
    probability: float | None  # for a category, and for whatever a constraint gives
    interval: tuple[Value, Value] | None  # for a number or a date


class ValueWriter:
    """Writes the values that filling and cleaning give for one column of a table."""

    def __init__(self, stored: StoredColumn, column: Column) -> None:
        self._stored = stored
        self._is_whole = stored.kind in ("number", "date") and find_step(column) == 1

    def write(self, value: float | str) -> Value:
        if isinstance(value, str):
            return self._stored.given_levels.get(value, value) if self._stored.kind == "category" else value
        if self._stored.kind == "date":
            return write_date(value, with_time=not (self._is_whole and value.is_integer()))
        return round(value) if self._is_whole and value.is_integer() and abs(value) < _EXACT_INTEGERS else value

    def write_change(self, change: Change) -> Filled:
        """The interval of an exact number or date is that one value."""
        assert change.value is not None
        probability = None if change.probability is None else min(change.probability, SUREST_PREDICTION)
        if isinstance(change.value, str):
            return Filled(self.write(change.value), probability, None)
        low, high = change.interval or (change.value, change.value)
        return Filled(self.write(change.value), probability, (self.write(low), self.write(high)))


def to_filled(
    snapshot: Snapshot, predictor: ColumnPredictor, predicted: CategoryPrediction | NumberPrediction
) -> list[Filled]:
    """One for each predicted row."""
    if isinstance(predicted, CategoryPrediction):
        values = [write_class(snapshot, predictor, level) for level in predicted.values]
        probabilities = np.minimum(predicted.confidence, SUREST_PREDICTION).tolist()
        return [Filled(value, probability, None) for value, probability in zip(values, probabilities, strict=True)]
    rows = zip(predicted.values.tolist(), predicted.low.tolist(), predicted.high.tolist(), strict=True)
    return [
        Filled(write_number(predictor, value), None, (write_number(predictor, low), write_number(predictor, high)))
        for value, low, high in rows
    ]


def write_class(snapshot: Snapshot, predictor: ColumnPredictor, level: str) -> Value:
    """As it was given: 3 for "3", where the entities have integers."""
    return snapshot.entities.columns[predictor.target.name].given_levels.get(level, level)


def write_number(predictor: ColumnPredictor, number: float) -> Value:
    """Whole, or with the column's decimals; for a date, a day or a time of day in UTC."""
    decimals = predictor.decimals
    if predictor.target.kind == "date":
        return write_date(number, with_time=decimals > 0)
    if decimals == 0 and abs(number) < _EXACT_INTEGERS:
        return round(number)
    return round(number, decimals) + 0.0  # the sum turns -0.0 into 0.0


def write_date(days: float, *, with_time: bool) -> str:
    """Days since 1970, in ISO form."""
    days = min(max(days, _FIRST_DAY), _LAST_DAY)
    if with_time:
        return (_EPOCH + timedelta(seconds=round(days * _SECONDS_A_DAY))).isoformat()
    return (_EPOCH + timedelta(days=round(days))).date().isoformat()
