"""Which entities meet conditions on an attribute: by the stored value, or by the predicted one where it is blank."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from relatrix.engine import cells
from relatrix.engine.columns import StoredColumn
from relatrix.engine.lookup import suggest
from relatrix.engine.view import SUREST_PREDICTION, View
from relatrix.schemas.cells import Cell, Predict, Prediction
from relatrix.schemas.common import Notice, Refusal
from relatrix.schemas.conditions import Condition
from relatrix.schemas.entities import Value
from relatrix.schemas.questions import MetCondition
from relatrix.values import arrays, kinds
from relatrix_models.data import Doubles, Floats, Ids, Mask
from relatrix_models.fitting import sigmoid
from relatrix_models.links.compound import FuzzySet

_ORDERINGS = {"lt": operator.lt, "le": operator.le, "gt": operator.gt, "ge": operator.ge}
# A blank is predicted only if the rest of the question leaves its entity at least this likely. The others cannot
# become likely, and get the share of stored values that meet the condition.
_LEAST_RELEVANCE = 1e-3
_CELLS_AT_ONCE = 2000
_MOST_LEVELS_SEARCHED = 2000
_LOG_ODDS_AT_INTERVAL_END = np.log(9)  # an 80% interval ends at the tenth and the ninetieth percentile


class ConditionTest:
    """Conditions on one attribute that must all hold. They are tested together, since they are about one value.

    Making it refuses an unknown attribute, or a value that the attribute cannot have.
    Values are compared as a model reads them: a number, a date in days since 1970, or the position of a category's
    level, with -1 for a level that nobody has.
    """

    def __init__(self, view: View, conditions: Sequence[Condition]) -> None:
        self.warnings: list[Notice] = []
        self._view = view
        self._column = _find_column(view, conditions[0].attribute)
        self._has_levels = self._column.kind in ("category", "text")
        self._level_codes = {level: code for code, level in enumerate(self._column.by_id.levels)}
        self._comparisons = [(condition.op, self._read_checked(condition)) for condition in conditions]
        self._predicted_values: dict[int, Value | None] = {}  # by entity

    def __call__(self, relevance: Floats) -> FuzzySet:
        """The entities that meet it. ``relevance`` has each name's probability by the rest of the question."""
        stored = self._column.by_id
        stored_meets = self._test(stored.values)
        known = np.zeros(len(relevance), dtype=bool)
        known[stored.entities[stored_meets]] = True
        probabilities = known.astype(np.float32)

        blanks = self._list_blanks(relevance)
        if len(blanks):
            probabilities[blanks] = min(stored_meets.mean(), SUREST_PREDICTION)
        relevant = blanks[relevance[blanks] >= _LEAST_RELEVANCE]
        for first in range(0, len(relevant), _CELLS_AT_ONCE):
            entities = relevant[first : first + _CELLS_AT_ONCE]
            probabilities[entities] = self._predict(entities).clip(0, SUREST_PREDICTION)
        return FuzzySet(known, probabilities)

    def cite(self, entity: int, probability: float) -> MetCondition:
        """An entity's cell, for a reply."""
        [stored] = self._column.given(np.array([entity]))
        return MetCondition(
            entity=self._view.snapshot.names[entity],
            attribute=self._column.name,
            value=self._predicted_values.get(entity) if stored is None else stored,
            known=stored is not None,
            probability=probability,
        )

    def _read(self, values: Sequence[Value]) -> Doubles:
        """NaN for a value that should be a number or a date, and is not."""
        encoded = arrays.encode(list(values))
        if not self._has_levels:
            return kinds.measures(encoded, self._column.kind)
        return np.array([self._level_codes.get(text, -1) for text in arrays.as_text(encoded).to_pylist()], dtype=float)

    def _read_checked(self, condition: Condition) -> Doubles:
        name = self._column.name
        kind = self._column.kind
        if self._has_levels and condition.op in _ORDERINGS:
            detail = f"{name!r} is a {kind}, which has no order. Use eq, ne or in, or declare it a number or a date."
            raise Refusal(422, "invalid_request", detail)
        values = self._read(condition.values)
        for value, wanted in zip(condition.values, values.tolist(), strict=True):
            if np.isnan(wanted):
                example = "2024-05-31" if kind == "date" else "12.5"
                raise Refusal(
                    422, "invalid_request", f"{name!r} is a {kind}, like {example}, and {value!r:.80} is not."
                )
            if self._has_levels and wanted < 0 and not self.warnings:
                near = suggest(str(value), self._column.by_id.levels[:_MOST_LEVELS_SEARCHED])
                detail = f"No entity has {value!r:.100} as its {name!r}."
                if near:
                    detail += f" Did you mean {near[0]!r:.100}?"
                self.warnings.append(Notice(code="out_of_range", detail=detail, suggestions=near))
        return values

    def _test(self, values: Doubles) -> Mask:
        """Whether each value meets every condition."""
        meets = np.ones(len(values), dtype=bool)
        for op, wanted in self._comparisons:
            meets &= (
                _ORDERINGS[op](values, wanted[0]) if op in _ORDERINGS else np.isin(values, wanted, invert=op == "ne")
            )
        return meets

    def _list_blanks(self, relevance: Floats) -> Ids:
        """The entities that lack the attribute, and can have it predicted. Warns if the model has not learned it."""
        view = self._view
        name = self._column.name
        if cells.predictor_for(view, name):
            return np.flatnonzero(cells.feature_store(view).is_blank(name) & view.snapshot.kinds.is_entity)
        is_relevant_blank = view.snapshot.kinds.is_entity & (relevance >= _LEAST_RELEVANCE)
        is_relevant_blank[self._column.ids] = False
        if view.loaded and is_relevant_blank.any():
            detail = f"A blank {name!r} was taken not to meet its condition. {cells.why_not_learned(view, name)}"
            self.warnings.append(Notice(code="not_in_model", detail=detail))
        return self._column.ids[:0]

    def _predict(self, entities: Ids) -> Doubles:
        """The probability that each entity's blank meets the condition. It is 0 where the blank is to stay."""
        view = self._view
        asked = [Cell(entity=view.snapshot.names[entity], attribute=self._column.name) for entity in entities.tolist()]
        results = cells.predict(view, Predict(cells=[], evidence=False), asked)
        predictions = {
            row: result
            for row, result in enumerate(results)
            if isinstance(result, Prediction) and result.value is not None
        }
        self._predicted_values |= {entities.item(row): one.value for row, one in predictions.items()}
        probabilities = np.zeros(len(entities))
        if predictions:
            weigh = self._weigh_categories if self._has_levels else self._weigh_numbers
            probabilities[list(predictions)] = weigh(list(predictions.values()))
        return probabilities

    def _weigh_categories(self, predictions: list[Prediction]) -> Doubles:
        """A prediction lists its likeliest levels. What is left over goes to the others, by how common they are."""
        rows = []
        values: list[Any] = []
        listed_probabilities = []
        for row, one in enumerate(predictions):
            rows += [row] * (1 + len(one.alternatives))
            values += [one.value, *(level.value for level in one.alternatives)]
            listed_probabilities += [one.probability, *(level.probability for level in one.alternatives)]
        codes = self._read(values)
        listed_meets = self._test(codes)
        listed = np.array(listed_probabilities)

        stored = self._column.by_id.values
        counts = np.bincount(stored.astype(np.int64))[codes.astype(np.int64)] * (codes >= 0)
        unlisted_count = len(stored) - np.bincount(rows, counts)
        unlisted_meeting = self._test(stored).sum() - np.bincount(rows, counts * listed_meets)
        left_over = (1 - np.bincount(rows, listed)).clip(0)
        by_unlisted = left_over * unlisted_meeting / np.maximum(unlisted_count, 1)
        return np.asarray(np.bincount(rows, listed * listed_meets) + by_unlisted)

    def _weigh_numbers(self, predictions: list[Prediction]) -> Doubles:
        """By a distribution with each prediction's median and 80% interval: logistic, with a scale for each side."""
        triples: list[Any] = []
        for one in predictions:
            triples += [one.value, *(one.interval or (one.value, one.value))]
        medians, lows, highs = self._read(triples).reshape(-1, 3).T
        predictor = cells.predictor_for(self._view, self._column.name)
        assert predictor is not None
        step = 10.0**-predictor.decimals  # a stored value stands for all that round to it

        # The wanted values cut the line into stretches. In each, all values meet the conditions or none does.
        wanted_steps = (np.concatenate([wanted for _, wanted in self._comparisons]) / step).round(6)
        cuts = np.union1d(np.ceil(wanted_steps), np.floor(wanted_steps) + 1)  # each starts a stretch
        stretch_meets = self._test((np.append(cuts[0] - 1, cuts) * step).round(predictor.decimals))
        distances = (cuts[:, None] - 0.5) * step - medians
        half_widths = np.where(distances < 0, medians - lows, highs - medians) + step / 2
        shares_below = sigmoid(_LOG_ODDS_AT_INTERVAL_END * distances / half_widths)
        shares = np.diff(shares_below, axis=0, prepend=0, append=1)[stretch_meets].sum(axis=0)

        # A value that a constraint gives, such as a sum, is exact as often as that constraint holds.
        exactness = np.array([one.probability or 0 for one in predictions])
        otherwise = np.where(exactness > 0, self._test(self._column.by_id.values).mean(), shares)
        return np.asarray(exactness * self._test(medians) + (1 - exactness) * otherwise)


def _find_column(view: View, attribute: str) -> StoredColumn:
    """Refuses an attribute that the graph lacks, or of which no value is left."""
    cells.require_attribute(view.snapshot, attribute)
    column = view.snapshot.entities.columns.get(attribute)
    if column is None or not len(column.ids):
        raise Refusal(404, "unknown_name", cells.why_not_learned(view, attribute))
    return column
