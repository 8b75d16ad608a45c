"""What a number's own time series says of a row: the values before and after it, their trend and their season.

A row never reads its own step. To imitate a longer gap or the series' end, it can be denied further steps.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from relatrix_models.data.graph import Doubles, Ids
from relatrix_models.tables.prediction.query_rows import QueryRows, StoredRows
from relatrix_models.tables.prediction.target import NO_PART, Target
from relatrix_models.tables.prediction.timeline import Timeline, to_sortable

# The feature's first column is a *base estimate* of the row's label. The next five are estimates too, and then come
# the label a season ago and the labels before and after. All those are less the base estimate.
# The last two are the distances in steps to the labels before and after.
SERIES_WIDTH = 11
ESTIMATE_COLUMNS = slice(1, 6)
GAP_COLUMNS = slice(9, 11)

# Stored predictors were trained with these, so they cannot change.
_WINDOW = 12  # values on each side of a row
_SEASONS = 6  # on each side
_DECAY = 0.8  # of a weight with each further value, or each further season

_STEPS_PER_SERIES = 2**32  # a *position* is the series' number times this, plus the step
_ROWS_AT_ONCE = 20_000  # bounds the memory
_SIDES = np.repeat([-1, 1], _WINDOW)
_RANKS = np.tile(np.arange(_WINDOW), 2)
_NEAREST = np.flatnonzero(_RANKS == 0)  # the window's columns for the row before and the row after


@dataclass(frozen=True, eq=False)
class _SeriesIndex:
    """The stored labels in order of position. It ends with a position beyond all, so that every search finds one."""

    series: NDArray[Any]  # distinct, as ``to_sortable`` gives them
    positions: Doubles
    labels: Doubles
    entities: Ids

    @classmethod
    def of(cls, rows: QueryRows, target: Target, timeline: Timeline) -> "_SeriesIndex":
        def build() -> _SeriesIndex:
            members = StoredRows(rows.store, rows.store.columns[target.name].entities)
            codes = timeline.read_series(members)
            steps = _read_steps(members, timeline)
            kept = np.flatnonzero((target.read_parts(members) != NO_PART) & ~np.isnan(steps + codes.sum(axis=1)))
            series, numbers = np.unique(to_sortable(codes[kept]), return_inverse=True)
            positions, firsts = np.unique(numbers * _STEPS_PER_SERIES + steps[kept], return_index=True)
            members = members.take(kept[firsts])
            labels = target.winsorize(target.read_labels(members))
            return cls(series, np.append(positions, np.inf), np.append(labels, np.nan), members.entities)

        return rows.store.cached((target, timeline), build)

    def locate(self, rows: QueryRows, timeline: Timeline) -> Doubles:
        """Each row's position. NaN if it has no time, or its series no stored value."""
        series = to_sortable(timeline.read_series(rows))
        numbers = self.series.searchsorted(series)
        is_known = numbers < self.series.searchsorted(series, "right")
        return np.where(is_known, numbers * _STEPS_PER_SERIES + _read_steps(rows, timeline), np.nan)

    def find_window(self, positions: Doubles, gaps: Doubles) -> tuple[Ids, Doubles]:
        """(rows, 2 * _WINDOW): the nearest entries beyond the gaps, and their offsets in steps, or NaN for none."""
        last_before = self.positions.searchsorted(positions - gaps[:, 0], "right") - 1
        first_after = self.positions.searchsorted(positions + gaps[:, 1])
        entries = np.where(_SIDES < 0, last_before[:, None], first_after[:, None]) + _SIDES * _RANKS
        entries = np.where((entries < 0) | (entries >= len(self.entities)), len(self.entities), entries)
        offsets = self.positions[entries] - positions[:, None]
        return entries, np.where(np.abs(offsets) < _STEPS_PER_SERIES / 2, offsets, np.nan)

    def read_at(self, positions: Doubles, offsets: Doubles, gaps: Doubles) -> Doubles:
        """The labels at these (rows, any) offsets from the positions. NaN where there is none, or within the gaps."""
        wanted = positions[:, None] + offsets
        entries = np.minimum(self.positions.searchsorted(wanted), len(self.entities))
        is_visible = (offsets <= -gaps[:, :1]) | (offsets >= gaps[:, 1:])
        return np.where(is_visible & (self.positions[entries] == wanted), self.labels[entries], np.nan)


def read_series_features(rows: QueryRows, target: Target, timeline: Timeline, gaps: Doubles | None = None) -> Doubles:
    """(rows, SERIES_WIDTH), with NaN for a blank.

    ``gaps`` is (rows, 2): how many steps before and after each row the values that it may read begin. That is 1 by
    default, and infinity for none.
    """
    index = _SeriesIndex.of(rows, target, timeline)
    positions = index.locate(rows, timeline)
    gaps = np.ones((len(rows), 2)) if gaps is None else gaps
    batches = [slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(rows), _ROWS_AT_ONCE)]
    blocks = [_estimate(index, positions[batch], gaps[batch], timeline.season_length) for batch in batches]
    return np.concatenate([np.empty((0, SERIES_WIDTH)), *blocks])


def find_adjacent_entities(row: QueryRows, target: Target, timeline: Timeline) -> list[int | None]:
    """For one row: the nearest entity of its series with a stored value before it, and the nearest after it."""
    index = _SeriesIndex.of(row, target, timeline)
    [entries], [offsets] = index.find_window(index.locate(row, timeline), np.ones((1, 2)))
    return [None if np.isnan(offsets[side]) else int(index.entities[entries[side]]) for side in _NEAREST]


def _read_steps(rows: QueryRows, timeline: Timeline) -> Doubles:
    """A time so far off that it would reach into another series' positions is a blank."""
    steps = timeline.read_steps(rows)
    return np.where(np.abs(steps) < _STEPS_PER_SERIES / 4, steps, np.nan)


def _estimate(index: _SeriesIndex, positions: Doubles, gaps: Doubles, season_length: int) -> Doubles:
    entries, offsets = index.find_window(positions, gaps)
    labels = np.where(np.isnan(offsets), np.nan, index.labels[entries])
    distances = np.abs(offsets)
    # Weighing the two nearest values by their inverse distances interpolates linearly between them.
    interpolating = (_RANKS == 0) / distances
    smoothing = _DECAY**_RANKS / np.repeat(distances[:, _NEAREST], _WINDOW, axis=1)

    # Each value of the window, moved by as much as the series moved from that step to the row's in other seasons.
    changes = np.full(labels.shape, np.nan)
    season_ago = np.full(len(positions), np.nan)
    if season_length:
        changes = _average_seasonal_changes(index, positions, offsets, gaps, season_length)
        shifts = -season_length * np.arange(1.0, _SEASONS + 1)
        earlier = index.read_at(positions, shifts[None, :], gaps)
        season_ago = earlier[np.arange(len(earlier)), np.isnan(earlier).argmin(axis=1)]

    interpolated = _average(labels, interpolating)
    smoothed = _average(labels, smoothing)
    on_trend = _extrapolate_line(labels, offsets, smoothing)
    seasonal = [_average(labels + changes, interpolating), _average(labels + changes, smoothing)]
    seasonal_mean = np.mean(seasonal, axis=0)
    base = np.where(np.isnan(seasonal_mean), (interpolated + smoothed + on_trend) / 3, seasonal_mean)
    others = np.column_stack([interpolated, smoothed, on_trend, *seasonal, season_ago, labels[:, _NEAREST]])
    return np.column_stack([base, others - base[:, None], distances[:, _NEAREST]])


def _average_seasonal_changes(
    index: _SeriesIndex, positions: Doubles, offsets: Doubles, gaps: Doubles, season_length: int
) -> Doubles:
    """For each offset, the change from there to the row's own step, averaged over the seasons before and after."""
    sums = np.zeros(offsets.shape)
    weights = np.zeros(offsets.shape)
    for seasons in [*range(-_SEASONS, 0), *range(1, _SEASONS + 1)]:
        shift = np.full((1, 1), float(seasons * season_length))
        changes = index.read_at(positions, shift, gaps) - index.read_at(positions, offsets + shift, gaps)
        sums += _DECAY ** abs(seasons) * np.nan_to_num(changes)
        weights += _DECAY ** abs(seasons) * ~np.isnan(changes)
    return sums / np.where(weights > 0, weights, np.nan)


def _extrapolate_line(labels: Doubles, offsets: Doubles, weights: Doubles) -> Doubles:
    """The value at offset 0 of each row's weighted least-squares line."""
    mean_label = _average(labels, weights)
    mean_offset = _average(offsets, weights)
    centred = offsets - mean_offset[:, None]
    slope = _average(centred * labels, weights) / (_average(np.square(centred), weights) + 1e-6)
    return np.asarray(mean_label - slope * mean_offset)


def _average(values: Doubles, weights: Doubles) -> Doubles:
    """Of each row's values that are not NaN. NaN if it has none."""
    weights = np.where(np.isnan(values), 0, np.nan_to_num(weights))
    totals = weights.sum(axis=1)
    return np.asarray(np.vecdot(np.nan_to_num(values), weights) / np.where(totals > 0, totals, np.nan))
