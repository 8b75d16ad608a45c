"""What a table's constraints say about a blank: that it is rightly blank, what it must be, or what it cannot be."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, compress
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from relatrix_models.tables.constraints import Constraint, Constraints
from relatrix_models.tables.constraints.applicability import AppliesIf
from relatrix_models.tables.constraints.constraint import Floats, Ints, Mask, RowValues, show_value
from relatrix_models.tables.constraints.dependencies import Dependency
from relatrix_models.tables.constraints.formulas import Formula
from relatrix_models.tables.constraints.zeros import BlankAsZero, with_zeros

if TYPE_CHECKING:
    from relatrix_models.tables.prediction import CategoryPrediction, NumberPrediction

# A looser dependency is left to the predictor, which also reads the rest of the row, unless the group itself is large.
_EXACT_CONFIDENCE = 0.98
_LARGE_GROUP = 20
_GROUP_AGREEMENT = 0.9
_MANY_BLANKS = 0.2  # a condition that explains fewer is unlikely to explain a blank of which it knows nothing
_CLASSES_TRIED = 20  # the likeliest ones; a class further down is too unlikely to be of use
_RECOVERED_ROWS = 1000
_NEIGHBOURS_TRIED = 24  # stored values around a predicted number that breaks a constraint

_Kind = TypeVar("_Kind", Formula, Dependency)


@dataclass(frozen=True, eq=False)
class Derivation:
    """The values that one constraint gives for some rows, from the columns named in ``inputs``."""

    rows: Ints
    values: Floats
    probability: float
    reasons: list[str]
    inputs: tuple[str, ...]
    formula: Formula | None = None

    def take(self, kept: Mask) -> "Derivation":
        return replace(self, rows=self.rows[kept], values=self.values[kept], reasons=list(compress(self.reasons, kept)))


@dataclass(frozen=True, eq=False)
class Estimates:
    """A value for each of some rows, as in ``Column.values``. Each has a probability, or else NaN and an interval."""

    values: Floats
    low: Floats
    high: Floats
    probabilities: Floats

    def take(self, rows: Mask) -> "Estimates":
        return Estimates(self.values[rows], self.low[rows], self.high[rows], self.probabilities[rows])


@dataclass(frozen=True, eq=False)
class Solver:
    """Applies a table's constraints to any rows, given as each column's values, also rows that are not in the table."""

    constraints: Constraints
    computed: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # as in ``FillOptions``

    def explain_blanks(self, name: str, rows: RowValues) -> Iterator[tuple[str, Mask]]:
        """Each reason why a column is rightly blank in some rows, with those rows."""
        for condition in self.conditions(name):
            yield condition.text, condition.excludes(rows)
        for zero in self._zeros:
            if zero.operand == name:
                yield zero.text, zero.formula.holds(self._with_zeros(zero.formula, rows))

    def doubt_blanks(self, name: str, rows: RowValues) -> Iterator[tuple[str, Mask]]:
        """As ``explain_blanks``, and also the rows in which nothing tells whether the column applies."""
        yield from self.explain_blanks(name, rows)
        for condition in self.conditions(name):
            if condition.support >= _MANY_BLANKS * self.constraints.gaps[name].sum():
                others = " or ".join(condition.conditions)
                yield f"{condition.text}, and {others} is not known", condition.is_undecided(rows)
        for zero in self._zeros:
            if zero.operand == name:
                solved = zero.formula.solve(name, self._with_zeros(zero.formula, rows))
                yield f"{zero.text}, and the row does not show another value", np.isnan(solved)

    def conditions(self, name: str) -> list[AppliesIf]:
        """Those under which a column applies."""
        return [
            condition
            for condition in self.constraints.applicability
            if condition.dependent == name and self.echoes(name).isdisjoint(condition.conditions)
        ]

    def echoes(self, name: str) -> set[str]:
        """The columns that were computed from this one even where it is blank. They are no evidence for it."""
        readers = dict(self.computed)
        zeros = [zero for zero in self.constraints.blanks_as_zeros if zero.operand == name]
        found = {zero.formula.result for zero in zeros if not zero.formula.adds(name)}
        found |= {result for result, inputs in readers.items() if name in inputs}
        if found:
            readers |= {formula.result: formula.attributes[1:] for formula in self.constraints.formulas}
        while more := {result for result, inputs in readers.items() if found & set(inputs)} - found:
            found |= more
        return found - {name}

    def derive(self, name: str, rows: RowValues, wanted: Mask, positions: Ints | None = None) -> Iterator[Derivation]:
        """The values that constraints give for a column in the wanted rows, each row at most once.

        A sequence gives values only for rows of the table, whose ``positions`` there are given.
        """
        wanted = wanted.copy()  # each source reads it as the earlier derivations have left it
        for derivation in chain(
            self._derive_by_formulas(name, rows, wanted),
            self._derive_by_dependencies(name, rows, wanted),
            self._derive_by_position(name, rows, wanted, positions),
        ):
            wanted[derivation.rows] = False
            yield derivation

    def _derive_by_formulas(self, name: str, rows: RowValues, wanted: Mask) -> Iterator[Derivation]:
        for formula in sorted(self._formulas_with(name), key=lambda formula: -self._measure_recovery(formula, name)):
            inputs = tuple(other for other in formula.attributes if other != name)
            reason = f"{formula.text} in {round(formula.confidence * formula.support)} of {formula.support} full rows"
            probability = estimate_reliability(formula.confidence, formula.support)
            values = formula.solve(name, rows)
            found = np.flatnonzero(wanted & ~np.isnan(values))
            yield Derivation(found, values[found], probability, [reason] * len(found), inputs, formula)

            if zeros := [zero for zero in self._zeros if zero.formula is formula and zero.operand != name]:
                values = formula.solve(name, self._with_zeros(formula, rows))
                found = np.flatnonzero(wanted & ~np.isnan(values))
                probability *= min(estimate_reliability(zero.confidence, zero.support) for zero in zeros)
                reasons = [f"{formula.text}, where a blank counts as 0"] * len(found)
                yield Derivation(found, values[found], probability, reasons, inputs, formula)

    def _derive_by_dependencies(self, name: str, rows: RowValues, wanted: Mask) -> Iterator[Derivation]:
        for dependency in self._dependencies_with(name):
            if dependency.dependent.name != name:
                continue
            values, agreeing, sizes = dependency.solve(rows)
            found = np.flatnonzero(wanted & _is_settled(dependency, agreeing, sizes))
            reasons = [
                describe_majority(
                    agreeing[row],
                    sizes[row],
                    dependency.describe_group(rows, row),
                    show_value(dependency.dependent, values[row]),
                )
                for row in found.tolist()
            ]
            probability = estimate_reliability(dependency.confidence, dependency.support)
            yield Derivation(found, values[found], probability, reasons, dependency.attributes[:-1])

    def _derive_by_position(
        self, name: str, rows: RowValues, wanted: Mask, positions: Ints | None
    ) -> Iterator[Derivation]:
        if positions is None or not wanted.any():
            return
        for constraint, implied in self._imply_by_position(name):
            values = implied[positions]
            found = np.flatnonzero(wanted & ~np.isnan(values) & ~self.find_broken(name, rows, values))
            probability = estimate_reliability(constraint.confidence, constraint.support)
            yield Derivation(found, values[found], probability, [constraint.text] * len(found), ())

    def _imply_by_position(self, name: str) -> Iterator[tuple[Constraint, Floats]]:
        """Each constraint on the order of the rows, with what it gives for the whole column."""
        table = self.constraints.table
        if sequence := self.constraints.sequences.get(name):
            yield sequence, sequence.solve(table[name].values)
        if grouping := self.constraints.groupings.get(name):
            yield grouping, grouping.solve(table[name].values)
        for total in self.constraints.running_totals if table[name].kind == "number" else ():
            if name in total.attributes and self.echoes(name).isdisjoint(total.attributes):
                yield total, total.solve(name, table)

    def derive_operands(self, name: str, rows: dict[str, Floats]) -> dict[str, Floats]:
        """The rows, with what other formulas give for the blank columns of the formulas about this one."""
        operands = {other for formula in self._formulas_with(name) for other in formula.attributes} - {name}
        rows = dict(rows)
        for operand in sorted(operands):
            for formula in self._formulas_with(operand):
                rows[operand] = np.where(np.isnan(rows[operand]), formula.solve(operand, rows), rows[operand])
        return rows

    def constrain(
        self, name: str, rows: RowValues, prediction: "CategoryPrediction | NumberPrediction", is_forecast: bool
    ) -> Estimates:
        """The best predicted value for each row that breaks no constraint. It is NaN where there is none.

        Only a forecast may leave the range of the stored values.
        """
        from relatrix_models.tables.prediction import CategoryPrediction

        if isinstance(prediction, CategoryPrediction):
            allowed = self.rule_out(name, rows, prediction, 1)
            values = np.where(allowed.confidence > 0, self._encode(name, allowed.classes)[allowed.best], np.nan)
            return Estimates(values, values, values, allowed.confidence)
        numbers = np.array([prediction.values, prediction.low, prediction.high])
        if name in self.constraints.ranges and not is_forecast:
            numbers = numbers.clip(self.constraints.ranges[name].low, self.constraints.ranges[name].high)
        predicted, low, high = numbers
        values = self._choose_number(name, rows, predicted)
        low = np.fmin(self._clip(name, rows, low), values)
        high = np.fmax(self._clip(name, rows, high), values)
        return Estimates(values, low, high, np.full(len(values), np.nan))

    def rule_out(
        self, name: str, rows: RowValues, prediction: "CategoryPrediction", count: int
    ) -> "CategoryPrediction":
        """With no chance left for the classes that break a constraint, down to each row's ``count`` best others."""
        codes = self._encode(name, prediction.classes)
        allowed = prediction.probabilities.copy()
        ranked = np.argsort(-allowed, axis=1, kind="stable")[:, :_CLASSES_TRIED]
        found = np.zeros(len(allowed), dtype=np.int64)
        for candidates in ranked.T:
            short = np.flatnonzero(found < count)
            if not len(short):
                break
            values = codes[candidates[short]]
            own_rows = {other: cells[short] for other, cells in rows.items()}
            is_broken = np.isnan(values) | self.find_broken(name, own_rows, values)
            allowed[short[is_broken], candidates[short[is_broken]]] = 0
            found[short[~is_broken]] += 1
        allowed[found == 0] = 0
        ruled_out = (prediction.probabilities - allowed).sum(axis=1, keepdims=True)
        return replace(prediction, probabilities=np.minimum(allowed / np.maximum(1 - ruled_out, 1e-9), 1.0))

    def _encode(self, name: str, classes: Sequence[str]) -> Floats:
        """As in ``Column.values``, with NaN for a class that the table does not have."""
        positions = {level: float(position) for position, level in enumerate(self.constraints.table[name].levels)}
        return np.array([positions.get(one, np.nan) for one in classes])

    def _choose_number(self, name: str, rows: RowValues, predicted: Floats) -> Floats:
        """The predicted numbers, or the nearest that break no constraint. NaN where none is near."""
        chosen = self._clip(name, rows, predicted)
        broken = np.flatnonzero(self.find_broken(name, rows, chosen))
        if not len(broken):
            return chosen
        column = self.constraints.table[name]
        stored = np.unique(column.values[~column.is_blank])
        shifts = np.arange(-_NEIGHBOURS_TRIED, _NEIGHBOURS_TRIED)
        neighbours = stored[(np.searchsorted(stored, chosen[broken])[:, None] + shifts).clip(0, len(stored) - 1)]
        repeated = {other: np.repeat(values[broken], len(shifts)) for other, values in rows.items()}
        is_allowed = ~self.find_broken(name, repeated, neighbours.ravel()).reshape(neighbours.shape)
        distances = np.where(is_allowed, np.abs(neighbours - chosen[broken, None]), np.inf)
        nearest = neighbours[np.arange(len(broken)), distances.argmin(axis=1)]
        chosen[broken] = np.where(is_allowed.any(axis=1), nearest, np.nan)
        return chosen

    def _clip(self, name: str, rows: RowValues, values: Floats) -> Floats:
        """Between the row's cells that are never above it and never below it."""
        for order in self.constraints.orders:
            if order.upper == name and order.lower not in self.echoes(name):
                values = np.where(values < rows[order.lower], rows[order.lower], values)
            if order.lower == name and order.upper not in self.echoes(name):
                values = np.where(values > rows[order.upper], rows[order.upper], values)
        return values.copy()

    def find_broken(self, name: str, rows: RowValues, values: Floats) -> Mask:
        """The rows in which these values of a column would break a constraint."""
        rows = {**rows, name: values}
        broken = np.zeros(len(values), dtype=bool)
        for formula in self._formulas_with(name):
            broken |= formula.is_broken(rows)
        for dependency in self._dependencies_with(name):
            expected, agreeing, sizes = dependency.solve(rows)
            stored = rows[dependency.dependent.name]
            broken |= _is_settled(dependency, agreeing, sizes) & ~np.isnan(stored) & (stored != expected)
        for condition in self.constraints.applicability:
            if name in condition.conditions:
                broken |= condition.excludes(rows) & ~np.isnan(rows[condition.dependent])
        if self.constraints.table[name].kind in ("number", "date"):
            for order in self.constraints.orders:
                if name in order.attributes and not self.echoes(name) & set(order.attributes):
                    broken |= rows[order.lower] > rows[order.upper]
        return broken

    def _formulas_with(self, name: str) -> list[Formula]:
        if self.constraints.table[name].kind not in ("number", "date"):
            return []
        formulas = dict.fromkeys([*self.constraints.formulas, *(zero.formula for zero in self._zeros)])
        return _about(name, list(formulas), self.echoes(name))

    def _measure_recovery(self, formula: Formula, name: str) -> float:
        """The share of a column's stored values that a formula gives back. A rounded tax gives no exact amount."""
        table = self.constraints.table
        rows = {other: table[other].values[:_RECOVERED_ROWS] for other in formula.attributes}
        holds = formula.holds(rows)
        is_same = np.isclose(formula.solve(name, rows), rows[name], rtol=1e-12, atol=1e-9)
        return float(np.sum(is_same & holds) / max(holds.sum(), 1))

    def _dependencies_with(self, name: str) -> list[Dependency]:
        dependencies = _about(name, self.constraints.dependencies, self.echoes(name))
        return sorted(dependencies, key=lambda one: -estimate_reliability(one.confidence, one.support))

    @cached_property
    def _zeros(self) -> list[BlankAsZero]:
        """The blanks that a person left for none. A product of 0, or a sheet's own formula, shows no such intent."""
        return [
            zero
            for zero in self.constraints.blanks_as_zeros
            if zero.formula.adds(zero.operand) and zero.formula.result not in self.computed
        ]

    def _with_zeros(self, formula: Formula, rows: RowValues) -> RowValues:
        return with_zeros(rows, [zero.operand for zero in self._zeros if zero.formula is formula])


def estimate_reliability(confidence: float, support: int) -> float:
    """The chance that a constraint holds in one more row, by the rule of succession."""
    return (confidence * support + 1) / (support + 2)


def describe_majority(agreeing: int, size: int, group: str, value: str) -> str:
    """Such as "41 of the 42 rows with zip 35233 have birmingham"."""
    if size == 1:
        return f"The other row with {group} has {value}"
    return f"{agreeing} of the {size} rows with {group} have {value}"


def _about(name: str, constraints: Sequence[_Kind], unwanted: set[str]) -> list[_Kind]:
    return [one for one in constraints if name in one.attributes and not unwanted & set(one.attributes)]


def _is_settled(dependency: Dependency, agreeing: Ints, sizes: Ints) -> Mask:
    """Whether each row's group leaves no doubt about the dependent."""
    if dependency.confidence >= _EXACT_CONFIDENCE:
        return (sizes > 0) & (agreeing >= _GROUP_AGREEMENT * sizes)
    return np.asarray((sizes >= _LARGE_GROUP) & (agreeing == sizes))
