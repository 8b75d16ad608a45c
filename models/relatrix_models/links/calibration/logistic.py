"""A logistic model for each regime of question, which leaves its prior only as far as the examples demand."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from relatrix_models.data.graph import Doubles, Floats, Ids, Mask
from relatrix_models.data.rows import Rows
from relatrix_models.fitting.regression import Prior, fit_logistic
from relatrix_models.links.calibration.features import COLD, LEARNED, REGIMES

_BIAS_L2_PENALTY = 2.0


@dataclass(frozen=True, eq=False)
class LogisticModel:
    weights: Floats  # (regimes, features)
    biases: Floats  # one for each link, or for each relation

    def log_odds(self, features: Floats, bias_ids: Ids, regimes: Ids) -> Floats:
        """For each example. Its features lie along the last axis."""
        log_odds: Floats = (features * self.weights[regimes]).sum(axis=-1) + self.biases[bias_ids]
        return log_odds

    def with_bias_count(self, count: int) -> "LogisticModel":
        """With zeros for the new links or relations."""
        return LogisticModel(self.weights, np.pad(self.biases, (0, count - len(self.biases))))


@dataclass(frozen=True, eq=False)
class Examples(Rows):
    features: Floats  # (examples, features)
    bias_ids: Ids
    regimes: Ids
    labels: Mask
    sample_weights: Floats


@dataclass(frozen=True, eq=False)
class WeightPrior:
    """What is believed of the features' weights before any example is seen."""

    means: Floats
    is_monotone: Mask  # the weights that may not be negative
    constant: int  # the position of the feature that is always 1
    l2_penalty: float


def fit_by_regime(examples: Examples, prior: WeightPrior, bias_count: int) -> LogisticModel:
    """Each regime is fitted apart. One that lacks true or false examples keeps its prior.

    Only learned links get biases: the other regimes' fits are meant for links not yet seen. Cold entities have few
    examples, so their fit starts from the learned links' and shares its biases.
    """
    weights = np.tile(prior.means, (len(REGIMES), 1))
    biases = np.zeros(bias_count, dtype=np.float32)
    for regime in REGIMES:
        own = examples[(examples.regimes == regime) & (examples.sample_weights > 0)]
        if regime == LEARNED:
            weights[regime], biases = _fit(own, prior, bias_count)
        elif regime == COLD:
            weights[regime], _ = _fit(own, replace(prior, means=weights[LEARNED]), 0, biases[own.bias_ids])
        else:
            weights[regime], _ = _fit(own, prior, 0)
    return LogisticModel(weights, biases)


def _fit(
    examples: Examples, prior: WeightPrior, bias_count: int, offsets: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """The features' weights, and the biases, of which there may be none. It fits the change from the prior."""
    if not examples.labels.any() or examples.labels.all():
        return prior.means, np.zeros(bias_count, dtype=np.float32)
    features = examples.features.astype(np.float64)
    feature_count = len(prior.means)
    # The prior holds at the average example, and not at a score of 0, which means nothing.
    centre = np.average(features, axis=0, weights=examples.sample_weights)
    centre[prior.constant] = 0
    design = features - centre
    if bias_count:
        one_hot = sparse.eye_array(bias_count, format="csr")[examples.bias_ids]
        design = sparse.hstack([sparse.csr_array(design), one_hot], format="csr")

    l2_penalty = np.repeat([prior.l2_penalty, _BIAS_L2_PENALTY], [feature_count, bias_count])
    lower_bound = np.append(np.where(prior.is_monotone, -prior.means, -np.inf), np.full(bias_count, -np.inf))
    change = fit_logistic(
        design,
        examples.labels,
        Prior(0.0, l2_penalty, lower_bound),
        sample_weights=examples.sample_weights,
        offsets=features @ prior.means + offsets,
    )
    weight_changes, biases = np.split(change, [feature_count])
    if bias_count:
        _balance_constant(weight_changes, biases, np.unique(examples.bias_ids), prior)

    weights = prior.means + weight_changes
    weights[prior.constant] -= centre @ weight_changes
    weights[prior.is_monotone] = np.maximum(weights[prior.is_monotone], 0)
    return weights.astype(np.float32), biases.astype(np.float32)


def _balance_constant(weight_changes: Doubles, biases: Doubles, used: Ids, prior: WeightPrior) -> None:
    """Move weight, in place, between the constant and all the ``used`` biases, to where the penalty is least.

    That changes no example's loss, so the optimiser is slow to settle it. It matters to the links with no examples.
    """
    slope = _BIAS_L2_PENALTY * biases[used].sum() - prior.l2_penalty * weight_changes[prior.constant]
    shift = slope / (_BIAS_L2_PENALTY * len(used) + prior.l2_penalty)
    biases[used] -= shift
    weight_changes[prior.constant] += shift
