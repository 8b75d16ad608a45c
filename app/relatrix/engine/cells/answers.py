"""Answering a batch of cells, of stored entities and of new rows."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from relatrix.engine.cells.blanks import find_not_applicable
from relatrix.engine.cells.evidence import EvidenceWriter
from relatrix.engine.cells.new_rows import ParsedRow, RowParser, to_new_rows
from relatrix.engine.cells.predictors import feature_store, predictor_for, require_attribute, why_not_learned
from relatrix.engine.cells.values import to_filled, write_class
from relatrix.engine.view import View
from relatrix.schemas.cells import Alternative, Cell, Predict, Prediction
from relatrix.schemas.common import Failure, Notice, Refusal
from relatrix_models.tables.prediction import (
    CategoryPrediction,
    ColumnPredictor,
    NumberPrediction,
    QueryRows,
    StoredRows,
    find_clues,
)

Fields = dict[str, Any]  # some of a ``Prediction``'s

_ALTERNATIVES = 4
_WEAK_PROBABILITY = 0.5  # below it, the value is likelier wrong than right
# An interval is weak if it is nearly as wide as the middle 80% of the whole column, which needs no model.
_WEAK_WIDTH_RATIO = 0.9
_MIDDLE_QUANTILES = (0.1, 0.9)


def predict(view: View, request: Predict, cells: Sequence[Cell]) -> list[Prediction | Failure]:
    """A result for each cell, in order. The cells of one attribute are predicted together."""
    positions_of_attribute: dict[str, list[int]] = defaultdict(list)
    for position, cell in enumerate(cells):
        positions_of_attribute[cell.attribute].append(position)
    results: dict[int, Prediction | Failure] = {}
    for attribute, positions in positions_of_attribute.items():
        view.work.check()
        answers = _answer_attribute(view, request, attribute, [cells[position] for position in positions])
        results.update(zip(positions, answers, strict=True))
    return [results[position] for position in range(len(cells))]


def _answer_attribute(view: View, request: Predict, attribute: str, cells: list[Cell]) -> list[Prediction | Failure]:
    predictor = predictor_for(view, attribute)
    parser = RowParser(view) if predictor else None
    failures: dict[int, Failure] = {}
    entities: dict[int, int] = {}
    rows: dict[int, ParsedRow] = {}
    for position, cell in enumerate(cells):
        try:
            if cell.entity is not None:
                entity = view.lookup.name(cell.entity, relation=False)
                require_attribute(view.snapshot, attribute)
                entities[position] = entity
            else:
                require_attribute(view.snapshot, attribute)
                rows[position] = parser.parse(cell.row, attribute) if parser and cell.row else ParsedRow()
        except Refusal as refusal:
            failures[position] = Failure(error=refusal.problem)

    prefer_stored = {at: entity for at, entity in entities.items() if (cells[at].known or request.known) == "first"}
    answers = _read_stored(view, attribute, prefer_stored)
    if predictor is not None:
        unanswered = {position: entity for position, entity in entities.items() if position not in answers}
        if unanswered:
            stored_rows = StoredRows(feature_store(view), np.array(list(unanswered.values())))
            answers.update(zip(unanswered, _predict_rows(view, predictor, stored_rows, request.evidence), strict=True))
        if rows:
            new_rows = to_new_rows(feature_store(view), list(rows.values()))
            for position, fields in zip(rows, _predict_rows(view, predictor, new_rows, request.evidence), strict=True):
                answers[position] = fields | {"warnings": rows[position].warnings + fields["warnings"]}

    def to_prediction(position: int, cell: Cell) -> Prediction:
        fields: Fields = {"attribute": attribute, "value": None, "known": False, **view.stamp()}
        if cell.row is not None:
            fields |= {"entity": None, "entity_label": cell.row.label}
        else:
            entity = entities[position]
            fields |= {"entity": view.snapshot.names[entity], "entity_label": view.snapshot.entities.label(entity)}
        if position not in answers:
            fields["warnings"] = [Notice(code="not_in_model", detail=why_not_learned(view, attribute))]
        return Prediction.model_validate(fields | answers.get(position, {}))

    return [failures.get(position) or to_prediction(position, cell) for position, cell in enumerate(cells)]


def _read_stored(view: View, attribute: str, entities: dict[int, int]) -> dict[int, Fields]:
    """For those of these entities that have a stored value, under the same keys."""
    column = view.snapshot.entities.columns.get(attribute)
    if column is None or not entities:
        return {}
    answers: dict[int, Fields] = {}
    for position, value in zip(entities, column.given(np.array(list(entities.values()))), strict=True):
        if value is not None:
            certainty = {"interval": [value, value]} if column.kind in ("number", "date") else {"probability": 1.0}
            answers[position] = {"value": value, "known": True, "warnings": [], **certainty}
    return answers


def _predict_rows(view: View, predictor: ColumnPredictor, rows: QueryRows, with_evidence: bool) -> list[Fields]:
    """Each row's fields, which always include "warnings"."""
    not_applicable = find_not_applicable(rows, predictor.target.name)
    answers: dict[int, Fields] = {position: {"warnings": [warning]} for position, warning in not_applicable.items()}
    applicable = np.array([position for position in range(len(rows)) if position not in answers], dtype=np.int64)
    for batch in predictor.batches(applicable):
        batch_rows = rows if len(batch) == len(rows) else rows.take(batch)
        answers.update(zip(batch.tolist(), _predict_batch(view, predictor, batch_rows, with_evidence), strict=True))
    return [answers[position] for position in range(len(rows))]


def _predict_batch(view: View, predictor: ColumnPredictor, rows: QueryRows, with_evidence: bool) -> list[Fields]:
    features = predictor.ensemble.read(rows)
    predicted = predictor.predict_from(features)
    answers: list[Fields] = [filled._asdict() for filled in to_filled(view.snapshot, predictor, predicted)]
    for row, answer in enumerate(answers):
        answer["warnings"] = _warn_if_weak(view, predictor, predicted, row)
        if isinstance(predicted, CategoryPrediction):
            answer["alternatives"] = _list_alternatives(view, predictor, predicted, row)
    if with_evidence:
        for row, clues in enumerate(find_clues(predictor, features, predicted)):
            view.work.check()
            writer = EvidenceWriter(view.snapshot, predictor, rows.take(np.array([row])))
            answers[row]["evidence"] = writer.write(clues, answers[row]["value"])
    return answers


def _list_alternatives(
    view: View, predictor: ColumnPredictor, predicted: CategoryPrediction, row: int
) -> list[Alternative]:
    probabilities = predicted.probabilities[row]
    runners_up = np.argsort(-probabilities, kind="stable")[1 : 1 + _ALTERNATIVES].tolist()
    return [
        Alternative(
            value=write_class(view.snapshot, predictor, predicted.classes[code]), probability=probabilities[code]
        )
        for code in runners_up
    ]


def _warn_if_weak(
    view: View, predictor: ColumnPredictor, predicted: CategoryPrediction | NumberPrediction, row: int
) -> list[Notice]:
    """A warning if the whole column is predicted no better than by its baseline, or else if this row is unsure."""
    name = predictor.target.name
    if not predictor.quality.beats_baseline:
        baseline = "commonest value" if predictor.target.kind == "category" else "median"
        detail = f"On held-out rows, this model does no better on {name!r} than its {baseline} does."
        return [Notice(code="no_better_than_baseline", detail=detail)]
    if isinstance(predicted, CategoryPrediction):
        is_weak = predicted.probabilities[row].max() < _WEAK_PROBABILITY
        detail = f"This is the likeliest value of {name!r}, but it is likelier wrong than right."
    else:
        low, high = feature_store(view).quantiles(name, _MIDDLE_QUANTILES)
        is_weak = predicted.high[row] - predicted.low[row] > _WEAK_WIDTH_RATIO * (high - low)
        detail = f"The interval is about as wide as the spread of all values of {name!r}, so this one is uncertain."
    return [Notice(code="weak_prediction", detail=detail)] if is_weak else []
