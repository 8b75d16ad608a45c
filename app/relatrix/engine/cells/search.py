"""The searches for blank and for suspect cells."""

from typing import Any

import numpy as np

from relatrix.engine.cells.filling import filled, predictor_for, require_attribute, sheet_of, why_not_learned
from relatrix.engine.loaded import Loaded
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas.common import Refusal
from relatrix.schemas.jobs import Discover
from relatrix_models.fitting.control import Control
from relatrix_models.tables.prediction import search


def find_cells(snapshot: Snapshot, loaded: Loaded, request: Discover, control: Control) -> dict[str, Any]:
    view, sheet, columns = View(snapshot, loaded), sheet_of(snapshot, loaded), snapshot.entities.columns
    predictors = {name: predictor for name in sorted(columns) if (predictor := predictor_for(view, name))}
    if request.attribute is not None:
        require_attribute(snapshot, request.attribute)
        if request.attribute not in predictors:
            raise Refusal(409, "not_in_model", why_not_learned(view, request.attribute))
    wanted = snapshot.kinds.is_entity
    if request.type is not None:
        wanted = np.isin(np.arange(sheet.size), view.lookup.of_type(request.type))
    blank, cells = request.kind == "blank_cells", {}
    for name in predictors if request.attribute is None else [request.attribute]:
        rows = np.flatnonzero(sheet.is_blank(name)) if blank else sheet.columns[name].entities
        cells[name] = rows[wanted[rows]]
    found = (search.surest if blank else search.suspects)(predictors, sheet, cells, request.limit, control)

    items: list[dict[str, Any]] = [
        {"entity": snapshot.names[row], "entity_label": snapshot.entities.label(row), "attribute": name}
        for name, row, _ in found
    ]
    attributes, ids = np.array([one.attribute for one in found]), np.array([one.row for one in found])
    for name in {one.attribute for one in found}:
        predictor = predictors[name]
        for places in predictor.chunks(np.flatnonzero(attributes == name)):
            values = filled(snapshot, predictor, predictor.predict(predictor.ensemble.read(sheet, ids[places])))
            for place, value, stored in zip(places, values, columns[name].given(ids[places]), strict=True):
                items[place] |= {field: one for field, one in value._asdict().items() if one is not None}
                if not blank:
                    items[place] |= {"stored": stored, "suspicion": min(found[place].score, SUREST_PREDICTION)}
    missed = [name for name, column in columns.items() if name not in predictors and column.kind != "text"]
    details = [why_not_learned(view, name) for name in missed[:10] if request.attribute is None]
    warnings = [{"code": "not_in_model", "detail": detail} for detail in details]
    searched = sum(map(len, cells.values()))
    return {"kind": request.kind, "items": items, "cells": searched} | view.stamp() | {"warnings": warnings}
