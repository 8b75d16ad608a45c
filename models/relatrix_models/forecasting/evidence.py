"""Why a forecast says what it does, in sentences about the entity's own past."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from relatrix_models.data import Doubles, Ids
from relatrix_models.forecasting.features import Features
from relatrix_models.forecasting.history import History
from relatrix_models.forecasting.names import noun, unqualified
from relatrix_models.forecasting.summaries import StreamSummary

_FEATURES_NAMED = 2
_MEASURE_WORDS = {"sum": "in all", "mean": "on average", "min": "at least", "max": "at most"}


@dataclass(frozen=True)
class Evidence:
    kind: Literal["recency", "last_windows", "feature", "own_item", "related_item", "popular_item"]
    text: str


def describe_past(history: History, entities: Ids, moment: float) -> list[list[Evidence]]:
    """For each entity: how long ago its last event was, and what its last two windows came to."""
    question, target = history.question, history.target
    moments = np.full(len(entities), moment)
    summary = StreamSummary(history.counted, entities, moments, question.days)
    event = ("matching " if target.filters else "") + noun(target.events)
    gaps = summary.usual_gap()
    counts = [history.outcomes(entities, moments - back * question.days, "count") for back in (1, 2)]
    values = [history.outcomes(entities, moments - back * question.days) for back in (1, 2)]
    described = []
    for place, wait in enumerate(summary.days_since_last):
        if np.isnan(wait):
            described.append([Evidence("recency", f"no {event} so far")])
            continue
        windows = _last_windows(history, [one[place] for one in counts], [one[place] for one in values])
        described.append([Evidence("recency", _recency(event, wait, gaps[place])), Evidence("last_windows", windows)])
    return described


def _recency(event: str, wait: float, gap: float) -> str:
    if np.isnan(gap):
        return f"last {event} {_ago(wait)}, and none on any other day"
    usual = f"usually one every {max(gap, 1):,.0f}"
    if wait > gap and wait >= 1:
        return f"no {event} for {_days(wait)}; {usual}"
    return f"last {event} {_ago(wait)}; {usual} {'days' if gap >= 1.5 else 'day'}".replace("every 1 day", "a day")


def _last_windows(history: History, counts: list[float], values: list[float]) -> str:
    question, target = history.question, history.target
    events = ("matching " if target.filters else "") + noun(target.events, counts[0])
    parts = [f"{counts[0]:,.0f} {events}", f"{counts[1]:,.0f}"]
    if target.measured is not None:
        name = unqualified(target.measured.name, target.measured.table)
        for window, (count, value) in enumerate(zip(counts, values, strict=True)):
            if count and not np.isnan(value):
                parts[window] += f" ({name} {_number(value)} {_MEASURE_WORDS[question.measure]})"
    return f"{parts[0]} in the last {_days(question.days)}; {parts[1]} in the {question.days:g} before"


def describe_features(features: Features, contributions: Doubles) -> list[list[Evidence]]:
    """For each entity, the features with a value that move its forecast most."""
    sizes = np.where(np.isnan(features.matrix), 0, np.abs(contributions))
    described = []
    for row, strongest in enumerate(np.argsort(-sizes, axis=1, kind="stable")[:, :_FEATURES_NAMED]):
        texts = [
            f"{features.descriptions[column]}: {_number(features.matrix[row, column])}, "
            f"which {'raises' if contributions[row, column] > 0 else 'lowers'} the forecast"
            for column in strongest
            if sizes[row, column] > 0
        ]
        described.append([Evidence("feature", text) for text in texts])
    return described


def describe_item(item: str, times_had: float, days_since_had: float, *, is_related: bool) -> Evidence:
    """Why an item is among an entity's answers."""
    if times_had:
        return Evidence("own_item", f"{item}: had on {_days(times_had)}, last {_ago(days_since_had)}")
    if is_related:
        return Evidence("related_item", f"{item}: never had, but others have it with the same items")
    return Evidence("popular_item", f"{item}: never had, but popular now")


def _days(count: float) -> str:
    return "1 day" if round(count) == 1 else f"{count:,.0f} days"


def _ago(days: float) -> str:
    return "within a day" if days < 1 else f"{_days(days)} ago"


def _number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else np.format_float_positional(value, 3, fractional=False, trim="-")
