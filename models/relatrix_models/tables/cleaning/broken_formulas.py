"""Cells that break a formula, and blanks that one fixes."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from rapidfuzz.distance import OSA

from relatrix_models.data.table import Column
from relatrix_models.tables.cleaning.density import Density, is_multiple
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import LOWEST_SUSPICION, Finding, Repair
from relatrix_models.tables.cleaning.systematic import discount_systematic
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask, RowValues, show_number, show_value
from relatrix_models.tables.constraints.domains import find_step
from relatrix_models.tables.constraints.formulas import Formula

_TRUST = 0.98  # that a row which breaks an exact formula has an error
_RESULT_TO_BLAME = 6  # times as often as all the operands together: a result goes stale when an operand is edited
_DECISIVE = 0.9  # a row in which one cell has this share of the evidence shows where errors tend to fall
_ROUNDS = 10
_ROUNDING = 3.1  # in tolerances: a result that is one step off was rounded another way
_SLIPS_OF_A_DIGIT = 12  # it is dropped, doubled, swapped with the next, or replaced by one of nine others
_SINGLE_PRECISION = 3e-7
_USUAL_ERROR_RATE = 0.3  # a formula that is broken in more of its rows is more likely loose than dirty
_NEAR_MISS = 2  # a row that is only just off shows a loose formula more than a broken row does
_REACH = 10  # times the largest of the usual values
_ZEROED = 0.02  # of wrong numbers are 0, however far that is from the column's values
_COPY = 0.5  # two columns that are mostly equal, as list and sale price are, may well differ
_SWAPPED = 0.03  # the odds that a broken row has a cell swapped with a given neighbour


def find_broken_formulas(draft: Draft) -> Iterator[Finding]:
    constraints = draft.constraints
    rows = {column.name: column.values for column in constraints.table.columns}
    for formula in constraints.formulas:
        holding = round(formula.confidence * formula.support)
        reason = f"{formula.text} in {holding:,} of {formula.support:,} rows"
        trust = _estimate_trust(formula, rows)
        yield from _find_broken_rows(formula, rows, trust, reason, draft)
        yield from _fill_blanks(formula, rows, trust, reason, draft)


def find_swapped_numbers(draft: Draft) -> Iterator[Finding]:
    """The rows in which a formula holds once one of its cells has changed places with its neighbour."""
    constraints = draft.constraints
    rows = {column.name: column.values for column in constraints.table.columns}
    neighbours = [pair for pair in pairwise(constraints.table.columns) if pair[0].kind == pair[1].kind == "number"]
    for formula in constraints.formulas:
        broken = np.flatnonzero(_is_broken(formula, rows))
        own = {name: values[broken] for name, values in rows.items()}
        trust = _TRUST * (1 - 2 / formula.support)
        for first, second in neighbours:
            if {first.name, second.name}.isdisjoint(formula.attributes):
                continue
            swapped = {**own, first.name: own[second.name], second.name: own[first.name]}
            # Flags and small counts fit a formula in many orders.
            is_mended = formula.holds(swapped) & (np.abs(own[first.name] - own[second.name]) > 2)
            for column in (first, second):
                is_mended &= _is_in_range(swapped[column.name], np.delete(column.values, broken))
            for other in constraints.formulas:
                is_mended &= ~(_is_broken(other, swapped) & other.holds(own))
            if not is_mended.any():
                continue
            # The neighbour may hold the missing number by coincidence.
            giver = second if first.name in formula.attributes else first
            coincidence = _estimate_chances(giver, own[giver.name][is_mended], find_step(giver) or 1e-9, own_rows=1)
            odds = (_SWAPPED + (is_mended.sum() - 1) / len(broken)) / coincidence
            reason = f"{formula.text} holds if {first.name} and {second.name} change places"
            for row, chance in zip(broken[is_mended].tolist(), (trust * odds / (1 + odds)).tolist(), strict=True):
                for column, other_column in ((first, second), (second, first)):
                    repair = _to_repair(column, other_column.values[row], chance)
                    yield Finding(row, column.name, f"swapped with {other_column.name}", chance, reason, repair)


def _is_in_range(values: Floats, others: Floats) -> Mask:
    """With a margin of half the range on either side."""
    low, high = np.fmin.reduce(others, initial=np.inf), np.fmax.reduce(others, initial=-np.inf)
    return np.asarray(np.abs(values - np.clip(values, low, high)) <= (high - low) / 2)


def _is_broken(formula: Formula, rows: RowValues) -> Mask:
    """Beyond another way of rounding, and beyond the noise of numbers that were once kept in single precision."""
    difference = rows[formula.result] - formula.solve_unrounded(formula.result, rows)
    largest = np.max([np.abs(rows[name]) for name in formula.attributes], axis=0)
    return np.asarray(
        (np.abs(formula.residuals(rows)) > _ROUNDING) & (np.abs(difference) > _SINGLE_PRECISION * largest)
    )


def _estimate_trust(formula: Formula, rows: RowValues) -> float:
    """Rows that are off by the same amount or share, or all in one direction, follow a term that the formula lacks."""
    broken = _is_broken(formula, rows)
    stored = rows[formula.result][broken]
    computed = formula.solve_unrounded(formula.result, rows)[broken]
    ratios = np.divide(stored, computed, out=np.zeros(len(stored)), where=computed != 0)
    is_slip = np.isclose(ratios[:, None], [-1, 0.001, 0.01, 0.1, 10, 100, 1000], rtol=0.02).any(axis=1)
    most_alike = 0
    for differences in (np.round(stored - computed, 2), np.round(ratios, 3)):
        counts = np.unique(differences[~is_slip], return_counts=True)[1]
        most_alike = max(most_alike, int(counts[counts > max(2, len(stored) / 8)].sum()))
    above = int(np.sum((stored > computed) & ~is_slip))
    below = int(np.sum((stored < computed) & ~is_slip))
    if min(above, below) <= (above + below - 8) / 10:
        most_alike = max(above, below)
    is_copy = len(formula.attributes) == 2 and formula.text == " = ".join(formula.attributes)
    misses = (1 - formula.confidence) * formula.support
    near_misses = max(misses - len(stored), 0)
    looseness = ((len(stored) + _NEAR_MISS * near_misses + 2) / formula.support / _USUAL_ERROR_RATE) ** 4
    return (_COPY if is_copy else _TRUST) * (1 - most_alike / (len(stored) + 1)) / (1 + looseness)


def _find_broken_rows(formula: Formula, rows: RowValues, trust: float, reason: str, draft: Draft) -> Iterator[Finding]:
    """Any one of the formula's cells may be the wrong one. Each is weighed by how likely that error is."""
    broken = np.flatnonzero(_is_broken(formula, rows))
    if not len(broken):
        return
    own = {name: values[broken] for name, values in rows.items()}
    solved = {name: formula.solve(name, own) for name in formula.attributes}
    weighed = np.array([_weigh_error(formula, name, own, solved[name], draft) for name in formula.attributes])
    as_slip, as_other = weighed[:, 0], weighed[:, 1]
    slip_share = 0.5
    for _ in range(_ROUNDS):
        weights = slip_share * as_slip + (1 - slip_share) * as_other + 1e-300
        slip_share = (np.sum(slip_share * as_slip / weights.sum(axis=0)) + 0.5) / (len(broken) + 1)
    # Of two columns that give each other, neither is the more basic.
    operand_count = len(weights) - 1
    shares = np.array([_RESULT_TO_BLAME if operand_count > 1 else 1.5, *[1 / operand_count] * operand_count])
    shares += np.sum(weights > _DECISIVE * weights.sum(axis=0), axis=1)
    blame = weights * shares[:, None]
    blame /= blame.sum(axis=0) + 1e-300
    is_error = discount_systematic(broken, np.full(len(broken), trust), formula.attributes, draft)
    for name, probabilities in zip(formula.attributes, is_error * blame, strict=True):
        is_exact = _is_only_solution(formula, name, own, solved[name])
        # The repair is computed from the row's other cells, so it is in doubt if those break a formula too.
        for other in draft.constraints.formulas:
            if other is not formula and set(other.attributes) & set(formula.attributes):
                is_exact &= ~_is_broken(other, {**own, name: solved[name]})
        if name != formula.result:  # a solution unlike the column's values points to a second error in the row
            low, high = np.nanquantile(rows[name], [0.01, 0.99])
            is_exact &= (solved[name] >= (0 if low >= 0 else _REACH * low)) & (solved[name] <= _REACH * abs(high))
        for place in np.flatnonzero(probabilities >= LOWEST_SUSPICION).tolist():
            chance = float(probabilities[place])
            repair = _to_repair(draft[name].column, solved[name][place], chance if is_exact[place] else chance / 2)
            yield Finding(int(broken[place]), name, formula.text, chance, reason, repair)


def _weigh_error(formula: Formula, name: str, rows: RowValues, solved: Floats, draft: Draft) -> Floats:
    """The likelihood of each row if this column's cell should hold the solved value, up to a factor that all share.

    It is given twice: for a slip in one digit, and for a value that has nothing to do with the right one.
    """
    column = draft.constraints.table[name]
    stored = rows[name]
    step = formula.steps[name] or 1e-9
    stored_chance = _estimate_chances(column, stored, step, own_rows=1)
    pairs = zip(stored.tolist(), solved.tolist(), strict=True)
    as_error = (stored_chance + _estimate_smoothly(column, stored, step)) / 2  # it need not be as round as the rest
    as_error = np.where(stored == 0, np.maximum(as_error, _ZEROED), as_error)
    weights = np.array([[_chance_of_slip(*pair) for pair in pairs], as_error])
    if name != formula.result:
        slope = np.abs(formula.solve_unrounded(formula.result, {**rows, name: solved + step}) - rows[formula.result])
        solutions = np.maximum(formula.steps[formula.result] / slope, 1)
        weights *= _estimate_chances(column, solved, step, own_rows=0) * solutions / stored_chance
    for other in draft.constraints.formulas:
        if other is not formula and name in other.attributes:
            mended = {**rows, name: solved}
            weights *= np.where(other.holds(rows) & _is_broken(other, mended), 1e-4, 1)
            weights *= np.where(_is_broken(other, rows) & ~_is_broken(other, mended), 1e4, 1)
    for dependency in draft.constraints.dependencies:
        if dependency.dependent.name == name and not set(dependency.attributes) <= set(formula.attributes):
            usual, agreeing, _ = dependency.solve(rows)
            weights *= np.where((usual == stored) & (agreeing > 1), 1.01 - dependency.confidence, 1)
    return np.asarray(np.nan_to_num(weights, posinf=0))


def _estimate_chances(column: Column, values: Floats, step: float, own_rows: int) -> Floats:
    """That a cell of the column has each of these values: by its count in other rows, smoothed by a density."""
    known = np.sort(column.values[~column.is_blank])
    counts = np.searchsorted(known, values, side="right") - np.searchsorted(known, values) - own_rows
    smoothing = len(np.unique(known)) ** 2 / 50 + 0.5  # the counts of many distinct values are mostly noise
    smooth = _estimate_smoothly(column, values, step)
    for multiple in (1000 * step, 100 * step, 10 * step):
        share = (np.sum(is_multiple(known, multiple)) + 1) / (len(known) + 2)
        if share > 0.8:  # as salaries are whole hundreds
            smooth *= np.where(is_multiple(values, multiple), share * multiple / step, 1 - share)
            break
    return np.asarray((counts + smoothing * np.minimum(smooth, 1)) / (len(known) + smoothing))


def _estimate_smoothly(column: Column, values: Floats, step: float) -> Floats:
    return np.asarray(np.minimum(Density.fit(column.values).per_unit(values) * step, 1))


def _chance_of_slip(stored: float, right: float) -> float:
    """That a slip of the hand turns the right number into the stored one."""
    if np.isnan(right):
        return 0.0
    typed, meant = show_number(stored), show_number(right)
    has_same_digits = typed.replace(".", "").strip("-0") == meant.replace(".", "").strip("-0")
    return 1 / (_SLIPS_OF_A_DIGIT * len(meant)) if has_same_digits or OSA.distance(typed, meant) == 1 else 0.0


def _is_only_solution(formula: Formula, name: str, rows: RowValues, solved: Floats) -> Mask:
    """False where the next value up or down would satisfy the formula too, as the result is rounded."""
    step = formula.steps[name]
    if name == formula.result or step == 0:
        return np.ones(len(solved), dtype=bool)
    return ~formula.holds({**rows, name: solved + step}) & ~formula.holds({**rows, name: solved - step})


def _fill_blanks(formula: Formula, rows: RowValues, trust: float, reason: str, draft: Draft) -> Iterator[Finding]:
    # The row's other cells may be wrong too, as often as full rows break the formula.
    probability = trust * (formula.confidence * formula.support + 1) / (formula.support + 2)
    for name in formula.attributes:
        blank = _find_gaps(name, draft)
        own = {other: values[blank] for other, values in rows.items()}
        solved = formula.solve(name, own)
        is_exact = _is_only_solution(formula, name, own, solved)
        if np.sum(solved == 0) > np.sum(rows[name] == 0):  # the column writes its zeros as blanks
            solved[solved == 0] = np.nan
        for place in np.flatnonzero(~np.isnan(solved)).tolist():
            chance = probability if is_exact[place] else probability / 2
            repair = _to_repair(draft[name].column, solved[place], chance)
            yield Finding(int(blank[place]), name, f"blank in {formula.text}", probability, reason, repair)


def _find_gaps(name: str, draft: Draft) -> Ints:
    """The rows in which a column has no value though it applies."""
    is_gap = draft.constraints.table[name].is_blank.copy()
    if is_gap.any():
        is_gap &= ~draft.constraints.find_not_applicable(name)
    return np.flatnonzero(is_gap)


def _to_repair(column: Column, value: float, probability: float) -> Repair:
    return Repair(show_value(column, value), probability, float(value))
