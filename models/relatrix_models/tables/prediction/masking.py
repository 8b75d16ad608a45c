"""Making the held-out rows look like the blank ones, by holding out whole groups and by masking features."""

from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.data.splits import NO_GROUP, assign_group_folds
from relatrix_models.tables.prediction.feature_set import FeatureSet
from relatrix_models.tables.prediction.features import Feature
from relatrix_models.tables.prediction.query_rows import StoredRows
from relatrix_models.tables.prediction.target import PART_COUNT, Target
from relatrix_models.tables.prediction.target_encoding import read_keys

_SIGNIFICANCE = 3  # standard errors by which blank rows must differ from stored ones; many traits are tested
_NEARLY_AS_MUCH = 0.9
_DROPOUT_SHARE = 0.3  # of the rows get a copy that lacks some cells and links
_DROPOUT_RATES = (0.1, 0.8)  # each copy lacks a share of them in this range
_EXAMPLES_TO_CALIBRATE = 3000  # enough to show how the error grows with what a row lacks
_MAX_CALIBRATION_COPIES = 3  # of a row; more would only repeat its error


@dataclass(frozen=True, eq=False)
class MaskedExamples:
    """Every row as it is stored, in order, and then copies of rows that lack more features."""

    rows: Ids  # each example's row
    masked: Mask  # (examples, features)
    gaps: Doubles  # (examples, 2): the steps of its time series that it may not read
    is_scored: Mask  # true for one example of each row: the one that looks like a blank row
    is_trained_on: Mask  # false for copies that serve only to calibrate


def regroup_parts(feature_set: FeatureSet, stored: StoredRows, blank: StoredRows, rng: np.random.Generator) -> Target:
    """Where a value is blank for whole groups, such as all the tracks of an album, hold out whole groups as often.

    It returns the target with such parts, or unchanged.
    """
    target = feature_set.target
    groupings = []
    for feature in feature_set.features:
        if feature.kind in ("same_link", "same_value") and len(blank):
            groups = _read_groups(stored, feature)
            groupings.append((_share_blank_as_groups(groups, _read_groups(blank, feature)), groups))
    largest_share = max((share for share, _ in groupings), default=0)
    if largest_share == 0:
        return target

    # When whole artists are blank so are whole albums, so of two groupings that fit the coarser is the cause.
    fitting = [grouping for grouping in groupings if grouping[0] >= _NEARLY_AS_MUCH * largest_share]
    share, groups = min(fitting, key=lambda grouping: len(np.unique(grouping[1])))
    parts = target.parts.copy()
    parts[stored.model_ids - target.first_model_id] = assign_group_folds(groups, PART_COUNT, rng, share)
    return replace(target, parts=parts)


def make_examples(
    feature_set: FeatureSet, stored_lack: Mask, blank_lack: Mask, gaps: Doubles, rng: np.random.Generator
) -> MaskedExamples:
    """``stored_lack`` and ``blank_lack`` are (rows, features): what the stored rows lack, and some blank rows.

    ``gaps`` has those for each row's copies, as ``draw_gaps`` gives them.
    """
    row_count = len(stored_lack)
    rows = np.arange(row_count)

    like_blanks = _mask_like_blank_rows(stored_lack, blank_lack, rng)
    differs = like_blanks.any(axis=1) | (gaps > 1).any(axis=1)

    # A row that is asked about later may lack anything.
    dropout_rows, dropout = _drop_out(feature_set, stored_lack, rows[rng.random(row_count) < _DROPOUT_SHARE], rng)
    trained_count = row_count + int(differs.sum()) + len(dropout_rows)

    wanted = np.clip(_EXAMPLES_TO_CALIBRATE - trained_count, 0, _MAX_CALIBRATION_COPIES * row_count)
    calibration_rows, calibration = _drop_out(feature_set, stored_lack, np.arange(wanted) % row_count, rng)

    example_rows = np.concatenate([rows, rows[differs], dropout_rows, calibration_rows])
    masked = np.concatenate([np.zeros_like(stored_lack), like_blanks[differs], dropout, calibration])
    is_scored = np.zeros(len(example_rows), dtype=bool)
    is_scored[:row_count] = ~differs
    is_scored[row_count : row_count + differs.sum()] = True
    example_gaps = np.concatenate([np.ones_like(gaps), gaps[example_rows[row_count:]]])
    return MaskedExamples(example_rows, masked, example_gaps, is_scored, np.arange(len(example_rows)) < trained_count)


def _read_groups(rows: StoredRows, feature: Feature) -> Ids:
    """Each row's first key, or NO_GROUP."""
    keys = read_keys(rows, feature)
    rows_with_key, firsts = np.unique(keys.rows, return_index=True)
    groups = np.full(len(rows), NO_GROUP)
    groups[rows_with_key] = keys.items[firsts]
    return groups


def _share_blank_as_groups(stored_groups: Ids, blank_groups: Ids) -> float:
    """The share of the groups to hold out whole, so that as many held-out rows as blank ones find none of theirs."""
    groups, sizes = np.unique(stored_groups[stored_groups != NO_GROUP], return_counts=True)
    blank_groups = blank_groups[blank_groups != NO_GROUP]
    if len(groups) < PART_COUNT or not len(blank_groups):
        return 0.0
    blank_is_alone = ~np.isin(blank_groups, groups)
    stored_is_alone = np.repeat(sizes == 1, sizes)
    return float(excess_share(blank_is_alone, stored_is_alone))


def excess_share(among_blank: Mask, among_stored: Mask) -> Doubles:
    """For each trait, the share of the stored rows without it that must get it to match the blank rows.

    The arguments are (rows, traits). The share is 0 unless the difference is significant.
    """
    blank_rate = among_blank.mean(axis=0)
    stored_rate = among_stored.mean(axis=0)
    pooled_rate = np.concatenate([among_blank, among_stored]).mean(axis=0)
    standard_error = np.sqrt(pooled_rate * (1 - pooled_rate) * (1 / len(among_blank) + 1 / len(among_stored)))
    excess = blank_rate - stored_rate
    return np.where(excess > _SIGNIFICANCE * standard_error, excess / np.maximum(1 - stored_rate, 1e-9), 0)


def _mask_like_blank_rows(stored_lack: Mask, blank_lack: Mask, rng: np.random.Generator) -> Mask:
    """(rows, features) to mask. Each stored row takes the pattern of a random blank row, as far as the two differ."""
    if not len(blank_lack):
        return np.zeros_like(stored_lack)
    probabilities = excess_share(blank_lack, stored_lack) / np.maximum(blank_lack.mean(axis=0), 1e-9)
    patterns = blank_lack[rng.integers(len(blank_lack), size=len(stored_lack))]
    is_taken: Mask = rng.random((len(stored_lack), 1)) < probabilities
    return patterns & is_taken & ~stored_lack


def _drop_out(feature_set: FeatureSet, stored_lack: Mask, rows: Ids, rng: np.random.Generator) -> tuple[Ids, Mask]:
    """Mask random cells and links of these rows. It returns the rows that lose something, and their masks."""
    source_numbers: dict[object, int] = {}
    sources = [source_numbers.setdefault(feature.source, len(source_numbers)) for feature in feature_set.features]
    rates = rng.uniform(*_DROPOUT_RATES, size=(len(rows), 1))
    masked = (rng.random((len(rows), len(source_numbers))) < rates)[:, sources]
    loses_something = (masked & ~stored_lack[rows]).any(axis=1)
    return rows[loses_something], masked[loses_something]
