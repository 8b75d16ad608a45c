"""A column that adds up others from row to row, as a balance does its credits and debits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from relatrix_models.data.table import Column, Table
from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Constraint, Floats
from relatrix_models.tables.constraints.domains import find_step, round_to
from relatrix_models.tables.constraints.neighbours import find_neighbours

_NEAREST_COLUMNS = 6
_SCREENING_ROWS = 60
_MIN_CONFIDENCE = 0.85  # a total may start again for each account
_UNBROKEN = 0.98  # if it seldom does, one neighbour is enough to go by
_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class RunningTotal(Constraint):
    """The first of ``attributes`` is its earlier value plus the row's amounts, each with its sign.

    Of two amounts, one may be blank beside the other.
    """

    kind: ClassVar[str] = "sequence"
    signs: Mapping[str, int]
    direction: int  # -1 if the newest row comes first

    def solve(self, name: str, table: Table) -> Floats:
        """What each cell of the total or of an amount should be, going by the others; NaN where they do not tell."""
        totals = table[self.attributes[0]].values[:: self.direction]
        amounts = {other: sign * table[other].values[:: self.direction] for other, sign in self.signs.items()}
        if name in amounts:
            others = sum(np.nan_to_num(values) for other, values in amounts.items() if other != name)
            solved = (np.diff(totals, prepend=np.nan) - others) * self.signs[name]
            if len(amounts) > 1:
                solved[solved < _TOLERANCE] = np.nan  # that amount belongs in the other column
        else:
            solved = self._continue_totals(totals, _add_amounts(list(amounts.values())))
        return round_to(solved, find_step(table[name]))[:: self.direction]

    def _continue_totals(self, totals: Floats, changes: Floats) -> Floats:
        """From the nearest totals above and below, with no unknown change in between. They must not disagree."""
        sums = np.cumsum(np.nan_to_num(changes))
        unknown_count = np.cumsum(np.isnan(changes))
        from_above, from_below = (
            np.where((rows >= 0) & (unknown_count[rows] == unknown_count), totals[rows] + sums - sums[rows], np.nan)
            for rows in find_neighbours(totals)
        )
        difference = np.abs(from_above - from_below)
        is_sure = (difference < 1000 * _TOLERANCE) | (np.isnan(difference) & (self.confidence >= _UNBROKEN))
        return np.where(is_sure, np.fmin(from_above, from_below), np.nan)


def mine_running_totals(columns: Sequence[Column]) -> list[RunningTotal]:
    """Among columns of numbers, at most one for each."""
    if len(columns) < 2 or len(columns[0].values) <= MIN_SUPPORT:
        return []
    found = []
    for place, total in enumerate(columns):
        nearest = sorted(range(len(columns)), key=lambda other: abs(other - place))[1 : 1 + _NEAREST_COLUMNS]
        for direction in (1, -1):
            rises = np.diff(total.values[::direction], prepend=np.nan)
            amounts = {columns[other].name: columns[other].values[::direction] for other in nearest}
            signs = _screen(rises, amounts)
            changes = _add_amounts([sign * amounts[name] for name, sign in signs.items()])
            is_checked = ~np.isnan(rises) & ~np.isnan(changes)
            is_right = np.abs(rises - changes) < _TOLERANCE
            is_varied = len(np.unique(changes[is_right])) >= MIN_SUPPORT / 2
            if is_varied and is_right.sum() >= max(MIN_SUPPORT, _MIN_CONFIDENCE * is_checked.sum()):
                parts = "".join(f" {'+' if sign > 0 else '-'} {name}" for name, sign in signs.items())
                text = f"{total.name} = the {total.name} {'above' if direction == 1 else 'below'}{parts}"
                support = int(is_checked.sum())
                confidence = int(is_right.sum()) / support
                found.append(RunningTotal((total.name, *signs), text, support, confidence, signs, direction))
                break
    return found


def _screen(rises: Floats, amounts: Mapping[str, Floats]) -> dict[str, int]:
    """The signs of the one or two amounts that explain most of a few rises."""
    rows = np.flatnonzero(np.abs(rises) > 0)[:_SCREENING_ROWS]
    names = list(amounts)
    # The first row, of zeros, stands for no amount.
    sample = np.nan_to_num([np.zeros(len(rows)), *(values[rows] for values in amounts.values())])
    fitting = np.sum(np.abs(sample[:, None] - sample[None, :] - rises[rows]) < _TOLERANCE, axis=-1).astype(float)
    fitting[1:, 1:] -= 0.5  # a second amount must explain more
    np.fill_diagonal(fitting, -1)
    added, subtracted = np.unravel_index(fitting.argmax(), fitting.shape)
    return {names[place - 1]: sign for place, sign in ((added, 1), (subtracted, -1)) if place > 0}


def _add_amounts(amounts: Sequence[Floats]) -> Floats:
    """NaN only where all are blank."""
    return np.where(np.isnan(amounts).all(axis=0), np.nan, np.nansum(amounts, axis=0))
