"""The searches for blank and for suspect cells."""

from typing import Any

import numpy as np

from relatrix.engine.cells.blanks import predict_values
from relatrix.engine.cells.predictors import feature_store, predictor_for, require_attribute, why_not_learned
from relatrix.engine.loaded import Loaded
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas.common import Refusal
from relatrix.schemas.jobs import Discover
from relatrix_models.data.graph import Ids
from relatrix_models.fitting.control import Control
from relatrix_models.tables.prediction import ColumnPredictor, find_surest_blanks, find_suspects

_MAX_WARNINGS = 10


def find_cells(snapshot: Snapshot, loaded: Loaded, request: Discover, control: Control) -> dict[str, Any]:
    """The result of a job of the kind ``blank_cells`` or ``suspect_cells``, as JSON values."""
    view = View(snapshot, loaded)
    columns = snapshot.entities.columns
    predictors = {name: predictor for name in sorted(columns) if (predictor := predictor_for(view, name))}
    cells = _select_cells(view, request, list(predictors))
    find = find_surest_blanks if request.kind == "blank_cells" else find_suspects
    found = find(predictors, feature_store(view), cells, request.limit, control)

    items = {}
    for name in {cell.attribute for cell in found}:
        scores = {cell.entity: cell.score for cell in found if cell.attribute == name}
        for entity, item in zip(scores, _describe(view, request, predictors[name], scores), strict=True):
            items[name, entity] = item

    unlearned = [name for name, column in columns.items() if name not in predictors and column.kind != "text"]
    warned = unlearned[:_MAX_WARNINGS] if request.attribute is None else []
    return {
        "kind": request.kind,
        "items": [items[cell.attribute, cell.entity] for cell in found],
        "cells": sum(map(len, cells.values())),
        **view.stamp(),
        "warnings": [{"code": "not_in_model", "detail": why_not_learned(view, name)} for name in warned],
    }


def _select_cells(view: View, request: Discover, learned: list[str]) -> dict[str, Ids]:
    """For each attribute to search, the entities whose cells are looked at."""
    names = learned
    if request.attribute is not None:
        require_attribute(view.snapshot, request.attribute)
        if request.attribute not in learned:
            raise Refusal(409, "not_in_model", why_not_learned(view, request.attribute))
        names = [request.attribute]

    store = feature_store(view)
    is_wanted = view.snapshot.kinds.is_entity
    if request.type is not None:
        is_wanted = np.isin(np.arange(store.size), view.lookup.of_type(request.type))
    cells = {}
    for name in names:
        is_blank_search = request.kind == "blank_cells"
        entities = np.flatnonzero(store.is_blank(name)) if is_blank_search else store.columns[name].entities
        cells[name] = entities[is_wanted[entities]]
    return cells


def _describe(
    view: View, request: Discover, predictor: ColumnPredictor, scores: dict[int, float]
) -> list[dict[str, Any]]:
    """The items for the cells that were found of one attribute. ``scores`` is by entity."""
    snapshot = view.snapshot
    name = predictor.target.name
    entities = np.array(list(scores))
    predicted = predict_values(view, predictor, entities)
    items = []
    for entity, filled, stored in zip(scores, predicted, snapshot.entities.columns[name].given(entities), strict=True):
        item: dict[str, Any] = {
            "entity": snapshot.names[entity],
            "entity_label": snapshot.entities.label(entity),
            "attribute": name,
        }
        item |= {field: value for field, value in filled._asdict().items() if value is not None}
        if request.kind == "suspect_cells":
            item |= {"stored": stored, "suspicion": min(scores[entity], SUREST_PREDICTION)}
        items.append(item)
    return items
