"""Gradient-boosted trees with the loss that suits an outcome. They correct a first guess, so they can follow growth."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from relatrix_models.data import Doubles
from relatrix_models.fitting import Control
from relatrix_models.fitting.regression import sigmoid
from relatrix_models.forecasting.question import Measure
from relatrix_models.tables.prediction.lightgbm_binding import BinnedDataset, Booster, Parameters
from relatrix_models.tables.prediction.trees import Trees

Loss = Literal["binary", "tweedie", "l2", "l1"]  # LightGBM's names

_MAX_BINS = 63
_ROUNDS = 300
_FEWEST_LEAVES = 4
_MOST_LEAVES = 12
_MOST_NEGATIVE_SHARE = 0.1  # of a sum's volume. Up to that, negative outcomes such as refunds are taken for zeros.
_FLOOR_SHARE = 0.1  # of the mean outcome, added to a first guess so that its logarithm is finite
# Outcomes are noisy and examples overlap, so the trees are small, and their thresholds random (Geurts et al., 2006).
_PARAMETERS: Parameters = {
    "learning_rate": 0.03,
    "extra_trees": True,
    "feature_fraction": 0.3,
    "lambda_l2": 10,
    "tweedie_variance_power": 1.2,
    "boost_from_average": False,
}


@dataclass(frozen=True, eq=False)
class BoostedModel:
    """Predicts ``scale * link(offset + trees)``, where the offset comes from the entity's usual outcome."""

    loss: Loss
    trees: Trees
    blend: Doubles  # the weight of each of the entity's usual outcomes in its first guess
    typical: float  # the overall outcome, as a raw score: the offset of an entity with no usual one
    scale: float

    def predict(self, matrix: Doubles, usual: Doubles) -> Doubles:
        """A probability, an expectation or a median, according to the loss."""
        offsets = _offsets(self.loss, usual @ self.blend / self.scale, self.typical)
        scores = offsets + self.trees.booster.raw_scores(matrix)[:, 0]
        if self.loss == "binary":
            return sigmoid(scores)
        return self.scale * (np.exp(scores) if self.loss == "tweedie" else scores)


def choose_loss(measure: Measure, outcomes: Doubles) -> Loss:
    if measure in ("any", "next"):
        return "binary"
    if measure not in ("count", "sum"):
        return "l1"
    is_mostly_positive = -outcomes[outcomes < 0].sum() < _MOST_NEGATIVE_SHARE * np.abs(outcomes).sum()
    return "tweedie" if is_mostly_positive else "l2"


def fit_trees(
    loss: Loss, matrix: Doubles, usual: Doubles, outcomes: Doubles, weights: Doubles, seed: int, control: Control
) -> BoostedModel:
    """``usual`` is (examples, half-lives) of past outcomes, or NaN. It plays no part under the binary loss."""
    scale = 1.0 if loss == "binary" else float(np.abs(outcomes).mean()) or 1.0  # so that units do not matter
    labels = outcomes / scale
    if loss == "tweedie":
        labels = labels.clip(0)
    typical = _typical_score(loss, labels, weights)
    blend = _fit_blend(loss, usual / scale, labels, weights)
    dataset = BinnedDataset(matrix, labels, np.zeros(matrix.shape[1], dtype=bool), _MAX_BINS)
    dataset.set_weights(weights / weights.mean())
    dataset.set_offsets(_offsets(loss, usual @ blend / scale, typical))
    leaf_size = int(np.clip(np.sqrt(len(labels)) / 4, 5, 100))
    sizes: Parameters = {"num_leaves": _count_leaves(loss, len(labels)), "min_data_in_leaf": leaf_size}
    booster = Booster.create(dataset, {**_PARAMETERS, **sizes, "objective": loss, "seed": seed})
    for done in range(_ROUNDS):
        booster.grow()
        if not control.within_deadline("boosting", done / _ROUNDS):
            break
    return BoostedModel(loss, Trees.from_text(booster.to_text(), explains=True), blend, typical, scale)


def _count_leaves(loss: Loss, example_count: int) -> int:
    """A yes or a no says less than a number, so it takes more examples to bear out as many leaves."""
    if loss != "binary":
        return _MOST_LEAVES
    return int(np.clip(np.sqrt(example_count) / 32, _FEWEST_LEAVES, _MOST_LEAVES))


def _typical_score(loss: Loss, labels: Doubles, weights: Doubles) -> float:
    mean = float(np.average(labels, weights=weights))
    if loss == "binary":
        share = (mean * len(labels) + 0.5) / (len(labels) + 1)
        return float(np.log(share / (1 - share)))
    if loss == "tweedie":
        return float(np.log(max(mean, 1 / len(labels))))
    return mean if loss == "l2" else float(np.median(labels))


def _fit_blend(loss: Loss, usual: Doubles, labels: Doubles, weights: Doubles) -> Doubles:
    """Weights that sum to 1, by non-negative least squares. So the data says how long its memory is."""
    from scipy.optimize import nnls  # predicting should not wait for it

    even = np.full(usual.shape[1], 1 / max(usual.shape[1], 1))
    known = ~np.isnan(usual).any(axis=1)
    if loss == "binary" or not known.any():
        return even
    usual, labels, weights = usual[known], labels[known], weights[known]
    if loss == "tweedie":  # the variance grows with the mean
        weights = weights / (usual.mean(axis=1).clip(0) + _FLOOR_SHARE)
    blend, _ = nnls(usual * np.sqrt(weights)[:, None], labels * np.sqrt(weights))
    return np.asarray(blend / blend.sum()) if blend.any() else even


def _offsets(loss: Loss, usual: Doubles, typical: float) -> Doubles:
    if loss == "binary":
        return np.full(len(usual), typical)
    if loss == "tweedie":
        return np.asarray(np.log(np.nan_to_num(usual).clip(0) + _FLOOR_SHARE * np.exp(typical)))
    return np.where(np.isnan(usual), typical, usual)
