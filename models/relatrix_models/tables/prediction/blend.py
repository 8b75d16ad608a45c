"""Weighing the models' opinions by how they did on held-out rows.

A row that lacks much of what the prediction rests on is another problem than a whole row, so it has its own weights.
"""

from collections.abc import Callable

import numpy as np

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.sheet import Values

Loss = Callable[[Values, Mask], tuple[float, Values]]  # of some examples, summed, and its gradient in the weights

_LACKING = (0.15, 0.5)  # shares of the features' importance
STRATA = len(_LACKING) + 1
_FEWEST = 60  # examples of a stratum
_PULL = 8.0  # towards the starting weights, in examples' worth of loss


def strata_of(lost: Values) -> Ids:
    return np.searchsorted(_LACKING, lost).astype(np.int64)


def blended(weights: Values, opinions: Values, lost: Values) -> Values:
    """(rows, outputs) from (models, rows, outputs)."""
    mixed: Values = np.einsum("rm,mrk->rk", weights[strata_of(lost)], opinions)
    return mixed


def teaching(lost: Values, judged: Mask) -> list[Mask]:
    """The examples that each stratum learns from: its real rows if they are enough, else its copies too."""
    strata = strata_of(lost)
    choices = ([judged & (strata == s), strata == s] for s in range(STRATA))
    return [next((some for some in choice if some.sum() >= _FEWEST), judged) for choice in choices]


def fit_weights(loss: Loss, start: Values, lost: Values, judged: Mask) -> Values:
    """(strata, models). None is negative."""
    return np.array([_minimised(loss, start, examples) for examples in teaching(lost, judged)])


def _minimised(loss: Loss, start: Values, examples: Mask) -> Values:
    from scipy.optimize import minimize

    def pulled(weights: Values) -> tuple[float, Values]:
        value, gradient = loss(weights, examples)
        pull = stiffness @ (weights - start)
        return (value + float(pull @ (weights - start))) / count, (gradient + 2 * pull) / count

    # Few rows cannot tell which model is best, but they do tell how bold all of them together may be.
    stiffness = _PULL * (np.eye(len(start)) - 0.97 * np.outer(start, start) / (start @ start))
    count = int(examples.sum())
    found = minimize(pulled, start, jac=True, method="L-BFGS-B", bounds=[(0, 20)] * len(start), options={"maxiter": 30})
    return np.asarray(found.x)


def surely_positive(gains: Values) -> bool:
    """Whether a mean gain is more than its standard error."""
    return bool(gains.mean() > gains.std() / np.sqrt(len(gains)))
