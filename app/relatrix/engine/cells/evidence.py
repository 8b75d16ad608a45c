"""A prediction's clues, in names, values and sentences."""

from typing import Any

import numpy as np

from relatrix.engine.cells.filling import date_text, number_value
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.cells import CellEvidence, CitedCell
from relatrix.schemas.entities import Value
from relatrix_models.data.graph import Ids
from relatrix_models.tables.prediction.evidence import Clue, voters
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.numbers import NumberHead
from relatrix_models.tables.prediction.predictor import Predictor
from relatrix_models.tables.prediction.sheet import TYPE, Sheet

_CITED = 3
_MOST_ENDS = 5000  # at each step of a path
_LONGEST_TEXT = 200


class Describer:
    def __init__(self, snapshot: Snapshot, sheet: Sheet, predictor: Predictor) -> None:
        self._snapshot, self._sheet, self._predictor = snapshot, sheet, predictor
        self._name = predictor.target.name

    def evidence(self, entity: int, predicted: Value, clues: list[Clue]) -> list[CellEvidence]:
        if not clues:
            plain = "a middling" if self._predictor.target.scale else "a common"
            text = f"Nothing that is known of this row moves the answer, so it is {plain} value of {self._name}."
            return [CellEvidence(kind="baseline", text=text, attribute=self._name, value=predicted, effect=0, weight=1)]
        found = []
        for clue in clues:
            names, relations = self._snapshot.names, self._sheet.relations
            path = ["^" * (link & 1) + names[relations[link >> 1]] for link in clue.feature.path]
            if clue.feature.is_vote:
                fields = self._vote(entity, clue.feature, " > ".join(path), predicted)
            else:
                fields = self._fixed(entity, clue.feature, " > ".join(path))
            found.append(CellEvidence(**fields, path=path, effect=clue.effect, weight=clue.weight))
        return found

    def _fixed(self, entity: int, feature: Feature, path: str) -> dict[str, Any]:
        name, ends = feature.attribute, np.array([entity])
        if feature.kind == "matrix":
            return {"kind": "links", "text": "Its links as a whole, as its matrix holds them."}
        if feature.kind == "meaning":
            return {"kind": "cell", "text": "What its text is about."}
        for link in feature.path:
            ends = np.unique(self._sheet.step(link)[ends[:_MOST_ENDS]].indices).astype(np.int64)
        if name is None:
            text = f"{path} leads to {self._listed(ends) if len(ends) == 1 else f'{len(ends):,} entities'}."
            return {"kind": "links", "text": text, "value": len(ends), "entities": self._cited(None, ends)}
        ends = ends[np.isfinite(values := self._sheet.read(name, ends))]
        values, shown, column = values[np.isfinite(values)], name or "the type", self._sheet.columns.get(name)
        value: Value | None
        if not len(ends) or column is None:
            value, text = None, f"{shown} is blank."
        elif len(ends) == 1:
            [value] = self._given(name, ends)
            text = f"{shown} is {value}" + (f" for {self._listed(ends)}, by {path}." if path else ".")
        elif column.levels:
            value = column.levels[int(np.bincount(values.astype(int)).argmax())]
            text = f"{shown} is most often {value} among the {len(ends):,} reached by {path}."
        else:
            number = float(f"{values.sum() if feature.kind == 'sum' else values.mean():.6g}")
            value = date_text(number, with_time=False) if column.kind == "date" else number
            verb = "adds up to" if feature.kind == "sum" else "averages"
            text = f"{shown} {verb} {value} over the {len(ends):,} reached by {path}."
        fields = {"kind": "neighbours" if path else "cell", "text": text, "attribute": name or None, "value": value}
        return fields | {"entities": self._cited(name, ends) if path else []}

    def _vote(self, entity: int, feature: Feature, path: str, predicted: Value) -> dict[str, Any]:
        found, target, head = (
            voters(self._sheet, self._name, feature, entity),
            self._predictor.target,
            self._predictor.head,
        )
        rows, values = found.entities, self._sheet.read(self._name, found.entities)
        if feature.kind == "linked":
            which = f"reached by {path}"
        elif feature.kind == "same_link":
            which = f"that also lead by {path} to {self._listed(found.keys)}"
        elif feature.kind == "same_meaning":
            which = "whose text reads most like its own"
        elif feature.kind == "same_words":
            which = f"with {' or '.join(map(repr, found.words)) or 'its words'} in their {feature.attribute}"
        else:
            which = f"whose {feature.attribute} is also {self._given(feature.attribute or TYPE, np.array([entity]))[0]}"
        value: Value | None
        if not len(rows):
            value, text = None, f"No other rows {which} have {self._name}."
        elif isinstance(head, NumberHead):
            rows = rows[np.argsort(np.abs(values - np.median(values)), kind="stable")]
            value = number_value(self._predictor, float(np.median(values)))
            text = f"The median {self._name} is {value} among {len(rows):,} other rows {which}."
        else:
            level = str(predicted).lower() if isinstance(predicted, bool) else str(predicted)
            agree = self._sheet.codes(target.name, rows, (level,)) == 0
            value, rows = predicted, rows[np.argsort(~agree, kind="stable")]
            text = f"{self._name} is {value} in {agree.sum():,} of {len(rows):,} other rows {which}."
        cited = self._cited(self._name, rows)
        return {"kind": "similar", "text": text, "attribute": feature.attribute, "value": value, "entities": cited}

    def _given(self, name: str, ids: Ids) -> list[Value | None]:
        entities = self._snapshot.entities
        if name == TYPE or name not in entities.columns:
            return [entities.type(number) if name == TYPE else None for number in ids.tolist()]
        return [
            value[:_LONGEST_TEXT] if isinstance(value, str) else value for value in entities.columns[name].given(ids)
        ]

    def _cited(self, name: str | None, ids: Ids) -> list[CitedCell]:
        ids, snapshot = ids[:_CITED], self._snapshot
        values = [None] * len(ids) if name is None else self._given(name, ids)
        return [
            CitedCell(name=snapshot.names[number], label=snapshot.entities.label(number), value=value)
            for number, value in zip(ids.tolist(), values, strict=True)
        ]

    def _listed(self, ids: Ids) -> str:
        return " or ".join(one.label or one.name for one in self._cited(None, ids)) or "the same entity"
