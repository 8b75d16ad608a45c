"""The chance that a submitted statement is true, where half of those submitted are."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from relatrix_models.comparators.network import Network
from relatrix_models.data.graph import Floats, Ids
from relatrix_models.fitting.calibration import measure_reliability
from relatrix_models.links.calibration import answers
from relatrix_models.links.calibration.features import DEFINED, LEARNED
from relatrix_models.links.calibration.logistic import Examples, Linear, Prior, fit_linear
from relatrix_models.links.calibration.observations import FEATURES, HELD_OUT, STORED_FALSE, Observations

# The mean of the two directions as ranked answers, raised because a statement is true far more often than those are.
_EXTRA = len(FEATURES) - len(answers.FEATURES)
_WEIGHTS = np.tile(np.pad(answers.PRIOR.weights / 2, (0, _EXTRA)), 2).astype(np.float32)
_WEIGHTS[answers.PRIOR.constant] += 1.5
# One closed direction is enough to speak against a statement.
_WEIGHTS[np.tile(FEATURES, 2) == "closed"] *= 2
_RISING = np.tile([*answers.PRIOR.rising, *(name == "matrix_score" for name in FEATURES[-_EXTRA:])], 2)
PRIOR = Prior(_WEIGHTS, _RISING, answers.PRIOR.constant, strength=1.0)

_FOLDS = 3
_UNITS, _STEPS, _BATCH, _RATE, _DECAY = 16, 300, 512, 0.02, 2e-3
_ENOUGH_FOR_NETWORK = 300  # true statements, and stored false ones
_WIDEST_CORRECTION = 3.0  # in log odds: far from its examples, the network is not to be trusted


@dataclass(frozen=True, eq=False)
class Checker:
    """A linear model. Where many false statements are stored, a small network corrects it."""

    linear: Linear  # with a bias for each relation
    network: Network | None

    def log_odds(self, features: Floats, relations: Ids, groups: Ids) -> Floats:
        plain = self.linear.log_odds(features, relations, groups)
        if self.network is None:
            return plain
        # In double precision, the size of the batch cannot show in the result.
        corrected = self.network.log_odds(features.astype(np.float64), plain[:, None])
        correction = np.clip(corrected - plain, -_WIDEST_CORRECTION, _WIDEST_CORRECTION)
        return np.asarray(plain + correction * (groups == LEARNED), dtype=np.float32)


def fit_checker(seen: Observations, relations: int) -> Checker:
    balance, true = seen.balance(), seen.sources == HELD_OUT
    linear = fit_linear(Examples(seen.features, seen.relations, seen.groups, true, balance), PRIOR, relations)
    balance *= seen.groups == LEARNED
    counts = np.bincount(seen.sources[balance > 0], minlength=3)
    if min(counts[HELD_OUT], counts[STORED_FALSE]) < _ENOUGH_FOR_NETWORK:
        return Checker(linear, None)

    rng = np.random.default_rng(0)
    network = Network.random(seen.features.shape[1], _UNITS, 1, rng)
    network.output[:] *= 0.1
    network.fused[:] = 0, 1
    mean, spread = seen.features.mean(axis=0), seen.features.std(axis=0) + 0.01
    plain = linear.log_odds(seen.features, seen.relations, seen.groups)
    batches = rng.choice(len(true), (_STEPS, _BATCH), p=balance / balance.sum(dtype=np.float64))
    steps = [(rows, _RATE * (1 - step / _STEPS)) for step, rows in enumerate(batches)]
    network.learn((seen.features - mean) / spread, plain[:, None], true, steps, _DECAY)
    network.hidden[:] /= spread[:, None]
    network.hidden_bias[:] -= mean @ network.hidden
    return Checker(linear, network)


def checker_reliability(seen: Observations, relations: int) -> dict[str, Any]:
    """The reliability table and the accuracy, each statement judged by a fit that never saw it."""
    seen = seen[seen.groups != DEFINED]
    balance, true = seen.balance(), seen.sources == HELD_OUT
    chances, folds = np.empty(len(true), dtype=np.float32), np.arange(len(true)) % _FOLDS
    for fold in range(_FOLDS):
        checker, tried = fit_checker(seen[folds != fold], relations), seen[folds == fold]
        chances[folds == fold] = expit(checker.log_odds(tried.features, tried.relations, tried.groups))
    counted = balance > 0
    return measure_reliability(chances[counted], true[counted], balance[counted]) | {
        "accuracy": float(np.average((chances >= 0.5) == true, weights=balance)) if counted.any() else None,
        "false_statements": int(np.count_nonzero(counted & (seen.sources == STORED_FALSE))),
    }
