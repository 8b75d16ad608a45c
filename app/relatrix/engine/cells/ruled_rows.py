"""What a table's constraints say of the cells that a request asks for, over and above the model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix.engine.cells.constraints import MinedTable, mined_table, types_with
from relatrix.engine.cells.new_rows import ParsedRow
from relatrix.engine.cells.values import ValueWriter
from relatrix.engine.snapshot import Snapshot
from relatrix.engine.tables import graph_tables
from relatrix.schemas.cells import Alternative, CellEvidence
from relatrix.schemas.common import Notice
from relatrix_models.data import Doubles, Ids
from relatrix_models.tables import Change
from relatrix_models.tables.constraints import held_out
from relatrix_models.tables.filling import Estimates, Solver, guess_usual_delay
from relatrix_models.tables.prediction import LABEL, CategoryPrediction, NumberPrediction, Quality

Fields = dict[str, Any]  # some of a ``Prediction``'s

ALTERNATIVES = 4
_CLUES_BESIDE = 4  # a constraint


@dataclass(frozen=True, eq=False)
class RuledRows:
    """Some rows of one table, stored or new, in which ``attribute`` is taken as blank."""

    mined: MinedTable
    attribute: str
    values: dict[str, Doubles]  # by column
    rows: Ids | None = None  # their positions in the table, if they are stored

    @classmethod
    def of_entities(cls, snapshot: Snapshot, type_name: str, attribute: str, entities: Ids) -> "RuledRows | None":
        """None if no entity of the type has the attribute."""
        if type_name not in types_with(snapshot, attribute):
            return None
        mined = mined_table(snapshot, type_name)
        rows = graph_tables(snapshot).row_of[entities]
        values = {column.name: column.values[rows] for column in mined.table.columns}
        values |= {held_out(attribute): values[attribute], attribute: np.full(len(rows), np.nan)}
        return cls(mined, attribute, mined.solver.derive_operands(attribute, values), rows)

    @classmethod
    def of_new_rows(
        cls, snapshot: Snapshot, type_name: str | None, attribute: str, rows: Sequence[ParsedRow]
    ) -> "RuledRows | None":
        """Rows that name no type belong to the table with the attribute. None if there is not exactly one."""
        names = [name for name in types_with(snapshot, attribute) if type_name in (None, name)]
        if len(names) != 1:
            return None
        mined = mined_table(snapshot, names[0])
        values = {column.name: _read_cells(mined, column.name, rows) for column in mined.table.columns}
        return cls(mined, attribute, mined.solver.derive_operands(attribute, values))

    @property
    def solver(self) -> Solver:
        return self.mined.solver

    @property
    def _writer(self) -> ValueWriter:
        return self.mined.writer(self.attribute)

    def take(self, positions: Ids) -> "RuledRows":
        values = {name: cells[positions] for name, cells in self.values.items()}
        return replace(self, values=values, rows=None if self.rows is None else self.rows[positions])

    def explain_blanks(self) -> dict[int, str]:
        """The rows in which the attribute is rightly blank, by their positions, each with the reason."""
        reasons: dict[int, str] = {}
        for reason, is_explained in self.solver.explain_blanks(self.attribute, self.values):
            reasons = dict.fromkeys(np.flatnonzero(is_explained).tolist(), f"{reason}.") | reasons
        return reasons

    def overrule(
        self, predicted: CategoryPrediction | NumberPrediction, quality: Quality, clues: Sequence[list[CellEvidence]]
    ) -> dict[int, Fields]:
        """For the rows in which constraints change the model's answer, by their positions: the fields that change."""
        if isinstance(predicted, CategoryPrediction):
            overruled = self._rule_out_classes(predicted)
        else:
            overruled = self._adjust_numbers(predicted) | self._add_usual_delay(quality)
        return overruled | self._derive(predicted, clues)

    def _derive(
        self, predicted: CategoryPrediction | NumberPrediction, clues: Sequence[list[CellEvidence]]
    ) -> dict[int, Fields]:
        """The values that a formula, a dependency or a sequence gives. Where the model agrees, its clues follow."""
        wanted = np.ones(len(self.values[self.attribute]), dtype=bool)
        levels = self.mined.table[self.attribute].levels
        answers = {}
        for derived in self.solver.derive(self.attribute, self.values, wanted, self.rows):
            for row, value, reason in zip(derived.rows.tolist(), derived.values.tolist(), derived.reasons, strict=True):
                change = Change(
                    row, self.attribute, levels[int(value)] if levels else value, reason, derived.probability
                )
                kind = "similar" if derived.formula is None else "cell"
                agreeing = clues[row][:_CLUES_BESIDE] if _agrees(predicted, change) else []
                evidence = [_cite(kind, reason), *(clue.model_copy(update={"weight": 0.0}) for clue in agreeing)]
                answers[row] = self._write(change) | {"warnings": [], "evidence": evidence}
                if isinstance(predicted, CategoryPrediction):
                    others = np.where(np.array(predicted.classes) == change.value, 0, predicted.probabilities[row])
                    others *= (1 - derived.probability) / (others.sum() or 1)
                    answers[row]["alternatives"] = self._list_alternatives(predicted.classes, others)
        return answers

    def _rule_out_classes(self, predicted: CategoryPrediction) -> dict[int, Fields]:
        allowed = self.solver.rule_out(self.attribute, self.values, predicted, 1 + ALTERNATIVES)
        answers = {}
        for row in np.flatnonzero((allowed.probabilities != predicted.probabilities).any(axis=1)).tolist():
            probabilities = allowed.probabilities[row].copy()
            best = int(probabilities.argmax())
            if probabilities[best] == 0:
                answers[row] = self._refuse()
                continue
            reason = "It is the likeliest value that breaks no constraint"
            answers[row] = self._write(Change(row, self.attribute, allowed.classes[best], reason, probabilities[best]))
            if best != predicted.probabilities[row].argmax():
                answers[row]["evidence"] = []  # the model's clues are for another value
            else:
                del answers[row]["reason"]
            probabilities[best] = 0
            answers[row]["alternatives"] = self._list_alternatives(allowed.classes, probabilities)
        return answers

    def _adjust_numbers(self, predicted: NumberPrediction) -> dict[int, Fields]:
        estimates = self.solver.constrain(self.attribute, self.values, predicted, is_forecast=False)
        is_moved = estimates.values != predicted.values
        is_narrowed = (estimates.low != predicted.low) | (estimates.high != predicted.high)
        answers = {}
        for row in np.flatnonzero(is_moved | is_narrowed).tolist():
            answers[row] = self._write_estimate(estimates, row, "It is the nearest value that breaks no constraint")
            if not is_moved[row]:
                del answers[row]["reason"]
        return answers

    def _add_usual_delay(self, quality: Quality) -> dict[int, Fields]:
        guess = guess_usual_delay(self.solver, self.attribute, self.values, quality)
        if guess is None:
            return {}
        estimates = self.solver.constrain(self.attribute, self.take(guess.rows).values, guess.prediction, True)
        reason = guess.describe()
        return {
            row: {"warnings": [], "evidence": [_cite("cell", reason)]} | self._write_estimate(estimates, place, reason)
            for place, row in enumerate(guess.rows.tolist())
        }

    def _write_estimate(self, estimates: Estimates, row: int, reason: str) -> Fields:
        if np.isnan(estimates.values[row]):
            return self._refuse()
        interval = (float(estimates.low[row]), float(estimates.high[row]))
        return self._write(Change(row, self.attribute, float(estimates.values[row]), reason, interval=interval))

    def _write(self, change: Change) -> Fields:
        return self._writer.write_change(change)._asdict() | {"reason": f"{change.reason}."}

    def _refuse(self) -> Fields:
        detail = f"Beside the row's other cells, every likely {self.attribute!r} breaks a constraint. One may be wrong."
        unknown = dict.fromkeys(("value", "probability", "interval", "reason"))
        return unknown | {
            "alternatives": [],
            "evidence": [],
            "warnings": [Notice(code="breaks_constraint", detail=detail)],
        }

    def _list_alternatives(self, classes: Sequence[str], probabilities: Doubles) -> list[Alternative]:
        likeliest = np.argsort(-probabilities, kind="stable")[:ALTERNATIVES].tolist()
        return [
            Alternative(value=self._writer.write(classes[code]), probability=probabilities[code])
            for code in likeliest
            if probabilities[code] > 0
        ]


def _agrees(predicted: CategoryPrediction | NumberPrediction, change: Change) -> bool:
    if isinstance(predicted, CategoryPrediction):
        return bool(predicted.classes[predicted.probabilities[change.row].argmax()] == change.value)
    return bool(predicted.low[change.row] <= change.value <= predicted.high[change.row])


def _cite(kind: str, reason: str) -> CellEvidence:
    """A constraint as a clue. An effect is measured on the model, so it has none."""
    return CellEvidence.model_validate({"kind": kind, "text": f"{reason}.", "effect": 0.0, "weight": 1.0})


def _read_cells(mined: MinedTable, name: str, rows: Sequence[ParsedRow]) -> Doubles:
    """New rows' cells as in ``Column.values``. A level that the table lacks gets a code after its last."""
    if mined.table[name].kind in ("number", "date"):
        numbers = np.array([row.numbers.get(name, np.nan) for row in rows])
        placeholder = mined.solver.constraints.placeholders.get(name)
        return numbers if placeholder is None else np.where(np.isin(numbers, placeholder.values), np.nan, numbers)
    field = LABEL if name == mined.table.label else name
    texts = [row.texts.get(field, row.linked_names.get(field)) for row in rows]
    if not any(texts):
        return np.full(len(rows), np.nan)
    codes = mined.codes(name)
    return np.array([np.nan if text is None else codes.get(text, len(codes)) for text in texts], dtype=np.float64)
