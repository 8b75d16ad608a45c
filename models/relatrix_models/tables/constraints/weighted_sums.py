"""Finding a column that is a weighted sum of others, such as a mean, a final grade, or pay less its deductions."""

import numpy as np

from relatrix_models.tables.constraints.constraint import MIN_SUPPORT, Floats, Mask, show_number
from relatrix_models.tables.constraints.domains import round_to
from relatrix_models.tables.constraints.formulas import RELATIVE_NOISE

_FITTED_ROWS = 150
_ROWS_FOR_AN_OPERAND = 3
_INLIER_SHARE = 0.8
_TRIMMING_ROUNDS = 3
_MIN_SPREAD = 3  # of the result, in its steps; rounding lets many sums give a coarser one
# People choose weights such as 1/3, 1/60, 0.15 or 0.075. A fit with any other weights is a trend and no formula.
_DENOMINATORS = (*range(1, 13), 20, 60, 100, 200)
_MIN_CONFIDENCE = 0.9


def fit_weighted_sum(operands: Floats, result: Floats, step: float) -> tuple[Floats, float] | None:
    """Round weights and a constant that give the result from at least two operands, or None.

    ``operands`` has a row for each column, the nearest to the result first. One that is not needed has the weight 0.
    """
    used, is_complete = _choose_complete_rows(operands, result)
    rows = np.flatnonzero(is_complete)[:_FITTED_ROWS]
    if len(used) < 2 or result[rows].std() < _MIN_SPREAD * step:
        return None
    features = operands[used][:, rows].T
    targets = result[rows]
    tolerance = 0.75 * step + 100 * RELATIVE_NOISE * np.abs(targets).max()

    inliers = np.arange(len(rows))
    for _ in range(_TRIMMING_ROUNDS):
        misses = _measure_misses(features, targets, _fit_weights(features[inliers], targets[inliers]))
        inliers = np.argsort(misses, kind="stable")[: round(_INLIER_SHARE * len(rows))]
    if misses[inliers].max() > tolerance:
        return None
    # The rows that were trimmed though they fit come back, since a rare operand shows in few rows.
    is_inlier = misses <= tolerance
    features, targets = features[is_inlier], targets[is_inlier]

    needed = _eliminate(features, targets, tolerance)
    if len(needed) < 2:
        return None
    rounded = _round_weights(features[:, needed], targets, step)
    if rounded is None:
        return None
    weights = np.zeros(len(operands))
    weights[np.array(used)[needed]] = rounded[0]
    return weights, rounded[1]


def describe_sum(names: list[str], weights: list[float], constant: float) -> str:
    """Such as "(a + b + c) / 3" or "0.4 × a + 0.6 × b - 5"."""
    size = abs(weights[0])
    has_common_size = all(abs(weight) == size for weight in weights)
    parts = []
    for name, weight in sorted(zip(names, weights, strict=True), key=lambda pair: pair[1] < 0):
        part = name if has_common_size else _describe_multiple(abs(weight), name)
        parts.append(f"{'+' if weight > 0 else '-'} {part}")
    text = " ".join(parts).removeprefix("+ ")
    if has_common_size and size != 1:
        text = _describe_multiple(size, f"({text})")
    return f"{text} {'+' if constant > 0 else '-'} {show_number(round(abs(constant), 6))}" if constant else text


def _describe_multiple(weight: float, text: str) -> str:
    """A mean reads best as a division, and so does a weight that is no short decimal."""
    if weight == 1:
        return text
    is_fraction = abs(1 / weight - round(1 / weight)) < 1e-9
    if is_fraction and (text.startswith("(") or round(weight, 3) != weight):
        return f"{text} / {round(1 / weight)}"
    return f"{show_number(round(weight, 6))} × {text}"


def _choose_complete_rows(operands: Floats, result: Floats) -> tuple[list[int], Mask]:
    """As many of the nearest operands as leave enough rows with no blank, and those rows."""
    used: list[int] = []
    is_complete = ~np.isnan(result)
    for place, values in enumerate(operands):
        with_it = is_complete & ~np.isnan(values)
        if with_it.sum() >= MIN_SUPPORT + _ROWS_FOR_AN_OPERAND * (len(used) + 1):
            used.append(place)
            is_complete = with_it
    return used, is_complete


def _fit_weights(features: Floats, targets: Floats) -> Floats:
    """Least squares, with a free constant."""
    centred = features - features.mean(axis=0)
    scales = np.maximum(np.abs(centred).max(axis=0), 1e-12)
    return np.asarray(np.linalg.lstsq(centred / scales, targets - targets.mean(), rcond=1e-10)[0] / scales)


def _measure_misses(features: Floats, targets: Floats, weights: Floats) -> Floats:
    offsets = targets - features @ weights
    return np.asarray(np.abs(offsets - np.median(offsets)))


def _eliminate(features: Floats, targets: Floats, tolerance: float) -> list[int]:
    """The features that the fit cannot do without. The last are the first to go."""
    needed = list(range(features.shape[1]))
    for place in reversed(range(features.shape[1])):
        others = [other for other in needed if other != place]
        misses = _measure_misses(features[:, others], targets, _fit_weights(features[:, others], targets))
        if others and misses.max() <= 1.5 * tolerance:
            needed = others
    return needed


def _round_weights(features: Floats, targets: Floats, step: float) -> tuple[Floats, float] | None:
    """The simplest weights and constant that give the most targets, if they give nearly all."""
    fitted = _fit_weights(features, targets)
    tolerance = 0.501 * step + RELATIVE_NOISE * np.abs(targets)
    best = None
    best_share = _MIN_CONFIDENCE
    for denominator in _DENOMINATORS:
        weights = np.round(fitted * denominator) / denominator
        offsets = targets - features @ weights
        for constant in (0.0, float(round_to(np.median(offsets, keepdims=True), step)[0])):
            share = float(np.mean(np.abs(offsets - constant) <= tolerance))
            if share > best_share and weights.all():
                best, best_share = (weights, constant), share
    return best
