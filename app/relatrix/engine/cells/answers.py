"""Answering a batch of cells, of stored entities and of new rows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from relatrix.engine.cells.evidence import EvidenceWriter
from relatrix.engine.cells.new_rows import ParsedRow, RowParser, to_new_rows
from relatrix.engine.cells.predictors import feature_store, predictor_for, require_attribute, why_not_learned
from relatrix.engine.cells.ruled_rows import ALTERNATIVES, Fields, RuledRows
from relatrix.engine.cells.values import to_filled, write_class
from relatrix.engine.tables import UNTYPED
from relatrix.engine.view import View
from relatrix.schemas.cells import Alternative, Cell, Predict, Prediction
from relatrix.schemas.common import Failure, Notice, Refusal
from relatrix_models.data import NO_TYPE
from relatrix_models.tables.filling import read_evidence
from relatrix_models.tables.prediction import (
    TYPE,
    CategoryPrediction,
    ColumnPredictor,
    NumberPrediction,
    QueryRows,
    StoredRows,
    find_clues,
)

# Their positions in the request, the rows as a predictor reads them, and as constraints do, if any apply.
RowsOfTable = tuple[list[int], QueryRows, RuledRows | None]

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
    unanswered = {position: entity for position, entity in entities.items() if position not in answers}
    if predictor is not None:
        for positions, stored_rows, ruled in _group_entities(view, attribute, unanswered):
            predicted = _predict_rows(view, predictor, stored_rows, ruled, request.evidence)
            answers.update(zip(positions, predicted, strict=True))
        for positions, new_rows, ruled in _group_new_rows(view, attribute, rows):
            predicted = _predict_rows(view, predictor, new_rows, ruled, request.evidence)
            for position, fields in zip(positions, predicted, strict=True):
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


def _group_entities(view: View, attribute: str, entities: dict[int, int]) -> Iterator[RowsOfTable]:
    """``entities`` is by position in the request."""
    by_type = defaultdict(list)
    for position, entity in entities.items():
        by_type[view.snapshot.entities.type(entity) or UNTYPED].append(position)
    for type_name, positions in by_type.items():
        ids = np.array([entities[position] for position in positions])
        ruled = RuledRows.of_entities(view.snapshot, type_name, attribute, ids) if _obeys_constraints(view) else None
        yield positions, StoredRows(feature_store(view), ids), ruled


def _group_new_rows(view: View, attribute: str, rows: dict[int, ParsedRow]) -> Iterator[RowsOfTable]:
    """``rows`` is by position in the request."""
    by_type = defaultdict(list)
    for position, row in rows.items():
        by_type[row.texts.get(TYPE)].append(position)
    for type_name, positions in by_type.items():
        own = [rows[position] for position in positions]
        ruled = RuledRows.of_new_rows(view.snapshot, type_name, attribute, own) if _obeys_constraints(view) else None
        yield positions, to_new_rows(feature_store(view), own), ruled


def _obeys_constraints(view: View) -> bool:
    return view.loaded is not None and view.loaded.model.cells.obeys_constraints


def _predict_rows(
    view: View, predictor: ColumnPredictor, rows: QueryRows, ruled: RuledRows | None, with_evidence: bool
) -> list[Fields]:
    """Each row's fields, which always include "warnings"."""
    reasons = _find_other_types(rows, predictor.target.name) if ruled is None else ruled.explain_blanks()
    answers: dict[int, Fields] = {
        position: {"warnings": [Notice(code="not_applicable", detail=reason)]} for position, reason in reasons.items()
    }
    applicable = np.array([position for position in range(len(rows)) if position not in answers], dtype=np.int64)
    for batch in predictor.batches(applicable):
        batch_rows = rows if len(batch) == len(rows) else rows.take(batch)
        batch_ruled = None if ruled is None else ruled.take(batch)
        predicted = _predict_batch(view, predictor, batch_rows, batch_ruled, with_evidence)
        answers.update(zip(batch.tolist(), predicted, strict=True))
    return [answers[position] for position in range(len(rows))]


def _find_other_types(rows: QueryRows, attribute: str) -> dict[int, str]:
    """The rows of a type that never has the attribute, by their positions, each with a sentence that says so."""
    store = rows.store
    applicable_types = {NO_TYPE, *store.types_with(attribute).tolist()}
    return {
        position: f"No entity of the type {store.attributes.type_names[type_code]!r} has {attribute!r}."
        for position, type_code in enumerate(rows.types.tolist())
        if type_code not in applicable_types
    }


def _predict_batch(
    view: View, predictor: ColumnPredictor, rows: QueryRows, ruled: RuledRows | None, with_evidence: bool
) -> list[Fields]:
    features = predictor.ensemble.read(rows) if ruled is None else read_evidence(predictor, rows, ruled.solver)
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
    if ruled is not None:
        clues_of_rows = [answer.get("evidence", []) for answer in answers]
        for row, fields in ruled.overrule(predicted, predictor.quality, clues_of_rows).items():
            answers[row] |= fields if with_evidence else fields | {"evidence": []}
    return answers


def _list_alternatives(
    view: View, predictor: ColumnPredictor, predicted: CategoryPrediction, row: int
) -> list[Alternative]:
    probabilities = predicted.probabilities[row]
    runners_up = np.argsort(-probabilities, kind="stable")[1 : 1 + ALTERNATIVES].tolist()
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
