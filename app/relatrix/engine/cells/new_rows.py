"""Reading the rows that a request sends in place of stored entities. Nothing of them is stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from relatrix.engine.cells.predictors import feature_store, is_relation, suggest
from relatrix.engine.cells.values import write_date
from relatrix.engine.columns import StoredColumn
from relatrix.engine.numbering import ABSENT
from relatrix.engine.view import View
from relatrix.schemas.cells import NewRow
from relatrix.schemas.common import Notice, Refusal
from relatrix.schemas.entities import Value
from relatrix.values import arrays, kinds
from relatrix_models.tables.prediction import LABEL, TYPE, FeatureStore, Multimap, NewRows

# Each suggestion searches all attributes or values. A row with more mistakes than this is in another schema.
_MAX_ROW_SUGGESTIONS = 20
_MAX_LEVELS_SEARCHED = 2000


@dataclass(eq=False)
class ParsedRow:
    """A row's cells as a model reads them."""

    numbers: dict[str, float] = field(default_factory=dict)  # dates too, as days since 1970
    texts: dict[str, str] = field(default_factory=dict)  # categories too, and TYPE and LABEL
    links: dict[int, list[int]] = field(default_factory=dict)  # from the model's link to the entities that it leads to
    linked_names: dict[str, str] = field(default_factory=dict)  # for each relation that leads to one entity
    warnings: list[Notice] = field(default_factory=list)


class RowParser:
    """For one request, to a graph that has a model."""

    def __init__(self, view: View) -> None:
        self._view = view
        self._store = feature_store(view)
        self._suggestions: dict[tuple[str | None, str], list[str]] = {}  # the rows of a batch repeat their mistakes

    def parse(self, row: NewRow, predicted: str) -> ParsedRow:
        """The row's own value of the ``predicted`` attribute is left out.

        An unknown type, relation or linked entity is refused, and so is a value that its attribute cannot hold.
        """
        parsed = ParsedRow()
        if row.type is not None:
            if row.type not in self._store.attributes.type_names:
                self._view.lookup.of_type(row.type)  # refuses, with near names
            parsed.texts[TYPE] = row.type
        if row.label is not None:
            parsed.texts[LABEL] = row.label
        for name, value in row.attributes.items():
            column = self._view.snapshot.entities.columns.get(name)
            if column is None:
                parsed.warnings.append(self._warn_unknown(name, len(parsed.warnings)))
            elif name != predicted and name in self._store.columns and not _is_blank(value):
                assert value is not None
                self._add_cell(parsed, column, value)
        for relation, names in row.links.items():
            if names is not None:
                self._add_link(parsed, relation, names if isinstance(names, list) else [names])
        return parsed

    def _add_cell(self, parsed: ParsedRow, column: StoredColumn, value: Value) -> None:
        name = column.name
        if column.kind in ("number", "date"):
            parsed.numbers[name] = _read_number(column, value)
            low, high = self._store.quantiles(name, (0, 1))
            if not low <= parsed.numbers[name] <= high:
                ends = [f"{end:.10g}" if column.kind == "number" else _write_moment(end) for end in (low, high)]
                detail = (
                    f"{name!r} is {value}, but its stored values run from {ends[0]} to {ends[1]}. "
                    "The prediction is an extrapolation, and may be far off."
                )
                parsed.warnings.append(Notice(code="out_of_range", detail=detail))
            return

        level = value if isinstance(value, str) else arrays.as_text(arrays.encode([value]))[0].as_py()
        parsed.texts[name] = level
        if column.kind == "category" and level not in self._store.level_numbers(name):
            near = self._suggest(level, name, len(parsed.warnings))
            detail = f"No entity has {level!r:.100} as its {name!r}, so the model knows nothing of that value."
            detail += f" Did you mean {near[0]!r:.100}?" if near else ""
            parsed.warnings.append(Notice(code="out_of_range", detail=detail, suggestions=near))

    def _add_link(self, parsed: ParsedRow, relation: str, names: list[str]) -> None:
        """``^r`` is the relation r backwards."""
        [link] = self._view.lookup.path([relation])
        entities = {self._view.lookup.name(name, relation=False) for name in names}
        if len(entities) == 1:
            parsed.linked_names[relation] = self._view.snapshot.names[min(entities)]
        model_link = self._view.model_link(link)
        if model_link == ABSENT:
            detail = f"The model has not learned the relation {relation!r}, so that link was ignored. Train again."
            parsed.warnings.append(Notice(code="not_in_model", detail=detail))
        else:
            parsed.links[model_link] = sorted(entities)

    def _warn_unknown(self, name: str, earlier_mistakes: int) -> Notice:
        near = self._suggest(name, None, earlier_mistakes)
        detail = f"The graph has no attribute {name!r}, so it was ignored."
        if is_relation(self._view.snapshot, name):
            detail += " That is a relation, so put it in links."
        elif near:
            detail += f" Did you mean {near[0]!r}?"
        return Notice(code="unknown_attribute", detail=detail, suggestions=near)

    def _suggest(self, text: str, attribute: str | None, earlier_mistakes: int) -> list[str]:
        """Near values of an attribute or, for None, near names of attributes."""
        if earlier_mistakes >= _MAX_ROW_SUGGESTIONS:
            return []
        if (attribute, text) not in self._suggestions:
            self._view.work.check()
            if attribute is None:
                choices = list(self._view.snapshot.entities.columns)
            else:
                commonest = self._store.levels_by_frequency(attribute)[0][:_MAX_LEVELS_SEARCHED]
                choices = [self._store.levels(attribute)[level] for level in commonest.tolist()]
            self._suggestions[attribute, text] = suggest(text, choices)
        return self._suggestions[attribute, text]


def to_new_rows(store: FeatureStore, rows: Sequence[ParsedRow]) -> NewRows:
    """The same rows, column by column."""
    number_names = {name for row in rows for name in row.numbers}
    numbers = {name: np.array([row.numbers.get(name, math.nan) for row in rows]) for name in number_names}
    text_names = {name for row in rows for name in row.texts}
    texts = {name: [row.texts.get(name) for row in rows] for name in text_names}
    links = {}
    for link in {link for row in rows for link in row.links}:
        pairs = [(position, entity) for position, row in enumerate(rows) for entity in row.links.get(link, ())]
        links[link] = Multimap(*np.array(pairs, dtype=np.int64).reshape(-1, 2).T)
    return NewRows(store, len(rows), numbers, texts, links)


def _is_blank(value: Value | None) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _read_number(column: StoredColumn, value: Value) -> float:
    """A number, or a date as days since 1970, read as a stored value is."""
    if column.kind == "number" and type(value) in (int, float):
        return float(value)
    number = float(kinds.measures(arrays.encode([value]), column.kind)[0])
    if math.isnan(number):
        wanted = "a number" if column.kind == "number" else "a date in ISO form, such as 2024-01-31"
        detail = f"{column.name!r} must be {wanted}, but the row has {value!r:.100}. Send null for a blank."
        raise Refusal(422, "invalid_request", detail)
    return number


def _write_moment(days: float) -> str:
    return write_date(days, with_time=not days.is_integer())
