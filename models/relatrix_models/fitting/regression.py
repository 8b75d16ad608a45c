"""Regularised logistic, conditional-logit and softmax regression. Each fit returns a plain array of weights.

scikit-learn's ``LogisticRegression`` has no offsets, prior mean, bounds or soft targets, so the losses are written
here. To predict, pass ``features @ weights + offsets`` to ``sigmoid`` or ``softmax``, which need only NumPy.
There is no separate intercept: add a feature that is always 1.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Numbers = NDArray[Any]  # of either precision
Doubles = NDArray[np.float64]
Matrix = Any  # a NumPy array or a SciPy sparse array

# The greatest variance of a label that is assumed when scaling the weights. It affects only the search's speed.
_LOGISTIC_VARIANCE = 0.2
_SOFTMAX_VARIANCE = 0.05


@dataclass(frozen=True, eq=False)
class Prior:
    """A Gaussian prior, which adds ``l2_penalty / 2 * (weight - mean)²`` to the summed loss.

    Each field is one number, or one for each weight.
    """

    mean: ArrayLike = 0.0
    l2_penalty: ArrayLike = 1.0
    lower_bound: ArrayLike = -np.inf

    def as_arrays(self, count: int) -> tuple[Doubles, Doubles, Doubles]:
        """The mean, the penalty and the lower bound, for each of ``count`` weights."""
        mean = np.full(count, self.mean, dtype=np.float64)
        l2_penalty = np.full(count, self.l2_penalty, dtype=np.float64)
        lower_bound = np.full(count, self.lower_bound, dtype=np.float64)
        return mean, l2_penalty, lower_bound


def log_sum_exp(scores: NDArray[np.floating]) -> float:
    """As SciPy's ``logsumexp`` of all the scores, without its checks, which cost too much for a single question."""
    highest = scores.max()
    return float(highest + np.log(np.exp(scores - highest).sum())) if highest > -np.inf else -np.inf


def sigmoid(log_odds: Numbers) -> Numbers:
    """Probabilities from log odds."""
    probabilities: Numbers = np.exp(-np.logaddexp(0, -log_odds))
    return probabilities


def softmax(logits: Numbers) -> Numbers:
    """Probabilities that sum to 1 along the last axis."""
    powers: Numbers = np.exp(logits - logits.max(axis=-1, keepdims=True))
    powers /= powers.sum(axis=-1, keepdims=True)
    return powers


def log_softmax(logits: Numbers) -> Numbers:
    """The logarithm of ``softmax``, without its underflow."""
    shifted: Numbers = logits - logits.max(axis=-1, keepdims=True)
    shifted -= np.log(np.exp(shifted).sum(axis=-1, keepdims=True))
    return shifted


def fit_logistic(
    features: Matrix,
    labels: Numbers,
    prior: Prior,
    *,
    sample_weights: Numbers | None = None,
    offsets: Numbers | float = 0.0,
    max_iterations: int = 80,
) -> Doubles:
    """One weight for each feature, such that ``sigmoid(features @ weights + offsets)`` predicts the labels.

    ``features`` is (examples, features), dense or sparse. A label is a boolean or a probability.
    """
    mean, l2_penalty, lower_bound = prior.as_arrays(features.shape[1])
    counts = np.ones(len(labels)) if sample_weights is None else sample_weights.astype(np.float64)
    if not counts.any():
        return mean

    def loss_and_gradient(weights: Doubles) -> tuple[float, Doubles]:
        log_odds = features @ weights + offsets
        softplus = np.logaddexp(0, log_odds)
        errors = counts * (np.exp(log_odds - softplus) - labels)
        loss = counts @ (softplus - labels * log_odds) + l2_penalty @ (weights - mean) ** 2 / 2
        return float(loss), errors @ features + l2_penalty * (weights - mean)

    variance = min(float(np.average(labels, weights=counts)), _LOGISTIC_VARIANCE)
    curvature = (variance * counts) @ (features * features) + l2_penalty
    return _minimize_by_lbfgs(loss_and_gradient, mean, curvature, lower_bound, max_iterations)


def fit_softmax(features: Matrix, targets: Numbers, l2_penalty: float, *, max_iterations: int = 40) -> Doubles:
    """Weights of shape (features, classes), such that ``softmax(features @ weights)`` predicts the targets.

    ``features`` is (examples, features), dense or sparse. ``targets`` is (examples, classes), and counts how often
    each class was seen with each example, so a row's sum is that example's weight.
    """
    class_count = targets.shape[1]
    counts = targets.sum(axis=1, keepdims=True)

    def loss_and_gradient(flat_weights: Doubles) -> tuple[float, Doubles]:
        weights = flat_weights.reshape(-1, class_count).astype(targets.dtype)
        log_probabilities = log_softmax(features @ weights)
        errors = np.exp(log_probabilities) * counts - targets
        loss = l2_penalty / 2 * np.square(weights).sum() - (targets * log_probabilities).sum()
        return float(loss), (features.T @ errors + l2_penalty * weights).ravel()

    curvature = np.repeat(_SOFTMAX_VARIANCE * (abs(features).T @ counts) + l2_penalty, class_count)
    weights = _minimize_by_lbfgs(loss_and_gradient, np.zeros(len(curvature)), curvature, None, max_iterations)
    return weights.reshape(-1, class_count)


def fit_conditional_logit(
    features: Numbers,
    chosen: NDArray[np.int64],
    prior: Prior,
    *,
    sample_weights: Numbers | None = None,
    offsets: Numbers | float = 0.0,
    noise_floor: Numbers | float = 0.0,
    max_iterations: int = 8,
    tolerance: float = 0.05,
) -> Doubles:
    """One weight for each feature, such that ``softmax(features @ weights + offsets)`` picks the chosen candidates.

    ``features`` is (examples, candidates, features), and ``chosen`` has the right candidate of each example.
    For labels that may be wrong, ``noise_floor`` is added to each example's likelihood: where a share ``e`` of them is
    drawn at random with probabilities ``q``, pass ``e * q[chosen] / (1 - e)``.
    It takes Newton steps until one promises less than ``tolerance`` nats, so it suits up to a few dozen features.
    """
    example_count, candidate_count, feature_count = features.shape
    mean, l2_penalty, lower_bound = prior.as_arrays(feature_count)
    counts = np.ones(example_count) if sample_weights is None else sample_weights
    examples = np.arange(example_count)
    flat_features = features.reshape(-1, feature_count)
    chosen_features = features[examples, chosen]
    with np.errstate(divide="ignore"):
        log_floor = np.log(noise_floor)

    def evaluate(weights: Doubles) -> tuple[float, Numbers, Numbers]:
        """The loss, each candidate's probability, and each example's weight less the part that noise explains."""
        logits = (flat_features @ weights.astype(features.dtype)).reshape(example_count, candidate_count)
        log_probabilities = log_softmax(logits + offsets)
        of_chosen = log_probabilities[examples, chosen].astype(np.float64)
        log_likelihoods = np.logaddexp(of_chosen, log_floor)
        loss = l2_penalty @ (weights - mean) ** 2 / 2 - counts @ log_likelihoods
        clean_counts = counts * np.exp(of_chosen - log_likelihoods)
        return float(loss), np.exp(log_probabilities), clean_counts.astype(features.dtype)

    weights = np.maximum(mean, lower_bound)
    loss, probabilities, clean_counts = evaluate(weights)
    for _ in range(max_iterations):
        expected_features = np.vecmat(probabilities, features)
        gradient = clean_counts @ (expected_features - chosen_features) + l2_penalty * (weights - mean)
        candidate_counts = (clean_counts[:, None] * probabilities).reshape(-1, 1)
        hessian = (flat_features * candidate_counts).T @ flat_features + np.diag(l2_penalty)
        hessian -= (clean_counts[:, None] * expected_features).T @ expected_features

        # A weight that presses against its bound stays there.
        free = (weights > lower_bound) | (gradient < 0)
        step = np.zeros(feature_count)
        step[free] = np.linalg.lstsq(hessian[np.ix_(free, free)], gradient[free])[0]
        while step @ gradient >= tolerance:
            moved = np.maximum(weights - step, lower_bound)
            evaluation = evaluate(moved)
            if evaluation[0] < loss:
                break
            step /= 2
        else:
            return weights
        weights = moved
        loss, probabilities, clean_counts = evaluation
    return weights


def _minimize_by_lbfgs(
    loss_and_gradient: Callable[[Doubles], tuple[float, Doubles]],
    start: Doubles,
    curvature: Doubles,
    lower_bound: Doubles | None,
    max_iterations: int,
) -> Doubles:
    """The weights with the least loss. ``curvature`` roughly gives the Hessian's diagonal, as a preconditioner."""
    from scipy import optimize  # takes a quarter of a second, which predicting should not pay

    scale = 1 / np.sqrt(np.maximum(curvature, 1e-12), dtype=np.float64)

    def scaled_loss_and_gradient(change: Doubles) -> tuple[float, Doubles]:
        loss, gradient = loss_and_gradient(start + change * scale)
        return loss, gradient * scale

    found = optimize.minimize(
        scaled_loss_and_gradient,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        bounds=None if lower_bound is None else optimize.Bounds((lower_bound - start) / scale, np.inf),
        options={"maxiter": max_iterations, "ftol": 1e-6},
    )
    weights: Doubles = start + found.x * scale
    return weights if lower_bound is None else np.maximum(weights, lower_bound)
