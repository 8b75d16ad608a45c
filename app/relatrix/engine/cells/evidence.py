"""A prediction's clues, in names, values and sentences."""

from typing import Any

import numpy as np

from relatrix.engine.cells.values import write_date, write_number
from relatrix.engine.snapshot import Snapshot
from relatrix.schemas.cells import CellEvidence, CitedCell
from relatrix.schemas.entities import Value
from relatrix_models.data import Ids, direction_of, relation_of
from relatrix_models.tables.prediction import (
    LABEL,
    TYPE,
    Clue,
    ColumnPredictor,
    Feature,
    QueryRows,
    StoredRows,
    find_adjacent_entities,
    find_similar_rows,
)

Fields = dict[str, Any]  # some of a ``CellEvidence``'s

_MAX_CITED = 3
_MAX_PATH_ENTITIES = 5000  # at each step, which bounds the time that a hub takes
_MAX_TEXT_LENGTH = 200


class EvidenceWriter:
    def __init__(self, snapshot: Snapshot, predictor: ColumnPredictor, row: QueryRows) -> None:
        """``row`` is the one row that was predicted."""
        self._snapshot = snapshot
        self._predictor = predictor
        self._row = row
        self._store = row.store
        self._predicted_name = predictor.target.name

    def write(self, clues: list[Clue], predicted: Value) -> list[CellEvidence]:
        """One for each clue or, with none, one that says so."""
        name = self._predicted_name
        if not clues:
            usual = "a middling" if self._predictor.target.scale else "a common"
            text = f"Nothing that is known of this row moves the answer, so it is {usual} value of {name}."
            return [CellEvidence(kind="baseline", text=text, attribute=name, value=predicted, effect=0, weight=1)]
        evidence = []
        for clue in clues:
            path = [self._name_link(link) for link in clue.feature.path]
            fields = self._describe(clue.feature, " > ".join(path), predicted)
            evidence.append(CellEvidence(**fields, path=path, effect=clue.effect, weight=clue.weight))
        return evidence

    def _describe(self, feature: Feature, path: str, predicted: Value) -> Fields:
        if feature.is_target_encoding:
            return self._describe_similar_rows(feature, path, predicted)
        if feature.kind == "series":
            return self._describe_series(feature)
        if feature.kind == "matrix":
            return {"kind": "links", "text": "Its links as a whole, as its matrix holds them."}
        if feature.kind == "meaning":
            return {"kind": "cell", "text": "What its text is about."}
        if feature.path:
            return self._describe_neighbours(feature, path)
        assert feature.attribute is not None
        value = self._own_value(feature.attribute)
        text = f"{_title(feature.attribute)} is {'blank' if value is None else value}."
        return {"kind": "cell", "text": text, "attribute": _public_name(feature.attribute), "value": value}

    def _describe_series(self, feature: Feature) -> Fields:
        """The predicted attribute in the nearest rows before and after this one."""
        assert feature.timeline is not None
        name = self._predicted_name
        adjacent = find_adjacent_entities(self._row, self._predictor.target, feature.timeline)
        entities = {side: one for side, one in zip(("before", "after"), adjacent, strict=True) if one is not None}
        cited = self._cite(name, np.array(list(entities.values()), dtype=np.int64))
        values = " and ".join(f"{cell.value} {side} it" for side, cell in zip(entities, cited, strict=True))
        text = f"In its time series, {name} is {values or 'not stored'}."
        return {"kind": "similar", "text": text, "attribute": name, "entities": cited}

    def _describe_neighbours(self, feature: Feature, path: str) -> Fields:
        """The entities at the end of a path: their number, or one of their attributes."""
        rows = self._row
        for link in feature.path:
            ends = np.unique(rows.neighbours(link).items)
            rows = StoredRows(self._store, ends[:_MAX_PATH_ENTITIES])
        name = feature.attribute
        if name is None:
            text = f"{path} leads to {self._list(ends) if len(ends) == 1 else f'{len(ends):,} entities'}."
            return {"kind": "links", "text": text, "value": len(ends), "entities": self._cite(None, ends)}

        ends = ends[~np.isnan(self._store.values(name, ends))]
        values = self._store.values(name, ends)
        reached = f"the {len(ends):,} reached by {path}"
        value: Value | None
        if not len(ends):
            value = None
            text = f"{_title(name)} is blank."
        elif len(ends) == 1:
            [value] = self._stored_values(name, ends)
            text = f"{_title(name)} is {value} for {self._list(ends)}, by {path}."
        elif self._store.levels(name):
            value = self._store.levels(name)[int(np.bincount(values.astype(np.int64)).argmax())]
            text = f"{_title(name)} is most often {value} among {reached}."
        else:
            number = float(f"{values.sum() if feature.kind == 'sum' else values.mean():.6g}")
            value = write_date(number, with_time=False) if self._store.columns[name].kind == "date" else number
            text = f"{_title(name)} {'adds up to' if feature.kind == 'sum' else 'averages'} {value} over {reached}."
        cited = self._cite(name, ends)
        return {"kind": "neighbours", "text": text, "attribute": _public_name(name), "value": value, "entities": cited}

    def _describe_similar_rows(self, feature: Feature, path: str, predicted: Value) -> Fields:
        """The predicted attribute in the rows behind a target encoding. The most typical of them are cited."""
        name = self._predicted_name
        similar = find_similar_rows(self._row, name, feature)
        entities = similar.entities
        which = self._say_which_rows(feature, path, similar.keys)
        value: Value | None
        if not len(entities):
            value = None
            text = f"No other rows {which} have {name}."
        elif self._predictor.target.scale:
            numbers = self._store.values(name, entities)
            entities = entities[np.argsort(np.abs(numbers - np.median(numbers)), kind="stable")]
            value = write_number(self._predictor, float(np.median(numbers)))
            text = f"The median {name} is {value} among {len(entities):,} other rows {which}."
        else:
            level = str(predicted).lower() if isinstance(predicted, bool) else str(predicted)
            agrees = StoredRows(self._store, entities).codes(name, (level,)) == 0
            entities = entities[np.argsort(~agrees, kind="stable")]
            value = predicted
            text = f"{name} is {value} in {agrees.sum():,} of {len(entities):,} other rows {which}."
        attribute = _public_name(feature.attribute)
        cited = self._cite(name, entities)
        return {"kind": "similar", "text": text, "attribute": attribute, "value": value, "entities": cited}

    def _say_which_rows(self, feature: Feature, path: str, shared_keys: Ids) -> str:
        """The words that follow "other rows"."""
        if feature.kind == "linked":
            return f"reached by {path}"
        if feature.kind == "same_link":
            return f"that also lead by {path} to {self._list(shared_keys)}"
        if feature.attribute is None:
            return "whose text reads most like its own"
        column = _title(feature.attribute).removeprefix("the ")
        if feature.kind == "same_value":
            return f"whose {column} is also {self._own_value(feature.attribute)}"
        vocabulary = self._store.word_index(feature.attribute, feature.token_pattern).words
        own_words = self._row.words(feature.attribute, feature.token_pattern).items.tolist()
        shared = [repr(vocabulary[word]) for word in own_words if word in shared_keys]
        return f"with {' or '.join(shared) or 'its words'} in their {column}"

    def _name_link(self, link: int) -> str:
        relation = self._snapshot.names[self._store.relation_ids[relation_of(link)]]
        return f"^{relation}" if direction_of(link) else relation

    def _own_value(self, name: str) -> Value | None:
        if isinstance(self._row, StoredRows):
            return self._stored_values(name, self._row.entities)[0]
        if name in self._row.text_cells:
            return _shorten(self._row.text_cells[name][0])
        number = float(self._row.numbers(name)[0])
        if np.isnan(number):
            return None
        if self._store.columns[name].kind == "date":
            return write_date(number, with_time=not number.is_integer())
        return int(number) if number.is_integer() else number

    def _stored_values(self, name: str, entities: Ids) -> list[Value | None]:
        """As they were given."""
        stored = self._snapshot.entities
        if name == TYPE:
            return [stored.type(entity) for entity in entities.tolist()]
        if name not in stored.columns:
            return [None] * len(entities)
        return [_shorten(value) for value in stored.columns[name].given(entities)]

    def _cite(self, name: str | None, entities: Ids) -> list[CitedCell]:
        """The first few entities, with their values of an attribute."""
        entities = entities[:_MAX_CITED]
        values = [None] * len(entities) if name is None else self._stored_values(name, entities)
        return [
            CitedCell(name=self._snapshot.names[entity], label=self._snapshot.entities.label(entity), value=value)
            for entity, value in zip(entities.tolist(), values, strict=True)
        ]

    def _list(self, entities: Ids) -> str:
        return " or ".join(cited.label or cited.name for cited in self._cite(None, entities)) or "the same entity"


def _title(name: str) -> str:
    """A column of the feature store, as a sentence names it."""
    return {TYPE: "the type", LABEL: "the label"}.get(name, name)


def _public_name(name: str | None) -> str | None:
    return None if name in (TYPE, LABEL) else name


def _shorten(value: Value | None) -> Value | None:
    return value[:_MAX_TEXT_LENGTH] if isinstance(value, str) else value
