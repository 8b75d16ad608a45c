"""A column that is computed from others in its row, such as total = subtotal + postage."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from relatrix_models.tables.constraints.constraint import Constraint, Floats, Mask, RowValues
from relatrix_models.tables.constraints.domains import round_to

RELATIVE_NOISE = 1e-11  # of arithmetic in binary, on numbers that were printed with some 15 digits


@dataclass(frozen=True)
class Term:
    """A coefficient times the product of some columns. With no columns it is a constant."""

    coefficient: float
    factors: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Formula(Constraint):
    """The ``terms`` add up to zero, once the first of ``attributes``, the result, is rounded.

    The sum is linear in each column, or else in its square, so it can be solved for any of them.
    """

    kind: ClassVar[str] = "formula"
    terms: tuple[Term, ...]
    steps: Mapping[str, float]  # what each column's values are rounded to, or 0

    @property
    def result(self) -> str:
        return self.attributes[0]

    @property
    def is_copy(self) -> bool:
        """Whether it says that two columns are equal."""
        terms = [term for term in self.terms if term.coefficient]
        return sorted((term.coefficient, len(term.factors)) for term in terms) == [(-1, 1), (1, 1)]

    def adds(self, operand: str) -> bool:
        """Whether something is left of the result when this operand is 0, as for a discount but not for a price."""
        others = [term for term in self.terms if term.factors and operand not in term.factors]
        return len({self.result in term.factors for term in others}) == 2

    def solve(self, name: str, rows: RowValues) -> Floats:
        """The value of one column that the others give, rounded like the column. NaN where they give none that fits."""
        solved = round_to(self.solve_unrounded(name, rows), self.steps[name])
        return np.where(self.holds({**rows, name: solved}), solved, np.nan)

    def solve_ends(self, name: str, rows: RowValues) -> list[Floats]:
        """The lowest and highest values of one column that rounding the result allows, or NaN."""
        step = self.steps[name]
        solved = self.solve(name, rows)
        if name == self.result:  # a half may have been rounded either way
            neighbours = [round_to(solved + shift, step) for shift in (-step, step)]
            return [np.where(self.holds({**rows, name: values}), values, np.nan) for values in neighbours]
        ends = []
        for shift in (-0.5, 0.5):
            result = rows[self.result] + shift * self.steps[self.result]
            end = self.solve_unrounded(name, {**rows, self.result: result})
            ends.append(round_to(solved + np.trunc((end - solved) / step) * step, step) if step else end)
        return ends

    def solve_unrounded(self, name: str, rows: RowValues) -> Floats:
        """NaN where another column is blank, or where any value would do."""
        slope = np.zeros(len(rows[name]))
        intercept = np.zeros(len(rows[name]))
        for term in self.terms:
            product = term.coefficient * np.prod([rows[other] for other in term.factors if other != name], axis=0)
            if name in term.factors:
                slope += product
            else:
                intercept += product
        solved = np.divide(-intercept, slope, out=np.full(len(slope), np.nan), where=slope != 0)
        if any(term.factors.count(name) == 2 for term in self.terms):
            return np.sqrt(np.where(solved < 0, np.nan, solved))
        return np.asarray(solved)

    def residuals(self, rows: RowValues) -> Floats:
        """How far the result is above what it should be, in multiples of the most that rounding it could explain."""
        stored = rows[self.result]
        tolerance = 0.501 * self.steps[self.result] + RELATIVE_NOISE * (np.abs(stored) + 1e-3)
        return np.asarray((stored - self.solve_unrounded(self.result, rows)) / tolerance)

    def holds(self, rows: RowValues) -> Mask:
        """False where a cell is blank."""
        return np.abs(self.residuals(rows)) <= 1

    def is_broken(self, rows: RowValues) -> Mask:
        """False where a cell is blank."""
        return np.abs(self.residuals(rows)) > 1
