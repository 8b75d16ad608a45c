"""The probability that a submitted statement is true, where half of those submitted are."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import expit

from relatrix_models.comparators.network import Network
from relatrix_models.data.graph import Floats, Ids, no_ids
from relatrix_models.fitting.calibration import measure_reliability
from relatrix_models.links.calibration.answers import ANSWER_PRIOR
from relatrix_models.links.calibration.features import DEFINED, LEARNED
from relatrix_models.links.calibration.labelled_statements import (
    DIRECTION_FEATURES,
    HELD_OUT,
    SOURCES,
    STORED_FALSE,
    LabelledStatements,
)
from relatrix_models.links.calibration.logistic import Examples, LogisticModel, WeightPrior, fit_by_regime

_FOLD_COUNT = 3
_FEWEST_FOR_NETWORK = 300  # true statements, and as many stored false ones
_HIDDEN_UNITS = 16
_STEPS = 300
_BATCH_SIZE = 512
_LEARNING_RATE = 0.02
_WEIGHT_DECAY = 2e-3
_WIDEST_CORRECTION = 3.0  # in log odds: far from its examples, the network is not to be trusted


@dataclass(frozen=True, eq=False)
class StatementClassifier:
    """A logistic model. Where many false statements are stored, a small network corrects it."""

    logistic: LogisticModel  # with a bias for each relation
    network: Network | None
    uncorrected: Ids = field(default_factory=no_ids)  # the relations with no stored false statement to learn from

    def log_odds(self, features: Floats, relations: Ids, regimes: Ids) -> Floats:
        """For each statement, from its row of ``statement_features``."""
        linear = self.logistic.log_odds(features, relations, regimes)
        if self.network is None:
            return linear
        # In double precision, the size of the batch cannot show in the result.
        corrected = self.network.log_odds(features.astype(np.float64), linear[:, None])
        corrections = np.clip(corrected - linear, -_WIDEST_CORRECTION, _WIDEST_CORRECTION)
        is_corrected = (regimes == LEARNED) & ~np.isin(relations, self.uncorrected)
        return np.asarray(linear + corrections * is_corrected, dtype=np.float32)


def fit_statement_classifier(statements: LabelledStatements, relation_count: int) -> StatementClassifier:
    """A classifier of the held-out facts against the corrupted and the stored false statements."""
    weights = statements.balanced_weights()
    labels = statements.sources == HELD_OUT
    examples = Examples(statements.features, statements.relations, statements.regimes, labels, weights)
    logistic = fit_by_regime(examples, _statement_prior(), relation_count)

    is_learned = (statements.regimes == LEARNED) & (weights > 0)
    counts = np.bincount(statements.sources[is_learned], minlength=len(SOURCES))
    if min(counts[HELD_OUT], counts[STORED_FALSE]) < _FEWEST_FOR_NETWORK:
        return StatementClassifier(logistic, None)
    uncorrected = np.setdiff1d(np.arange(relation_count), statements.relations[statements.sources == STORED_FALSE])
    is_corrected = is_learned & ~np.isin(statements.relations, uncorrected)
    return StatementClassifier(logistic, _fit_network(examples, weights * is_corrected, logistic), uncorrected)


def measure_statement_classifier(statements: LabelledStatements, relation_count: int) -> dict[str, Any]:
    """The reliability table and the accuracy, as JSON, by cross-validation."""
    statements = statements[statements.regimes != DEFINED]
    fold_ids = np.arange(len(statements)) % _FOLD_COUNT
    probabilities = np.empty(len(statements), dtype=np.float32)
    for fold_id in range(_FOLD_COUNT):
        classifier = fit_statement_classifier(statements[fold_ids != fold_id], relation_count)
        unseen = statements[fold_ids == fold_id]
        probabilities[fold_ids == fold_id] = expit(
            classifier.log_odds(unseen.features, unseen.relations, unseen.regimes)
        )

    weights = statements.balanced_weights()
    labels = statements.sources == HELD_OUT
    counts = weights > 0
    is_right = (probabilities >= 0.5) == labels
    return measure_reliability(probabilities[counts], labels[counts], weights[counts]) | {
        "accuracy": float(np.average(is_right, weights=weights)) if counts.any() else None,
        "false_statements": int(np.count_nonzero(counts & (statements.sources == STORED_FALSE))),
    }


def _statement_prior() -> WeightPrior:
    """The mean of the two directions' log odds as ranked answers, with a few changes."""
    names = np.array(DIRECTION_FEATURES)
    padding = (0, len(names) - len(ANSWER_PRIOR.means))
    means = np.pad(ANSWER_PRIOR.means / 2, padding)
    means[names == "closed"] *= 2  # one closed direction is enough to speak against a statement
    is_monotone = np.pad(ANSWER_PRIOR.is_monotone, padding) | (names == "matrix_score")
    both_means = np.tile(means, 2).astype(np.float32)
    both_means[ANSWER_PRIOR.constant] += 1.5  # a statement is true far more often than a ranked answer is
    return WeightPrior(both_means, np.tile(is_monotone, 2), ANSWER_PRIOR.constant, l2_penalty=1.0)


def _fit_network(examples: Examples, sample_weights: Floats, logistic: LogisticModel) -> Network:
    """A network that starts as the logistic model, whose log odds go straight to its output."""
    rng = np.random.default_rng(0)
    network = Network.random(examples.features.shape[1], _HIDDEN_UNITS, 1, rng)
    network.output[:] *= 0.1
    network.fused[:] = 0, 1
    means = examples.features.mean(axis=0)
    deviations = examples.features.std(axis=0) + 0.01
    linear = logistic.log_odds(examples.features, examples.bias_ids, examples.regimes)
    batches = rng.choice(len(linear), (_STEPS, _BATCH_SIZE), p=sample_weights / sample_weights.sum(dtype=np.float64))
    steps = [(rows, _LEARNING_RATE * (1 - step / _STEPS)) for step, rows in enumerate(batches)]
    network.learn((examples.features - means) / deviations, linear[:, None], examples.labels, steps, _WEIGHT_DECAY)

    # Fold the standardisation into the first layer, so that it reads raw features.
    network.hidden[:] /= deviations[:, None]
    network.hidden_bias[:] -= means @ network.hidden
    return network
