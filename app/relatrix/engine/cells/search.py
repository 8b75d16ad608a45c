"""The searches for blank and for suspect cells. Each gives the result of its job, as JSON values."""

import heapq
from dataclasses import replace
from typing import Any

import numpy as np

from relatrix.engine.cells.blanks import fill_table, learned_attributes
from relatrix.engine.cells.constraints import MinedTable, mined_table, types_with
from relatrix.engine.cells.predictors import predictor_for, require_attribute, why_not_learned
from relatrix.engine.cells.suspects import Edits, find_table_suspects
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas.common import Refusal
from relatrix.schemas.jobs import Discover
from relatrix_models.fitting import Control
from relatrix_models.tables import Change, FillOptions, Suspect
from relatrix_models.tables.filling import measure_spread

_MAX_WARNINGS = 10


def find_blank_cells(view: View, request: Discover, control: Control) -> dict[str, Any]:
    """The blanks that `fill` would fill, the surest first, and why it would leave the others."""
    tables = _select_tables(view, request)
    if request.attribute is not None and predictor_for(view, request.attribute) is None:
        raise Refusal(409, "not_in_model", why_not_learned(view, request.attribute))
    options = FillOptions() if request.min_probability is None else FillOptions(min_probability=request.min_probability)

    found: list[tuple[float, MinedTable, Change]] = []
    left = []
    cell_count = 0
    for done, mined in enumerate(tables):
        names = tuple(name for name in learned_attributes(view, mined) if request.attribute in (None, name))
        share = control.part(done / len(tables), (done + 1) / len(tables))
        filling = fill_table(view, mined, replace(options, columns=names), share)
        spreads = {name: measure_spread(mined.table[name].values) for name in names}
        found += [(_rate_sureness(change, spreads[change.column]), mined, change) for change in filling.changes]
        for column in filling.columns:
            cell_count += column.blanks
            where = {"type": mined.table.name or None, "attribute": column.column}
            left += [
                where | {"code": one.code, "reason": f"{one.reason}.", "count": len(one.rows)} for one in column.left
            ]

    surest = heapq.nlargest(request.limit, found, key=lambda one: one[0])
    items = [_name_cell(view, mined, change) | _describe_change(mined, change) for _, mined, change in surest]
    columns = view.snapshot.entities.columns
    unlearned = [name for name in columns if columns[name].kind != "text" and not predictor_for(view, name)]
    warned = unlearned[:_MAX_WARNINGS] if request.attribute is None else []
    warnings = [{"code": "not_in_model", "detail": why_not_learned(view, name)} for name in warned]
    return {
        "kind": request.kind,
        "items": items,
        "cells": cell_count,
        "left": left,
        **view.stamp(),
        "warnings": warnings,
    }


def find_suspect_cells(view: View, request: Discover, edits: Edits, control: Control) -> dict[str, Any]:
    """The stored values that look wrong, the most suspect first."""
    tables = _select_tables(view, request)
    found: list[tuple[MinedTable, Suspect]] = []
    cell_count = 0
    for done, mined in enumerate(tables):
        names = [name for name in mined.attributes if request.attribute in (None, name)]
        share = control.part(done / len(tables), (done + 1) / len(tables))
        suspects = find_table_suspects(view, mined, names, edits, request.limit, share)
        found += [(mined, suspect) for suspect in suspects if suspect.suspicion >= (request.min_probability or 0)]
        cell_count += sum(int(np.isin(mined.entities, mined.attributes[name].ids).sum()) for name in names)

    most_suspect = heapq.nlargest(request.limit, found, key=lambda one: one[1].suspicion)
    items = [_describe_suspect(view, mined, suspect) for mined, suspect in most_suspect]
    return {"kind": request.kind, "items": items, "cells": cell_count, **view.stamp(), "warnings": []}


def _select_tables(view: View, request: Discover) -> list[MinedTable]:
    if request.attribute is not None:
        require_attribute(view.snapshot, request.attribute)
    if request.type is not None:
        view.lookup.of_type(request.type)
    names = [name for name in types_with(view.snapshot, request.attribute) if request.type in (None, name)]
    return [mined_table(view.snapshot, name) for name in names]


def _rate_sureness(change: Change, spread: float) -> float:
    """From 0 to 1: a probability, or how narrow an interval is beside its column's spread."""
    if change.interval is None:
        return change.probability or 0.0
    width = change.interval[1] - change.interval[0]
    return spread / (spread + width) if width else 1.0


def _name_cell(view: View, mined: MinedTable, cell: Change | Suspect) -> dict[str, Any]:
    entity = int(mined.entities[cell.row])
    label = view.snapshot.entities.label(entity)
    return {"entity": view.snapshot.names[entity], "entity_label": label, "attribute": cell.column}


def _describe_change(mined: MinedTable, change: Change) -> dict[str, Any]:
    filled = mined.writer(change.column).write_change(change)
    fields = {field: value for field, value in filled._asdict().items() if value is not None}
    return fields | {"reason": f"{change.reason}."}


def _describe_suspect(view: View, mined: MinedTable, suspect: Suspect) -> dict[str, Any]:
    item = _name_cell(view, mined, suspect) | {"value": None}
    if suspect.repair is not None and suspect.repair.value is not None:
        item |= _describe_change(mined, suspect.repair)
    [stored] = mined.attributes[suspect.column].given(mined.entities[[suspect.row]])
    suspicion = min(suspect.suspicion, SUREST_PREDICTION)
    return item | {"stored": stored, "suspicion": suspicion, "reason": f"{suspect.reason.removesuffix('.')}."}
