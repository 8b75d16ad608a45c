"""Making the held-out rows look like the blank ones in time: as late as they are, and in gaps as long as theirs."""

from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Doubles, Mask
from relatrix_models.tables.prediction.clock import Clock, propose_clocks
from relatrix_models.tables.prediction.feature_set import FeatureSet
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.masking import excess_share
from relatrix_models.tables.prediction.query_rows import StoredRows
from relatrix_models.tables.prediction.series_features import GAP_COLUMNS, read_series_features
from relatrix_models.tables.prediction.target import PART_COUNT
from relatrix_models.tables.prediction.timeline import SeriesKey, find_timeline

_MAX_CLOCKS = 4  # that are tried
_MIN_LATEST_SHARE = 0.25  # of the blanks lie beyond the stored values, if the latest rows are to be held out
_MIN_BLOCKS = 4  # one for each fold
_MIN_LATEST_ROWS = 24  # fewer say little of the error
_LONG_GAP = 4  # steps, from the value before a row to the value after it


@dataclass(frozen=True, eq=False)
class LatestRows:
    """The held-out rows on which a forecast is measured."""

    clock: Clock
    start: float

    def contain(self, rows: StoredRows) -> Mask:
        return self.clock.read(rows) >= self.start


def add_time(feature_set: FeatureSet, stored: StoredRows, blank: StoredRows) -> tuple[FeatureSet, LatestRows | None]:
    """The features with a number's own time series, if the table has any.

    Where the blanks are the latest rows, the target's parts become blocks of time, and the last of them is returned.
    """
    store = stored.store
    own_attributes = dict.fromkeys(feature.attribute for feature in feature_set.features if not feature.path)
    columns = [store.columns[name] for name in own_attributes if name is not None]
    clocks = propose_clocks(columns) if len(blank) else []
    clocks = [clock for clock in clocks[:_MAX_CLOCKS] if np.isnan(clock.read(blank)).mean() < 0.5]

    if feature_set.target.kind == "number":
        rows = StoredRows(store, np.union1d(stored.entities, blank.entities))
        links = [feature.path[0] for feature in feature_set.features if feature.kind == "count"]
        for clock in clocks:
            time_attributes = [column.attribute for column in clock.columns]
            keys: list[SeriesKey] = [column.name for column in columns if column.name not in time_attributes]
            if timeline := find_timeline(rows, clock, keys + list(dict.fromkeys(links))):
                features = (*feature_set.features, Feature("series", timeline=timeline))
                feature_set = replace(feature_set, features=features)
                clocks = [clock]
                break

    for clock in clocks:
        horizon = _measure_horizon(feature_set, clock, stored, blank)
        if horizon is not None and (held_out := _hold_out_blocks(feature_set, clock, horizon, stored)):
            return held_out
    return feature_set, None


def draw_gaps(
    feature_set: FeatureSet, stored: StoredRows, blank: StoredRows, latest: LatestRows | None, rng: np.random.Generator
) -> Doubles:
    """(stored rows, 2) as ``read_series_features`` takes them, so that as many are in long gaps as blank rows are."""
    gaps = np.ones((len(stored), 2))
    if feature_set.timeline is None:
        return gaps
    blank_gaps = _read_gaps(feature_set, blank)
    is_long = _is_long(blank_gaps)
    if not is_long.any():
        return gaps
    is_drawn = rng.random(len(stored)) < excess_share(is_long, _is_long(_read_gaps(feature_set, stored)))
    gaps[is_drawn] = rng.choice(blank_gaps[is_long], int(is_drawn.sum()))
    if latest is not None and _is_at_end(blank_gaps).any():
        is_latest = latest.contain(stored)
        gaps[is_latest] = rng.choice(blank_gaps[_is_at_end(blank_gaps)], int(is_latest.sum()))
    return gaps


def _measure_horizon(feature_set: FeatureSet, clock: Clock, stored: StoredRows, blank: StoredRows) -> float | None:
    """How far the blanks reach beyond the stored values, in days. None unless many of them do."""
    if feature_set.timeline is None:
        stored_times = clock.read(stored)
        end = np.max(stored_times, initial=-np.inf, where=~np.isnan(stored_times))
        leads = clock.read(blank) - end
        is_beyond = leads >= 0
        stored_is_last = stored_times == end
    else:
        gaps = _read_gaps(feature_set, blank)
        leads = gaps[:, 0] * feature_set.timeline.step
        is_beyond = _is_at_end(gaps)
        stored_is_last = _is_at_end(_read_gaps(feature_set, stored))
    if excess_share(is_beyond, stored_is_last) < _MIN_LATEST_SHARE:
        return None
    return float(leads[is_beyond].max())


def _hold_out_blocks(
    feature_set: FeatureSet, clock: Clock, horizon: float, stored: StoredRows
) -> tuple[FeatureSet, LatestRows] | None:
    """Each block has as many rows as the last ``horizon`` days have. None if the times are too few for blocks."""
    times = clock.read(stored)
    dated = np.flatnonzero(~np.isnan(times))
    if len(dated) < _MIN_BLOCKS:
        return None
    ordered = np.sort(times[dated])
    block_size = max(int(np.sum(ordered > ordered[-1] - horizon)), len(dated) // PART_COUNT, _MIN_LATEST_ROWS)
    later_counts = len(dated) - ordered.searchsorted(times[dated], "right")
    _, blocks = np.unique(later_counts // min(block_size, len(dated) // _MIN_BLOCKS), return_inverse=True)
    if blocks.max() + 1 < _MIN_BLOCKS:
        return None

    target = feature_set.target
    parts = target.parts.copy()
    parts[stored.model_ids[dated] - target.first_model_id] = blocks % PART_COUNT
    latest = LatestRows(clock, float(times[dated][blocks == 0].min()))
    return replace(feature_set, target=replace(target, parts=parts)), latest


def _read_gaps(feature_set: FeatureSet, rows: StoredRows) -> Doubles:
    """(rows, 2): the steps to the stored value before each row, and to that after it. Infinity if there is none."""
    assert feature_set.timeline is not None
    gaps = read_series_features(rows, feature_set.target, feature_set.timeline)[:, GAP_COLUMNS]
    return np.where(np.isnan(gaps), np.inf, gaps)


def _is_long(gaps: Doubles) -> Mask:
    return np.asarray((gaps.sum(axis=1) > _LONG_GAP) & np.isfinite(gaps).any(axis=1))


def _is_at_end(gaps: Doubles) -> Mask:
    return np.asarray(np.isfinite(gaps[:, 0]) & np.isinf(gaps[:, 1]))
