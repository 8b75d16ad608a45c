"""Answering with a fitted forecast, from the data as it is now."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from relatrix_models.data import Database, Ids, Table
from relatrix_models.forecasting.evidence import Evidence, describe_features, describe_item, describe_past
from relatrix_models.forecasting.features import compute_features
from relatrix_models.forecasting.fit import Forecast
from relatrix_models.forecasting.history import History
from relatrix_models.forecasting.measure_model import MeasureModel
from relatrix_models.forecasting.names import noun
from relatrix_models.forecasting.next_candidates import Market, Visits
from relatrix_models.forecasting.next_model import ENTITIES_AT_ONCE, NextModel, ranks_within
from relatrix_models.forecasting.paths import has_path
from relatrix_models.forecasting.question import BadQuestion
from relatrix_models.forecasting.target import with_listed_values
from relatrix_models.forecasting.times import with_times

Detail = Literal["none", "past", "all"]

_MEASURED_AT_ONCE = 20_000
_ITEMS_EXPLAINED = 3


@dataclass(frozen=True)
class Prediction:
    """``value`` is the probability for `any`, and None for `next`."""

    value: float | None = None
    interval: tuple[float, float] | None = None
    answers: tuple[tuple[int, float], ...] = ()  # for `next`: rows of the items' table with their chances, best first
    evidence: tuple[Evidence, ...] = ()
    has_history: bool = True  # if not, it is less sure than the backtest says


class Forecaster:
    """A forecast with the data that it reads. It keeps its indexes, so make one for each state of the data."""

    def __init__(self, forecast: Forecast, database: Database) -> None:
        """Raises BadQuestion if the data no longer has what the question names."""
        self.forecast = forecast
        target = forecast.target
        columns = {(table.name, column.name) for table in database.tables for column in table.columns}
        if all((step.child, step.link) in columns for step in target.listings):
            database = with_listed_values(with_times(database, forecast.times), target)
        self._history = History(database, forecast.question, target)
        self._market: Market | None = None
        needed = [one.column for one in target.filters] + ([target.measured] if target.measured else [])
        has_links = has_path(database, (*target.to_entities, *target.to_items))
        if not (has_links and all(map(self._history.has, needed)) and len(self._history.events)):
            raise BadQuestion(f"The {noun(target.events, 2)} or the columns that this forecast was made for are gone.")

    @property
    def entities(self) -> Table:
        """The table whose rows are forecast."""
        return self._history.entities

    @property
    def items(self) -> Table:
        """For `next`: the table whose rows are the answers."""
        return self._history.database[self.forecast.target.items]

    @property
    def latest_event(self) -> float:
        return self._history.span[1]

    def predict(self, entities: Ids, at: float, *, limit: int = 10, evidence: Detail = "all") -> list[Prediction]:
        """For these rows of ``entities``, the window after ``at``. Nothing later is read. ``limit`` is for `next`.

        The evidence `past` describes the entity's events. `all` adds the model's own reasons, which take far longer.
        """
        model = self.forecast.model
        predictions = []
        size = ENTITIES_AT_ONCE if isinstance(model, NextModel) else _MEASURED_AT_ONCE
        for first in range(0, len(entities), size):
            some = entities[first : first + size]
            if isinstance(model, NextModel):
                found = self._rank_items(model, some, at, limit, evidence == "all")
            else:
                found = self._measure(model, some, at, evidence == "all")
            past = describe_past(self._history, some, at) if evidence != "none" else [[]] * len(some)
            has_come = (self._history.first_seen[some] <= at).tolist()
            for one, sentences, has_history in zip(found, past, has_come, strict=True):
                predictions.append(replace(one, evidence=(*sentences, *one.evidence), has_history=has_history))
        return predictions

    def _measure(self, model: MeasureModel, entities: Ids, at: float, evidence: bool) -> list[Prediction]:
        features = compute_features(self._history, model.plan, entities, np.full(len(entities), at))
        values = model.predict(features)
        intervals: list[tuple[float, float] | None] = [None] * len(entities)
        if model.intervals is not None:
            lows, highs = (ends.clip(*model.bounds).tolist() for ends in model.intervals(values))
            intervals = list(zip(lows, highs, strict=True))
        reasons: list[list[Evidence]] = [[]] * len(entities)
        if evidence:
            reasons = describe_features(features, model.trees.trees.booster.contributions(features.matrix))
        predictions = [
            Prediction(value, interval, evidence=tuple(own_reasons))
            for value, interval, own_reasons in zip(values.tolist(), intervals, reasons, strict=True)
        ]
        if model.newcomers is not None:
            for position in np.flatnonzero(self._history.first_seen[entities] > at):
                predictions[position] = Prediction(model.newcomers.value, model.newcomers.interval)
        return predictions

    @cached_property
    def _visits(self) -> Visits:
        return Visits.from_history(self._history)

    def _rank_items(self, model: NextModel, entities: Ids, at: float, limit: int, evidence: bool) -> list[Prediction]:
        market = self._market
        if market is None or market.moment != at:
            market = self._market = Market(self._visits, at, self.forecast.question.days)
        shortlist = market.shortlist(entities)
        probabilities = model.predict(shortlist)
        ranks = ranks_within(shortlist.positions, probabilities)
        wanted = np.flatnonzero(ranks <= limit)
        answers: list[list[tuple[int, float]]] = [[] for _ in entities]
        reasons: list[list[Evidence]] = [[] for _ in entities]
        for pair in wanted[np.argsort(ranks[wanted], kind="stable")].tolist():
            position, item = shortlist.positions[pair], int(shortlist.items[pair])
            answers[position].append((item, float(probabilities[pair])))
            if evidence and ranks[pair] <= _ITEMS_EXPLAINED:
                had = (shortlist.times_had[pair], shortlist.days_since_had[pair])
                reasons[position].append(describe_item(self._call(item), *had, is_related=shortlist.is_related[pair]))
        return [Prediction(answers=tuple(own), evidence=tuple(why)) for own, why in zip(answers, reasons, strict=True)]

    def _call(self, item: int) -> str:
        """An item's label, or else its key, or else its row's number."""
        names = [self.items[column].texts[item].as_py() for column in (self.items.label, self.items.key) if column]
        return str(next(filter(None, names), f"{noun(self.items.name)} {item + 1}"))
