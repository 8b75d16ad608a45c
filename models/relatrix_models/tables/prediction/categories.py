"""From the models' opinions to a probability for each class."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from relatrix_models.data.graph import Ids, Mask
from relatrix_models.tables.prediction.blend import STRATA, blended, fit_weights, surely_positive
from relatrix_models.tables.prediction.sheet import Values
from relatrix_models.tables.prediction.target import Target

_NEVER_SURER = 1e-5


@dataclass(frozen=True, eq=False)
class Classes:
    """A prediction."""

    probabilities: Values  # (rows, classes)
    best: Ids
    clean: Values  # the probabilities, were no stored value a slip

    def log_odds_against(self, target: Target, stored: Values) -> Values:
        """How much likelier each stored value is as a slip than as the truth."""
        codes, known = stored.astype(int).clip(max=len(target.prior) - 1), stored < len(target.prior)
        truth = np.where(known, self.clean[np.arange(len(codes)), codes], 0) + _NEVER_SURER
        slip = (target.prior[codes] * known + 1 / len(target.prior)) / 2
        return np.where(stored == self.best, -np.inf, np.log(slip / truth))


@dataclass(frozen=True, eq=False)
class CategoryHead:
    weights: Values  # (strata, models + 1); the last is for the prior
    doubt: float  # the share of rows whose value is as if drawn by chance; at least what so many rows cannot rule out

    @classmethod
    def baseline(cls, rows: int) -> "CategoryHead":
        return cls(np.ones((STRATA, 1)), 1 / (rows + 1))

    @classmethod
    def fit(
        cls, target: Target, opinions: Values, models: int, lost: Values, labels: Values, judged: Mask
    ) -> "CategoryHead":
        """The first ``models`` opinions are whole predictions, and the rest are votes."""
        opinions, codes = _with_prior(target, opinions), labels.astype(int)
        start = np.where(np.arange(len(opinions)) < models, 1 / models, 0)

        def loss(doubt: float, weights: Values, examples: Mask) -> tuple[float, Values]:
            some, truths = opinions[:, examples], (np.arange(examples.sum()), codes[examples])
            errors = _softmax(np.tensordot(weights.astype(np.float32), some, 1))
            explained = (1 - doubt) * errors[truths].astype(np.float64)
            chances = explained + doubt * target.prior[codes[examples]]
            errors[truths] -= 1
            errors *= (explained / chances)[:, None]
            return -float(np.log(chances).sum()), np.tensordot(some, errors, 2).astype(np.float64)

        # Without a share of slips, a few wrong values would make every answer unsure, and so hide among the right ones.
        least, doubt = 1 / (int(judged.sum()) + 1), 0.01
        weights = fit_weights(partial(loss, doubt), start, lost, judged)
        clean = _softmax(blended(weights, opinions, lost))[np.arange(len(codes)), codes][judged]
        for _ in range(30):
            slips = doubt * target.prior[codes[judged]]
            doubt = max(float(np.mean(slips / (slips + (1 - doubt) * clean))), least)
        return cls(fit_weights(partial(loss, doubt), start, lost, judged), doubt)

    def predict(self, target: Target, opinions: Values, lost: Values) -> Classes:
        clean = _softmax(blended(self.weights, _with_prior(target, opinions), lost))
        chances = (1 - self.doubt) * clean + self.doubt * (target.prior if len(target.prior) > 1 else 0)
        return Classes(chances, chances[:, : len(target.classes)].argmax(axis=1), clean)


def quality(target: Target, predicted: Classes, labels: Values) -> tuple[dict[str, Any], bool]:
    """The held-out measures, and whether to use the model."""
    codes = labels.astype(int)
    accuracy, baseline = float(np.mean(predicted.best == codes)), float(np.mean(codes == 0))
    gains = np.log(predicted.probabilities[np.arange(len(codes)), codes] / target.prior[codes])
    # A model that only ever picks the commonest value is still of use where it knows when to doubt it.
    useful = accuracy >= baseline and surely_positive(gains)
    return {"accuracy": accuracy, "baseline": baseline, "beats_baseline": useful and accuracy > baseline}, useful


def _with_prior(target: Target, opinions: Values) -> Values:
    prior = np.broadcast_to(np.log(target.prior).astype(np.float32), (1, *opinions.shape[1:]))
    return np.concatenate([opinions, prior])


def _softmax(logits: Values) -> Values:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    chances: Values = powers / powers.sum(axis=1, keepdims=True)
    return chances
