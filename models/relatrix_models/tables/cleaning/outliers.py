"""What is odd after all the other steps: stray texts, numbers far from the rest, and dates in the wrong order."""

from collections.abc import Iterator

import numpy as np

from relatrix_models.data.table import Column
from relatrix_models.tables.cleaning.cells import Cells
from relatrix_models.tables.cleaning.density import Density
from relatrix_models.tables.cleaning.draft import Draft
from relatrix_models.tables.cleaning.findings import Finding, Repair, quote
from relatrix_models.tables.constraints.constraint import Floats, Mask, show_number, show_value

_MIN_VALUES = 20
_STRAY = 0.7  # that a text among numbers is an error, and not a remark
_FAR_OUT = 0.5
_OUT_OF_ORDER = 0.4  # for each of the two cells
_MOST_STRAYS = 0.2  # of a column; with more, they are part of how it is kept
# A slipped decimal mark or a slipped unit, and a stray minus.
_FACTORS = np.array([0.001, 0.01, 0.1, 10, 100, 1000, -1])
_UNRELATED = 1 / np.log(10**4)  # the density, on a log scale, of an outlier that no factor explains


def find_odd_values(draft: Draft) -> Iterator[Finding]:
    constraints = draft.constraints
    for cells in draft.columns:
        if cells.is_measure and cells.name != draft.key:
            yield from _find_strays(cells)
            yield from _find_outliers(constraints.table[cells.name], draft)
    for order in constraints.orders:
        lower, upper = constraints.table[order.lower], constraints.table[order.upper]
        reason = f"{order.text} in {round(order.confidence * order.support):,} of {order.support:,} rows"
        for row in np.flatnonzero(lower.values > upper.values).tolist() if lower.kind == "date" else ():
            for name in order.attributes:
                yield Finding(row, name, order.text, _OUT_OF_ORDER, reason)


def _find_strays(cells: Cells) -> Iterator[Finding]:
    if cells.counts[cells.is_stray].sum() > _MOST_STRAYS * cells.counts.sum():
        return
    for code in np.flatnonzero(cells.is_stray).tolist():
        reason = f"{quote(cells.texts[code])} is no {cells.column.kind}, as the rest of {cells.name} is"
        suspicion = _STRAY if cells.counts[code] < 5 else _STRAY / 2
        for row in cells.rows_with(code):
            yield Finding(row, cells.name, "stray", suspicion, reason)


def _find_outliers(column: Column, draft: Draft) -> Iterator[Finding]:
    known = np.flatnonzero(~column.is_blank)
    if len(known) < _MIN_VALUES:
        return
    values = column.values[known]
    is_far = _lie_apart(values, is_ratio_scale=column.kind == "number")
    if not is_far.any():
        return
    rest = values[~is_far]
    span = f"the rest of {column.name} is from {show_value(column, rest.min())} to {show_value(column, rest.max())}"
    rows = known[is_far]
    is_confirmed = np.zeros(len(rows), dtype=bool)
    for formula in draft.constraints.formulas:
        if column.name in formula.attributes:
            is_confirmed |= formula.holds(
                {name: draft.constraints.table[name].values[rows] for name in formula.attributes}
            )
    rows = rows[~is_confirmed]
    factors, chances = _explain_by_factor(column.values[rows], rest)
    for row, factor, chance in zip(rows.tolist(), factors.tolist(), chances.tolist(), strict=True):
        if column.kind == "date" or chance < _FAR_OUT:
            yield Finding(row, column.name, "outlier", _FAR_OUT, f"It lies far out: {span}")
            continue
        value = float(f"{column.values[row] * factor:.12g}")
        slip = "Its sign is off" if factor < 0 else f"It is off by a factor of {show_number(max(factor, 1 / factor))}"
        repair = Repair(show_number(value), chance, value)
        yield Finding(row, column.name, f"times {factor}", chance, f"{slip}: {span}", repair)


def _lie_apart(values: Floats, *, is_ratio_scale: bool) -> Mask:
    """The values beyond a gap that is wider than the middle 80% of the values. Positive ones are compared by ratio."""
    is_negative = np.zeros(len(values), dtype=bool)
    scaled = values
    if is_ratio_scale and np.mean(values > 0) > 0.9:
        is_negative = values < 0
        scaled = np.log(np.where(values > 0, values, np.median(values)))
    elif is_ratio_scale and np.mean(values == 0) > 0.05:
        return is_negative  # mostly zeros and a long tail, of which the middle says nothing
    ordered = np.sort(scaled)
    low, high = np.quantile(ordered, [0.1, 0.9])
    if low == high:
        return is_negative
    gaps = np.flatnonzero(np.diff(ordered) > max(0.7 * (high - low), 0 if scaled is values else np.log(2)))
    lowest = max(ordered[gaps + 1][ordered[gaps + 1] <= low], default=-np.inf)
    highest = min(ordered[gaps][ordered[gaps] >= high], default=np.inf)
    return np.asarray(is_negative | (scaled < lowest) | (scaled > highest))


def _explain_by_factor(outliers: Floats, rest: Floats) -> tuple[Floats, Floats]:
    """For each outlier, the factor that best puts it among the rest, and the chance that this is its true value.

    A factor that explains the column's other outliers is likelier for this one.
    """
    density = Density.fit(rest)
    fits = density.per_ratio(outliers[:, None] * _FACTORS)
    fits = np.column_stack([fits, _UNRELATED + len(rest) * density.per_ratio(outliers)])  # or it is a true extreme
    prior = np.append(np.full(len(_FACTORS), 0.08), 1.0)
    chances = np.zeros_like(fits)
    for _ in range(10):
        chances = fits * (prior + chances.sum(axis=0) - chances)
        chances /= chances.sum(axis=1, keepdims=True)
    return _FACTORS[chances[:, :-1].argmax(axis=1)], 0.95 * chances[:, :-1].max(axis=1)
