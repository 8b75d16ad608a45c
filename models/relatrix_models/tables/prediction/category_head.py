"""From the base models' logits to a calibrated probability for each class."""

from dataclasses import dataclass

import numpy as np

from relatrix_models.data.graph import Doubles, Ids, Mask
from relatrix_models.fitting.regression import Prior, fit_conditional_logit, softmax
from relatrix_models.tables.prediction.predictions import CategoryPrediction, Quality
from relatrix_models.tables.prediction.stacking import (
    STRATUM_COUNT,
    BasePredictions,
    is_likely_positive,
    is_surely_positive,
    select_stratum_examples,
)
from relatrix_models.tables.prediction.target import Target

_INITIAL_LABEL_NOISE = 0.01
_LABEL_NOISE_STEPS = 30  # of expectation-maximisation
# Few rows cannot tell which model is best, but they do tell how bold all of them together may be.
_L2_PENALTY_OF_EACH = 16.0
_L2_PENALTY_OF_MEAN = 0.3
_MIN_LIKELIHOOD = 1e-5  # no prediction is surer than this that a stored value is wrong


@dataclass(frozen=True, eq=False)
class CategoryHead:
    """Without label noise, a few wrong entries would make every answer unsure, and so hide among the right ones."""

    weights: Doubles  # (strata, models + 1); the last is for the log of the prior
    label_noise: float  # the share of rows whose value is as if drawn from the prior

    @classmethod
    def of_prior(cls, row_count: int) -> "CategoryHead":
        """With no base models: each class has its share of the rows."""
        return cls(np.ones((STRATUM_COUNT, 1)), 1 / (row_count + 1))

    @classmethod
    def fit(
        cls, target: Target, base: BasePredictions, model_count: int, labels: Ids, is_scored: Mask
    ) -> "CategoryHead":
        """From held-out predictions, of which the first ``model_count`` are models' and the rest log lifts."""
        first_fit = cls._fit_weights(target, base, model_count, labels, is_scored, _INITIAL_LABEL_NOISE)
        likelihoods = first_fit._predict_clean(target, base)[np.arange(len(labels)), labels]
        label_noise = _estimate_label_noise(likelihoods[is_scored], target.prior[labels[is_scored]])
        return cls._fit_weights(target, base, model_count, labels, is_scored, label_noise)

    @classmethod
    def _fit_weights(
        cls, target: Target, base: BasePredictions, model_count: int, labels: Ids, is_scored: Mask, label_noise: float
    ) -> "CategoryHead":
        """The models' mean starts with a weight of 1, to which each model, each lift and the prior may add."""
        log_prior = np.broadcast_to(np.log(target.prior), base.values.shape[1:])
        mean = base.values[:model_count].mean(axis=0)
        features = np.stack([mean, *base.values, log_prior], axis=-1, dtype=np.float32)
        is_mean = np.arange(features.shape[-1]) == 0
        prior = Prior(is_mean, np.where(is_mean, _L2_PENALTY_OF_MEAN, _L2_PENALTY_OF_EACH), lower_bound=0)
        noise_floor = label_noise * target.prior[labels] / (1 - label_noise)

        weights = []
        for chosen in select_stratum_examples(base, is_scored):
            fitted = fit_conditional_logit(features[chosen], labels[chosen], prior, noise_floor=noise_floor[chosen])
            own_weights = fitted[1:]
            own_weights[:model_count] += fitted[0] / model_count
            weights.append(own_weights)
        return cls(np.array(weights), label_noise)

    def predict(self, target: Target, base: BasePredictions) -> CategoryPrediction:
        return CategoryPrediction(target.classes, self._predict_noisy(target, base)[:, : len(target.classes)])

    def error_log_odds(self, target: Target, base: BasePredictions, labels: Ids) -> Doubles:
        """How much likelier each stored value is as an entry error than as the truth.

        An error is drawn half of the time from the prior, and half of the time evenly.
        """
        is_known = labels < len(target.prior)
        known_labels = np.where(is_known, labels, 0)
        clean = self._predict_clean(target, base)[np.arange(len(labels)), known_labels]
        as_truth = np.where(is_known, clean, 0) + _MIN_LIKELIHOOD
        as_error = (np.where(is_known, target.prior[known_labels], 0) + 1 / len(target.prior)) / 2
        return np.where(labels == self.predict(target, base).best, -np.inf, np.log(as_error / as_truth))

    def evaluate(self, target: Target, base: BasePredictions, labels: Ids) -> tuple[Quality, bool]:
        """The quality on held-out rows, and whether to use the models."""
        accuracy = float(np.mean(self.predict(target, base).best == labels))
        baseline = float(np.mean(labels == 0))
        likelihoods = self._predict_noisy(target, base)[np.arange(len(labels)), labels]
        # A model that only ever picks the commonest value is still of use where it knows when to doubt it.
        gains = np.log(likelihoods / target.prior[labels])
        beats_baseline = accuracy > baseline and is_surely_positive(gains)
        return Quality(accuracy, baseline, None, beats_baseline), is_likely_positive(gains)

    def _predict_clean(self, target: Target, base: BasePredictions) -> Doubles:
        """The probabilities, were no stored value an entry error."""
        return softmax(base.stack(self.weights[:, :-1]) + self.weights[base.strata, -1:] * np.log(target.prior))

    def _predict_noisy(self, target: Target, base: BasePredictions) -> Doubles:
        """Where only one class was seen, the noise stands for the classes that were not."""
        noise = self.label_noise * target.prior if len(target.prior) > 1 else 0.0
        return (1 - self.label_noise) * self._predict_clean(target, base) + noise


def _estimate_label_noise(likelihoods: Doubles, priors: Doubles) -> float:
    """From each label's probability by the model and by the prior. It is at least what so many rows cannot rule out."""
    label_noise = _INITIAL_LABEL_NOISE
    for _ in range(_LABEL_NOISE_STEPS):
        as_noise = label_noise * priors
        is_noise = as_noise / (as_noise + (1 - label_noise) * likelihoods)
        label_noise = max(float(is_noise.mean()), 1 / (len(likelihoods) + 1))
    return label_noise
