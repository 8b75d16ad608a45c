"""Finding that a table is a set of time series, such as one row for each city and month."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.tables.prediction.clock import HOUR, MONTH, QUARTER, YEAR, Clock
from relatrix_models.tables.prediction.query_rows import QueryRows, StoredRows

SeriesKey = str | int  # an attribute or a link that says which series a row is of

# For each usual time step, how many of them make a season. Months differ in length, so a step may be a little off.
_SEASON_LENGTHS = {HOUR: 24, 1.0: 7, 7.0: 52, MONTH: 12, QUARTER: 4, YEAR: 0}
_STEP_TOLERANCE = 0.1
_MAX_KEYS = 3
_MIN_STEPS = 5  # in a series, on average; with fewer, the target encodings know as much
_MIN_UNIQUE_SHARE = 0.97  # of the rows have their step of their series to themselves
_MIN_OCCUPANCY = 0.5  # the share of its steps at which a series has a row
_SAMPLE_ROWS = 2000  # keys are tried on about so many rows, of consecutive steps


@dataclass(frozen=True)
class Timeline:
    clock: Clock
    origin: float  # the time of step 0
    step: float
    season_length: int  # in steps, or 0 for no season
    keys: tuple[SeriesKey, ...] = ()  # none if the table is a single series

    def read_steps(self, rows: QueryRows) -> Doubles:
        """Each row's time in whole steps, or NaN."""
        return np.rint((self.clock.read(rows) - self.origin) / self.step)

    def read_series(self, rows: QueryRows) -> Doubles:
        """(rows, keys + 1) of codes, which are equal for the rows of one series. NaN is a blank key."""
        return np.column_stack([np.zeros(len(rows)), *(_read_key(rows, key) for key in self.keys)])


def find_timeline(rows: StoredRows, clock: Clock, candidates: Sequence[SeriesKey]) -> Timeline | None:
    """None unless, with some of the candidates as keys, each series has one row at most of its steps."""
    times = clock.read(rows)
    distinct_times = np.unique(times[~np.isnan(times)])
    if len(distinct_times) < _MIN_STEPS:
        return None
    step = float(np.median(np.diff(distinct_times)))
    step = next((usual for usual in _SEASON_LENGTHS if abs(step / usual - 1) < _STEP_TOLERANCE), step)
    regularity = (clock, float(distinct_times[0]), step, _SEASON_LENGTHS.get(step, 0))

    steps = Timeline(*regularity).read_steps(rows)
    sample = _sample_consecutive_steps(steps)
    codes = {key: _read_key(rows.take(sample), key) for key in candidates}
    keys: list[SeriesKey] = []

    def measure(chosen: list[SeriesKey]) -> tuple[float, float]:
        return _measure_series(np.column_stack([steps[sample], *(codes[key] for key in chosen)]))

    unique_share, occupancy = measure(keys)
    while unique_share < _MIN_UNIQUE_SHARE and len(keys) < _MAX_KEYS:
        trials = {key: measure([*keys, key]) for key in candidates if key not in keys}
        trials = {key: trial for key, trial in trials.items() if trial[1] >= _MIN_OCCUPANCY}
        if not trials:
            return None
        keys.append(max(trials, key=trials.__getitem__))
        unique_share, occupancy = trials[keys[-1]]
    if unique_share < _MIN_UNIQUE_SHARE or occupancy < _MIN_OCCUPANCY:
        return None
    return Timeline(*regularity, tuple(keys))


def to_sortable(codes: Doubles) -> NDArray[Any]:
    """Each row of a matrix as one value, which can be sorted and searched for."""
    return np.ascontiguousarray(codes + 0.0).view(f"V{8 * codes.shape[1]}").ravel()  # the sum turns -0.0 into 0.0


def _sample_consecutive_steps(steps: Doubles) -> Ids:
    """The rows of some steps from the middle on."""
    distinct, counts = np.unique(steps[~np.isnan(steps)], return_counts=True)
    wanted = max(_MIN_STEPS, int(_SAMPLE_ROWS / counts.mean()))
    first = max(len(distinct) - wanted, 0) // 2
    return np.flatnonzero(np.isin(steps, distinct[first : first + wanted]))


def _measure_series(steps_and_keys: Doubles) -> tuple[float, float]:
    """The share of the rows that are distinct, and the occupancy. Both are 0 if most rows lack a key."""
    complete = steps_and_keys[~np.isnan(steps_and_keys).any(axis=1)]
    if 2 * len(complete) < len(steps_and_keys):
        return 0, 0
    distinct_count = len(np.unique(to_sortable(complete)))
    series_count = len(np.unique(to_sortable(complete[:, 1:]))) if complete.shape[1] > 1 else 1
    step_count = float(np.ptp(complete[:, 0])) + 1
    return distinct_count / len(complete), distinct_count / (series_count * step_count)


def _read_key(rows: QueryRows, key: SeriesKey) -> Doubles:
    """A number for each row's value, or for the entity that its link leads to."""
    if isinstance(key, str) and not rows.store.levels(key):
        return rows.numbers(key)
    pairs = rows.stored_levels(key) if isinstance(key, str) else rows.neighbours(key)
    codes = np.full(len(rows), np.nan)
    codes[pairs.rows] = pairs.items
    return codes
