"""Finding formulas: many candidates are screened on a few rows at once, and the survivors are checked on all rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.constraints.constraint import (
    MIN_CONFIDENCE,
    MIN_SUPPORT,
    Floats,
    Ints,
    RowValues,
    show_duration,
    show_number,
)
from relatrix_models.tables.constraints.domains import SECOND, find_step, round_to
from relatrix_models.tables.constraints.formulas import RELATIVE_NOISE, Formula, Term
from relatrix_models.tables.constraints.grouping import sample_rows

_SCREENING_ROWS = 16
_SCREENING_SHARE = 0.6  # low enough that a true formula passes though some of those few rows have errors
_CHECKED_ROWS = 1000
# A formula's operands are sought among this many of the nearest columns, which bounds the work on a wide table.
_NEAREST_COLUMNS = {2: 24, 3: 8}
_CHECKED_FOR_A_COLUMN = 12
_LONGEST_SUM = 60


@dataclass(frozen=True)
class _Shape:
    """A kind of formula for the result r, from the operands a, b and c."""

    text: str
    compute: Callable[..., Floats]
    terms: Mapping[str, float]  # each product of letters with its coefficient; they add up to zero

    @property
    def operand_count(self) -> int:
        return self.text.count("{")


# The simplest first, since only one formula is kept for a set of columns.
_SHAPES = (
    _Shape("{} + {}", lambda a, b: a + b, {"r": -1, "a": 1, "b": 1}),
    _Shape("{} × {}", lambda a, b: a * b, {"r": -1, "ab": 1}),
    _Shape("{} / {}", lambda a, b: a / b, {"rb": -1, "a": 1}),
    _Shape("{} × {} / 100", lambda a, b: a * b / 100, {"r": -1, "ab": 0.01}),
    _Shape("100 × {} / {}", lambda a, b: 100 * a / b, {"rb": -1, "a": 100}),
    _Shape("{} × (1 - {})", lambda a, b: a * (1 - b), {"r": -1, "a": 1, "ab": -1}),
    _Shape("{} × (1 + {})", lambda a, b: a * (1 + b), {"r": -1, "a": 1, "ab": 1}),
    _Shape("{} × (1 - {} / 100)", lambda a, b: a * (1 - b / 100), {"r": -1, "a": 1, "ab": -0.01}),
    _Shape("{} × (1 + {} / 100)", lambda a, b: a * (1 + b / 100), {"r": -1, "a": 1, "ab": 0.01}),
    _Shape("{} + {} + {}", lambda a, b, c: a + b + c, {"r": -1, "a": 1, "b": 1, "c": 1}),
    _Shape("{} + {} - {}", lambda a, b, c: a + b - c, {"r": -1, "a": 1, "b": 1, "c": -1}),
    _Shape("{} × {} × {}", lambda a, b, c: a * b * c, {"r": -1, "abc": 1}),
    _Shape("{} × {} + {}", lambda a, b, c: a * b + c, {"r": -1, "ab": 1, "c": 1}),
    _Shape("{} × {} - {}", lambda a, b, c: a * b - c, {"r": -1, "ab": 1, "c": -1}),
    _Shape("{} × {} × (1 - {})", lambda a, b, c: a * b * (1 - c), {"r": -1, "ab": 1, "abc": -1}),
    _Shape("{} × {} × (1 - {} / 100)", lambda a, b, c: a * b * (1 - c / 100), {"r": -1, "ab": 1, "abc": -0.01}),
)


@dataclass(frozen=True)
class _Candidate:
    operands: tuple[str, ...]
    text: str  # the right-hand side
    terms: tuple[Term, ...]


def mine_formulas(columns: Sequence[Column]) -> list[Formula]:
    """The formulas among columns of numbers and dates, at most one for a set of columns."""
    columns = [column for column in columns if _varies(column)]
    if len(columns) < 2:
        return []
    steps = {column.name: find_step(column) for column in columns}
    all_rows = {column.name: column.values for column in columns}
    sampled = sample_rows(len(columns[0].values), _CHECKED_ROWS)
    checked_rows = {name: values[sampled] for name, values in all_rows.items()}
    matrix = np.array(list(checked_rows.values()))

    best: dict[frozenset[str], Formula] = {}
    # From the right, because a result usually stands after its operands, and the first of equals is kept.
    for place in reversed(range(len(columns))):
        result = columns[place].name
        with np.errstate(all="ignore"):
            candidates = list(_propose(columns, matrix, place, steps[result]))
        for candidate in candidates:
            names = (result, *candidate.operands)
            own_steps = {name: steps[name] for name in names}
            formula = Formula(names, f"{result} = {candidate.text}", 0, 0.0, candidate.terms, own_steps)
            if _needs_every_column(formula, checked_rows):
                formula = _measure(formula, all_rows)
                rival = best.get(frozenset(names))
                if rival is None or _rank(formula, checked_rows) > _rank(rival, checked_rows):
                    best[frozenset(names)] = formula
    return _drop_redundant(list(best.values()))


def _rank(formula: Formula, rows: RowValues) -> tuple[int, float]:
    """First by how many columns it fixes exactly: quantity = total / price would hide a wrong total by rounding."""
    holding = formula.holds(rows).sum()
    exact_count = 0
    for name, step in formula.steps.items():
        still_holding = formula.holds({**rows, name: rows[name] + step}).sum()
        exact_count += bool(still_holding < holding / 2)
    return exact_count, formula.confidence


def _varies(column: Column) -> bool:
    values = column.values[~column.is_blank]
    return len(values) >= MIN_SUPPORT and bool(values.min() < values.max())


def _propose(columns: Sequence[Column], matrix: Floats, place: int, step: float) -> Iterator[_Candidate]:
    """Formulas for the column at ``place`` that hold on most of a few rows. The matrix has a row for each column."""
    names = [column.name for column in columns]
    nearest = np.argsort(np.abs(np.arange(len(columns)) - place), kind="stable")[1:]
    rows = _choose_screening_rows(matrix[place], matrix[nearest[: _NEAREST_COLUMNS[2]]])
    sample = matrix[:, rows]
    tolerance = 0.501 * step + RELATIVE_NOISE * np.abs(sample[place])

    def screen(computed: Floats) -> Ints:
        """The positions, in all but the last axis, of the candidates that fit best."""
        fitting = (np.abs(computed - sample[place]) <= tolerance).sum(axis=-1)
        if fitting.max(initial=0) < MIN_SUPPORT / 2:
            return np.empty((0, fitting.ndim), dtype=np.int64)
        needed = np.maximum(_SCREENING_SHARE * (~np.isnan(computed)).sum(axis=-1), MIN_SUPPORT / 2)
        found = np.argwhere(fitting >= needed)
        return found[np.argsort(-fitting[tuple(found.T)], kind="stable")]

    yield from _propose_lines(columns, matrix, sample, place, step)

    for shape in _SHAPES:
        others = np.sort(nearest[: _NEAREST_COLUMNS[shape.operand_count]])
        operand_grids = np.ix_(*[others] * shape.operand_count)
        fitting = others[screen(shape.compute(*(sample[grid] for grid in operand_grids)))].tolist()
        distinct = [places for places in fitting if len(set(places)) == len(places)]
        for places in distinct[:_CHECKED_FOR_A_COLUMN]:
            operands = tuple(names[other] for other in places)
            by_letter = dict(zip("rabc", (names[place], *operands), strict=False))
            terms = [
                Term(factor, tuple(map(by_letter.__getitem__, letters))) for letters, factor in shape.terms.items()
            ]
            yield _Candidate(operands, shape.text.format(*operands), tuple(terms))

    # A total of many columns stands at one end of them.
    for run in (np.arange(place - 1, -1, -1)[:_LONGEST_SUM], np.arange(place + 1, len(columns))[:_LONGEST_SUM]):
        for last in screen(np.cumsum(sample[run], axis=0))[:, 0].tolist():
            if last >= 3:
                operands = tuple(names[other] for other in np.sort(run[: last + 1]))
                terms = [Term(-1, (names[place],)), *(Term(1, (name,)) for name in operands)]
                yield _Candidate(operands, " + ".join(operands), tuple(terms))


def _choose_screening_rows(result: Floats, operands: Floats) -> Ints:
    """Random rows, those first that have a result other than zero, and then those with the fewest blanks."""
    shuffled = np.random.default_rng(0).permutation(len(result))
    is_useless = np.isnan(result) | (result == 0)
    order = np.lexsort((shuffled, np.isnan(operands).sum(axis=0), is_useless))
    return order[:_SCREENING_ROWS]


def _propose_lines(
    columns: Sequence[Column], matrix: Floats, sample: Floats, place: int, step: float
) -> Iterator[_Candidate]:
    """Formulas of the form slope × operand + intercept, through the median slope between the screening rows."""
    sample = sample[:, np.argsort(sample[place])]
    half = sample.shape[1] // 2
    rises = sample[:, half : 2 * half] - sample[:, :half]
    slopes = np.sort(rises[place] / rises, axis=1)[:, half // 2]
    offsets = sample[place] - slopes[:, None] * sample
    misses = np.abs(offsets - np.sort(offsets, axis=1)[:, [half]])
    fits = np.mean(misses <= 2 * step + 1e-9 * np.abs(sample[place]), axis=1) >= _SCREENING_SHARE
    others = [other for other in np.flatnonzero(fits & np.isfinite(slopes) & (slopes != 0)) if other != place]

    result = columns[place]
    for other in sorted(others, key=lambda other: abs(other - place))[:2]:
        line = _fit_line(matrix[other], matrix[place], slopes[other], step)
        if line is not None:
            operand = columns[other].name
            terms = (Term(-1, (result.name,)), Term(line[0], (operand,)), Term(line[1]))
            yield _Candidate((operand,), _describe_line(result, columns[other], *line), terms)


def _fit_line(operand: Floats, result: Floats, rough_slope: float, step: float) -> tuple[float, float] | None:
    """The slope and intercept with the fewest digits that give most results, or None."""
    known = ~np.isnan(operand) & ~np.isnan(result)
    operand, result = operand[known], result[known]
    offsets = result - rough_slope * operand
    misses = np.abs(offsets - np.median(offsets))
    inliers = misses <= max(3 * np.median(misses), 2 * step)
    if len(np.unique(result[inliers])) < MIN_SUPPORT / 2:
        return None  # any two or three points lie near some line
    centred = operand[inliers] - operand[inliers].mean()
    fitted_slope = float(centred @ result[inliers] / (centred @ centred))

    slopes = [float(f"{fitted_slope:.{digits}g}") for digits in (1, 2, 3, 4, 5, 6, 15)]
    if step == SECOND:
        slopes.insert(0, round(fitted_slope / SECOND) * SECOND)
    lines = []
    for slope in slopes:
        intercept = np.median(result - slope * operand, keepdims=True)
        lines += [(slope, 0.0), (slope, float(round_to(intercept, step)[0]))]
    tolerance = 0.501 * step + RELATIVE_NOISE * np.abs(result)
    shares = [np.mean(np.abs(slope * operand + intercept - result) <= tolerance) for slope, intercept in lines]
    slope, intercept = lines[int(np.argmax(shares))]
    # A line that only just fits a coarse result, such as an age group by age, is a trend and no formula.
    is_coarse = abs(slope) != 1 and np.ptp(result[inliers]) < 30 * step and slope != round(slope)
    return None if max(shares) < MIN_CONFIDENCE or is_coarse else (slope, intercept)


def _describe_line(result: Column, operand: Column, slope: float, intercept: float) -> str:
    if result.kind == "date" and operand.kind == "number":
        start = str(np.datetime64(round(intercept / SECOND), "s")).removesuffix("T00:00:00")
        return f"{start} + {operand.name} × {show_duration(slope)}"
    text = operand.name if slope == 1 else f"{show_number(slope)} × {operand.name}"
    if intercept == 0:
        return text
    amount = show_duration(abs(intercept)) if result.kind == "date" else show_number(abs(intercept))
    return f"{text} {'+' if intercept > 0 else '-'} {amount}"


def _needs_every_column(formula: Formula, rows: RowValues) -> bool:
    """Whether the formula also holds where each column is off its commonest value. Zeros satisfy many formulas."""
    holds = formula.holds(rows)
    checked = holds | formula.is_broken(rows)
    if holds.sum() < max(MIN_SUPPORT, MIN_CONFIDENCE * checked.sum()):
        return False
    for name in formula.attributes:
        values, counts = np.unique(rows[name][checked], return_counts=True)
        commonest = np.full(len(holds), values[counts.argmax()])
        matters = checked & ~formula.holds({**rows, name: commonest})
        is_unusual = checked & (rows[name] != commonest)
        if (holds & matters).sum() < 3 or holds[is_unusual].mean() < MIN_CONFIDENCE - 0.1:
            return False
    return True


def _measure(formula: Formula, rows: RowValues) -> Formula:
    holding = int(formula.holds(rows).sum())
    support = holding + int(formula.is_broken(rows).sum())
    return replace(formula, support=support, confidence=holding / support)


def _drop_redundant(formulas: list[Formula]) -> list[Formula]:
    """Without those that follow from simpler ones, or that lack a term which a better one has."""
    kept: list[Formula] = []
    for formula in sorted(formulas, key=lambda formula: len(formula.attributes)):
        names = set(formula.attributes)
        if any(names < set(other.attributes) and other.confidence > formula.confidence for other in formulas):
            continue
        if not all(name in _derive(names - {name}, kept) for name in names):
            kept.append(formula)
    return kept


def _derive(known: set[str], formulas: Sequence[Formula]) -> set[str]:
    """The columns that follow from the known ones, by solving one formula after another."""
    while True:
        unknowns = [set(formula.attributes) - known for formula in formulas]
        solvable = [names for names in unknowns if len(names) == 1]
        if not solvable:
            return known
        known = known.union(*solvable)
