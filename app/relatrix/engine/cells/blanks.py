"""Which cells are blank, and their predicted values."""

import numpy as np

from relatrix.engine.cells.predictors import feature_store, predictor_for
from relatrix.engine.cells.values import Filled, to_filled
from relatrix.engine.view import View
from relatrix.schemas.common import Notice
from relatrix_models.data.attributes import NO_TYPE
from relatrix_models.data.graph import Ids
from relatrix_models.tables.prediction import ColumnPredictor, QueryRows, StoredRows


def blank_values(view: View, attribute: str, entities: Ids) -> list[Filled | None]:
    """None where a value is stored, the model lacks the attribute, or entities of that type do not have it."""
    values: list[Filled | None] = [None] * len(entities)
    predictor = predictor_for(view, attribute)
    if predictor is not None:
        positions = np.flatnonzero(feature_store(view).is_blank(attribute)[entities])
        for position, value in zip(positions, predict_values(view, predictor, entities[positions]), strict=True):
            values[position] = value
    return values


def predict_values(view: View, predictor: ColumnPredictor, entities: Ids) -> list[Filled]:
    """Each entity's prediction, whether or not it has a stored value."""
    values = []
    for batch in predictor.batches(entities):
        predicted = predictor.predict(StoredRows(feature_store(view), batch))
        values += to_filled(view.snapshot, predictor, predicted)
    return values


def find_not_applicable(rows: QueryRows, attribute: str) -> dict[int, Notice]:
    """For the rows in which an attribute is meant to be blank, by their positions: the warning that says why."""
    store = rows.store
    applicable_types = {NO_TYPE, *store.types_with(attribute).tolist()}
    warnings = {}
    for position, type_code in enumerate(rows.types.tolist()):
        if type_code not in applicable_types:
            detail = f"No entity of the type {store.attributes.type_names[type_code]!r} has {attribute!r}."
            warnings[position] = Notice(code="not_applicable", detail=detail)
    return warnings
