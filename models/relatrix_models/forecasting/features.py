"""The features of entities, each at its own moment. Nothing later than that moment is read."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from relatrix_models.data import NO_ROW, Doubles, Ids
from relatrix_models.forecasting.history import History, divide
from relatrix_models.forecasting.names import noun, unqualified
from relatrix_models.forecasting.paths import has_path, parent_rows
from relatrix_models.forecasting.plan import DAYS_A_YEAR, FeaturePlan, Input, StreamPlan
from relatrix_models.forecasting.question import STATISTICS
from relatrix_models.forecasting.summaries import Feature, StreamSummary

_PAST_WINDOWS = ("the last window", "the window before the last", "the third window back")
_DAYS_A_WEEK = 7


class Features(NamedTuple):
    descriptions: list[str]
    matrix: Doubles  # (entities, features)
    usual: Doubles  # (entities, half-lives): the usual outcome so far, from which the trees start, or NaN


def compute_features(history: History, plan: FeaturePlan, entities: Ids, moments: Doubles) -> Features:
    counted = StreamSummary(history.counted, entities, moments, history.question.days)
    features = [
        *_outcome_features(history, plan, counted, entities, moments),
        *_entity_features(history, plan, entities, moments),
        *_calendar_features(history, plan, moments),
    ]
    for stream in plan.streams:
        features += _stream_features(history, stream, entities, moments)
    # Single precision hides the rounding by which the same sum differs between two batches of entities.
    with np.errstate(over="ignore"):
        matrix = np.column_stack([feature.values.astype(np.float32) for feature in features]).astype(np.float64)
    return Features([feature.description for feature in features], matrix, _usual_outcomes(history, counted))


def _usual_outcomes(history: History, counted: StreamSummary) -> Doubles:
    """The mean of the measured column, or the count or sum per window. A newcomer has half a window added."""
    measured = history.target.measured
    values = np.ones(len(counted.stream)) if measured is None else history.read(measured, counted.stream.rows)
    if history.question.measure in STATISTICS:
        means = counted.means(values)
        return np.where(np.isnan(means), means[-1], means).T  # after a long pause, recent weights round to zero
    return np.asarray(counted.sums(values) / (counted.exposures() + 0.5)).T


def _outcome_features(
    history: History, plan: FeaturePlan, counted: StreamSummary, entities: Ids, moments: Doubles
) -> Iterator[Feature]:
    """What the question's own measure came to before, and the events that count for it."""
    question, target = history.question, history.target
    measure = "count" if question.measure == "any" else question.measure
    usual = _usual_outcomes(history, counted)
    yield Feature(f"latest {measure}, as a multiple of the long-run one", divide(usual[:, 0], usual[:, 2]))
    for back, window in enumerate(_PAST_WINDOWS, 1):
        yield Feature(f"{measure} in {window}", history.outcomes(entities, moments - back * question.days, measure))
    if plan.is_seasonal and question.days <= DAYS_A_YEAR:
        a_year_before = history.outcomes(entities, moments - DAYS_A_YEAR, measure)
        yield Feature(f"{measure} in the same window a year before", a_year_before)
        yield Feature(f"{measure} a year before, as a multiple of the recent", divide(a_year_before, usual[:, 1]))
    if target.filters:
        yield from counted.timing_features(f"matching {noun(target.events, 2)}")
    if target.measured is not None:
        name = unqualified(target.measured.name, target.measured.table)
        values = history.read(target.measured, counted.stream.rows)
        yield from counted.sum_features(name, values)
        if target.filters:
            yield from counted.value_features(f"matching {name}", values)


def _entity_features(history: History, plan: FeaturePlan, entities: Ids, moments: Doubles) -> Iterator[Feature]:
    for one in plan.entity_inputs:
        yield Feature(_describe(one), history.read(one.column, entities, one.level))
    for column in plan.entity_dates:
        ages = moments - history.read(column, entities)
        yield Feature(f"days since {unqualified(column.name, column.table)}", np.where(ages >= 0, ages, np.nan))


def _calendar_features(history: History, plan: FeaturePlan, moments: Doubles) -> Iterator[Feature]:
    days = history.question.days
    if plan.is_seasonal:
        yield Feature("the window's day of the year", (moments + days / 2) % DAYS_A_YEAR)
    if days < 2 * _DAYS_A_WEEK and days != _DAYS_A_WEEK:
        yield Feature("the day of the week", moments % _DAYS_A_WEEK)


def _stream_features(history: History, plan: StreamPlan, entities: Ids, moments: Doubles) -> Iterator[Feature]:
    events, owners, whose = noun(plan.table, 2), entities, ""
    if plan.to_group:
        owners = _latest_groups(history, plan, entities, moments)
        whose = f" of its {noun(plan.to_group[-1].end)}"
    summary = StreamSummary(history.stream(plan.table, plan.to_owners), owners, moments, history.question.days)
    yield from summary.timing_features(events + whose)
    is_target_table = plan.table == history.target.events
    if is_target_table and history.target.filters:
        meets = history.meets_conditions[summary.stream.rows].astype(np.float64)
        yield from summary.value_features(f"a match in the {events}{whose}", meets, is_share=True)
    for one in plan.inputs:
        name = f"{_describe(one)} in the {events}{whose}"
        values = history.read(one.column, summary.stream.rows, one.level)
        yield from summary.value_features(name, values, is_share=one.level is not None)


def _latest_groups(history: History, plan: StreamPlan, entities: Ids, moments: Doubles) -> Ids:
    """What each entity's latest event up to its moment refers to, or NO_ROW."""
    events = history.events
    ends = events.ends(entities, moments)
    has_event = ends > events.starts(entities)
    groups = np.full(len(entities), NO_ROW)
    if has_path(history.database, plan.to_group):
        groups[has_event] = parent_rows(history.database, plan.to_group, events.rows[ends[has_event] - 1])
    return groups


def _describe(one: Input) -> str:
    name = unqualified(one.column.name, one.column.table)
    return name if one.level is None else f"{name} = {one.level}"
