"""Finding an entity's columns that are updated in place, such as a running total or the date of its last order.

Such a column holds today's value, so at a past moment it would tell the future. It shows by agreeing with a summary
of all the entity's events, and less with that of the earlier ones or with when the entity came. Leaving out a column
wrongly costs little, since the summary that it agrees with is a feature already.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from relatrix_models.data import Column, Doubles, Ids
from relatrix_models.forecasting.history import History
from relatrix_models.forecasting.metrics import average_ranks
from relatrix_models.forecasting.paths import paths_from
from relatrix_models.forecasting.summaries import StreamSummary

_FEWEST_ENTITIES = 20
_MOST_ENTITIES = 5_000  # a sample of these gives a rank correlation to within 0.01
_MOST_LEVELS = 10
_RELATED = 0.5  # with a lower rank correlation, a column may only say who can have such events at all
_CLOSE = 0.8  # the closeness from which a column is taken to follow a summary
_CLOSE_TO_A_MEAN = 0.95  # a mean also closes in on a fixed trait that causes the values, such as a price plan
_CLEARLY_CLOSER = 0.05
_LATE_SHARE = 0.1  # of the dates that may lie after their entity's first event by mistake


class _Summary(NamedTuple):
    values: Doubles
    is_mean: bool = False


class _Agreement(NamedTuple):
    correlation: float = 0.0  # Spearman's, without its sign
    closeness: float = 0.0  # that, as a share of the most that the ties allow


class UpdateDetector:
    def __init__(self, history: History) -> None:
        self._history = history
        known = np.flatnonzero(np.isfinite(history.first_seen))
        self._sample = known[:: len(known) // _MOST_ENTITIES + 1]

    def is_updated(self, column: Column, values: Doubles, entities: Ids) -> bool:
        """``values`` are the column's, each of the entity at the same position. The entities must ascend.

        A column of events is judged too if it has one value for each entity, as in a flat sheet of sales.
        """
        if _varies_within(values, entities):
            return False
        is_filled = ~np.isnan(values)
        values, entities = values[is_filled], entities[is_filled]
        if column.kind == "date":
            is_late = values > self._history.first_seen[entities] + 1
            return bool(is_late.sum() > _LATE_SHARE * len(values))
        by_entity = np.full(len(self._history.entities), np.nan)
        by_entity[entities] = values
        return self._follows_a_summary(by_entity[self._sample], is_category=column.kind != "number")

    def _follows_a_summary(self, values: Doubles, *, is_category: bool) -> bool:
        has_few_values = len(np.unique(values)) <= _MOST_LEVELS
        if is_category and not has_few_values:
            return False
        to_arrival = _agreement(values, self._history.first_seen[self._sample], is_category)
        for now, earlier in zip(*self._summaries, strict=True):
            if now.is_mean and has_few_values:
                continue
            to_now = _agreement(values, now.values, is_category)
            if to_now.correlation < _RELATED or to_now.closeness < (_CLOSE_TO_A_MEAN if now.is_mean else _CLOSE):
                continue
            to_earlier = _agreement(values, earlier.values, is_category)
            if to_now.correlation - max(to_earlier.correlation, to_arrival.correlation) >= _CLEARLY_CLOSER:
                return True
        return False

    @cached_property
    def _summaries(self) -> tuple[list[_Summary], list[_Summary]]:
        """Of the sampled entities: as they are at the latest event, and as they were after a quarter of the events."""
        history = self._history
        earlier = float(np.quantile(history.events.times, 0.25))
        return self._summarise(history.span[1]), self._summarise(earlier)

    def _summarise(self, moment: float) -> list[_Summary]:
        history, database = self._history, self._history.database
        moments = np.full(len(self._sample), moment)
        summaries: list[_Summary] = []
        for table in database.tables:
            paths = (path for path in paths_from(database, table.name) if path[-1].end == history.target.entities)
            if (path := next(paths, None)) is None:
                continue
            stream = history.stream(table.name, path)
            summary = StreamSummary(stream, self._sample, moments, history.question.days)
            summaries += map(_Summary, (summary.days_since_last, summary.counts[-1], summary.counts[1]))
            for column in table.columns:
                is_measure = column.kind == "number" and column.name != table.key
                if is_measure and _varies_within(column.values[stream.rows], stream.owners):
                    values = column.values[summary.stream.rows]
                    summaries.append(_Summary(summary.sums(values)[-1]))
                    summaries.append(_Summary(summary.means(values)[-1], is_mean=True))
                    summaries.append(_Summary(summary.last(values), is_mean=True))
        return summaries


def _varies_within(values: Doubles, entities: Ids) -> bool:
    """Whether some entity has two different values. The entities must ascend."""
    is_filled = ~np.isnan(values)
    return bool(np.diff(values[is_filled])[np.diff(entities[is_filled]) == 0].any())


def _agreement(values: Doubles, summary: Doubles, is_category: bool) -> _Agreement:
    """A category's levels take their best order."""
    both = ~np.isnan(values) & ~np.isnan(summary)
    if both.sum() < _FEWEST_ENTITIES:
        return _Agreement()
    values, summary_ranks = values[both], average_ranks(summary[both])
    if is_category:
        _, codes = np.unique(values, return_inverse=True)
        values = (np.bincount(codes, summary_ranks) / np.bincount(codes))[codes]
    value_ranks = average_ranks(values)
    value_ranks -= value_ranks.mean()
    summary_ranks -= summary_ranks.mean()
    if np.count_nonzero(value_ranks != np.median(value_ranks)) < _FEWEST_ENTITIES / 2:
        return _Agreement()  # a few exceptions agree with some summary by chance
    covariance = value_ranks @ summary_ranks
    most = np.sort(np.sign(covariance) * value_ranks) @ np.sort(summary_ranks)
    if most <= 0:
        return _Agreement()
    correlation = abs(covariance) / (np.linalg.norm(value_ranks) * np.linalg.norm(summary_ranks))
    return _Agreement(float(correlation), float(abs(covariance) / most))
