"""Blanks that a formula took for zeros, as when an order with no discount has none written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import Constraint, Floats, Mask, RowValues
from relatrix_models.tables.constraints.formula_search import mine_formulas
from relatrix_models.tables.constraints.formulas import Formula

_MIN_CONFIDENCE = 0.5  # the other blanks are gaps, which the formula then fills
_SPARSE_SHARE = 0.3  # with a few columns this often blank, too few rows are full to find a formula in


@dataclass(frozen=True, eq=False)
class BlankAsZero(Constraint):
    """The ``formula`` holds with 0 in place of the blanks of an ``operand``, a column in which 0 is never written."""

    kind: ClassVar[str] = "blank_as_zero"
    operand: str
    formula: Formula


def with_zeros(rows: RowValues, names: Sequence[str]) -> dict[str, Floats]:
    """The rows with 0 for the blanks of these columns."""
    return {**rows, **{name: np.nan_to_num(rows[name]) for name in names}}


def mine_blanks_as_zeros(
    columns: Sequence[Column], gaps: Mapping[str, Mask], formulas: Sequence[Formula]
) -> list[BlankAsZero]:
    """Among ``formulas``, and among those that show only once the blanks of sparse columns are zeros."""
    rows = {column.name: column.values for column in columns}
    numbers = [column.name for column in columns if column.kind == "number"]
    without_zeros = [name for name in numbers if gaps[name].any() and not np.any(rows[name] == 0)]
    sparse = {name for name in without_zeros if _SPARSE_SHARE <= gaps[name].mean() < 1}
    if sparse:
        zeroed = with_zeros(rows, list(sparse))
        known = {frozenset(formula.attributes) for formula in formulas}
        more = mine_formulas([replace(column, values=zeroed[column.name]) for column in columns])
        formulas = [*formulas, *(formula for formula in more if frozenset(formula.attributes) not in known)]

    found = []
    for formula in formulas:
        operands = [name for name in formula.attributes[1:] if name in without_zeros]
        for name in operands:
            own = with_zeros(rows, [name, *sparse.intersection(operands)])
            holding = int(np.sum(gaps[name] & formula.holds(own)))
            support = holding + int(np.sum(gaps[name] & formula.is_broken(own)))
            if holding > _MIN_CONFIDENCE * support:
                text = f"A blank {name} counts as 0 in {formula.text}"
                found.append(BlankAsZero(formula.attributes, text, support, holding / support, name, formula))
    return found
