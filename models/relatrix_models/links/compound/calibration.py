"""Correcting the probabilities that the evaluator combines.

It treats facts as independent, which they are not. And people mostly ask questions that do have something to find. A
logistic regression on held-out compound questions corrects for both. It keeps the order of a question's answers.
"""

from dataclasses import dataclass, field

import numpy as np

from relatrix_models.data.graph import Floats
from relatrix_models.fitting.regression import sigmoid

# For the features: an answer's log odds, the log of its question's expected number of unknown answers, and 1.
PRIOR_WEIGHTS = (1.0, 0.0, 0.0)

_HIGHEST = 1 - 1e-6  # only a known answer may be certain
_LEAST_EXPECTED = 0.01  # answers; below it a question has none to speak of, and its best must not be scaled up further


@dataclass(frozen=True, eq=False)
class CompoundCalibration:
    weights: Floats = field(default_factory=lambda: np.array(PRIOR_WEIGHTS, dtype=np.float32))

    def apply(self, probabilities: Floats) -> Floats:
        """``probabilities`` are above 0, and are those of all the answers to one question that are not known."""
        calibrated: Floats = sigmoid(answer_features(probabilities) @ self.weights).clip(max=_HIGHEST)
        return calibrated


def answer_features(probabilities: Floats) -> Floats:
    """(answers, features), from what ``CompoundCalibration.apply`` takes."""
    features = np.ones((len(probabilities), len(PRIOR_WEIGHTS)), dtype=np.float32)
    features[:, 0] = np.log(probabilities) - np.log1p(-probabilities.clip(max=_HIGHEST))
    features[:, 1] = np.log(probabilities.sum() + _LEAST_EXPECTED)
    return features
