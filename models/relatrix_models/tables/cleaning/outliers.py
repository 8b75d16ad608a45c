"""What is odd after all the other steps: stray texts among numbers, and numbers far from the rest."""

import re
from collections.abc import Iterator

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.cleaning.cells import STRAY_IS_WRONG, Cells
from relatrix_models.tables.cleaning.density import UNRELATED, Density, is_multiple, measure_remoteness
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import Finding, Repair, quote
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask, show_number, show_value
from relatrix_models.tables.constraints.domains import find_step

_MOST_STRAYS = 0.2  # of a column; with more, they are part of how it is kept
_FAR_OUT = 0.6  # that a number which lies very far out is wrong
_FACTORS = np.array([0.001, 0.01, 0.1, 10, 100, 1000, -1])  # a slipped decimal mark or unit, and a stray minus
_FACTOR_PRIOR = 0.1  # for each factor, against 1 for an outlier that none explains
_EXPLAINS_DIGITS = 4  # a factor is this much likelier if it also explains why a number has too many decimals or zeros
_EXPLAINS_MARK = 30  # and this much if it puts back the decimal mark that every other number has
_VERY_FAR = 20
_NINES = 0.85  # that a number such as 999 is a placeholder, which other outliers hid from the search for those
_NINES_APART = 10
_SLIP = 0.95
_SLIPPED_SIGN = 0.7  # a refund looks the same


def find_odd_values(draft: Draft) -> Iterator[Finding]:
    constraints = draft.constraints
    for cells in draft.columns:
        if cells.is_measure and cells.name != draft.key:
            yield from _find_strays(cells)
            yield from _find_outliers(constraints.table[cells.name], draft)


def _find_strays(cells: Cells) -> Iterator[Finding]:
    if cells.counts[cells.is_stray].sum() > _MOST_STRAYS * cells.counts.sum():
        return
    for code in np.flatnonzero(cells.is_stray).tolist():
        reason = f"{quote(cells.texts[code])} is no {cells.column.kind}, as the rest of {cells.name} is"
        suspicion = STRAY_IS_WRONG / np.sqrt(cells.counts[code])  # a text that recurs is more likely meant
        for row in cells.rows_with(code):
            yield Finding(row, cells.name, "stray", suspicion, reason)


def _find_outliers(column: Column, draft: Draft) -> Iterator[Finding]:
    remoteness = measure_remoteness(column)
    rows = np.flatnonzero(remoteness > 1)
    rows = rows[~_is_computed(column.name, rows, draft)]
    if not len(rows):
        return
    rest = column.values[(remoteness <= 1) & ~column.is_blank]
    span = f"the rest of {column.name} is from {show_value(column, rest.min())} to {show_value(column, rest.max())}"
    outliers, firsts, places = np.unique(column.values[rows], return_index=True, return_inverse=True)
    cells = draft[column.name]
    lacks_mark = ~cells.matches(r"[.,]\d")
    lost_mark = cells.in_rows(lacks_mark)[rows[firsts]] & (cells.counts[lacks_mark].sum() <= len(rows))
    factors, probabilities = _explain_by_factor(outliers, remoteness[rows[firsts]], rest, find_step(column), lost_mark)
    for row, place in zip(rows.tolist(), places.tolist(), strict=True):
        factor = float(factors[place])
        chance = float(probabilities[place]) * (_SLIPPED_SIGN if factor < 0 else _SLIP)
        suspicion = _FAR_OUT * (1 - 1 / np.sqrt(remoteness[row]))
        if re.fullmatch("9{3,}", show_number(outliers[place])) and remoteness[row] > _NINES_APART:
            reason = f"{show_number(outliers[place])} stands for no value: {span}"
            yield Finding(row, column.name, "nines", _NINES, reason, Repair(None, _NINES))
            continue
        if draft[column.name].number_style is None or chance < 0.3:  # a date or a duration has no decimal mark
            yield Finding(row, column.name, "outlier", suspicion, f"It lies far out: {span}")
            continue
        value = float(f"{outliers[place] * factor:.12g}")
        slip = "Its sign is off" if factor < 0 else f"It is off by a factor of {show_number(max(factor, 1 / factor))}"
        repair = Repair(show_number(value), chance, value)
        yield Finding(row, column.name, f"times {factor}", max(chance, suspicion), f"{slip}: {span}", repair)


def _is_computed(name: str, rows: Ints, draft: Draft) -> Mask:
    """Whether a formula bears out the cell in each of these rows."""
    is_computed = np.zeros(len(rows), dtype=bool)
    for formula in draft.constraints.formulas:
        if name in formula.attributes:
            values = {other: draft.constraints.table[other].values[rows] for other in formula.attributes}
            is_computed |= formula.holds(values)
    return is_computed


def _explain_by_factor(
    outliers: Floats, remoteness: Floats, rest: Floats, step: float, lost_mark: Mask
) -> tuple[Floats, Floats]:
    """For each distinct outlier, the factor that best puts it among the rest, and the chance that it is that slip.

    A factor that explains the column's other outliers is likelier for this one. ``lost_mark`` tells the
    outliers that have no decimal mark, though all the rest have one.
    """
    mended = outliers[:, None] * _FACTORS
    is_possible = (is_multiple(mended, step) if step else True) & (mended != 0)
    fits = Density.fit(rest).per_ratio(mended) * is_possible
    if step:
        fits[~is_multiple(outliers, step)] *= _EXPLAINS_DIGITS
        if np.mean(is_multiple(rest, 10 * step)) < 0.5:
            fits[remoteness > _VERY_FAR] *= np.where((_FACTORS > 0) & (_FACTORS < 0.1), _EXPLAINS_DIGITS, 1)
        fits[lost_mark] *= np.where(np.isclose(_FACTORS, step), _EXPLAINS_MARK, 1)
    # 9.9 is hardly a slip for 990 in a column whose numbers seldom end in 0.
    for multiple in (10 * step, 100 * step) if step else ():
        usual_share = np.mean(is_multiple(rest, multiple))
        fits *= np.where(is_multiple(mended, multiple) & (_FACTORS > 1), min(0.1 + 5 * usual_share, 1), 1)
    unexplained = UNRELATED + 4 / remoteness**2  # another error, or a true value from a heavy tail
    fits = np.column_stack([fits, unexplained])
    prior = np.append(np.full(len(_FACTORS), _FACTOR_PRIOR), 1.0)
    probabilities = np.zeros_like(fits)
    for _ in range(10):
        probabilities = fits * (prior + probabilities.sum(axis=0) - probabilities)
        probabilities /= probabilities.sum(axis=1, keepdims=True)
    return _FACTORS[probabilities[:, :-1].argmax(axis=1)], probabilities[:, :-1].max(axis=1)
