"""What a stream of events says of each entity at a moment: how often they came, and what their numbers were."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from relatrix_models.data import Doubles, Ids
from relatrix_models.forecasting.history import divide
from relatrix_models.forecasting.streams import DecayedSums, Stream

# In windows. They lie a factor of four apart, so that together they cover any memory that could matter.
HALF_LIVES = np.array([0.5, 2, 8, np.inf])
_SPANS = ("latest", "recent", "long-run", "all-time")  # what evidence calls them


class Feature(NamedTuple):
    description: str  # for evidence, such as "recent mean of Total"
    values: Doubles


class StreamSummary:
    """Of some owners, each at its own moment. Only events up to and including that moment are read."""

    def __init__(self, stream: Stream, owners: Ids, moments: Doubles, days: float) -> None:
        self.stream = stream.known_at(owners, moments.max(initial=-np.inf))
        self._days = days
        self._sums = DecayedSums(self.stream, owners, moments, HALF_LIVES * days)
        first, end = self.stream.starts(owners), self.stream.ends(owners, moments)
        self._has_events = end > first
        self._last = end - 1
        self.days_since_first = moments - self._at(self.stream.times, first)
        self.days_since_last = moments - self.last(self.stream.times)
        self.counts = self._sums(np.ones(len(self.stream)))

    def _at(self, values: Doubles, positions: Ids) -> Doubles:
        found = np.full(len(positions), np.nan)
        found[self._has_events] = values[positions[self._has_events]]
        return found

    def last(self, values: Doubles) -> Doubles:
        """Given a value for each event of ``stream``: that of each owner's latest event, or NaN."""
        return self._at(values, self._last)

    def sums(self, values: Doubles) -> Doubles:
        """(half-lives, owners). A blank adds nothing."""
        return self._sums(np.nan_to_num(values))

    def means(self, values: Doubles) -> Doubles:
        """(half-lives, owners), of the values that are not blank."""
        is_blank = np.isnan(values)
        weights = self._sums((~is_blank).astype(np.float64)) if is_blank.any() else self.counts
        return divide(self.sums(values), weights)

    def exposures(self) -> Doubles:
        """(half-lives, owners): the windows since each owner's first event, weighted by their age as events are."""
        windows = np.nan_to_num(self.days_since_first) / self._days
        mean_lives = HALF_LIVES[:-1, None] / np.log(2)
        return np.vstack([mean_lives * -np.expm1(-windows / mean_lives), windows])

    def usual_gap(self) -> Doubles:
        """The mean number of days between the days on which an owner had events. NaN with fewer than two."""
        active_days = self._sums(self._starts_a_day())[-1]
        return divide(self.days_since_first - self.days_since_last, active_days - 1)

    def _starts_a_day(self) -> Doubles:
        is_first = (np.diff(self.stream.owners, prepend=-1) != 0) | (np.diff(self.stream.times // 1, prepend=0) != 0)
        return np.asarray(is_first, dtype=np.float64)

    def timing_features(self, events: str) -> Iterator[Feature]:
        """``events`` is what they are called, in the plural."""
        gap = self.usual_gap()
        yield Feature(f"days since the latest of the {events}", self.days_since_last)
        yield Feature(f"days since the first of the {events}", self.days_since_first)
        yield Feature(f"usual days between {events}", gap)
        yield Feature(f"wait since the latest of the {events}, in usual gaps", divide(self.days_since_last, gap))
        yield Feature(f"number of {events}", self.counts[-1])
        yield from self._rates(f"{events} per window", self.counts)
        yield Feature(f"trend in the number of {events}", divide(self.counts[0], self.counts[2]))

    def value_features(self, name: str, values: Doubles, *, is_share: bool = False) -> Iterator[Feature]:
        """``values`` has a number for each event of ``stream``. For a share they are 0 or 1."""
        yield Feature(f"{name}, for the last one", self.last(values))
        for span, means in zip(_SPANS, self.means(values), strict=True):
            yield Feature(f"{span} {'share with' if is_share else 'mean of'} {name}", means)

    def sum_features(self, name: str, values: Doubles) -> Iterator[Feature]:
        yield from self._rates(f"{name} per window", self.sums(values))

    def _rates(self, name: str, sums: Doubles) -> Iterator[Feature]:
        """One window is added to each exposure, so that a newcomer's first event is no huge rate."""
        for span, rates in zip(_SPANS, sums / (self.exposures() + 1), strict=True):
            yield Feature(f"{span} {name}", rates)
