"""Fitting a forecast, from the question to the backtest's report."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from relatrix_models.data import Database
from relatrix_models.fitting import Control
from relatrix_models.forecasting.examples import last_complete_time
from relatrix_models.forecasting.history import History
from relatrix_models.forecasting.measure_model import MeasureModel, fit_measure
from relatrix_models.forecasting.metrics import Backtest
from relatrix_models.forecasting.names import listed, noun
from relatrix_models.forecasting.next_model import NextModel, fit_next
from relatrix_models.forecasting.plan import Input
from relatrix_models.forecasting.question import BadQuestion, Question, TooLittleHistory
from relatrix_models.forecasting.target import Target, resolve, with_listed_values
from relatrix_models.forecasting.times import choose_times, time_source, to_iso, with_times

_FEW_CASES = 100


@dataclass(frozen=True, eq=False)
class Forecast:
    """All that is needed to predict, given the data. It holds no row's name. Save it with ``to_tensors``."""

    question: Question
    target: Target
    times: dict[str, str]  # each table's time column
    until: float  # nothing later was learned from
    model: MeasureModel | NextModel

    @property
    def texts(self) -> set[str]:
        """The only cells of the data that it holds: its conditions' values, and some categories' commonest."""
        values = {str(value) for condition in self.question.where for value in condition.values}
        return values | {one.level for one in self._inputs if one.level is not None}

    @property
    def columns_read(self) -> set[str]:
        """The names of the columns that it measures, tests, dates rows by or makes features of."""
        columns = [one.column for one in self.target.filters] + [one.column for one in self._inputs]
        columns += [self.target.measured] if self.target.measured else []
        return {*self.times.values(), *(column.name for column in columns)}

    @property
    def _inputs(self) -> list[Input]:
        if isinstance(self.model, NextModel):
            return []
        plan = self.model.plan
        return [*plan.entity_inputs, *(one for stream in plan.streams for one in stream.inputs)]


def fit_forecast(
    database: Database, question: Question, *, seed: int = 0, control: Control | None = None
) -> tuple[Forecast, dict[str, Any]]:
    """The forecast, and its report as JSON: ``until``, ``path``, ``metrics`` with ``baseline``, and ``warnings``.

    A table's ``time`` is inferred unless it is set. Raises BadQuestion or TooLittleHistory.
    """
    times = choose_times(database)
    database = with_times(database, times)
    target = resolve(database, question)
    everything = History(with_listed_values(database, target), question, target)
    _require_events(everything, "")
    until = everything.span[1] if question.until is None else question.until
    history = History(with_listed_values(database.until(until), target), question, target)
    warnings = [] if question.until is not None else _warn_of_strays(everything)
    del everything
    _require_events(history, f" up to {to_iso(until)}")
    if not len(history.counted):
        raise BadQuestion(f"No {noun(target.events)} up to {to_iso(until)} meets `where`. Check its values.")

    fit = fit_next if question.measure == "next" else fit_measure
    model, backtest = fit(history, last_complete_time(history, until), seed, control or Control())
    warnings += _warn_of_data(history, model) + _warn_of_backtest(backtest)
    report = {
        "until": to_iso(until),
        "time": time_source(database, target.events),
        "path": [step.link if step.backward else f"^{step.link}" for step in reversed(target.to_entities)],
        "metrics": backtest.metrics | {"baseline": backtest.baseline, "cases": backtest.cases},
        "windows": backtest.windows,
        "warnings": [{"code": code, "detail": detail} for code, detail in warnings],
    }
    return Forecast(question, target, times, until, model), report


def _require_events(history: History, when: str) -> None:
    if not len(history.events):
        events = f"{noun(history.target.events)} with a time that leads to a {noun(history.target.entities)}"
        raise TooLittleHistory(f"There is no {events}{when}. Three windows of history are needed.")


def _warn_of_strays(history: History) -> list[tuple[str, str]]:
    latest = history.span[1]
    if not (count := int(np.count_nonzero(history.events.times > latest))):
        return []
    cause = f"{count:,} {noun(history.target.events, count)} dated long after all others, up to"
    last = to_iso(history.events.times.max())
    return [("stray_dates", f"Left out: {cause} {last}. The latest event is taken to be that of {to_iso(latest)}.")]


def _warn_of_data(history: History, model: MeasureModel | NextModel) -> list[tuple[str, str]]:
    warnings = []
    events = history.target.events
    if count := len(history.database[events]) - len(np.unique(history.events.rows)):
        cause = f"with no time or no {noun(history.target.entities)}"
        warnings.append(("events_left_out", f"Left out: {count:,} {noun(events, count)} {cause}."))
    if isinstance(model, MeasureModel) and model.plan.updated_columns:
        cause = "They follow the events so far, so they seem to be updated in place, and would give the future away"
        warnings.append(("updated_in_place", f"Left out: {listed(model.plan.updated_columns)}. {cause}."))
    return warnings


def _warn_of_backtest(backtest: Backtest) -> list[tuple[str, str]]:
    warnings = []
    if not backtest.beats_baseline:
        warnings.append(("no_better_than_baseline", "In the backtest it did no better than repeating the last window."))
    if backtest.metrics[backtest.main_metric] is None:
        warnings.append(("outcomes_alike", "All cases of the backtest had the same outcome, so it shows nothing."))
    if backtest.cases < _FEW_CASES:
        warnings.append(("few_cases", f"The backtest has only {backtest.cases} cases, so its figures are rough."))
    return warnings
