"""A column that applies only if another has some value: a survey's skip logic, or a region that few countries have."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.fitting.regression import sigmoid
from relatrix_models.tables.constraints.constraint import (
    Constraint,
    Floats,
    Ints,
    Mask,
    RowValues,
    show_choices,
    show_value,
)
from relatrix_models.tables.constraints.grouping import BLANK, encode, sample_rows
from relatrix_models.tables.constraints.recency import find_earliest, is_calendar_time, is_period

_MIN_BLANK_SHARE = 0.8  # where a column does not apply; some people answer a question that they should have skipped
_EXACT_SHARE = 0.95
_MIN_GAIN = 4.0  # in log likelihood, beyond the cost of choosing among the columns: odds of fifty to one
_FEWEST_ROWS = 2  # blank, and filled
_NEARLY_AS_GOOD = 0.5  # of the best gain: a country is a plainer condition than its cities, and covers new ones
_NEARLY_AS_MANY = 0.9  # rows, must that plainer condition decide
_MOST_CONDITIONS = 3
_FITTED_COLUMNS = 4  # the most promising ones for each condition
_SCREENING_ROWS = 4000
_FEW_STATES = 3  # such as open, picked and packed, which only the latest orders are in
_FEW_VALUES = 12  # a number with no more values than this may be a code, with no order


@dataclass(frozen=True, eq=False)
class AppliesIf(Constraint, ABC):
    """The last of ``attributes`` is blank in some rows, and the others tell in which."""

    kind: ClassVar[str] = "applies_if"

    @property
    def dependent(self) -> str:
        return self.attributes[-1]

    @property
    def conditions(self) -> tuple[str, ...]:
        return self.attributes[:-1]

    @abstractmethod
    def excludes(self, rows: RowValues) -> Mask:
        """The rows to which the dependent does not apply."""

    @abstractmethod
    def is_undecided(self, rows: RowValues) -> Mask:
        """The rows in which a blank condition leaves open whether it does."""


@dataclass(frozen=True, eq=False)
class AppliesIfValue(AppliesIf):
    """The dependent is blank where its one condition has one of ``values``, or lies from ``low`` to ``high``."""

    values: Floats
    low: float = np.nan
    high: float = np.nan

    def excludes(self, rows: RowValues) -> Mask:
        values = rows[self.conditions[0]]
        return np.asarray(((values >= self.low) & (values <= self.high)) | np.isin(values, self.values))

    def is_undecided(self, rows: RowValues) -> Mask:
        return np.isnan(rows[self.conditions[0]])


@dataclass(frozen=True, eq=False)
class _Split:
    """The codes of a condition beside which a column is blank, and how much better that explains its blanks."""

    gain: float
    is_excluded: Mask  # by code
    is_interval: bool
    exceptions: int = 0  # the filled cells among those that it excludes
    decided: int = 0  # the rows in which its condition has a value


def mine_starts(gaps: Mapping[str, Mask], columns: Sequence[Column]) -> list[AppliesIf]:
    """For each column that most often is blank because it has values only from some date or year on: that start."""
    times = [column for column in columns if is_calendar_time(column)]
    found: list[AppliesIf] = []
    for name, blank in gaps.items():
        if not times or blank.sum() < _FEWEST_ROWS:
            continue
        earliest, time = max(((find_earliest(blank, time), time) for time in times), key=lambda pair: pair[0].sum())
        count = int(earliest.sum())
        gain = -count * np.log(blank.mean())
        if count >= max(_FEWEST_ROWS, blank.sum() / 2) and gain >= 2 * _MIN_GAIN + np.log(len(times)):
            last = float(time.values[earliest].max())
            text = f"{name} applies only if {time.name} is after {show_value(time, last)}"
            found.append(AppliesIfValue((time.name, name), text, count, 1.0, np.empty(0), -np.inf, last))
    return found


def mine_applicability(
    gaps: Mapping[str, Mask],
    conditions: Sequence[Column],
    open_rows: Mapping[str, Mask],
    find_latest: Callable[[str], Mask],
) -> list[AppliesIf]:
    """The conditions that explain the blanks of each column in ``gaps``, the strongest first.

    The first is sought in its ``open_rows``, and each further one among those that the earlier ones left unexplained.
    """
    gaps = {name: blank for name, blank in gaps.items() if _FEWEST_ROWS <= blank.sum() <= len(blank) - _FEWEST_ROWS}
    if not gaps or not conditions:
        return []
    codes = [encode(column.values) for column in conditions]
    promise = _screen(np.column_stack(list(gaps.values())), codes)
    min_gain = _MIN_GAIN + np.log(len(conditions))
    found = []
    for place, (name, blank) in enumerate(gaps.items()):
        ranked = np.argsort(-promise[:, place], kind="stable").tolist()
        others = [other for other in ranked if conditions[other].name != name][: _FITTED_COLUMNS * _MOST_CONDITIONS]
        remaining = open_rows[name].copy()
        latest = find_latest(name)
        for _ in range(_MOST_CONDITIONS):
            splits = [
                (split, other)
                for other in others
                if promise[other, place] >= _MIN_GAIN / 2
                for split in _split(conditions[other], np.where(remaining, codes[other], BLANK), blank, latest)
                if split.gain >= min_gain
            ]
            if not splits:
                break
            split, other = _choose_plainest(splits)
            constraint = _to_constraint(name, blank, conditions[other], split)
            found.append(constraint)
            remaining &= ~constraint.excludes({conditions[other].name: conditions[other].values})
    return found


def _choose_plainest(splits: Sequence[tuple[_Split, int]]) -> tuple[_Split, int]:
    """The best split, or one that is nearly as good with fewer values, and excludes no more filled cells."""
    best = max(splits, key=lambda pair: pair[0].gain)[0]
    rivals = [
        (split, other)
        for split, other in splits
        if split.gain >= _NEARLY_AS_GOOD * best.gain and split.exceptions <= best.exceptions
        if split.decided >= _NEARLY_AS_MANY * best.decided
    ]
    return min(rivals, key=lambda pair: (len(pair[0].is_excluded), -pair[0].gain))


def _screen(blanks: Mask, codes: Sequence[Ints]) -> Floats:
    """For each condition and each column of ``blanks``: roughly the gain from groups of rows that are mostly blank."""
    rows = sample_rows(len(blanks), _SCREENING_ROWS)
    blanks = blanks[rows]
    surprise = -np.log(blanks.mean(axis=0).clip(1 / len(rows), None))
    promise = np.zeros((len(codes), blanks.shape[1]))
    for place, all_codes in enumerate(codes):
        order = np.argsort(all_codes[rows], kind="stable")
        order = order[all_codes[rows][order] != BLANK]
        if len(order) < 2:
            continue
        # Rows that are next to each other in the condition's order stand for its groups and for its intervals alike.
        in_order = blanks[order]
        both_blank = (in_order[1:] & in_order[:-1]).sum(axis=0)
        expected = in_order.sum(axis=0) ** 2 / len(order)
        promise[place] = (both_blank - expected) * np.maximum(surprise, 1 / (1 - blanks.mean(axis=0)).clip(1e-3))
    return promise


def _split(condition: Column, codes: Ints, blank: Mask, latest: Mask) -> list[_Split]:
    """The ways in which a condition explains blanks well enough. Rows whose code is BLANK are left out."""
    known = codes != BLANK
    code_count = len(np.unique(condition.values[~condition.is_blank]))
    sizes = np.bincount(codes[known], minlength=code_count).astype(np.float64)
    blanks = np.bincount(codes[known & blank], minlength=code_count).astype(np.float64)
    if not _FEWEST_ROWS <= blanks.sum() <= sizes.sum() - _FEWEST_ROWS:
        return []
    splits = []
    if not condition.levels:
        splits += [_split_at_threshold(blanks, sizes, side) for side in (1, -1)]
    is_whole = bool(np.all(condition.values[known] % 1 == 0))
    if code_count <= _FEW_VALUES or (is_whole and code_count <= sizes.sum() / 2):
        split = _split_by_value(blanks, sizes)
        is_exact = blanks[split.is_excluded].sum() >= _EXACT_SHARE * sizes[split.is_excluded].sum()
        # Many whole numbers may be ids. If they are ages, a mere trend also leaves some of them mostly blank.
        if is_exact or condition.levels or code_count <= _FEW_VALUES:
            splits.append(split)
    return [
        replace(split, exceptions=int(np.sum((sizes - blanks)[split.is_excluded])), decided=int(sizes.sum()))
        for split in splits
        if split.gain >= _MIN_GAIN
        and _is_sharp(split, blanks, sizes)
        and not is_just_the_latest(
            known & split.is_excluded[codes],
            blank,
            known & latest,
            is_state=split.is_excluded.sum() <= _FEW_STATES and not is_period(condition),
        )
    ]


def log_likelihood(blanks: Floats, sizes: Floats, rate: Floats | float) -> Floats:
    """Of so many blanks among so many cells, if each is blank at this rate."""
    rate = np.clip(rate, 1e-6, 1 - 1e-6)
    return np.asarray(blanks * np.log(rate) + (sizes - blanks) * np.log1p(-rate))


def _split_at_threshold(blanks: Floats, sizes: Floats, side: int) -> _Split:
    """The lowest codes, or with ``side`` -1 the highest, up to the threshold that fits best."""
    blanks_within = np.cumsum(blanks[::side])
    within = np.cumsum(sizes[::side])
    blanks_beyond = blanks.sum() - blanks_within
    beyond = sizes.sum() - within
    gains = (
        log_likelihood(blanks_within, within, blanks_within / np.maximum(within, 1))
        + log_likelihood(blanks_beyond, beyond, blanks_beyond / np.maximum(beyond, 1))
        - log_likelihood(blanks, sizes, blanks.sum() / sizes.sum()).sum()
    )
    last = int(gains.argmax())
    cost_of_choosing = np.log(len(sizes))
    return _Split(float(gains[last] - cost_of_choosing), (np.arange(len(sizes)) <= last)[::side], is_interval=True)


def _split_by_value(blanks: Floats, sizes: Floats) -> _Split:
    """A mixture fitted by EM: beside each code the column either does not apply, or is blank at some lower rate."""
    excluded = (blanks >= _MIN_BLANK_SHARE * sizes) * 0.9 + 0.01
    for _ in range(10):
        prior = (excluded[sizes > 0].sum() + 0.5) / (np.sum(sizes > 0) + 1)
        skip_rate = max(float((excluded @ blanks + 1) / (excluded @ sizes + 1)), _MIN_BLANK_SHARE)
        gap_rate = ((1 - excluded) @ blanks + 0.5) / ((1 - excluded) @ sizes + 1)
        if_excluded = np.log(prior) + log_likelihood(blanks, sizes, min(skip_rate, 0.995))
        if_applies = np.log1p(-prior) + log_likelihood(blanks, sizes, gap_rate)
        excluded = sigmoid(if_excluded - if_applies)
    without = log_likelihood(blanks, sizes, blanks.sum() / sizes.sum())
    gain = float(np.sum(np.logaddexp(if_excluded, if_applies) - without))
    return _Split(gain, (excluded > 0.5) & (blanks > sizes / 2), is_interval=False)


def _is_sharp(split: _Split, blanks: Floats, sizes: Floats) -> bool:
    """Whether the excluded rows are nearly all blank, and the others several times as often filled."""
    excluded = split.is_excluded
    if not sizes[excluded].sum() or not sizes[~excluded].sum():
        return False
    filled_within = 1 - blanks[excluded].sum() / sizes[excluded].sum()
    filled_beyond = 1 - blanks[~excluded].sum() / sizes[~excluded].sum()
    return bool(filled_within <= min(1 - _MIN_BLANK_SHARE, filled_beyond / 4))


def is_just_the_latest(excluded: Mask, blank: Mask, latest: Mask, is_state: bool) -> bool:
    """Whether a condition only tells which rows are the ``latest``. A state that marks just those is a true one."""
    if np.sum(excluded & latest) < _MIN_BLANK_SHARE * np.sum(excluded & blank):
        return False
    mismatches = np.sum(latest & ~excluded) + np.sum(excluded & ~blank)
    return not (is_state and mismatches <= max(1, (1 - _EXACT_SHARE) * latest.sum()))


def _to_constraint(name: str, blank: Mask, condition: Column, split: _Split) -> AppliesIf:
    distinct = np.unique(condition.values[~condition.is_blank])
    values = distinct[split.is_excluded]
    others = distinct[~split.is_excluded]
    low = high = np.nan
    above, below = ("after", "before") if condition.kind == "date" else ("above", "below")
    if split.is_interval and len(values) > 1 and split.is_excluded[0]:
        low, high = -np.inf, values[-1]
        holds = f"is {above} {show_value(condition, high)}"
    elif split.is_interval and len(values) > 1:
        low, high = values[0], np.inf
        holds = f"is {below} {show_value(condition, low)}"
    elif len(others) <= len(values):
        holds = f"is {show_choices([show_value(condition, value) for value in others])}"
    else:
        holds = f"is not {show_choices([show_value(condition, value) for value in values])}"
    excluded = np.isin(condition.values, values)
    text = f"{name} applies only if {condition.name} {holds}"
    confidence = float(blank[excluded].mean())
    return AppliesIfValue((condition.name, name), text, int(excluded.sum()), confidence, values, low, high)
