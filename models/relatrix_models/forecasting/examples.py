"""The past moments and entities to learn from, and the latest ones that the backtest holds out."""

import math
from dataclasses import dataclass

import numpy as np

from relatrix_models.data import Doubles, Ids, Mask
from relatrix_models.forecasting.history import History
from relatrix_models.forecasting.question import TooLittleHistory
from relatrix_models.forecasting.times import to_iso

_FEWEST_WINDOWS = 3  # one to make features of, one to learn the outcome in, and one to test on
_FEWEST_EXAMPLES = 30
_FEWEST_TESTS = 10
_MOST_MOMENTS = 2_000
_ENOUGH_EXAMPLES = 20_000  # with fewer, moments lie closer together
_ENOUGH_TESTS = 1_000  # these give an interval's coverage to within a few points
_MOST_TESTED_SHARE = 0.25  # of the history


@dataclass(frozen=True, eq=False)
class Examples:
    """Pairs of an entity and a moment, in the order of the moments."""

    entities: Ids
    moments: Doubles

    def __len__(self) -> int:
        return len(self.entities)

    def where(self, wanted: Mask) -> "Examples":
        return Examples(self.entities[wanted], self.moments[wanted])


@dataclass(frozen=True, eq=False)
class Split:
    """Of examples. No training example's window reaches past the first tested moment."""

    training: Mask
    tested: Mask


def last_complete_time(history: History, until: float) -> float:
    """``until``, unless the events ended so long before it that the time since cannot have been recorded."""
    first, latest = history.span
    times = np.unique(history.events.times)
    longest_gap = np.diff(times[(times >= first) & (times <= latest)]).max(initial=0)
    return until if until - latest <= longest_gap else latest


def choose_moments(history: History, end: float, most: int, steps_a_window: int = 2) -> Doubles:
    """At most so many, in order and evenly apart. The last one's window closes at ``end``."""
    days, (first, _) = history.question.days, history.span
    if end - first < _FEWEST_WINDOWS * days:
        cause = f"The events cover {end - first:.0f} days, from {to_iso(first // 1)} to {to_iso(end // 1)}"
        need = f"a window of {days:g} days needs at least {_FEWEST_WINDOWS * days:g}"
        shorter = math.floor((end - first) / _FEWEST_WINDOWS)
        remedy = f"Add history, or ask for at most {shorter} days." if shorter else "Add history."
        raise TooLittleHistory(f"{cause}, and {need}. {remedy}")
    step = days / steps_a_window
    if step > 1:
        step = round(step)  # so that every moment has the same time of day
    count = int((end - first - 1.5 * days) // step) + 1
    return np.asarray(end - days - step * np.arange(min(count, most))[::-1], dtype=np.float64)


def draw_examples(history: History, end: float, most: int, seed: int) -> Examples:
    """From as many moments as give enough. Past ``most``, each moment gives an equal share of its entities."""
    for steps_a_window in (2, 4, 8):
        moments = choose_moments(history, end, _MOST_MOMENTS, steps_a_window)
        examples = sample_entities(history, moments, most, seed)
        if len(examples) >= min(_ENOUGH_EXAMPLES, most / 2) or history.question.days / steps_a_window <= 1:
            break
    return examples


def sample_entities(history: History, moments: Doubles, most: int, seed: int) -> Examples:
    """At each moment those that had come by then or, among the active, those with an event in its window."""
    if history.question.is_among_active:
        by_time = np.argsort(history.events.times, kind="stable")
        times, owners = history.events.times[by_time], history.events.owners[by_time]
        starts = times.searchsorted(moments, side="right")
        ends = times.searchsorted(moments + history.question.days, side="right")
        populations = [np.unique(owners[start:end]) for start, end in zip(starts, ends, strict=True)]
    else:
        by_arrival = np.argsort(history.first_seen, kind="stable")
        sizes = history.first_seen[by_arrival].searchsorted(moments, side="right")
        populations = [by_arrival[:size] for size in sizes]
    share = most / max(sum(map(len, populations)), most)
    rng = np.random.default_rng(seed)
    drawn = [some[rng.choice(len(some), math.ceil(share * len(some)), replace=False)] for some in populations]
    return Examples(np.concatenate(drawn), moments.repeat([len(some) for some in drawn]))


def split_by_time(examples: Examples, days: float) -> Split:
    """Tests on the latest windows: as many as give enough cases, within a quarter of the history and at least one."""
    moments = examples.moments
    if len(examples):
        start = moments[max(len(examples) - _ENOUGH_TESTS, 0)]
        start = max(start, moments[-1] - _MOST_TESTED_SHARE * (moments[-1] - moments[0] - days))
        tested = moments >= min(start, moments[-1])
        split = Split(moments + days <= moments[tested][0], tested)
        if split.training.sum() >= _FEWEST_EXAMPLES and tested.sum() >= _FEWEST_TESTS:
            return split
    need = f"At least {_FEWEST_EXAMPLES} are needed to learn from, and {_FEWEST_TESTS} later ones to test on"
    raise TooLittleHistory(
        f"The past windows give {len(examples):,} examples. {need}. Add history or entities, or ask for fewer days."
    )


def recency_weights(moments: Doubles, days: float) -> Doubles:
    """Habits drift, so an example counts half as much with every quarter of the history, or two windows if longer."""
    half_life = max((moments.max() - moments.min()) / 4, 2 * days)
    return np.asarray(np.exp2((moments - moments.max()) / half_life))
