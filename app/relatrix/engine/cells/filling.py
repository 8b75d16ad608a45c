"""A model's predictors, reading today's cells and links."""

from datetime import datetime, timedelta
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from rapidfuzz import process, utils

from relatrix.engine.loaded import Loaded
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas.common import Refusal
from relatrix.schemas.entities import Value
from relatrix_models.data.graph import Ids
from relatrix_models.tables.prediction.categories import Classes
from relatrix_models.tables.prediction.numbers import NumberHead, Numbers
from relatrix_models.tables.prediction.predictor import Predictor
from relatrix_models.tables.prediction.sheet import Sheet

_EPOCH = datetime(1970, 1, 1)
_DAYS = (datetime.min - _EPOCH).days, (datetime.max - _EPOCH).days
_EXACT_INTEGERS = 2**53
_sheets: WeakKeyDictionary[Snapshot, WeakKeyDictionary[Loaded, Sheet]] = WeakKeyDictionary()


class Filled(NamedTuple):
    value: Value
    probability: float | None
    interval: tuple[Value, Value] | None


def sheet_of(snapshot: Snapshot, loaded: Loaded) -> Sheet:
    """In the store's ids, so that it has the rows that are newer than the model too."""
    sheets = _sheets.setdefault(snapshot, WeakKeyDictionary())
    if (sheet := sheets.get(loaded)) is None:
        ids, numbering = np.arange(len(snapshot.names)), loaded.numbering
        attributes, positions = snapshot.entities.dataset(ids), numbering.entities.positions(ids)
        learned = loaded.model.cells.matrices, loaded.model.ranker.known.corpus
        sheet = Sheet(snapshot.facts, attributes, positions, numbering.relations.ids, *learned)
        sheets[loaded] = sheet
    return sheet


def require_attribute(snapshot: Snapshot, name: str) -> None:
    if name not in snapshot.entities.defined:
        found = process.extract(name, list(snapshot.entities.columns), processor=utils.default_process, score_cutoff=55)
        near = [match for match, _, _ in found]
        advice = f"Did you mean {near[0]!r}?" if near else "Check its spelling, or give an entity that attribute."
        if (number := snapshot.ids.get(name)) is not None and snapshot.askable[1, number]:
            advice = "That is a relation, so ask for it with a query."
        raise Refusal(404, "unknown_name", f"The graph has no attribute {name!r}. {advice}", suggestions=near)


def predictor_for(view: View, attribute: str) -> Predictor | None:
    """None unless the model learned the attribute as the kind that it is now."""
    predictor = view.loaded.model.cells.predictors.get(attribute) if view.loaded else None
    column = view.snapshot.entities.columns.get(attribute)
    return predictor if predictor and column and len(column.ids) and column.kind == predictor.target.kind else None


def why_not_learned(view: View, attribute: str) -> str:
    column = view.snapshot.entities.columns.get(attribute)
    if column is None or not len(column.ids):
        return f"No entity has a value of {attribute!r}. Store some, and train again."
    if column.kind == "text":
        return f"{attribute!r} is a text, and texts are not predicted. Declare it a category if it is one, and train."
    if view.loaded is None:
        return "This graph has no active model, so only stored values were used. Train it."
    return f"Model version {view.loaded.version} has not learned {attribute!r} as a {column.kind}. Train again."


def blank_values(view: View, attribute: str, entities: Ids) -> list[Filled | None]:
    """None where a value is stored, the model lacks the attribute, or entities of that sort do not have it."""
    found: list[Filled | None] = [None] * len(entities)
    if view.loaded is not None and (predictor := predictor_for(view, attribute)) is not None:
        sheet = sheet_of(view.snapshot, view.loaded)
        for places in predictor.chunks(np.flatnonzero(sheet.is_blank(attribute)[entities])):
            predicted = predictor.predict(predictor.ensemble.read(sheet, entities[places]))
            for place, one in zip(places.tolist(), filled(view.snapshot, predictor, predicted), strict=True):
                found[place] = one
    return found


def filled(snapshot: Snapshot, predictor: Predictor, predicted: Classes | Numbers) -> list[Filled]:
    if isinstance(predicted, Classes):
        chances = predicted.probabilities[np.arange(len(predicted.best)), predicted.best].clip(max=SUREST_PREDICTION)
        pairs = zip(predicted.best.tolist(), chances.tolist(), strict=True)
        return [Filled(class_value(snapshot, predictor, code), chance, None) for code, chance in pairs]
    rows = np.column_stack([predicted.values, predicted.low, predicted.high]).tolist()
    given = ([number_value(predictor, number) for number in row] for row in rows)
    return [Filled(value, None, (low, high)) for value, low, high in given]


def class_value(snapshot: Snapshot, predictor: Predictor, code: int) -> Value:
    level = predictor.target.classes[code]
    return snapshot.entities.columns[predictor.target.name].given_levels.get(level, level)


def number_value(predictor: Predictor, number: float) -> Value:
    """As the column's own values are: whole, with their decimals, a day, or a time of day in UTC."""
    assert isinstance(predictor.head, NumberHead)
    decimals = predictor.head.grid.decimals
    if predictor.target.kind == "date":
        return date_text(number, with_time=decimals > 0)
    return round(number) if decimals == 0 and abs(number) < _EXACT_INTEGERS else round(number, decimals) + 0.0


def date_text(days: float, *, with_time: bool) -> str:
    days = min(max(days, _DAYS[0]), _DAYS[1])
    if with_time:
        return (_EPOCH + timedelta(seconds=round(days * 86_400))).isoformat()
    return (_EPOCH + timedelta(days=round(days))).date().isoformat()
