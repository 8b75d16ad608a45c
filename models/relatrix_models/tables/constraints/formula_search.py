"""Finding formulas: many candidates are screened on a few rows at once, and the survivors are checked on all rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, permutations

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
from relatrix_models.tables.constraints.weighted_sums import describe_sum, fit_weighted_sum

_SCREENING_ROWS = 16
_SCREENING_SHARE = 0.6  # low enough that a true formula passes though some of those few rows have errors
_CHECKED_ROWS = 1000
# A formula's operands are sought among this many of the nearest columns, which bounds the work on a wide table.
_NEAREST_COLUMNS = {2: 24, 3: 8}
_CHECKED_FOR_A_COLUMN = 12
_LONGEST_SUM = 60
_WEIGHED_COLUMNS = 12
_COARSE_STEPS = 30
_MOST_NEAR_MISSES = 0.03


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
    _Shape("{} / {}²", lambda a, b: a / b**2, {"rbb": -1, "a": 1}),
    _Shape("{} / ({} / 100)²", lambda a, b: 10_000 * a / b**2, {"rbb": -1, "a": 10_000}),
    _Shape("{} + {} + {}", lambda a, b, c: a + b + c, {"r": -1, "a": 1, "b": 1, "c": 1}),
    _Shape("{} + {} - {}", lambda a, b, c: a + b - c, {"r": -1, "a": 1, "b": 1, "c": -1}),
    _Shape("{} × {} × {}", lambda a, b, c: a * b * c, {"r": -1, "abc": 1}),
    _Shape("{} × {} + {}", lambda a, b, c: a * b + c, {"r": -1, "ab": 1, "c": 1}),
    _Shape("{} × {} - {}", lambda a, b, c: a * b - c, {"r": -1, "ab": 1, "c": -1}),
    _Shape("({} + {}) × {}", lambda a, b, c: (a + b) * c, {"r": -1, "ac": 1, "bc": 1}),
    _Shape("({} - {}) × {}", lambda a, b, c: (a - b) * c, {"r": -1, "ac": 1, "bc": -1}),
    _Shape("{} × {} / {}", lambda a, b, c: a * b / c, {"rc": -1, "ab": 1}),
    _Shape("{} × {} × (1 + {})", lambda a, b, c: a * b * (1 + c), {"r": -1, "ab": 1, "abc": 1}),
    _Shape("{} × {} × (1 + {} / 100)", lambda a, b, c: a * b * (1 + c / 100), {"r": -1, "ab": 1, "abc": 0.01}),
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
            if _needs_every_column(formula, checked_rows) and not _is_trend(formula, checked_rows):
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

    if columns[place].kind == "number":
        numbers = [other for other in nearest.tolist() if columns[other].kind == "number"]
        yield from _propose_scaled(names, matrix, sample, place, sorted(numbers[: _NEAREST_COLUMNS[3]]), step)
        yield from _propose_weighted_sum(names, matrix, place, nearest[:_WEIGHED_COLUMNS], step)


def _propose_weighted_sum(
    names: Sequence[str], matrix: Floats, place: int, others: Ints, step: float
) -> Iterator[_Candidate]:
    fitted = fit_weighted_sum(matrix[others], matrix[place], step)
    if fitted is not None:
        weights = {
            names[other]: float(weight) for other, weight in sorted(zip(others, fitted[0], strict=True)) if weight
        }
        terms = [Term(-1, (names[place],)), *(Term(weight, (name,)) for name, weight in weights.items())]
        text = describe_sum(list(weights), list(weights.values()), fitted[1])
        yield _Candidate(tuple(weights), text, (*terms, Term(fitted[1])))


def _propose_scaled(
    names: Sequence[str], matrix: Floats, sample: Floats, place: int, others: Sequence[int], step: float
) -> Iterator[_Candidate]:
    """A line through a product or a quotient: a price with a fixed tax or fee, a margin, a rate for each thousand."""
    result = names[place]
    for sign, operate, pairs in (
        ("×", np.multiply, list(combinations(others, 2))),
        ("/", np.divide, list(permutations(others, 2))),
    ):
        operands = np.array([operate(sample[first], sample[second]) for first, second in pairs])
        for position, rough_slope in _screen_lines(operands, sample[place], step)[:2] if pairs else ():
            first, second = pairs[position]
            line = _fit_line(operate(matrix[first], matrix[second]), matrix[place], rough_slope, step)
            # With both a slope and a constant of its own choice, a line comes close to many a curve.
            if line is None or (line[1] != 0 and abs(line[0]) not in (1, 100)):
                continue
            a, b = names[first], names[second]
            if sign == "×":
                terms = (Term(-1, (result,)), Term(line[0], (a, b)), Term(line[1]))
            else:
                terms = (Term(-1, (result, b)), Term(line[0], (a,)), Term(line[1], (b,)))
            yield _Candidate((a, b), _describe_line(f"{a} {sign} {b}", *line), terms)


def _choose_screening_rows(result: Floats, operands: Floats) -> Ints:
    """Random rows, those first that have a result other than zero, and then those with the fewest blanks."""
    shuffled = np.random.default_rng(0).permutation(len(result))
    is_useless = np.isnan(result) | (result == 0)
    order = np.lexsort((shuffled, np.isnan(operands).sum(axis=0), is_useless))
    return order[:_SCREENING_ROWS]


def _propose_lines(
    columns: Sequence[Column], matrix: Floats, sample: Floats, place: int, step: float
) -> Iterator[_Candidate]:
    """Formulas of the form slope × operand + intercept."""
    result = columns[place]
    rough_slopes = {other: slope for other, slope in _screen_lines(sample, sample[place], step) if other != place}
    for other in sorted(rough_slopes, key=lambda other: abs(other - place))[:2]:
        line = _fit_line(matrix[other], matrix[place], rough_slopes[other], step)
        if line is None:
            continue
        operand = columns[other]
        terms = (Term(-1, (result.name,)), Term(line[0], (operand.name,)), Term(line[1]))
        text = _describe_date_line(operand, *line) if result.kind == "date" else _describe_line(operand.name, *line)
        yield _Candidate((operand.name,), text, terms)


def _screen_lines(operands: Floats, result: Floats, step: float) -> list[tuple[int, float]]:
    """The operands through which a line fits most screening rows, by position, each with the median slope."""
    order = np.argsort(result)
    operands, result = operands[:, order], result[order]
    half = len(result) // 2
    rises = result[half : 2 * half] - result[:half]
    slopes = np.sort(rises / (operands[:, half : 2 * half] - operands[:, :half]), axis=1)[:, half // 2]
    offsets = result - slopes[:, None] * operands
    misses = np.abs(offsets - np.sort(offsets, axis=1)[:, [half]])
    fits = np.mean(misses <= 2 * step + 1e-9 * np.abs(result), axis=1) >= _SCREENING_SHARE
    found = np.flatnonzero(fits & np.isfinite(slopes) & (slopes != 0))
    return list(zip(found.tolist(), slopes[found].tolist(), strict=True))


def _fit_line(operand: Floats, result: Floats, rough_slope: float, step: float) -> tuple[float, float] | None:
    """The slope and intercept with the fewest digits that give most results, or None."""
    known = np.isfinite(operand) & ~np.isnan(result)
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
        offset = np.median(result - slope * operand, keepdims=True)
        lines += [(slope, 0.0), (slope, float(round_to(offset, step)[0]))]
    tolerance = 0.501 * step + RELATIVE_NOISE * np.abs(result)
    shares = [np.mean(np.abs(slope * operand + intercept - result) <= tolerance) for slope, intercept in lines]
    slope, intercept = lines[int(np.argmax(shares))]
    # A line that only just fits a coarse result, such as an age group by age, is a trend and no formula.
    is_coarse = abs(slope) != 1 and np.ptp(result[inliers]) < _COARSE_STEPS * step and slope != round(slope)
    return None if max(shares) < MIN_CONFIDENCE or is_coarse else (slope, intercept)


def _describe_line(operand: str, slope: float, intercept: float, show: Callable[[float], str] = show_number) -> str:
    text = operand if slope == 1 else f"{show_number(slope)} × {operand}"
    if intercept == 0:
        return text
    if slope < 0 < intercept:
        return f"{show(intercept)} - {_describe_line(operand, -slope, 0)}"
    return f"{text} {'+' if intercept > 0 else '-'} {show(abs(intercept))}"


def _describe_date_line(operand: Column, slope: float, intercept: float) -> str:
    if operand.kind == "date":
        return _describe_line(operand.name, slope, intercept, show_duration)
    start = str(np.datetime64(round(intercept / SECOND), "s")).removesuffix("T00:00:00")
    return f"{start} + {operand.name} × {show_duration(slope)}"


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


def _is_trend(formula: Formula, rows: RowValues) -> bool:
    """Rounding makes many a trend fit a coarse result, such as a grade from 1 to 5. It shows by its near misses."""
    misses = np.abs(formula.residuals(rows))
    misses = misses[~np.isnan(misses)]
    is_coarse = np.nanstd(rows[formula.result]) < _COARSE_STEPS * formula.steps[formula.result]
    needs_rounding = np.mean(misses[misses <= 1] > 0.01) > 0.25
    return bool(is_coarse and needs_rounding and np.mean((misses > 1) & (misses <= 3)) > _MOST_NEAR_MISSES)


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
