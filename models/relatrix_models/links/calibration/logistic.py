"""Logistic regression that starts from a prior and leaves it only as far as the examples demand."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask
from relatrix_models.data.rows import Rows
from relatrix_models.links.calibration.features import COLD, GROUPS, LEARNED

_BIAS_RIDGE = 2.0
_ITERATIONS = 80


@dataclass(frozen=True, eq=False)
class Linear:
    weights: Floats  # (groups, features)
    biases: Floats  # (cells,), where a cell is a link or a relation

    def log_odds(self, features: Floats, cells: Ids, groups: Ids) -> Floats:
        log_odds: Floats = (features * self.weights[groups]).sum(axis=-1) + self.biases[cells]
        return log_odds

    def padded(self, cells: int) -> "Linear":
        return Linear(self.weights, np.pad(self.biases, (0, cells - len(self.biases))))


@dataclass(frozen=True, eq=False)
class Examples(Rows):
    features: Floats  # (examples, features)
    cells: Ids
    groups: Ids
    labels: Mask
    weights: Floats


@dataclass(frozen=True, eq=False)
class Prior:
    weights: Floats
    rising: Mask  # the weights that may not be negative
    constant: int  # the position of the feature that is always 1
    strength: float


def fit_linear(examples: Examples, prior: Prior, cells: int) -> Linear:
    """Each group is fitted apart. Only learned links get biases: the others' fits are meant for links not yet seen.

    Cold entities have few examples, so their fit starts from the learned links' and shares its biases.
    """
    linear = Linear(np.tile(prior.weights, (len(GROUPS), 1)), np.zeros(cells, dtype=np.float32))
    for group in GROUPS:
        biased = cells if group == LEARNED else 0
        chosen = (examples.groups == group) & (examples.weights > 0)
        start = replace(prior, weights=linear.weights[LEARNED]) if group == COLD else prior
        offsets = linear.biases[examples.cells[chosen]] * (group == COLD)
        linear.weights[group], linear.biases[:biased] = _fit(examples[chosen], start, biased, offsets)
    return linear


def _fit(examples: Examples, prior: Prior, cells: int, offsets: Floats) -> tuple[Floats, Floats]:
    """The weights of the features, and a bias for each cell, of which there may be none."""
    if not examples.labels.any() or examples.labels.all():
        return prior.weights, np.zeros(cells, dtype=np.float32)
    features, weights = examples.features.astype(np.float64), examples.weights.astype(np.float64)
    start = features @ prior.weights + offsets
    rows = np.arange(len(start) if cells else 0)
    in_cell = sparse.csr_array((np.ones(len(rows)), (rows, examples.cells[rows])), shape=(len(start), cells))
    by_cell = in_cell.T.tocsr()

    # The prior holds at the average example, not at score 0, which means nothing. Whitening only speeds the search.
    centre = np.average(features, axis=0, weights=weights)
    centre[prior.constant] = 0
    features -= centre
    curvature = weights * min(np.average(examples.labels, weights=weights), 0.2)
    scale = 1 / np.sqrt(np.concatenate([curvature @ features**2 + prior.strength, by_cell @ curvature + _BIAS_RIDGE]))
    count = len(prior.weights)
    ridge = np.concatenate([np.full(count, prior.strength), np.full(cells, _BIAS_RIDGE)])

    def cost(scaled: Doubles) -> tuple[float, Doubles]:
        change = scaled * scale
        logits = start + features @ change[:count] + in_cell @ change[count:]
        errors = weights * (expit(logits) - examples.labels)
        softplus = np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))
        slope = np.concatenate([errors @ features, by_cell @ errors]) + ridge * change
        return float(weights @ (softplus - logits * examples.labels) + ridge @ change**2 / 2), slope * scale

    lowest = np.concatenate([np.where(prior.rising, -prior.weights, -np.inf), np.full(cells, -np.inf)]) / scale
    found = optimize.minimize(
        cost,
        np.zeros(len(scale)),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(lowest, np.inf),
        options={"maxiter": _ITERATIONS, "ftol": 1e-6},
    )
    change = found.x * scale
    # Moving weight between the constant and all the biases changes no example, so the search is slow to settle it.
    # It matters to the cells that had no examples, and it has a closed form.
    used = count + np.flatnonzero(by_cell @ weights)
    if len(used):
        pull = _BIAS_RIDGE * change[used].sum() - prior.strength * change[prior.constant]
        shift = pull / (_BIAS_RIDGE * len(used) + prior.strength)
        change[used] -= shift
        change[prior.constant] += shift
    fitted = prior.weights + change[:count]
    fitted[prior.constant] -= centre @ change[:count]
    fitted[prior.rising] = np.maximum(fitted[prior.rising], 0)
    return fitted.astype(np.float32), change[count:].astype(np.float32)
