"""Answering a batch of cells."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from relatrix.engine.cells.evidence import Describer
from relatrix.engine.cells.filling import (
    class_value,
    filled,
    predictor_for,
    require_attribute,
    sheet_of,
    why_not_learned,
)
from relatrix.engine.view import View
from relatrix.schemas.cells import Alternative, Cell, Predict, Prediction
from relatrix.schemas.common import Failure, Notice, Refusal
from relatrix_models.data.attributes import NO_TYPE
from relatrix_models.data.graph import Ids
from relatrix_models.tables.prediction.categories import Classes
from relatrix_models.tables.prediction.evidence import clues
from relatrix_models.tables.prediction.predictor import Predictor

_ALTERNATIVES = 4


def predict(view: View, request: Predict, cells: Sequence[Cell]) -> list[Prediction | Failure]:
    results: dict[int, Prediction | Failure] = {}
    asked: dict[str, dict[int, int]] = defaultdict(dict)
    for place, cell in enumerate(cells):
        try:
            entity = view.lookup.name(cell.entity, relation=False)
            require_attribute(view.snapshot, cell.attribute)
            asked[cell.attribute][place] = entity
        except Refusal as refusal:
            results[place] = Failure(error=refusal.problem)
    for attribute, entities in asked.items():
        view.work.check()
        ids = np.array(list(entities.values()))
        ranked = [(cells[place].known or request.known) == "ranked" for place in entities]
        for place, fields in zip(entities, _column(view, attribute, ids, ranked, request.evidence), strict=True):
            label = view.snapshot.entities.label(entities[place])
            names = {"entity": view.snapshot.names[entities[place]], "entity_label": label, "attribute": attribute}
            results[place] = Prediction.model_validate(names | view.stamp() | {"value": None, "known": False} | fields)
    return [results[place] for place in range(len(cells))]


def _column(view: View, attribute: str, ids: Ids, ranked: list[bool], explained: bool) -> list[dict[str, Any]]:
    """The fields of each entity's prediction."""
    column, predictor = view.snapshot.entities.columns.get(attribute), predictor_for(view, attribute)
    found: dict[int, dict[str, Any]] = {}
    for place, value in enumerate(column.given(ids) if column else []):
        if column and value is not None and not ranked[place]:
            sure = {"interval": [value, value]} if column.kind in ("number", "date") else {"probability": 1.0}
            found[place] = {"value": value, "known": True, "warnings": []} | sure
    if len(found) < len(ids) and predictor and view.loaded:
        sheet = sheet_of(view.snapshot, view.loaded)
        for place in np.flatnonzero(~np.isin(sheet.types[ids], [NO_TYPE, *sheet.types_with(attribute)])).tolist():
            detail = f"No entity of the type {view.snapshot.entities.type(int(ids[place]))!r} has {attribute!r}."
            found[place] = {"warnings": [Notice(code="not_applicable", detail=detail)]}
        for places in predictor.chunks(np.setdiff1d(np.arange(len(ids)), list(found))):
            found.update(zip(places.tolist(), _predicted(view, predictor, ids[places], explained), strict=True))
    unlearned = {"warnings": [Notice(code="not_in_model", detail=why_not_learned(view, attribute))]}
    return [found.get(place, unlearned) for place in range(len(ids))]


def _predicted(view: View, predictor: Predictor, ids: Ids, explained: bool) -> list[dict[str, Any]]:
    assert view.loaded
    snapshot, sheet, name = view.snapshot, sheet_of(view.snapshot, view.loaded), predictor.target.name
    read = predictor.ensemble.read(sheet, ids)
    predicted = predictor.predict(read)
    values = filled(snapshot, predictor, predicted)
    found: list[dict[str, Any]] = [one._asdict() for one in values]
    if isinstance(predicted, Classes):
        for fields, chances in zip(found, predicted.probabilities[:, : len(predictor.target.classes)], strict=True):
            fields["alternatives"] = [
                Alternative(value=class_value(snapshot, predictor, code), probability=chances[code])
                for code in np.argsort(-chances, kind="stable")[1 : 1 + _ALTERNATIVES].tolist()
            ]
    if not view.loaded.model.cells.report["attributes"][name]["beats_baseline"]:
        plain = "commonest value" if predictor.target.kind == "category" else "median"
        detail = f"On held-out rows, this model does no better on {name!r} than its {plain} does."
        for fields in found:
            fields["warnings"] = [Notice(code="no_better_than_baseline", detail=detail)]
    if explained:
        describer = Describer(snapshot, sheet, predictor)
        for fields, entity, some in zip(found, ids.tolist(), clues(predictor, read, predicted), strict=True):
            view.work.check()
            fields["evidence"] = describer.evidence(entity, fields["value"], some)
    return found
