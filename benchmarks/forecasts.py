"""Forecasts beside repeating the last window, and beside recency, frequency and amount in default LightGBM.

    python -m benchmarks.forecasts [TASK ...]

Each task learns up to its `until`, and is then asked at the start of each later window, reading everything up to that
moment. The outcomes and the peers come from SQL and pandas, and share no code with Relatrix.
"""

import sqlite3
import sys
import time
from contextlib import closing
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn import metrics

from relatrix.file_jobs.databases import read_sqlite
from relatrix.ingest.collector import Collector
from relatrix.schemas.files import ImportOptions
from relatrix_models.data import Database
from relatrix_models.forecasting import Condition, Forecaster, Question, fit_forecast, from_iso
from tests.support.calls import REFERENCE_DATA

RANKS = 10
RESULTS = "SELECT driverId, date, {} FROM results JOIN races USING (raceId)"
LINES = "SELECT CustomerID, InvoiceDate, {} FROM Line JOIN Invoice USING (InvoiceNo)"


class Task(NamedTuple):
    database: str
    question: Question
    windows: int
    events: str  # SQL for each event's entity, time and value. For `any`, the value says whether the event counts.
    target: float


def f1(events: str, days: int, *more: str, **options: object) -> Question:
    return Question("drivers", events, days, *more, among_active=True, until=from_iso("2010-01-01"), **options)


def retail(events: str, days: int, until: str, *more: str) -> Question:
    return Question("Customer", events, days, *more, until=from_iso(until))


NOT_FINISHED = (Condition("statusId", "ne", (1,)),)
IN_TOP_3 = (Condition("position", "le", (3,)),)
TASKS = {
    "dnf": Task("f1", f1("results", 30, where=NOT_FINISHED), 40, RESULTS.format("statusId != 1"), 0.825),
    "top3": Task(
        "f1", f1("qualifying", 30, where=IN_TOP_3), 40, "SELECT driverId, date, position <= 3 FROM qualifying", 0.93
    ),
    "position": Task("f1", f1("results", 60, "mean", "positionOrder"), 40, RESULTS.format("positionOrder"), 2.70),
    "returns": Task(
        "retail", retail("Invoice", 60, "2011-10-01"), 1, "SELECT CustomerID, InvoiceDate, 1 FROM Invoice", 0.75
    ),
    "spend": Task("retail", retail("Line", 60, "2011-10-01", "sum", "Amount"), 1, LINES.format("Amount"), 1420),
    "products": Task(
        "retail", retail("Line", 30, "2011-11-01", "next", "StockCode"), 1, LINES.format("StockCode"), 0.255
    ),
}


@cache
def read_database(name: str) -> Database:
    with (REFERENCE_DATA / "databases" / f"{name}.sqlite").open("rb") as file, Collector(ImportOptions()) as collector:
        return read_sqlite(file, collector)


def read_events(task: Task) -> pd.DataFrame:
    path = REFERENCE_DATA / "databases" / f"{task.database}.sqlite"
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        events = pd.DataFrame(connection.execute(task.events).fetchall(), columns=["entity", "time", "value"])
    days = (pd.to_datetime(events["time"], format="ISO8601") - pd.Timestamp(0)) / pd.Timedelta(days=1)
    return events.assign(entity=events["entity"].astype(str), time=days)


def window_values(events: pd.DataFrame, question: Question, moment: float) -> pd.Series:
    """Of the entities with an event in the window after the moment."""
    inside = events[(events["time"] > moment) & (events["time"] <= moment + question.days)]
    return inside.groupby("entity")["value"].agg({"any": "max", "next": set}.get(question.measure, question.measure))


def outcomes(events: pd.DataFrame, question: Question, moment: float) -> pd.Series:
    """Of the drivers that race in the window, or of the customers seen before it. For `next`, those that buy in it."""
    values = window_values(events, question, moment)
    if question.among_active:
        return values
    seen = events.loc[events["time"] <= moment, "entity"].unique()
    return values[values.index.isin(seen)] if question.measure == "next" else values.reindex(seen, fill_value=0)


def repeat_last_window(events: pd.DataFrame, question: Question, moment: float, entities: pd.Index) -> list:
    """For `any` it is the count, or among the active the share. For `next`, each entity's most frequent items."""
    past = events[events["time"] <= moment]
    if question.measure == "next":
        counts = past.groupby(["entity", "value"]).size().reset_index(name="own")
        counts["overall"] = counts["value"].map(past["value"].value_counts())
        favourites = counts.sort_values(["own", "overall"], ascending=False).groupby("entity")["value"].agg(list)
        return list(favourites[entities])
    if question.measure == "any":
        question = replace(question, measure="mean" if question.among_active else "sum")
    unknown = past["value"].mean() if question.measure == "mean" else 0
    return list(window_values(past, question, moment - question.days).reindex(entities, fill_value=unknown))


def recency_frequency_amount(events: pd.DataFrame, moment: float, entities: pd.Index) -> pd.DataFrame:
    past = events[events["time"] <= moment].groupby("entity")
    columns = {
        "recency": moment - past["time"].max(),
        "frequency": past["time"].nunique(),
        "amount": past["value"].sum(),
    }
    return pd.DataFrame(columns).reindex(entities).astype(float)


def fit_lightgbm(events: pd.DataFrame, question: Question) -> lightgbm.Booster:
    moments = np.arange(question.until - question.days, events["time"].min(), -question.days)
    labels = {moment: outcomes(events, question, moment) for moment in moments}
    features = pd.concat(recency_frequency_amount(events, moment, own.index) for moment, own in labels.items())
    parameters = {"objective": "binary" if question.measure == "any" else "l2", "verbosity": -1}
    return lightgbm.train(parameters, lightgbm.Dataset(features, pd.concat(labels.values()).astype(float)))


def average_precision(ranked: list[str], true_items: set[str]) -> float:
    hits = np.array([item in true_items for item in ranked[:RANKS]])
    return (hits * hits.cumsum() / np.arange(1, len(hits) + 1)).sum() / min(len(true_items), RANKS)


def score(measure: str, happened: list, predicted: list) -> float:
    if measure == "next":
        return float(np.mean([average_precision(*pair) for pair in zip(predicted, happened, strict=True)]))
    scorers = {
        "any": metrics.roc_auc_score,
        "mean": metrics.mean_absolute_error,
        "sum": metrics.root_mean_squared_error,
    }
    return float(scorers[measure](happened, predicted))


def run(name: str, task: Task) -> None:
    question, database, events = task.question, read_database(task.database), read_events(task)
    start = time.perf_counter()
    forecast, report = fit_forecast(database, question)
    seconds = time.perf_counter() - start
    forecaster = Forecaster(forecast, database)
    row_of = {key: row for row, key in enumerate(forecaster.entities[forecaster.entities.key].texts.to_pylist())}
    peer = None if question.measure == "next" else fit_lightgbm(events, question)
    happened, predictions, repeated, by_peer = [], [], [], []
    for moment in question.until + question.days * np.arange(task.windows):
        truth = outcomes(events, question, moment)
        if len(truth):
            happened += list(truth)
            predictions += forecaster.predict(np.array([row_of[key] for key in truth.index]), moment, evidence="none")
            repeated += repeat_last_window(events, question, moment, truth.index)
            by_peer += list(peer.predict(recency_frequency_amount(events, moment, truth.index))) if peer else []

    own = [one.value for one in predictions]
    if question.measure == "next":
        items = forecaster.items[forecaster.items.key].texts.to_pylist()
        own = [[items[row] for row, _ in one.answers] for one in predictions]
    contenders = {"Relatrix": own, "last window": repeated, "LightGBM": by_peer}
    figures = [f"{who} {score(question.measure, happened, some):.4g}" for who, some in contenders.items() if some]
    print(f"{name}, {len(happened):,} cases: {', '.join(figures)}; target {task.target:g}. Fitted in {seconds:.0f} s.")
    if predictions[0].interval:
        covered = [
            one.interval[0] <= value <= one.interval[1] for one, value in zip(predictions, happened, strict=True)
        ]
        print(f"  Intervals cover {np.mean(covered):.0%}; the backtest said {report['metrics']['coverage']:.0%}.")
    print(f"  Backtest: {report['metrics']}", flush=True)


if __name__ == "__main__":
    for wanted in sys.argv[1:] or TASKS:
        run(wanted, TASKS[wanted])
