"""From the models' opinions to a number and its 80% interval.

The interval is conformal: small trees learn how large the error tends to be, and held-out errors, divided by that, give
the multiples of it that bound 80% of them.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.blend import STRATA, blended, fit_weights, strata_of, surely_positive, teaching
from relatrix_models.tables.prediction.scale import Scale, bounded
from relatrix_models.tables.prediction.sheet import Values
from relatrix_models.tables.prediction.trees import Boosting, Trees

COVERAGE = 0.8
_MOST_DECIMALS, _MOST_STEPS = 9, 16
_FEWEST_FOR_WIDTHS = 200
_SLIP_SPREAD = 5  # of a wrong digit or unit, in the column's own spreads


@dataclass(frozen=True, eq=False)
class Grid:
    """The values that a column can take, so that a count is whole and a rating stays within its range."""

    low: float
    high: float
    decimals: int
    steps: Values  # every value, where there are few

    @classmethod
    def fit(cls, values: Values) -> "Grid":
        distinct, counts = np.unique(bounded(values), return_counts=True)
        least, most = float(distinct[0]), float(distinct[-1])
        # An extreme that repeats is taken for a limit.
        low = least if counts[0] > 1 else max(2 * least - most, 0 if least >= 0 else -np.inf)
        high = most if counts[-1] > 1 else 2 * most - least
        finest = _MOST_DECIMALS - min(math.floor(math.log10(max(abs(least), abs(most), 1e-200))), 0)
        decimals = next((d for d in range(finest) if (distinct.round(d) == distinct).all()), finest)
        few = len(distinct) <= min(_MOST_STEPS, len(values) / 8)
        return cls(low, high, decimals, distinct if few else distinct[:0])

    def nearest(self, values: Values) -> Values:
        if len(self.steps):
            return self.steps[((self.steps[1:] + self.steps[:-1]) / 2).searchsorted(values)]
        return values.clip(self.low, self.high).round(self.decimals)


@dataclass(frozen=True, eq=False)
class Numbers:
    """A prediction."""

    values: Values
    low: Values
    high: Values
    centre: Values  # scaled, and not rounded
    width: Values  # the usual size of the scaled error


@dataclass(frozen=True, eq=False)
class NumberHead:
    scale: Scale
    grid: Grid
    weights: Values  # (strata, models)
    widths: tuple[Trees, ...]  # each learned from half of the parts, and is used for the other half
    bounds: Values  # (strata, 2): the interval's ends, in widths from the centre
    tail: tuple[float, float]  # Student's t for the errors in widths: its scale and its degrees of freedom

    @classmethod
    def fit(
        cls,
        scale: Scale,
        grid: Grid,
        opinions: Values,
        lost: Values,
        context: Values,
        halves: Ids,
        stored: Values,
        judged: Mask,
        seed: int,
    ) -> "NumberHead":
        """With no opinions it gives the median. ``context`` has a few features that the error may depend on."""
        labels = scale.apply(stored)
        head = cls(scale, grid, _weights(scale, opinions, lost, labels, judged), (), np.zeros((STRATA, 2)), (1.0, 1.0))
        centre = blended(head.weights, opinions, lost)[:, 0]
        if len(opinions) and min(np.bincount(halves, minlength=2)) >= _FEWEST_FOR_WIDTHS / 2:
            inputs, errors = _width_inputs(centre, opinions, lost, context), np.abs(labels - centre)
            head = replace(head, widths=tuple(_widths(inputs[halves != h], errors[halves != h], seed) for h in (0, 1)))
        width, groups = head._width(centre, opinions, lost, context, halves), teaching(lost, judged)
        bounds = np.array([head._bounds(centre[group], width[group], stored[group]) for group in groups])
        return replace(head, bounds=bounds, tail=_tail((np.abs(labels - centre) / width)[judged]))

    def predict(self, opinions: Values, lost: Values, context: Values, halves: Ids) -> Numbers:
        """``halves`` is -1 for a row that no model has seen."""
        centre = blended(self.weights, opinions, lost)[:, 0]
        width = self._width(centre, opinions, lost, context, halves)
        low, high = (self._value(centre + width * bound) for bound in self.bounds[strata_of(lost)].T)
        return Numbers(self._value(centre), low, high, centre, width)

    def log_odds_against(self, predicted: Numbers, stored: Values) -> Values:
        """How much likelier each stored value is as a slip, which may land anywhere, than as the truth."""
        labels, (size, freedom) = self.scale.apply(stored), self.tail
        rounding = np.abs(self.scale.apply(stored + 0.5 * 10.0**-self.grid.decimals) - labels)
        width = np.hypot(predicted.width * size, rounding)
        odds = (
            _log_t(labels / _SLIP_SPREAD, 1)
            - math.log(_SLIP_SPREAD)
            - _log_t((labels - predicted.centre) / width, freedom)
            + np.log(width)
        )
        return np.where((predicted.low <= stored) & (stored <= predicted.high), -np.inf, odds)

    def _value(self, scaled: Values) -> Values:
        return self.grid.nearest(self.scale.undo(scaled))

    def _width(self, centre: Values, opinions: Values, lost: Values, context: Values, halves: Ids) -> Values:
        if not self.widths:
            return np.ones(len(centre))
        inputs = _width_inputs(centre, opinions, lost, context)
        first, second = (trees.scores(inputs)[:, 0] for trees in self.widths)
        return np.asarray(np.exp(np.select([halves == 0, halves == 1], [first, second], (first + second) / 2)))

    def _bounds(self, centre: Values, width: Values, stored: Values) -> Values:
        """The narrowest that cover enough once they are rounded, as the answers will be."""
        errors = np.sort((self.scale.apply(stored) - centre) / width)
        wanted = min(math.ceil(COVERAGE * (len(errors) + 1)), len(errors))

        def leaving(out: int) -> Values:
            return np.array([min(errors[out], 0), max(errors[-1 - out], 0)])

        def covered(out: int) -> int:
            low, high = (self._value(centre + width * bound) for bound in leaving(out))
            return int(((low <= stored) & (stored <= high)).sum())

        fewest, most = 0, (len(errors) - 1) // 2
        while fewest < most:
            middle = (fewest + most + 1) // 2
            fewest, most = (middle, most) if covered(middle) >= wanted else (fewest, middle - 1)
        return leaving(fewest)


def quality(predicted: Numbers, stored: Values, median: Values) -> tuple[dict[str, Any], bool]:
    """The held-out measures, and whether to use the model."""
    errors, plain = np.abs(predicted.values - stored), np.abs(median - stored)
    useful = surely_positive(plain - errors)
    return {
        "mean_absolute_error": float(errors.mean()),
        "baseline": float(plain.mean()),
        "coverage": float(np.mean((predicted.low <= stored) & (stored <= predicted.high))),
        "beats_baseline": useful,
    }, useful


def _weights(scale: Scale, opinions: Values, lost: Values, labels: Values, judged: Mask) -> Values:
    """They minimise the absolute error in the column's own unit."""
    if not len(opinions):
        return np.empty((STRATA, 0))
    values = opinions[:, :, 0].astype(np.float64)
    typical = np.median(values, axis=0).clip(scale.low, scale.high)
    slopes = scale.undo(typical + 0.01) - scale.undo(typical) + 1e-300
    slopes /= slopes.mean()

    def loss(weights: Values, examples: Mask) -> tuple[float, Values]:
        some, wanted, slope = values[:, examples], labels[examples], slopes[examples]
        unit = float(np.min(np.abs(some - wanted) @ slope)) / len(wanted) + 1e-9
        errors = (weights @ some - wanted) * slope / unit
        sizes = np.hypot(errors, 0.1)
        return float(sizes.sum()), some @ (errors / sizes * slope / unit)

    return fit_weights(loss, np.full(len(values), 1 / len(values)), lost, judged)


def _width_inputs(centre: Values, opinions: Values, lost: Values, context: Values) -> Values:
    return np.column_stack([centre, opinions[:, :, 0].std(axis=0), lost, context])


def _widths(inputs: Values, errors: Values, seed: int) -> Trees:
    errors = errors.clip(max=np.quantile(errors, 0.98)) + 0.05 * errors.mean() + 1e-9
    rounds = int(np.clip(len(errors) / 30, 20, 80))
    parameters = {"objective": "gamma", "num_leaves": 8, "min_data_in_leaf": 40, "max_bin": 63, "seed": seed}
    boosting = Boosting(inputs, errors, np.zeros(inputs.shape[1], dtype=bool), parameters | {"max_delta_step": 2})
    boosting.grow(rounds)
    return boosting.finish(rounds)[0]


def _tail(sizes: Values) -> tuple[float, float]:
    """The t whose 80% and 96% points are those of the errors. Beyond that the errors may be the slips themselves."""
    from scipy.special import stdtrit

    usual, large = np.quantile(sizes, [0.8, 0.96]) + 1e-9
    freedoms = np.array([1, 1.5, 2, 3, 4])
    points = stdtrit(freedoms[:, None], [0.9, 0.98])
    best = int(np.argmin(np.abs(points[:, 1] / points[:, 0] - large / usual)))
    return float(large / points[best, 1]), float(freedoms[best])


def _log_t(values: Values, freedom: float) -> Values:
    constant = math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2) - math.log(freedom * math.pi) / 2
    return constant - (freedom + 1) / 2 * np.log1p(np.square(values) / freedom)
