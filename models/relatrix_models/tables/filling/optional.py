"""Columns that record what only some rows have, such as a bonus or a leaving date. A blank there means none."""

import re

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import Mask
from relatrix_models.tables.filling.identifiers import spell_out
from relatrix_models.tables.filling.solver import Solver

_OCCASIONAL = re.compile(
    r"\b(discount|rebate|coupon|voucher|promo\w*|(sale|offer|special) price|bonus|overtime|commission|tips?|gratuity|"
    r"surcharge|penalty|late fee|refund\w*|returned|cancel\w*|terminat\w*|died|death|"
    r"notes?|comments?|remarks?|middle|suffix)\b"
)
_OFTEN_BLANK = 0.35  # a column with such a heading is seldom missing this often by accident
_MOSTLY_BLANK = 0.5


def explain_optional(solver: Solver, name: str, explained: Mask) -> str | None:
    """Why a column's blanks, beyond the ``explained`` ones, more likely mean none than unknown. None if they do not.

    Being mostly blank is not enough, since people label a few rows and ask for the rest.
    """
    constraints = solver.constraints
    column = constraints.table[name]
    blanks = int(np.sum(constraints.gaps[name] & ~explained))
    stored = int(np.sum(~column.is_blank))
    if not stored or (column.kind == "number" and np.any(column.values == 0)):
        return None  # where none is written as 0, a blank is something else
    share = blanks / (blanks + stored)
    if share > _MOSTLY_BLANK and _looks_optional(solver, name):
        return f"Most rows have no {name}, so a blank more likely means that there is none"
    # A flag such as "cancelled", with yes and no, says for itself when there is none.
    if share > _OFTEN_BLANK and _OCCASIONAL.search(spell_out(name)) and len(column.levels) != 2:
        return f"Many rows have no {name}, so a blank more likely means that there is none"
    return None


def _looks_optional(solver: Solver, name: str) -> bool:
    """It is blank on purpose in other rows, or is a later date, a count from 1, a copy or a part of a total."""
    constraints = solver.constraints
    kind = constraints.table[name].kind
    if solver.conditions(name) or _is_count_from_one(constraints.table[name]):
        return True
    if kind == "date":
        return any(order.upper == name for order in constraints.orders)
    formulas = [formula for formula in constraints.formulas if name in formula.attributes] if kind == "number" else []
    return any(formula.is_copy or (formula.result in solver.computed and formula.adds(name)) for formula in formulas)


def _is_count_from_one(column: Column) -> bool:
    """Ones are commonest, then twos and threes, so the zeros that should outnumber them are the blanks."""
    values, counts = np.unique(column.values[~column.is_blank], return_counts=True)
    if column.kind != "number" or values[:4].tolist() != [1, 2, 3, 4] or np.any(values % 1):
        return False
    return bool(np.all(np.diff(counts[:4]) < 0) and counts[0] >= 2 * counts[2])
